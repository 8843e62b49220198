// What the reader has zoomed to, measured, picked and searched for.
/** @import { Instant, Trace } from "./trace.js" */
/** @import { Stretch, Track } from "./track.js" */

const NARROWEST_NS = 20;

export class View {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.shown = trace.run;
    /** @type {Stretch | undefined} */
    this.range = undefined;
    /** @type {{track: Track, time: number} | undefined} */
    this.picked = undefined;
    this.query = "";
    /** @type {Instant[]} */
    this.hits = [];
    /** @type {string[]} the names of the threads that are listed first */
    this.featured = [];
    /** @type {(() => void)[]} */
    this.listeners = [];
    this.isStale = false;
  }

  /** Listeners hear once a frame. @param {Partial<View>} changes */
  change(changes) {
    Object.assign(this, changes);
    if (this.isStale) return;
    this.isStale = true;
    requestAnimationFrame(() => {
      this.isStale = false;
      for (const listener of this.listeners) listener();
    });
  }

  get length() {
    return this.shown.end - this.shown.begin;
  }

  /** @param {number} begin @param {number} length */
  show(begin, length) {
    const { run } = this.trace;
    const fitted = Math.min(Math.max(length, NARROWEST_NS), run.end - run.begin);
    const left = Math.max(run.begin, Math.min(begin - (fitted - length) / 2, run.end - fitted));
    this.change({ shown: { begin: left, end: left + fitted } });
  }

  /** With margins, which stay where every event is known if the stretch does. @param {Stretch} stretch */
  zoomTo({ begin, end }) {
    const { from, to } = this.trace.detailOf(begin, end) ?? { from: -Infinity, to: Infinity };
    const left = Math.max(from, Math.round(begin - (end - begin) / 10));
    this.show(left, Math.min(to, Math.round(end + (end - begin) / 10)) - left);
  }

  /** @param {number} factor  above 1 to zoom out @param {number} [anchor]  the time that stays in place */
  zoom(factor, anchor = this.shown.begin + this.length / 2) {
    const allowed = Math.max(factor, Math.min(1, NARROWEST_NS / this.length));
    this.show(anchor - (anchor - this.shown.begin) * allowed, this.length * allowed);
  }

  /** @param {number} share  of the view's length */
  pan(share) {
    this.show(this.shown.begin + share * this.length, this.length);
  }

  /** Puts a moment in the middle, close enough to see what is around it. @param {number} time */
  visit(time) {
    const length = Math.min(this.length, (this.trace.run.end - this.trace.run.begin) / 20);
    this.show(time - length / 2, length);
  }
}
