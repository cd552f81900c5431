// Canvas drawing for one map. `xs` and `ys` are indexed by table row.
import { wrapText } from "./figure.js";
import { clamp } from "./shared.js";

export const THUMBNAIL_SIZE_PX = 46;
const MAX_CACHED_THUMBNAILS = 1500;
const THUMBNAIL_GAP_PX = 4;
const THUMBNAIL_BORDER_PX = 3;
const THUMBNAIL_CORNER_RADIUS_PX = 5;
const CELL_KEY_STRIDE = 1024; // Spatial hash key = stride × cell column + cell row.
const DENSITY_CELLS_PER_UNIT = 5; // Grid cells per map unit.
const DENSITY_GRID_ORIGIN = 6; // Cells; keeps cell indices non-negative.
const DENSITY_GRID_SIZE = 32; // Cells per axis.
const MAX_LABEL_LINE_LENGTH = 24; // Characters.
const LABEL_LINE_HEIGHT_PX = 15;
const LABEL_FIRST_LINE_CENTER_PX = 10.5; // From the top of the label box.
const LABEL_SHIFT_PX = 22; // Vertical shift that is tried when a label collides.
const MAX_SHIFTABLE_LABELS = 20;
const LABEL_EDGE_MARGIN_PX = 12;
const AREA_PER_LABEL_PX2 = 11000; // Square pixels; limits the label count.

const NEIGHBOR_KEY_OFFSETS = [-1, 0, 1]
  .flatMap((dx) => [-1, 0, 1].map((dy) => CELL_KEY_STRIDE * dx + dy))
  .filter((offset) => offset !== 0);
const thumbnailCache = new Map();

/**
 * Draw `layers` ({rows, radius, alpha, getRowColor}) on `context` at `xs`, `ys` (CSS pixels).
 * Writes to ImageData, because canvas paths are too slow for tens of thousands of points.
 */
export function drawPoints(context, layers, xs, ys) {
  const { width, height } = context.canvas;
  const imageData = context.createImageData(width, height);
  const pixels = imageData.data;
  for (const { rows, radius, alpha, getRowColor } of layers) {
    const deviceRadius = radius * devicePixelRatio;
    const kernelRadius = Math.ceil(deviceRadius);
    const [offsets, coverages] = [[], []];
    for (let y = -kernelRadius; y <= kernelRadius; y++) {
      for (let x = -kernelRadius; x <= kernelRadius; x++) {
        const coverage = alpha * clamp(deviceRadius + 0.5 - Math.hypot(x, y), 0, 1);
        if (!coverage) continue;
        offsets.push(4 * (y * width + x));
        coverages.push(coverage);
      }
    }
    for (const row of rows) {
      const x = Math.round(xs[row] * devicePixelRatio);
      const y = Math.round(ys[row] * devicePixelRatio);
      if (
        x < kernelRadius ||
        y < kernelRadius ||
        x >= width - kernelRadius ||
        y >= height - kernelRadius
      )
        continue;
      const color = getRowColor(row);
      for (let index = 0; index < offsets.length; index++) {
        const byteIndex = 4 * (y * width + x) + offsets[index];
        const opacity = coverages[index] + (pixels[byteIndex + 3] / 255) * (1 - coverages[index]);
        const blendWeight = coverages[index] / opacity;
        pixels[byteIndex] += blendWeight * (color[0] - pixels[byteIndex]);
        pixels[byteIndex + 1] += blendWeight * (color[1] - pixels[byteIndex + 1]);
        pixels[byteIndex + 2] += blendWeight * (color[2] - pixels[byteIndex + 2]);
        pixels[byteIndex + 3] = 255 * opacity;
      }
    }
  }
  context.putImageData(imageData, 0, 0);
}

/** Greedily select, in order, the `rows` whose thumbnails at `xs`, `ys` do not overlap. */
export function selectNonOverlappingRows(rows, xs, ys) {
  const [cells, retainedRows, spacing] = [new Map(), [], THUMBNAIL_SIZE_PX + THUMBNAIL_GAP_PX];
  for (const row of rows) {
    const cell = CELL_KEY_STRIDE * Math.floor(xs[row] / spacing) + Math.floor(ys[row] / spacing);
    if (cells.has(cell)) continue;
    const neighborRows = NEIGHBOR_KEY_OFFSETS.map((offset) => cells.get(cell + offset));
    if (
      neighborRows.some(
        (otherRow) =>
          Math.abs(xs[otherRow] - xs[row]) < spacing && Math.abs(ys[otherRow] - ys[row]) < spacing,
      )
    )
      continue;
    cells.set(cell, row);
    retainedRows.push(row);
  }
  return retainedRows;
}

/**
 * Draw the image at `url` on `context`, centered on `x`, `y`, with a `borderColor` border. `onLoad`
 * is called once an uncached image loads. It is null during a pan or zoom, which defers the request
 * so that only images that remain visible are fetched.
 */
