// Every frame within the zoom, with its self and total amounts.

import { amountCells, amountHeadings, changeCells, frameRow, nameCell, tableOf } from "./cells.js";
import { button, byId, element } from "./dom.js";
import { sumBy } from "./model.js";
import { formatNumber } from "./units.js";

/** @typedef {import("./model.js").Measure} Measure */

const ROWS_AT_FIRST = 200;

/**
 * @param {import("./scene.js").Scene} scene
 * @param {(node: number) => number} keyOf
 * @param {number} keys
 * @returns {(measure: Measure) => Measure} The sums by key within the zoom, each worked out once.
 */
export function sumsInZoom({ model, zoom }, keyOf, keys) {
  const known = new Map();
  return (measure) => known.get(measure) ?? known.set(measure, sumBy(model.graph, measure, zoom.nodes, keyOf, keys)).get(measure);
}

/**
 * @param {import("./scene.js").Scene} scene
 * @param {number} limit
 */
export function showTable(scene, limit = ROWS_AT_FIRST) {
  const { graph, value, width, sides } = scene.model;
  const sums = sumsInZoom(scene, (node) => graph.frame[node], graph.names.length);
  const { own, total } = sums(value);
  const change = (/** @type {"own" | "total"} */ part, /** @type {number} */ frame) => (sides ? sums(sides.new.value)[part][frame] - sums(sides.old.value)[part][frame] : 0);
  /** @type {{id: string, label: string, key: (frame: number) => number | string}[]} */
  const columns = [
    { id: "self", label: "Self", key: (frame) => own[frame] },
    { id: "total", label: "Total", key: (frame) => total[frame] },
    { id: "selfChange", label: "Self change", key: (frame) => change("own", frame) },
    { id: "totalChange", label: "Total change", key: (frame) => change("total", frame) },
    { id: "name", label: "Frame", key: (frame) => graph.names[frame] },
  ];
  if (!sides) columns.splice(2, 2);
  const ascending = scene.state.sort.startsWith("-");
  const sorted = columns.find(({ id }) => id === scene.state.sort.slice(Number(ascending))) ?? columns[sides ? 2 : 0];

  const frames = Array.from(graph.names.keys()).filter((frame) => sums(width).total[frame] > 0 && (scene.matches?.[frame] ?? 1) > 0);
  frames.sort((left, right) => {
    const [first, second] = [sorted.key(left), sorted.key(right)];
    return first === second ? total[right] - total[left] : first < second === ascending ? -1 : 1;
  });
  if (frames.length === 0) return byId("table").replaceChildren(element("p", "notice", `No frame${scene.zoom.parent ? " within the zoom" : ""} matches the search.`));

  const headings = columns.flatMap((column, index) => {
    const nextIsAscending = column === sorted ? !ascending : column.id === "name";
    const label = button(column.label, () => scene.update({ sort: (nextIsAscending ? "-" : "") + column.id }, false), `sort ${column.id}`);
    const cells = index < 2 ? amountHeadings(label) : [element("th", column.id, label)];
    if (column === sorted) cells.at(-1)?.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    return cells;
  });
  const rows = frames.slice(0, limit).map((frame) => {
    const changes = [...changeCells(scene, (measure) => sums(measure).own[frame]), ...changeCells(scene, (measure) => sums(measure).total[frame])];
    changes[0]?.classList.add("selfChange");
    return frameRow(scene, frame, [...amountCells(scene, own[frame]), ...amountCells(scene, total[frame]), ...changes, nameCell(scene, frame)]);
  });
  byId("table").replaceChildren(tableOf(headings, rows));
  if (limit > ROWS_AT_FIRST) rows[limit / 5].focus();
  if (frames.length > limit) {
    const more = button(`Show more of ${formatNumber(frames.length)} frames`, () => showTable(scene, limit * 5));
    byId("table").appendChild(more).className = "more";
  }
}
