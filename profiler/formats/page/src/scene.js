// From the user's choices to all that the views need. Each step is kept until its own inputs change.

import { followPath, forwardRoot, pathOf, reversedRoot } from "./boxes.js";
import { decodeGraph } from "./data.js";
import { amountsInRange, buildModel } from "./model.js";
import { matchFrames } from "./search.js";
import { rangeOf } from "./state.js";

/** @typedef {import("./state.js").State} State */

/**
 * @typedef {object} Scene
 * @property {import("./data.js").StoredProfile} profile
 * @property {State} state
 * @property {import("./model.js").Model} model
 * @property {import("./boxes.js").Box} root
 * @property {import("./boxes.js").Box} zoom
 * @property {number | null} focus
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
 * @param {import("./data.js").StoredProfile} profile It has a graph at least.
 * @param {State} state
 * @param {boolean} dark
 * @param {Scene["update"]} update
 * @returns {Scene}
 */
export function buildScene(profile, state, dark, update) {
  const stored = profile.graphs[state.event] ?? profile.graphs[0];
  const graph = remember(`graph ${profile.graphs.indexOf(stored)}`, [], () => decodeGraph(stored));
  const inputs = [graph, state.range, state.hide, state.total, state.baseline, state.normalize];
  const model = remember("model", inputs, () => filteredModel(graph, state));
  const focus = state.reverse && graph.names[parseInt(state.focus, 36)] !== undefined ? parseInt(state.focus, 36) : null;
  const root = remember("root", [model, state.reverse, focus], () => (state.reverse ? reversedRoot(model, focus) : forwardRoot(model)));
  const matches = remember("matches", [graph, state.search], () => matchFrames(graph, state.search));
  return { profile, state, model, root, zoom: followPath(root, state.zoom), focus, matches, dark, update };
}

/**
 * @param {import("./data.js").Graph} graph
 * @param {State} state
 * @returns {import("./model.js").Model}
 */
function filteredModel(graph, state) {
  const own = amountsInRange(graph, rangeOf(state));
  const base = graph.base && { count: graph.base.count.slice(), weight: graph.base.weight.slice() };
  const whole = buildModel(graph, own, base, state);
  if (!state.hide) return whole;
  const boxes = state.hide.split("_").flatMap((entry) => {
    const box = followPath(entry[0] === "r" ? reversedRoot(whole, null) : forwardRoot(whole), entry.slice(1));
    return box.parent && pathOf(box) === entry.slice(1) ? [box] : [];
  });
  for (const values of [own.count, own.weight, ...(base ? [base.count, base.weight] : [])]) {
    for (const { node, merged } of boxes) {
      if (merged) merged.starts.forEach((start) => (values[start] = 0));
      else values.fill(0, node, graph.end[node]);
    }
  }
  return buildModel(graph, own, base, state);
}

/**
 * Zooms into a box or, if asked, hides its stacks.
 * @param {Scene} scene
 * @param {import("./boxes.js").Box} box
 * @param {boolean} hide
 */
export function chooseBox(scene, box, hide) {
  if (!hide) {
    scene.update({ zoom: pathOf(box) });
  } else if (box.parent && scene.focus === null) {
    const entry = (scene.state.reverse ? "r" : "f") + pathOf(box);
    scene.update({ hide: scene.state.hide ? `${scene.state.hide}_${entry}` : entry });
  }
}
