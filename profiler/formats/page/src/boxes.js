// The trees that views walk: towards callees, or towards callers. A box joins the stored nodes that read alike.
// Its children are made when first asked for, since a tree of callers can have a hundred times the stored nodes.

import { CATEGORY, ROLE } from "./data.js";
import { outermostNodes } from "./model.js";

/** @typedef {import("./model.js").Model} Model */
/** @typedef {import("./model.js").Measure} Measure */

/**
 * @typedef {object} Box
 * @property {Model} model
 * @property {Box | null} parent
 * @property {number} frame
 * @property {number} width
 * @property {number[]} nodes
 * @property {number[] | null} leaves In a tree of callers: for each node, where the stack that has reached it ends.
 * @property {Set<number> | null} unfolded In a folded tree: the first frames of the runs that stay open.
 * @property {number} folded The most frames that a stack has inside the box, after its own. Known with the children.
 * @property {Box[] | null} children
 */

/**
 * @param {Pick<Box, "model" | "unfolded">} tree
 * @param {Box | null} parent
 * @param {number} frame
 * @param {number[]} nodes
 * @param {number[] | null} leaves
 * @returns {Box}
 */
function newBox({ model, unfolded }, parent, frame, nodes, leaves) {
  const box = { model, parent, frame, width: 0, nodes, leaves, unfolded, folded: 0, children: null };
  box.width = totalOf(box, model.width);
  return box;
}

/**
 * @param {Model} model
 * @param {Set<number> | null} unfolded
 * @returns {Box}
 */
export function forwardRoot(model, unfolded) {
  return newBox({ model, unfolded: model.graph.role && unfolded }, null, model.graph.frame[0], [0], null);
}

/**
 * @param {Model} model
 * @returns {Box} Its children are the leaves, under their threads if there are any.
 */
export function reversedRoot(model) {
  const leaves = [];
  for (let node = 1; node < model.graph.info.size; node++) if (hasSamples(model, node)) leaves.push(node);
  return newBox({ model, unfolded: null }, null, model.graph.frame[0], leaves, leaves);
}

/**
 * With recursion each stack counts once: for the callees of its outermost call, and the callers of its innermost.
 * @param {Box} zoom
 * @param {number} focus
 * @returns {{callers: Box, callees: Box}}
 */
