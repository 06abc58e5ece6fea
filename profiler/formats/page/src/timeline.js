// Threads in time. A drag chooses threads and a range; a click on a name chooses that lane, or opens a pool.

import { STATE_PAINTS, colorOf } from "./colors.js";
import { byId, element, freshPen, legendItem, themeColor } from "./dom.js";
import { paintTimeMark } from "./heatmap.js";
import { intervalsOf, lanesOf, sliceOf, slicesOf } from "./lanes.js";
import { remember } from "./scene.js";
import { rangeOf, toggled } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { formatAmount, formatMoment, formatOffset } from "./units.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./lanes.js").Lane} Lane */
/** @typedef {{lane: number, millis: number}} Place On the axis the lane is negative, and on the names the time. */

const LANE_HEIGHT = 22;
const AXIS_HEIGHT = 42;
const SLICE_WIDTH = 3;
const MARK_STEPS = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 216e5, 864e5];

const laneScroller = byId("lanes");
const laneCanvas = /** @type {HTMLCanvasElement} */ (byId("threads"));

/** @type {{scene: Scene, lanes: Lane[], names: number, width: number} | null} The widths of the names, and of all. */
let timeline = null;
/** @type {{from: Place, to: Place} | null} */
let laneDrag = null;

/** @param {Scene | null} scene */
export function showTimeline(scene) {
  laneScroller.hidden = byId("states").hidden = !scene;
  timeline = null;
  if (!scene) return;
  const { model, state, matches, dark } = scene;
  const lanes = remember("lanes", [model.graph, state.pools, state.thread, state.label, matches, innerWidth], () => lanesOf(scene));
  byId("lanes-extent").style.height = `${AXIS_HEIGHT + lanes.length * LANE_HEIGHT}px`;
  laneCanvas.style.height = `${laneScroller.clientHeight}px`;
  const width = laneScroller.clientWidth;
  timeline = { scene, lanes, names: Math.min(200, Math.round(width / 3)), width };
  const states = remember("states", [model.graph], () => new Set(model.graph.entries?.state));
  const legend = STATE_PAINTS.filter((_, index) => states.has(index)).map((paint) => legendItem(colorOf(paint, dark), paint.label));
  const intervals = intervalsOf(scene.profile);
  if (intervals.has(0)) legend.push(legendItem(themeColor("grew"), "GC pause"));
  if (intervals.size > Number(intervals.has(0))) legend.push(legendItem(themeColor("match"), "Span"));
  byId("states").replaceChildren(...legend);
  paintTimeline();
}

/**
 * @param {number} millis
 * @returns {number}
 */
function xOf(millis) {
  return timeline ? timeline.names + (Math.min(millis / timeline.scene.duration, 1) * (timeline.width - timeline.names)) : 0;
}

/**
 * @param {number} lane
 * @returns {number}
 */
function laneTop(lane) {
  return AXIS_HEIGHT + lane * LANE_HEIGHT - Math.round(laneScroller.scrollTop);
}

