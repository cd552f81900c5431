// Node positions of the state graph, with overlap removal.
import { wrapText } from "./figure.js";
import { clamp } from "./shared.js";

export const LARGE_GRAPH_NODE_COUNT = 24; // Above this count, edge badges appear only on hover.
export const SMALL_GRAPH_NODE_COUNT = 12; // Up to this count, the layout reserves space for edge badges.
const MAX_LABEL_LINE_LENGTH = 16; // Characters.
export const HALF_CHARACTER_WIDTH_EM = 0.29;
const LINE_HEIGHT_EM = 1.15;
const NODE_MARGIN_PX = 12;
const MAX_BADGE_MARGIN_PX = 34;
const MAX_HORIZONTAL_MARGIN_PX = 64;
const MAX_AXIS_STRETCH = 1.25; // Ratio between the scales of the two axes.
const LARGE_GRAPH_MAX_AXIS_STRETCH = 2;
const MAX_LAYOUT_ITERATIONS = 300;

/** Split the name `state` into the lines of its node label. */
export const wrapLabel = (state) => wrapText(state, MAX_LABEL_LINE_LENGTH);

/** Return the character count of the longest string in `texts`. */
export const getMaxLength = (texts) => Math.max(...texts.map((text) => text.length));

/**
 * Map each state of `nodes` to its center within `width` by `height` pixels. Coordinates are
 * scaled, then displaced until no image of `radius` or label of `fontSize` overlaps another.
 */
export function layoutNodes(nodes, width, height, radius, fontSize) {
  const badgeMargin =
    nodes.length > SMALL_GRAPH_NODE_COUNT ? 0 : Math.min(MAX_BADGE_MARGIN_PX, width / 22);
  const halfWidths = nodes.map(
    ({ state }) =>
      Math.max(
        radius + badgeMargin,
        HALF_CHARACTER_WIDTH_EM * fontSize * getMaxLength(wrapLabel(state)),
      ) + 4,
  );
  const labelHeight =
    LINE_HEIGHT_EM * fontSize * Math.max(...nodes.map(({ state }) => wrapLabel(state).length));
  const nodeHeight = 2 * radius + labelHeight + NODE_MARGIN_PX + badgeMargin;
  // In a portrait viewport, swap the axes so that the state sequence runs vertically.
  const coordinates = nodes.map(({ coordinates: [x, y] }) => (width < height ? [y, x] : [x, y]));
  const availableHalfSize = [
    width / 2 - Math.min(Math.max(...halfWidths), MAX_HORIZONTAL_MARGIN_PX) - 6,
    height / 2 - radius - labelHeight - 14,
  ];
  const maxScales = availableHalfSize.map(
    (halfSize, axis) =>
      halfSize / Math.max(...coordinates.map((point) => Math.abs(point[axis])), 1e-6),
  );
  const scales = maxScales.map((maxScale) =>
    Math.min(
      maxScale,
      (nodes.length > LARGE_GRAPH_NODE_COUNT ? LARGE_GRAPH_MAX_AXIS_STRETCH : MAX_AXIS_STRETCH) *
        Math.min(...maxScales),
    ),
  );
  const centers = coordinates.map(([x, y]) => [
    width / 2 + scales[0] * x,
    height / 2 + scales[1] * y,
  ]);
  for (
    let iteration = 0, hasMoved = true;
    hasMoved && iteration < MAX_LAYOUT_ITERATIONS;
    iteration++
  ) {
    hasMoved = false;
    centers.forEach((a, firstIndex) => {
      for (let secondIndex = 0; secondIndex < firstIndex; secondIndex++) {
        const b = centers[secondIndex];
        const overlaps = [
          halfWidths[firstIndex] + halfWidths[secondIndex] - Math.abs(a[0] - b[0]),
          nodeHeight - Math.abs(a[1] - b[1]),
        ];
        if (Math.min(...overlaps) <= 0) continue;
        const axis = overlaps[0] < overlaps[1] ? 0 : 1;
        const displacement = (overlaps[axis] / 2 + 0.5) * (a[axis] < b[axis] ? -1 : 1);
        a[axis] += displacement;
        b[axis] -= displacement;
        hasMoved = true;
      }
      a[0] = clamp(a[0], halfWidths[firstIndex], width - halfWidths[firstIndex]);
      a[1] = clamp(
        a[1],
        radius + labelHeight + NODE_MARGIN_PX,
        height - radius - labelHeight - NODE_MARGIN_PX,
      );
    });
  }
  return new Map(nodes.map(({ state }, index) => [state, centers[index]]));
}
