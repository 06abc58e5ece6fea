// Samples over time, as a grid: time runs down each column, then on to the next. A drag chooses a range.

import { byId, element, freshPen, themeColor } from "./dom.js";
import { remember } from "./scene.js";
import { matchStacks } from "./search.js";
import { rangeOf } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { formatAmount, formatCount, formatOffset } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {{cells: Float64Array, cellMillis: number, rows: number, columns: number, hottest: number}} Grid */

const GRID_HEIGHT = 125;
const NARROWEST_COLUMN = 7;
/** The milliseconds of a column, and its rows. Each cell is a whole number of the data's ticks. */
const RESOLUTIONS = [[100, 5], [200, 10], [500, 25], [1000, 25], [2000, 25], [5000, 25], [10_000, 25], [30_000, 25], [60_000, 25], [300_000, 25], [900_000, 25], [3_600_000, 25]];

const heatCanvas = /** @type {HTMLCanvasElement} */ (byId("heatmap"));

/** @type {{scene: Scene, grid: Grid} | null} */
let heat = null;
/** @type {{from: number, to: number} | null} Cells. */
let drag = null;

/** @param {Scene} scene */
export function showHeatmap(scene) {
  const { graph, unit } = scene.model;
  const timeline = graph.timeline;
  byId("timeline").hidden = !timeline;
  const inputs = [graph, unit, scene.matches, heatCanvas.clientWidth];
  heat = timeline && { scene, grid: remember("grid", inputs, () => buildGrid(scene, timeline)) };
  paintHeatmap();
}

/**
 * During a search, the grid holds only the samples that match.
 * @param {Scene} scene
 * @param {import("./data.js").Timeline} timeline
 * @returns {Grid}
 */
function buildGrid({ profile, model, matches }, { tick, tickMillis, node, own }) {
  const duration = Math.max(profile.durationMillis, ((tick.at(-1) ?? 0) + 1) * tickMillis);
  const mostColumns = Math.max(heatCanvas.clientWidth / NARROWEST_COLUMN, 10);
  const coarsest = [Math.ceil(duration / mostColumns / 3_600_000) * 3_600_000, 25];
  const [columnMillis, rows] = RESOLUTIONS.find(([millis]) => duration / millis <= mostColumns) ?? coarsest;
  const cellMillis = columnMillis / rows;
  const cells = new Float64Array(Math.ceil(duration / cellMillis));
  const values = model.unit === "samples" ? own.count : own.weight;
  const stacks = matches && matchStacks(model.graph, matches);
  for (let entry = 0; entry < tick.length; entry++) {
    if (!stacks || stacks[node[entry]]) cells[Math.floor((tick[entry] * tickMillis) / cellMillis)] += values[entry];
  }
  // A few bursts must not leave all else pale.
  const busy = cells.filter((value) => value > 0).sort();
  return { cells, cellMillis, rows, columns: Math.ceil(cells.length / rows), hottest: busy[Math.floor(busy.length * 0.99)] ?? 1 };
}

/**
 * @param {number} warmth From 0 to 1.
 * @param {Scene} scene
 * @returns {string}
 */
function heatColor(warmth, { dark, matches }) {
  const hue = matches ? 308 : dark ? 8 + 38 * warmth : 48 - 44 * warmth;
  return `hsl(${hue} ${dark ? 50 + 40 * warmth : 90 - 14 * warmth}% ${dark ? 20 + 42 * warmth : 88 - 40 * warmth}%)`;
}

