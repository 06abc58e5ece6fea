// The title, and the facts beside it.

import { byId, element } from "./dom.js";
import { eventLabel } from "./names.js";
import { remember } from "./scene.js";
import { changeClass } from "./tooltip.js";
import { formatAmount, formatChange, formatMoment, formatNumber, formatShare } from "./units.js";

/** @type {Record<string, string>} */
const SELECTIONS = { "Live objects": "only objects that were still alive", "Native leaks": "only blocks that were never freed" };

/**
 * @param {import("./data.js").Recorded | undefined} recorded
 * @returns {string}
 */
function processOf(recorded) {
  return recorded ? [recorded.application, recorded.pid ? `pid ${recorded.pid}` : "", recorded.host && `on ${recorded.host}`].filter(Boolean).join(", ") : "";
}

/** @param {import("./scene.js").Scene} scene */
export function showHeading({ profile, state, model }) {
  const { info, own } = model.graph;
  const recorded = (profile.summary ?? profile.comparison)?.recorded;
  const [label, process] = [eventLabel(profile, info), processOf(recorded)];
  document.title = byId("title").textContent = profile.hasOwnTitle || !process ? profile.title : `${label} of ${process}`;

  const samples = remember("samples", [own], () => own.count.reduce((total, value) => total + value, 0));
  const fact = (/** @type {string} */ value, /** @type {string} */ after, className = "") => element("li", className, element("b", "", value), after);
  const how = [info.interval > 1 ? `every ${formatAmount(info.interval, info.unit)}` : "", info.engine ? `by ${info.engine}` : ""];
  const facts = info.name ? [fact(label, ` ${how.join(" ")}`)] : [];
  if (label in SELECTIONS) facts.push(fact(SELECTIONS[label], ""));
  if (profile.hasOwnTitle && process) facts.push(fact("", process));
  if (profile.durationMillis > 0) facts.push(fact(formatAmount(profile.durationMillis * 1e6, "ns"), profile.startMillis > 0 ? ` from ${formatMoment(profile.startMillis)}` : ""));
  facts.push(fact(formatNumber(samples), samples === 1 ? " sample" : " samples"));
  if (info.lost > 0) facts.push(fact(formatNumber(info.lost), ` lost (${formatShare(info.lost, samples + info.lost)})`, "warning"));
  if (recorded?.coresUsed) facts.push(fact(formatNumber(recorded.coresUsed), `${recorded.cores ? ` of ${recorded.cores}` : ""} cores`));
  if (model.sides && profile.comparison) {
    const { baseline, baselineName } = profile.comparison;
    const change = model.sides.new.value.total[0] - model.sides.old.value.total[0];
    const known = [baselineName, processOf(baseline), baseline.startMillis > 0 ? `from ${formatMoment(baseline.startMillis)}` : ""].filter(Boolean).join(", ");
    const against = state.normalize ? element("span", "", "scaled to the same total is") : element("span", changeClass(change), `${formatChange(change, model.unit)} against`);
    facts.push(element("li", "", against, ` the baseline${known && `: ${known}`}`));
  }
  byId("facts").replaceChildren(...facts);
}
