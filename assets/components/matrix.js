// A state-by-state heatmap with clickable cells.
import {
  createPrintSvg,
  createSaveButtons,
  createTextLines,
  PRINT_THEME,
  saveFigure,
  wrapText,
} from "./figure.js";
import { createElement, defineComponent } from "./shared.js";

const CELL_SIZE_PX = 46;
const MAX_LABEL_LINE_LENGTH = 20; // Characters.
const LABEL_PADDING_PX = 30;
const CHARACTER_WIDTH_PX = 7; // Estimate at the label font size.
const LABEL_FONT_SIZE_PX = 13;
const PRINT_LIGHT_TEXT_INTENSITY = 0.6; // Darker cells (0 to 1) get light text.
const SCREEN_LIGHT_TEXT_INTENSITY = 0.75;
const MAX_UNROTATED_LABEL_COUNT = 6;
const MAX_UNROTATED_LABEL_LENGTH = 9; // Characters.

function createMatrixFigure({ states, cellTexts, intensities, cornerLabel }) {
  const labelLines = states.map((state) => wrapText(state, MAX_LABEL_LINE_LENGTH));
  const margin =
    LABEL_PADDING_PX +
    CHARACTER_WIDTH_PX * Math.max(10, ...labelLines.flat().map((line) => line.length));
  const getCellCenter = (index) => margin + (index + 0.5) * CELL_SIZE_PX;
  const cells = states.flatMap((_, row) =>
    states.map((_, column) => [
      createElement("rect", {
        x: margin + column * CELL_SIZE_PX + 1,
        y: margin + row * CELL_SIZE_PX + 1,
        width: CELL_SIZE_PX - 2,
        height: CELL_SIZE_PX - 2,
        fill: "#2563c9",
        "fill-opacity": 0.04 + 0.96 * intensities[row][column],
      }),
      ...createTextLines(
        [cellTexts[row][column]],
        getCellCenter(column),
        getCellCenter(row),
        LABEL_FONT_SIZE_PX,
        {
          "text-anchor": "middle",
          fill:
            intensities[row][column] > PRINT_LIGHT_TEXT_INTENSITY
              ? PRINT_THEME.background
              : PRINT_THEME.foreground,
        },
      ),
    ]),
  );
  const rowLabels = labelLines.map((label, row) =>
    createTextLines(label, margin - 8, getCellCenter(row), LABEL_FONT_SIZE_PX, {
      "text-anchor": "end",
    }),
  );
  const columnLabels = labelLines.map((label, column) =>
    createElement(
      "g",
      { transform: `translate(${getCellCenter(column)} ${margin - 8}) rotate(-90)` },
      createTextLines(label, 0, 0, LABEL_FONT_SIZE_PX),
    ),
  );
  const size = margin + states.length * CELL_SIZE_PX + 12;
  const cornerText = createTextLines(cornerLabel.split("\n"), margin - 8, margin - 24, 12, {
    "text-anchor": "end",
  });
  return createPrintSvg(
    size,
    size + 24,
    cells,
    rowLabels,
    columnLabels,
    cornerText,
    createTextLines(["Darker cells hold more."], size - 12, size + 6, 12, { "text-anchor": "end" }),
  );
}

/** Render `data.cellTexts` and `data.intensities` (0 to 1), both indexed by [row][column]. */
export default defineComponent((data, { createChip, sendClick }) => {
  const { states, cellTexts, intensities, cornerLabel, name } = data;
  const createCell = (row, column) => {
    const [text, intensity, pair] = [
      cellTexts[row][column],
      intensities[row][column],
      [states[row], states[column]],
    ];
    const attributes = {
      class: intensity > SCREEN_LIGHT_TEXT_INTENSITY ? "cell strong" : "cell",
      style: `--shade: ${intensity * 100}%`,
    };
    return text
      ? createElement(
          "button",
          { ...attributes, title: pair.join(" → "), onclick: () => sendClick(pair) },
          text,
        )
      : createElement("div", attributes);
  };
  // Column labels are horizontal only if they are few and short.
  const hasRotatedLabels =
    states.length > MAX_UNROTATED_LABEL_COUNT ||
    states.some((state) => state.length > MAX_UNROTATED_LABEL_LENGTH);
  return createElement(
    "div",
    { class: hasRotatedLabels ? "matrix long" : "matrix" },
    createElement(
      "div",
      { class: "cells", style: `--count: ${states.length}` },
      createElement("div", { class: "corner muted" }, cornerLabel),
      states.map((state) => createElement("div", { class: "column" }, createChip(state))),
      states.flatMap((state, row) => [
        createChip(state),
        ...states.map((_, column) => createCell(row, column)),
      ]),
    ),
    createElement(
      "div",
      { class: "row savers" },
      createSaveButtons((format) => saveFigure(createMatrixFigure(data), name, format)),
    ),
  );
});
