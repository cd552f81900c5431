// The player's charts. Each has a `root` element and `setPosition(t, photoPosition)`, where
// `photoPosition` is a fractional index into the photo strip.
import { createElement, formatPercent, interpolate } from "./shared.js";

const LANE_BASELINE = 0.92; // Fraction of the lane height, from its top.
const LANE_AMPLITUDE = 0.84; // Fraction of the lane height.
const TARGET_LANE_COUNT = 8; // Off-route states are added up to this count.
const MIN_MAP_EXTENT = 0.1; // Map units.
const MAP_HALF_SPAN = 0.46; // Fraction of the chart size.
const GOLDEN_RATIO_CONJUGATE = 0.618;
const JITTER_SPAN = 0.6; // Fraction of the lane height.

/**
 * Return `root`, `tabs` and `setPosition` for the charts named in `data.charts`. `helpers` supplies
 * state colors and chips.
 */
export function createCharts(data, helpers) {
  const chartTypes = {
    photos: [
      "Where photos lie",
      "Each dot is a photo, placed by a model that never saw it. Shaded parts have none.",
      createPhotosChart,
    ],
    states: [
      "States passed",
      "Overlap of the path with each state, all on one scale. A dot marks its closest pass.",
      createStatesChart,
    ],
    map: ["Map", "The strip's photos on the GF-DL map.", createMapChart],
  };
  const root = createElement("div", { class: "chart" });
  let [chart, currentPosition] = [null, [0, 0]];
  const tabButtons = data.charts.map((name, index) =>
    createElement("button", { role: "tab", onclick: () => selectTab(index) }, chartTypes[name][0]),
  );
  function selectTab(index) {
    const [, hint, createChart] = chartTypes[data.charts[index]];
    for (const [tabIndex, button] of tabButtons.entries())
      button.setAttribute("aria-selected", tabIndex === index);
    chart = createChart(data, helpers);
    root.replaceChildren(chart.root, createElement("p", { class: "muted" }, hint));
    chart.setPosition(...currentPosition);
    sessionStorage.gfdlChart = data.charts.length > 1 ? index : (sessionStorage.gfdlChart ?? 0);
  }
  selectTab(Math.min(sessionStorage.gfdlChart ?? 0, tabButtons.length - 1));
  function setPosition(...position) {
    currentPosition = position;
    chart.setPosition(...position);
  }
  return { root, tabs: createElement("div", { role: "tablist" }, tabButtons), setPosition };
}

/**
 * Create one lane per entry of `labels` on the slider's t axis, with a cursor between `underlay`
 * and `overlay`.
 */
function createLaneChart(labels, underlay, overlay = []) {
  const cursor = createElement("div", { class: "cursor" });
  return {
    root: createElement(
      "div",
      { class: "lanes" },
      createElement("div", { class: "names" }, labels),
      createElement("div", { class: "field" }, underlay, cursor, overlay),
    ),
    setPosition: (t) => cursor.style.setProperty("translate", formatPercent(t)),
  };
}

/** Format `values` (0 to 1, evenly spaced in t) as polyline points in lane `laneIndex`. */
function formatLanePoints(values, laneIndex, laneCount) {
  return values
    .map(
      (value, sampleIndex) =>
        `${sampleIndex / (values.length - 1)},${(laneIndex + LANE_BASELINE - LANE_AMPLITUDE * value) / laneCount}`,
    )
    .join(" ");
}

const createStretchedSvg = (...shapes) =>
  createElement(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none", class: "stretched" },
    shapes,
  );

