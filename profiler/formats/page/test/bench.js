// Prints the median seconds from opening a page until it is on the screen: one of 500,000 frames, and then a timeline
// of 2,000 threads over ten minutes.

import assert from "node:assert/strict";
import { launch, pageOf, recordingOf, seeded } from "./browser.js";

const FRAMES = 500_000;
const THREADS = 2000;
const ROUNDS = 5;

/** Each stack leaves the last one near its leaf, or now and then near its root, as real ones do. */
function stacks() {
  const random = seeded(1);
  const [lines, stack] = [[], []];
  for (let frames = 0; frames < FRAMES; ) {
    stack.length = random(40) === 0 ? random(stack.length + 1) : Math.max(stack.length - 1 - random(12), 0);
    for (let added = 1 + random(stack.length < 60 ? 24 : 6); added > 0; added--, frames++) {
      const method = frames % 30_011;
      stack.push(`com/example/module${method % 40}/Service${method % 3000}.operation${method}`);
    }
    lines.push(`${stack.join(";")} ${1 + random(9)}`);
  }
  return lines.join("\n");
}

/** As `wall` records it: a batch for each thread every two seconds, in pools of a hundred. */
function tenMinutes() {
  const [random, entries] = [seeded(2), []];
  for (let index = 0; index < 300 * THREADS; index++) {
    const stack = `java/lang/Thread.run;app/Pool.work;app/Task${random(200)}.call;java/lang/Object.wait`;
    entries.push({ millis: index, thread: 1 + (index % THREADS), count: 40, state: random(10) && 4, stack });
  }
  const threads = Array.from({ length: THREADS }, (_, index) => `${String.fromCharCode(97 + (index % 20))}-worker-${index}`);
  return recordingOf({ event: "wall", interval: 50e6, durationMillis: 602_000, threads, entries });
}

async function secondsToDraw(address, check) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
    await page.goto(address);
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
    times.push(await page.evaluate(painted));
    check(await page.evaluate(() => JSON.parse(document.getElementById("pyrite-profile").textContent)), await page.isVisible("#threads"));
    assert.match(await page.textContent("#breadcrumb"), /100\.00%/);
    await page.close();
  }
  return times.sort((left, right) => left - right)[ROUNDS >> 1] / 1000;
}

const browser = await launch();
console.log(await secondsToDraw(pageOf(["-"], stacks()), (data) => assert(data.graphs[0].size >= FRAMES)));
console.log(await secondsToDraw(`${pageOf(["-"], tenMinutes())}#time=threads`, (data, hasTimeline) => assert(data.threads.length === THREADS && hasTimeline)));
await browser.close();
