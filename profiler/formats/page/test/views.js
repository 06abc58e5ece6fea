// Folding, the summary, the timeline, the views of single events, and exports.

import assert from "node:assert/strict";
import { pageOf, recordingOf } from "./browser.js";
import { choose, click, copied, crumbs, inPage, point, press, rows, samplesShown, simple, text } from "./driving.js";

const SERVER = "java/lang/Thread.run;org/apache/Valve.invoke;org/springframework/Servlet.service";
const THROWING = "java/lang/Integer.parseInt;java/lang/Throwable.fillInStackTrace";
const service = () => pageOf(["-"], `${SERVER};com/shop/Api.order;${THROWING} 600\n${SERVER};com/shop/Api.pay 400`);

inPage("it opens on the user's code, and a click or the switch unfolds the rest", service, async (page) => {
  await point(page, 0.3, 2);
  assert.match(await text(page, "#tooltip"), /^com\/shop\/Api.order Total 60.00%/);
  await point(page, 0.3, 1);
  assert.match(await text(page, "#tooltip"), /^java\/lang\/Thread.run .* up to 2 more frames folded in/);
  await click(page, 0.3, 1);
  await point(page, 0.3, 2);
  assert.equal(await text(page, "#tooltip h2"), "org/apache/Valve.invoke");
  await page.getByText("1 unfolded").click();
  await choose(page, "Fold libraries");
  await point(page, 0.3, 6);
  assert.equal(await text(page, "#tooltip h2"), "java/lang/Throwable.fillInStackTrace");
});

inPage("a search finds what is folded", service, async (page) => {
  await press(page, "/", "f", "i", "l", "l", "Enter");
  assert.deepEqual([await page.textContent("#matched"), (await crumbs(page)).at(-2)], ["60.00% · 1 of 1", "Throwable.fillInStackTrace"]);
});

inPage("a finding links to its frames", service, async (page) => {
  await choose(page, "Summary");
  assert.match(await text(page, "#summary"), /^Your code: com.shop, guessed from the samples. Exceptions take 60% of the CPU time, most in Api.order./);
  await page.getByText("Show its frames").click();
  assert.equal(await text(page, "#method h2"), "com/shop/Api.order");
});

const THREADS = {
  ...{ event: "wall", interval: 10e6, durationMillis: 2000, threads: ["web-1", "web-2", "web-3", "timer"], contexts: [[["route", "/pay"]]] },
  intervals: [{ start: 100e3, length: 500e3, thread: 4, tag: "nightly" }, { start: 1500e3, length: 40e3, thread: 0 }],
  entries: [
    ...[1, 2, 3].map((thread) => ({ millis: 0, thread, count: 100, stack: "app/Web.serve", context: thread % 2 })),
    { millis: 0, thread: 4, count: 200, stack: "app/Timer.idle;java/lang/Thread.sleep", state: 6 },
    { millis: 1000, thread: 2, count: 100, stack: "app/Web.save;java/util/concurrent/locks/ReentrantLock.lock", state: 4 },
  ],
};
const threads = () => `${pageOf(["-"], recordingOf(THREADS))}#time=threads`;

/** `share` of the way through the time, or before it on the names. */
async function pointAtLane(page, lane, share) {
  const { x, y, width } = await page.locator("#threads").boundingBox();
  await page.mouse.move(x + 200 + share * (width - 200), y + 42 + (lane + 0.5) * 22);
}

inPage("the timeline says what each thread did, and a drag limits the other views", threads, async (page) => {
  assert.deepEqual(await page.locator("#states li").allTextContents(), ["Your code", "Waits: lock", "Waits: sleep", "GC pause", "Span"]);
  await pointAtLane(page, 0, 0.76);
  assert.match(await text(page, "#tooltip"), /^web-\* \(3\) 1.5\d* s Waits: lock 10 ms GC pause: 40 ms$/);
  await pointAtLane(page, 1, 0.2);
  assert.match(await text(page, "#tooltip"), /^timer .* Waits: sleep 10 ms nightly: 500 ms$/);
  await pointAtLane(page, 0, -0.1);
  await page.mouse.down();
  await page.mouse.up();
  await pointAtLane(page, 2, 0.2475);
  await page.mouse.down();
  await pointAtLane(page, 3, 0.7475);
  await page.mouse.up();
  assert.match(await page.textContent("#filters"), /^0\.49\d? s to 1\.\d+ s2 threads$/);
  await choose(page, "Table");
  assert.deepEqual((await rows(page, "#table")).slice(0, 2), ["100|66.67%|100|66.67%|app/Web.serve", "50|33.33%|50|33.33%|java/util/concurrent/locks/ReentrantLock.lock"]);
});