export function methodRoots({ model, nodes: roots }, focus) {
  const { frame, parent, end, info } = model.graph;
  const outermost = outermostNodes(model.graph, roots, (candidate) => candidate === focus);
  const [innermost, nodes, leaves] = [new Int32Array(info.size), /** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
  for (const root of outermost) {
    for (let node = root; node < end[root]; node++) {
      innermost[node] = frame[node] === focus ? node : innermost[parent[node]];
      if (!hasSamples(model, node)) continue;
      nodes.push(innermost[node]);
      leaves.push(node);
    }
  }
  const tree = { model, unfolded: null };
  return { callers: newBox(tree, null, focus, nodes, leaves), callees: newBox(tree, null, focus, outermost, null) };
}

/**
 * @param {Model} model
 * @param {number} node
 * @returns {boolean}
 */
function hasSamples({ width, sides }, node) {
  return width.own[node] > 0 || (sides !== null && sides.old.value.own[node] + sides.new.value.own[node] > 0);
}

/**
 * @param {Box} box
 * @param {Measure} measure
 * @returns {number}
 */
export function totalOf({ nodes, leaves }, measure) {
  const values = leaves ? measure.own : measure.total;
  let sum = 0;
  for (const node of leaves ?? nodes) sum += values[node];
  return sum;
}

/**
 * What was spent in the frame itself, and in those that are folded into it.
 * @param {Box} box
 * @param {Measure} measure
 * @returns {number}
 */
export function selfOf(box, measure) {
  if (foldedFrames(box) > 0) return childrenOf(box).reduce((rest, child) => rest - totalOf(child, measure), totalOf(box, measure));
  if (box.leaves && isAboveLeaves(box)) return 0;
  return box.nodes.reduce((sum, node, index) => sum + (!box.leaves || box.leaves[index] === node ? measure.own[node] : 0), 0);
}

/**
 * The shares of a box's samples that were compiled, interpreted, C1-compiled and inlined.
 * @param {Box} box
 * @returns {number[]}
 */
export function tiersOf(box) {
  const { graph, count } = box.model;
  const [shares, whole] = [[1, 0, 0, 0], totalOf(box, count)];
  for (let index = 0; whole > 0 && index < box.nodes.length; index++) {
    const node = box.nodes[index];
    const part = (box.leaves ? count.own[box.leaves[index]] : count.total[node]) / whole;
    for (let tier = 0; tier < 3; tier++) {
      shares[tier + 1] += graph.tiers[node * 3 + tier] * part;
      shares[0] -= graph.tiers[node * 3 + tier] * part;
    }
  }
  return shares;
}

/**
 * @param {number[]} values The baseline's and the new one.
 * @param {number[]} counts Their samples.
 * @param {number} sigmas
 * @returns {boolean} Whether sampling does not explain their difference.
 */
export function isBeyondNoise([before, now], counts, sigmas) {
  const variance = before ** 2 / (counts[0] || 1) + now ** 2 / (counts[1] || 1);
  return Math.abs(now - before) > sigmas * Math.sqrt(variance);
}

/**
 * @param {Box} box
 * @param {number} sigmas
 * @returns {number} From -1, for a frame that is gone, to 1, for a new one; 0 within the noise.
 */
export function significantChange(box, sigmas) {
  const sides = box.model.sides ? [box.model.sides.old, box.model.sides.new] : [];
  const [before, now] = sides.map((side) => totalOf(box, side.value));
  return isBeyondNoise([before, now], sides.map((side) => totalOf(box, side.count)), sigmas) ? (now - before) / Math.max(now, before) : 0;
}

/**
 * @param {Box} box
 * @returns {boolean} Whether it begins a run of other people's frames, and takes them in.
 */
export function isRun({ model, parent, frame, unfolded }) {
  const role = model.graph.role;
  return role !== null && parent !== null && role[frame] === ROLE.foldable && role[parent.frame] !== ROLE.foldable && unfolded?.has(frame) === false;
}

/**
 * @param {Box} box
 * @returns {number}
 */
export function foldedFrames(box) {
  if (isRun(box)) childrenOf(box);
  return box.folded;
}

/**
 * @param {Box} box
 * @returns {Box[]} Callees in alphabetical order; callers, of which a row may have thousands, the widest first.
 */
export function childrenOf(box) {
  if (box.children) return box.children;
  const { names } = box.model.graph;
  box.children = box.leaves ? callersOf(box, box.leaves) : calleesOf(box);
  return box.children.sort((left, right) => (box.leaves && right.width - left.width) || (names[left.frame] < names[right.frame] ? -1 : 1));
}

/**
 * @param {Box} box
 * @returns {Box[]}
 */
function calleesOf(box) {
  const { graph, width } = box.model;
  const { end, frame, depth } = graph;
  const role = isRun(box) ? graph.role : null;
  /** @type {Map<number, number[]>} */
  const groups = new Map();
  for (const caller of box.nodes) {
    for (let node = caller + 1; node < end[caller]; ) {
      if (role?.[frame[node]] === ROLE.foldable) {
        if (width.total[node] > 0) box.folded = Math.max(box.folded, depth[node] - depth[caller]);
        node++;
      } else {
        const group = groups.get(frame[node]);
        if (group) group.push(node);
        else groups.set(frame[node], [node]);
        node = end[node];
      }
    }
  }
  return Array.from(groups, ([callee, nodes]) => newBox(box, box, callee, nodes, null));
}

/**
 * @param {Box} box Of a tree of callers.
 * @returns {boolean} Whether it is the root or a thread, whose children are the leaves.
 */
function isAboveLeaves({ model, parent, frame }) {
  const { category } = model.graph;
  return category[frame] === CATEGORY.root || (category[frame] === CATEGORY.thread && parent !== null && category[parent.frame] === CATEGORY.root);
}

/**
 * @param {Box} box
 * @param {number[]} leaves
 * @returns {Box[]}
 */
function callersOf(box, leaves) {
  const { parent, frame, category, end } = box.model.graph;
  const isThread = (/** @type {number} */ node) => parent[node] === 0 && category[frame[node]] === CATEGORY.thread;
  const [isRoot, isAbove] = [category[box.frame] === CATEGORY.root, isAboveLeaves(box)];
  /** @type {Map<number, [number[], number[]]>} */
  const groups = new Map();
  for (let index = 0, top = 1; index < leaves.length; index++) {
    let node = isAbove ? leaves[index] : parent[box.nodes[index]];
    if (isRoot) {
      // Threads stay at the root. Leaves are in order, so the top of each stack is never before the last.
      while (end[top] <= node) top = end[top];
      if (isThread(top)) node = top;
    } else if (node <= 0 || isThread(node)) {
      continue;
    }
    let group = groups.get(frame[node]);
    if (!group) groups.set(frame[node], (group = [[], []]));
    group[0].push(node);
    group[1].push(leaves[index]);
  }
  return Array.from(groups, ([caller, group]) => newBox(box, box, caller, ...group));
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
 * Names a box by its frames, which holds whatever the filters or the measure.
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
