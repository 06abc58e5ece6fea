// The summary and its findings, or the changes of a comparison, as the writer worked them out.

import { barCell, tableOf } from "./cells.js";
import { button, byId, element } from "./dom.js";
import { eventLabel, withoutPackage } from "./names.js";
import { changeClass } from "./tooltip.js";
import { formatAmount, formatChange, formatCount, formatInUnit, formatShare } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */

const SPLIT_LABELS = { application: "Application", gc: "GC", jit: "JIT", other: "Other threads", kernel: "Of all that, in the kernel" };
const MEMORY_LABELS = { javaHeap: "Java heap", jvm: "The JVM's own", malloc: "malloc and new", mappings: "Mappings", stacks: "Thread stacks", profiler: "Pyrite's own" };
/** @type {Record<string, string>} */
const OWN_SOURCES = { mainClass: ", guessed from the main class", samples: ", guessed from the samples" };

/** @param {Scene} scene */
export function showSummary(scene) {
  const { summary, comparison } = scene.profile;
  const own = (summary ?? comparison)?.own;
  const packages = own?.packages.map((name) => name || "classes without a package").join(", ") || "all of it";
  const { filter, state } = scene;
  const isFiltered = filter.range || filter.threads || filter.contexts || state.hide || state.zoom;
  byId("summary").replaceChildren(
    element("p", "muted", `Your code: ${packages}${OWN_SOURCES[own?.source ?? ""] ?? ""}.${isFiltered ? " The summary is of the whole recording, whatever the filters." : ""}`),
    ...(summary ? describeSummary(scene, summary) : []),
    ...(comparison?.events ?? []).flatMap((_, event) => describeChanges(scene, event)),
  );
}

/**
 * @param {Scene} scene
 * @param {number} event
 * @param {string} name As the summary spells it.
 * @param {string} label
 * @returns {HTMLElement}
 */
function frameLink({ profile, update }, event, name, label) {
  const frame = profile.graphs[event].names.findIndex((candidate) => candidate.replaceAll("/", ".") === name);
  const change = frame < 0 ? { view: "graph", reverse: false, search: withoutPackage(name) } : { view: "method", focus: frame.toString(36) };
  const link = button(label, () => update({ event, zoom: "", ...change }));
  link.className = "link";
  return link;
}

/**
 * @param {[string, number, string][]} parts Each one's label, share and text.
 * @returns {HTMLElement}
 */
function partsTable(parts) {
  const rows = parts.map(([label, share, text]) => element("tr", "", barCell(share, text), element("td", "name", label)));
  return element("table", "parts", element("tbody", "", ...rows));
}

/**
 * @param {Scene} scene
 * @param {import("./data.js").Summary} summary
 * @returns {HTMLElement[]}
 */
function describeSummary(scene, { findings, split, memory, events }) {
  const nodes = findings.map(({ text, next, event, frame }) => {
    const link = event === null || frame === null ? [] : [" ", frameLink(scene, event, frame, "Show its frames")];
    return element("div", "finding", element("p", "", text, ...link), element("p", "muted", "Next: ", element("code", "", next)));
  });
  if (memory) {
    const parts = Object.entries(MEMORY_LABELS).map(([key, label]) => ({ label, bytes: memory[key] }));
    parts.push({ label: "Unexplained", bytes: parts.reduce((rest, part) => rest - part.bytes, memory.total) });
    const largest = Math.max(...parts.map((part) => Math.abs(part.bytes)), 1);
    nodes.push(element("h2", "", `Resident memory: ${formatChange(memory.total, "bytes")}`));
    nodes.push(partsTable(parts.map(({ label, bytes }) => [label, Math.abs(bytes) / largest, formatChange(bytes, "bytes")])));
  }
  if (split) {
    const known = Object.entries(SPLIT_LABELS).filter(([key]) => split[key] !== null);
    nodes.push(element("h2", "", "CPU time"), partsTable(known.map(([key, label]) => [label, split[key] ?? 0, formatShare(split[key] ?? 0, 1)])));
  }
  return [...nodes, ...events.flatMap((section, event) => describeSection(scene, section, event))];
}

/**
 * @param {Scene} scene
 * @param {import("./data.js").Section} section
 * @param {number} event
 * @returns {HTMLElement[]}
 */
function describeSection(scene, { unit, amount, samples, margin, outside, methods }, event) {
  const shareCell = (/** @type {number} */ share) => barCell(share, formatShare(share, 1));
  const rows = methods.map(({ name, line, total, self, mostly, bytesPerSecond }) => {
    const growth = bytesPerSecond ? `, growing ${formatAmount(bytesPerSecond, "bytes")}/s` : "";
    const object = mostly && mostly.share >= 0.25 ? ` › ${withoutPackage(mostly.name)} ${Math.round(mostly.share * 100)}%` : "";
    const link = frameLink(scene, event, name, withoutPackage(name) + (line ? `:${line}` : ""));
    return element("tr", "", shareCell(total), shareCell(self), element("td", "name", link, element("span", "muted", growth + object)));
  });
  if (outside > 0) rows.push(element("tr", "muted", shareCell(outside), element("td", ""), element("td", "name", "Outside your code")));
  const size = `${unit === "samples" ? "" : `${formatAmount(amount, unit)} in `}${formatCount(samples, "sample")}`;
  const heading = element("h2", "", eventLabel(scene.profile, scene.profile.graphs[event]), element("span", "muted", ` ${size}; shares are within ${Math.ceil(margin * 100)} points`));
  return [heading, tableOf([element("th", "", "Total"), element("th", "", "Self"), element("th", "name", "Your method; self includes the libraries that it calls")], rows)];
}

/**
 * @param {Scene} scene
 * @param {number} event
 * @returns {HTMLElement[]}
 */
function describeChanges(scene, event) {
  const { unit, amount, changes } = /** @type {import("./data.js").Comparison} */ (scene.profile.comparison).events[event];
  const rows = changes.map(({ name, verdict, total: [before, now] }) => {
    const cells = [before, now].map((value) => element("td", "amount", formatAmount(value, unit)));
    const link = element("td", "name", frameLink(scene, event, name, withoutPackage(name)), verdict === "failed" ? element("b", "grew", " fails the gate") : "");
    return element("tr", "", ...cells, element("td", changeClass(now - before), formatChange(now - before, unit)), link);
  });
  const heading = element("h2", "", eventLabel(scene.profile, scene.profile.graphs[event]), element("span", "muted", ` ${amount.map((value) => formatInUnit(value, unit)).join(" to ")}`));
  const headings = [element("th", "amount", "Baseline"), element("th", "amount", "New"), element("th", "", "Change"), element("th", "name", "Frame")];
  return [heading, rows.length > 0 ? tableOf(headings, rows) : element("p", "muted", "No frame has changed by more than noise explains.")];
}
