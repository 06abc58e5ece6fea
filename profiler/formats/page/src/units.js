// Numbers as people read them.

const PLAIN_NUMBER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const SMALL_NUMBER = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @type {Record<string, [number, string][]>} */
const SCALES = {
  ns: [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]],
  bytes: [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
};

/**
 * @param {number} value
 * @returns {string}
 */
export function formatNumber(value) {
  return (Math.abs(value) < 1 ? SMALL_NUMBER : PLAIN_NUMBER).format(value);
}

/**
 * @param {number} value
 * @param {string} unit `ns`, `bytes`, or anything else for a bare number.
 * @returns {string}
 */
export function formatAmount(value, unit) {
  const scales = SCALES[unit];
  if (!scales || value === 0) return formatNumber(value);
  // Up to 99 seconds or minutes read better than a fraction of the next unit.
  const fits = (/** @type {[number, string]} */ [size]) => Math.abs(value) >= size * (unit === "ns" && size > 1e9 ? 1.65 : 1);
  const [size, name] = scales.find(fits) ?? scales[scales.length - 1];
  return `${SMALL_NUMBER.format(value / size)} ${name}`;
}

/**
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 * @returns {string}
 */
export function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/**
 * @param {number} change
 * @param {string} unit
 * @returns {string}
 */
export function formatChange(change, unit) {
  // Scaling a baseline leaves rounding errors.
  if (Math.abs(change) < 1e-9) return "0";
  return (change > 0 ? "+" : "−") + formatAmount(Math.abs(change), unit);
}

/**
 * @param {number} millis Since the start of the recording.
 * @returns {string}
 */
export function formatOffset(millis) {
  if (millis < 60_000) return `${formatNumber(millis / 1000)} s`;
  const pad = (/** @type {number} */ number) => (number < 10 ? "0" : "") + formatNumber(number);
  const minutes = Math.floor(millis / 60_000);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${pad(minutes % 60)}`;
  return `${head}:${pad((millis % 60_000) / 1000)}`;
}

/**
 * @param {number} value
 * @param {string} unit
 * @returns {string} As `formatAmount`, but samples are called so.
 */
export function formatInUnit(value, unit) {
  return unit === "samples" ? formatCount(value, "sample") : formatAmount(value, unit);
}

/**
 * @param {number} millis Since 1970.
 * @returns {string} The local date and time, as in 2025-01-31 14:05:30.
 */
export function formatMoment(millis) {
  return new Date(millis).toLocaleString("sv");
}
