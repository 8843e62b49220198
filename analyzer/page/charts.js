// The charts of picture/chart.h, as SVG.
/** @import { Chart, Layer, Scale } from "./types.js" */
import { element, legendOf, showTooltip } from "./dom.js";
import { format } from "./units.js";

const AREA = { left: 66, right: 580, top: 8, bottom: 178 };

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {Scale} scale @param {number} value @param {number} from @param {number} to */
function position({ isLog, low, high }, value, from, to) {
  return (
    from + (to - from) * (isLog ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low))
  );
}

/** Each point with its place on the page. `starts` is set after a break. @param {Chart} chart @param {Layer} layer */
function placed(chart, { points, name }) {
  return points.flatMap((x, at) => {
    const y = points[at + 1];
    if (at % 2 || x === null || y === null) return [];
    const left = position(chart.x, x, AREA.left, AREA.right);
    return {
      x,
      y,
      name,
      left,
      top: position(chart.y, y, AREA.bottom, AREA.top),
      starts: (points[at - 1] ?? null) === null,
    };
  });
}

/** @param {Chart} chart @param {Layer} layer */
function layerShape(chart, layer) {
  const { mark } = layer;
  const d = placed(chart, layer)
    .map(
      ({ left, top, starts }) =>
        `${starts || mark === "dots" ? "M" : "L"}${left.toFixed(1)} ${top.toFixed(1)}${mark === "dots" ? "h0" : ""}`,
    )
    .join("");
  const colour = `var(--${layer.ink})`;
  const fill = mark === "area" || mark === "bars" ? colour : "none";
  return shape("path", {
    d,
    fill,
    stroke: colour,
    "stroke-linecap": "round",
    "stroke-width": { area: 0, bars: 1, line: 1.5, dots: 4.5 }[mark],
  });
}

/** @param {Chart} chart */
function axisShapes({ x, y }) {
  return [
    ...x.ticks.flatMap(([at, text]) => {
      const left = position(x, at, AREA.left, AREA.right);
      return [
        shape("path", { class: "grid", d: `M${left} ${AREA.top}V${AREA.bottom + 3}` }),
        shape("text", { x: left, y: AREA.bottom + 15, "text-anchor": "middle" }, text),
      ];
    }),
    ...y.ticks.flatMap(([at, text]) => {
      const top = position(y, at, AREA.bottom, AREA.top);
      return [
        shape("path", { class: "grid", d: `M${AREA.left - 3} ${top}H${AREA.right}` }),
        shape("text", { x: AREA.left - 6, y: top + 4, "text-anchor": "end" }, text),
      ];
    }),
    shape("text", { x: (AREA.left + AREA.right) / 2, y: AREA.bottom + 31, "text-anchor": "middle" }, x.label),
    shape(
      "text",
      { transform: `translate(10 ${(AREA.top + AREA.bottom) / 2}) rotate(-90)`, "text-anchor": "middle" },
      y.label,
    ),
  ];
}

/** @param {Chart} chart @param {(time: number) => void} visit  for a click on a moment */
export function chartCard(chart, visit) {
  const svg = shape(
    "svg",
    { viewBox: "0 0 600 214", role: "img", "aria-label": chart.title },
    ...axisShapes(chart),
    ...chart.layers.map((layer) => layerShape(chart, layer)),
  );
  const points = chart.layers.flatMap((layer) => placed(chart, layer));
  /** @param {MouseEvent} event */
  const nearest = ({ clientX, clientY }) => {
    const { x, y, width } = svg.getBoundingClientRect();
    const distance = (/** @type {{left: number, top: number}} */ { left, top }) =>
      Math.hypot(left - ((clientX - x) * 600) / width, top - ((clientY - y) * 600) / width);
    return points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
  };
  svg.addEventListener("pointermove", (event) => {
    const { name, x, y } = nearest(event);
    showTooltip(
      event,
      `${name}\n${format(chart.y.unit, y)}${chart.x.unit === "text" ? "" : ` at ${format(chart.x.unit, x)}`}`.trim(),
    );
  });
  svg.addEventListener("pointerleave", (event) => showTooltip(event, ""));
  if (chart.x.unit === "time") svg.addEventListener("click", (event) => visit(nearest(event).x));
  return element(
    "div",
    "card",
    element("h3", "", chart.title),
    svg,
    element("div", "legend", ...legendOf(chart.layers.filter(({ name }) => name))),
  );
}
