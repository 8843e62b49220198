// Which rows the timeline has, and what each says about a moment.
/** @import { Bar, Trace } from "./trace.js" */
/** @import { Stretch, Track } from "./track.js" */
/** @import { View } from "./view.js" */
import { Coverage, FILLS, OFF, SYNC } from "./track.js";
import { format } from "./units.js";

/**
 * @typedef {object} Row
 * @property {"activity" | "bars" | "lane" | "heading"} kind
 * @property {string} label
 * @property {number} height
 * @property {number} top  within the fixed rows, or within the scrolling ones
 * @property {Bar[]} [bars]
 * @property {Track} [track]
 */

export const SPAN_HEIGHT = 14;
const ALWAYS_LISTED_THREADS = 40;
const SPAN_ROWS = 8;

/** @param {Omit<Row, "top">[]} rows @param {number} top */
function stacked(rows, top) {
  return rows.map((row) => ({ ...row, top: (top += row.height) - row.height }));
}

/** The rows that stay at the top. @param {Trace} trace @param {number} top @returns {Row[]} */
export function fixedRows(trace, top) {
  /** @type {Omit<Row, "top">[]} */
  const rows = [
    { kind: "activity", label: "Activity", height: 70 },
    { kind: "bars", label: "GC pause and sync", height: 38, bars: trace.pauses },
    { kind: "bars", label: "Nothing running", height: 32, bars: trace.idles },
  ];
  return stacked(
    rows.filter(({ bars }) => (bars ? bars.length > 0 : trace.report.hasScheduler && trace.caps.length > 0)),
    top,
  );
}

/** @param {string} label @param {Omit<Row, "top">[]} rows @returns {Omit<Row, "top">[]} */
function group(label, rows) {
  return rows.length ? [{ kind: "heading", label, height: 20 }, ...rows] : [];
}

/** @param {Track[]} tracks @param {number} height @returns {Omit<Row, "top">[]} */
function lanes(tracks, height) {
  return tracks.map((track) => ({
    kind: "lane",
    label: track.label,
    height: height + track.depth * SPAN_HEIGHT,
    track,
  }));
}

/** Those that match the search, if any does. @template Item @param {Item[]} items @param {(item: Item) => string} name @param {string} query */
function matching(items, name, query) {
  const found = query ? items.filter((item) => name(item).toLowerCase().includes(query)) : items;
  return found.length ? found : items;
}

/** @param {View} view @returns {Row[]} */
export function scrollingRows(view) {
  const { trace, query } = view;
  const names = matching([...trace.spans], ([name]) => name, query)
    .map(([label, bars]) => ({ label, bars, total: bars.reduce((sum, bar) => sum + bar.length, 0) }))
    .sort((a, b) => b.total - a.total);
  const named = matching(trace.threads, (track) => track.name, query);
  const alive =
    named.length > ALWAYS_LISTED_THREADS ? named.filter((track) => track.isAliveIn(view.shown)) : named;
  const isFeatured = (/** @type {Track} */ track) => view.featured.includes(track.name);
  const threads = [...alive.filter(isFeatured), ...alive.filter((track) => !isFeatured(track))];
  const all = Math.max(trace.report.threadCount, trace.threads.length);
  const spanRows = names
    .slice(0, SPAN_ROWS)
    .map(({ label, bars }) => /** @type {const} */ ({ kind: "bars", label, height: 28, bars }));
  return stacked(
    [
      ...group(
        trace.report.hasScheduler ? "Capabilities" : "Capabilities (the log does not say when threads ran)",
        lanes(trace.caps, Math.max(5, Math.min(24, Math.floor(320 / trace.caps.length)))),
      ),
      ...group(names.length > SPAN_ROWS ? `Spans: ${SPAN_ROWS} of ${names.length} names` : "Spans", spanRows),
      ...group(
        threads.length < all ? `Threads: ${threads.length} of ${format("count", all)}` : "Threads",
        lanes(threads, 18),
      ),
    ],
    0,
  );
}

/**
 * A capability that is idle while the world is being stopped is waiting for that.
 * @param {Trace} trace @param {Track[]} tracks @param {Stretch} shown @param {number} width
 */
export function coverageOf(trace, tracks, shown, width) {
  const gaps = trace.gapsIn(shown);
  const coverage = new Coverage(shown, width);
  for (const track of tracks) track.cover(coverage, trace.run, gaps);
  if (tracks[0].isThread) return coverage;
  const stopping = trace.stopping.cover(new Coverage(shown, width), trace.run, gaps).shares;
  for (let at = 0; at < stopping.length; at += FILLS.length) {
    if (stopping[at + SYNC] === 0) continue;
    const idle = tracks.length - coverage.at(at / FILLS.length).reduce((sum, share) => sum + share);
    coverage.shares[at + SYNC] = Math.max(0, Math.min(idle, stopping[at + SYNC] * tracks.length));
  }
  return coverage;
}

/** @param {Stretch} stretch */
function lengthAndStart({ begin, end }) {
  return `${format("ns", end - begin)}, from ${format("time", begin)}`;
}

/** @param {Trace} trace @param {Track[]} tracks @param {Stretch} pixel @param {"share" | "ratio"} unit */
function describeShares(trace, tracks, pixel, unit) {
  const shares = coverageOf(trace, tracks, pixel, 1).at(0);
  const lines = FILLS.flatMap(({ name }, fill) =>
    shares[fill] > 0 && fill !== OFF ? `${name}: ${format(unit, shares[fill])}` : [],
  );
  return lines.length || tracks[0].isThread || !trace.report.hasScheduler ? lines : ["idle"];
}

/** @template {Stretch} Item @param {Item[]} items @param {Stretch} pixel @param {number} slack  in pixels */
function touching(items, pixel, slack) {
  const margin = (pixel.end - pixel.begin) * slack;
  return items.filter(({ begin, end }) => begin <= pixel.end + margin && end >= pixel.begin - margin);
}

/**
 * @param {Trace} trace @param {Row} row @param {Stretch} pixel  the time under the pointer
 * @param {number} y  within the row
 * @returns {string[]}
 */
export function describe(trace, row, pixel, y) {
  const { track, bars } = row;
  if (row.kind === "activity") return ["Capabilities", ...describeShares(trace, trace.caps, pixel, "ratio")];
  if (bars) {
    const [bar] = touching(bars, pixel, 2).sort((a, b) => b.length - a.length);
    return bar
      ? [`${bar.name}: ${format("ns", bar.length)}, from ${format("time", bar.begin)}`, bar.text]
      : [];
  }
  if (!track) return [];
  const depth = Math.floor((y - row.height) / SPAN_HEIGHT) + track.depth;
  const span = touching(track.spans, pixel, 1).find((each) => each.depth === depth);
  if (span) return [track.label, `span ${span.name}`, lengthAndStart(span)];
  const [slice, another] = track.slicesIn(pixel);
  if (!slice || another) return [track.label, ...describeShares(trace, [track], pixel, "share")];
  const state = slice.thread ? `running ${slice.thread.label}` : slice.text || FILLS[slice.fill].name;
  return [track.label, state, lengthAndStart(slice)];
}
