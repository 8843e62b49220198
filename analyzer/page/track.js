// One lane's states over time: exact slices inside the details, and shares of even steps elsewhere.
/** @import { Shares, Waker } from "./types.js" */

/** @typedef {{begin: number, end: number}} Stretch */
/** @typedef {Stretch & {fill: number, text: string, thread?: Track}} Slice */
/** @typedef {Stretch & {depth: number, name: string}} Span */

// In the order of enum page_fill.
export const FILLS = [
  { name: "running", ink: "green" },
  { name: "GC", ink: "orange" },
  { name: "GC sync", ink: "red" },
  { name: "runnable", ink: "sky" },
  { name: "foreign call", ink: "pink" },
  { name: "blocked", ink: "grey" },
  { name: "unknown", ink: "dark" },
  { name: "off", ink: "paper" },
];
export const [RUNNING, SYNC, OFF] = [0, 2, 7];

/**
 * The index of the first item that passes a test which all later ones pass too.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => boolean} passes
 */
export function firstWhere(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

// How much of each pixel each fill covers.
export class Coverage {
  /** @param {Stretch} view @param {number} width */
  constructor(view, width) {
    this.view = view;
    this.width = width;
    this.shares = new Float32Array(width * FILLS.length);
  }

  /** @param {number} begin @param {number} end @param {number} fill @param {number} weight */
  add(begin, end, fill, weight) {
    const scale = this.width / (this.view.end - this.view.begin);
    const left = Math.max(0, (begin - this.view.begin) * scale);
    const right = Math.min(this.width, (end - this.view.begin) * scale);
    for (let x = Math.floor(left); x < right && left < right; x++) {
      this.shares[x * FILLS.length + fill] += weight * (Math.min(right, x + 1) - Math.max(left, x));
    }
  }

  /** @param {number} x */
  at(x) {
    return this.shares.subarray(x * FILLS.length, (x + 1) * FILLS.length);
  }
}

export class Track {
  /** @param {string} key @param {string} name */
  constructor(key, name) {
    this.key = key;
    this.name = name;
    this.label = name; // with the id, where threads share a name
    this.isThread = key[0] === "t";
    const [process, number] = key.slice(1).split(".").map(Number);
    this.process = process;
    this.number = number;
    /** @type {Shares | undefined} */
    this.shares = undefined;
    /** @type {Slice[]} */
    this.slices = [];
    /** @type {Span[]} */
    this.spans = [];
    this.depth = 0;
    /** @type {{wakeups: number, wakers: Waker[]} | undefined} */
    this.woken = undefined;
  }

  /** @param {Stretch} view */
  slicesIn(view) {
    const first = firstWhere(this.slices, (slice) => slice.end > view.begin);
    return this.slices.slice(
      first,
      firstWhere(this.slices, (slice) => slice.begin >= view.end),
    );
  }

  /** @param {Stretch} view */
  isAliveIn(view) {
    const next = this.slices[firstWhere(this.slices, (slice) => slice.end > view.begin)];
    return (
      Boolean(this.shares) ||
      next?.begin < view.end ||
      this.spans.some((span) => span.end >= view.begin && span.begin <= view.end)
    );
  }

  /** @param {Coverage} coverage @param {Stretch} run @param {Stretch[]} gaps  what no detail covers */
  cover(coverage, run, gaps) {
    for (const slice of this.slicesIn(coverage.view)) coverage.add(slice.begin, slice.end, slice.fill, 1);
    const { width, fills } = this.shares ?? { width: 1, fills: [] };
    for (const gap of gaps) {
      for (const { fill, percents } of fills) {
        const last = Math.min(percents.length, Math.ceil((gap.end - run.begin) / width));
        for (let step = Math.floor((gap.begin - run.begin) / width); step < last; step++) {
          if (!percents[step]) continue;
          const begin = run.begin + step * width;
          coverage.add(
            Math.max(begin, gap.begin),
            Math.min(begin + width, gap.end),
            fill,
            percents[step] / 100,
          );
        }
      }
    }
    return coverage;
  }
}
