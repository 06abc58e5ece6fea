// The numbers behind every view: an event's samples, as far as they pass the filters.

import { sumUp } from "./data.js";

/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./data.js").Amounts} Amounts */

/**
 * A number per node: of the stacks that end there, and of all that pass through.
 * @typedef {{own: Float64Array, total: Float64Array}} Measure
 * @typedef {{count: Measure, weight: Measure, value: Measure}} Side The value is the count or the weight.
 */

/**
 * @typedef {object} Model
 * @property {Graph} graph
 * @property {string} unit Of the values.
 * @property {Measure} count Of the side that is shown, as are the next two.
 * @property {Measure} weight
 * @property {Measure} value
 * @property {{old: Side, new: Side} | null} sides Of a comparison.
 * @property {Measure} width The value or, to show both sides, each stack's larger one.
 * @property {boolean} hasTiers Whether the graph's tiers hold for these samples.
 */

/**
 * @param {Graph} graph
 * @param {Amounts} own
 * @param {Amounts | null} baseOwn
 * @param {{total: boolean, side: string, normalize: boolean}} choices
 * @returns {Model}
 */
export function buildModel(graph, own, baseOwn, choices) {
  const total = choices.total && hasWeights(graph);
  const measure = (/** @type {Float64Array} */ values) => ({ own: values, total: sumUp(graph.parent, values) });
  const sideOf = (/** @type {Amounts} */ amounts) => {
    const [count, weight] = [measure(amounts.count), measure(amounts.weight)];
    return { count, weight, value: total ? weight : count };
  };
  const now = sideOf(own);
  const sides = baseOwn && { old: sideOf(baseOwn), new: now };
  if (sides && choices.normalize && sides.old.value.total[0] > 0) {
    const scale = now.value.total[0] / sides.old.value.total[0];
    sides.old.value = measure(sides.old.value.own.map((amount) => amount * scale));
  }
  const shown = sides && choices.side === "baseline" ? sides.old : now;
  const width = sides && choices.side === "both" ? measure(now.value.own.map((amount, node) => Math.max(amount, sides.old.value.own[node]))) : shown.value;
  // A very large page has one node for all the tiers of a call, and so knows them only for all its samples.
  const hasTiers = shown === now && (own === graph.own || graph.tiers.every((share) => share === 0 || share === 1));
  return { graph, unit: total ? graph.info.unit : "samples", ...shown, sides, width, hasTiers };
}

/**
 * Whether weights say anything that counts do not.
 * @param {Graph} graph
 * @returns {boolean}
 */
export function hasWeights({ info }) {
  return info.unit === "ns" || info.unit === "bytes" || info.own.factor !== 1;
}

/**
 * Sums a measure over subtrees, by a key of each node. With recursion, a total still counts each stack once.
 * @param {Graph} graph
 * @param {Measure} measure
 * @param {number[]} roots In order.
 * @param {(node: number) => number} keyOf Negative for a node that does not count.
 * @param {number} keys More than any key.
 * @returns {Measure} Indexed by key.
 */
export function sumBy({ end }, measure, roots, keyOf, keys) {
  const [own, total, countedUntil] = [new Float64Array(keys), new Float64Array(keys), new Int32Array(keys)];
  for (const root of roots) {
    for (let node = Math.max(root, 1); node < end[root]; node++) {
      const key = keyOf(node);
      if (key < 0) continue;
      own[key] += measure.own[node];
      if (node >= countedUntil[key]) {
        total[key] += measure.total[node];
        countedUntil[key] = end[node];
      }
    }
  }
  return { own, total };
}

/**
 * The nodes of subtrees whose frame is wanted, and that have no such caller there.
 * @param {Graph} graph
 * @param {number[]} roots
 * @param {(frame: number) => boolean} isWanted
 * @returns {number[]}
 */
export function outermostNodes(graph, roots, isWanted) {
  const nodes = [];
  for (const root of roots) {
    for (let node = root; node < graph.end[root]; ) {
      const wanted = isWanted(graph.frame[node]);
      if (wanted) nodes.push(node);
      node = wanted ? graph.end[node] : node + 1;
    }
  }
  return nodes;
}
