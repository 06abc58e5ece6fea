// What the user has chosen, and its spelling in the URL's fragment.

/**
 * @typedef {object} State
 * @property {number} event An index into the graphs.
 * @property {string} view `graph`, `tree` or `table`.
 * @property {boolean} reverse
 * @property {boolean} down Whether the graph hangs from the top.
 * @property {boolean} total
 * @property {string} zoom A box's path.
 * @property {string} focus The frame whose callers a reversed view is limited to.
 * @property {string} search
 * @property {string} hide Paths, each after `f` or `r` for its tree, joined by `_`.
 * @property {string} range Two times in milliseconds, joined by `-`.
 * @property {string} sort A column of the table, after `-` if ascending.
 * @property {boolean} baseline Whether widths are the baseline's.
 * @property {boolean} normalize Whether the baseline is scaled to the same total.
 * @property {string} theme `light`, `dark`, or empty for the system's.
 */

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
    hide: "",
    range: "",
    sort: "",
    baseline: false,
    normalize: false,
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
  return ["graph", "tree", "table"].includes(state.view) ? state : { ...state, view: opening.view };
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
 * @param {State} state
 * @returns {[number, number] | null}
 */
export function rangeOf(state) {
  const [from, to] = state.range.split("-").map(Number);
  return from < to ? [from, to] : null;
}
