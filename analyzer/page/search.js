// Search narrows the rows to matching threads and spans, and steps through matching moments.
/** @import { Instant, Trace } from "./trace.js" */
/** @import { View } from "./view.js" */
import { byId } from "./dom.js";
import { format } from "./units.js";

/** Inside a detail, spans and markers are found among its events. @param {Trace} trace @param {string} query */
function hitsFor(trace, query) {
  const spans = trace.report.spans.map(({ begin, name }) => ({ time: begin, name: `span ${name}` }));
  const others = [...trace.markers, ...spans].filter(({ time }) => !trace.detailOf(time, time));
  return [...trace.events, ...others]
    .filter(({ name }) => name.toLowerCase().includes(query))
    .sort((a, b) => a.time - b.time);
}

/** @param {View} view */
export function watchSearch(view) {
  const input = /** @type {HTMLInputElement} */ (byId("search"));
  let current = -1;
  input.addEventListener("input", () => {
    const query = input.value.trim().toLowerCase();
    /** @type {Instant[]} */
    const hits = query ? hitsFor(view.trace, query) : [];
    const threads = view.trace.threads.filter(({ name }) => name.toLowerCase().includes(query)).length;
    const stepping = hits.length ? "; Enter steps through them" : "";
    byId("hits").textContent =
      query && `threads: ${format("count", threads)}, events: ${format("count", hits.length)}${stepping}`;
    current = -1;
    view.change({ query, hits });
  });
  input.addEventListener("keydown", (event) => {
    const { hits } = view;
    if (event.key !== "Enter" || hits.length === 0) return;
    current = event.shiftKey ? (current > 0 ? current : hits.length) - 1 : (current + 1) % hits.length;
    byId("hits").textContent = `${current + 1} of ${hits.length}: ${hits[current].name.slice(0, 60)}`;
    view.visit(hits[current].time);
  });
}
