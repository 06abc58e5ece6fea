// How the tests open a page, and work it.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launch, pageOf } from "./browser.js";

export const STACKS = `
app/Main.main_[j];app/Parser.parse_[j];app/Lexer.next_[j] 30
app/Main.main_[j];app/Parser.parse_[0];app/Lexer.next_[j] 10
app/Main.main_[j];app/Parser.parse_[j] 20
app/Main.main_[j];app/Writer.write_[j];app/Lexer.next_[i] 10
app/Main.main_[j];app/Writer.write_[j];write;vfs_write_[k] 30`;
const ROW_HEIGHT = 18;

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

/** A test that fails if the page logs anything, throws, or asks for any other file. */
export function inPage(name, address, check, options = {}) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1200, height: 700 }, ...options });
    page.setDefaultTimeout(60_000);
    const [url, problems] = [address(), []];
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(String(error)));
    page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on("request", (request) => request.url().split("#")[0] === url.split("#")[0] || problems.push(request.url()));
    try {
      await page.goto(url);
      await check(page);
    } finally {
      await page.close();
      assert.deepEqual(problems, []);
    }
  });
}

export const simple = () => pageOf(["-"], STACKS);
export const choose = (page, label) => page.locator("#toolbar").getByRole("button", { name: label, exact: true }).click();
export const crumbs = (page) => page.locator("#breadcrumb li").allTextContents();
export const rows = (page, pane) => page.locator(`${pane} tbody tr`).evaluateAll((all) => all.map((row) => Array.from(row.cells, (cell) => cell.textContent).join("|")));
export const samplesShown = async (page) => Number((await crumbs(page)).at(-1).split(" ")[0].replaceAll(",", ""));

/** Points at the graph: `share` of the way across, and `row` rows from the root. */
export async function point(page, share, row, hangs = false) {
  const { x, y, width, height } = await page.locator("#flame").boundingBox();
  const fromRoot = 4 + (row + 0.5) * ROW_HEIGHT;
  await page.mouse.move(x + share * width, hangs ? y + fromRoot : y + height - fromRoot);
}

export async function click(page, ...place) {
  await point(page, ...place);
  await page.mouse.down();
  await page.mouse.up();
}

/** The red, green and blue near the right end of a flame graph's box. */
export function colorAt(page, share, row) {
  const read = (canvas, [share, fromRoot]) => {
    // From a copy, since Chromium warns of a second reading of one canvas.
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(canvas, -Math.round(share * canvas.width), fromRoot - canvas.height);
    return [...pen.getImageData(0, 0, 1, 1).data];
  };
  return page.locator("#flame").evaluate(read, [share, 4 + (row + 0.5) * ROW_HEIGHT]);
}

export const text = async (page, selector) => (await page.innerText(selector)).replace(/\s+/g, " ").trim();
export const focused = (page) => page.evaluate(() => (document.activeElement === document.body ? "nothing" : document.activeElement.id || document.activeElement.textContent));

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The browser's Back. */
export function back(page) {
  return page.evaluate(() => new Promise((done) => addEventListener("popstate", () => done(), { once: true }) ?? history.back()));
}

/** What these keys put on the clipboard, which a headless browser does not have. */
export async function copied(page, key) {
  await page.evaluate(() => {
    navigator.clipboard.writeText = async (given) => (window.clipboardText = given);
  });
  await page.keyboard.press(key);
  return page.evaluate(() => window.clipboardText);
}
