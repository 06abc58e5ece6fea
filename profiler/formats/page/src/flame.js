// The flame graph. The canvas is only as large as the window, and is redrawn as its container scrolls.

import { byId, element, freshPen, themeColor } from "./dom.js";
import { chooseBox, hideFrame } from "./scene.js";
import { ROW_HEIGHT, labelOf, layOut, lookOf } from "./tiles.js";
import { describeBox, hideTooltip, showTooltip } from "./tooltip.js";
import { formatCount, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {{tile: import("./tiles.js").Tile, row: number}} Spot */

const EDGE = 4;

const scroller = byId("graph");
const flameCanvas = /** @type {HTMLCanvasElement} */ (byId("flame"));

/** @type {{scene: Scene, layout: import("./tiles.js").Layout, height: number} | null} */
let flame = null;
/** @type {Spot | null} */
let inHand = null;
let scrolledFor = "";
/** A finger cannot hover, so its first tap on a box only describes it. */
let isFirstTap = false;

/** @param {Scene} scene */
export function showFlame(scene) {
  const layout = layOut(scene, byId("extent").clientWidth);
  const height = Math.max(scroller.clientHeight, layout.rows.length * ROW_HEIGHT + 4 * EDGE);
  const fromBottom = flame && layout.stands ? flame.height - scroller.scrollTop : null;
  flame = { scene, layout, height };
  inHand = null;
  byId("extent").style.height = `${height}px`;
  flameCanvas.style.height = `${scroller.clientHeight}px`;
  const { event, view, reverse, down, focus, zoom } = scene.state;
  const place = [event, view, reverse, down, focus, zoom].join();
  if (place !== scrolledFor) scroller.scrollTop = layout.stands ? height : layout.anchor * ROW_HEIGHT - scroller.clientHeight / 2;
  else if (fromBottom !== null) scroller.scrollTop = height - fromBottom;
  scrolledFor = place;
  paintFlame();
}

export function leaveFlame() {
  flame = null;
  inHand = null;
  scrolledFor = "";
}

/**
 * @param {number} row
 * @returns {number} Its top on the canvas.
 */
function rowTop(row) {
  const first = flame?.layout.stands ? flame.height - EDGE - flame.layout.rows.length * ROW_HEIGHT : EDGE;
  return first + row * ROW_HEIGHT - Math.round(scroller.scrollTop);
}

function paintFlame() {
  if (!flame) return;
  const { scene, layout } = flame;
  const [width, height] = [byId("extent").clientWidth, scroller.clientHeight];
  const [pen, ink] = [freshPen(flameCanvas, width, height), themeColor("ink")];
  layout.rows.forEach((tiles, row) => {
    const top = rowTop(row);
    for (const tile of top < -ROW_HEIGHT || top > height ? [] : tiles) {
      const { color, isFaded } = lookOf(scene, tile);
      pen.globalAlpha = isFaded ? 0.45 : 1;
      pen.fillStyle = color;
      if (tile.width < 4) {
        pen.fillRect(tile.x, top, tile.width - (tile.width > 2 ? 0.4 : 0), ROW_HEIGHT - 1);
        continue;
      }
      pen.beginPath();
      pen.roundRect(tile.x, top, tile.width - 0.8, ROW_HEIGHT - 1, 2);
      pen.fill();
      pen.globalAlpha = isFaded || !tile.box ? 0.7 : 1;
      pen.fillStyle = ink;
      pen.fillText(labelOf(pen, tile), Math.round(tile.x) + 4, top + ROW_HEIGHT / 2);
    }
  });
  Object.assign(pen, { globalAlpha: 1, lineWidth: 2, strokeStyle: themeColor("gold") });
  if (scene.state.view === "method") pen.strokeRect(1, rowTop(layout.anchor), width - 2.8, ROW_HEIGHT - 1);
  Object.assign(pen, { lineWidth: 1.5, strokeStyle: themeColor("text") });
  if (inHand) pen.strokeRect(inHand.tile.x + 0.5, rowTop(inHand.row) + 0.5, Math.max(inHand.tile.width - 1.8, 1), ROW_HEIGHT - 2);
}

/**
 * @param {MouseEvent} event
 * @returns {Spot | null}
 */
function spotAt(event) {
  const bounds = flameCanvas.getBoundingClientRect();
  const [x, row] = [event.clientX - bounds.left, Math.floor((event.clientY - bounds.top - rowTop(0)) / ROW_HEIGHT)];
  const tile = flame?.layout.rows[row]?.find((candidate) => x >= candidate.x && x < candidate.x + candidate.width);
  return tile ? { tile, row } : null;
}

/**
 * @param {Spot | null} spot
 * @param {number} x
 * @param {number} y
 */
function takeInHand(spot, x, y) {
  if (spot?.tile !== inHand?.tile) {
    inHand = spot;
    flameCanvas.style.cursor = spot?.tile.box ? "pointer" : "";
    paintFlame();
  }
  if (!flame || !spot) return hideTooltip();
  const { scene, layout } = flame;
  if (spot.tile.box) return showTooltip(describeBox(scene, spot.tile.box, layout.frame), x, y);
  const share = formatShare((layout.frame.width * spot.tile.width) / byId("extent").clientWidth, scene.model.width.total[0]);
  showTooltip([element("h2", "", `${formatCount(spot.tile.count, "frame")}, too narrow to draw`), element("p", "muted", `${share} in all. Zoom in, or see the tree.`)], x, y);
}

/** @returns {import("./boxes.js").Box | null} The box under the pointer, or the one that the arrow keys have reached. */
export function boxInHand() {
  return inHand?.tile.box ?? null;
}

/** @param {string} key One of the arrow keys. */
export function moveInFlame(key) {
  if (!flame) return;
  const [from, { rows, anchor }] = [inHand, flame.layout];
  const row = from ? from.row + Number(key === "ArrowDown") - Number(key === "ArrowUp") : anchor;
  const tiles = (rows[row] ?? []).filter((candidate) => candidate.box);
  let tile = tiles[0];
  if (from && row === from.row) {
    tile = tiles[tiles.indexOf(from.tile) + (key === "ArrowLeft" ? -1 : 1)];
  } else if (from) {
    const overlap = (/** @type {typeof tile} */ other) => Math.min(other.x + other.width, from.tile.x + from.tile.width) - Math.max(other.x, from.tile.x);
    tile = tiles.filter((other) => overlap(other) > 0.01).sort((left, right) => overlap(right) - overlap(left))[0];
  }
  if (!tile) return;
  const top = rowTop(row);
  scroller.scrollTop += Math.min(top - EDGE, 0) + Math.max(top + ROW_HEIGHT + EDGE - scroller.clientHeight, 0);
  const bounds = flameCanvas.getBoundingClientRect();
  takeInHand({ tile, row }, bounds.left + tile.x + Math.min(tile.width / 2, 200), bounds.top + rowTop(row) + ROW_HEIGHT / 2);
}

scroller.addEventListener("scroll", paintFlame);
scroller.addEventListener("wheel", () => takeInHand(null, 0, 0), { passive: true });
flameCanvas.addEventListener("pointerdown", (event) => (isFirstTap = event.pointerType === "touch" && spotAt(event)?.tile !== inHand?.tile));
flameCanvas.addEventListener("pointermove", (event) => event.pointerType !== "touch" && takeInHand(spotAt(event), event.clientX, event.clientY));
flameCanvas.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && takeInHand(null, 0, 0));
flameCanvas.addEventListener("click", (event) => {
  const spot = spotAt(event);
  if (isFirstTap || !flame || !spot?.tile.box) takeInHand(spot, event.clientX, event.clientY);
  else if (event.altKey || event.ctrlKey || event.metaKey) hideFrame(flame.scene, spot.tile.box.frame);
  else chooseBox(flame.scene, spot.tile.box);
});
