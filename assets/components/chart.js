// A Plotly chart whose points may represent photos. Plotly's stylesheet does not apply inside a
// shadow root, so this component mounts in the light DOM.
import { createSaveButtons, PNG_SCALE, PRINT_THEME } from "./figure.js";
import { clamp, createElement, defineComponent, describePhoto } from "./shared.js";

const PRINT_WIDTH_PX = 760;
const PRINT_EXTRA_HEIGHT_PX = 40;
const TOOLTIP_RIGHT_OFFSET_PX = 20;
const TOOLTIP_LEFT_OFFSET_PX = 170;
const TOOLTIP_TOP_OFFSET_PX = 90;
const TOOLTIP_HEIGHT_PX = 190;

function loadPlotly() {
  globalThis.gfdlPlotlyPromise ??= new Promise((resolve, reject) => {
    document.head.append(
      createElement("script", { src: "/plotly.js", onload: resolve, onerror: reject }),
    );
  });
  return globalThis.gfdlPlotlyPromise.then(() => globalThis.Plotly);
}

function applyTheme(layout, foreground, background, fontFamily) {
  const axisDefaults = {
    automargin: true,
    gridcolor: "#8b93a133",
    zeroline: false,
    fixedrange: true,
  };
  return {
    ...layout,
    xaxis: { ...axisDefaults, ...layout.xaxis },
    yaxis: { ...axisDefaults, ...layout.yaxis },
    font: { color: foreground, family: fontFamily, size: 14 },
    paper_bgcolor: background,
    plot_bgcolor: background,
    hovermode: "closest",
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    margin: { l: 10, r: 10, t: 34, b: 10 },
  };
}

/** Plot `traces` with `layout` at `height` pixels; `name` is the stem of the saved file. */
export default defineComponent(({ traces, layout, height, name }, helpers) => {
  const plot = createElement("div", { style: `height: ${height}px` });
  const tooltip = createElement("div", { class: "gfdl-hover", hidden: true });

  function showTooltip({ points: [{ customdata: photo }], event }) {
    const bounds = plot.getBoundingClientRect();
    const x = event.clientX - bounds.left;
    tooltip.replaceChildren(
      helpers.createImage(photo),
      createElement("div", {}, describePhoto(photo)),
    );
    const left = x < bounds.width / 2 ? x + TOOLTIP_RIGHT_OFFSET_PX : x - TOOLTIP_LEFT_OFFSET_PX;
    const top = clamp(
      event.clientY - bounds.top - TOOLTIP_TOP_OFFSET_PX,
      0,
      height - TOOLTIP_HEIGHT_PX,
    );
    tooltip.style.translate = `${left}px ${top}px`;
    tooltip.hidden = false;
  }

  function hideTooltip() {
    tooltip.hidden = true;
  }

  async function renderChart() {
    const plotly = await loadPlotly();
    const { color, fontFamily } = getComputedStyle(plot);
    // Purging a plot that is still being drawn throws inside Plotly.
    const { previousRoot } = helpers;
    previousRoot?.renderPromise.finally(() => plotly.purge(previousRoot.firstChild));
    await plotly.newPlot(plot, traces, applyTheme(layout, color, "#0000", fontFamily), {
      displayModeBar: false,
      responsive: true,
    });
    if (!traces.some((trace) => trace.customdata)) return;
    plot.on("plotly_hover", showTooltip);
    plot.on("plotly_unhover", hideTooltip);
    plot.on("plotly_click", ({ points }) => helpers.sendClick(points[0].customdata.row));
  }

  async function saveChart(format) {
    const figure = {
      data: traces,
      layout: applyTheme(layout, PRINT_THEME.foreground, PRINT_THEME.background, PRINT_THEME.font),
    };
    const scale = format === "png" ? PNG_SCALE : 1;
    (await loadPlotly()).downloadImage(figure, {
      format,
      filename: name,
      scale,
      width: PRINT_WIDTH_PX,
      height: height + PRINT_EXTRA_HEIGHT_PX,
    });
  }

  const root = createElement(
    "div",
    { class: "gfdl-chart", "data-name": name },
    plot,
    tooltip,
    createElement("div", { class: "gfdl-savers" }, createSaveButtons(saveChart)),
  );
  root.renderPromise = renderChart();
  return root;
});