export function drawThumbnail(context, url, x, y, borderColor, onLoad) {
  if (!thumbnailCache.has(url) && onLoad) {
    if (thumbnailCache.size > MAX_CACHED_THUMBNAILS)
      thumbnailCache.delete(thumbnailCache.keys().next().value);
    thumbnailCache.set(url, Object.assign(new Image(), { src: url }));
  }
  const image = thumbnailCache.get(url);
  if (!image?.naturalWidth || !image.complete)
    return onLoad && image.addEventListener("load", onLoad);
  const cropSize = Math.min(image.naturalWidth, image.naturalHeight);
  context.fillStyle = borderColor;
  context.beginPath();
  context.roundRect(
    x - THUMBNAIL_SIZE_PX / 2,
    y - THUMBNAIL_SIZE_PX / 2,
    THUMBNAIL_SIZE_PX,
    THUMBNAIL_SIZE_PX,
    THUMBNAIL_CORNER_RADIUS_PX,
  );
  context.fill();
  const cropOrigin = [(image.naturalWidth - cropSize) / 2, (image.naturalHeight - cropSize) / 2];
  context.drawImage(
    image,
    ...cropOrigin,
    cropSize,
    cropSize,
    x - THUMBNAIL_SIZE_PX / 2 + THUMBNAIL_BORDER_PX,
    y - THUMBNAIL_SIZE_PX / 2 + THUMBNAIL_BORDER_PX,
    THUMBNAIL_SIZE_PX - 2 * THUMBNAIL_BORDER_PX,
    THUMBNAIL_SIZE_PX - 2 * THUMBNAIL_BORDER_PX,
  );
}

/**
 * For each value of `levels` among `rows`, return the row at the center of its densest grid cell,
 * in descending order of that cell's row count. `xs` and `ys` are in map units.
 */
export function findDensestRows(levels, rows, [xs, ys]) {
  const densestCells = new Map();
  for (const gridOffset of [0, 0.5]) {
    const cells = new Map();
    for (const row of rows) {
      const cellKey =
        DENSITY_GRID_SIZE ** 2 * levels[row] +
        DENSITY_GRID_SIZE *
          Math.floor(DENSITY_CELLS_PER_UNIT * xs[row] + DENSITY_GRID_ORIGIN + gridOffset) +
        Math.floor(DENSITY_CELLS_PER_UNIT * ys[row] + DENSITY_GRID_ORIGIN + gridOffset);
      if (levels[row] < 0) continue;
      if (!cells.has(cellKey)) cells.set(cellKey, []);
      cells.get(cellKey).push(row);
    }
    for (const cellRows of cells.values()) {
      if (cellRows.length > (densestCells.get(levels[cellRows[0]])?.length ?? 0))
        densestCells.set(levels[cellRows[0]], cellRows);
    }
  }
  const findCentralRow = (cellRows) => {
    const [x, y] = [xs, ys].map(
      (values) => cellRows.reduce((sum, row) => sum + values[row], 0) / cellRows.length,
    );
    return cellRows.reduce((a, b) =>
      Math.hypot(xs[a] - x, ys[a] - y) < Math.hypot(xs[b] - x, ys[b] - y) ? a : b,
    );
  };
  return [...densestCells.values()].sort((a, b) => b.length - a.length).map(findCentralRow);
}

/** Draw the `labels` ({name, x, y, color}) that fit on `context`, in the computed `style`. */
export function drawLabels(context, labels, style) {
  const { clientWidth: width, clientHeight: height } = context.canvas;
  const labelBoxes = [];
  Object.assign(context, {
    font: `600 13px ${style.fontFamily}`,
    textAlign: "center",
    textBaseline: "middle",
    lineWidth: 1.5,
  });
  for (const { name, x: anchorX, y: anchorY, color } of labels) {
    const texts = wrapText(name, MAX_LABEL_LINE_LENGTH);
    const halfWidth = Math.max(...texts.map((text) => context.measureText(text).width)) / 2 + 6;
    const boxHeight = 5 + LABEL_LINE_HEIGHT_PX * texts.length;
    const x = clamp(anchorX, halfWidth + 2, width - halfWidth - 2);
    const isUnoccupied = (y) =>
      labelBoxes.every(
        (box) =>
          Math.abs(box.x - x) > box.halfWidth + halfWidth + 2 ||
          Math.abs(box.y - y) > (box.height + boxHeight) / 2,
      );
    const y = (labels.length > MAX_SHIFTABLE_LABELS ? [0] : [0, -LABEL_SHIFT_PX, LABEL_SHIFT_PX])
      .map((offset) => clamp(anchorY + offset, LABEL_EDGE_MARGIN_PX, height - LABEL_EDGE_MARGIN_PX))
      .find(isUnoccupied);
    // Skipped labels appear at a higher zoom.
    if (y === undefined || labelBoxes.length > (width * height) / AREA_PER_LABEL_PX2) continue;
    labelBoxes.push({ x, y, halfWidth, height: boxHeight });
    context.beginPath();
    context.roundRect(x - halfWidth, y - boxHeight / 2, 2 * halfWidth, boxHeight, 10);
    Object.assign(context, {
      fillStyle: style.backgroundColor,
      strokeStyle: color,
      globalAlpha: 0.88,
    });
    context.fill();
    context.globalAlpha = 1;
    context.stroke();
    context.fillStyle = style.color;
    for (const [lineIndex, text] of texts.entries())
      context.fillText(
        text,
        x,
        y - boxHeight / 2 + LABEL_FIRST_LINE_CENTER_PX + LABEL_LINE_HEIGHT_PX * lineIndex,
      );
  }
}
