// The pointer, the wheel and the keyboard on the timeline.
/** @import { Timeline } from "./timeline.js" */
/** @import { View } from "./view.js" */
import { byId, showTooltip } from "./dom.js";
import { snapped } from "./measures.js";

const CLICK_PIXELS = 4;

/** On a capability, a click means the thread that ran there. @param {Timeline} timeline @param {MouseEvent} event */
function pick(timeline, { offsetX, offsetY }) {
  const lane = timeline.rowAt(offsetY)?.row.track;
  const time = offsetX < timeline.left ? timeline.view.shown.end : timeline.timeAt(offsetX);
  const track = lane?.isThread
    ? lane
    : lane?.slicesIn({ begin: time, end: timeline.timeAt(offsetX + 1) }).find(({ thread }) => thread)?.thread;
  timeline.view.change(track ? { picked: { track, time } } : { picked: undefined, range: undefined });
}

/** @param {Timeline} timeline */
function watchPointer(timeline) {
  const { canvas, view } = timeline;
  /** @type {{x: number, time: number, pans: boolean, hasMoved: boolean} | undefined} */
  let drag;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    const pans =
      event.shiftKey ||
      event.button === 1 ||
      event.offsetY < timeline.axisHeight ||
      event.pointerType === "touch";
    drag = { x: event.offsetX, time: timeline.timeAt(event.offsetX), pans, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    showTooltip(
      event,
      drag ? "" : timeline.describeAt(event.offsetX, event.offsetY).filter(Boolean).join("\n"),
    );
    if (!drag || !(drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > CLICK_PIXELS)) return;
    const time = timeline.timeAt(event.offsetX);
    if (drag.pans) view.pan((drag.time - time) / view.length);
    else
      view.change({
        range: snapped(view.trace, { begin: Math.min(drag.time, time), end: Math.max(drag.time, time) }),
      });
  });
  canvas.addEventListener("pointerup", (event) => {
    if (drag && !drag.hasMoved) pick(timeline, event);
    if (drag && !drag.pans)
      requestAnimationFrame(() => byId("inspector").scrollIntoView({ block: "nearest" }));
    drag = undefined;
  });
  canvas.addEventListener("pointercancel", () => (drag = undefined));
  canvas.addEventListener("pointerleave", (event) => showTooltip(event, ""));
}

/** Over the names it scrolls as usual. @param {Timeline} timeline @param {WheelEvent} event */
function turnWheel(timeline, event) {
  if (event.offsetX < timeline.left) return;
  event.preventDefault();
  showTooltip(event, "");
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    timeline.view.pan(((event.deltaX || event.deltaY) * pixels) / timeline.width);
  } else {
    timeline.view.zoom(2 ** ((event.deltaY * pixels) / 240), timeline.timeAt(event.offsetX));
  }
}

/** @param {View} view @returns {[string[], () => void][]} */
function keyActions(view) {
  return [
    [["+", "=", "w"], () => view.zoom(1 / 2)],
    [["-", "s"], () => view.zoom(2)],
    [["arrowleft", "a"], () => view.pan(-0.2)],
    [["arrowright", "d"], () => view.pan(0.2)],
    [["0"], () => view.zoomTo(view.trace.run)],
    [["z"], () => view.zoomTo(view.range ?? view.shown)],
    [["/"], () => byId("search").focus()],
    [["escape"], () => view.change({ range: undefined, picked: undefined, featured: [] })],
  ];
}

/** @param {Timeline} timeline */
export function watchGestures(timeline) {
  const { view } = timeline;
  watchPointer(timeline);
  timeline.canvas.addEventListener("wheel", (event) => turnWheel(timeline, event), { passive: false });
  addEventListener("keydown", (event) => {
    const found = keyActions(view).find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!found || event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement)
      return;
    event.preventDefault();
    found[1]();
  });
  byId("zoom-in").addEventListener("click", () => view.zoom(1 / 2));
  byId("zoom-out").addEventListener("click", () => view.zoom(2));
  byId("zoom-all").addEventListener("click", () => view.zoomTo(view.trace.run));
}
