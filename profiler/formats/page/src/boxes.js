// The trees that views walk: from the roots of stacks, or from their leaves. A box's children are made
// when first asked for, since a reversed tree can have a hundred times the nodes of the stored one.

import { CATEGORY } from "./data.js";
import { outermostNodes } from "./model.js";

/** @typedef {import("./model.js").Model} Model */
/** @typedef {import("./model.js").Measure} Measure */

/**
 * @typedef {object} Box
 * @property {Model} model
 * @property {Box | null} parent
 * @property {number} frame
 * @property {number} width
 * @property {number} node In a forward tree, the stored node; otherwise -1.
 * @property {Merged | null} merged In a reversed tree, what it is made of.
 * @property {Box[] | null} children
 */

/**
 * Stacks that read alike from the leaf down to here.
 * @typedef {object} Merged
 * @property {number[]} starts The node at which each began.
 * @property {number[]} nodes The node that each has reached.
 * @property {"own" | "total"} part What each start contributes.
 * @property {boolean} begun False at the root and at a thread, whose children are the starts themselves.
 */

/**
 * @param {Model} model
 * @returns {Box}
 */
export function forwardRoot(model) {
  return forwardBox(model, null, 0);
}

/**
 * @param {Model} model
 * @param {number | null} focus The only frame whose callers are wanted, wherever it is in a stack.
 * @returns {Box}
 */
export function reversedRoot(model, focus) {
  const { graph } = model;
  const starts = focus === null ? [] : outermostNodes(graph, 0, (frame) => frame === focus);
  for (let node = 1; focus === null && node < graph.info.size; node++) {
    if (model.value.own[node] > 0 || (model.base && model.base.own[node] > 0)) starts.push(node);
  }
  return mergedBox(model, null, graph.frame[0], { starts, nodes: starts, part: focus === null ? "own" : "total", begun: false });
}

/**
 * @param {Model} model
 * @param {Box | null} parent
 * @param {number} node
 * @returns {Box}
 */
function forwardBox(model, parent, node) {
  return { model, parent, frame: model.graph.frame[node], width: model.width.total[node], node, merged: null, children: null };
}

/**
 * @param {Model} model
 * @param {Box | null} parent
 * @param {number} frame
 * @param {Merged} merged
 * @returns {Box}
 */
function mergedBox(model, parent, frame, merged) {
  const box = { model, parent, frame, width: 0, node: -1, merged, children: null };
  box.width = totalOf(box, model.width);
  return box;
}

/**
 * @param {Box} box
 * @param {Measure} measure
 * @returns {number}
 */
export function totalOf({ node, merged }, measure) {
  if (!merged) return measure.total[node];
  const values = measure[merged.part];
  let sum = 0;
  for (const start of merged.starts) sum += values[start];
  return sum;
}

/**
 * What was spent in the frame itself. In a reversed tree, only the first frame of each path has any.
 * @param {Box} box
 * @param {Measure} measure
 * @returns {number}
 */
export function selfOf({ node, merged }, measure) {
  if (!merged) return measure.own[node];
  const isFirst = merged.begun && merged.starts[0] === merged.nodes[0];
  return isFirst ? merged.starts.reduce((sum, start) => sum + measure.own[start], 0) : 0;
}

/**
 * The shares of a box's samples that were compiled, interpreted, C1-compiled and inlined.
 * @param {Box} box
 * @returns {number[]}
 */
export function tiersOf(box) {
  const { graph, count } = box.model;
  const { starts, nodes, part } = box.merged ?? { starts: [box.node], nodes: [box.node], part: "total" };
  const shares = [1, 0, 0, 0];
  const whole = totalOf(box, count);
  for (let index = 0; whole > 0 && index < nodes.length; index++) {
    for (let tier = 0; tier < 3; tier++) {
      const share = (graph.tiers[nodes[index] * 3 + tier] * count[part][starts[index]]) / whole;
      shares[tier + 1] += share;
      shares[0] -= share;
    }
  }
  return shares;
}

/**
 * @param {Box} box
 * @returns {Box[]} In alphabetical order; in a reversed tree, whose first row has thousands, the widest first.
 */
export function childrenOf(box) {
  if (box.children) return box.children;
  if (box.merged) return (box.children = callersOf(box, box.merged));
  const { end } = box.model.graph;
  box.children = [];
  for (let node = box.node + 1; node < end[box.node]; node = end[node]) box.children.push(forwardBox(box.model, box, node));
  return box.children;
}

/**
 * @param {Box} box
 * @param {Merged} merged
 * @returns {Box[]}
 */
function callersOf(box, { starts, nodes, part, begun }) {
  const { parent, frame, category, names } = box.model.graph;
  const isThread = (/** @type {number} */ node) => parent[node] === 0 && category[frame[node]] === CATEGORY.thread;
  /** @type {Map<number, Merged>} */
  const groups = new Map();
  let top = 1;
  for (let index = 0; index < starts.length; index++) {
    let node = begun ? parent[nodes[index]] : starts[index];
    if (!box.parent) {
      // Threads stay at the root. Starts are in order, so the top of each stack is never before the last.
      while (box.model.graph.end[top] <= node) top = box.model.graph.end[top];
      if (isThread(top)) node = top;
    } else if (node === 0 || isThread(node)) {
      continue;
    }
    let group = groups.get(frame[node]);
    if (!group) groups.set(frame[node], (group = { starts: [], nodes: [], part, begun: !isThread(node) }));
    group.starts.push(starts[index]);
    group.nodes.push(node);
  }
  const boxes = Array.from(groups, ([caller, group]) => mergedBox(box.model, box, caller, group));
  return boxes.sort((left, right) => right.width - left.width || (names[left.frame] < names[right.frame] ? -1 : 1));
}

/**
 * The boxes from the root down to this one.
 * @param {Box} box
 * @returns {Box[]}
 */
export function ancestry(box) {
  const boxes = [];
  for (let step = /** @type {Box | null} */ (box); step; step = step.parent) boxes.push(step);
  return boxes.reverse();
}

/**
 * Names a box by its frames, which holds whatever the range or the measure.
 * @param {Box} box
 * @returns {string}
 */
export function pathOf(box) {
  return ancestry(box).slice(1).map((step) => step.frame.toString(36)).join(".");
}

/**
 * The box of a path or, if that is gone, the last one on the way.
 * @param {Box} root
 * @param {string} path
 * @returns {Box}
 */
export function followPath(root, path) {
  let box = root;
  for (const step of path ? path.split(".") : []) {
    const frame = parseInt(step, 36);
    const child = childrenOf(box).find((candidate) => candidate.frame === frame && candidate.width > 0);
    if (!child) break;
    box = child;
  }
  return box;
}
