// The page in a real browser. RECORDING names a JFR file with CPU and wall samples.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { folder, jfrconv, launch, pageOf, setting } from "./browser.js";

const STACKS = `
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
function inPage(name, address, check) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1200, height: 700 }, colorScheme: "light" });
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

const simple = () => pageOf(["-"], STACKS);
const choose = (page, label) => page.locator("#toolbar").getByRole("button", { name: label, exact: true }).click();
const crumbs = (page) => page.locator("#breadcrumb li").allTextContents();
const rows = (page, pane) => page.locator(`${pane} tbody tr`).evaluateAll((all) => all.map((row) => Array.from(row.cells, (cell) => cell.textContent).join("|")));
const samplesShown = async (page) => Number((await crumbs(page)).at(-1).split(" ")[0].replaceAll(",", ""));

/** Points at the graph: `share` of the way across, and `row` rows from the root. */
async function point(page, share, row, hangs = false) {
  const { x, y, width, height } = await page.locator("#flame").boundingBox();
  const fromRoot = 4 + (row + 0.5) * ROW_HEIGHT;
  await page.mouse.move(x + share * width, hangs ? y + fromRoot : y + height - fromRoot);
}

async function click(page, ...place) {
  await point(page, ...place);
  await page.mouse.down();
  await page.mouse.up();
}

/** The red, green and blue near the right end of a flame graph's box. */
function colorAt(page, share, row) {
  const read = (canvas, [share, fromRoot]) => {
    // From a copy, since Chromium warns of a second reading of one canvas.
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(canvas, -Math.round(share * canvas.width), fromRoot - canvas.height);
    return [...pen.getImageData(0, 0, 1, 1).data];
  };
  return page.locator("#flame").evaluate(read, [share, 4 + (row + 0.5) * ROW_HEIGHT]);
}

inPage("a box tells its amounts and tiers, in its kind's colour", simple, async (page) => {
  await point(page, 0.3, 2);
  const card = (await page.innerText("#tooltip")).replace(/\s+/g, " ");
  assert.equal(card, "app/Parser.parse Total 60.00% 60 samples Self 20.00% 20 samples compiled 83.3% interpreted 16.7%");
  const [[javaRed, javaGreen], [nativeRed, nativeGreen]] = [await colorAt(page, 0.55, 2), await colorAt(page, 0.95, 3)];
  assert(javaGreen > javaRed && nativeRed > nativeGreen);
  assert.deepEqual(await page.locator("#legend li").allTextContents(), ["Java, compiled", "Java, interpreted", "Java, inlined", "Native", "Kernel"]);
});

inPage("a click zooms, and the address, Back and the breadcrumb follow", simple, async (page) => {
  await click(page, 0.8, 2);
  const zoomed = ["all", "Main.main", "Writer.write", "40 samples · 40.00%"];
  assert.deepEqual(await crumbs(page), zoomed);
  await page.reload();
  assert.deepEqual(await crumbs(page), zoomed);
  await page.locator("#breadcrumb").getByText("Main.main").click();
  assert.deepEqual(await crumbs(page), ["all", "Main.main", "100 samples · 100.00%"]);
  await page.goBack();
  assert.deepEqual(await crumbs(page), zoomed);
});

inPage("Alt and a click hide a frame's stacks until the filter is removed", simple, async (page) => {
  await page.keyboard.down("Alt");
  await click(page, 0.8, 2);
  await page.keyboard.up("Alt");
  assert.equal(await samplesShown(page), 60);
  await page.getByText("1 frame hidden").click();
  assert.equal(await samplesShown(page), 100);
});

inPage("a search gives its share, and steps through its matches", simple, async (page) => {
  await page.keyboard.press("Control+f");
  await page.keyboard.type("lex.*next");
  assert.equal(await page.textContent("#matched"), "50.00%");
  await page.click("#next");
  assert.deepEqual((await crumbs(page)).slice(-3), ["Parser.parse", "Lexer.next", "40 samples · 40.00%"]);
  await page.keyboard.press("n");
  assert.deepEqual((await crumbs(page)).slice(-3), ["Writer.write", "Lexer.next", "10 samples · 10.00%"]);
  assert.equal(await page.textContent("#matched"), "50.00% · 2 of 2");
  await page.fill("#search", "Parser|Lexer");
  assert.equal(await page.textContent("#matched"), "70.00%");
  await page.fill("#search", "parse(");
  assert.equal(await page.textContent("#matched"), "No match");
});

inPage("the icicle hangs, and callers start from the leaves", simple, async (page) => {
  await choose(page, "Icicle");
  await click(page, 0.3, 2, true);
  assert.deepEqual((await crumbs(page)).slice(-2), ["Parser.parse", "60 samples · 60.00%"]);
  await choose(page, "Callers");
  await click(page, 0.45, 2, true);
  assert.deepEqual(await crumbs(page), ["all", "Lexer.next", "Writer.write", "10 samples · 10.00%"]);
});

inPage("the tree opens at the hot path, and a click opens more", simple, async (page) => {
  await choose(page, "Tree");
  assert.deepEqual(await rows(page, "#tree"), [
    "100|100.00%|||all",
    "100|100.00%|||app/Main.main",
    "60|60.00%|20|20.00%|app/Parser.parse",
    "40|40.00%|40|40.00%|app/Lexer.next",
    "40|40.00%|||app/Writer.write",
  ]);
  await page.locator("#tree").getByText("Writer.write").click();
  assert.deepEqual((await rows(page, "#tree")).slice(5), ["30|30.00%|||write", "30|30.00%|30|30.00%|vfs_write", "10|10.00%|10|10.00%|app/Lexer.next"]);
});

inPage("the table sorts, and a row leads to its callers", simple, async (page) => {
  await choose(page, "Table");
  assert.equal((await rows(page, "#table"))[0], "50|50.00%|50|50.00%|app/Lexer.next");
  await page.locator("#table").getByRole("button", { name: "Total" }).click();
  assert.deepEqual((await rows(page, "#table")).slice(0, 2), ["||100|100.00%|app/Main.main", "20|20.00%|60|60.00%|app/Parser.parse"]);
  await page.locator("#table").getByText("Parser.parse").click();
  assert.equal(await page.textContent("#filters"), "Callers of Parser.parse");
  assert.equal(await samplesShown(page), 60);
});

inPage("the keyboard moves, zooms, and changes the view and the theme", simple, async (page) => {
  for (const key of ["ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  assert.deepEqual((await crumbs(page)).slice(-2), ["Writer.write", "40 samples · 40.00%"]);
  await page.keyboard.press("0");
  const light = await colorAt(page, 0.95, 1);
  await page.keyboard.press("d");
  assert.equal(await page.getAttribute("html", "data-theme"), "dark");
  assert((await colorAt(page, 0.95, 1))[1] < light[1]);
  for (const [index, view] of ["Flame", "Icicle", "Callers", "Tree", "Table"].entries()) {
    await page.keyboard.press(String(index + 1));
    assert.equal(await page.textContent('#views [aria-pressed="true"]'), view);
  }
  await page.keyboard.press("?");
  assert(await page.isVisible("#keys"));
});

const AWKWARD = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<!-- \"quoted\" 'too' \\ &amp", "naïve 名前 🔥"];
const awkward = () => pageOf(["--title", `${AWKWARD[0]}</title>`, "-"], AWKWARD.map((name, index) => `${name} ${9 - index}`).join("\n"));
inPage("names and titles stay text", awkward, async (page) => {
  assert.deepEqual([await page.title(), await page.textContent("h1")], Array(2).fill(`${AWKWARD[0]}</title>`));
  await click(page, 0.3, 1);
  assert.equal((await crumbs(page))[1], AWKWARD[0]);
  await page.keyboard.press("0");
  await choose(page, "Table");
  assert.deepEqual(await page.locator("#table td:last-child").allTextContents(), AWKWARD);
});

function difference() {
  writeFileSync(join(folder, "baseline.txt"), STACKS.replace("parse_[j] 20", "parse_[j] 5").replace("[k] 30", "[k] 90"));
  return pageOf(["--diff", join(folder, "baseline.txt"), "-"], STACKS);
}
inPage("a diff colours growth red and shrinkage blue", difference, async (page) => {
  const [[grewRed, , grewBlue], [shrankRed, , shrankBlue]] = [await colorAt(page, 0.55, 2), await colorAt(page, 0.95, 2)];
  assert(grewRed > grewBlue && shrankBlue > shrankRed);
  assert.match(await page.textContent("#facts"), /−45 against the baseline/);
  await choose(page, "Baseline");
  assert.equal(await samplesShown(page), 145);
  await choose(page, "Table");
  assert.equal((await rows(page, "#table"))[0], "20|20.00%|60|60.00%|+15|+15|app/Parser.parse");
  await choose(page, "Same total");
  assert.match(await page.textContent("#facts"), /scaled to the same total/);
  assert.match((await rows(page, "#table")).find((row) => row.endsWith("Main.main")), /\|0?\|app\/Main.main$/);
});

function samplesInRecording(...words) {
  const lines = jfrconv([...words, "-o", "collapsed", setting("RECORDING"), "-"]).split("\n").filter(Boolean);
  return lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

inPage("a recording's events share one page", () => pageOf([setting("RECORDING")]), async (page) => {
  assert.match(await page.textContent("#facts"), /^CPU every 2 ms by \w+[\d.]+ m?s from 2\d{3}-.* samples/);
  assert.equal(await samplesShown(page), samplesInRecording("--cpu"));
  await choose(page, "Wall clock");
  assert.equal(await samplesShown(page), samplesInRecording("--wall"));
  await choose(page, "Time");
  assert.match((await crumbs(page)).at(-1), /^[\d.]+ (s|min) · 100\.00%$/);
});

inPage("a drag in the heatmap limits the graph to that time", () => pageOf(["-o", "heatmap", setting("RECORDING")]), async (page) => {
  const { x, y, width } = await page.locator("#heatmap").boundingBox();
  await page.mouse.move(x + 1, y + 1);
  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + 60);
  await page.mouse.up();
  const [from, to] = /range=(\d+)-(\d+)/.exec(await page.evaluate(() => location.hash)).slice(1).map(Number);
  const shown = await samplesShown(page);
  assert(from === 0 && shown > 0 && shown < samplesInRecording("--cpu"));
  assert(shown >= samplesInRecording("--cpu", "--to", String(to - 1)) && shown <= samplesInRecording("--cpu", "--to", String(to)));
});

inPage("an address that someone garbled still shows the graph", () => `${simple()}#event=9&view=x&zoom=zz.-1&hide=f9_r&range=b&focus=!&sort=?`, async (page) => {
  assert.equal(await samplesShown(page), 100);
});

inPage("a page without samples says so", () => pageOf(["-I", "absent", "-"], STACKS), async (page) => {
  for (const view of ["Flame", "Callers", "Tree", "Table"]) {
    await choose(page, view);
    assert.equal(await page.innerText("#empty"), "There are no samples.");
  }
});

const stored = () => pageOf([fileURLToPath(new URL("../../tests/pages/version-1.html", import.meta.url))]);
inPage("a stored page of format 1 converts to one that draws", stored, async (page) => {
  assert((await samplesShown(page)) > 0);
});
