// Prints the median seconds from opening a page of 500,000 frames until its graph is on the screen.

import assert from "node:assert/strict";
import { launch, pageOf } from "./browser.js";

const FRAMES = 500_000;
const ROUNDS = 5;

/** Each stack leaves the last one near its leaf, or now and then near its root, as real ones do. */
function stacks() {
  let seed = 1;
  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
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

const address = pageOf(["-"], stacks());
const browser = await launch();
const times = [];
for (let round = 0; round < ROUNDS; round++) {
  const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
  await page.goto(address);
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  times.push(await page.evaluate(painted));
  const size = await page.evaluate(() => JSON.parse(document.getElementById("pyrite-profile").textContent).graphs[0].size);
  assert(size >= FRAMES, `the page has only ${size} frames`);
  assert.match(await page.textContent("#breadcrumb"), /100\.00%/);
  await page.close();
}
await browser.close();
console.log(times.sort((left, right) => left - right)[ROUNDS >> 1] / 1000);
