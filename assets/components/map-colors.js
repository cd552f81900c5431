// Color mapping for a table column. Its `values` are numbers, or indices into its `levels` (−1 for
// missing).
import { clamp, createElement, GRAY } from "./shared.js";

const COLORMAP = [
  [70, 50, 126],
  [54, 92, 141],
  [39, 127, 142],
  [31, 161, 135],
  [74, 193, 109],
  [160, 218, 57],
  [240, 215, 35],
]; // RGB stops that approximate viridis.
export const MAX_LEGEND_ENTRIES = 16;

/** Convert `hex` ("#rrggbb") to [red, green, blue], each 0 to 255. */
export const parseHexColor = (hex) =>
  [1, 3, 5].map((offset) => parseInt(hex.slice(offset, offset + 2), 16));

function sampleColormap(fraction) {
  const position = clamp(fraction, 0, 0.9999) * (COLORMAP.length - 1);
  const [low, high] = [COLORMAP[Math.floor(position)], COLORMAP[Math.floor(position) + 1]];
  return low.map((channel, index) => channel + (position % 1) * (high[index] - channel));
}

/** Return the display text of a column (`levels`, `values`) at index `row`. */
export function getCellText({ levels, values }, row) {
  return levels ? (levels[values[row]] ?? "") : String(values[row] ?? "");
}

/**
 * Return the `rowColors`, `legendEntries` ([label, color]) and `legend` elements of `column`.
 * `helpers` supplies state colors. The button of `activeLevel` is pressed, and a click on a level
 * calls `onLevelClick(level)`.
 */
export function computeColumnColors(column, helpers, activeLevel, onLevelClick) {
  const { levels, values } = column;
  if (!levels) {
    const [minValue, maxValue] = values.reduce(
      ([low, high], value) => [Math.min(low, value ?? low), Math.max(high, value ?? high)],
      [Infinity, -Infinity],
    );
    const colorBar = createElement("span", {
      class: "ramp",
      style: `background: linear-gradient(90deg, ${COLORMAP.map((color) => `rgb(${color})`)})`,
    });
    const rowColors = values.map((value) =>
      value === null
        ? parseHexColor(GRAY)
        : sampleColormap((value - minValue) / (maxValue - minValue || 1)),
    );
    const legendEntries = [0, 0.25, 0.5, 0.75, 1].map((fraction) => [
      String(Number((minValue + fraction * (maxValue - minValue)).toPrecision(10))),
      sampleColormap(fraction),
    ]);
    return {
      rowColors,
      legendEntries,
      legend: [
        createElement("span", { class: "muted" }, String(minValue)),
        colorBar,
        createElement("span", { class: "muted" }, String(maxValue)),
      ],
    };
  }
  const getLevelColor = (level) =>
    level < 0 ? GRAY : (column.colors?.[level] ?? helpers.getColor(levels[level]));
  // The unsigned comparison sorts the missing level (−1) last.
  const usedLevels = [...new Set(values)].sort((a, b) => (a >>> 0) - (b >>> 0));
  const palette = new Map(usedLevels.map((level) => [level, parseHexColor(getLevelColor(level))]));
  const legend = usedLevels
    .slice(0, MAX_LEGEND_ENTRIES)
    .map((level) =>
      createElement(
        "button",
        { "aria-pressed": String(activeLevel === level), onclick: () => onLevelClick(level) },
        createElement(
          "span",
          { class: "chip", style: `--color: ${getLevelColor(level)}` },
          createElement("span", {}, levels[level] ?? (column.colors ? "None" : "Unlabelled")),
        ),
      ),
    );
  if (usedLevels.length > MAX_LEGEND_ENTRIES)
    legend.push(
      createElement(
        "span",
        { class: "muted" },
        `and ${usedLevels.length - MAX_LEGEND_ENTRIES} more`,
      ),
    );
  return {
    rowColors: values.map((level) => palette.get(level)),
    legendEntries: usedLevels.map((level) => [levels[level] ?? "None", palette.get(level)]),
    legend,
  };
}
