// Below the timeline: the level of detail, the measured range, and who woke the picked thread.
/** @import { Timeline } from "./timeline.js" */
/** @import { Trace } from "./trace.js" */
/** @import { Stretch, Track } from "./track.js" */
/** @import { Waker } from "./types.js" */
/** @import { View } from "./view.js" */
import { byId, element, link } from "./dom.js";
import { tilesFor } from "./measures.js";
import { firstWhere } from "./track.js";
import { format, moment } from "./units.js";

const LISTED_EVENTS = 500;
const LISTED_WAKERS = 10;

/** @param {Trace} trace @param {string} words @param {Stretch} stretch */
function commandFor({ report }, words, { begin, end }) {
  const to = end >= report.end && report.reachesEnd ? "" : ` --to ${moment(Math.ceil(end))}`;
  return element("code", "", `evtrace ${words} --from ${moment(Math.floor(begin))}${to} ${report.logs}`);
}

/** @param {View} view @returns {(Node | string)[]} */
function levelOf(view) {
  const { trace, shown } = view;
  const { steps, details } = trace.report;
  if (!steps) return ["This page holds every event."];
  if (trace.detailOf(shown.begin, shown.end)) return ["This window holds every event."];
  const windows = details.flatMap(({ from, to }) => [
    " ",
    link(format("time", from), () => view.show(from, to - from)),
  ]);
  return [
    "The log is too large to keep whole, so this view shows averages. ",
    ...(details.length ? ["Every event is kept where the axis is blue, from", ...windows, ". "] : []),
    "For a closer look at this view: ",
    commandFor(trace, "report -o window.html", shown),
  ];
}

/** @param {Trace} trace @param {Stretch} range */
function eventList(trace, range) {
  const first = firstWhere(trace.events, ({ time }) => time >= range.begin);
  const count = firstWhere(trace.events, ({ time }) => time >= range.end) - first;
  const lines = trace.events
    .slice(first, first + Math.min(count, LISTED_EVENTS))
    .map(({ time, name }) => `${(time / 1e9).toFixed(9)} ${name}`);
  const title = count > LISTED_EVENTS ? `The first ${LISTED_EVENTS} events` : "Events";
  return element("details", "", element("summary", "", title), element("pre", "", lines.join("\n")));
}

/** @param {View} view @param {Stretch} range */
function rangeCard(view, range) {
  const { trace } = view;
  return [
    element(
      "h3",
      "",
      `From ${moment(range.begin)} to ${moment(range.end)} `,
      link("zoom", () => view.zoomTo(range)),
    ),
    element("dl", "tiles", ...tilesFor(trace, range)),
    element("p", "", commandFor(trace, "stats", range)),
    trace.detailOf(range.begin, range.end) ? eventList(trace, range) : "",
  ];
}

/** @param {Trace} trace @param {string} key */
function wakerName(trace, key) {
  const track = trace.tracks.get(key);
  return track?.isThread ? track.label : `the runtime (${track?.name})`;
}

/** Over the whole run where that is known, and otherwise within the details. @param {Trace} trace @param {Track} track */
function wakersOf(trace, track) {
  if (track.woken) return { ...track.woken, scope: "" };
  /** @type {Map<string, Waker>} */
  const wakers = new Map();
  const wakeups = trace.wakeups.filter(({ to }) => to === track.key);
  for (const { from } of wakeups)
    wakers.set(from, { key: from, name: wakerName(trace, from), count: (wakers.get(from)?.count ?? 0) + 1 });
  return {
    wakeups: wakeups.length,
    wakers: [...wakers.values()],
    scope: trace.report.steps ? " in the events that were kept" : "",
  };
}

/** @param {Timeline} timeline @param {Track} track @param {number} time */
function threadCard(timeline, track, time) {
  const { view } = timeline;
  const { trace } = view;
  /** @param {string} key @param {string} name @param {number} at */
  const follow = (key, name, at) => {
    const waker = trace.tracks.get(key);
    return !waker?.isThread
      ? name
      : link(waker.label, () => {
          view.change({ picked: { track: waker, time: at } });
          timeline.reveal(key);
        });
  };
  const { wakeups, wakers, scope } = wakersOf(trace, track);
  const listed = [...wakers].sort((a, b) => b.count - a.count).slice(0, LISTED_WAKERS);
  const others = listed.reduce((left, { count }) => left - count, wakeups);
  const latest = trace.wakeups
    .filter(({ to, end }) => to === track.key && end <= time && trace.detailOf(end, time))
    .at(-1);
  const rows = [...listed, ...(others ? [{ key: "", name: "others", count: others }] : [])].map(
    ({ key, name, count }) =>
      element(
        "tr",
        "",
        element("td", "number", format("count", count)),
        element("td", "", follow(key, name, time)),
      ),
  );
  return [
    element("h3", "", `Who woke ${track.label}`),
    latest
      ? element(
          "p",
          "",
          `Last, at ${format("time", latest.end)}: `,
          follow(latest.from, wakerName(trace, latest.from), latest.end),
        )
      : "",
    element("p", "faint", wakeups ? `Wake-ups${scope}:` : `It was never woken${scope}.`),
    element("table", "", ...rows),
  ];
}

/** A card is rebuilt only when its subject changes, so that it keeps its scrolling and selection. @param {Timeline} timeline */
export function watchInspector(timeline) {
  const { view } = timeline;
  /** @type {Record<string, unknown>} */
  const subjects = {};
  /** @template Subject @param {string} id @param {Subject | undefined} subject @param {(subject: Subject) => (Node | string)[]} build */
  const update = (id, subject, build) => {
    if (subjects[id] === subject) return;
    subjects[id] = subject;
    byId(id).hidden = !subject;
    byId(id).replaceChildren(...(subject ? build(subject) : []));
  };
  view.listeners.push(() => {
    update("level", view.shown, () => levelOf(view));
    update("range", view.range, (range) => rangeCard(view, range));
    update("thread", view.picked, ({ track, time }) => threadCard(timeline, track, time));
  });
}
