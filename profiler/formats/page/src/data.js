// Decodes the data that the writer embeds. docs/page.md specifies it.

/**
 * @typedef {{factor: number, count: string, weight?: string}} StoredAmounts
 * @typedef {{tickMillis?: number, size: number, node: string, own: StoredAmounts} & Partial<Record<"step" | "thread" | "context" | "age" | "state", string>>} StoredEntries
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
 * @property {string} [role]
 * @property {string} frame
 * @property {string} [line]
 * @property {string} rise
 * @property {string} tiers
 * @property {StoredAmounts} own
 * @property {StoredAmounts} [base]
 * @property {StoredEntries} [timeline]
 * @property {StoredEntries} [samples]
 */

/**
 * The parts of docs/summary.md that the page shows.
 * @typedef {{application: string, pid: number, host: string, jdk: string, cores: number, startMillis: number, durationMillis: number, coresUsed: number | null, hasOnlyLeaks: boolean}} Recorded
 * @typedef {{packages: string[], source: string}} OwnCode
 * @typedef {{name: string, line: number, total: number, self: number, mostly: {name: string, share: number} | null, bytesPerSecond: number | null}} HotMethod
 * @typedef {{unit: string, amount: number, samples: number, margin: number, outside: number, methods: HotMethod[]}} Section
 * @typedef {{text: string, next: string, event: number | null, frame: string | null}} Finding
 * @typedef {{recorded: Recorded, own: OwnCode, split: Record<string, number | null> | null, findings: Finding[], events: Section[], memory: Record<string, number> | null}} Summary
 * @typedef {{name: string, verdict: string, total: number[], noise: number}} Change
 * @typedef {{recorded: Recorded, baseline: Recorded, baselineName: string, own: OwnCode, sameTotal: boolean, sigmas: number, events: {unit: string, amount: number[], changes: Change[]}[]}} Comparison
 */

/**
 * @typedef {object} StoredProfile
 * @property {string} title
 * @property {boolean} hasOwnTitle
 * @property {number} startMillis
 * @property {number} durationMillis
 * @property {string} view
 * @property {boolean} reverse
 * @property {boolean} inverted
 * @property {boolean} total
 * @property {number} minWidth
 * @property {string} search
 * @property {Summary} [summary]
 * @property {Comparison} [comparison]
 * @property {[name: string, osId: number, javaId: number | null, pool: string][]} [threads]
 * @property {[key: string, value: string][][]} [contexts]
 * @property {Record<"start" | "length" | "thread" | "tag", string> & {tags: string[]}} [intervals]
 * @property {StoredGraph[]} graphs
 */

/**
 * @typedef {{count: Float64Array, weight: Float64Array}} Amounts
 * @typedef {object} Entries Samples with what the tree does not tell. A thread, context or age is stored plus one.
 * @property {number} tickMillis 0 if they have no times.
 * @property {Float64Array} millis
 * @property {Float64Array} node
 * @property {Float64Array} thread
 * @property {Float64Array} context
 * @property {Float64Array} age
 * @property {Float64Array} state
 * @property {Amounts} own
 */

/**
 * One event's call tree. Nodes are numbered depth first, so a node's descendants follow it, up to `end`.
 * Siblings that differ in their line or tier have the same frame.
 * @typedef {object} Graph
 * @property {StoredGraph} info
 * @property {string[]} names The root's name is the last.
 * @property {Uint8Array} category Per name.
 * @property {Uint8Array | null} role Per name, if it is known whose code is whose.
 * @property {Float64Array} inexact Per name, or empty: 1 if its code was compiled without exact tables.
 * @property {Int32Array} frame Per node, an index into `names`.
 * @property {Float64Array} line Per node from 1, or empty.
 * @property {Int32Array} parent
 * @property {Int32Array} end
 * @property {Int32Array} depth
 * @property {Float32Array} tiers Three per node: the shares of interpreted, C1 and inlined samples.
 * @property {Amounts} own
 * @property {Amounts | null} base
 * @property {Entries | null} entries
 */

export const CATEGORY = { java: 0, native: 1, cpp: 2, kernel: 3, marker: 4, thread: 5, class: 6, outside: 7, root: 8 };
export const ROLE = { foldable: 0, own: 1, landmark: 2 };

/**
 * @param {string} text
 * @returns {Float64Array}
 */
export function decodeColumn(text) {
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
 * @param {StoredEntries} stored
 * @param {number} scale
 * @returns {Entries}
 */
function decodeEntries(stored, scale) {
  const texts = [stored.step, stored.node, stored.thread, stored.context, stored.age, stored.state];
  const [millis, node, thread, context, age, state] = texts.map((text) => (text ? decodeColumn(text) : new Float64Array(stored.size)));
  const tickMillis = stored.tickMillis ?? 0;
  for (let index = 0, time = 0; index < millis.length; index++) millis[index] = time += millis[index] * tickMillis;
  return { tickMillis, millis, node, thread, context, age, state, own: decodeAmounts(stored.own, scale) };
}

/**
 * @param {StoredGraph} info
 * @returns {Graph}
 */
export function decodeGraph(info) {
  const names = info.names.concat("all");
  const category = new Uint8Array(names.length).fill(CATEGORY.root);
  category.set(decodeColumn(info.category));
  const role = info.role ? new Uint8Array(names.length).fill(ROLE.landmark) : null;
  role?.set(decodeColumn(info.role ?? ""));
  const frame = new Int32Array(info.size).fill(names.length - 1, 0, 1);
  frame.set(decodeColumn(info.frame), 1);

  const rise = decodeColumn(info.rise);
  const parent = new Int32Array(info.size).fill(-1, 0, 1);
  const end = new Int32Array(info.size).fill(info.size);
  const depth = new Int32Array(info.size);
  for (let node = 1; node < info.size; node++) {
    let caller = node - 1;
    for (let left = rise[node - 1]; left > 0; left--) {
      end[caller] = node;
      caller = parent[caller];
    }
    parent[node] = caller;
    depth[node] = depth[caller] + 1;
  }

  const scale = 10 ** info.decimals;
  const own = decodeAmounts(info.own, scale);
  const tiers = decodeTiers(info.tiers, sumUp(parent, own.count), scale);
  const base = info.base ? decodeAmounts(info.base, scale) : null;
  const stored = info.timeline ?? info.samples;
  const entries = stored ? decodeEntries(stored, scale) : null;
  const [inexact, line] = [decodeColumn(info.inexact ?? ""), decodeColumn(info.line ?? "")];
  return { info, names, category, role, inexact, frame, line, parent, end, depth, tiers, own, base, entries };
}
