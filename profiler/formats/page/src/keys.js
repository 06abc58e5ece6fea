// The keyboard.

import { pathOf } from "./boxes.js";
import { VIEWS, stepThroughMatches } from "./controls.js";
import { byId } from "./dom.js";
import { boxInHand, moveInFlame } from "./flame.js";
import { moveRange } from "./heatmap.js";
import { chooseBox } from "./scene.js";

/** @typedef {import("./scene.js").Scene} Scene */

/**
 * @param {Scene} scene
 * @param {KeyboardEvent} event
 */
export function handleKey(scene, event) {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const hasModifier = event.ctrlKey || event.metaKey;
  if (byId("keys").hasAttribute("open")) return;
  if (hasModifier ? event.key === "f" : event.key === "/" && event.target !== search) {
    search.focus();
    search.select();
  } else if (event.target === search) {
    if (event.key === "Enter") stepThroughMatches(scene, event.shiftKey ? -1 : 1);
    else if (event.key === "Escape") scene.update({ search: "" }, false);
    else return;
    search.blur();
  } else {
    const action = hasModifier || event.altKey ? undefined : actionOf(scene, event);
    if (!action) return;
    action();
  }
  event.preventDefault();
}

/**
 * @param {Scene} scene
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function actionOf(scene, event) {
  const { state, zoom, update } = scene;
  const box = boxInHand();
  if (event.key.startsWith("Arrow")) {
    if (state.view !== "graph") return () => /** @type {HTMLElement | null} */ (byId(state.view).querySelector("tbody tr"))?.focus();
    return () => {
      byId("graph").focus();
      moveInFlame(event.key);
    };
  }
  if (event.key === "Enter") return box && !(event.target instanceof HTMLButtonElement) ? () => chooseBox(scene, box, false) : undefined;
  if (/^[1-5]$/.test(event.key)) return () => update(VIEWS[Number(event.key) - 1][1]);
  /** @type {Record<string, () => void>} */
  const actions = {
    0: () => update({ zoom: "" }),
    backspace: () => update({ zoom: pathOf(zoom.parent ?? zoom) }),
    escape: () => update(state.search ? { search: "" } : state.zoom ? { zoom: "" } : { focus: "", range: "", hide: "" }),
    n: () => stepThroughMatches(scene, event.shiftKey ? -1 : 1),
    i: () => update({ down: !state.down }),
    r: () => update({ reverse: !state.reverse && state.view !== "table", down: !state.reverse }),
    t: () => update({ view: state.view === "tree" ? "graph" : "tree" }),
    e: () => update({ event: (state.event + 1) % scene.profile.graphs.length || 0 }),
    m: () => update({ total: !state.total }),
    d: () => byId("theme").click(),
    c: () => box && navigator.clipboard?.writeText(scene.model.graph.names[box.frame]).catch(() => {}),
    "[": () => moveRange(-1),
    "]": () => moveRange(1),
    "?": () => byId("help").click(),
  };
  return actions[event.key.toLowerCase()];
}
