// Which frames match a search, how much they cover, and where.

import { childrenOf, isRun } from "./boxes.js";
import { ROLE } from "./data.js";
import { outermostNodes } from "./model.js";

/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {import("./data.js").Graph} Graph */

/**
 * The text matches as it stands, as a pasted name must, and as a regular expression. Lower case matches either case.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
export function matcherOf(text) {
  const patterns = [text.replace(/[^\w\s]/g, "\\$&"), text].flatMap((source) => {
    try {
      return [new RegExp(source, text === text.toLowerCase() ? "i" : "")];
    } catch {
      return [];
    }
  });
  return (name) => patterns.some((pattern) => pattern.test(name));
}

/**
 * @param {Graph} graph
 * @param {string} text
 * @returns {Uint8Array | null} A flag per frame.
 */
export function matchFrames({ names }, text) {
  const isMatch = matcherOf(text);
  return text ? Uint8Array.from(names, (name, frame) => Number(frame < names.length - 1 && isMatch(name))) : null;
}

/**
 * For each node, whether its stack has a match.
 * @param {Graph} graph
 * @param {Uint8Array} matches
 * @returns {Uint8Array}
 */
export function matchStacks(graph, matches) {
  const stacks = new Uint8Array(graph.info.size);
  for (const node of outermostNodes(graph, [0], (frame) => matches[frame] > 0)) stacks.fill(1, node, graph.end[node]);
  return stacks;
}

/**
 * The amount of the stacks that have a match. Each counts once, however many it has.
 * @param {Graph} graph
 * @param {import("./model.js").Measure} measure
 * @param {Uint8Array} matches
 * @returns {number}
 */
export function matchedAmount(graph, measure, matches) {
  return outermostNodes(graph, [0], (frame) => matches[frame] > 0).reduce((sum, node) => sum + measure.total[node], 0);
}

/**
 * @param {Box} box
 * @param {Uint8Array} matches
 * @returns {boolean} Whether a frame that is folded into it matches.
 */
export function hidesMatch(box, matches) {
  const { graph, width } = box.model;
  const isHiddenMatch = (/** @type {number} */ node) => graph.role?.[graph.frame[node]] === ROLE.foldable && width.total[node] > 0;
  return isRun(box) && outermostNodes(graph, box.nodes, (frame) => matches[frame] > 0 || graph.role?.[frame] !== ROLE.foldable).some(isHiddenMatch);
}

/**
 * The outermost boxes that match, widest first.
 * @param {Box} root
 * @param {Uint8Array} matches
 * @returns {Box[]}
 */
export function findHits(root, matches) {
  const { graph } = root.model;
  const leadsToMatch = new Uint8Array(graph.info.size);
  for (const match of outermostNodes(graph, [0], (frame) => matches[frame] > 0)) {
    for (let node = match; node >= 0 && !leadsToMatch[node]; node = graph.parent[node]) leadsToMatch[node] = 1;
  }
  // A tree of callers is too large to search whole, so only boxes that could be seen are opened.
  const isWorthOpening = (/** @type {Box} */ box) => (box.leaves ? box.width > root.width / 2000 : box.nodes.some((node) => leadsToMatch[node]));
  const [hits, pending] = [/** @type {Box[]} */ ([]), [root]];
  for (let box = pending.pop(); box; box = pending.pop()) {
    if (matches[box.frame] && box.width > 0) hits.push(box);
    else if (isWorthOpening(box)) for (const child of childrenOf(box)) pending.push(child);
  }
  return hits.sort((left, right) => right.width - left.width);
}
