// Both maps and their controls. Viewing and filtering run in the browser; only actions on photos
// are sent to the server.
import { createSaveButtons, saveFigure } from "./figure.js";
import { getCellText } from "./map-colors.js";
import { createControls, readQueryParams, writeQueryParams } from "./map-controls.js";
import { createMapFigure } from "./map-figure.js";
import { createPlot } from "./map-plot.js";
import { createSelectionPanel } from "./map-selection.js";
import { clamp, createElement, defineComponent } from "./shared.js";

const SIGNATURE_SAMPLE_SIZE = 9; // Coordinates that identify a map layout.
const TOOLTIP_OFFSET_PX = 26;
const TOOLTIP_MARGIN_PX = 4;

let tableCache = null;
let cachedSettings = null;

/** Render `data.table`, which is the table itself or its URL. */
export default defineComponent((data, helpers) => {
  const root = helpers.previousRoot ?? createElement("div", { class: "maps" });
  root.latestData = data;
  const tablePromise =
    typeof data.table === "string" ? fetchTable(data.table) : Promise.resolve(data.table);
  function handleLoadError() {
    tableCache = null;
    root.replaceChildren("The map could not be loaded. Reload the page.");
  }
  tablePromise.then(
    (loadedTable) => root.latestData === data && renderMaps(root, loadedTable, data, helpers),
    handleLoadError,
  );
  return root;
});

/** Fetch the table at `url`. The last one is cached, so returning to the page is instant. */
function fetchTable(url) {
  if (tableCache?.url !== url)
    tableCache = { url, table: fetch(url).then((response) => response.json()) };
  return tableCache.table;
}

function renderMaps(root, table, { predictedPhotos = [], standalone: isStandalone }, helpers) {
  const { columns, digests } = table;
  // A label edit preserves the viewport, filters and selection. A different layout resets them.
  const layoutSignature = table.maps
    .map(({ coordinates }) => [
      coordinates[0].length,
      coordinates[0].slice(0, SIGNATURE_SAMPLE_SIZE),
    ])
    .join();
  if (cachedSettings?.layoutSignature !== layoutSignature) {
    cachedSettings = {
      layoutSignature,
      color: "State",
      filters: {},
      search: "",
      isPanning: false,
      selectedRows: new Set(),
      views: table.maps.map(() => ({ zoom: 1, offset: [0, 0] })),
    };
  }
  const settings = cachedSettings;
  if (!isStandalone && !root.hasChildNodes()) readQueryParams(settings);
  const excludedRows = new Set(table.excludedRows);
  // Order by digest: in table order, the last state would occlude the others.
  table.drawOrder ??= digests
    .map((_, row) => row)
    .filter((row) => !excludedRows.has(row))
    .sort((a, b) => (digests[a] < digests[b] ? -1 : 1));
  const [tooltipImage, tooltipCaption] = [
    createElement("img", { alt: "" }),
    createElement("div", { class: "muted" }),
  ];
  const tooltip = createElement(
    "div",
    { class: "card", hidden: true },
    tooltipImage,
    tooltipCaption,
  );

  const store = {
    table,
    helpers,
    predictedPhotos,
    get selectedRows() {
      return settings.selectedRows;
    },
    get isPanning() {
      return settings.isPanning;
    },
    getPhoto: (row) => ({
      digest: digests[row],
      state: getCellText(columns[0], row),
      object: getCellText(columns[1], row),
    }),
    sendAction: (action, rows, state) =>
      helpers.sendClick({ action, state, ids: rows.map((row) => table.ids[row]) }),
    selectRows(rows, isAdditive) {
      settings.selectedRows = new Set(isAdditive ? [...settings.selectedRows, ...rows] : rows);
      selectionPanel.render();
      for (const plot of plots) plot.requestDraw();
    },
    setHoveredRow(row, plot, xs, ys) {
      for (const otherPlot of plots) otherPlot.highlightRow(row);
      tooltip.hidden = row === null;
      if (row === null) return;
      const photo = store.getPhoto(row);
      const column = controls.getColorColumn();
      tooltipImage.src = helpers.getImageUrl(photo, "small");
      const columnText =
        columns.indexOf(column) > 1
          ? `${column.name.split(",")[0]}: ${getCellText(column, row)}`
          : "";
      tooltipCaption.replaceChildren(
        helpers.createChip(photo.state),
        ...[photo.object, columnText, table.paths[row].split("/").at(-1)].map((text) =>
          createElement("div", {}, text),
        ),
      );
      plot.append(tooltip);
      const left =
        xs[row] < plot.clientWidth / 2
          ? xs[row] + TOOLTIP_OFFSET_PX
          : xs[row] - tooltip.offsetWidth - TOOLTIP_OFFSET_PX;
      const top = clamp(
        ys[row] - tooltip.offsetHeight / 2,
        TOOLTIP_MARGIN_PX,
        plot.clientHeight - tooltip.offsetHeight - TOOLTIP_MARGIN_PX,
      );
      tooltip.style.translate = `${left}px ${top}px`;
    },
  };
  const plots = table.maps.map((_, index) => createPlot(index, store, settings.views[index]));
  const selectionPanel = createSelectionPanel(store, isStandalone);
  const controls = createControls(store, settings, handleSettingsChange);

  function handleSettingsChange() {
    root.dataset.shown = store.matchingRows.length;
    if (!isStandalone) writeQueryParams(settings);
    for (const plot of plots) plot.updateLabelRows();
    store.selectRows(store.matchingRows.filter((row) => settings.selectedRows.has(row)));
  }

  const modeButtons = ["Lasso", "Move"].map((label, index) =>
    createElement(
      "button",
      {
        class: "button",
        title: "A right-button drag always moves",
        onclick: () => setPanning(index > 0),
      },
      label,
    ),
  );
  function setPanning(isPanning) {
    settings.isPanning = isPanning;
    root.classList.toggle("panning", isPanning);
    modeButtons[0].setAttribute("aria-pressed", !isPanning);
    modeButtons[1].setAttribute("aria-pressed", isPanning);
  }

  setPanning(settings.isPanning);
  controls.render();
  const saveButtons =
    table.maps.length > 1
      ? createSaveButtons((format) =>
          saveFigure(createMapFigure(store, controls.getColorColumn().name), "map", format),
        )
      : [];
  const toolbar = createElement(
    "div",
    { class: "row tools" },
    controls.inputs,
    createElement("span", { class: "row modes" }, modeButtons, saveButtons),
  );
  root.replaceChildren(
    toolbar,
    controls.legend,
    createElement(
      "div",
      { class: "pair" },
      plots.map((plot) => plot.root),
    ),
    selectionPanel.root,
  );
}