function paintTimeline() {
  if (!timeline) return;
  const { scene, lanes, names, width } = timeline;
  const height = laneScroller.clientHeight;
  const pen = freshPen(laneCanvas, width, height);
  const first = Math.floor(laneScroller.scrollTop / LANE_HEIGHT);
  lanes.slice(first, first + Math.ceil(height / LANE_HEIGHT)).forEach((lane, index) => paintLane(pen, lane, laneTop(first + index)));

  const state = { ...scene.state, ...(laneDrag && choiceOf(laneDrag)) };
  const [range, rows] = [rangeOf(state.range), rangeOf(state.rows)];
  const chosen = lanes.flatMap((lane, index) => (!rows || (lane.from >= rows[0] && lane.to <= rows[1]) ? [index] : []));
  const [left, right] = range ? range.map(xOf) : [0, width];
  const [top, bottom] = [laneTop(chosen[0]), laneTop(chosen[chosen.length - 1] + 1)];
  if (range || rows) {
    Object.assign(pen, { globalAlpha: 0.6, fillStyle: themeColor("page"), strokeStyle: themeColor("text"), lineWidth: 1.5 });
    pen.rect(names, 0, width, height);
    pen.rect(Math.max(left, names), top, right - Math.max(left, names), bottom - top);
    pen.fill("evenodd");
    pen.globalAlpha = 1;
    pen.strokeRect(left + 0.75, top + 0.75, right - left - 1.5, bottom - top - 1.5);
  }

  pen.clearRect(0, 0, width, AXIS_HEIGHT);
  pen.fillStyle = themeColor("muted");
  const step = MARK_STEPS.find((millis) => xOf(millis) - names >= 130) ?? scene.duration;
  for (let millis = 0; xOf(millis) < width - 60; millis += step) paintTimeMark(pen, scene.profile, xOf(millis), 0, millis, step);
  const pauses = intervalsOf(scene.profile).get(0);
  if (pauses) pen.fillText("GC pauses", 0, AXIS_HEIGHT - 7);
  pen.fillStyle = themeColor("grew");
  paintIntervals(pen, pauses ?? [], AXIS_HEIGHT - 11, 8);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./lanes.js").Interval[]} intervals
 * @param {number} top
 * @param {number} height
 */
function paintIntervals(pen, intervals, top, height) {
  for (const { start, end } of intervals) pen.fillRect(xOf(start), top, Math.max(xOf(end) - xOf(start) - 0.5, 0.75), height);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Lane} lane
 * @param {number} top
 */
function paintLane(pen, lane, top) {
  if (!timeline) return;
  const { scene, names, width } = timeline;
  const [height, colors] = [LANE_HEIGHT - 5, STATE_PAINTS.map((paint) => colorOf(paint, scene.dark))];
  pen.fillStyle = themeColor("text");
  const twisty = { pool: "▸ ", "open pool": "▾ ", thread: "", member: "    " }[lane.kind];
  pen.fillText(twisty + lane.name, 0, top + LANE_HEIGHT / 2);
  pen.clearRect(names - 6, top, width, LANE_HEIGHT);
  pen.fillStyle = themeColor("panel");
  pen.fillRect(names, top + 1, width, height);
  const { millis, amounts, full } = slicesOf(scene, lane, (width - names) / SLICE_WIDTH);
  for (let slice = 0; slice * millis < scene.duration; slice++) {
    const parts = sliceOf(amounts, slice);
    const scale = height / Math.max(full, parts.reduce((sum, amount) => sum + amount, 0));
    const [left, right] = [Math.round(xOf(slice * millis)), Math.round(xOf((slice + 1) * millis))];
    let bottom = top + 1 + height;
    parts.forEach((amount, state) => {
      if (amount === 0) return;
      const size = Math.max(amount * scale, 1);
      pen.fillStyle = colors[state];
      pen.fillRect(left, Math.max((bottom -= size), top + 1), right - left, size);
    });
  }
  pen.fillStyle = themeColor("match");
  for (let thread = lane.from; thread < lane.to; thread++) paintIntervals(pen, intervalsOf(scene.profile).get(thread + 1) ?? [], top + height + 2, 2);
}

/**
 * @param {MouseEvent} event
 * @returns {Place}
 */
function placeAt(event) {
  if (!timeline) return { lane: -1, millis: -1 };
  const { scene, lanes, names, width } = timeline;
  const bounds = laneCanvas.getBoundingClientRect();
  const y = event.clientY - bounds.top;
  const lane = y < AXIS_HEIGHT ? -1 : Math.min(Math.floor((y - laneTop(0)) / LANE_HEIGHT), lanes.length - 1);
  return { lane, millis: Math.min((event.clientX - bounds.left - names) / (width - names), 1) * scene.duration };
}

/**
 * @param {{from: Place, to: Place}} drag
 * @returns {{range?: string, rows: string}}
 */
function choiceOf({ from, to }) {
  const [lanes, tick] = [timeline?.lanes ?? [], timeline?.scene.model.graph.entries?.tickMillis ?? 1];
  const crossed = from.lane < 0 ? [] : lanes.slice(Math.max(Math.min(from.lane, to.lane), 0), Math.max(from.lane, to.lane) + 1);
  const rows = crossed.length > 0 ? `${crossed[0].from}-${crossed.reduce((end, lane) => Math.max(end, lane.to), 0)}` : "";
  const [start, end] = [Math.max(Math.min(from.millis, to.millis), 0), Math.max(from.millis, to.millis)];
  return xOf(end) - xOf(start) < SLICE_WIDTH ? { rows } : { rows, range: `${Math.floor(start / tick) * tick}-${Math.ceil(end / tick) * tick}` };
}

/**
 * @param {Scene} scene
 * @param {Lane | undefined} lane `undefined` on the axis.
 * @param {number} time
 * @returns {Node[]}
 */
function describePlace({ profile, model, dark }, lane, time) {
  const nodes = [element("h2", "", lane?.name ?? "All threads")];
  if (time < 0) return nodes;
  nodes.push(element("p", "muted", formatOffset(Math.round(time)) + (profile.startMillis ? `, at ${formatMoment(profile.startMillis + time)}` : "")));
  const parts = Array.from(lane?.slices ? sliceOf(lane.slices.amounts, Math.floor(time / lane.slices.millis)) : []);
  const items = parts.flatMap((amount, state) => (amount > 0 ? [legendItem(colorOf(STATE_PAINTS[state], dark), `${STATE_PAINTS[state].label} ${formatAmount(amount, model.graph.info.unit)}`)] : []));
  const threads = [0, ...(lane && lane.to - lane.from === 1 ? [lane.to] : [])];
  const near = threads.flatMap((thread) => intervalsOf(profile).get(thread) ?? []).filter(({ start, end }) => xOf(start) - 2 <= xOf(time) && xOf(time) <= xOf(end) + 2);
  items.push(...near.slice(0, 5).map(({ start, end, tag }) => element("li", "", `${tag || "GC pause"}: ${formatAmount((end - start) * 1e6, "ns")}`)));
  return [...nodes, element("ul", "", ...items)];
}

/**
 * Up and down choose a lane, and Enter opens or closes its pool.
 * @param {KeyboardEvent} event
 */
function moveInLanes(event) {
  if (!timeline) return;
  const { scene, lanes } = timeline;
  const present = lanes.findIndex((lane) => `${lane.from}-${lane.to}` === scene.state.rows);
  if (event.key === "Enter" && lanes[present]?.kind.endsWith("pool")) {
    scene.update({ pools: toggled(scene.state.pools, lanes[present].from) }, false);
  } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    const lane = Math.min(present + (event.key === "ArrowUp" ? -1 : 1), lanes.length - 1);
    laneScroller.scrollTop += Math.min(laneTop(lane) - AXIS_HEIGHT, 0) + Math.max(laneTop(lane + 1) - laneScroller.clientHeight, 0);
    scene.update({ rows: lane < 0 ? "" : `${lanes[lane].from}-${lanes[lane].to}` }, present < 0);
  } else {
    return;
  }
  event.preventDefault();
  event.stopPropagation();
}

