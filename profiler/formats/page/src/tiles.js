// Where a flame graph's boxes go, and what is written in them.

import { ancestry, childrenOf, foldedFrames, methodRoots } from "./boxes.js";
import { NARROW_PAINT, boxColor, colorOf } from "./colors.js";
import { CATEGORY } from "./data.js";
import { shortName } from "./names.js";
import { remember } from "./scene.js";
import { hidesMatch } from "./search.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./boxes.js").Box} Box */

/**
 * @typedef {object} Tile
 * @property {Box | null} box `null` for several that are too narrow.
 * @property {number} count Those.
 * @property {number} x
 * @property {number} width
 * @property {{color: string, isFaded: boolean}} [look]
 */

/**
 * @typedef {object} Layout
 * @property {Tile[][]} rows From the top, each from the left.
 * @property {Box} frame The box that spans the width.
 * @property {number} anchor Its row.
 * @property {boolean} stands Whether the rows rest on the bottom.
 */

export const ROW_HEIGHT = 18;
const NARROWEST = 0.6;
/** The callers of the zoomed frame that stay in sight. The breadcrumb has the rest. */
const CONTEXT_ROWS = 3;
/** What comes before a method's own name. */
const OWNERS = { [CATEGORY.java]: /^[^(]*\.(?=[^(.])/, [CATEGORY.cpp]: /^[^(]*::(?=[^(:])/ };

/**
 * @param {Scene} scene
 * @returns {{callers: Box, callees: Box}}
 */
export function focusedRoots({ zoom, focus }) {
  return remember("method", [zoom, focus], () => methodRoots(zoom, focus));
}

/**
 * @param {Scene} scene
 * @param {number} width
 * @returns {Layout}
 */
export function layOut(scene, width) {
  if (scene.state.view === "method") {
    const { callers, callees } = focusedRoots(scene);
    const above = rowsFrom(scene, callers, width).reverse();
    return { rows: [...above, ...rowsFrom(scene, callees, width).slice(1)], frame: callers, anchor: above.length - 1, stands: false };
  }
  const context = ancestry(scene.zoom).slice(-CONTEXT_ROWS - 1, -1);
  const faded = context.map((box) => [{ box, count: 1, x: 0, width, look: { color: boxColor(scene, box), isFaded: true } }]);
  const rows = [...faded, ...rowsFrom(scene, scene.zoom, width)];
  const stands = !scene.state.down;
  return { rows: stands ? rows.reverse() : rows, frame: scene.zoom, anchor: stands ? rows.length - 1 - context.length : context.length, stands };
}

/**
 * @param {Scene} scene
 * @param {Box} root
 * @param {number} width
 * @returns {Tile[][]}
 */
function rowsFrom({ model, profile }, root, width) {
  /** @type {Tile[][]} */
  const rows = [[{ box: root, count: 1, x: 0, width }]];
  const scale = width / root.width;
  const narrowest = Math.max(NARROWEST, (model.width.total[0] * scale * profile.minWidth) / 100);
  while (root.width > 0) {
    /** @type {Tile[]} */
    const tiles = [];
    for (const parent of rows[rows.length - 1]) {
      let x = parent.x;
      /** @type {Tile | null} */
      let narrow = null;
      for (const box of parent.box ? childrenOf(parent.box) : []) {
        const size = box.width * scale;
        if (size >= narrowest) {
          tiles.push({ box, count: 1, x, width: size });
          narrow = null;
        } else if (size > 0) {
          if (!narrow) tiles.push((narrow = { box: null, count: 0, x, width: 0 }));
          narrow.count++;
          narrow.width += size;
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
 * @param {Scene} scene
 * @param {Tile} tile
 * @returns {{color: string, isFaded: boolean}}
 */
export function lookOf(scene, tile) {
  const { box } = tile;
  return (tile.look ??= {
    color: box ? boxColor(scene, box) : colorOf(NARROW_PAINT, scene.dark),
    isFaded: scene.matches !== null && !(box && (scene.matches[box.frame] || hidesMatch(box, scene.matches))),
  });
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Tile} tile
 * @returns {string}
 */
export function labelOf(pen, { box, count, width }) {
  if (width <= 30) return "";
  if (!box) return width > 120 ? `${count} too narrow` : "";
  const [before, after] = [box.model.graph.inexact[box.frame] ? "~" : "", foldedFrames(box) > 0 && width > 90 ? ` +${box.folded}` : ""];
  return before + fitName(pen, box, width - 9 - 7 * (before + after).length) + after;
}

/**
 * The whole name if it fits, else without its package, else without its class, else the start of that.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {number} room
 * @returns {string}
 */
function fitName(pen, { model, frame }, room) {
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