inPage("threads, labels and ranges can be chosen by the keyboard", threads, async (page) => {
  await page.fill("#thread", "web-[12]");
  assert.equal(await samplesShown(page), 300);
  await page.selectOption("#label", "route=/pay");
  assert.equal(await samplesShown(page), 100);
  await page.focus("#lanes");
  await press(page, "Escape", "ArrowDown", "Enter", "ArrowDown", "ArrowDown");
  assert.deepEqual([await page.textContent("#filters"), await samplesShown(page)], ["web-2", 200]);
  await press(page, "]", "]", "}");
  assert.deepEqual([await page.textContent("#filters"), await samplesShown(page)], ["0.2 s to 0.6 sweb-2", 40]);
});

const HOLDS = [{ millis: 0, count: 9, stack: "app/Bank.audit;java/lang/Thread.sleep;[blocks app/Bank.pay];app.Ledger" }, { millis: 0, count: 1, stack: "[no holder];[blocks app/Bank.pay];app.Ledger" }];
inPage("holders are listed with their lock and their waiter", () => pageOf(["--total", "-"], recordingOf({ event: "holders", interval: 1e9, entries: HOLDS })), async (page) => {
  await choose(page, "Holders");
  assert.deepEqual(await rows(page, "#holders"), ["9 s|90.00%|app/Bank.audit|Ledger|Bank.pay", "1 s|10.00%|[no holder]|Ledger|Bank.pay"]);
});

const LIVE = [{ millis: 0, count: 50, age: 12_001, stack: "app/Shop.table;byte[]" }, ...Array.from({ length: 12 }, (_, index) => ({ millis: 0, count: 1, age: 501 + index * 1000, stack: "app/Shop.leak;long[]" }))];
inPage("live objects are shown by age, with what grows first", () => pageOf(["-"], recordingOf({ event: "live", interval: 1 << 20, durationMillis: 12_000, entries: LIVE })), async (page) => {
  await choose(page, "By age");
  assert.match(await text(page, "#facts"), /only objects that were still alive/);
  assert.deepEqual(await rows(page, "#ages"), ["12|19.35%||app/Shop.leak › long[] the method grows 1.04 MiB/s", "50|80.65%||app/Shop.table › byte[]"]);
  const filled = (bars) => bars.map((bar) => Array.from(bar.children).filter((part) => part.style.height !== "0%").length);
  assert.deepEqual(await page.locator(".bars").evaluateAll(filled), [12, 1]);
});

const ACCOUNT = { recorded: { hasOnlyLeaks: true }, memory: { total: 100 << 20, javaHeap: 0, jvm: 0, malloc: 90 << 20, mappings: 0, stacks: 0, profiler: 0 } };
const native = () => pageOf(["-"], recordingOf({ event: "nativemem", interval: 1 << 20, summary: ACCOUNT, entries: [{ millis: 0, count: 90, stack: "app/Zip.open" }] }));
inPage("native leaks say so, and come with the account of memory", native, async (page) => {
  await choose(page, "Summary");
  assert.match(await text(page, "#facts"), /only blocks that were never freed/);
  assert.match(await text(page, "#summary"), /Resident memory: \+100 MiB .*\+90 MiB malloc and new .*\+10 MiB Unexplained/);
});

inPage("the view can be copied as text, and saved as SVG", simple, async (page) => {
  await click(page, 0.3, 2);
  assert.equal(await copied(page, "Shift+C"), "Flame Graph\n 60.00%      60 samples  app/Parser.parse\n 40.00%      40 samples   app/Lexer.next\n");
  await page.evaluate(() => {
    const create = URL.createObjectURL;
    URL.createObjectURL = (blob) => create((window.saved = blob));
  });
  await press(page, "s");
  const titles = await page.evaluate(async () => Array.from(new DOMParser().parseFromString(await window.saved.text(), "image/svg+xml").querySelectorAll("rect title"), (title) => title.textContent));
  assert.deepEqual(titles, ["app/Lexer.next (40.00%)", "app/Parser.parse (60.00%)", "app/Main.main (100.00%)", "all (100.00%)"]);
});
