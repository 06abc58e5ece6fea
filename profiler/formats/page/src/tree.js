// The call tree: rows that open and close, with the heaviest path open at first.

import { childrenOf, foldedFrames, pathOf, selfOf, totalOf } from "./boxes.js";
import { amountCells, amountHeadings, changeCells, nameCell, tableOf } from "./cells.js";
import { boxColor } from "./colors.js";
import { byId, element } from "./dom.js";
import { chooseBox, hideFrame } from "./scene.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./boxes.js").Box} Box */

const CHILDREN_AT_FIRST = 8;
const MORE_CHILDREN = 200;
const DEEPEST_AT_FIRST = 200;

/** @type {WeakMap<Box, number>} How many children each open box shows. */
const shownChildren = new WeakMap();

/**
 * @param {Box} box
 * @returns {Box[]}
 */
function heaviestFirst(box) {
  const present = childrenOf(box).filter((child) => child.width > 0);
  return present.sort((left, right) => right.width - left.width);
}

/**
 * Opens a box and, for as long as one callee has a good part of it, that callee too.
 * @param {Box} top
 */
function openHotPath(top) {
  let box = top;
  for (let depth = 0; box && box.width >= top.width * 0.2 && depth < DEEPEST_AT_FIRST; depth++) {
    shownChildren.set(box, depth === 0 ? CHILDREN_AT_FIRST * 3 : CHILDREN_AT_FIRST);
    box = heaviestFirst(box)[0];
  }
}

/**
 * @param {Scene} scene
 * @param {Box | null} focused The box whose row takes the keyboard.
 */
export function showTree(scene, focused = null) {
  if (!shownChildren.has(scene.zoom)) openHotPath(scene.zoom);
  /** @type {HTMLElement[]} */
  const rows = [];
  let deepest = 1;
  /** @type {HTMLElement | null} */
  let focusedRow = null;
  /** @type {{box: Box, depth: number, rest: number}[]} */
  const pending = [{ box: scene.zoom, depth: 0, rest: 0 }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { box, depth, rest } = next;
    const row = rest > 0 ? restRow(scene, box, rest) : boxRow(scene, box);
    rows.push(row);
    deepest = Math.max(deepest, depth);
    row.tabIndex = -1;
    row.setAttribute("aria-level", String(depth + 1));
    row.style.setProperty("--depth", String(depth));
    if (rest > 0) continue;
    if (box === focused) focusedRow = row;
    const [children, shown] = [heaviestFirst(box), shownChildren.get(box) ?? 0];
    if (children.length > 0) row.setAttribute("aria-expanded", String(shown > 0));
    if (shown > 0 && children.length > shown) pending.push({ box, depth: depth + 1, rest: children.length - shown });
    for (const child of children.slice(0, shown).reverse()) pending.push({ box: child, depth: depth + 1, rest: 0 });
  }
  const last = element("th", "name", scene.state.reverse ? "Frame, then its callers" : "Frame");
  const table = tableOf([...amountHeadings("Total"), ...amountHeadings("Self"), ...(scene.model.sides ? [element("th", "", "Change")] : []), last], rows);
  // However deep the tree, its indentation takes only a part of the width.
  table.style.setProperty("--deepest", String(deepest));
  table.setAttribute("role", "treegrid");
  byId("tree").replaceChildren(table);
  focusedRow?.focus({ preventScroll: true });
}

/**
 * @param {Scene} scene
 * @param {Box} box
 * @returns {HTMLElement}
 */
function boxRow(scene, box) {
  const { value } = scene.model;
  const name = nameCell(scene, box.frame, boxColor(scene, box));
  name.prepend(element("span", "twisty"));
  if (foldedFrames(box) > 0) name.append(element("span", "muted", ` +${box.folded} folded`));
  const change = changeCells(scene, (measure) => totalOf(box, measure));
  const cells = [...amountCells(scene, totalOf(box, value)), ...amountCells(scene, selfOf(box, value)), ...change, name];
  const row = element("tr", scene.matches?.[box.frame] ? "match" : "", ...cells);
  Object.assign(row.dataset, { frame: box.frame, key: `row ${pathOf(box)}` });
  const setOpen = (/** @type {boolean} */ open) => {
    if (open) openHotPath(box);
    else shownChildren.set(box, 0);
    showTree(scene, box);
  };
  row.addEventListener("click", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) hideFrame(scene, box.frame);
    else if (event.shiftKey || (foldedFrames(box) > 0 && event.target === name.lastChild)) chooseBox(scene, box);
    else if (getSelection()?.isCollapsed) setOpen(!shownChildren.get(box));
  });
  row.addEventListener("keydown", (event) => {
    if (event.key === "Enter") chooseBox(scene, box);
    else if (event.key === "ArrowRight") setOpen(true);
    else if (event.key !== "ArrowLeft") return;
    else if (row.getAttribute("aria-expanded") === "true") setOpen(false);
    else showTree(scene, box === scene.zoom ? box : box.parent);
    event.preventDefault();
    event.stopPropagation();
  });
  return row;
}

/**
 * @param {Scene} scene
 * @param {Box} parent
 * @param {number} count
 * @returns {HTMLElement}
 */
function restRow(scene, parent, count) {
  const rest = heaviestFirst(parent).slice(-count);
  const total = rest.reduce((sum, box) => sum + totalOf(box, scene.model.value), 0);
  const blanks = [...amountCells(scene, 0), ...changeCells(scene, () => 0)];
  const row = element("tr", "muted", ...amountCells(scene, total), ...blanks, element("td", "name", element("span", "twisty"), `${count} more…`));
  const showMore = () => {
    shownChildren.set(parent, (shownChildren.get(parent) ?? 0) + MORE_CHILDREN);
    showTree(scene, rest[0]);
  };
  row.addEventListener("click", showMore);
  row.addEventListener("keydown", (event) => event.key === "Enter" && showMore());
  return row;
}
