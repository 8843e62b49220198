// The timeline: fixed rows over scrolling ones, on one canvas as large as the part in view.
/** @import { Row } from "./rows.js" */
/** @import { Arrow } from "./types.js" */
/** @import { View } from "./view.js" */
import { byId } from "./dom.js";
import { Painter } from "./paint.js";
import { SPAN_HEIGHT, describe, fixedRows, scrollingRows } from "./rows.js";
import { format } from "./units.js";

const RIGHT_MARGIN = 10;
// More than these would hide the lanes. Those of a picked thread are thinned instead.
const MAX_WAKEUPS = 60;
const MAX_ARROWS = 400;

export class Timeline {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.scroller = byId("scroller");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
    this.axisHeight = view.trace.markers.length ? 36 : 22;
    this.fixed = fixedRows(view.trace, this.axisHeight);
    this.fixedHeight = this.fixed.reduce((sum, row) => sum + row.height, this.axisHeight);
    /** @type {Row[]} */
    this.rows = [];
    /** @type {{arrow: Arrow, x1: number, y1: number, x2: number, y2: number}[]} */
    this.drawnArrows = [];
    this.left = 0;
    this.width = 1;
    view.listeners.push(() => this.draw());
    this.scroller.addEventListener("scroll", () => view.change({}));
    new ResizeObserver(() => view.change({})).observe(this.scroller);
  }

  /** @param {Row} row  a scrolling one */
  topOf(row) {
    return this.fixedHeight + row.top - Math.round(this.scroller.scrollTop);
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.shown.begin + ((x - this.left) / this.width) * this.view.length;
  }

  /** @param {number} y */
  rowAt(y) {
    const isFixed = y < this.fixedHeight;
    const within = isFixed ? y : y - this.fixedHeight + this.scroller.scrollTop;
    const row = (isFixed ? this.fixed : this.rows).find(
      ({ top, height }) => top <= within && within < top + height,
    );
    return row && { row, y: within - row.top };
  }

  /** Scrolls a lane into view. @param {string} key */
  reveal(key) {
    this.draw();
    const row = this.rows.find(({ track }) => track?.key === key);
    if (!row) return;
    const hiddenBelow = this.topOf(row) + row.height + 4 - this.scroller.clientHeight;
    this.scroller.scrollTop += Math.min(Math.max(0, hiddenBelow), this.topOf(row) - this.fixedHeight);
  }

  /** @param {number} x @param {number} y @returns {string[]} */
  describeAt(x, y) {
    const found = this.rowAt(y);
    if (x < this.left) return found ? [found.row.label] : [];
    const pixel = { begin: this.timeAt(x), end: this.timeAt(x + 1) };
    const near = this.drawnArrows.find(
      ({ arrow, x1, y1, x2, y2 }) =>
        arrow.text &&
        Math.hypot(x - x1, y - y1) + Math.hypot(x - x2, y - y2) < Math.hypot(x2 - x1, y2 - y1) + 0.5,
    );
    if (near) return [near.arrow.text, format("ns", near.arrow.end - near.arrow.begin)];
    if (found) return describe(this.view.trace, found.row, pixel, found.y);
    const markers = this.view.trace.markers.filter(
      ({ time }) => time > this.timeAt(x - 5) && time < this.timeAt(x + 5),
    );
    return [format("time", pixel.begin), ...markers.slice(0, 8).map(({ name }) => `marker ${name}`)];
  }

  arrowsInView() {
    const { trace, shown, picked } = this.view;
    const isShown = (/** @type {Arrow} */ { begin, end }) => end >= shown.begin && begin <= shown.end;
    const wakeups = trace.wakeups.filter(
      (arrow) => isShown(arrow) && (!picked || arrow.to === picked.track.key),
    );
    const arrows = [
      ...trace.report.arrows.filter(isShown),
      ...(picked || wakeups.length <= MAX_WAKEUPS ? wakeups : []),
    ];
    const stride = Math.ceil(arrows.length / MAX_ARROWS);
    return arrows.filter((_, i) => i % stride === 0);
  }

  /** @param {Painter} painter */
  drawArrows(painter) {
    const middles = new Map(
      this.rows.map((row) => [
        row.track?.key,
        this.topOf(row) + (row.height - (row.track?.depth ?? 0) * SPAN_HEIGHT) / 2 + 1,
      ]),
    );
    this.drawnArrows = this.arrowsInView().flatMap((arrow) => {
      const [y1, y2] = [middles.get(arrow.from), middles.get(arrow.to)];
      return y1 === undefined || y2 === undefined
        ? []
        : { arrow, x1: painter.x(arrow.begin), y1, x2: painter.x(arrow.end), y2 };
    });
    const { context } = painter;
    context.save();
    context.beginPath();
    context.rect(this.left, 0, this.width, this.canvas.height);
    context.clip();
    context.globalAlpha = this.view.picked ? 0.9 : 0.5;
    painter.use("text");
    for (const { x1, y1, x2, y2 } of this.drawnArrows) painter.arrow(x1, y1, x2, y2);
    context.restore();
  }

  draw() {
    const { canvas, scroller, view } = this;
    this.rows = scrollingRows(view);
    const total = this.rows.reduce((sum, row) => sum + row.height, this.fixedHeight + 6);
    // It never shrinks while zooming, or the page would move under the pointer.
    byId("spacer").style.height = `${Math.max(total, scroller.clientHeight, 70)}px`;
    const { clientWidth: width, clientHeight: height } = scroller;
    this.left = Math.min(view.trace.report.processes > 1 ? 250 : 180, Math.round(width / 3));
    this.width = Math.max(1, width - this.left - RIGHT_MARGIN);
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    Object.assign(canvas.dataset, view.shown);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);

    const painter = new Painter(context, view, this.left, this.width);
    for (const row of this.rows) {
      if (this.topOf(row) + row.height > this.fixedHeight && this.topOf(row) < height)
        painter.row(row, this.topOf(row));
    }
    this.drawArrows(painter);
    painter.box("paper", 0, 0, width, this.fixedHeight);
    for (const row of this.fixed) painter.row(row, row.top);
    painter.axis(this.axisHeight, height);
    if (this.rows.length + this.fixed.length === 0) {
      painter.text(
        "faint",
        "The log has no scheduler events, collections or spans to draw.",
        this.left,
        46,
        this.width,
      );
    }
    if (view.range) painter.range(view.range, height);
  }
}
