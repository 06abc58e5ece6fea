// Wires the page together: a change of state makes a scene, and the scene is shown.

import { showAges } from "./ages.js";
import { showControls, stepThroughMatches } from "./controls.js";
import { byId } from "./dom.js";
import { copyText, saveAsSvg, viewAsText } from "./export.js";
import { leaveFlame, showFlame } from "./flame.js";
import { showHeading } from "./heading.js";
import { showHeatmap } from "./heatmap.js";
import { showHolders } from "./holders.js";
import { focusView, handleKey } from "./keys.js";
import { showMethod } from "./method.js";
import { buildScene } from "./scene.js";
import { NO_FILTERS, PANES, openingState, stateFromUrl, stateToUrl } from "./state.js";
import { showSummary } from "./summary.js";
import { showTable } from "./table.js";
import { showTimeline } from "./timeline.js";
import { hideTooltip } from "./tooltip.js";
import { showTrail } from "./trail.js";
import { showTree } from "./tree.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./scene.js").Scene} Scene */

/** What a profile with no events is shown as. */
const NO_GRAPH = { event: "counter", name: "", engine: "", unit: "total", interval: 0, lost: 0, decimals: 0, size: 1 };
const NO_NODES = { names: [], category: "", frame: "", rise: "", tiers: "_", own: { factor: 1, count: "_" } };
/** @type {Record<string, (scene: Scene) => void>} */
const VIEWS_IN_TEXT = { tree: showTree, table: showTable, method: showMethod, summary: showSummary, holders: showHolders, ages: showAges };

/** @type {import("./data.js").StoredProfile} */
const storedProfile = JSON.parse(byId("pyrite-profile").textContent ?? "");
if (storedProfile.graphs.length === 0) storedProfile.graphs.push({ ...NO_GRAPH, ...NO_NODES });
const opening = openingState(storedProfile);
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** @type {Scene} */
let shown;

/** @param {State} wish */
function show(wish) {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const dark = wish.theme ? wish.theme === "dark" : systemIsDark.matches;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  shown = buildScene(storedProfile, wish, dark, changeState);
  hideTooltip();
  byId("status").textContent = "";
  showHeading(shown);
  showControls(shown);
  showTrail(shown);
  const time = shown.duration > 0 ? shown.state.time : "";
  byId("timeline").hidden = !time;
  showHeatmap(time === "heatmap" ? shown : null);
  showTimeline(time === "threads" ? shown : null);
  showView(shown);

  // What had the keyboard may have been replaced, or hidden.
  if (focused !== document.body && !focused.checkVisibility()) {
    const successor = focused.dataset.key && document.querySelector(`[data-key="${CSS.escape(focused.dataset.key)}"]`);
    if (successor instanceof HTMLElement && successor.checkVisibility()) successor.focus();
    else focusView(shown);
  }
}

/** @param {Scene} scene */
function showView(scene) {
  const { state, root } = scene;
  const view = root.width > 0 || state.view === "summary" ? state.view : "";
  const isFiltered = Object.keys(NO_FILTERS).some((key) => state[/** @type {keyof State} */ (key)]);
  byId("empty").hidden = view !== "";
  byId("empty").textContent = isFiltered ? "No samples are left by the filters." : "There are no samples.";
  const isDrawn = view === "graph" || view === "method";
  for (const pane of PANES) byId(pane).hidden = pane === "graph" ? !isDrawn : pane !== view;
  VIEWS_IN_TEXT[view]?.(scene);
  if (isDrawn) showFlame(scene);
  else leaveFlame();
}

/**
 * @param {Partial<State>} change
 * @param {boolean} isStep Whether the browser's Back should undo it.
 */
function changeState(change, isStep = true) {
  const before = shown.state;
  const after = { ...before, ...change };
  const differs = (/** @type {(keyof State)[]} */ ...keys) => keys.some((key) => after[key] !== before[key]);
  // Frames are numbered by event, and a path is one of a certain tree.
  const stale = { ...(differs("event") && { focus: "", hide: "", open: "" }), ...(differs("event", "reverse", "fold") && { zoom: "" }) };
  show({ ...after, ...stale, hit: differs("theme") ? before.hit : 0, ...change });
  stateToUrl(shown.state, opening, isStep);
}

byId("theme").addEventListener("click", () => changeState({ theme: shown.dark ? "light" : "dark" }, false));
byId("help").addEventListener("click", () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal());
byId("copy").addEventListener("click", () => copyText(viewAsText(shown), "the view"));
byId("save").addEventListener("click", () => saveAsSvg(shown));
for (const field of /** @type {const} */ (["search", "thread", "label"])) {
  // All that is typed into a field is one step.
  const isStep = () => field === "label" || shown.state[field] === "" || shown.state.hit > 0;
  byId(field).addEventListener("input", () => changeState({ [field]: /** @type {HTMLInputElement} */ (byId(field)).value }, isStep()));
}
byId("previous").addEventListener("click", () => stepThroughMatches(shown, -1));
byId("next").addEventListener("click", () => stepThroughMatches(shown, 1));
addEventListener("keydown", (event) => handleKey(shown, event));
addEventListener("popstate", () => {
  const state = stateFromUrl(opening);
  show({ ...state, theme: shown.state.theme || state.theme });
  stateToUrl(shown.state, opening, false);
});
addEventListener("resize", () => show(shown.state));
systemIsDark.addEventListener("change", () => show(shown.state));
show(stateFromUrl(opening));
