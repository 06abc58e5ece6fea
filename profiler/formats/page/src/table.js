// Every frame of the zoomed subtree, with its self and total amounts.

import { amountCells, changeCell, makeRowsNavigable, nameCell } from "./cells.js";
import { frameColor } from "./colors.js";
import { button, byId, element } from "./dom.js";
import { sumByFrame } from "./model.js";
import { formatNumber } from "./units.js";

const ROWS_AT_FIRST = 200;

/**
 * @param {import("./scene.js").Scene} scene
 * @param {number} limit
 */
export function showTable(scene, limit = ROWS_AT_FIRST) {
  const { graph, value, base } = scene.model;
  const root = Math.max(scene.zoom.node, 0);
  const now = sumByFrame(graph, value, root);
  const before = base && sumByFrame(graph, base, root);
  const change = (/** @type {"own" | "total"} */ part, /** @type {number} */ frame) => now[part][frame] - (before?.[part][frame] ?? 0);
  /** @type {{id: string, label: string, span: number, key: (frame: number) => number | string}[]} */
  const columns = [
    { id: "self", label: "Self", span: 2, key: (frame) => now.own[frame] },
    { id: "total", label: "Total", span: 2, key: (frame) => now.total[frame] },
    { id: "selfChange", label: "Self change", span: 1, key: (frame) => change("own", frame) },
    { id: "totalChange", label: "Total change", span: 1, key: (frame) => change("total", frame) },
    { id: "name", label: "Frame", span: 1, key: (frame) => graph.names[frame] },
  ];
  if (!before) columns.splice(2, 2);
  const ascending = scene.state.sort.startsWith("-");
  const sorted = columns.find(({ id }) => id === scene.state.sort.slice(Number(ascending))) ?? columns[before ? 2 : 0];

  const isListed = (/** @type {number} */ frame) => now.total[frame] + (before?.total[frame] ?? 0) > 0 && (scene.matches?.[frame] ?? 1) > 0;
  const frames = Array.from(graph.names.keys()).filter(isListed);
  frames.sort((left, right) => {
    const [first, second] = [sorted.key(left), sorted.key(right)];
    return first === second ? now.total[right] - now.total[left] : first < second === ascending ? -1 : 1;
  });

  const headings = columns.flatMap((column) => {
    const nextIsAscending = column === sorted ? !ascending : column.id === "name";
    const heading = element("th", "", button(column.label, () => scene.update({ sort: (nextIsAscending ? "-" : "") + column.id }, false)));
    if (column === sorted) heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    return column.span === 2 ? [heading, element("th", "")] : [heading];
  });
  const body = element("tbody", "");
  for (const frame of frames.slice(0, limit)) {
    const changes = before ? [changeCell(scene, change("own", frame)), changeCell(scene, change("total", frame))] : [];
    const cells = [...amountCells(scene, now.own[frame]), ...amountCells(scene, now.total[frame]), ...changes];
    const row = body.appendChild(element("tr", "", ...cells, nameCell(scene, frame, frameColor(scene, frame))));
    const showCallers = () => scene.update({ view: "graph", reverse: true, down: true, zoom: "", search: "", focus: frame.toString(36) });
    Object.assign(row, { tabIndex: -1, title: "Show its callers" });
    row.addEventListener("click", () => getSelection()?.isCollapsed && showCallers());
    row.addEventListener("keydown", (event) => event.key === "Enter" && showCallers());
  }
  makeRowsNavigable(body);
  byId("table").replaceChildren(element("table", "", element("thead", "", element("tr", "", ...headings)), body));
  if (frames.length > limit) {
    const more = button(`Show more of ${formatNumber(frames.length)} frames`, () => showTable(scene, limit * 5));
    byId("table").appendChild(more).className = "more";
  }
}
