// Builds the page from the report's data.
/** @import { Finding, Report } from "./types.js" */
import { chartCard } from "./charts.js";
import { byId, element, legendOf } from "./dom.js";
import { showFlame } from "./flame.js";
import { watchGestures } from "./gestures.js";
import { watchInspector } from "./inspector.js";
import { snapped, tilesFor } from "./measures.js";
import { watchSearch } from "./search.js";
import { sectionCard, tableCard } from "./tables.js";
import { Timeline } from "./timeline.js";
import { Trace } from "./trace.js";
import { FILLS, OFF } from "./track.js";
import { format } from "./units.js";
import { View } from "./view.js";

/** @param {View} view */
function watchTheme(view) {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} isDark */
  const apply = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    view.change({});
  };
  apply(preference.matches);
  preference.addEventListener("change", () => apply(preference.matches));
  byId("theme").addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
}

function scrollToTimeline() {
  byId("timeline").scrollIntoView({ block: "nearest" });
}

/** @param {Finding} finding @param {View} view */
function findingCard(finding, view) {
  const lines = [...finding.evidence, `Try: ${finding.advice}`].map((line) => element("p", "", line));
  const evidence = element("details", "", element("summary", "", "Evidence, and what to try"), ...lines);
  const cost = element("span", "faint", `about ${format("ns", finding.lost)} lost`);
  const title = element("h3", "", element("button", "link", finding.kind), " ", cost);
  const card = element("div", "finding", title, element("p", "", finding.sentence), evidence);
  card.addEventListener("click", (event) => {
    if (evidence.contains(/** @type {Node} */ (event.target))) return;
    const stretch = { begin: finding.from, end: finding.to };
    view.zoomTo(stretch);
    view.change({ range: snapped(view.trace, stretch), featured: finding.threads });
    byId("scroller").scrollTop = 0;
    requestAnimationFrame(scrollToTimeline);
  });
  return card;
}

/** @param {View} view */
function showOpening(view) {
  const { trace } = view;
  const { title, about, problems, findings, doubts } = trace.report;
  document.title = `${title} - evtrace`;
  byId("title").textContent = title;
  byId("about").textContent = about;
  byId("problems").append(...problems.map((problem) => element("p", "", problem)));
  byId("problems").hidden = problems.length === 0;
  byId("findings").append(
    ...findings.map((finding) => findingCard(finding, view)),
    findings.length ? "" : "No finding.",
    ...doubts.map((doubt) => element("p", "faint", `Note: ${doubt}`)),
  );
  byId("summary").append(...tilesFor(trace, trace.run));
  byId("legend").append(
    ...legendOf([...FILLS.slice(0, OFF), ...(trace.spans.size ? [{ name: "span", ink: "blue" }] : [])]),
  );
}

/** @param {string} id @param {string} heading @param {string} className @param {HTMLElement[]} cards */
function showCards(id, heading, className, cards) {
  if (cards.length) byId(id).append(element("h2", "", heading), element("div", className, ...cards));
}

/** @param {View} view */
function showBelow(view) {
  const { flame, charts, tables, sections, notes } = view.trace.report;
  /** @param {number} time */
  const visit = (time) => {
    view.visit(time);
    scrollToTimeline();
  };
  if (flame) showFlame(byId("flame"), flame);
  showCards(
    "charts",
    "Charts",
    "charts",
    charts.map((chart) => chartCard(chart, visit)),
  );
  showCards(
    "tables",
    "Tables",
    "cards",
    tables.map((table) => tableCard(table, visit)),
  );
  showCards(
    "statistics",
    "Statistics",
    "cards",
    sections.filter(({ parts }) => parts.length).map((section) => sectionCard(section, visit)),
  );
  byId("statistics").append(...notes.map((note) => element("p", "faint", `Note: ${note}`)));
}

function main() {
  /** @type {Report} */
  const report = JSON.parse(byId("data").textContent ?? "");
  const view = new View(new Trace(report));
  const timeline = new Timeline(view);
  watchTheme(view);
  watchGestures(timeline);
  watchSearch(view);
  watchInspector(timeline);
  showOpening(view);
  showBelow(view);
}

main();
