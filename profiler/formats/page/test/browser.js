// What the tests and the benchmark share. JFRCONV and CHROMIUM name the two programs.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const folder = mkdtempSync(join(tmpdir(), "pyrite-page-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
let pages = 0;

export function setting(name) {
  if (!process.env[name]) throw new Error(`${name} is not set; run \`cargo xtask test --e2e page\``);
  return process.env[name];
}

export function launch() {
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
