// One scatter plot of the map: viewport, rendering and pointer interaction.

import {
  drawLabels,
  drawPoints,
  drawThumbnail,
  findDensestRows,
  selectNonOverlappingRows,
  THUMBNAIL_SIZE_PX,
} from "./map-canvas.js";
import { parseHexColor } from "./map-colors.js";
import { createPredictionCaption } from "./prediction.js";
import { clamp, createElement, GRAY, resetCanvas } from "./shared.js";

const MARGIN_PX = 22;
const HIT_RADIUS_PX = 14;
const MIN_THUMBNAIL_ZOOM = 1.8;
const MAX_ZOOM = 300;
const MAX_ROWS_FOR_UNZOOMED_THUMBNAILS = 40;
const IDLE_DELAY_MS = 120; // Time after the last pan or zoom until thumbnails are fetched.
const MIN_LASSO_SEGMENT_PX = 5;
const MAX_WHEEL_DELTA_PX = 120;
const PINCH_ZOOM_SCALE_PX = 80; // Wheel delta that zooms by a factor of e.
const WHEEL_ZOOM_SCALE_PX = 300;
const MIN_EXTENT = 0.1; // Map units.
const POINT_SPACING_RADII = 5.5; // Plot width / sqrt(point count), in point radii.
const DIMMED_POINT_SPACING_RADII = 6;
const MAX_POINT_RADIUS_PX = 6;
const MAX_ZOOMED_POINT_RADIUS_PX = 3.5;
const MAX_DIMMED_POINT_RADIUS_PX = 4;
const SELECTION_GROWTH_PX = 0.3;
const DIMMED_ALPHA = 0.15;
const UNSELECTED_POINT_ALPHA = 0.35;
const POINT_ALPHA = 0.88;
const UNSELECTED_THUMBNAIL_ALPHA = 0.45;
const SELECTION_OUTLINE_PX = 1.5;
const LABEL_GAP_PX = 8;

/**
 * Create the plot of `store.table.maps[mapIndex]`. `store` is shared by both plots; `view` ({zoom,
 * offset}) is mutated by panning and zooming.
 */
