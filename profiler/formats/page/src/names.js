// Frames, threads and events as the page calls them.

import { CATEGORY, ROLE } from "./data.js";
import { element } from "./dom.js";

/** @typedef {import("./data.js").Graph} Graph */

/** @type {Record<string, string>} */
const EVENT_LABELS = {
  cpu: "CPU",
  wall: "Wall clock",
  alloc: "Allocations",
  live: "Live objects",
  lock: "Locks",
  holders: "Lock holders",
  nativemem: "Native memory",
  nativelock: "Native locks",
  trace: "Traced calls",
};

/**
 * @param {import("./data.js").StoredProfile} profile
 * @param {import("./data.js").StoredGraph} info
 * @returns {string}
 */
export function eventLabel(profile, { event, name }) {
  if (event === "nativemem" && (profile.summary ?? profile.comparison)?.recorded.hasOnlyLeaks) return "Native leaks";
  const isUsual = name === event || name === "itimer" || name === "ctimer";
  return (isUsual && EVENT_LABELS[event]) || name || "Samples";
}

/**
 * @param {string} name Of a Java frame or a class.
 * @returns {string}
 */
export function withoutPackage(name) {
  return name.replace(/^(?:[a-z_][\w$]*[./])+(?=[A-Z_$]|[\w$]+\.[^./]*$)/, "");
}

/**
 * @param {Graph} graph
 * @param {number} frame
 * @returns {string} The name without its package.
 */
export function shortName({ names, category }, frame) {
  return category[frame] === CATEGORY.java || category[frame] >= CATEGORY.class ? withoutPackage(names[frame]) : names[frame];
}

/**
 * @param {Graph} graph
 * @param {number} frame
 * @returns {(Node | string)[]} The name, with its package in a quieter colour, and the user's own in a stronger one.
 */
export function nameNodes(graph, frame) {
  const [name, short] = [graph.names[frame], shortName(graph, frame)];
  return [element("span", "package", name.slice(0, name.length - short.length)), graph.role?.[frame] === ROLE.own ? element("b", "", short) : short];
}

/**
 * @param {import("./data.js").StoredProfile} profile
 * @param {number} index
 * @returns {string}
 */
export function threadName(profile, index) {
  const [name, osId, javaId] = profile.threads?.[index] ?? ["", 0, null];
  return name || `${osId === 0 && javaId !== null ? "virtual thread" : "thread"} ${osId || javaId || ""}`;
}

/**
 * Finds the user's innermost frame of a stack, or else its innermost Java frame.
 * @param {Graph} graph
 * @param {number} leaf
 * @returns {number} A frame.
 */
export function siteOf({ parent, frame, role, category }, leaf) {
  let java = -1;
  for (let node = leaf; node > 0; node = parent[node]) {
    if (role?.[frame[node]] === ROLE.own) return frame[node];
    if (java < 0 && category[frame[node]] === CATEGORY.java) java = frame[node];
  }
  if (java >= 0) return java;
  while (parent[leaf] > 0) leaf = parent[leaf];
  return frame[leaf];
}
