// The present view as an SVG file, or as text.

import { childrenOf, foldedFrames, totalOf } from "./boxes.js";
import { byId, freshPen, themeColor } from "./dom.js";
import { ROW_HEIGHT, focusedRoots, labelOf, layOut, lookOf } from "./tiles.js";
import { formatInUnit, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./boxes.js").Box} Box */

const SVG_WIDTH = 1200;
const SVG_MARGIN = 10;
/** Of the box that spans the view. Text leaves narrower ones out. */
const LEAST_COPIED = 0.005;

/**
 * @param {string} text
 * @param {string} what
 */
export function copyText(text, what) {
  const tell = (/** @type {string} */ message) => (byId("status").textContent = message);
  if (!navigator.clipboard) tell("This browser lets only a file or an https page copy");
  navigator.clipboard?.writeText(text).then(() => tell(`Copied ${what}`), () => tell("The browser did not allow copying"));
}

/**
 * @param {Scene} scene
 * @returns {string}
 */
export function viewAsText(scene) {
  const { view } = scene.state;
  const lines = [document.title];
  if (view === "graph" || view === "tree") lines.push(...outlineOf(scene.zoom));
  else lines.push(byId(view).innerText.trim());
  if (view === "method") lines.push("", "Callers", ...outlineOf(focusedRoots(scene).callers), "", "Callees", ...outlineOf(focusedRoots(scene).callees));
  return `${lines.join("\n")}\n`;
}

/**
 * @param {Box} root
 * @returns {string[]}
 */
function outlineOf(root) {
  const { graph, value, unit } = root.model;
  const [lines, pending] = [/** @type {string[]} */ ([]), [{ box: root, depth: 0 }]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { box, depth } = next;
    const [amount, folded] = [totalOf(box, value), foldedFrames(box) > 0 ? ` +${box.folded}` : ""];
    lines.push(`${formatShare(amount, value.total[0]).padStart(7)} ${formatInUnit(amount, unit).padStart(15)}  ${" ".repeat(depth)}${graph.names[box.frame]}${folded}`);
    const wide = childrenOf(box).filter((child) => child.width > 0 && child.width >= root.width * LEAST_COPIED);
    for (const child of wide.sort((left, right) => left.width - right.width)) pending.push({ box: child, depth: depth + 1 });
  }
  return lines;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 * @returns {SVGElement}
 */
function svgElement(tag, attributes, ...children) {
  const created = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, String(value));
  // XML cannot hold control characters.
  created.append(...children.map((child) => (typeof child === "string" ? child.replace(/\p{Cc}/gu, " ") : child)));
  return created;
}

/**
 * A graph is drawn whole, and any other view is its text.
 * @param {Scene} scene
 */
export function saveAsSvg(scene) {
  const { graph, value } = scene.model;
  const body = svgElement("g", { transform: `translate(${SVG_MARGIN} ${SVG_MARGIN})`, fill: themeColor("ink"), "font-family": "sans-serif", "font-size": 11.5 });
  const isDrawn = scene.state.view === "graph" || scene.state.view === "method";
  const lines = isDrawn ? [document.title] : viewAsText(scene).split("\n");
  lines.forEach((line, row) => body.append(svgElement("text", { y: (row + 0.7) * ROW_HEIGHT, "font-family": "monospace", style: "white-space: pre" }, line.replaceAll("\t", "  "))));
  const rows = isDrawn ? layOut(scene, SVG_WIDTH).rows : [];
  const pen = freshPen(document.createElement("canvas"), 1, 1);
  pen.font = "11.5px sans-serif";
  rows.forEach((tiles, row) => {
    const y = (lines.length + row) * ROW_HEIGHT;
    for (const tile of tiles) {
      const { color, isFaded } = lookOf(scene, tile);
      const title = tile.box ? `${graph.names[tile.box.frame]} (${formatShare(totalOf(tile.box, value), value.total[0])})` : "Too narrow to draw";
      const shape = { x: tile.x.toFixed(1), y, width: Math.max(tile.width - 0.8, 0.3).toFixed(1), height: ROW_HEIGHT - 1, rx: 2 };
      // The pen spells the colour in a way that every viewer knows.
      pen.fillStyle = color;
      body.append(svgElement("rect", { ...shape, fill: pen.fillStyle, opacity: isFaded ? 0.45 : 1 }, svgElement("title", {}, title)));
      const label = labelOf(pen, tile);
      if (label) body.append(svgElement("text", { x: Math.round(tile.x) + 4, y: y + 12.5, "pointer-events": "none" }, label));
    }
  });
  const size = { width: SVG_WIDTH + 2 * SVG_MARGIN, height: (lines.length + rows.length) * ROW_HEIGHT + 2 * SVG_MARGIN };
  const svg = svgElement("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}` }, svgElement("rect", { ...size, fill: themeColor("page") }), body);
  const href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
  Object.assign(document.createElement("a"), { href, download: `${document.title.replace(/[^\p{L}\p{N}]+/gu, "-")}.svg` }).click();
}
