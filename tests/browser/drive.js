// Uses pages in headless Chromium as a reader would: node drive.js '[["open", "a.html"], ["press", "+"], ["read"]]'
// Prints JSON: what the steps returned, the console's errors, and the requests for anything but a file.
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const executablePath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
const args = [
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];
const plan = JSON.parse(process.argv[2]);
const needsWebGl = plan.some(([name]) => name === "speedscope");
const browser = await chromium.launch({
  executablePath,
  args: [...args, needsWebGl ? "--enable-unsafe-swiftshader" : "--disable-gpu"],
});
const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
const outcome = { results: [], errors: [], requests: [] };
page.setDefaultTimeout(120_000);
page.on("console", (message) => message.type() === "error" && outcome.errors.push(message.text()));
page.on("pageerror", (error) => outcome.errors.push(error.stack));
page.on("dialog", (dialog) => outcome.errors.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
await page.route(
  /^(?!file:|data:|blob:)/,
  (route) => outcome.requests.push(route.request().url()) && route.abort(),
);

const drawn = () =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

// `share` counts across the canvas, names included, and `y` is in pixels.
async function pointAt(share, y) {
  await page.locator("#canvas").scrollIntoViewIfNeeded();
  const box = await page.locator("#canvas").boundingBox();
  await page.mouse.move(box.x + share * box.width, box.y + y);
}

function readPage() {
  const text = (id) => document.getElementById(id).innerText;
  const figures = (id) =>
    Object.fromEntries(
      [...document.querySelectorAll(`#${id} dd`)].map(({ dataset }) => [dataset.key, Number(dataset.value)]),
    );
  const { begin, end } = document.getElementById("canvas").dataset;
  return {
    shown: [Number(begin), Number(end)],
    summary: figures("summary"),
    range: figures("range"),
    command: document.querySelector("#range code")?.textContent,
    paper: getComputedStyle(document.body).backgroundColor,
    elements: [...new Set([...document.querySelectorAll("body *")].map(({ localName }) => localName))],
    firstRow: document.querySelector("#tables tbody tr")?.innerText,
    ...Object.fromEntries(
      ["findings", "problems", "level", "thread", "hits", "tooltip", "flame", "tables"].map((id) => [
        id,
        text(id),
      ]),
    ),
  };
}

const steps = {
  async open(path, colorScheme = "light") {
    await page.emulateMedia({ colorScheme });
    await page.goto(pathToFileURL(path).href);
    await page.waitForSelector("#canvas[data-begin]", { state: "attached" });
  },
  async wheel(share, turn) {
    await pointAt(share, 12);
    await page.mouse.wheel(0, turn);
  },
  async drag(from, to, key) {
    await pointAt(from, 60);
    if (key) await page.keyboard.down(key);
    await page.mouse.down();
    await pointAt(to, 60);
    await page.mouse.up();
    if (key) await page.keyboard.up(key);
  },
  // Finds a row by the tooltip of its name, and clicks in it.
  async pick(name, share) {
    for (let y = 100; y < 600; y += 9) {
      await pointAt(0.02, y);
      if ((await page.textContent("#tooltip")) !== name) continue;
      await pointAt(share, y);
      await page.mouse.down();
      return page.mouse.up();
    }
    throw new Error(`no row is named ${name}`);
  },
  click: (selector) => page.click(selector),
  press: (key) => page.keyboard.press(key),
  search: (text) => page.fill("#search", text),
  read: () => page.evaluate(readPage),
  msSinceOpening: () => page.evaluate(() => performance.now()),
  async screenshot(path, height) {
    await page.evaluate(() => scrollTo(0, 0));
    await page.screenshot({ path, fullPage: true, clip: { x: 0, y: 0, width: 1280, height } });
  },
  // Has speedscope import a trace, and returns what it then exports in its own format.
  async speedscope(path) {
    await page.goto(new URL("../../node_modules/speedscope/dist/release/index.html", import.meta.url).href);
    await page.setInputFiles("input[type=file]", path);
    const download = page.waitForEvent("download");
    await page.getByText("Export").click();
    return JSON.parse(readFileSync(await (await download).path(), "utf8"));
  },
};

try {
  for (const [name, ...words] of plan) {
    const result = await steps[name](...words);
    if (result !== undefined) outcome.results.push(result);
    await drawn();
  }
} finally {
  await browser.close();
  console.log(JSON.stringify(outcome));
}
