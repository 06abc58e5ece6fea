// The card that describes what is under the pointer.

import { selfOf, tiersOf, totalOf } from "./boxes.js";
import { CATEGORY_PAINTS, TIER_PAINTS, colorOf } from "./colors.js";
import { CATEGORY } from "./data.js";
import { byId, element, swatch } from "./dom.js";
import { hasWeights } from "./model.js";
import { formatAmount, formatChange, formatCount, formatShare, packageLength } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./boxes.js").Box} Box */

/**
 * @param {Node[]} content
 * @param {number} x
 * @param {number} y
 */
export function showTooltip(content, x, y) {
  const card = byId("tooltip");
  card.replaceChildren(...content);
  card.hidden = false;
  const left = Math.max(8, Math.min(x + 14, innerWidth - card.offsetWidth - 8));
  const top = y + 20 + card.offsetHeight < innerHeight ? y + 20 : Math.max(8, y - card.offsetHeight - 14);
  card.style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px)`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * @param {import("./data.js").Graph} graph
 * @param {number} frame
 * @returns {string} The name without its package.
 */
export function shortName({ names, category }, frame) {
  const hasPackage = category[frame] === CATEGORY.java || category[frame] >= CATEGORY.class;
  return hasPackage ? names[frame].slice(packageLength(names[frame])) : names[frame];
}

/**
 * @param {import("./data.js").Graph} graph
 * @param {number} frame
 * @returns {(Node | string)[]} The name, with its package in a quieter colour.
 */
export function nameNodes(graph, frame) {
  const [name, short] = [graph.names[frame], shortName(graph, frame)];
  return [element("span", "muted", name.slice(0, name.length - short.length)), short];
}

/**
 * @param {Scene} scene
 * @param {Box} box
 * @returns {Node[]}
 */
export function describeBox(scene, box) {
  const { graph, value, count, weight, base, unit } = scene.model;
  const list = element("dl", "");
  const addRow = (/** @type {string} */ label, /** @type {string[]} */ cells, className = "") => {
    list.append(element("dt", "", label), ...cells.map((cell) => element("dd", className, cell)));
  };
  const now = totalOf(box, value);
  const inUnit = (/** @type {number} */ amount) => (unit === "samples" ? formatCount(amount, "sample") : formatAmount(amount, unit));
  for (const [label, amountOf] of /** @type {const} */ ([["Total", totalOf], ["Self", selfOf]])) {
    if (label === "Self" && amountOf(box, count) === 0) continue;
    const other = unit === "samples" ? formatAmount(amountOf(box, weight), graph.info.unit) : formatCount(amountOf(box, count), "sample");
    const share = formatShare(amountOf(box, value), value.total[0]);
    addRow(label, [share, inUnit(amountOf(box, value)), ...(hasWeights(graph) ? [other] : [])]);
  }
  if (scene.zoom.parent && box.width < scene.zoom.width) addRow("Of the zoom", [formatShare(box.width, scene.zoom.width)]);
  if (base) {
    const before = totalOf(box, base);
    const relative = before === 0 ? "new" : (now < before ? "−" : "+") + formatShare(Math.abs(now - before), before);
    addRow("Baseline", [formatShare(before, base.total[0]), inUnit(before)]);
    addRow("Change", [relative, formatChange(now - before, unit)], changeClass(now - before));
  }
  return [element("h2", "", ...nameNodes(graph, box.frame)), list, ...describeKind(scene, box)];
}

/**
 * @param {number} change
 * @returns {string}
 */
export function changeClass(change) {
  return change > 0 ? "grew" : change < 0 ? "shrank" : "muted";
}

/**
 * @param {Scene} scene
 * @param {Box} box
 * @returns {Node[]}
 */
function describeKind({ model, dark }, box) {
  const category = model.graph.category[box.frame];
  const labels = element("ul", "");
  if (category === CATEGORY.root) return [];
  if (category !== CATEGORY.java) {
    labels.append(element("li", "", swatch(colorOf(CATEGORY_PAINTS[category], dark)), CATEGORY_PAINTS[category].label));
    return [labels];
  }
  const bar = element("div", "tiers");
  tiersOf(box).forEach((share, tier) => {
    if (share < 0.0005) return;
    const color = colorOf(TIER_PAINTS[tier], dark);
    Object.assign(bar.appendChild(element("span", "")).style, { flex: `${share} 0 0`, background: color });
    labels.append(element("li", "", swatch(color), `${TIER_PAINTS[tier].label.replace("Java, ", "")} ${(share * 100).toFixed(1)}%`));
  });
  if (model.graph.inexact[box.frame]) {
    labels.append(element("li", "muted", "~ Compiled before the profiler came: the time of inlined methods may be misplaced"));
  }
  return [bar, labels];
}
