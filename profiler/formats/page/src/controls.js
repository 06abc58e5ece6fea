// All around the view: the header, the switches, the search's result, the breadcrumb and the legend.

import { ancestry, pathOf } from "./boxes.js";
import { CATEGORY_PAINTS, MATCH_PAINT, TIER_PAINTS, changeColor, colorOf } from "./colors.js";
import { CATEGORY } from "./data.js";
import { button, byId, element, swatch } from "./dom.js";
import { hasWeights } from "./model.js";
import { remember } from "./scene.js";
import { findHits, matchedWidth } from "./search.js";
import { rangeOf } from "./state.js";
import { changeClass, shortName } from "./tooltip.js";
import { formatAmount, formatChange, formatCount, formatNumber, formatOffset, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./state.js").State} State */

/** @type {[string, Partial<State>][]} */
export const VIEWS = [
  ["Flame", { view: "graph", reverse: false, down: false }],
  ["Icicle", { view: "graph", reverse: false, down: true }],
  ["Callers", { view: "graph", reverse: true, down: true }],
  ["Tree", { view: "tree" }],
  ["Table", { view: "table", reverse: false }],
];

/** @type {Record<string, string>} */
const EVENT_LABELS = {
  cpu: "CPU",
  wall: "Wall clock",
  alloc: "Allocations",
  live: "Live objects",
  lock: "Locks",
  nativemem: "Native memory",
  nativelock: "Native locks",
  trace: "Traced calls",
};
const CRUMBS = 5;

/** Which match of which search the user has stepped to. */
let stepped = { hits: /** @type {(() => string)[]} */ ([]), index: -1 };

/** @param {Scene} scene */
export function showControls(scene) {
  showFacts(scene);
  showSwitches(scene);
  showSearch(scene);
  showBreadcrumb(scene);
  showFilters(scene);
  showLegend(scene);
}

/**
 * @param {import("./data.js").StoredGraph} info
 * @returns {string}
 */
function eventLabel({ event, name }) {
  const isUsual = name === event || name === "itimer" || name === "ctimer";
  return (isUsual && EVENT_LABELS[event]) || name || "Samples";
}

/** @param {Scene} scene */
function showFacts({ profile, state, model }) {
  const { info, own } = model.graph;
  const sum = (/** @type {Float64Array} */ values) => values.reduce((total, value) => total + value, 0);
  const samples = remember("samples", [own], () => sum(own.count));
  const fact = (/** @type {string} */ value, /** @type {string} */ after) => element("li", "", element("b", "", value), after);
  const how = [info.interval > 1 ? `every ${formatAmount(info.interval, info.unit)}` : "", info.engine ? `by ${info.engine}` : ""];
  const facts = info.name ? [fact(eventLabel(info), ` ${how.join(" ")}`)] : [];
  if (profile.durationMillis > 0) {
    const start = profile.startMillis > 0 ? ` from ${new Date(profile.startMillis).toLocaleString("sv")}` : "";
    facts.push(fact(formatAmount(profile.durationMillis * 1e6, "ns"), start));
  }
  facts.push(fact(formatNumber(samples), samples === 1 ? " sample" : " samples"));
  if (info.lost > 0) {
    facts.push(fact(formatNumber(info.lost), ` lost (${formatShare(info.lost, samples + info.lost)})`));
    facts[facts.length - 1].className = "warning";
  }
  if (model.base && state.normalize) {
    facts.push(element("li", "", "the baseline is scaled to the same total"));
  } else if (model.base) {
    const change = model.value.total[0] - model.base.total[0];
    facts.push(element("li", changeClass(change), `${formatChange(change, model.unit)} against the baseline`));
  }
  byId("facts").replaceChildren(...facts);
}

/**
 * Keeps the buttons if their labels are the same, so that the keyboard's focus stays.
 * @param {Scene} scene
 * @param {string} id
 * @param {[string, boolean, Partial<State>][]} choices The label, whether it is on, and what it does.
 */
function showSwitch(scene, id, choices) {
  const group = byId(id);
  if (group.textContent !== choices.map(([label]) => label).join("")) {
    group.replaceChildren(...choices.map(([label]) => element("button", "", label)));
  }
  choices.forEach(([, isOn, change], index) => {
    const choice = /** @type {HTMLElement} */ (group.children[index]);
    choice.setAttribute("aria-pressed", String(isOn));
    choice.onclick = () => scene.update(change);
  });
}

/** @param {Scene} scene */
function showSwitches(scene) {
  const { profile, state, model } = scene;
  const { info } = model.graph;
  const graphs = profile.graphs.length > 1 ? profile.graphs : [];
  showSwitch(scene, "events", graphs.map((graph, event) => [eventLabel(graph), graph === info, { event }]));
  const current = state.view === "graph" ? (state.reverse ? 2 : Number(state.down)) : state.view === "tree" ? 3 : 4;
  showSwitch(scene, "views", VIEWS.map(([label, change], index) => [label, index === current, change]));
  const totalLabel = info.unit === "ns" ? "Time" : info.unit === "bytes" ? "Bytes" : "Total";
  showSwitch(scene, "measures", hasWeights(model.graph) ? [["Samples", !state.total, { total: false }], [totalLabel, state.total, { total: true }]] : []);
  showSwitch(scene, "sides", model.base ? [["Baseline", state.baseline, { baseline: true }], ["New", !state.baseline, { baseline: false }]] : []);
  /** @type {[string, boolean, Partial<State>][]} */
  const options = [];
  if (model.base) options.push(["Same total", state.normalize, { normalize: !state.normalize }]);
  if (state.view === "tree") options.push(["From the leaves", state.reverse, { reverse: !state.reverse }]);
  showSwitch(scene, "options", options);
}

/** @param {Scene} scene */
function showSearch({ state, root, matches }) {
  const input = /** @type {HTMLInputElement} */ (byId("search"));
  if (input.value !== state.search) input.value = state.search;
  const hits = remember("hits", [root, matches], () => (matches ? findHits(root, matches) : []));
  const width = remember("matched", [root, matches], () => (matches ? matchedWidth(root, matches) : 0));
  if (hits !== stepped.hits) stepped = { hits, index: -1 };
  const place = stepped.index < 0 ? "" : ` · ${stepped.index + 1} of ${formatNumber(hits.length)}`;
  byId("matched").textContent = !matches ? "" : width > 0 ? formatShare(width, root.width) + place : "No match";
  for (const id of ["previous", "next"]) byId(id).toggleAttribute("disabled", hits.length === 0);
}

/**
 * @param {Scene} scene
 * @param {number} direction -1 or 1.
 */
export function stepThroughMatches(scene, direction) {
  const { hits, index } = stepped;
  if (hits.length === 0) return;
  stepped.index = (Math.max(index, direction > 0 ? -1 : 0) + direction + hits.length) % hits.length;
  scene.update({ zoom: hits[stepped.index](), view: scene.state.view === "table" ? "graph" : scene.state.view }, index < 0);
}

/** @param {Scene} scene */
function showBreadcrumb({ model, zoom, update }) {
  const boxes = ancestry(zoom);
  const firstShown = Math.max(boxes.length - CRUMBS, 1);
  const crumbs = boxes.flatMap((box, index) => {
    if (index > 0 && index < firstShown - 1) return [];
    const label = index > 1 && index < firstShown ? "…" : shortName(model.graph, box.frame);
    const crumb = element("li", box === zoom ? "current" : "", button(label, () => update({ zoom: pathOf(box) })));
    crumb.title = model.graph.names[box.frame];
    return [crumb];
  });
  const amount = model.unit === "samples" ? formatCount(zoom.width, "sample") : formatAmount(zoom.width, model.unit);
  byId("breadcrumb").replaceChildren(...crumbs, element("li", "amount", `${amount} · ${formatShare(zoom.width, model.width.total[0])}`));
}

/** @param {Scene} scene */
function showFilters({ state, model, focus, update }) {
  const range = model.graph.timeline && rangeOf(state);
  const chips = [];
  if (focus !== null) chips.push(button(`Callers of ${shortName(model.graph, focus)}`, () => update({ focus: "", zoom: "" })));
  if (range) chips.push(button(`${formatOffset(range[0])} to ${formatOffset(range[1])}`, () => update({ range: "" })));
  if (state.hide) chips.push(button(`${formatCount(state.hide.split("_").length, "frame")} hidden`, () => update({ hide: "" })));
  byId("filters").replaceChildren(...chips);
}

/** @param {Scene} scene */
function showLegend({ state, model, matches, dark }) {
  const { category, tiers } = model.graph;
  const paints = remember("legend", [model.graph], () => {
    const hasTier = [category.includes(CATEGORY.java), false, false, false];
    for (let index = 0; index < tiers.length; index++) hasTier[(index % 3) + 1] ||= tiers[index] > 0;
    const others = CATEGORY_PAINTS.filter((_, index) => index > CATEGORY.java && index < CATEGORY.root && category.includes(index));
    return [...TIER_PAINTS.filter((_, tier) => hasTier[tier]), ...others];
  });
  /** @type {[string, number][]} */
  const changes = [["Gone", -1], ["Halved", -0.5], ["The same", 0], ["Doubled", 0.5], ["New", 1]];
  const entries = model.base && state.view !== "table"
    ? changes.map(([label, change]) => [label, changeColor(change, dark)])
    : paints.map((paint) => [paint.label, colorOf(paint, dark)]);
  if (matches) entries.push([MATCH_PAINT.label, colorOf(MATCH_PAINT, dark)]);
  byId("legend").replaceChildren(...entries.map(([label, color]) => element("li", "", swatch(color), label)));
}
