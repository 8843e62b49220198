// Drawing on the timeline's canvas, in CSS pixels.
/** @import { Row } from "./rows.js" */
/** @import { Bar } from "./trace.js" */
/** @import { Coverage, Stretch, Track } from "./track.js" */
/** @import { View } from "./view.js" */
import { SPAN_HEIGHT, coverageOf } from "./rows.js";
import { FILLS, OFF, RUNNING } from "./track.js";
import { format, timeTicks } from "./units.js";

const FONT = "12px system-ui, Helvetica, sans-serif";
const NARROWEST_LABELLED = 36;

export class Painter {
  /** @param {CanvasRenderingContext2D} context @param {View} view @param {number} left @param {number} width  of the time's area */
  constructor(context, view, left, width) {
    this.context = context;
    this.view = view;
    this.left = left;
    this.width = width;
    this.style = getComputedStyle(document.documentElement);
    /** @type {Record<string, string>} */
    this.colours = { white: "#fff", black: "#111" };
    context.font = FONT;
    context.textBaseline = "middle";
  }

  /** @param {string} ink */
  use(ink) {
    this.colours[ink] ??= this.style.getPropertyValue(`--${ink}`);
    this.context.fillStyle = this.context.strokeStyle = this.colours[ink];
  }

  /** @param {number} time */
  x(time) {
    return this.left + ((time - this.view.shown.begin) / this.view.length) * this.width;
  }

  /** Its left edge and width, cut to the view. @param {Stretch} stretch @param {number} least  width */
  extent({ begin, end }, least) {
    const left = Math.max(this.left, this.x(begin));
    const right = Math.min(this.left + this.width, this.x(end));
    return right < left ? undefined : { left, width: Math.max(least, right - left) };
  }

  /** @param {string} ink @param {number} x @param {number} y @param {number} width @param {number} height */
  box(ink, x, y, width, height) {
    this.use(ink);
    this.context.fillRect(x, y, width, height);
  }

  /** Shortened to fit. @param {string} ink @param {string} text @param {number} x @param {number} y @param {number} room */
  text(ink, text, x, y, room) {
    const needed = this.context.measureText(text).width;
    const characters = [...text];
    const kept = Math.floor((characters.length * room) / needed) - 2;
    this.use(ink);
    if (needed <= room || kept > 1) {
      this.context.fillText(needed <= room ? text : `${characters.slice(0, kept).join("")}…`, x, y, room);
    }
  }

  /**
   * Each pixel is filled from the bottom up. The lowest fill never rounds to nothing.
   * @param {Coverage} coverage @param {number} full  the share that fills the height @param {number} top @param {number} height
   */
  stack(coverage, full, top, height) {
    const sums = new Float32Array(this.width + 1);
    const floors = new Uint8Array(this.width + 1);
    const ceilings = new Uint8Array(this.width + 1);
    FILLS.forEach(({ ink }, fill) => {
      floors.set(ceilings);
      for (let x = 0; x < this.width; x++) {
        sums[x] += coverage.shares[x * FILLS.length + fill];
        ceilings[x] = Math.min(height, Math.max(Math.round((sums[x] / full) * height), sums[x] > 0 ? 1 : 0));
      }
      this.use(ink);
      for (let x = 1, from = 0; x <= this.width; x++) {
        if (x < this.width && floors[x] === floors[from] && ceilings[x] === ceilings[from]) continue;
        const rise = ceilings[from] - floors[from];
        const y = fill === OFF ? top : top + height - ceilings[from];
        if (rise > 0) this.context.fillRect(this.left + from, y, x - from, rise);
        from = x;
      }
    });
  }

  /** @param {Row} row @param {number} top */
  activity(row, top) {
    const { trace, shown } = this.view;
    const count = trace.caps.length;
    this.box("pale", this.left, top + 2, this.width, row.height - 4);
    this.stack(coverageOf(trace, trace.caps, shown, this.width), count, top + 2, row.height - 4);
    return `0 to ${count} ${count === 1 ? "capability" : "capabilities"}`;
  }

  /** As tall as they are long, beside the longest in view. @param {Bar[]} bars @param {number} top @param {number} height */
  bars(bars, top, height) {
    const { begin, end } = this.view.shown;
    const shown = bars.filter((bar) => bar.end >= begin && bar.begin <= end);
    const longest = shown.reduce((most, bar) => Math.max(most, bar.length), 0);
    const drawn = new Uint8Array(this.left + this.width + 1);
    this.box("line", this.left, top + height - 2, this.width, 1);
    for (const bar of shown) {
      const { left, width } = this.extent(bar, 2) ?? { left: 0, width: 0 };
      const rise = Math.max(2, Math.round((bar.length / (longest || 1)) * (height - 5)));
      if (width <= 2 && rise <= drawn[Math.floor(left)]) continue;
      drawn[Math.floor(left)] = rise;
      this.box(bar.ink, left, top + height - 2 - rise, width, rise);
    }
    let reached = 0;
    for (const bar of shown
      .filter(({ length }) => length > longest * 0.6)
      .sort((a, b) => a.begin - b.begin)) {
      const { left, width } = this.extent(bar, 0) ?? { left: 0, width: 0 };
      const length = format("ns", bar.length);
      const text = [`${bar.name} ${length}`, length].find(
        (each) => width > NARROWEST_LABELLED && this.context.measureText(each).width < width - 8,
      );
      if (!text || left < reached) continue;
      reached = left + width;
      const ink = bar.ink === "orange" ? "black" : bar.ink === "grey" ? "text" : "white";
      this.text(ink, text, left + 4, top + height - 10, width);
    }
    return shown.length ? `longest ${format("ns", longest)}` : "";
  }

