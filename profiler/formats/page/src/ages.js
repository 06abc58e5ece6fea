// Live objects by their age. A leak has some of every age; what was made once has only old ones, and a cache only young.

import { amountCells, amountHeadings, frameRow, nameCell, tableOf } from "./cells.js";
import { byId, element } from "./dom.js";
import { forEachEntry } from "./entries.js";
import { shortName, siteOf } from "./names.js";
import { formatAmount, formatInUnit } from "./units.js";

const AGE_STEPS = 12;
const MOST_SITES = 100;

/** @param {import("./scene.js").Scene} scene */
export function showAges(scene) {
  const { profile, filter, zoom, model } = scene;
  const { graph, value, unit } = model;
  const { node, age, own } = /** @type {import("./data.js").Entries} */ (graph.entries);
  const inZoom = zoom.nodes.reduce((flags, root) => flags.fill(1, root, graph.end[root]), new Uint8Array(graph.info.size));
  const oldest = age.reduce((most, millis) => Math.max(most, millis), 1);
  /** @type {Map<string, {site: number, made: number, amount: number, byAge: number[]}>} */
  const groups = new Map();
  forEachEntry(profile, graph, filter, (entry, share) => {
    if (!inZoom[node[entry]] || value.own[node[entry]] === 0) return;
    const [site, made] = [siteOf(graph, node[entry]), graph.frame[node[entry]]];
    const group = groups.get(`${site} ${made}`) ?? { site, made, amount: 0, byAge: Array(AGE_STEPS).fill(0) };
    const amount = (unit === "samples" ? own.count : own.weight)[entry] * share;
    groups.set(`${site} ${made}`, group);
    group.amount += amount;
    group.byAge[Math.floor((1 - age[entry] / oldest) * (AGE_STEPS - 1e-9))] += amount;
  });
  const methods = profile.summary?.events[profile.graphs.indexOf(graph.info)].methods ?? [];
  const all = Array.from(groups.values()).sort((left, right) => right.amount - left.amount).slice(0, MOST_SITES);
  // The summary knows a method's growth, which is shown with the class that it has most of.
  const rates = all.map(({ site }, index) => (all.findIndex((other) => other.site === site) === index && methods.find(({ name }) => name === graph.names[site].replaceAll("/", "."))?.bytesPerSecond) || 0);
  const listed = all.map((group, index) => ({ ...group, rate: rates[index] })).sort((left, right) => right.rate - left.rate);
  const rows = listed.map(({ site, made, amount, byAge, rate }) => {
    const bars = byAge.map((part) => Object.assign(element("i", ""), { title: formatInUnit(part, unit), style: `height: ${(100 * part) / Math.max(...byAge)}%` }));
    const name = nameCell(scene, site);
    name.append(element("span", "muted", ` › ${shortName(graph, made)}`), element("b", "grew", rate ? ` the method grows ${formatAmount(rate, "bytes")}/s` : ""));
    return frameRow(scene, site, [...amountCells(scene, amount), element("td", "", element("span", "bars", ...bars)), name]);
  });
  const headings = [element("th", "", `${formatAmount(oldest * 1e6, "ns")} old to new`), element("th", "name", "Allocated by")];
  byId("ages").replaceChildren(tableOf([...amountHeadings("Alive"), ...headings], rows), element("p", "muted", "A leak has objects of every age. What was made once has only old ones, and a full cache only young ones."));
}
