// Who held which lock, while who waited.

import { amountCells, amountHeadings, frameRow, nameCell, tableOf } from "./cells.js";
import { CATEGORY } from "./data.js";
import { byId, element } from "./dom.js";
import { shortName, siteOf, withoutPackage } from "./names.js";

const MOST_HOLDERS = 200;

/** @param {import("./scene.js").Scene} scene */
export function showHolders(scene) {
  const { graph, value } = scene.model;
  /** @type {Map<string, {holder: number, lock: string, waiter: string, amount: number}>} */
  const groups = new Map();
  for (const root of scene.zoom.nodes) {
    for (let leaf = root; leaf < graph.end[root]; leaf++) {
      if (value.own[leaf] === 0) continue;
      // A holder's stack ends with the method that waited, and then the lock's class.
      const hasClass = graph.category[graph.frame[leaf]] === CATEGORY.class;
      const waiter = /^\[blocks (.*)\]$/.exec(graph.names[graph.frame[hasClass ? graph.parent[leaf] : leaf]])?.[1] ?? "";
      const found = { holder: siteOf(graph, leaf), lock: hasClass ? shortName(graph, graph.frame[leaf]) : "", waiter: withoutPackage(waiter), amount: 0 };
      const key = JSON.stringify(found);
      const group = groups.get(key) ?? found;
      groups.set(key, group);
      group.amount += value.own[leaf];
    }
  }
  const largest = Array.from(groups.values()).sort((left, right) => right.amount - left.amount).slice(0, MOST_HOLDERS);
  const rows = largest.map(({ holder, lock, waiter, amount }) => frameRow(scene, holder, [...amountCells(scene, amount), nameCell(scene, holder), element("td", "name", lock), element("td", "name", waiter)]));
  const headings = ["This method held", "this lock", "while this one waited"].map((text) => element("th", "name", text));
  byId("holders").replaceChildren(tableOf([...amountHeadings("Waiting"), ...headings], rows));
}
