// The figures of `stats` for a range: differences of the running totals that the analyzer sampled.
/** @import { Trace } from "./trace.js" */
/** @import { Stretch } from "./track.js" */
/** @import { Steps } from "./types.js" */
import { element } from "./dom.js";
import { format } from "./units.js";

/** The nearest range whose figures are known exactly. @param {Trace} trace @param {Stretch} range */
export function snapped(trace, range) {
  const { run, report } = trace;
  const begin = Math.round(Math.max(run.begin, Math.min(range.begin, run.end - 1)));
  const end = Math.round(Math.max(begin + 1, Math.min(range.end, run.end)));
  if (!report.steps || trace.detailOf(begin, end)) return { begin, end };
  const { width } = report.steps;
  const first = Math.min(
    Math.round((begin - run.begin) / width),
    Math.ceil((run.end - run.begin) / width) - 1,
  );
  const last = end === run.end ? Infinity : Math.max(first + 1, Math.round((end - run.begin) / width));
  return { begin: run.begin + first * width, end: Math.min(run.end, run.begin + last * width) };
}

/** The total before any event at `offset`. @param {number[]} curve @param {number} offset */
function totalAt(curve, offset) {
  let total = 0;
  for (let at = 0; at < curve.length && offset > 0; at += 2) {
    total += offset >= curve[at] ? curve[at + 1] : (curve[at + 1] / curve[at]) * offset;
    offset -= curve[at];
  }
  return total;
}

/** @param {number[]} numbers */
function largest(numbers) {
  return numbers.reduce((most, number) => Math.max(most, number), 0);
}

/** @param {{end: number, pause: number, sync: number}} collection @param {number} time */
function cutAt({ end, pause, sync }, time) {
  const beyond = Math.max(0, end - time);
  return { pause: Math.max(0, pause - beyond), sync: sync - Math.max(0, beyond - pause) };
}

/** @param {Trace} trace @param {Stretch} range @returns {Record<string, number>} */
function growthIn(trace, range) {
  const { report } = trace;
  // The last range also takes in the events at the very end.
  const end = range.end >= report.end ? Infinity : range.end;
  const detail = trace.detailOf(range.begin, Math.min(range.end, report.end));
  if (detail) {
    const collections = trace.collections
      .filter((each) => range.begin <= each.end && each.end - each.pause - each.sync < end)
      .map((each) => cutAt(each, end));
    return {
      ...Object.fromEntries(
        Object.entries(detail.curves).map(([name, curve]) => [
          name,
          totalAt(curve, end - detail.from) - totalAt(curve, range.begin - detail.from),
        ]),
      ),
      longestPause: largest(collections.map(({ pause }) => pause)),
      longestSync: largest(collections.map(({ sync }) => sync)),
    };
  }
  const steps = /** @type {Steps} */ (report.steps);
  /** @param {number[]} list */
  const within = (list) =>
    list.slice((range.begin - report.begin) / steps.width, (end - report.begin) / steps.width);
  /** @param {number[]} list */
  const cut = (list) => (end === Infinity ? 0 : (within(list).at(-1) ?? 0) - 1);
  return {
    ...Object.fromEntries(
      Object.entries(steps.growth).map(([name, list]) => [
        name,
        within(list).reduce((sum, number) => sum + number, 0),
      ]),
    ),
    longestPause: largest([...within(steps.longestPause), cut(steps.cutPause)]),
    longestSync: largest([...within(steps.longestSync), cut(steps.cutSync)]),
  };
}

/** A term and a value for each measure. @param {Trace} trace @param {Stretch} range  a snapped one */
export function tilesFor(trace, range) {
  const { report } = trace;
  const end = Math.min(range.end, report.end);
  const elapsed =
    (end === report.end && report.clockStops > range.begin ? report.clockStops : end) - range.begin;
  /** @type {Record<string, number>} */
  const totals = {
    ...growthIn(trace, range),
    length: end - range.begin,
    elapsed,
    processTime: elapsed * report.processes,
  };
  return report.measures.flatMap(({ key, label, unit, of, per }) => {
    const value = totals[of] / (per ? totals[per] : 1);
    const shown = element("dd", "", format(unit, value));
    Object.assign(shown.dataset, { key, value });
    const tile = element("div", "", element("dt", "", label), shown);
    tile.title = `${key} = ${value}`;
    return Number.isFinite(value) ? tile : [];
  });
}
