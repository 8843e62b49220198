// The report's lists, unpacked into tracks, bars, arrows and events.
/** @import { Arrow, Detail, Report } from "./types.js" */
/** @import { Stretch } from "./track.js" */
import { SYNC, Track } from "./track.js";

/** @typedef {Stretch & {length: number, ink: string, name: string, text: string}} Bar */
/** @typedef {{time: number, name: string}} Instant */

const MAX_SPAN_DEPTH = 6;

/**
 * Calls `visit` with each record's time and its other numbers.
 * @param {number[]} list @param {number} size @param {(time: number, numbers: number[]) => void} visit
 */
function eachRecord(list, size, visit) {
  for (let at = 0, time = 0; at < list.length; at += size) {
    time += list[at];
    visit(time, list.slice(at + 1, at + size));
  }
}

export class Trace {
  /** @param {Report} report */
  constructor(report) {
    /** @type {Report} */
    this.report = report;
    this.run = { begin: report.begin, end: Math.max(report.end, report.begin + 1) };
    /** @type {Map<string, Track>} */
    this.tracks = new Map();
    this.stopping = new Track("c0.0", "");
    this.stopping.shares = report.stopping;
    /** @type {Bar[]} */
    this.pauses = [];
    /** @type {{end: number, pause: number, sync: number}[]} */
    this.collections = [];
    /** @type {Map<string, Bar[]>} */
    this.spans = new Map();
    /** @type {Arrow[]} */
    this.wakeups = [];
    /** @type {Instant[]} */
    this.events = [];
    this.markers = report.markers.filter(({ time }) => !this.detailOf(time, time));
    for (const { key, name, shares, wakeups, wakers } of report.lanes) {
      Object.assign(this.track(key, name), { shares, woken: wakers && { wakeups, wakers } });
    }
    for (const { name, begin, end } of report.spans) {
      if (!this.detailOf(begin, end)) this.addSpan(name, begin, end, "");
    }
    this.pauses.push(...this.stalls("sync", "GC sync", "red"), ...this.stalls("pause", "GC pause", "orange"));
    this.idles = this.stalls("idle", "nothing running", "grey");
    for (const detail of report.details) this.unpack(detail);
    this.markers.sort((a, b) => a.time - b.time);
    const tracks = [...this.tracks.values()].sort((a, b) => a.process - b.process || a.number - b.number);
    this.caps = tracks.filter((track) => !track.isThread && (track.number >= 0 || track.spans.length > 0));
    this.threads = tracks.filter(
      (track) => track.isThread && (track.shares || track.slices.length || track.spans.length),
    );
    /** @type {Map<string, Track>} */
    const namesakes = new Map();
    for (const track of this.threads) {
      const namesake = namesakes.get(track.name);
      for (const each of namesake ? [namesake, track] : []) each.label = `${each.name} (${each.number})`;
      namesakes.set(track.name, track);
    }
  }

  /** @param {string} key @param {string} name  for a track that is new */
  track(key, name) {
    const track = this.tracks.get(key) ?? new Track(key, name);
    this.tracks.set(key, track);
    return track;
  }

  /** The detail that holds all of a stretch. @param {number} begin @param {number} end */
  detailOf(begin, end) {
    return this.report.details.find((detail) => detail.from <= begin && end <= detail.to);
  }

  /** The parts of a stretch that no detail covers. @param {Stretch} view @returns {Stretch[]} */
  gapsIn(view) {
    const edges = [
      this.run.begin,
      ...this.report.details.flatMap(({ from, to }) => [from, to]),
      this.report.end,
    ];
    return edges
      .flatMap((edge, i) =>
        i % 2 ? [] : { begin: Math.max(edge, view.begin), end: Math.min(edges[i + 1], view.end) },
      )
      .filter(({ begin, end }) => begin < end);
  }

  /** @param {"pause" | "sync" | "idle"} kind @param {string} name @param {string} ink @returns {Bar[]} */
  stalls(kind, name, ink) {
    const list = this.report.stalls?.[kind] ?? [];
    const bars = [];
    for (let at = 0; at < list.length; at += 3) {
      const stretch = { begin: list[at], end: list[at + 1] };
      for (const part of kind === "idle" ? [stretch] : this.gapsIn(stretch)) {
        bars.push({ ...part, length: list[at + 2], ink, name, text: "the longest here" });
      }
    }
    return bars;
  }

  /** @param {string} name @param {number} begin @param {number} end @param {string} text */
  addSpan(name, begin, end, text) {
    const bars = this.spans.get(name) ?? [];
    this.spans.set(name, bars);
    bars.push({ begin, end, length: end - begin, ink: "blue", name, text });
  }

  /** @param {Detail} detail */
  unpack(detail) {
    const { texts } = detail;
    const places = detail.places.map(({ key, name }) => this.track(key, name));
    eachRecord(detail.slices, 5, (end, [length, place, fill, note]) => {
      const track = places[place];
      const thread = track.isThread ? undefined : places[note];
      track.slices.push({ begin: end - length, end, fill, thread, text: thread?.name ?? texts[note] ?? "" });
    });
    eachRecord(detail.spans, 5, (end, [length, place, level, name]) => {
      const depth = Math.min(level, MAX_SPAN_DEPTH - 1);
      places[place].spans.push({ begin: end - length, end, depth, name: texts[name] });
      places[place].depth = Math.max(places[place].depth, depth + 1);
      this.addSpan(texts[name], end - length, end, places[place].name);
    });
    eachRecord(detail.pauses, 4, (end, [pause, sync, note]) => {
      const [begin, text] = [end - pause, texts[note]];
      this.collections.push({ end, pause, sync });
      this.pauses.push({ begin, end, length: pause, ink: "orange", name: "GC pause", text });
      if (sync === 0) return;
      this.pauses.push({ begin: begin - sync, end: begin, length: sync, ink: "red", name: "GC sync", text });
      const within = { begin: Math.max(begin - sync, detail.from), end: Math.min(begin, detail.to) };
      if (this.report.processes === 1) this.stopping.slices.push({ ...within, fill: SYNC, text });
    });
    eachRecord(detail.wakeups, 3, (time, [from, to]) => {
      this.wakeups.push({ from: places[from].key, to: places[to].key, begin: time, end: time, text: "" });
    });
    eachRecord(detail.markers, 2, (time, [text]) => this.markers.push({ time, name: texts[text] }));
    eachRecord(detail.events, 2, (time, [text]) => this.events.push({ time, name: texts[text] }));
  }
}
