// The filters by time, thread and label.

/** @typedef {import("./data.js").StoredProfile} StoredProfile */
/** @typedef {import("./data.js").Graph} Graph */

/**
 * `null` lets all pass.
 * @typedef {object} Filter
 * @property {[number, number] | null} range Milliseconds, the end excluded.
 * @property {Uint8Array | null} threads A flag for each of an entry's numbers, as is the next.
 * @property {Uint8Array | null} contexts
 */

/**
 * The milliseconds between an entry's samples. Those of a waiting thread are stored as one, with the time of the first.
 * @param {StoredProfile} profile
 * @param {Graph} graph
 * @param {number} entry
 * @returns {number}
 */
export function strideOf({ threads }, { info, entries }, entry) {
  const thread = info.event === "wall" && entries && entries.thread[entry] > 0 ? threads?.[entries.thread[entry] - 1] : undefined;
  // A virtual thread's sample stands for other threads, rather than for later moments.
  return thread && (thread[1] !== 0 || thread[2] === null) ? info.interval / 1e6 : 0;
}

/**
 * @param {number} start
 * @param {number} count
 * @param {number} stride
 * @param {number} from
 * @param {number} to Excluded.
 * @returns {number} How many of an entry's samples lie between the two times.
 */
export function samplesWithin(start, count, stride, from, to) {
  if (stride === 0) return start >= from && start < to ? count : 0;
  return Math.min(Math.max(Math.ceil((to - start) / stride), 0), count) - Math.min(Math.max(Math.ceil((from - start) / stride), 0), count);
}

/**
 * @param {StoredProfile} profile
 * @param {Graph} graph
 * @param {Filter} filter
 * @param {(entry: number, share: number) => void} visit Gets each entry that passes, and the share of it that does.
 */
export function forEachEntry(profile, graph, { range, threads, contexts }, visit) {
  if (!graph.entries) return;
  const { millis, thread, context, own } = graph.entries;
  const to = range && range[1] < profile.durationMillis ? range[1] : Infinity;
  for (let entry = 0; entry < millis.length; entry++) {
    if ((threads && !threads[thread[entry]]) || (contexts && !contexts[context[entry]])) continue;
    const count = own.count[entry] || 1;
    const share = range ? samplesWithin(millis[entry], count, strideOf(profile, graph, entry), range[0], to) / count : 1;
    if (share > 0) visit(entry, share);
  }
}

/**
 * @param {StoredProfile} profile
 * @param {Graph} graph
 * @param {Filter} filter
 * @returns {import("./data.js").Amounts} Those of the graph itself, if nothing is filtered.
 */
export function filteredAmounts(profile, graph, filter) {
  const entries = graph.entries;
  if (!entries || !(filter.range || filter.threads || filter.contexts)) return graph.own;
  const own = { count: new Float64Array(graph.info.size), weight: new Float64Array(graph.info.size) };
  forEachEntry(profile, graph, filter, (entry, share) => {
    own.count[entries.node[entry]] += entries.own.count[entry] * share;
    own.weight[entries.node[entry]] += entries.own.weight[entry] * share;
  });
  return own;
}
