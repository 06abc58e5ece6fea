// Every view's figures, under random zooms, ranges and searches, against sums over collapsed stacks.

import assert from "node:assert/strict";
import { jfrconv, pageOf, seeded, setting } from "./browser.js";
import { copied, crumbs, inPage, rows } from "./driving.js";

const ROUNDS = 12;

function parse(collapsed) {
  const lines = collapsed.split("\n").filter((line) => line && !line.startsWith("[lost]"));
  return lines.map((line) => ({ frames: line.replace(/ \d+$/, "").split(";").map((frame) => frame.replace(/_\[.\]$/, "").replaceAll("\\u003b", ";")), count: Number(line.split(" ").at(-1)) }));
}

const sum = (stacks, test = () => true) => stacks.reduce((total, { frames, count }) => total + (test(frames) ? count : 0), 0);
const number = (cell) => Number(cell.replace(/,| samples?.*/g, ""));
const startsWith = (frames, path) => path.every((frame, depth) => frames[depth] === frame);
const mapped = (stacks, change) => stacks.map(({ frames, count }) => ({ frames: change(frames), count }));

/** Checks the lines of a copied graph, each of which is a path from its first line. */
function checkOutline(lines, stacks, whole) {
  const path = [];
  for (const line of lines.slice(1)) {
    const [, share, count, indent, name] = /^ *(\S+)% +([\d,]+) samples? {3}( *)(.*?)(?: \+\d+)?$/.exec(line);
    path.splice(indent.length, Infinity, name);
    const expected = sum(stacks, (frames) => startsWith(frames, path));
    assert.deepEqual([number(count), share], [expected, ((100 * expected) / whole).toFixed(2)], path.join(";"));
  }
}

/** `all` are the stacks that the address `filters` should leave. */
async function checkViews(page, random, all, filters, isOwn) {
  const names = await page.evaluate((event) => JSON.parse(document.getElementById("pyrite-profile").textContent).graphs[event].names, filters.event ?? 0);
  const id = (frame) => names.indexOf(frame).toString(36);
  const open = (state) => page.evaluate((hash) => new Promise((done) => addEventListener("hashchange", () => done(), { once: true }) ?? (location.hash = hash)), `${new URLSearchParams({ ...filters, ...state })}`);
  const outline = async () => (await copied(page, "Shift+C")).trimEnd().split("\n").slice(1);
  const [whole, chosen] = [sum(all), all[random(all.length)].frames];
  const fold = Boolean(isOwn) && random(2) === 1;
  const isKept = (frames, depth) => !fold || depth === 0 || isOwn(frames[depth]) || isOwn(frames[depth - 1]);
  const shown = (frames) => frames.filter((_, depth) => isKept(frames, depth));
  const path = shown(chosen).slice(0, random(Math.min(shown(chosen).length, 5) + 1));
  const zoomed = all.filter(({ frames }) => startsWith(shown(frames), path));
  const state = { fold, zoom: path.map(id).join(".") };
  const callees = mapped(zoomed, (frames) => shown(frames).slice(path.length));

  const search = chosen[random(chosen.length)];
  await open({ ...state, search: `^${search.replace(/[^\w\s]/g, "\\$&")}$(?<!Z)` });
  assert.equal(number((await crumbs(page)).at(-1)), sum(zoomed));
  assert.equal(await page.textContent("#matched"), `${((100 * sum(all, (frames) => frames.includes(search))) / whole).toFixed(2)}%`);
  checkOutline(await outline(), callees, whole);

  await open({ ...state, view: "tree" });
  const levels = await page.locator("#tree tbody tr").evaluateAll((found) => found.map((row) => Number(row.getAttribute("aria-level"))));
  const treePath = [];
  for (const [index, row] of (await rows(page, "#tree")).entries()) {
    const [total, , self, , name] = row.split("|");
    if (index === 0 || name.endsWith(" more…")) continue;
    treePath.splice(levels[index] - 2, Infinity, name.replace(/ \+\d+ folded$/, ""));
    const through = callees.filter(({ frames }) => startsWith(frames, treePath));
    assert.deepEqual([number(total), number(self)], [sum(through), sum(through, (frames) => frames.length === treePath.length)], row);
  }

  // The table and the method know nothing of folding, and count from the zoomed frame on.
  const start = (frames) => Array.from(frames.keys()).filter((depth) => isKept(frames, depth))[path.length - 1] ?? 0;
  const within = mapped(zoomed, (frames) => frames.slice(start(frames)));
  await open({ ...state, view: "table" });
  const table = (await rows(page, "#table")).map((row) => row.split("|"));
  assert.equal(table.length, Math.min(new Set(within.flatMap(({ frames }) => frames)).size, 200));
  for (const [self, , total, , name] of table) {
    assert.deepEqual([number(self), number(total)], [sum(within, (frames) => frames.at(-1) === name), sum(within, (frames) => frames.includes(name))], name);
  }

  const method = table[random(table.length)][4];
  const calling = zoomed.filter(({ frames }) => frames.includes(method, start(frames)));
  const isCall = (frames, caller, callee, from) => frames.some((frame, depth) => depth >= from && frame === callee && frames[depth - 1] === caller);
  await open({ ...state, view: "method", focus: id(method) });
  for (const [list, test] of [["#callers", (frames, name) => isCall(frames, name, method, start(frames))], ["#callees", (frames, name) => isCall(frames, method, name, start(frames) + 1)]]) {
    const expected = [...new Set(calling.flatMap(({ frames }) => frames))].map((name) => [name, sum(calling, (frames) => test(frames, name))]).filter(([, count]) => count > 0);
    assert.deepEqual(new Map((await rows(page, list)).map((row) => [row.split("|")[2], number(row.split("|")[0])])), new Map(expected));
  }
  const lines = await outline();
  checkOutline(lines.slice(lines.indexOf("Callers") + 1, lines.indexOf("Callees") - 1), mapped(calling, (frames) => frames.slice(0, frames.lastIndexOf(method)).reverse()), whole);
  checkOutline(lines.slice(lines.indexOf("Callees") + 1), mapped(calling, (frames) => frames.slice(frames.indexOf(method, start(frames)) + 1)), whole);

  await open({ reverse: true });
  checkOutline(await outline(), mapped(all, (frames) => frames.toReversed()), whole);
}

