// What the user has chosen, and its spelling in the URL's fragment.

/**
 * @typedef {object} State
 * @property {number} event An index into the graphs.
 * @property {string} view One of `PANES`.
 * @property {boolean} reverse
 * @property {boolean} down Whether the graph hangs from the top.
 * @property {boolean} total
 * @property {string} zoom A box's path.
 * @property {string} focus The frame of the view `method`.
 * @property {string} search
 * @property {number} hit The match that was stepped to, from 1.
 * @property {boolean} fold Whether runs of other people's frames are one box each.
 * @property {string} open The first frames of the runs that are unfolded all the same, joined by `_`.
 * @property {string} hide The frames whose stacks are left out, joined by `_`.
 * @property {string} time What shows the samples over time: `heatmap`, `threads`, or empty for nothing.
 * @property {string} pools The first threads of the pools that are shown thread by thread, joined by `_`.
 * @property {string} range Two times in milliseconds, joined by `-`.
 * @property {string} rows The first thread that counts and the one past the last, joined by `-`.
 * @property {string} thread A search for the threads that count.
 * @property {string} label The label that samples must have, as `key=value`.
 * @property {string} sort A column of the table, after `-` if ascending.
 * @property {string} side Of a comparison: `baseline`, `new` or `both`.
 * @property {boolean} normalize Whether the baseline is scaled to the same total.
 * @property {string} theme `light`, `dark`, or empty for the system's.
 */

export const PANES = ["graph", "tree", "table", "method", "summary", "holders", "ages"];
/** @type {Partial<State>} */
export const NO_FILTERS = { hide: "", range: "", rows: "", thread: "", label: "" };

/**
 * @param {import("./data.js").StoredProfile} profile
 * @returns {State}
 */
export function openingState(profile) {
  return {
    event: 0,
    view: profile.view === "tree" ? "tree" : "graph",
    reverse: profile.reverse,
    down: profile.reverse !== profile.inverted,
    total: profile.total,
    zoom: "",
    focus: "",
    search: profile.search,
    hit: 0,
    fold: true,
    open: "",
    hide: "",
    time: profile.view === "heatmap" ? "heatmap" : "",
    pools: "",
    range: "",
    rows: "",
    thread: "",
    label: "",
    sort: "",
    side: "both",
    normalize: profile.comparison?.sameTotal ?? false,
    theme: "",
  };
}

/**
 * @param {State} opening
 * @returns {State}
 */
export function stateFromUrl(opening) {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(opening).map(([key, usual]) => {
    const text = given.get(key);
    if (text === null) return [key, usual];
    return [key, typeof usual === "string" ? text : typeof usual === "number" ? Number(text) : text === "true"];
  });
  const state = /** @type {State} */ (Object.fromEntries(entries));
  return PANES.includes(state.view) ? state : { ...state, view: opening.view };
}

/**
 * @param {State} state
 * @param {State} opening
 * @param {boolean} isStep Whether the browser's Back should undo it.
 */
export function stateToUrl(state, opening, isStep) {
  const changed = Object.entries(state).filter(([key, value]) => value !== opening[/** @type {keyof State} */ (key)]);
  const fragment = `#${new URLSearchParams(changed.map(([key, value]) => [key, String(value)]))}`;
  if (fragment === (location.hash || "#")) return;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", fragment);
  } catch {
    // A sandboxed frame, as in a CI server's report, may not touch its address.
  }
}

/**
 * @param {string} text A state's `range` or `rows`.
 * @returns {[number, number] | null}
 */
export function rangeOf(text) {
  const [from, to] = text.split("-").map(Number);
  return from < to ? [from, to] : null;
}

/**
 * @param {string} text A state's `open`, `hide` or `pools`.
 * @returns {Set<number>}
 */
export function setOf(text) {
  return new Set(text.split("_").map((item) => parseInt(item, 36)).filter((number) => number >= 0));
}

/**
 * @param {string} text As for `setOf`.
 * @param {number} item
 * @returns {string} With the item if it was absent, and else without.
 */
export function toggled(text, item) {
  const items = setOf(text);
  if (!items.delete(item)) items.add(item);
  return Array.from(items, (number) => number.toString(36)).join("_");
}
