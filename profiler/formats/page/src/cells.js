// What the views with rows have in common.

import { isBeyondNoise } from "./boxes.js";
import { frameColor } from "./colors.js";
import { element, swatch } from "./dom.js";
import { nameNodes } from "./names.js";
import { hideFrame } from "./scene.js";
import { changeClass } from "./tooltip.js";
import { formatAmount, formatChange, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */

/**
 * @param {number} share From 0 to 1.
 * @param {string} text
 * @returns {HTMLElement} The text over a bar.
 */
export function barCell(share, text) {
  const cell = element("td", "share", text);
  cell.style.setProperty("--share", `${100 * share}%`);
  return cell;
}

/**
 * An amount, and its share of the whole profile.
 * @param {Scene} scene
 * @param {number} amount
 * @returns {HTMLElement[]}
 */
export function amountCells({ model }, amount) {
  if (amount < 1e-9) return [element("td", "amount"), element("td", "")];
  return [element("td", "amount", formatAmount(amount, model.unit)), barCell(amount / model.value.total[0], formatShare(amount, model.value.total[0]))];
}

/**
 * @param {Node | string} label
 * @returns {HTMLElement[]} For `amountCells`. On a narrow screen only the second stays.
 */
export function amountHeadings(label) {
  return [element("td", "amount"), element("th", "", label)];
}

/**
 * @param {Scene} scene
 * @param {(measure: import("./model.js").Measure) => number} amountOf
 * @returns {HTMLElement[]} None outside a comparison.
 */
export function changeCells({ model, profile }, amountOf) {
  if (!model.sides) return [];
  const sides = [model.sides.old, model.sides.new];
  const [before, now] = sides.map((side) => amountOf(side.value));
  const isReal = isBeyondNoise([before, now], sides.map((side) => amountOf(side.count)), profile.comparison?.sigmas ?? 0);
  return [element("td", `change ${changeClass(isReal ? now - before : 0)}`, now === before ? "" : formatChange(now - before, model.unit))];
}

/**
 * @param {Scene} scene
 * @param {number} frame
 * @param {string} color
 * @returns {HTMLElement}
 */
export function nameCell(scene, frame, color = frameColor(scene, frame)) {
  return element("td", "name", swatch(color), ...nameNodes(scene.model.graph, frame));
}

/**
 * A row that leads to a frame's callers and callees.
 * @param {Scene} scene
 * @param {number} frame
 * @param {HTMLElement[]} cells
 * @returns {HTMLElement}
 */
export function frameRow(scene, frame, cells) {
  const row = element("tr", "", ...cells);
  const open = () => scene.update({ view: "method", focus: frame.toString(36) });
  Object.assign(row, { tabIndex: -1, title: `${scene.model.graph.names[frame]}: show its callers and callees` });
  row.dataset.frame = String(frame);
  row.addEventListener("click", (event) => (event.altKey || event.ctrlKey || event.metaKey ? hideFrame(scene, frame) : getSelection()?.isCollapsed && open()));
  row.addEventListener("keydown", (event) => event.key === "Enter" && open());
  return row;
}

/**
 * The arrow keys move between the rows, of which only one is a stop for the Tab key.
 * @param {HTMLElement[]} headings
 * @param {HTMLElement[]} rows
 * @returns {HTMLElement}
 */
export function tableOf(headings, rows) {
  const body = element("tbody", "");
  for (const row of rows) body.append(row);
  if (rows[0]?.hasAttribute("tabindex")) rows[0].tabIndex = 0;
  body.addEventListener("keydown", (event) => {
    const row = /** @type {HTMLElement} */ (event.target);
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    const next = event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling;
    if (next instanceof HTMLElement) next.focus();
    event.preventDefault();
    event.stopPropagation();
  });
  return element("table", "", element("thead", "", element("tr", "", ...headings)), body);
}