const NAMES = ["app/A.a", "app/A.b", "app/B$C.d", "java/util/L.m", "java/util/L.n", "write"];
const draw = seeded(7);
const RECURSIVE = Array.from({ length: 120 }, () => `${Array.from({ length: 1 + draw(9) }, () => NAMES[draw(NAMES.length)]).map((name) => name + (name.includes("/") ? ["_[j]", "_[i]"][draw(2)] : "")).join(";")} ${1 + draw(20)}`).join("\n");

inPage("every view agrees with random stacks that are full of recursion", () => pageOf(["-"], RECURSIVE), async (page) => {
  for (let round = 1; round <= ROUNDS; round++) {
    const random = seeded(round * 7919);
    const hidden = round % 3 === 0 ? "write" : "";
    const hide = await page.evaluate((name) => JSON.parse(document.getElementById("pyrite-profile").textContent).graphs[0].names.indexOf(name).toString(36), hidden);
    await checkViews(page, random, parse(RECURSIVE).filter(({ frames }) => !frames.includes(hidden)), { hide }, (frame) => frame.startsWith("app/"));
  }
});

inPage("every view agrees with the converter over random ranges of a recording", () => pageOf([setting("RECORDING")]), async (page) => {
  const duration = await page.evaluate(() => JSON.parse(document.getElementById("pyrite-profile").textContent).durationMillis);
  for (let round = 1; round <= ROUNDS / 2; round++) {
    const random = seeded(round * 104_729);
    const [event, from] = [round % 2, 1 + random(duration >> 1)];
    const to = from + (duration >> 2) + random(duration >> 3);
    const stacks = parse(jfrconv([["--cpu", "--wall"][event], "--from", String(from), "--to", String(to), "-o", "collapsed", setting("RECORDING"), "-"]));
    await checkViews(page, random, stacks, { event, range: `${from}-${to}` });
  }
});
