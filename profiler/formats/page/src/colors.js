// The colours of frames. The hues are those that readers of Java flame graphs know.

import { foldedFrames, significantChange, tiersOf } from "./boxes.js";
import { CATEGORY } from "./data.js";
import { hidesMatch } from "./search.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {{label: string, light: number[], dark: number[]}} Paint Hue, saturation and lightness. */

/** @type {Paint[]} In the order of `tiersOf`. */
export const TIER_PAINTS = [
  { label: "Java, compiled", light: [134, 52, 64], dark: [138, 42, 33] },
  { label: "Java, interpreted", light: [120, 42, 85], dark: [125, 15, 31] },
  { label: "Java, C1", light: [82, 58, 69], dark: [80, 42, 31] },
  { label: "Java, inlined", light: [178, 52, 66], dark: [181, 50, 30] },
];

/** @type {Paint[]} By category. */
export const CATEGORY_PAINTS = [
  TIER_PAINTS[0],
  { label: "Native", light: [4, 82, 75], dark: [4, 50, 43] },
  { label: "C++", light: [48, 84, 67], dark: [45, 62, 32] },
  { label: "Kernel", light: [27, 94, 67], dark: [24, 70, 38] },
  { label: "Marker", light: [220, 6, 80], dark: [220, 6, 35] },
  { label: "Thread", light: [216, 36, 81], dark: [216, 24, 36] },
  { label: "Class", light: [208, 78, 76], dark: [210, 52, 41] },
  { label: "Class, outside a TLAB", light: [252, 70, 81], dark: [252, 38, 49] },
  { label: "All", light: [45, 10, 86], dark: [220, 9, 26] },
];

/** @type {Paint} */
export const MATCH_PAINT = { label: "Match", light: [308, 88, 72], dark: [308, 62, 45] };
/** @type {Paint} */
export const HIDDEN_MATCH_PAINT = { label: "A match is folded inside", light: [308, 60, 86], dark: [308, 30, 32] };
/** @type {Paint} */
export const FOLDED_PAINT = { label: "Other people's code, folded", light: [40, 22, 82], dark: [35, 12, 30] };
/** @type {Paint} */
export const NARROW_PAINT = { label: "Too narrow to draw", light: [220, 4, 90], dark: [220, 8, 20] };
/** @type {Paint} Where the tiers of a selection are not known. */
export const JAVA_PAINT = { ...TIER_PAINTS[0], label: "Java" };

/** @type {Paint[]} By an entry's state. */
export const STATE_PAINTS = [
  { label: "Your code", light: [134, 52, 48], dark: [138, 48, 46] },
  { label: "Other code", light: [170, 40, 64], dark: [172, 36, 36] },
  { label: "GC", light: [27, 94, 58], dark: [24, 80, 52] },
  { label: "JIT", light: [48, 84, 56], dark: [45, 70, 46] },
  { label: "Waits: lock", light: [2, 76, 58], dark: [2, 68, 56] },
  { label: "Waits: park", light: [220, 10, 80], dark: [220, 9, 32] },
  { label: "Waits: sleep", light: [220, 22, 88], dark: [220, 20, 24] },
  { label: "Waits: socket", light: [210, 74, 64], dark: [210, 58, 48] },
  { label: "Waits: file", light: [262, 58, 70], dark: [262, 44, 56] },
  { label: "Waits: no free carrier", light: [330, 64, 68], dark: [330, 50, 50] },
  { label: "Waits: other", light: [40, 14, 85], dark: [40, 8, 27] },
];

/**
 * @param {Paint} paint
 * @param {boolean} dark
 * @param {number} shade From -1 to 1: sets neighbours apart.
 * @returns {string}
 */
export function colorOf(paint, dark, shade = 0) {
  const [hue, saturation, lightness] = dark ? paint.dark : paint.light;
  return `hsl(${hue + shade * 3} ${saturation}% ${lightness + shade * (dark ? 3 : 4)}%)`;
}

/**
 * @param {number} change From -1, for a frame that is gone, to 1, for a new one.
 * @param {boolean} dark
 * @returns {string}
 */
export function changeColor(change, dark) {
  const strength = Math.sqrt(Math.abs(change));
  const lightness = dark ? 26 + 18 * strength : 90 - 24 * strength;
  return `hsl(${change > 0 ? 5 : 214} ${(dark ? 62 : 88) * strength}% ${lightness}%)`;
}

/**
 * @param {Scene} scene
 * @param {number} frame
 * @returns {string}
 */
export function frameColor({ model, dark }, frame) {
  return colorOf(CATEGORY_PAINTS[model.graph.category[frame]], dark);
}

/**
 * @param {Scene} scene
 * @param {import("./boxes.js").Box} box
 * @returns {string}
 */
export function boxColor({ profile, model, matches, dark }, box) {
  const shade = ((Math.imul(box.frame + 1, 0x9e3779b1) >>> 29) - 3.5) / 3.5;
  if (matches?.[box.frame]) return colorOf(MATCH_PAINT, dark, shade);
  if (matches && hidesMatch(box, matches)) return colorOf(HIDDEN_MATCH_PAINT, dark, shade);
  if (profile.comparison) return changeColor(significantChange(box, profile.comparison.sigmas), dark);
  if (foldedFrames(box) > 0) return colorOf(FOLDED_PAINT, dark, shade);
  const category = model.graph.category[box.frame];
  if (category !== CATEGORY.java || !model.hasTiers) return colorOf(CATEGORY_PAINTS[category], dark, shade);
  const tiers = tiersOf(box);
  return colorOf(TIER_PAINTS[tiers.indexOf(Math.max(...tiers))], dark, shade);
}
