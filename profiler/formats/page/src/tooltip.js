// The card that describes what is under the pointer.

import { foldedFrames, selfOf, significantChange, tiersOf, totalOf } from "./boxes.js";
import { CATEGORY_PAINTS, JAVA_PAINT, TIER_PAINTS, colorOf } from "./colors.js";
import { CATEGORY } from "./data.js";
import { byId, element, legendItem } from "./dom.js";
import { hasWeights } from "./model.js";
import { nameNodes } from "./names.js";
import { formatAmount, formatChange, formatCount, formatInUnit, formatShare } from "./units.js";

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
 * @param {Scene} scene
 * @param {Box} box
 * @param {Box} frame The box that spans the graph's width.
 * @returns {Node[]}
 */
export function describeBox(scene, box, frame) {
  const { graph, value, count, weight, sides, unit } = scene.model;
  const list = element("dl", "");
  const addRow = (/** @type {string} */ label, /** @type {string[]} */ cells, className = "") => {
    list.append(element("dt", "", label), ...cells.map((cell) => element("dd", className, cell)));
  };
  for (const [label, amountOf] of /** @type {const} */ ([["Total", totalOf], ["Self", selfOf]])) {
    if (label === "Self" && amountOf(box, count) < 1e-9) continue;
    const other = unit === "samples" ? formatAmount(amountOf(box, weight), graph.info.unit) : formatCount(amountOf(box, count), "sample");
    const share = formatShare(amountOf(box, value), value.total[0]);
    addRow(label, [share, formatInUnit(amountOf(box, value), unit), ...(hasWeights(graph) ? [other] : [])]);
  }
  const [part, whole] = [totalOf(box, value), totalOf(frame, value)];
  if (part < whole && whole < value.total[0]) addRow(scene.state.view === "method" ? "Of the method" : "Of the zoom", [formatShare(part, whole)]);
  if (sides) {
    const [before, now] = [totalOf(box, sides.old.value), totalOf(box, sides.new.value)];
    const [label, other, amount] = value === sides.old.value ? ["New", sides.new, now] : ["Baseline", sides.old, before];
    addRow(label, [formatShare(amount, other.value.total[0]), formatInUnit(amount, unit)]);
    const relative = before === 0 ? "new" : now === 0 ? "gone" : (now < before ? "−" : "+") + formatShare(Math.abs(now - before), before);
    const change = significantChange(box, scene.profile.comparison?.sigmas ?? 0);
    addRow("Change", [relative, formatChange(now - before, unit), ...(change === 0 ? ["within noise"] : [])], changeClass(change));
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
  if (foldedFrames(box) > 0) return [element("p", "muted", `With up to ${formatCount(box.folded, "more frame")} folded in. Click to unfold them.`)];
  if (category !== CATEGORY.java || !model.hasTiers || totalOf(box, model.count) === 0) {
    const paint = category === CATEGORY.java ? JAVA_PAINT : CATEGORY_PAINTS[category];
    return [element("ul", "", legendItem(colorOf(paint, dark), paint.label))];
  }
  const bar = element("div", "tiers");
  tiersOf(box).forEach((share, tier) => {
    if (share < 0.0005) return;
    const color = colorOf(TIER_PAINTS[tier], dark);
    Object.assign(bar.appendChild(element("span", "")).style, { flex: `${share} 0 0`, background: color });
    labels.append(legendItem(color, `${TIER_PAINTS[tier].label.replace("Java, ", "")} ${(share * 100).toFixed(1)}%`));
  });
  if (model.graph.inexact[box.frame]) {
    labels.append(element("li", "muted", "~ Compiled before the profiler came: the time of inlined methods may be misplaced"));
  }
  return [bar, labels];
}
