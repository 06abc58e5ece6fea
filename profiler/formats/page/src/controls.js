// The toolbar: its switches, the filters' fields, and the search.

import { forwardRoot, pathOf } from "./boxes.js";
import { ROLE } from "./data.js";
import { byId, element } from "./dom.js";
import { hasWeights } from "./model.js";
import { eventLabel } from "./names.js";
import { ownViewOf, remember } from "./scene.js";
import { findHits, matchedAmount } from "./search.js";
import { formatNumber, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./state.js").State} State */
/** @typedef {[label: string, isOn: boolean, change: Partial<State>]} Choice */

const MOST_LABELS = 1000;

/**
 * @param {Scene} scene
 * @returns {Choice[]} In the order of their keys.
 */
export function viewsOf({ state, model }) {
  const { view, reverse, down } = state;
  const own = ownViewOf(model.graph);
  /** @type {Choice[]} */
  const views = [
    ["Flame", view === "graph" && !reverse && !down, { view: "graph", reverse: false, down: false }],
    ["Icicle", view === "graph" && !reverse && down, { view: "graph", reverse: false, down: true }],
    ["Callers", view === "graph" && reverse, { view: "graph", reverse: true, down: true }],
    ["Tree", view === "tree", { view: "tree" }],
    ["Table", view === "table", { view: "table", reverse: false }],
    ["Method", view === "method", { view: "method", reverse: false }],
    ["Summary", view === "summary", { view: "summary", reverse: false }],
  ];
  return own ? [...views, [own === "ages" ? "By age" : "Holders", view === own, { view: own, reverse: false }]] : views;
}

/** @param {Scene} scene */
export function showControls(scene) {
  showSwitches(scene);
  showFields(scene);
  showSearch(scene);
}

/**
 * Keeps the buttons if their labels are the same, so that the keyboard's focus stays.
 * @param {Scene} scene
 * @param {string} id
 * @param {Choice[]} choices
 */
function showSwitch(scene, id, choices) {
  const group = byId(id);
  if (group.textContent !== choices.map(([label]) => label).join("")) {
    group.replaceChildren(...choices.map(([label]) => element("button", "", label)));
  }
  choices.forEach(([label, isOn, change], index) => {
    const choice = /** @type {HTMLElement} */ (group.children[index]);
    choice.dataset.key = `${id} ${label}`;
    choice.setAttribute("aria-pressed", String(isOn));
    choice.onclick = () => scene.update(change);
  });
}

/** @param {Scene} scene */
function showSwitches(scene) {
  const { profile, state, model, duration } = scene;
  const { info, role } = model.graph;
  const graphs = profile.graphs.length > 1 ? profile.graphs : [];
  showSwitch(scene, "events", graphs.map((graph, event) => [eventLabel(profile, graph), graph === info, { event }]));
  showSwitch(scene, "views", viewsOf(scene));
  const totalLabel = info.unit === "ns" ? "Time" : info.unit === "bytes" ? "Bytes" : "Total";
  showSwitch(scene, "measures", hasWeights(model.graph) ? [["Samples", !state.total, { total: false }], [totalLabel, state.total, { total: true }]] : []);
  const sides = model.sides ? ["Baseline", "New", "Both"] : [];
  showSwitch(scene, "sides", sides.map((label) => [label, state.side === label.toLowerCase(), { side: label.toLowerCase() }]));
  const times = duration === 0 ? [] : info.timeline?.thread ? [["Timeline", "threads"], ["Heatmap", "heatmap"]] : [["Heatmap", "heatmap"]];
  showSwitch(scene, "times", times.map(([label, time]) => [label, state.time === time, { time: state.time === time ? "" : time }]));
  /** @type {Choice[]} */
  const options = [];
  if (role?.includes(ROLE.foldable) && !state.reverse && ["graph", "tree"].includes(state.view)) options.push(["Fold libraries", state.fold, { fold: !state.fold }]);
  if (model.sides) options.push(["Same total", state.normalize, { normalize: !state.normalize }]);
  if (state.view === "tree") options.push(["From the leaves", state.reverse, { reverse: !state.reverse }]);
  showSwitch(scene, "options", options);
}

/** @param {Scene} scene */
function showFields({ profile, state, model }) {
  const [thread, label] = ["thread", "label"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
  const entries = model.graph.info.timeline ?? model.graph.info.samples;
  thread.hidden = !entries?.thread && !state.thread;
  label.hidden = !entries?.context && !state.label;
  remember("labels", [], () => {
    const labels = new Set(profile.contexts?.flat().map((pair) => pair.join("=")));
    label.append(...Array.from(labels).sort().slice(0, MOST_LABELS).map((text) => new Option(text, text)));
  });
  if (thread.value !== state.thread) thread.value = state.thread;
  label.value = state.label;
}

/**
 * @param {Scene} scene
 * @returns {{hits: import("./boxes.js").Box[], fold: boolean}} A match among other people's frames needs them unfolded.
 */
function hitsOf({ state, model, root, matches }) {
  return remember("hits", [root, matches], () => {
    const role = model.graph.role;
    const unfolds = root.unfolded !== null && matches !== null && matches.some((match, frame) => match && role?.[frame] === ROLE.foldable);
    return { hits: matches ? findHits(unfolds ? forwardRoot(model, null) : root, matches) : [], fold: state.fold && !unfolds };
  });
}

/** @param {Scene} scene */
function showSearch(scene) {
  const { state, model, matches } = scene;
  const input = /** @type {HTMLInputElement} */ (byId("search"));
  if (input.value !== state.search) input.value = state.search;
  const measures = [model.value, model.width, model.sides?.old.value ?? model.value];
  const [shown, drawn, before] = remember("matched", [model, matches], () => measures.map((measure) => (matches ? matchedAmount(model.graph, measure, matches) : 0)));
  const place = state.hit > 0 && drawn > 0 ? ` · ${state.hit} of ${formatNumber(hitsOf(scene).hits.length)}` : "";
  const result = shown > 0 ? formatShare(shown, model.value.total[0]) : before > 0 ? `Gone; was ${formatShare(before, measures[2].total[0])}` : "No match";
  byId("matched").textContent = matches ? result + place : "";
  for (const id of ["previous", "next"]) byId(id).toggleAttribute("disabled", drawn === 0);
}

/**
 * @param {Scene} scene
 * @param {number} direction -1 or 1.
 */
export function stepThroughMatches(scene, direction) {
  const { state, update } = scene;
  const { hits, fold } = hitsOf(scene);
  if (hits.length === 0) return;
  const index = (Math.max(state.hit - 1, direction > 0 ? -1 : 0) + direction + hits.length) % hits.length;
  update({ hit: index + 1, fold, zoom: pathOf(hits[index]), view: state.view === "tree" ? "tree" : "graph" });
}
