// Small screens, the keyboard, the browser's history, and accessibility.

import assert from "node:assert/strict";
import axe from "axe-core";
import { pageOf, setting } from "./browser.js";
import { STACKS, back, choose, click, copied, crumbs, focused, inPage, press, rows, samplesShown, simple, text } from "./driving.js";

const DEEP = Array.from({ length: 150 }, (_, index) => `com/example/shop/checkout/internal/PaymentOrchestrator.authorizeStep${index}`).join(";");
const PHONE = { viewport: { width: 420, height: 800 } };

/** The texts of those that are cut off, or lie beyond the window's edge. */
function overflowing(page, selector) {
  const isCut = (node) => node.getBoundingClientRect().right > innerWidth || node.scrollWidth > node.clientWidth + 1 || node.clientWidth < 15;
  return page.evaluate(`Array.from(document.querySelectorAll(${JSON.stringify(selector)})).filter(${isCut}).map((node) => node.id || node.innerText.slice(0, 80))`);
}

for (const options of [PHONE, { viewport: { width: 1280, height: 700 } }]) {
  inPage(`names and crumbs are whole at ${options.viewport.width} px`, () => pageOf(["-"], `${DEEP} 9`), async (page) => {
    for (const view of ["Tree", "Table", "Method", "Summary"]) {
      await choose(page, view);
      assert(await page.locator(".pane:not([hidden]) td.name").first().isVisible());
      assert.deepEqual(await overflowing(page, "html, .pane:not([hidden]), .pane:not([hidden]) td.name"), [], view);
    }
    await page.fill("#search", "Step77$");
    await page.click("#next");
    assert.equal((await crumbs(page)).at(-2), "PaymentOrchestrator.authorizeStep77");
    assert.deepEqual(await overflowing(page, "html, #breadcrumb button"), []);
  }, options);
}

inPage("Back undoes each step through the matches, and leaves the theme", simple, async (page) => {
  await click(page, 0.5, 1);
  await press(page, "d", "/", "n", "e", "x", "t", "Enter", "Enter");
  assert.deepEqual([await page.textContent("#matched"), await focused(page)], ["50.00% · 2 of 2", "search"]);
  for (const expected of ["50.00% · 1 of 2", "50.00%", ""]) {
    await back(page);
    assert.equal(await page.textContent("#matched"), expected);
  }
  await back(page);
  assert.deepEqual([await crumbs(page), await page.getAttribute("html", "data-theme")], [["all", "100 samples · 100.00%"], "dark"]);
});

inPage("the keyboard alone reaches everything, and never loses its place", simple, async (page) => {
  const tabTo = async (label) => {
    for (let count = 0; (await focused(page)) !== label; count++) {
      assert(count < 30, `Tab does not reach ${label}`);
      await press(page, "Tab");
    }
  };
  await tabTo("Table");
  await press(page, "Enter");
  await tabTo("Total");
  await press(page, "Enter", "Enter");
  assert.deepEqual([await focused(page), (await rows(page, "#table")).at(-1)], ["Total", "||100|100.00%|app/Main.main"]);
  await press(page, "ArrowDown");
  assert.equal(await copied(page, "c"), "vfs_write");
  await press(page, "h");
  assert.deepEqual([await samplesShown(page), await page.textContent("#filters")], [70, "Without vfs_write"]);
  await press(page, "Enter");
  assert.deepEqual([await focused(page), await text(page, "#method h2")], ["graph", "app/Writer.write"]);
  await press(page, "Escape", "4", "ArrowDown", "ArrowDown", "Enter");
  assert.match(await focused(page), /Parser.parse$/);
  await press(page, "Shift+Tab", "Shift+Tab", "Enter");
  assert.deepEqual([await focused(page), (await crumbs(page)).length], ["Main.main", 3]);
});

inPage("a table with no match says so", () => `${pageOf(["-"], STACKS)}#view=table&search=absent`, async (page) => {
  assert.equal(await text(page, "#table"), "No frame matches the search.");
});

inPage("a tap describes a box, and a second one zooms", simple, async (page) => {
  const { x, y, width, height } = await page.locator("#flame").boundingBox();
  const at = { clientX: x + width * 0.3, clientY: y + height - 49, pointerType: "touch", bubbles: true };
  // Firefox's driver has no touch screen.
  const tap = () => page.locator("#flame").evaluate((canvas, place) => ["pointerdown", "pointerup", "pointerleave", "click"].map((type) => canvas.dispatchEvent(new PointerEvent(type, place))), at);
  await tap();
  assert.deepEqual([await page.isVisible("#tooltip"), await text(page, "#tooltip h2"), await samplesShown(page)], [true, "app/Parser.parse", 100]);
  await tap();
  assert.equal(await samplesShown(page), 60);
}, PHONE);

for (const [theme, options] of [["light", {}], ["dark", PHONE]]) {
  inPage(`no view has a serious fault of accessibility when ${theme}`, () => `${pageOf(["-I", "Mixed.*", setting("RECORDING")])}#theme=${theme}&time=threads&search=main`, async (page) => {
    await page.evaluate(axe.source);
    for (const key of ["1", "4", "5", "6", "7", "?"]) {
      await press(page, key);
      const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), [], key);
    }
  }, options);
}