function createStatesChart({ states, route, overlaps }, { createChip, getColor }) {
  const getPeakOverlap = (state) => Math.max(...overlaps[states.indexOf(state)]);
  const offRouteStates = states
    .filter((state) => !route.includes(state))
    .sort((a, b) => getPeakOverlap(b) - getPeakOverlap(a));
  const visibleStates = [
    ...route,
    ...offRouteStates.slice(0, Math.max(0, TARGET_LANE_COUNT - route.length)),
  ];
  const series = visibleStates.map((state) => overlaps[states.indexOf(state)]);
  const valueLabels = visibleStates.map(() => createElement("span", { class: "muted" }));
  const chart = createLaneChart(
    visibleStates.map((state, laneIndex) =>
      createElement("div", {}, createChip(state), valueLabels[laneIndex]),
    ),
    createStretchedSvg(
      ...visibleStates.flatMap((state, laneIndex) => {
        const polylinePoints = formatLanePoints(series[laneIndex], laneIndex, visibleStates.length);
        const baseline = (laneIndex + LANE_BASELINE) / visibleStates.length;
        return [
          createElement("polyline", {
            points: `0,${baseline} ${polylinePoints} 1,${baseline}`,
            fill: getColor(state),
            opacity: 0.3,
          }),
          createElement("polyline", {
            points: polylinePoints,
            stroke: getColor(state),
            "stroke-width": 2,
          }),
        ];
      }),
    ),
    createElement(
      "svg",
      {},
      visibleStates.map((state, laneIndex) => {
        const t = series[laneIndex].indexOf(getPeakOverlap(state)) / (series[laneIndex].length - 1);
        return createElement("circle", {
          cx: formatPercent(t),
          cy: formatPercent(
            (laneIndex + LANE_BASELINE - LANE_AMPLITUDE * getPeakOverlap(state)) /
              visibleStates.length,
          ),
          r: 4.5,
          class: "frame",
          fill: getColor(state),
        });
      }),
    ),
  );
  return {
    root: chart.root,
    setPosition(t) {
      chart.setPosition(t);
      for (const [laneIndex, laneValues] of series.entries())
        valueLabels[laneIndex].textContent =
          `${(100 * interpolate(laneValues, t * (laneValues.length - 1))).toFixed(0)}%`;
    },
  };
}

function createMapChart({ points, frames }, { getColor }) {
  const extent = [0, 1].map((axis) =>
    Math.max(
      MIN_MAP_EXTENT,
      ...points.coordinates.map((coordinates) => Math.abs(coordinates[axis])),
    ),
  );
  const normalizeCoordinates = (coordinates) =>
    coordinates.map((value, axis) => 0.5 + (MAP_HALF_SPAN * value) / extent[axis]);
  const createPoint = ([x, y], attributes) =>
    createElement("circle", { cx: formatPercent(x), cy: formatPercent(y), ...attributes });
  const waypoints = frames.map((frame) => normalizeCoordinates(frame.coordinates));
  const positionMarker = createElement("div", { class: "traveller" });
  const root = createElement(
    "div",
    { class: "field" },
    createElement(
      "svg",
      {},
      points.coordinates.map((coordinates, index) =>
        createPoint(normalizeCoordinates(coordinates), {
          r: 2.4,
          fill: getColor(points.states[index]),
          opacity: 0.45,
        }),
      ),
    ),
    createStretchedSvg(
      createElement("polyline", {
        points: waypoints.join(" "),
        stroke: "currentcolor",
        "stroke-width": 1.5,
      }),
    ),
    createElement(
      "svg",
      {},
      waypoints.map((waypoint, index) =>
        createPoint(waypoint, {
          r: 5,
          class: "frame",
          fill: getColor(frames[index].state) ?? "none",
        }),
      ),
    ),
    positionMarker,
  );
  function setPosition(_, photoPosition) {
    const interpolateAxis = (axis) =>
      interpolate(
        waypoints.map((waypoint) => waypoint[axis]),
        photoPosition,
      );
    positionMarker.style.translate = `${formatPercent(interpolateAxis(0))} ${formatPercent(interpolateAxis(1))}`;
  }
  return { root, setPosition };
}

function createPhotosChart({ route, points, frames, gaps }, { createChip, getColor }) {
  const visibleStates = [
    ...new Set([...route, ...frames.map((frame) => frame.state).filter(Boolean)]),
  ];
  const createPoint = (t, state, offset, attributes) =>
    createElement("circle", {
      cx: formatPercent(t),
      cy: formatPercent((visibleStates.indexOf(state) + 0.5 + offset) / visibleStates.length),
      fill: getColor(state),
      ...attributes,
    });
  // A golden-ratio sequence gives evenly distributed, deterministic jitter.
  const getJitter = (index) => (((index * GOLDEN_RATIO_CONJUGATE) % 1) - 0.5) * JITTER_SPAN;
  return createLaneChart(
    visibleStates.map((state) => createElement("div", {}, createChip(state))),
    createElement(
      "svg",
      {},
      gaps.map(([start, end]) =>
        createElement("rect", {
          class: "gap",
          x: formatPercent(start),
          width: formatPercent(end - start),
          height: "100%",
        }),
      ),
      points.states.flatMap((state, index) =>
        visibleStates.includes(state)
          ? createPoint(points.times[index], state, getJitter(index), { r: 2.6, opacity: 0.5 })
          : [],
      ),
    ),
    createElement(
      "svg",
      {},
      frames
        .filter(({ state }) => state)
        .map(({ t, state }) => createPoint(t, state, 0, { r: 6, class: "frame" })),
    ),
  );
}
