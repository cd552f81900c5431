// Exports both maps as one figure, with the current filters and colors.
import { createPrintSvg, createTextLines, wrapText } from "./figure.js";
import { clamp, createElement } from "./shared.js";

const PANEL_SIZE_PX = 420;
const PADDING_PX = 24;
const LEGEND_WIDTH_PX = 190;
const MAX_PRINTED_LEGEND_ENTRIES = 40;
const AXIS_LIMIT = 1.06; // Map units: coordinates lie in [−1, 1], plus a margin.
const HEADER_HEIGHT_PX = 44;
const TITLE_BASELINE_PX = 32;
const LEGEND_TOP_PX = 40;
const LEGEND_LINE_HEIGHT_PX = 18;
const MAX_LEGEND_LINE_LENGTH = 22; // Characters.
const RADIUS_SCALE_PX = 70; // Divided by the square root of the point count.

/**
 * Return an SVG of the `matchingRows` of `table` in `rowColors`, with a legend of `legendEntries`
 * titled `colorColumnName`.
 */
export function createMapFigure(
  { table, matchingRows, rowColors, legendEntries },
  colorColumnName,
) {
  const radius = clamp(RADIUS_SCALE_PX / Math.sqrt(matchingRows.length), 0.8, 4);
  const panels = table.maps.map(({ title, accuracy, coordinates: [xs, ys] }, index) => {
    const left = PADDING_PX + index * (PANEL_SIZE_PX + PADDING_PX);
    const toPixel = (value) =>
      (((value + AXIS_LIMIT) * PANEL_SIZE_PX) / (2 * AXIS_LIMIT)).toFixed(1);
    const points = matchingRows.map((row) =>
      createElement("circle", {
        cx: toPixel(xs[row]),
        cy: toPixel(ys[row]),
        r: radius,
        fill: `rgb(${rowColors[row].map(Math.round)})`,
      }),
    );
    const panel = createElement(
      "g",
      { transform: `translate(${left} ${HEADER_HEIGHT_PX})`, "fill-opacity": 0.85 },
      createElement("rect", {
        width: PANEL_SIZE_PX,
        height: PANEL_SIZE_PX,
        fill: "none",
        stroke: "#ccc",
      }),
    );
    for (const point of points) panel.append(point);
    return [
      createElement(
        "text",
        { x: left, y: TITLE_BASELINE_PX, "font-weight": 600 },
        accuracy === null ? title : `${title} (${accuracy}% held out)`,
      ),
      panel,
    ];
  });
  const left = PADDING_PX + table.maps.length * (PANEL_SIZE_PX + PADDING_PX);
  let y = LEGEND_TOP_PX;
  const entries = legendEntries.slice(0, MAX_PRINTED_LEGEND_ENTRIES).map(([name, color]) => {
    const texts = wrapText(name, MAX_LEGEND_LINE_LENGTH);
    const centerY = y + (LEGEND_LINE_HEIGHT_PX / 2) * texts.length;
    y += LEGEND_LINE_HEIGHT_PX * texts.length;
    return [
      createElement("circle", {
        cx: left + 5,
        cy: centerY,
        r: 5,
        fill: `rgb(${color.map(Math.round)})`,
      }),
      ...createTextLines(texts, left + 16, centerY, 13),
    ];
  });
  const legendTitle = createElement(
    "text",
    { x: left, y: TITLE_BASELINE_PX, "font-weight": 600 },
    colorColumnName.split(",")[0],
  );
  return createPrintSvg(
    left + LEGEND_WIDTH_PX,
    Math.max(PANEL_SIZE_PX + HEADER_HEIGHT_PX, y) + PADDING_PX,
    panels,
    legendTitle,
    entries,
  );
}
