// Around the view: the breadcrumb, the filters that are on, and the legend.

import { ancestry, pathOf, totalOf } from "./boxes.js";
import { CATEGORY_PAINTS, FOLDED_PAINT, HIDDEN_MATCH_PAINT, JAVA_PAINT, MATCH_PAINT, NARROW_PAINT, TIER_PAINTS, changeColor, colorOf } from "./colors.js";
import { CATEGORY, ROLE } from "./data.js";
import { button, byId, element, legendItem } from "./dom.js";
import { shortName, threadName } from "./names.js";
import { remember } from "./scene.js";
import { rangeOf, setOf, toggled } from "./state.js";
import { formatCount, formatInUnit, formatOffset, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */

const CRUMBS = 5;
/** @type {[string, number][]} */
const CHANGES = [["Gone", -1], ["Halved", -0.5], ["Within noise", 0], ["Doubled", 0.5], ["New", 1]];

/** @param {Scene} scene */
export function showTrail(scene) {
  showBreadcrumb(scene);
  showFilters(scene);
  showLegend(scene);
}

/** @param {Scene} scene */
function showBreadcrumb({ model, zoom, update }) {
  const boxes = ancestry(zoom);
  const firstShown = Math.max(boxes.length - (innerWidth < 700 ? 1 : CRUMBS), 1);
  const crumbs = boxes.flatMap((box, index) => {
    if (index > 0 && index < firstShown - 1) return [];
    const label = index > 1 && index < firstShown ? "…" : shortName(model.graph, box.frame);
    const crumb = element("li", box === zoom ? "current" : "", button(label, () => update({ zoom: pathOf(box) }), `crumb ${index}`));
    crumb.title = model.graph.names[box.frame];
    return [crumb];
  });
  const amount = totalOf(zoom, model.value);
  byId("breadcrumb").replaceChildren(...crumbs, element("li", "sum", `${formatInUnit(amount, model.unit)} · ${formatShare(amount, model.value.total[0])}`));
}

/** @param {Scene} scene */
function showFilters({ profile, state, model, filter, update }) {
  const [chips, rows] = [/** @type {HTMLElement[]} */ ([]), filter.threads && rangeOf(state.rows)];
  if (filter.range) chips.push(button(filter.range.map(formatOffset).join(" to "), () => update({ range: "" })));
  if (rows) chips.push(button(rows[1] - rows[0] === 1 ? threadName(profile, rows[0]) : formatCount(rows[1] - rows[0], "thread"), () => update({ rows: "" })));
  for (const frame of setOf(state.hide)) {
    if (frame < model.graph.names.length) chips.push(button(`Without ${shortName(model.graph, frame)}`, () => update({ hide: toggled(state.hide, frame) })));
  }
  if (state.open && state.fold) chips.push(button(`${setOf(state.open).size} unfolded`, () => update({ open: "" })));
  byId("filters").replaceChildren(...chips);
}

/** @param {Scene} scene */
function showLegend({ state, model, root, matches, dark }) {
  const { category, tiers, role } = model.graph;
  const paints = remember("legend", [model], () => {
    const hasTier = [category.includes(CATEGORY.java), false, false, false];
    for (let index = 0; index < tiers.length; index++) hasTier[(index % 3) + 1] ||= tiers[index] > 0 && model.count.total[Math.floor(index / 3)] > 0;
    const others = CATEGORY_PAINTS.filter((_, index) => index > CATEGORY.java && index < CATEGORY.root && category.includes(index));
    return [...(model.hasTiers ? TIER_PAINTS.filter((_, tier) => hasTier[tier]) : [JAVA_PAINT]), ...others];
  });
  const isDrawn = state.view === "graph" || state.view === "method";
  const hasBoxes = isDrawn || state.view === "tree";
  const isFolded = state.view !== "method" && root.unfolded !== null && role?.includes(ROLE.foldable);
  const shown = [
    ...(model.sides ? [] : [...paints, ...(isFolded ? [FOLDED_PAINT] : [])]),
    ...(isDrawn ? [NARROW_PAINT] : []),
    ...(matches ? [MATCH_PAINT, ...(isFolded ? [HIDDEN_MATCH_PAINT] : [])] : []),
  ];
  const changes = model.sides ? CHANGES.map(([label, change]) => legendItem(changeColor(change, dark), label)) : [];
  byId("legend").replaceChildren(...(hasBoxes ? [...changes, ...shown.map((paint) => legendItem(colorOf(paint, dark), paint.label))] : []));
}
