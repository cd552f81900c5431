// The state graph: one node per state, and edges between similar states.
import {
  createPrintSvg,
  createSaveButtons,
  createTextLines,
  PRINT_THEME,
  saveFigure,
} from "./figure.js";
import { LARGE_GRAPH_NODE_COUNT, SMALL_GRAPH_NODE_COUNT } from "./graph-layout.js";
import { renderGraph } from "./graph-svg.js";
import { clamp, createElement, defineComponent } from "./shared.js";

const SCREEN_THEME = { foreground: "var(--st-text-color)", background: "var(--panel)" };
const MIN_PRINT_WIDTH_PX = 560;
const PRINT_WIDTH_PER_NODE_PX = 190;
const PRINT_VERTICAL_PADDING_PX = 130;
const MIN_PRINT_HEIGHT_PX = 200;
const CAPTION_HEIGHT_PX = 56;

/** Render `data.nodes`, `data.edges` and the optional highlighted `data.route`. */
export default defineComponent((data, helpers) => {
  const { route = [], standalone: isStandalone } = data;
  let firstState = null;
  const [container, hint] = [
    createElement("div", { class: "frame" }),
    createElement("span", { class: "muted" }),
  ];
  const createGraphSvg = (...options) =>
    renderGraph(data, helpers, container.clientWidth, container.clientHeight, ...options);

  function handleNodeClick(state) {
    if (firstState !== null && firstState !== state)
      return helpers.sendClick({ pair: [firstState, state] });
    firstState = firstState === state ? null : state;
    hint.textContent =
      firstState === null ? "" : `Now click a state to compare with ${firstState}.`;
    render();
  }
  const handleEdgeClick = ({ source, target }) => helpers.sendClick({ play: [source, target] });
  const render = () =>
    container.replaceChildren(
      createGraphSvg(
        SCREEN_THEME,
        isStandalone
          ? {}
          : {
              onNodeClick: handleNodeClick,
              onEdgeClick: handleEdgeClick,
              selectedStates: firstState === null ? [route[0], route.at(-1)] : [firstState],
            },
      ),
    );
  new ResizeObserver(() => container.clientWidth && render()).observe(container);

  function createPrintFigure() {
    const { nodes, edges } = data;
    const width = Math.min(
      Math.max(container.clientWidth, MIN_PRINT_WIDTH_PX),
      PRINT_WIDTH_PER_NODE_PX * nodes.length,
    );
    const aspectRatio =
      Math.max(...nodes.map(({ coordinates }) => Math.abs(coordinates[1]))) /
      Math.max(...nodes.map(({ coordinates }) => Math.abs(coordinates[0])));
    const height =
      nodes.length > SMALL_GRAPH_NODE_COUNT
        ? container.clientHeight
        : clamp(width * aspectRatio + PRINT_VERTICAL_PADDING_PX, MIN_PRINT_HEIGHT_PX, width);
    const captionLines = [];
    if (edges.some((edge) => edge.forward || edge.backward))
      captionLines.push("An arrow points to a state's nearest, and not forward in time.");
    if (edges.some((edge) => edge.isSignificant === false))
      captionLines.push("Dotted links may be chance.");
    if (edges.some((edge) => edge.isSignificant))
      captionLines.push(
        nodes.length > LARGE_GRAPH_NODE_COUNT
          ? "Solid links beat chance; darker ones survive resampling more often."
          : "Solid links beat chance; %: how often they survive resampling.",
      );
    const graph = renderGraph({ ...data, route: [] }, helpers, width, height, PRINT_THEME);
    return createPrintSvg(
      width,
      height + CAPTION_HEIGHT_PX,
      graph,
      createTextLines(captionLines, width / 2, height + 16, 12, { "text-anchor": "middle" }),
    );
  }
  const saveButtons = createSaveButtons((format) =>
    saveFigure(createPrintFigure(), "states", format),
  );
  return createElement(
    "div",
    { class: "graph", style: `--count: ${data.nodes.length}` },
    container,
    createElement("div", { class: "row" }, hint, saveButtons),
  );
});
