// Which frames match a search, how much they cover, and where.

import { childrenOf, pathOf } from "./boxes.js";
import { outermostNodes } from "./model.js";

/** @typedef {import("./boxes.js").Box} Box */

/**
 * Text that is not a regular expression is looked for as it is. Lower case matches either case.
 * @param {import("./data.js").Graph} graph
 * @param {string} text
 * @returns {Uint8Array | null} A flag per frame.
 */
export function matchFrames(graph, text) {
  if (!text) return null;
  const flags = text === text.toLowerCase() ? "i" : "";
  let pattern;
  try {
    pattern = new RegExp(text, flags);
  } catch {
    pattern = new RegExp(text.replace(/[^\w\s]/g, "\\$&"), flags);
  }
  const matches = new Uint8Array(graph.names.length);
  for (let frame = 0; frame < matches.length - 1; frame++) matches[frame] = Number(pattern.test(graph.names[frame]));
  return matches;
}

/**
 * For each node, whether its stack has a match.
 * @param {import("./data.js").Graph} graph
 * @param {Uint8Array} matches
 * @returns {Uint8Array}
 */
export function matchStacks(graph, matches) {
  const stacks = new Uint8Array(graph.info.size);
  for (const node of outermostNodes(graph, 0, (frame) => matches[frame] > 0)) stacks.fill(1, node, graph.end[node]);
  return stacks;
}

/**
 * The width of the root's stacks that have a match. Each counts once, however many it has.
 * @param {Box} root
 * @param {Uint8Array} matches
 * @returns {number}
 */
export function matchedWidth({ model, merged }, matches) {
  const stacks = matchStacks(model.graph, matches);
  if (merged) return merged.starts.reduce((sum, start) => sum + stacks[start] * model.width[merged.part][start], 0);
  return model.width.own.reduce((sum, own, node) => sum + stacks[node] * own, 0);
}

/**
 * The outermost boxes that match, widest first, each as a way to get its path.
 * @param {Box} root
 * @param {Uint8Array} matches
 * @returns {(() => string)[]}
 */
export function findHits(root, matches) {
  const { graph, width } = root.model;
  if (!root.merged) {
    const nodes = outermostNodes(graph, 0, (frame) => matches[frame] > 0).filter((node) => width.total[node] > 0);
    return nodes.sort((left, right) => width.total[right] - width.total[left]).map((node) => () => {
      const frames = [];
      for (let step = node; step > 0; step = graph.parent[step]) frames.push(graph.frame[step].toString(36));
      return frames.reverse().join(".");
    });
  }
  // A reversed tree is too large to search whole, so only boxes that could be seen are opened.
  const hits = [];
  const pending = [root];
  for (let box = pending.pop(); box; box = pending.pop()) {
    if (matches[box.frame] && box.width > 0) hits.push(box);
    else if (box.width > root.width / 2000) for (const child of childrenOf(box)) pending.push(child);
  }
  return hits.sort((left, right) => right.width - left.width).map((box) => () => pathOf(box));
}
