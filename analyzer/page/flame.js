// The flame graph: callers above their callees, each as wide as its total time.
/** @import { Flame, Frame } from "./types.js" */
import { element, showTooltip } from "./dom.js";
import { format } from "./units.js";

const FRAME_HEIGHT = 18;
const NARROWEST_SHARE = 0.001;

/** The same name always gets the same colour. @param {string} name */
function colourOf(name) {
  const hash = [...name].reduce((sum, character) => (sum * 31 + character.charCodeAt(0)) % 997, 7);
  return `hsl(${18 + (hash % 32)} 85% ${62 + (hash % 15)}%)`;
}

/** @param {Frame} frame @param {number} whole */
function describeFrame({ name, total, self, calls }, whole) {
  const times = `total ${format("ns", total)} (${format("share", total / whole)}), self ${format("ns", self)}`;
  return `${name}\n${times}${calls === undefined ? "" : `, calls: ${format("count", calls)}`}`;
}

/** @param {HTMLElement} section @param {Flame} flame */
export function showFlame(section, flame) {
  const nextLefts = [0];
  const frames = [{ name: "all", depth: 0, total: flame.total, self: 0 }, ...flame.frames].map((frame) => {
    const left = nextLefts[frame.depth];
    nextLefts[frame.depth] += frame.total;
    nextLefts[frame.depth + 1] = left;
    return { ...frame, left };
  });
  const area = element("div", "frames");
  /** @param {typeof frames[0]} focus */
  const draw = (focus) => {
    const shown = frames.filter(
      ({ left, total }) =>
        left < focus.left + focus.total &&
        left + total > focus.left &&
        total >= focus.total * NARROWEST_SHARE,
    );
    area.style.height = `${FRAME_HEIGHT * shown.reduce((most, { depth }) => Math.max(most, depth + 1), 1)}px`;
    area.replaceChildren(
      ...shown.map((frame) => {
        const button = element("button", "", frame.name);
        Object.assign(button.style, {
          top: `${frame.depth * FRAME_HEIGHT}px`,
          left: `${(100 * Math.max(0, frame.left - focus.left)) / focus.total}%`,
          width: `${100 * Math.min(1, frame.total / focus.total)}%`,
          background: colourOf(frame.name),
        });
        button.addEventListener("click", () => draw(frame));
        button.addEventListener("pointermove", (event) =>
          showTooltip(event, describeFrame(frame, flame.total)),
        );
        return button;
      }),
    );
  };
  area.addEventListener("pointerleave", (event) => showTooltip(event, ""));
  draw(frames[0]);
  const cut = flame.isCut
    ? " The smallest and deepest calls are left out; evtrace profile has them all."
    : "";
  section.append(
    element("h2", "", "Flame graph"),
    element("p", "faint", `Wall time, over all threads. Click a frame to widen it.${cut}`),
    area,
  );
  section.hidden = false;
}
