// The numbers behind every view: an event's samples, within the chosen range and less the hidden stacks.

import { sumUp } from "./data.js";

/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./data.js").Amounts} Amounts */

/**
 * A number per node: of the stacks that end there, and of all that pass through.
 * @typedef {{own: Float64Array, total: Float64Array}} Measure
 */

/**
 * @typedef {object} Model
 * @property {Graph} graph
 * @property {string} unit Of `value` and `base`.
 * @property {Measure} count
 * @property {Measure} weight
 * @property {Measure} value The count or the weight.
 * @property {Measure | null} base The same, of the baseline.
 * @property {Measure} width The value or the baseline's.
 */

/**
 * @param {Graph} graph
 * @param {[number, number] | null} range Milliseconds, the end excluded.
 * @returns {Amounts} A copy.
 */
export function amountsInRange(graph, range) {
  const timeline = graph.timeline;
  if (!timeline || !range) return { count: graph.own.count.slice(), weight: graph.own.weight.slice() };
  const own = { count: new Float64Array(graph.info.size), weight: new Float64Array(graph.info.size) };
  for (let entry = 0; entry < timeline.tick.length; entry++) {
    const millis = timeline.tick[entry] * timeline.tickMillis;
    if (millis < range[0] || millis >= range[1]) continue;
    own.count[timeline.node[entry]] += timeline.own.count[entry];
    own.weight[timeline.node[entry]] += timeline.own.weight[entry];
  }
  return own;
}

/**
 * @param {Graph} graph
 * @param {Amounts} own
 * @param {Amounts | null} baseOwn
 * @param {{total: boolean, baseline: boolean, normalize: boolean}} choices
 * @returns {Model}
 */
export function buildModel(graph, own, baseOwn, choices) {
  const measure = (/** @type {Float64Array} */ values) => ({ own: values, total: sumUp(graph.parent, values) });
  const count = measure(own.count);
  const weight = measure(own.weight);
  const total = choices.total && hasWeights(graph);
  const value = total ? weight : count;
  let base = baseOwn && measure(total ? baseOwn.weight : baseOwn.count);
  if (base && choices.normalize && base.total[0] > 0) {
    const scale = value.total[0] / base.total[0];
    base = measure(base.own.map((amount) => amount * scale));
  }
  const width = base && choices.baseline ? base : value;
  return { graph, unit: total ? graph.info.unit : "samples", count, weight, value, base, width };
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
 * Sums a measure by frame over a subtree. A recursive frame's total counts each stack once.
 * @param {Graph} graph
 * @param {Measure} measure
 * @param {number} root
 * @returns {Measure} Indexed by frame.
 */
export function sumByFrame(graph, measure, root) {
  const own = new Float64Array(graph.names.length);
  const total = new Float64Array(graph.names.length);
  const countedUntil = new Int32Array(graph.names.length);
  for (let node = Math.max(root, 1); node < graph.end[root]; node++) {
    const frame = graph.frame[node];
    own[frame] += measure.own[node];
    if (node >= countedUntil[frame]) {
      total[frame] += measure.total[node];
      countedUntil[frame] = graph.end[node];
    }
  }
  return { own, total };
}

/**
 * The nodes of a subtree whose frame is wanted, and that have no such caller in it.
 * @param {Graph} graph
 * @param {number} root
 * @param {(frame: number) => boolean} isWanted
 * @returns {number[]}
 */
export function outermostNodes(graph, root, isWanted) {
  const nodes = [];
  for (let node = root; node < graph.end[root]; ) {
    const wanted = isWanted(graph.frame[node]);
    if (wanted) nodes.push(node);
    node = wanted ? graph.end[node] : node + 1;
  }
  return nodes;
}
