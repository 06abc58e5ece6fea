// Decodes the data that the writer embeds. docs/outputs.md specifies it.

/**
 * @typedef {{factor: number, count: string, weight?: string}} StoredAmounts
 * @typedef {{tickMillis: number, size: number, step: string, node: string, own: StoredAmounts}} StoredTimeline
 * @typedef {object} StoredGraph
 * @property {string} event
 * @property {string} name
 * @property {string} engine
 * @property {string} unit
 * @property {number} interval
 * @property {number} lost
 * @property {number} decimals
 * @property {number} size
 * @property {string[]} names
 * @property {string} category
 * @property {string} [inexact]
 * @property {string} frame
 * @property {string} rise
 * @property {string} tiers
 * @property {StoredAmounts} own
 * @property {StoredAmounts} [base]
 * @property {StoredTimeline} [timeline]
 */

/**
 * @typedef {object} StoredProfile
 * @property {string} title
 * @property {number} startMillis
 * @property {number} durationMillis
 * @property {string} view
 * @property {boolean} reverse
 * @property {boolean} inverted
 * @property {boolean} total
 * @property {number} minWidth
 * @property {string} search
 * @property {StoredGraph[]} graphs
 */

/**
 * @typedef {{count: Float64Array, weight: Float64Array}} Amounts
 * @typedef {{tickMillis: number, tick: Float64Array, node: Float64Array, own: Amounts}} Timeline
 */

/**
 * One event's call tree. Nodes are numbered depth first, so a node's descendants follow it, up to `end`.
 * @typedef {object} Graph
 * @property {StoredGraph} info
 * @property {string[]} names The root's name is the last.
 * @property {Uint8Array} category Per name.
 * @property {Float64Array} inexact Per name, or empty: 1 if its code was compiled without exact tables.
 * @property {Int32Array} frame Per node, an index into `names`.
 * @property {Int32Array} parent
 * @property {Int32Array} end
 * @property {Float32Array} tiers Three per node: the shares of interpreted, C1 and inlined samples.
 * @property {Amounts} own
 * @property {Amounts | null} base
 * @property {Timeline | null} timeline
 */

export const CATEGORY = { java: 0, native: 1, cpp: 2, kernel: 3, marker: 4, thread: 5, class: 6, outside: 7, root: 8 };

/**
 * @param {string} text
 * @returns {Float64Array}
 */
function decodeColumn(text) {
  const numbers = new Float64Array(text.length);
  let length = 0;
  let number = 0;
  let scale = 1;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code >= 95) {
      numbers[length++] = number + (code - 95) * scale;
      number = 0;
      scale = 1;
    } else {
      number += (code === 48 ? 29 : code - 63) * scale;
      scale *= 32;
    }
  }
  return numbers.subarray(0, length);
}

/**
 * @param {StoredAmounts} stored
 * @param {number} scale
 * @returns {Amounts}
 */
function decodeAmounts(stored, scale) {
  const count = decodeColumn(stored.count);
  const weight = stored.weight === undefined ? count.slice() : decodeColumn(stored.weight);
  const factor = stored.weight === undefined ? stored.factor : 1;
  for (let index = 0; index < count.length; index++) {
    count[index] /= scale;
    weight[index] *= factor / scale;
  }
  return { count, weight };
}

/**
 * Adds to each node's value those of its descendants.
 * @param {Int32Array} parent
 * @param {Float64Array} own
 * @returns {Float64Array}
 */
export function sumUp(parent, own) {
  const total = own.slice();
  for (let node = total.length - 1; node > 0; node--) total[parent[node]] += total[node];
  return total;
}

/**
 * @param {string} text
 * @param {Float64Array} totals
 * @param {number} scale
 * @returns {Float32Array}
 */
function decodeTiers(text, totals, scale) {
  const numbers = decodeColumn(text);
  const shares = new Float32Array(totals.length * 3);
  for (let node = 0, at = 0; node < totals.length; node++) {
    const code = numbers[at++];
    if (code === 4) {
      for (let tier = 0; tier < 3; tier++) shares[node * 3 + tier] = numbers[at++] / scale / totals[node];
    } else if (code > 0) {
      shares[node * 3 + code - 1] = 1;
    }
  }
  return shares;
}

/**
 * @param {StoredTimeline} stored
 * @param {number} scale
 * @returns {Timeline}
 */
function decodeTimeline(stored, scale) {
  const tick = decodeColumn(stored.step);
  for (let index = 1; index < tick.length; index++) tick[index] += tick[index - 1];
  return { tickMillis: stored.tickMillis, tick, node: decodeColumn(stored.node), own: decodeAmounts(stored.own, scale) };
}

/**
 * @param {StoredGraph} info
 * @returns {Graph}
 */
export function decodeGraph(info) {
  const names = info.names.concat("all");
  const category = new Uint8Array(names.length).fill(CATEGORY.root);
  category.set(decodeColumn(info.category));
  const frame = new Int32Array(info.size).fill(names.length - 1, 0, 1);
  frame.set(decodeColumn(info.frame), 1);

  const rise = decodeColumn(info.rise);
  const parent = new Int32Array(info.size).fill(-1, 0, 1);
  const end = new Int32Array(info.size).fill(info.size);
  for (let node = 1; node < info.size; node++) {
    let caller = node - 1;
    for (let left = rise[node - 1]; left > 0; left--) {
      end[caller] = node;
      caller = parent[caller];
    }
    parent[node] = caller;
  }

  const scale = 10 ** info.decimals;
  const own = decodeAmounts(info.own, scale);
  const tiers = decodeTiers(info.tiers, sumUp(parent, own.count), scale);
  const base = info.base ? decodeAmounts(info.base, scale) : null;
  const timeline = info.timeline ? decodeTimeline(info.timeline, scale) : null;
  return { info, names, category, inexact: decodeColumn(info.inexact ?? ""), frame, parent, end, tiers, own, base, timeline };
}
