// A profile beside its baseline.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { folder, pageOf } from "./browser.js";
import { choose, colorAt, crumbs, inPage, point, rows, samplesShown, text } from "./driving.js";

function difference() {
  writeFileSync(join(folder, "before.txt"), "app/A.main;app/A.gone 200\napp/A.main;app/A.grew 100\napp/A.main;app/A.noisy 200\napp/A.main;app/A.shrank 300");
  return pageOf(["--diff", join(folder, "before.txt"), "-"], "app/A.main;app/A.grew 300\napp/A.main;app/A.noisy 180\napp/A.main;app/A.shrank 100");
}

inPage("a diff draws what is gone, colours real changes, and leaves noise grey", difference, async (page) => {
  const [gone, grew, noisy, shrank] = await Promise.all([0.18, 0.48, 0.68, 0.98].map((share) => colorAt(page, share, 2)));
  assert(gone[2] > shrank[0] && gone[0] < shrank[0] && shrank[2] > shrank[0] && grew[0] > grew[2], `${gone} ${grew} ${shrank}`);
  assert.equal(noisy[0], noisy[2]);
  await point(page, 0.1, 2);
  assert.match(await text(page, "#tooltip"), /^app\/A.gone Total 0.00% 0 samples Baseline 25.00% 200 samples Change gone −200/);
  await point(page, 0.6, 2);
  assert.match(await text(page, "#tooltip"), /Change −10.00% −20 within noise/);
  assert.match(await text(page, "#facts"), /−220 against the baseline: before.txt$/);
});

inPage("a frame that is gone can be found, and its row opened", difference, async (page) => {
  await page.fill("#search", "gone");
  assert.equal(await page.textContent("#matched"), "Gone; was 25.00%");
  await page.click("#next");
  assert.equal((await crumbs(page)).at(-2), "A.gone");
  await choose(page, "Table");
  await page.locator("#table").getByText("A.gone").click();
  assert.deepEqual(await rows(page, "#callers"), ["||−200|app/A.main"]);
  assert(await page.isVisible("#flame"));
});

inPage("the baseline's side changes the tree and the table too", difference, async (page) => {
  await choose(page, "Table");
  assert.equal((await rows(page, "#table"))[0], "300|51.72%|300|51.72%|+200|+200|app/A.grew");
  await choose(page, "Baseline");
  assert.equal(await samplesShown(page), 800);
  assert.equal((await rows(page, "#table"))[0], "100|12.50%|100|12.50%|+200|+200|app/A.grew");
  await choose(page, "Tree");
  assert.equal((await rows(page, "#tree"))[2], "300|37.50%|300|37.50%|−200|app/A.shrank");
  await choose(page, "Same total");
  assert.match(await page.textContent("#facts"), /scaled to the same total/);
  assert.equal(await samplesShown(page), 580);
  await choose(page, "Summary");
  assert.deepEqual(await rows(page, "#summary"), ["200|0|−200|A.gone", "100|300|+200|A.grew", "300|100|−200|A.shrank", "800|580|−220|A.main"]);
});