function paintHeatmap() {
  if (!heat) return;
  const { cells, cellMillis, rows, columns, hottest } = heat.grid;
  const width = heatCanvas.clientWidth;
  const pen = freshPen(heatCanvas, width, heatCanvas.clientHeight);
  const range = drag ? draggedRange(drag, cellMillis) : rangeOf(heat.scene.state);
  const left = (/** @type {number} */ column) => Math.round((column * width) / columns);
  const [height, idle] = [GRID_HEIGHT / rows, themeColor("panel")];
  for (let cell = 0; cell < cells.length; cell++) {
    const column = Math.floor(cell / rows);
    pen.globalAlpha = !range || ((cell + 1) * cellMillis > range[0] && cell * cellMillis < range[1]) ? 1 : 0.22;
    pen.fillStyle = cells[cell] > 0 ? heatColor(Math.min(cells[cell] / hottest, 1), heat.scene) : idle;
    pen.fillRect(left(column), (cell % rows) * height, left(column + 1) - left(column) - 1, height - (height > 6 ? 1 : 0));
  }
  Object.assign(pen, { globalAlpha: 1, fillStyle: themeColor("muted") });
  const step = [1, 2, 5, 10, 20, 30, 60].find((count) => left(count) >= 70) ?? columns;
  for (let column = 0; left(column) < width - 50; column += step) {
    pen.fillRect(left(column), GRID_HEIGHT + 2, 1, 12);
    pen.fillText(formatOffset(column * rows * cellMillis), left(column) + 4, GRID_HEIGHT + 10);
  }
}

/**
 * @param {{from: number, to: number}} cells
 * @param {number} cellMillis
 * @returns {[number, number]}
 */
function draggedRange({ from, to }, cellMillis) {
  return [Math.min(from, to) * cellMillis, (Math.max(from, to) + 1) * cellMillis];
}

/**
 * @param {PointerEvent} event
 * @param {Grid} grid
 * @returns {number}
 */
function cellAt(event, { cells, rows, columns }) {
  const bounds = heatCanvas.getBoundingClientRect();
  const index = (/** @type {number} */ share, /** @type {number} */ count) => Math.max(0, Math.min(Math.floor(share * count), count - 1));
  const cell = index((event.clientX - bounds.left) / bounds.width, columns) * rows + index((event.clientY - bounds.top) / GRID_HEIGHT, rows);
  return Math.min(cell, cells.length - 1);
}

/** @param {number} direction -1 or 1: moves the range by its own length, or begins with the first column. */
export function moveRange(direction) {
  if (!heat) return;
  const { cells, cellMillis, rows } = heat.grid;
  const [from, to] = rangeOf(heat.scene.state) ?? [-direction * rows * cellMillis, (1 - direction) * rows * cellMillis];
  const start = Math.max(0, from + direction * (to - from));
  if (start < cells.length * cellMillis) heat.scene.update({ range: `${start}-${start + to - from}` }, false);
}

heatCanvas.addEventListener("pointerdown", (event) => {
  if (!heat || event.button !== 0) return;
  const cell = cellAt(event, heat.grid);
  const range = event.shiftKey && rangeOf(heat.scene.state);
  drag = { from: range ? Math.floor(range[0] / heat.grid.cellMillis) : cell, to: cell };
  heatCanvas.setPointerCapture(event.pointerId);
  paintHeatmap();
});
heatCanvas.addEventListener("pointermove", (event) => {
  if (!heat) return;
  const { cells, cellMillis } = heat.grid;
  const cell = cellAt(event, heat.grid);
  if (drag) {
    drag.to = cell;
    paintHeatmap();
  }
  const [from, to] = draggedRange(drag ?? { from: cell, to: cell }, cellMillis);
  const sum = cells.subarray(from / cellMillis, to / cellMillis).reduce((total, value) => total + value, 0);
  const { profile, model } = heat.scene;
  const amount = model.unit === "samples" ? formatCount(sum, "sample") : formatAmount(sum, model.unit);
  const clock = profile.startMillis ? ` at ${new Date(profile.startMillis + from).toLocaleTimeString("sv")}` : "";
  showTooltip([element("h2", "", `${formatOffset(from)} to ${formatOffset(to)}`), element("span", "muted", amount + clock)], event.clientX, event.clientY);
});
heatCanvas.addEventListener("pointerup", () => {
  const dragged = drag;
  drag = null;
  if (heat && dragged) heat.scene.update({ range: draggedRange(dragged, heat.grid.cellMillis).join("-") });
});
heatCanvas.addEventListener("pointercancel", () => {
  drag = null;
  paintHeatmap();
});
heatCanvas.addEventListener("pointerleave", hideTooltip);
