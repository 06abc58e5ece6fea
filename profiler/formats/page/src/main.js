// Wires the page together: a change of state makes a scene, and the scene is shown.

import { showControls, stepThroughMatches } from "./controls.js";
import { byId } from "./dom.js";
import { leaveFlame, showFlame } from "./flame.js";
import { showHeatmap } from "./heatmap.js";
import { handleKey } from "./keys.js";
import { buildScene } from "./scene.js";
import { openingState, stateFromUrl, stateToUrl } from "./state.js";
import { showTable } from "./table.js";
import { hideTooltip } from "./tooltip.js";
import { showTree } from "./tree.js";

/** What a profile with no events is shown as. */
const NO_GRAPH = { event: "counter", name: "", engine: "", unit: "total", interval: 0, lost: 0, decimals: 0, size: 1 };
const NO_NODES = { names: [], category: "", frame: "", rise: "", tiers: "_", own: { factor: 1, count: "_" } };

/** @type {import("./data.js").StoredProfile} */
const storedProfile = JSON.parse(byId("pyrite-profile").textContent ?? "");
if (storedProfile.graphs.length === 0) storedProfile.graphs.push({ ...NO_GRAPH, ...NO_NODES });
const opening = openingState(storedProfile);
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** @type {import("./scene.js").Scene} */
let shown;

/** @param {import("./state.js").State} state */
function show(state) {
  const dark = state.theme ? state.theme === "dark" : systemIsDark.matches;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  shown = buildScene(storedProfile, state, dark, changeState);
  hideTooltip();
  showControls(shown);
  showHeatmap(shown);

  const isEmpty = shown.root.width === 0;
  byId("empty").hidden = !isEmpty;
  byId("empty").textContent = state.range || state.hide ? "No samples are left by the filters." : "There are no samples.";
  for (const view of ["graph", "tree", "table"]) byId(view).hidden = isEmpty || view !== state.view;
  if (state.view === "graph" && !isEmpty) showFlame(shown);
  else leaveFlame();
  if (state.view === "tree") showTree(shown);
  if (state.view === "table") showTable(shown);
}

/**
 * @param {Partial<import("./state.js").State>} change
 * @param {boolean} isStep Whether the browser's Back should undo it.
 */
function changeState(change, isStep = true) {
  const before = shown.state;
  const after = { ...before, ...change };
  // Paths are made of an event's frames, in the order of one tree.
  const stale = after.event !== before.event ? { zoom: "", focus: "", hide: "" } : after.reverse !== before.reverse ? { zoom: "", focus: "" } : {};
  show({ ...after, ...stale, ...change });
  stateToUrl(shown.state, opening, isStep);
}

byId("title").textContent = storedProfile.title;
byId("theme").addEventListener("click", () => changeState({ theme: shown.dark ? "light" : "dark" }, false));
byId("help").addEventListener("click", () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal());
byId("search").addEventListener("input", () => changeState({ search: /** @type {HTMLInputElement} */ (byId("search")).value }, false));
byId("previous").addEventListener("click", () => stepThroughMatches(shown, -1));
byId("next").addEventListener("click", () => stepThroughMatches(shown, 1));
addEventListener("keydown", (event) => handleKey(shown, event));
addEventListener("popstate", () => show(stateFromUrl(opening)));
addEventListener("resize", () => show(shown.state));
systemIsDark.addEventListener("change", () => show(shown.state));
show(stateFromUrl(opening));
