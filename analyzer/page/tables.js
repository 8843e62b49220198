// Sortable tables, and the sections of `stats`.
/** @import { Cell, Section, Table } from "./types.js" */
import { element, link } from "./dom.js";
import { format } from "./units.js";

/** @param {Cell} a @param {Cell} b */
function compareCells(a, b) {
  return (a[1] ?? -1) - (b[1] ?? -1) || a[0].localeCompare(b[0], "en", { numeric: true });
}

/** @param {Table} table @param {(time: number) => void} visit  for a click on a moment */
function sortable({ columns, rows, leftOut }, visit) {
  const classes = columns.map(({ unit }) => (unit === "text" ? "" : "number"));
  const lines = rows.map((cells) => ({
    cells,
    line: element(
      "tr",
      "",
      ...cells.map(([text, number], i) =>
        element(
          "td",
          classes[i],
          columns[i].unit === "time" && number !== undefined ? link(text, () => visit(number)) : text,
        ),
      ),
    ),
  }));
  const body = element("tbody", "", ...lines.map(({ line }) => line));
  /** @type {HTMLElement[]} */
  const heads = columns.map(({ title, unit }, i) =>
    element(
      "th",
      classes[i],
      link(title || "name", () => {
        const rises = heads[i].ariaSort ? heads[i].ariaSort === "descending" : unit === "text";
        for (const head of heads) head.ariaSort = null;
        heads[i].ariaSort = rises ? "ascending" : "descending";
        lines.sort((a, b) => compareCells(a.cells[i], b.cells[i]) * (rises ? 1 : -1));
        body.append(...lines.map(({ line }) => line));
      }),
    ),
  );
  return [
    element("div", "rows", element("table", "", element("thead", "", element("tr", "", ...heads)), body)),
    leftOut ? element("p", "faint", `and ${format("count", leftOut)} more`) : "",
  ];
}

/** @param {Table} table @param {(time: number) => void} visit */
export function tableCard(table, visit) {
  return element("div", "card", element("h3", "", table.title), ...sortable(table, visit));
}

/** @param {Section} section @param {(time: number) => void} visit */
export function sectionCard({ title, parts }, visit) {
  const facts = parts.flatMap((part) =>
    "label" in part ? element("tr", "", element("td", "", part.label), element("td", "", part.text)) : [],
  );
  const tables = parts.flatMap((part) => ("rows" in part ? sortable(part, visit) : []));
  return element("div", "card", element("h3", "", title), element("table", "", ...facts), ...tables);
}
