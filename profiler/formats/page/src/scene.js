// From the user's choices to all that the views need. Each step is kept until its own inputs change.

import { foldedFrames, followPath, forwardRoot, pathOf, reversedRoot } from "./boxes.js";
import { ROLE, decodeGraph } from "./data.js";
import { filteredAmounts } from "./entries.js";
import { buildModel, outermostNodes } from "./model.js";
import { siteOf, threadName } from "./names.js";
import { matchFrames, matcherOf } from "./search.js";
import { rangeOf, setOf, toggled } from "./state.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./data.js").StoredProfile} StoredProfile */
/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./boxes.js").Box} Box */

/**
 * @typedef {object} Scene
 * @property {StoredProfile} profile
 * @property {State} state
 * @property {import("./entries.js").Filter} filter
 * @property {number} duration Milliseconds that hold every sample; 0 if they have no times.
 * @property {import("./model.js").Model} model
 * @property {Box} root
 * @property {Box} zoom
 * @property {number} focus The frame of the view `method`.
 * @property {Uint8Array | null} matches
 * @property {boolean} dark
 * @property {(change: Partial<State>, isStep?: boolean) => void} update
 */

/** @type {Map<string, {inputs: unknown[], value: unknown}>} */
const remembered = new Map();

/**
 * @template T
 * @param {string} name
 * @param {unknown[]} inputs
 * @param {() => T} compute
 * @returns {T}
 */
export function remember(name, inputs, compute) {
  let entry = remembered.get(name);
  if (!entry?.inputs.every((input, index) => input === inputs[index])) {
    entry = { inputs, value: compute() };
    remembered.set(name, entry);
  }
  return /** @type {T} */ (entry.value);
}

/**
 * @param {StoredProfile} profile It has a graph at least.
 * @param {State} wish It may ask for a view that the event does not have.
 * @param {boolean} dark
 * @param {Scene["update"]} update
 * @returns {Scene}
 */
export function buildScene(profile, wish, dark, update) {
  const stored = profile.graphs[wish.event] ?? profile.graphs[0];
  const graph = remember(`graph ${profile.graphs.indexOf(stored)}`, [], () => decodeGraph(stored));
  const view = ["holders", "ages"].includes(wish.view) && wish.view !== ownViewOf(graph) ? "graph" : wish.view;
  const state = { ...wish, view, reverse: wish.reverse && (view === "graph" || view === "tree") };
  const { tickMillis, millis } = graph.entries ?? { tickMillis: 0, millis: [] };
  const filter = {
    range: tickMillis > 0 ? rangeOf(state.range) : null,
    threads: remember("threads", [state.rows, state.thread], () => chosenThreads(profile, state)),
    contexts: remember("contexts", [state.label], () => chosenContexts(profile, state.label)),
  };
  const inputs = [graph, state.range, filter.threads, filter.contexts, state.hide, state.total, state.side, state.normalize];
  const model = remember("model", inputs, () => filteredModel(graph, filteredAmounts(profile, graph, filter), state));
  const root = remember("root", [model, state.reverse, state.fold, state.open], () => (state.reverse ? reversedRoot(model) : forwardRoot(model, state.fold ? setOf(state.open) : null)));
  const zoom = followPath(root, state.zoom);
  const chosen = parseInt(state.focus, 36);
  const focus = view !== "method" || (chosen >= 0 && chosen < graph.names.length - 1) ? chosen : hottestFrame(zoom);
  const matches = remember("matches", [graph, state.search], () => matchFrames(graph, state.search));
  const duration = tickMillis > 0 ? Math.max(profile.durationMillis, (millis.at(-1) ?? 0) + tickMillis) : 0;
  return { profile, state, filter, duration, model, root, zoom, focus, matches, dark, update };
}

/**
 * @param {Graph} graph
 * @returns {string} The view that only this event has, if any.
 */
export function ownViewOf({ info }) {
  return info.event === "holders" ? "holders" : (info.timeline ?? info.samples)?.age ? "ages" : "";
}

/**
 * @param {StoredProfile} profile
 * @param {State} state
 * @returns {Uint8Array | null}
 */
function chosenThreads(profile, state) {
  const [rows, isMatch] = [rangeOf(state.rows), matcherOf(state.thread)];
  if (!profile.threads || !(rows || state.thread)) return null;
  const isChosen = (/** @type {number} */ index) => (!rows || (index >= rows[0] && index < rows[1])) && isMatch(threadName(profile, index));
  return Uint8Array.from({ length: profile.threads.length + 1 }, (_, number) => Number(number > 0 && isChosen(number - 1)));
}

/**
 * @param {StoredProfile} profile
 * @param {string} label
 * @returns {Uint8Array | null}
 */
function chosenContexts({ contexts }, label) {
  return contexts && label ? Uint8Array.from([[], ...contexts], (labels) => Number(labels.some((pair) => pair.join("=") === label))) : null;
}

/**
 * @param {Graph} graph
 * @param {import("./data.js").Amounts} own
 * @param {State} state
 * @returns {import("./model.js").Model}
 */
function filteredModel(graph, own, state) {
  const hidden = setOf(state.hide);
  if (hidden.size === 0) return buildModel(graph, own, graph.base, state);
  const nodes = outermostNodes(graph, [0], (frame) => hidden.has(frame));
  const without = (/** @type {Float64Array} */ values) => nodes.reduce((rest, node) => rest.fill(0, node, graph.end[node]), values.slice());
  const [left, base] = [own, graph.base].map((amounts) => amounts && { count: without(amounts.count), weight: without(amounts.weight) });
  return buildModel(graph, left ?? own, base, state);
}

/**
 * @param {Box} zoom
 * @returns {number} The user's method that has the most, with the libraries that it calls.
 */
function hottestFrame({ model: { graph, width }, nodes }) {
  const sums = new Float64Array(graph.names.length);
  for (const root of nodes) {
    for (let leaf = root; leaf < graph.end[root]; leaf++) if (width.own[leaf] > 0) sums[siteOf(graph, leaf)] += width.own[leaf];
  }
  const rank = (/** @type {number} */ frame) => sums[frame] + (sums[frame] > 0 && graph.role?.[frame] === ROLE.own ? width.total[0] : 0);
  return sums.reduce((best, _, frame) => (rank(frame) > rank(best) ? frame : best), 0);
}

/**
 * Unfolds a box that is folded, and zooms into it. In the view of a method, it turns to that box's frame.
 * @param {Scene} scene
 * @param {Box} box
 */
export function chooseBox({ state, update }, box) {
  if (state.view === "method") update({ focus: box.frame.toString(36) });
  else update({ zoom: pathOf(box), open: foldedFrames(box) > 0 ? toggled(state.open, box.frame) : state.open });
}

/**
 * @param {Scene} scene
 * @param {number} frame
 */
export function hideFrame({ state, model, update }, frame) {
  if (frame < model.graph.names.length - 1) update({ hide: toggled(state.hide, frame) });
}