export function createPlot(mapIndex, store, view) {
  const { title, hint, accuracy, coordinates } = store.table.maps[mapIndex];
  const canvas = createElement("canvas", { role: "img", "aria-label": title });
  const [hoverRing, lasso] = [
    createElement("div", { class: "ring", hidden: true }),
    createElement("polyline"),
  ];
  const markers = store.predictedPhotos.map((photo) =>
    createElement(
      "figure",
      { class: "pin", style: `--color: ${store.helpers.getColor(photo.state)}` },
      store.helpers.createImage(photo),
      createPredictionCaption(photo.prediction),
    ),
  );
  const createZoomButton = (label, name, onClick) =>
    createElement(
      "button",
      { class: "button", "aria-label": name, title: name, onclick: onClick },
      label,
    );
  const zoomButtons = [
    createZoomButton("+", "Zoom in", () => zoomBy(2)),
    createZoomButton("−", "Zoom out", () => zoomBy(0.5)),
  ];
  const plot = createElement(
    "div",
    { class: "plot" },
    canvas,
    createElement("svg", {}, lasso),
    hoverRing,
    markers,
    createElement("div", { class: "zoomers" }, zoomButtons),
  );
  const extent = coordinates.map((values) =>
    values.reduce((max, value) => Math.max(max, Math.abs(value)), MIN_EXTENT),
  );
  const [xs, ys] = coordinates.map((values) => new Float32Array(values.length));
  let visibleRows = [];
  let thumbnailRows = [];
  let labelRows = [];
  let isFrameRequested = false;
  let idleTimer = 0;
  let drag = null;

  const getAxisLength = (axis) => (axis ? plot.clientHeight : plot.clientWidth);
  /** Return the [origin, scale] that convert map units to pixels on `axis` (0 is x, 1 is y). */
  const getAxisTransform = (axis) => [
    getAxisLength(axis) / 2 + view.offset[axis] * getAxisLength(axis),
    (view.zoom * (getAxisLength(axis) / 2 - MARGIN_PX)) / extent[axis],
  ];

  function draw() {
    isFrameRequested = false;
    if (!plot.clientWidth) return; // The element is detached or hidden.
    const [[originX, scaleX], [originY, scaleY], width, height] = [
      getAxisTransform(0),
      getAxisTransform(1),
      getAxisLength(0),
      getAxisLength(1),
    ];
    for (let row = 0; row < xs.length; row++) {
      xs[row] = originX + scaleX * coordinates[0][row];
      ys[row] = originY + scaleY * coordinates[1][row];
    }
    const isInViewport = (row) => xs[row] > 0 && ys[row] > 0 && xs[row] < width && ys[row] < height;
    const { selectedRows, rowColors, helpers } = store;
    visibleRows = store.matchingRows.filter(isInViewport);
    const [context, style, gray] = [
      resetCanvas(canvas),
      getComputedStyle(plot.nextSibling),
      parseHexColor(GRAY),
    ];
    const radius = clamp(
      width / POINT_SPACING_RADII / Math.sqrt(visibleRows.length),
      1,
      view.zoom < MIN_THUMBNAIL_ZOOM ? MAX_POINT_RADIUS_PX : MAX_ZOOMED_POINT_RADIUS_PX,
    );
    const [visibleSelectedRows, foreground] = [
      selectedRows.size ? visibleRows.filter((row) => selectedRows.has(row)) : [],
      style.color.match(/\d+/g).map(Number),
    ];
    const layers = [
      {
        rows: store.dimmedRows,
        radius: clamp(
          width / DIMMED_POINT_SPACING_RADII / Math.sqrt(xs.length),
          1,
          MAX_DIMMED_POINT_RADIUS_PX,
        ),
        alpha: DIMMED_ALPHA,
        getRowColor: () => gray,
      },
      {
        rows: visibleRows,
        radius,
        alpha: selectedRows.size ? UNSELECTED_POINT_ALPHA : POINT_ALPHA,
        getRowColor: (row) => rowColors[row],
      },
      {
        rows: visibleSelectedRows,
        radius: radius + SELECTION_OUTLINE_PX,
        alpha: 1,
        getRowColor: () => foreground,
      },
      {
        rows: visibleSelectedRows,
        radius: radius + SELECTION_GROWTH_PX,
        alpha: 1,
        getRowColor: (row) => rowColors[row],
      },
    ];
    drawPoints(context, layers, xs, ys);

    thumbnailRows =
      view.zoom >= MIN_THUMBNAIL_ZOOM ||
      store.matchingRows.length <= MAX_ROWS_FOR_UNZOOMED_THUMBNAILS
        ? selectNonOverlappingRows([...visibleSelectedRows, ...visibleRows], xs, ys)
        : [];
    for (const row of thumbnailRows) {
      context.globalAlpha =
        !selectedRows.size || selectedRows.has(row) ? 1 : UNSELECTED_THUMBNAIL_ALPHA;
      drawThumbnail(
        context,
        helpers.getImageUrl(store.getPhoto(row), "small"),
        xs[row],
        ys[row],
        `rgb(${rowColors[row]})`,
        idleTimer ? null : requestDraw,
      );
    }
    const createLabel = (row) => ({
      name: store.getPhoto(row).state,
      color: helpers.getColor(store.getPhoto(row).state),
      x: xs[row],
      y: ys[row] - (thumbnailRows.length ? THUMBNAIL_SIZE_PX / 2 + LABEL_GAP_PX : 0),
    });
    drawLabels(context, labelRows.filter(isInViewport).map(createLabel), style);
    for (const [markerIndex, photo] of store.predictedPhotos.entries()) {
      const [x, y] = photo.coordinates[mapIndex];
      positionMarker(markers[markerIndex], originX + scaleX * x, originY + scaleY * y);
    }
    zoomButtons[1].disabled = view.zoom === 1;
    Object.assign(plot.dataset, { drawn: true, photos: thumbnailRows.length });
  }

  function requestDraw() {
    if (!isFrameRequested) requestAnimationFrame(draw);
    isFrameRequested = true;
  }

  function handleIdle() {
    idleTimer = 0;
    requestDraw();
  }

  function panTo(offset) {
    view.offset = offset.map((axisOffset) =>
      clamp(axisOffset, (1 - view.zoom) / 2, (view.zoom - 1) / 2),
    );
    clearTimeout(idleTimer);
    idleTimer = setTimeout(handleIdle, IDLE_DELAY_MS);
    store.setHoveredRow(null);
    requestDraw();
  }

  function zoomBy(factor, anchorPoint = [getAxisLength(0) / 2, getAxisLength(1) / 2]) {
    const previousZoom = view.zoom;
    view.zoom = clamp(previousZoom * factor, 1, MAX_ZOOM);
    const anchors = anchorPoint.map((pixel, axis) => pixel / getAxisLength(axis) - 0.5);
    panTo(
      view.offset.map(
        (axisOffset, axis) =>
          anchors[axis] + ((axisOffset - anchors[axis]) * view.zoom) / previousZoom,
      ),
    );
  }

  function findRowAt([x, y]) {
    const thumbnailRow = thumbnailRows.find(
      (row) =>
        Math.abs(xs[row] - x) < THUMBNAIL_SIZE_PX / 2 &&
        Math.abs(ys[row] - y) < THUMBNAIL_SIZE_PX / 2,
    );
    let [nearestRow, minSquaredDistance] = [null, HIT_RADIUS_PX ** 2];
    for (const row of visibleRows) {
      const squaredDistance = (xs[row] - x) ** 2 + (ys[row] - y) ** 2;
      if (squaredDistance < minSquaredDistance)
        [nearestRow, minSquaredDistance] = [row, squaredDistance];
    }
    return thumbnailRow ?? nearestRow;
  }

  /** Test whether `row` lies in the polygon `vertices`, by ray casting. */
  function isInsidePolygon(vertices, row) {
    let isInside = false;
    for (
      let vertexIndex = 0, previousIndex = vertices.length - 1;
      vertexIndex < vertices.length;
      previousIndex = vertexIndex++
    ) {
      const [a, b] = [vertices[vertexIndex], vertices[previousIndex]];
      if (
        a[1] > ys[row] !== b[1] > ys[row] &&
        xs[row] < a[0] + ((b[0] - a[0]) * (ys[row] - a[1])) / (b[1] - a[1])
      )
        isInside = !isInside;
    }
    return isInside;
  }

  const getPointerPosition = (event) => [event.offsetX, event.offsetY];
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = {
      vertices: [getPointerPosition(event)],
      offset: view.offset,
      isPanning: store.isPanning || event.button > 0,
    };
  };
  canvas.onpointermove = (event) => {
    if (!drag) return store.setHoveredRow(findRowAt(getPointerPosition(event)), plot, xs, ys);
    const [[startX, startY], [lastX, lastY], [x, y]] = [
      drag.vertices[0],
      drag.vertices.at(-1),
      getPointerPosition(event),
    ];
    if (Math.hypot(x - lastX, y - lastY) > MIN_LASSO_SEGMENT_PX) drag.vertices.push([x, y]);
    store.setHoveredRow(null);
    if (drag.isPanning)
      panTo([
        drag.offset[0] + (x - startX) / getAxisLength(0),
        drag.offset[1] + (y - startY) / getAxisLength(1),
      ]);
    else lasso.setAttribute("points", drag.vertices.join(" "));
  };
  canvas.onpointerup = (event) => {
    const { vertices, isPanning } = drag ?? { vertices: [] };
    if (vertices.length === 1 && !event.button)
      store.selectRows(
        [findRowAt(vertices[0])].filter((row) => row !== null),
        event.shiftKey,
      );
    else if (vertices.length > 2 && !isPanning)
      store.selectRows(
        visibleRows.filter((row) => isInsidePolygon(vertices, row)),
        event.shiftKey,
      );
    canvas.onpointercancel();
  };
  canvas.onpointercancel = () => {
    drag = null;
    lasso.removeAttribute("points");
  };
  canvas.onpointerleave = () => store.setHoveredRow(null);
  canvas.ondblclick = (event) => {
    const row = findRowAt(getPointerPosition(event));
    if (row !== null) store.sendAction("open", [row]);
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    // Fully zoomed out: let the page scroll.
    if (event.deltaY > 0 && view.zoom === 1 && !idleTimer) return;
    event.preventDefault();
    zoomBy(
      Math.exp(
        -clamp(event.deltaY, -MAX_WHEEL_DELTA_PX, MAX_WHEEL_DELTA_PX) /
          (event.ctrlKey ? PINCH_ZOOM_SCALE_PX : WHEEL_ZOOM_SCALE_PX),
      ),
      getPointerPosition(event),
    );
  };
  new ResizeObserver(draw).observe(plot);

  const accuracyLabel =
    accuracy === null
      ? []
      : createElement(
          "span",
          {
            class: "score",
            title: "How often a held-out photo's nearest neighbours on this map vote for its state",
          },
          createElement("b", {}, `${accuracy}%`),
          " held-out accuracy, mean over states",
        );
  return {
    root: createElement(
      "section",
      {},
      createElement("header", {}, createElement("b", { title: hint }, title), accuracyLabel),
      plot,
      createElement("span", { class: "theme" }),
    ),
    requestDraw,
    updateLabelRows() {
      labelRows = findDensestRows(store.table.columns[0].values, store.matchingRows, coordinates);
    },
    highlightRow(row) {
      hoverRing.hidden = row === null;
      if (row !== null) hoverRing.style.translate = `${xs[row]}px ${ys[row]}px`;
    },
  };
}

/** Center `marker` on the pixel (`x`, `y`) of its plot, and keep its caption inside the edges. */
function positionMarker(marker, x, y) {
  const { clientWidth: plotWidth, clientHeight: plotHeight } = marker.parentElement;
  const [image, caption] = marker.children;
  const halfWidth = caption.offsetWidth / 2;
  const offsetX = clamp(clamp(x, halfWidth, plotWidth - halfWidth) - x, -halfWidth, halfWidth);
  const fitsBelow = y + image.offsetHeight / 2 + caption.offsetHeight <= plotHeight;
  marker.style.translate = `${x}px ${y}px`;
  caption.style.translate = `${offsetX}px ${fitsBelow ? 0 : -marker.offsetHeight}px`;
}
