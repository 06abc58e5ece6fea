// Figures that are easy to get wrong.

import assert from "node:assert/strict";
import { pageOf, recordingOf } from "./browser.js";
import { STACKS, choose, click, colorAt, copied, crumbs, inPage, point, press, rows, samplesShown, simple, text } from "./driving.js";

const recursive = () => pageOf(["-"], "App.main;App.parse;Json.value 10\nApp.main;App.parse;Json.value;Json.array;Json.value 90");
inPage("a recursive method has all its self time and all its callers", recursive, async (page) => {
  await choose(page, "Table");
  await page.locator("#table").getByText("Json.value").click();
  assert.match(await text(page, "#method"), /Total 100.00%, 100 samples. Self 100.00%, 100 samples./);
  assert.deepEqual(await rows(page, "#callers"), ["100|100.00%|App.parse", "90|90.00%|Json.array"]);
  assert.deepEqual(await rows(page, "#callees"), ["90|90.00%|Json.array"]);
});

const WARMING = [{ millis: 100, count: 55, stack: "app/Main.work:7:2" }, { millis: 900, count: 45, stack: "app/Main.work:9:0" }];
const warming = () => pageOf(["-o", "heatmap", "-"], recordingOf({ event: "cpu", interval: 1e6, durationMillis: 1000, startMillis: 1.7e12, entries: WARMING }));
inPage("a range of the heatmap has its own tiers, colours and lines", warming, async (page) => {
  await point(page, 0.5, 1);
  assert.match(await text(page, "#tooltip"), /compiled 45.0% C1 55.0%$/);
  const [whole, { x, y, width }] = [await colorAt(page, 0.9, 1), await page.locator("#heatmap").boundingBox()];
  await page.mouse.move(x + width * 0.55, y + 1);
  await page.mouse.down();
  await page.mouse.move(x + width - 2, y + 120);
  assert.match(await text(page, "#tooltip"), /^0.5 s to 1 s 45 samples at 2023-11-1\d \d\d:\d\d:\d\d$/);
  await page.mouse.up();
  await point(page, 0.5, 1);
  assert.match(await text(page, "#tooltip"), /45 samples.* compiled 100.0%$/);
  assert.notDeepEqual(await colorAt(page, 0.9, 1), whole);
  await choose(page, "Method");
  assert.deepEqual(await rows(page, "#lines"), ["45|100.00%|9"]);
});

const scattered = Array.from({ length: 100 }, (_, index) => `app/Main.main;app/Task.t${index};app/Hot.spot 1`).join("\n");
inPage("--minwidth shapes only the drawing", () => pageOf(["--minwidth", "5", "-"], `${scattered}\napp/Main.main;app/Zoo.wide 60`), async (page) => {
  await point(page, 0.3, 2);
  assert.equal(await text(page, "#tooltip"), "100 frames, too narrow to draw 62.50% in all. Zoom in, or see the tree.");
  await page.fill("#search", "Hot");
  assert.equal(await page.textContent("#matched"), "62.50%");
  await choose(page, "Table");
  assert.deepEqual(await rows(page, "#table"), ["100|62.50%|100|62.50%|app/Hot.spot"]);
});

inPage("a row of a zoomed table keeps the zoom, and every share is of the whole", simple, async (page) => {
  await click(page, 0.8, 2);
  await choose(page, "Table");
  assert.equal((await rows(page, "#table"))[1], "10|10.00%|10|10.00%|app/Lexer.next");
  await page.locator("#table").getByText("Lexer.next").click();
  assert.deepEqual((await crumbs(page)).slice(-2), ["Writer.write", "40 samples · 40.00%"]);
  assert.deepEqual(await rows(page, "#callers"), ["10|10.00%|app/Writer.write"]);
  await press(page, "ArrowUp", "ArrowUp");
  assert.match(await text(page, "#tooltip"), /^app\/Writer.write Total 10.00% 10 samples/);
});

inPage("a copied name is found as it stands", () => pageOf(["-"], `${STACKS}\napp/A$B.lambda$c$0;long[] 100`), async (page) => {
  await press(page, "5", "ArrowDown");
  for (const name of ["long[]", "app/A$B.lambda$c$0"]) {
    await page.locator("#table tr", { hasText: name }).focus();
    await page.fill("#search", await copied(page, "c"));
    assert.deepEqual([await page.inputValue("#search"), await page.textContent("#matched")], [name, "50.00%"]);
    await press(page, "Escape");
  }
  assert.equal(await samplesShown(page), 200);
});