  /** @param {Track} track @param {number} top @param {number} height */
  states(track, top, height) {
    const { trace, shown } = this.view;
    if (!track.isThread) this.box("pale", this.left, top, this.width, height);
    this.stack(coverageOf(trace, [track], shown, this.width), 1, top, height);
    const least = (NARROWEST_LABELLED * this.view.length) / this.width;
    for (const slice of height > 12 ? track.slicesIn(shown) : []) {
      const extent = slice.end - slice.begin > least && slice.text && this.extent(slice, 0);
      if (!extent) continue;
      const ink = slice.fill === RUNNING ? "white" : FILLS[slice.fill].ink === "grey" ? "text" : "black";
      if (extent.left > this.left) this.box("paper", extent.left, top, 0.5, height);
      this.text(ink, slice.text, extent.left + 4, top + height / 2 + 1, extent.width - 8);
    }
  }

  /** @param {Track} track @param {number} top @param {number} height */
  lane(track, top, height) {
    const own = height - track.depth * SPAN_HEIGHT;
    const gap = own > 10 ? 2 : 1;
    this.states(track, top + gap, own - gap);
    const reached = Array(track.depth).fill(0);
    for (const span of track.spans) {
      const extent = this.extent(span, 1.5);
      if (!extent || Math.abs(extent.left + extent.width - reached[span.depth]) < 0.5) continue;
      reached[span.depth] = extent.left + extent.width;
      const y = top + own + span.depth * SPAN_HEIGHT + 1;
      this.box("blue", extent.left, y, extent.width - 0.5, SPAN_HEIGHT - 1);
      if (extent.width > NARROWEST_LABELLED)
        this.text("white", span.name, extent.left + 3, y + SPAN_HEIGHT / 2, extent.width - 6);
    }
  }

  /** @param {Row} row @param {number} top */
  row(row, top) {
    const { track, bars, height, label } = row;
    const room = this.left - 16;
    if (row.kind === "heading") {
      this.context.font = `bold ${FONT}`;
      this.text("faint", label, 8, top + 12, this.width);
      this.context.font = FONT;
    } else if (track) {
      const own = height - track.depth * SPAN_HEIGHT;
      const isLabelled = own > 10 || track.number % (own > 6 ? 2 : 4) === 0;
      if (track === this.view.picked?.track) this.box("line", 0, top, this.left + this.width, height + 1);
      this.lane(track, top, height);
      if (isLabelled) this.text("text", label, 8, top + own / 2 + 2, room);
    } else {
      const note = bars ? this.bars(bars, top, height) : this.activity(row, top);
      this.text("text", label, 8, top + height / 2 - 6, room);
      this.text("faint", note, 8, top + height / 2 + 7, room);
    }
  }

  /** Ticks, then where events are exact, then markers. @param {number} height @param {number} bottom  of the lines */
  axis(height, bottom) {
    const { trace, shown, hits } = this.view;
    const right = this.left + this.width;
    for (const { time, text } of timeTicks(shown.begin, shown.end, this.width / 110)) {
      this.box("line", Math.round(this.x(time)), 2, 1, 16);
      if (this.x(time) + 7 * text.length < right) this.text("faint", text, this.x(time) + 4, 10, 140);
    }
    for (const { from, to } of trace.report.steps ? trace.report.details : []) {
      const extent = this.extent({ begin: from, end: to }, 4);
      if (extent) this.box("blue", extent.left, 17, extent.width, 3);
    }
    let reached = 0;
    for (const x of hits.map(({ time }) => Math.round(this.x(time)))) {
      if (x > reached && x >= this.left && x <= right) this.box("pink", (reached = x) - 1, 12, 3, 8);
    }
    const markers = trace.markers.filter(({ time }) => time >= shown.begin && time <= shown.end);
    markers.forEach(({ time, name }, i) => {
      const x = Math.round(this.x(time));
      const room = (i + 1 < markers.length ? Math.round(this.x(markers[i + 1].time)) : right + 1) - x;
      if (room > 0) this.box("faint", x, 21, 1, (markers.length > 40 ? height : bottom) - 21);
      if (room > NARROWEST_LABELLED) this.text("text", name, x + 4, 28, room - 8);
    });
    if (trace.markers.length) this.text("text", "Markers", 8, 28, this.left);
  }

  /** @param {number} x1 @param {number} y1 @param {number} x2 @param {number} y2 */
  arrow(x1, y1, x2, y2) {
    const { context } = this;
    const angle = Math.atan2(y2 - y1, x2 - x1);
    context.beginPath();
    context.moveTo(x1, y1);
    context.lineTo(x2, y2);
    context.stroke();
    context.beginPath();
    context.moveTo(x2, y2);
    for (const turn of [-0.45, 0.45])
      context.lineTo(x2 - 7 * Math.cos(angle + turn), y2 - 7 * Math.sin(angle + turn));
    context.fill();
  }

  /** What is outside it fades. @param {Stretch} range @param {number} height */
  range(range, height) {
    const extent = this.extent(range, 1);
    if (!extent) return;
    this.context.globalAlpha = 0.5;
    this.box("paper", this.left, 0, extent.left - this.left, height);
    this.box("paper", extent.left + extent.width, 0, this.width, height);
    this.context.globalAlpha = 1;
    for (const x of [this.x(range.begin), this.x(range.end)]) {
      if (x >= this.left) this.box("blue", x - 0.5, 0, 1.5, height);
    }
  }
}
