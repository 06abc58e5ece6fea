// The timeline's numbers: a lane for each thread or pool, with what it was doing in each slice of time.

import { STATE_PAINTS } from "./colors.js";
import { decodeColumn } from "./data.js";
import { samplesWithin, strideOf } from "./entries.js";
import { threadName } from "./names.js";
import { remember } from "./scene.js";
import { matchStacks, matcherOf } from "./search.js";
import { setOf } from "./state.js";

/** @typedef {import("./scene.js").Scene} Scene */

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} from Its first thread.
 * @property {number} to The one past its last.
 * @property {"thread" | "member" | "pool" | "open pool"} kind
 * @property {Slices} [slices]
 * @typedef {{millis: number, amounts: Float64Array, full: number}} Slices An amount for each state of each slice; `full` fills a lane.
 * @typedef {{start: number, end: number, tag: string}} Interval In milliseconds.
 */

const SMALLEST_POOL = 3;

/**
 * @param {import("./data.js").StoredProfile} profile
 * @returns {Map<number, Interval[]>} By an entry's number for the thread. The collector's pauses have 0.
 */
export function intervalsOf({ intervals }) {
  return remember("intervals", [], () => {
    const byThread = new Map();
    if (!intervals) return byThread;
    const [start, length, thread, tag] = [intervals.start, intervals.length, intervals.thread, intervals.tag].map(decodeColumn);
    start.forEach((micros, index) => {
      if (!byThread.has(thread[index])) byThread.set(thread[index], []);
      byThread.get(thread[index]).push({ start: micros / 1000, end: (micros + length[index]) / 1000, tag: intervals.tags[tag[index]] });
    });
    return byThread;
  });
}

/**
 * @param {Scene} scene
 * @returns {{starts: Int32Array, order: Int32Array}} The entries by thread: those of thread n are from `starts[n + 1]` on.
 */
function entriesByThread({ profile, model }) {
  return remember("by thread", [model.graph], () => {
    const thread = model.graph.entries?.thread ?? [];
    const [starts, order] = [new Int32Array((profile.threads?.length ?? 0) + 2), new Int32Array(thread.length)];
    for (const number of thread) starts[number + 1]++;
    for (let index = 1; index < starts.length; index++) starts[index] += starts[index - 1];
    const next = starts.slice();
    for (let entry = 0; entry < thread.length; entry++) order[next[thread[entry]]++] = entry;
    return { starts, order };
  });
}

/**
 * Those that have samples of the event, and match the search for threads.
 * @param {Scene} scene
 * @returns {Lane[]}
 */
export function lanesOf(scene) {
  const { profile, state } = scene;
  const [threads, { starts }, opened, isMatch] = [profile.threads ?? [], entriesByThread(scene), setOf(state.pools), matcherOf(state.thread)];
  /** @type {Lane[]} */
  const lanes = [];
  for (let from = 0, to = 0; from < threads.length; from = to) {
    /** @type {Lane[]} */
    const members = [];
    for (; to < threads.length && threads[to][3] === threads[from][3]; to++) {
      const name = threadName(profile, to);
      if (starts[to + 2] > starts[to + 1] && isMatch(name)) members.push({ name, from: to, to: to + 1, kind: "thread" });
    }
    const isPool = members.length >= SMALLEST_POOL;
    if (isPool) lanes.push({ name: `${threads[from][3] || "unnamed"} (${members.length})`, from, to, kind: opened.has(from) ? "open pool" : "pool" });
    for (const member of !isPool || opened.has(from) ? members : []) lanes.push(isPool ? { ...member, kind: "member" } : member);
  }
  return lanes;
}

/**
 * During a search, a lane holds only the samples that match.
 * @param {Scene} scene
 * @param {Lane} lane
 * @param {number} most Slices.
 * @returns {Slices}
 */
export function slicesOf(scene, lane, most) {
  if (lane.slices) return lane.slices;
  const { profile, state, model, matches, filter, duration } = scene;
  const { info } = model.graph;
  const entries = /** @type {import("./data.js").Entries} */ (model.graph.entries);
  const isTime = info.event === "cpu" || info.event === "wall";
  // A whole number of intervals, or a steady thread would look striped.
  const grain = Math.max(entries.tickMillis, isTime ? info.interval / 1e6 : 0);
  const millis = Math.ceil(duration / most / grain) * grain;
  const last = Math.ceil(duration / millis) - 1;
  const amounts = new Float64Array((last + 1) * STATE_PAINTS.length);
  const stacks = matches && remember("matched stacks", [matches], () => matchStacks(model.graph, matches));
  const [{ starts, order }, isMatch] = [entriesByThread(scene), matcherOf(state.thread)];
  for (let thread = lane.from; thread < lane.to; thread++) {
    for (const entry of isMatch(threadName(profile, thread)) ? order.subarray(starts[thread + 1], starts[thread + 2]) : []) {
      if ((stacks && !stacks[entries.node[entry]]) || (filter.contexts && !filter.contexts[entries.context[entry]])) continue;
      const start = entries.millis[entry];
      const count = entries.own.count[entry] || 1;
      const stride = strideOf(profile, model.graph, entry);
      const end = Math.min(Math.floor((start + (count - 1) * stride) / millis), last);
      for (let slice = Math.min(Math.floor(start / millis), last); slice <= end; slice++) {
        const within = stride === 0 ? count : samplesWithin(start, count, stride, slice * millis, slice === end ? Infinity : (slice + 1) * millis);
        amounts[slice * STATE_PAINTS.length + entries.state[entry]] += (entries.own.weight[entry] * within) / count;
      }
    }
  }
  const sums = Float64Array.from({ length: last + 1 }, (_, slice) => sliceOf(amounts, slice).reduce((sum, amount) => sum + amount));
  // One thread's lane is full when it has been at it the whole time. Any other is scaled to its own peak.
  const [oneThread, peak] = [isTime ? millis * 1e6 : 0, sums.reduce((top, sum) => Math.max(top, sum))];
  return (lane.slices = { millis, amounts, full: isTime && lane.to - lane.from === 1 ? oneThread : Math.max(oneThread, peak) });
}

/**
 * @param {Float64Array} amounts
 * @param {number} slice
 * @returns {Float64Array} By state.
 */
export function sliceOf(amounts, slice) {
  return amounts.subarray(slice * STATE_PAINTS.length, (slice + 1) * STATE_PAINTS.length);
}