laneScroller.addEventListener("scroll", paintTimeline);
laneScroller.addEventListener("keydown", moveInLanes);
laneCanvas.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  laneDrag = { from: placeAt(event), to: placeAt(event) };
  laneCanvas.setPointerCapture(event.pointerId);
});
laneCanvas.addEventListener("pointermove", (event) => {
  const place = placeAt(event);
  if (timeline) showTooltip(describePlace(timeline.scene, timeline.lanes[place.lane], place.millis), event.clientX, event.clientY);
  if (!laneDrag) return;
  laneDrag.to = place;
  paintTimeline();
});
laneCanvas.addEventListener("pointerup", () => {
  const dragged = laneDrag;
  laneDrag = null;
  if (!timeline || !dragged) return;
  const [{ state, update }, lane] = [timeline.scene, timeline.lanes[dragged.from.lane]];
  const isOnName = dragged.from.lane === dragged.to.lane && Math.max(dragged.from.millis, dragged.to.millis) < 0;
  if (isOnName && lane?.kind.endsWith("pool")) update({ pools: toggled(state.pools, lane.from) }, false);
  else update(choiceOf(dragged));
});
laneCanvas.addEventListener("pointercancel", () => {
  laneDrag = null;
  paintTimeline();
});
laneCanvas.addEventListener("pointerleave", hideTooltip);
