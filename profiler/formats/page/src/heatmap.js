// Samples over time, as a grid: time runs down each column, then on to the next. A drag chooses a range.

import { byId, element, freshPen, themeColor } from "./dom.js";
import { forEachEntry, samplesWithin, strideOf } from "./entries.js";
import { remember } from "./scene.js";
import { matchStacks } from "./search.js";
import { rangeOf } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { formatInUnit, formatMoment, formatOffset } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {{cells: Float64Array, cellMillis: number, rows: number, columns: number, hottest: number}} Grid */

const GRID_HEIGHT = 125;
const NARROWEST_COLUMN = 7;
/** The milliseconds of a column, and its rows. Each cell is a whole number of the data's ticks. */
const RESOLUTIONS = [[100, 5], [200, 10], [500, 25], [1000, 25], [2000, 25], [5000, 25], [10_000, 25], [30_000, 25], [60_000, 20], [300_000, 25], [600_000, 20], [3_600_000, 24]];

const heatCanvas = /** @type {HTMLCanvasElement} */ (byId("heatmap"));

/** @type {{scene: Scene, grid: Grid} | null} */
let heat = null;
/** @type {{from: number, to: number} | null} Cells. */
let drag = null;

/** @param {Scene | null} scene */
export function showHeatmap(scene) {
  heatCanvas.hidden = !scene;
  const inputs = scene && [scene.model.graph, scene.model.unit, scene.matches, scene.filter.threads, scene.filter.contexts, heatCanvas.clientWidth];
  heat = scene && inputs && { scene, grid: remember("grid", inputs, () => buildGrid(scene)) };
  paintHeatmap();
}

/**
 * During a search, the grid holds only the samples that match.
 * @param {Scene} scene
 * @returns {Grid}
 */
function buildGrid({ profile, model, matches, filter, duration }) {
  const { tickMillis, millis, node, own } = /** @type {import("./data.js").Entries} */ (model.graph.entries);
  const mostColumns = Math.max(heatCanvas.clientWidth / NARROWEST_COLUMN, 10);
  const coarsest = [Math.ceil(duration / mostColumns / 3_000_000) * 3_000_000, 25];
  const [columnMillis, rows] = RESOLUTIONS.find(([column, count]) => duration / column <= mostColumns && (column / count) % tickMillis === 0) ?? coarsest;
  const cellMillis = columnMillis / rows;
  const cells = new Float64Array(Math.ceil(duration / cellMillis));
  const values = model.unit === "samples" ? own.count : own.weight;
  const stacks = matches && matchStacks(model.graph, matches);
  forEachEntry(profile, model.graph, { ...filter, range: null }, (entry) => {
    if (stacks && !stacks[node[entry]]) return;
    const [start, count, stride] = [millis[entry], own.count[entry], strideOf(profile, model.graph, entry)];
    const [first, last] = [start, start + (count - 1) * stride].map((time) => Math.min(Math.floor(time / cellMillis), cells.length - 1));
    for (let cell = first; cell <= last; cell++) {
      const within = first === last ? count : samplesWithin(start, count, stride, cell * cellMillis, cell === last ? Infinity : (cell + 1) * cellMillis);
      cells[cell] += count > 0 ? (values[entry] * within) / count : 0;
    }
  });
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
  const range = drag ? draggedRange(drag, cellMillis) : rangeOf(heat.scene.state.range);
  const left = (/** @type {number} */ column) => Math.round((column * width) / columns);
  const [height, idle] = [GRID_HEIGHT / rows, themeColor("panel")];
  for (let cell = 0; cell < cells.length; cell++) {
    const column = Math.floor(cell / rows);
    pen.globalAlpha = !range || ((cell + 1) * cellMillis > range[0] && cell * cellMillis < range[1]) ? 1 : 0.22;
    pen.fillStyle = cells[cell] > 0 ? heatColor(Math.min(cells[cell] / hottest, 1), heat.scene) : idle;
    pen.fillRect(left(column), (cell % rows) * height, left(column + 1) - left(column) - 1, height - (height > 6 ? 1 : 0));
  }
  Object.assign(pen, { globalAlpha: 1, fillStyle: themeColor("muted"), strokeStyle: themeColor("text"), lineWidth: 1.5 });
  const step = [1, 2, 5, 10, 20, 30, 60].find((count) => left(count) >= 130) ?? columns;
  for (let column = 0; left(column) < width - 60; column += step) {
    paintTimeMark(pen, heat.scene.profile, left(column), GRID_HEIGHT + 2, column * rows * cellMillis, step * rows * cellMillis);
  }
  if (!range) return;
  // The range starts part of the way down one column, and ends part of the way down another.
  const [from, to] = [Math.floor(range[0] / cellMillis), Math.min(Math.ceil(range[1] / cellMillis), cells.length) - 1];
  const [first, last, top, bottom] = [Math.floor(from / rows), Math.floor(to / rows), (from % rows) * height, ((to % rows) + 1) * height];
  const upper = first === last ? [] : [[first + 1, top], [first + 1, 0]];
  const lower = first === last ? [] : [[last, bottom], [last, GRID_HEIGHT]];
  const corners = [[first, top], ...upper, [last + 1, first === last ? top : 0], [last + 1, bottom], ...lower, [first, first === last ? bottom : GRID_HEIGHT]];
  for (const [column, y] of corners) pen.lineTo(Math.min(Math.max(left(column) - 0.5, 0.75), width - 0.75), Math.max(y, 0.75));
  pen.closePath();
  pen.stroke();
}

/**
 * A tick of a time axis, with the offset over the clock time. The first, and each new day, has the date too.
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./data.js").StoredProfile} profile
 * @param {number} x
 * @param {number} y
 * @param {number} millis
 * @param {number} stepMillis Since the tick before.
 */
export function paintTimeMark(pen, { startMillis }, x, y, millis, stepMillis) {
  pen.fillRect(x, y, 1, 12);
  pen.fillText(formatOffset(millis), x + 4, y + 8);
  if (startMillis === 0) return;
  const [date, clock] = formatMoment(startMillis + millis).split(" ");
  const isNewDay = millis === 0 || !formatMoment(startMillis + millis - stepMillis).startsWith(date);
  pen.fillText(isNewDay ? `${date} ${clock}` : clock, x + 4, y + 22);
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

heatCanvas.addEventListener("pointerdown", (event) => {
  if (!heat || event.button !== 0) return;
  const cell = cellAt(event, heat.grid);
  const range = event.shiftKey && rangeOf(heat.scene.state.range);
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
  const amount = formatInUnit(sum, model.unit);
  const clock = profile.startMillis ? ` at ${formatMoment(profile.startMillis + from)}` : "";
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
