// Beside the graph of one method: its cost by line, and all its direct callers and callees.

import { selfOf, totalOf } from "./boxes.js";
import { amountCells, amountHeadings, changeCells, frameRow, nameCell, tableOf } from "./cells.js";
import { byId, element } from "./dom.js";
import { nameNodes } from "./names.js";
import { sumsInZoom } from "./table.js";
import { focusedRoots } from "./tiles.js";
import { formatInUnit, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */

const MOST_NEIGHBOURS = 500;
/** A class file holds a line in 16 bits. */
const LINES = 65_536;

/** @param {Scene} scene */
export function showMethod(scene) {
  const { focus, model } = scene;
  const { frame, parent, line, names } = model.graph;
  const { callers, callees } = focusedRoots(scene);
  const amounts = [totalOf, selfOf].map((amountOf) => amountOf(callers, model.value));
  const [total, self] = amounts.map((amount) => `${formatShare(amount, model.value.total[0])}, ${formatInUnit(amount, model.unit)}`);
  // A call counts only if the method's own frame is within the zoom.
  const within = { ...scene, zoom: callees };
  const isOutermost = new Set(callees.nodes);
  const frameCells = (/** @type {number} */ key, /** @type {HTMLElement[]} */ cells) => frameRow(scene, key, [...cells, nameCell(scene, key)]);
  const lineCells = (/** @type {number} */ key, /** @type {HTMLElement[]} */ cells) => element("tr", "", ...cells, element("td", "name", String(key)));
  byId("method").replaceChildren(
    element("h2", "", ...nameNodes(model.graph, focus)),
    element("p", "muted", `Total ${total}. Self ${self}. Shares are of all samples.`),
    ...methodTable(within, "Line", LINES, (node) => (frame[node] === focus && line[node - 1] > 0 && line[node - 1] < LINES ? line[node - 1] : -1), lineCells),
    ...methodTable(within, "Caller", names.length, (node) => (frame[node] === focus && parent[node] > 0 ? frame[parent[node]] : -1), frameCells),
    ...methodTable(within, "Callee", names.length, (node) => (frame[parent[node]] === focus && !isOutermost.has(node) ? frame[node] : -1), frameCells),
  );
}

/**
 * A stack counts once for each key that it has, so with recursion the rows add up to more than the method.
 * @param {Scene} scene
 * @param {string} heading
 * @param {number} keys
 * @param {(node: number) => number} keyOf
 * @param {(key: number, cells: HTMLElement[]) => HTMLElement} rowOf
 * @returns {HTMLElement[]}
 */
function methodTable(scene, heading, keys, keyOf, rowOf) {
  const { value, width, sides } = scene.model;
  const sums = sumsInZoom(scene, keyOf, keys);
  const sizes = sums(width).total;
  const present = Array.from(sizes.keys()).filter((key) => sizes[key] > 0).sort((left, right) => sizes[right] - sizes[left]);
  const rows = present.slice(0, MOST_NEIGHBOURS).map((key) => rowOf(key, [...amountCells(scene, sums(value).total[key]), ...changeCells(scene, (measure) => sums(measure).total[key])]));
  const table = tableOf([...amountHeadings("Total"), ...(sides ? [element("th", "", "Change")] : []), element("th", "name", heading)], rows);
  table.id = `${heading.toLowerCase()}s`;
  return rows.length > 0 ? [table] : [];
}
