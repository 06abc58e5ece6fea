// What the tests and the benchmark share. JFRCONV names the converter, and FIREFOX or else CHROMIUM the browser.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

export const folder = mkdtempSync(join(tmpdir(), "pyrite-page-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
let pages = 0;

export function setting(name) {
  if (!process.env[name]) throw new Error(`${name} is not set; run \`cargo xtask test --e2e page\``);
  return process.env[name];
}

export function launch() {
  // This channel drives a Firefox as its makers ship it. Playwright 1.66 needs commands that Firefox 153 lacks.
  if (process.env.FIREFOX) return firefox.launch({ executablePath: process.env.FIREFOX, channel: "moz-firefox" });
  return chromium.launch({ executablePath: setting("CHROMIUM"), args: ["--disable-gpu", "--disable-quic"] });
}

export function jfrconv(words, input = "") {
  return execFileSync(setting("JFRCONV"), words, { input, encoding: "utf8", maxBuffer: 1 << 30 });
}

/** Converts to a new page, and returns its address. */
export function pageOf(words, input) {
  const file = join(folder, `${pages++}.html`);
  jfrconv([...words, file], input);
  return pathToFileURL(file).href;
}

/** @returns A function that gives the same numbers below a limit on each run. */
export function seeded(seed) {
  return (limit) => (seed = (seed * 48271) % 2147483647) % limit;
}

function column(numbers) {
  const digits = (number) => (number < 32 ? String.fromCharCode(95 + number) : String.fromCharCode(63 + (number % 32)) + digits(Math.floor(number / 32)));
  return numbers.map(digits).join("").replaceAll("\\", "0");
}

/**
 * A recording as a stored page, which is the easiest input to give times, threads and ages.
 * Its entries are in order of time, and number threads and contexts from 1.
 */
export function recordingOf({ event, interval, entries, threads = [], intervals = [], ...header }) {
  const stacks = [...new Set(entries.map((entry) => entry.stack))].map((stack) => stack.split(";"));
  const frames = stacks.flat();
  const names = [...new Set(frames.map((frame) => frame.split(":")[0]))];
  const leaves = new Map(stacks.map((stack, index) => [stack.join(";"), stacks.slice(0, index + 1).flat().length]));
  const of = (key) => column(entries.map((entry) => entry[key] ?? 0));
  const graph = {
    ...{ event, name: event, interval, names, own: { factor: interval, count: "_".repeat(frames.length + 1) } },
    category: column(names.map((name) => (name.startsWith("[") ? 4 : name.includes("/") ? 0 : 6))),
    frame: column(frames.map((frame) => names.indexOf(frame.split(":")[0]))),
    line: column(frames.map((frame) => Number(frame.split(":")[1] ?? 0))),
    tiers: column([0, ...frames.map((frame) => Number(frame.split(":")[2] ?? 0))]),
    rise: column(stacks.flatMap((stack, index) => stack.map((_, depth) => (depth === 0 && index > 0 ? stacks[index - 1].length : 0)))),
    timeline: {
      ...{ tickMillis: 1, thread: of("thread"), context: of("context"), age: of("age"), state: of("state") },
      step: column(entries.map((entry, index) => entry.millis - (entries[index - 1]?.millis ?? 0))),
      node: column(entries.map((entry) => leaves.get(entry.stack))),
      own: { factor: interval, count: of("count") },
    },
  };
  const spans = Object.fromEntries(["start", "length", "thread"].map((key) => [key, column(intervals.map((span) => span[key]))]));
  const data = {
    ...{ version: 1, ...header, graphs: [graph] },
    threads: threads.map((name, index) => [name, index + 100, index + 1, ""]),
    intervals: { ...spans, tag: column(intervals.map((_, index) => index)), tags: intervals.map((span) => span.tag ?? "") },
  };
  return `<html><script id="pyrite-profile">${JSON.stringify(data)}</script>`;
}
