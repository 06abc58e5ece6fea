// What the call tree and the table have in common.

import { element, swatch } from "./dom.js";
import { changeClass, nameNodes } from "./tooltip.js";
import { formatAmount, formatChange, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */

/**
 * An amount, and its share of the whole profile as a number over a bar.
 * @param {Scene} scene
 * @param {number} amount
 * @returns {HTMLElement[]}
 */
export function amountCells({ model }, amount) {
  if (amount === 0) return [element("td", ""), element("td", "")];
  const share = element("td", "share", formatShare(amount, model.value.total[0]));
  share.style.setProperty("--share", `${(100 * amount) / model.value.total[0]}%`);
  return [element("td", "", formatAmount(amount, model.unit)), share];
}

/**
 * @param {Scene} scene
 * @param {number} change
 * @returns {HTMLElement}
 */
export function changeCell({ model }, change) {
  return element("td", changeClass(change), change === 0 ? "" : formatChange(change, model.unit));
}

/**
 * @param {Scene} scene
 * @param {number} frame
 * @param {string} color
 * @returns {HTMLElement}
 */
export function nameCell({ model }, frame, color) {
  return element("td", "", swatch(color), ...nameNodes(model.graph, frame));
}

/**
 * Lets the arrow keys move between rows, of which only one is a stop for the Tab key.
 * @param {HTMLElement} body
 */
export function makeRowsNavigable(body) {
  body.firstElementChild?.setAttribute("tabindex", "0");
  body.addEventListener("keydown", (event) => {
    const row = /** @type {HTMLElement} */ (event.target);
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    const next = event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling;
    if (next instanceof HTMLElement) next.focus();
    event.preventDefault();
    event.stopPropagation();
  });
}
