// The flame graph. The canvas is only as large as the window, and is redrawn as its container scrolls.

import { ancestry, childrenOf } from "./boxes.js";
import { boxColor } from "./colors.js";
import { CATEGORY } from "./data.js";
import { byId, freshPen, themeColor } from "./dom.js";
import { chooseBox } from "./scene.js";
import { describeBox, hideTooltip, shortName, showTooltip } from "./tooltip.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {{box: Box | null, x: number, width: number, row: number, color?: string}} Tile No box: several narrow ones. */

const ROW_HEIGHT = 18;
const EDGE = 8;
const NARROWEST = 0.6;
/** The callers of the zoomed frame that stay in sight. The breadcrumb has the rest. */
const CONTEXT_ROWS = 3;
/** What comes before a method's own name. */
const OWNERS = { [CATEGORY.java]: /^[^(]*\.(?=[^(.])/, [CATEGORY.cpp]: /^[^(]*::(?=[^(:])/ };

const scroller = byId("graph");
const flameCanvas = /** @type {HTMLCanvasElement} */ (byId("flame"));

/** @type {{scene: Scene, rows: Tile[][], context: number, height: number} | null} */
let flame = null;
/** @type {Tile | null} */
let inHand = null;
let scrolledFor = "";

/** @param {Scene} scene */
export function showFlame(scene) {
  const context = ancestry(scene.zoom).slice(-CONTEXT_ROWS - 1);
  const rows = layOut(scene, context, byId("extent").clientWidth);
  const height = Math.max(scroller.clientHeight, rows.length * ROW_HEIGHT + 2 * EDGE);
  const fromRoot = flame && !scene.state.down ? flame.height - scroller.scrollTop : null;
  flame = { scene, rows, context: context.length - 1, height };
  inHand = null;
  byId("extent").style.height = `${height}px`;
  flameCanvas.style.height = `${scroller.clientHeight}px`;
  const place = [scene.state.event, scene.state.reverse, scene.state.down, scene.state.focus, scene.state.zoom].join();
  if (place !== scrolledFor) scroller.scrollTop = scene.state.down ? 0 : height;
  else if (fromRoot !== null) scroller.scrollTop = height - fromRoot;
  scrolledFor = place;
  paintFlame();
}

export function leaveFlame() {
  flame = null;
  inHand = null;
  scrolledFor = "";
}

/**
 * @param {Scene} scene
 * @param {Box[]} context Ends with the zoomed box.
 * @param {number} width
 * @returns {Tile[][]} From the root, each row from the left.
 */
function layOut(scene, context, width) {
  /** @type {Tile[][]} */
  const rows = context.map((box, row) => [{ box, x: 0, width, row }]);
  const scale = width / scene.zoom.width;
  const narrowest = Math.max(NARROWEST, (scene.root.width * scale * scene.profile.minWidth) / 100);
  for (let row = rows.length; scene.zoom.width > 0; row++) {
    /** @type {Tile[]} */
    const tiles = [];
    for (const parent of rows[row - 1]) {
      let x = parent.x;
      /** @type {Tile | null} */
      let narrow = null;
      for (const box of parent.box ? childrenOf(parent.box) : []) {
        const size = box.width * scale;
        if (size >= narrowest) {
          tiles.push({ box, x, width: size, row });
          narrow = null;
        } else if (narrow) {
          narrow.width += size;
        } else if (size > 0) {
          tiles.push((narrow = { box: null, x, width: size, row }));
        }
        x += size;
      }
    }
    if (tiles.length === 0) break;
    rows.push(tiles);
  }
  return rows;
}

/**
 * @param {number} row
 * @returns {number} Its top on the canvas.
 */
function rowTop(row) {
  const fromRoot = EDGE / 2 + row * ROW_HEIGHT;
  return (!flame || flame.scene.state.down ? fromRoot : flame.height - fromRoot - ROW_HEIGHT) - Math.round(scroller.scrollTop);
}

function paintFlame() {
  if (!flame) return;
  const { scene, rows, context } = flame;
  const height = scroller.clientHeight;
  const pen = freshPen(flameCanvas, byId("extent").clientWidth, height);
  const [ink, narrowColor] = [scene.dark ? "#f4f6f8" : "#15181c", scene.dark ? "#3a3f48" : "#d6d7d4"];
  for (let row = 0; row < rows.length; row++) {
    const top = rowTop(row);
    if (top < -ROW_HEIGHT || top > height) continue;
    for (const tile of rows[row]) {
      const isFaded = row < context || (scene.matches && !(tile.box && scene.matches[tile.box.frame]));
      pen.globalAlpha = isFaded ? 0.45 : 1;
      pen.fillStyle = tile.color ??= tile.box ? boxColor(scene, tile.box) : narrowColor;
      if (tile.width < 4) {
        pen.fillRect(tile.x, top, tile.width - (tile.width > 2 ? 0.4 : 0), ROW_HEIGHT - 1);
        continue;
      }
      pen.beginPath();
      pen.roundRect(tile.x, top, tile.width - 0.8, ROW_HEIGHT - 1, 2);
      pen.fill();
      if (tile.box && tile.width > 30) {
        pen.globalAlpha = isFaded ? 0.7 : 1;
        pen.fillStyle = ink;
        const mark = tile.box.model.graph.inexact[tile.box.frame] ? "~" : "";
        pen.fillText(mark + fitLabel(pen, tile.box, tile.width - 9 - 7 * mark.length), Math.round(tile.x) + 4, top + ROW_HEIGHT / 2);
      }
    }
  }
  if (inHand) {
    Object.assign(pen, { globalAlpha: 1, lineWidth: 1.5, strokeStyle: themeColor("text") });
    pen.strokeRect(inHand.x + 0.5, rowTop(inHand.row) + 0.5, Math.max(inHand.width - 1.8, 1), ROW_HEIGHT - 2);
  }
}

/**
 * The whole name if it fits, else without its package, else without its class, else the start of that.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {number} room
 * @returns {string}
 */
function fitLabel(pen, { model, frame }, room) {
  const name = model.graph.names[frame];
  if (name.length * 3 < room && pen.measureText(name).width <= room) return name;
  const qualified = shortName(model.graph, frame);
  if (qualified.length * 3 < room && pen.measureText(qualified).width <= room) return qualified;
  const owner = OWNERS[model.graph.category[frame]];
  const short = (owner ? qualified.replace(owner, "") : qualified).slice(0, room / 2);
  const width = pen.measureText(short).width;
  if (width <= room) return short;
  let length = Math.floor((short.length * room) / width);
  while (length > 0 && pen.measureText(`${short.slice(0, length)}…`).width > room) length--;
  return length < 2 ? "" : `${short.slice(0, length)}…`;
}

/**
 * @param {MouseEvent} event
 * @returns {Tile | null}
 */
function tileAt(event) {
  const bounds = flameCanvas.getBoundingClientRect();
  const [x, y] = [event.clientX - bounds.left, event.clientY - bounds.top];
  const tiles = flame?.rows.find((_, row) => y >= rowTop(row) && y < rowTop(row) + ROW_HEIGHT);
  return tiles?.find((tile) => tile.box && x >= tile.x && x < tile.x + tile.width) ?? null;
}

/**
 * @param {Tile | null} tile
 * @param {number} x
 * @param {number} y
 */
function takeInHand(tile, x, y) {
  if (tile !== inHand) {
    inHand = tile;
    flameCanvas.style.cursor = tile ? "pointer" : "";
    paintFlame();
  }
  if (flame && tile?.box) showTooltip(describeBox(flame.scene, tile.box), x, y);
  else hideTooltip();
}

/** @returns {Box | null} The box under the pointer, or the one that the arrow keys have reached. */
export function boxInHand() {
  return inHand?.box ?? null;
}

/** @param {string} key One of the arrow keys. */
export function moveInFlame(key) {
  if (!flame) return;
  const from = inHand;
  const row = (/** @type {number} */ index) => (flame?.rows[index] ?? []).filter((tile) => tile.box);
  /** @type {Tile | undefined} */
  let tile;
  if (!from) {
    tile = flame.rows[flame.context][0];
  } else if (key === "ArrowLeft" || key === "ArrowRight") {
    tile = row(from.row)[row(from.row).indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  } else if ((key === "ArrowDown") === flame.scene.state.down) {
    tile = row(from.row + 1).filter((child) => child.box?.parent === from.box).sort((left, right) => right.width - left.width)[0];
  } else {
    tile = row(from.row - 1).find((parent) => parent.box === from.box?.parent);
  }
  if (!tile) return;
  const top = rowTop(tile.row);
  scroller.scrollTop += Math.min(top - EDGE, 0) + Math.max(top + ROW_HEIGHT + EDGE - scroller.clientHeight, 0);
  const bounds = flameCanvas.getBoundingClientRect();
  takeInHand(tile, bounds.left + tile.x + Math.min(tile.width / 2, 200), bounds.top + rowTop(tile.row) + ROW_HEIGHT / 2);
}

scroller.addEventListener("scroll", paintFlame);
scroller.addEventListener("wheel", () => takeInHand(null, 0, 0), { passive: true });
flameCanvas.addEventListener("mousemove", (event) => takeInHand(tileAt(event), event.clientX, event.clientY));
flameCanvas.addEventListener("mouseleave", () => takeInHand(null, 0, 0));
flameCanvas.addEventListener("click", (event) => {
  const box = tileAt(event)?.box;
  if (flame && box) chooseBox(flame.scene, box, event.altKey || event.ctrlKey || event.metaKey);
});
