// The keyboard.

import { pathOf } from "./boxes.js";
import { stepThroughMatches, viewsOf } from "./controls.js";
import { byId } from "./dom.js";
import { copyText } from "./export.js";
import { boxInHand, moveInFlame } from "./flame.js";
import { chooseBox, hideFrame } from "./scene.js";
import { NO_FILTERS } from "./state.js";

/** @typedef {import("./scene.js").Scene} Scene */

/** The keys for the range begin with this part of the time. */
const FIRST_RANGE = 1 / 10;

/**
 * @param {Scene} scene
 * @param {KeyboardEvent} event
 */
export function handleKey(scene, event) {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const hasModifier = event.ctrlKey || event.metaKey;
  const isInField = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (byId("keys").hasAttribute("open")) return;
  if (hasModifier ? event.key === "f" : event.key === "/" && !isInField) {
    search.focus();
    search.select();
  } else if (event.target === search && event.key === "Enter") {
    stepThroughMatches(scene, event.shiftKey ? -1 : 1);
  } else if (isInField) {
    if (event.key !== "Escape") return;
    scene.update({ [/** @type {HTMLElement} */ (event.target).id]: "" });
    focusView(scene);
  } else {
    const action = hasModifier || event.altKey ? undefined : actionOf(scene, event);
    if (!action) return;
    action();
  }
  event.preventDefault();
}

/**
 * Gives the keyboard to the present view: to its first row, if it has rows.
 * @param {Scene} scene
 */
export function focusView({ state }) {
  const pane = byId(state.view === "method" ? "graph" : state.view);
  /** @type {HTMLElement} */ (pane.hidden ? byId("empty") : pane.querySelector("tr[tabindex]") ?? pane).focus({ preventScroll: true });
}

/**
 * @param {Scene} scene
 * @returns {number} That of the box or row that the keyboard or the pointer is on, or else the view's own.
 */
function frameInHand({ state, zoom, focus }) {
  const row = document.activeElement?.closest("[data-frame]") ?? document.querySelector("[data-frame]:hover");
  return row instanceof HTMLElement ? Number(row.dataset.frame) : boxInHand()?.frame ?? (state.view === "method" ? focus : zoom.frame);
}

/**
 * @param {Scene} scene
 * @param {number} shift In its own lengths.
 * @param {number} stretch
 */
function changeRange({ filter, duration, model, state, update }, shift, stretch) {
  const tick = model.graph.entries?.tickMillis;
  if (!tick) return;
  const [from, to] = filter.range ?? [0, duration * FIRST_RANGE];
  const length = Math.max(Math.round(((to - from) * (filter.range ? stretch : 1)) / tick), 1) * tick;
  const start = Math.max(0, from + (filter.range ? shift * length : 0));
  if (start < duration) update({ range: `${start}-${start + length}`, time: state.time || "heatmap" }, !filter.range);
}

/**
 * @param {Scene} scene
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function actionOf(scene, event) {
  const { state, model, zoom, update } = scene;
  const [box, frame] = [boxInHand(), frameInHand(scene)];
  if (event.key.startsWith("Arrow")) {
    if (state.view === "summary") return undefined;
    return () => {
      focusView(scene);
      moveInFlame(event.key);
    };
  }
  if (event.key === "Enter") return box && (event.target === byId("graph") || event.target === document.body) ? () => chooseBox(scene, box) : undefined;
  const view = viewsOf(scene)[Number(event.key) - 1];
  // The view of a method opens on the frame in hand.
  if (view) return () => update(view[2].view === "method" ? { ...view[2], focus: frame.toString(36) } : view[2]);
  /** @type {Record<string, () => void>} */
  const actions = {
    0: () => update({ zoom: "" }),
    backspace: () => update({ zoom: pathOf(zoom.parent ?? zoom) }),
    escape: () => update(state.search ? { search: "" } : state.zoom ? { zoom: "" } : { ...NO_FILTERS, open: "" }),
    n: () => stepThroughMatches(scene, event.shiftKey ? -1 : 1),
    i: () => update({ down: !state.down }),
    r: () => update({ reverse: !state.reverse, down: !state.reverse }),
    t: () => update({ view: state.view === "tree" ? "graph" : "tree" }),
    e: () => update({ event: (state.event + 1) % scene.profile.graphs.length || 0 }),
    m: () => update({ total: !state.total }),
    f: () => update({ fold: !state.fold }),
    l: () => update({ time: { "": "threads", threads: "heatmap" }[state.time] ?? "" }),
    h: () => hideFrame(scene, frame),
    c: () => (event.shiftKey ? byId("copy").click() : copyText(model.graph.names[frame], "the name")),
    s: () => byId("save").click(),
    d: () => byId("theme").click(),
    "[": () => changeRange(scene, -1, 1),
    "]": () => changeRange(scene, 1, 1),
    "{": () => changeRange(scene, 0, 0.5),
    "}": () => changeRange(scene, 0, 2),
    "?": () => byId("help").click(),
  };
  return actions[event.key.toLowerCase()];
}
