// The graph, the tree, the table and the search. RECORDING names a JFR file with CPU and wall samples.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { jfrconv, pageOf, setting } from "./browser.js";
import { STACKS, back, choose, click, colorAt, crumbs, inPage, point, rows, samplesShown, simple, text } from "./driving.js";

inPage("a box tells its amounts and tiers, in its kind's colour", () => `${simple()}#fold=false`, async (page) => {
  await point(page, 0.3, 2);
  const card = (await page.innerText("#tooltip")).replace(/\s+/g, " ");
  assert.equal(card, "app/Parser.parse Total 60.00% 60 samples Self 20.00% 20 samples compiled 83.3% interpreted 16.7%");
  const [[javaRed, javaGreen], [nativeRed, nativeGreen]] = [await colorAt(page, 0.55, 2), await colorAt(page, 0.95, 3)];
  assert(javaGreen > javaRed && nativeRed > nativeGreen);
  assert.deepEqual(await page.locator("#legend li").allTextContents(), ["Java, compiled", "Java, interpreted", "Java, inlined", "Native", "Kernel", "Too narrow to draw"]);
});

inPage("a click zooms, and the address, Back and the breadcrumb follow", simple, async (page) => {
  await click(page, 0.8, 2);
  const zoomed = ["all", "Main.main", "Writer.write", "40 samples · 40.00%"];
  assert.deepEqual(await crumbs(page), zoomed);
  await page.reload();
  assert.deepEqual(await crumbs(page), zoomed);
  await page.locator("#breadcrumb").getByText("Main.main").click();
  assert.deepEqual(await crumbs(page), ["all", "Main.main", "100 samples · 100.00%"]);
  await back(page);
  assert.deepEqual(await crumbs(page), zoomed);
});

inPage("Alt and a click hide a frame's stacks until the filter is removed", simple, async (page) => {
  await page.keyboard.down("Alt");
  await click(page, 0.8, 2);
  await page.keyboard.up("Alt");
  assert.equal(await samplesShown(page), 60);
  await page.getByText("Without Writer.write").click();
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
  assert.deepEqual((await rows(page, "#tree")).slice(5), ["30|30.00%|30|30.00%|write +1 folded", "10|10.00%|10|10.00%|app/Lexer.next"]);
});

inPage("the table sorts, and a row leads to its callers", simple, async (page) => {
  await choose(page, "Table");
  assert.equal((await rows(page, "#table"))[0], "50|50.00%|50|50.00%|app/Lexer.next");
  await page.locator("#table").getByRole("button", { name: "Total" }).click();
  assert.deepEqual((await rows(page, "#table")).slice(0, 2), ["||100|100.00%|app/Main.main", "20|20.00%|60|60.00%|app/Parser.parse"]);
  await page.locator("#table").getByText("Parser.parse").click();
  assert.match(await text(page, "#method"), /^app\/Parser.parse Total 60.00%, 60 samples. Self 20.00%, 20 samples./);
});

inPage("the keyboard moves, zooms, and changes the view and the theme", simple, async (page) => {
  for (const key of ["ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  assert.deepEqual((await crumbs(page)).slice(-2), ["Writer.write", "40 samples · 40.00%"]);
  await page.keyboard.press("0");
  const light = await colorAt(page, 0.95, 1);
  await page.keyboard.press("d");
  assert.equal(await page.getAttribute("html", "data-theme"), "dark");
  assert((await colorAt(page, 0.95, 1))[1] < light[1]);
  for (const [index, view] of ["Flame", "Icicle", "Callers", "Tree", "Table", "Method", "Summary"].entries()) {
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
  assert.deepEqual(await page.locator("#table td.name").allTextContents(), AWKWARD);
});

/** A busy machine loses a few samples. Collapsed stacks have them as a stack, and the page in its header. */
async function checkSamplesOf(page, event) {
  const lines = jfrconv([event, "-o", "collapsed", setting("RECORDING"), "-"]).split("\n").filter(Boolean);
  const sumOf = (isLost) => lines.filter((line) => line.startsWith("[lost] ") === isLost).reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  const lost = await page.locator("#facts .warning b").allTextContents();
  assert.deepEqual([await samplesShown(page), Number(lost.join("").replaceAll(",", ""))], [sumOf(false), sumOf(true)]);
}

inPage("a recording's events share one page", () => pageOf([setting("RECORDING")]), async (page) => {
  assert.match(await page.textContent("#facts"), /^CPU every 2 ms by \w+[\d.]+ m?s from 2\d{3}-.* samples/);
  await checkSamplesOf(page, "--cpu");
  assert.match(await page.title(), /^CPU of Mixed, pid \d+, on \S+$/);
  await choose(page, "Wall clock");
  assert.match(await page.textContent("h1"), /^Wall clock of Mixed/);
  await checkSamplesOf(page, "--wall");
  await choose(page, "Time");
  assert.match((await crumbs(page)).at(-1), /^[\d.]+ (s|min) · 100\.00%$/);
});

inPage("an address that someone garbled still shows the graph", () => `${simple()}#event=9&view=x&zoom=zz.-1&hide=f9_r&range=b&focus=!&sort=?&rows=9-1&open=-&time=x&hit=99`, async (page) => {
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
