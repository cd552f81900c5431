// SVG rendering of the state graph, for the screen and for export.
import { createTextLines } from "./figure.js";
import {
  getMaxLength,
  HALF_CHARACTER_WIDTH_EM,
  LARGE_GRAPH_NODE_COUNT,
  layoutNodes,
  wrapLabel,
} from "./graph-layout.js";
import { clamp, createElement } from "./shared.js";

const HALF_LINE_HEIGHT_EM = 0.58;
const MIN_NODE_RADIUS_PX = 13;
const MAX_NODE_RADIUS_PX = 38;
const NODE_SPACING_RADII = 7; // Side of the square area per node, in node radii.
const FONT_SIZE_PX = 14;
const LARGE_GRAPH_FONT_SIZE_PX = 11;
const BADGE_WIDTH_PX = 40;
const BADGE_HEIGHT_PX = 20;
const ALIGNMENT_TOLERANCE = 0.05; // Cosine difference below which the earlier label side wins.
const ARROWHEAD_LENGTH_PX = 9;
const LARGE_GRAPH_ARROWHEAD_LENGTH_PX = 6;
const ARROWHEAD_ANGLE_RAD = 0.45;
const EDGE_GAP_PX = 5; // Between a node and the end of an edge.
const UNTESTED_EDGE_SUPPORT = 0.6; // Fraction; styles edges that have no significance test.

const getAngle = (from, to) => Math.atan2(to[1] - from[1], to[0] - from[0]);
const offsetPoint = ([x, y], angle, length) => [
  x + length * Math.cos(angle),
  y + length * Math.sin(angle),
];

/**
 * Return an SVG of `nodes`, `edges` and `route`, `width` by `height` pixels, in the given theme.
 * `onNodeClick(state)` and `onEdgeClick(edge)` make it interactive, and `selectedStates` are
 * highlighted.
 */
export function renderGraph(
  { nodes, edges, route = [] },
  helpers,
  width,
  height,
  { foreground, background },
  { onNodeClick, onEdgeClick, selectedStates = [] } = {},
) {
  const isLargeGraph = nodes.length > LARGE_GRAPH_NODE_COUNT;
  const radius = clamp(
    Math.sqrt((width * height) / nodes.length) / NODE_SPACING_RADII,
    MIN_NODE_RADIUS_PX,
    MAX_NODE_RADIUS_PX,
  );
  const fontSize = isLargeGraph ? LARGE_GRAPH_FONT_SIZE_PX : FONT_SIZE_PX;
  const arrowheadLength = isLargeGraph ? LARGE_GRAPH_ARROWHEAD_LENGTH_PX : ARROWHEAD_LENGTH_PX;
  const centers = layoutNodes(nodes, width, height, radius, fontSize);
  const createLabel = (text, [x, y], fontSize, attributes) =>
    createElement(
      "text",
      {
        x,
        y,
        "font-size": fontSize,
        "text-anchor": "middle",
        dy: "0.35em",
        style: `fill: ${foreground}`,
        ...attributes,
      },
      text,
    );

  const arrowheads = []; // Drawn last, so that no label occludes an arrowhead.
  const edgeElements = edges.map((edge) => {
    const [from, to] = [centers.get(edge.source), centers.get(edge.target)];
    const angle = getAngle(from, to);
    const [tail, tip, midpoint] = [
      offsetPoint(from, angle, radius + EDGE_GAP_PX),
      offsetPoint(to, angle, -radius - EDGE_GAP_PX),
      [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2],
    ];
    const getArrowheadPath = (point, sign) =>
      `M${offsetPoint(point, angle + ARROWHEAD_ANGLE_RAD, -arrowheadLength * sign)}L${point}L${offsetPoint(point, angle - ARROWHEAD_ANGLE_RAD, -arrowheadLength * sign)}`;
    const pathData = `M${tail}L${tip}`;
    const isChance = edge.isSignificant === false;
    const addArrowhead = (point, sign) =>
      arrowheads.push(
        createElement("path", {
          d: getArrowheadPath(point, sign),
          "stroke-opacity": isChance ? 0.35 : 0.8,
        }),
      );
    if (edge.forward) addArrowhead(tip, 1);
    if (edge.backward) addArrowhead(tail, -1);
    const strength = (edge.support ?? UNTESTED_EDGE_SUPPORT) ** 2;
    const attributes = {
      "stroke-width": (isLargeGraph ? 0.8 : 1.2) + 1.4 * strength,
      "stroke-opacity": 0.2 + 0.65 * strength,
      "stroke-dasharray": isChance ? "0.5 6" : edge.shared === false && "5 6",
    };
    const name = `${edge.source} → ${edge.target}`;
    const badgeWidth = isChance ? BADGE_HEIGHT_PX : BADGE_WIDTH_PX;
    const badge =
      edge.isSignificant === null || (isLargeGraph && !onEdgeClick)
        ? []
        : [
            createElement("rect", {
              x: midpoint[0] - badgeWidth / 2,
              y: midpoint[1] - BADGE_HEIGHT_PX / 2,
              width: badgeWidth,
              height: BADGE_HEIGHT_PX,
              rx: BADGE_HEIGHT_PX / 2,
              style: `fill: ${background}; stroke: ${foreground}; stroke-opacity: 0.25`,
            }),
            createLabel(isChance ? "?" : `${Math.round(100 * edge.support)}%`, midpoint, 12),
          ];
    const hitArea = onEdgeClick
      ? [
          createElement("title", {}, `Watch ${name}`),
          createElement("path", {
            d: pathData,
            fill: "none",
            stroke: "transparent",
            "stroke-width": 16,
          }),
        ]
      : [];
    return createElement(
      "g",
      {
        class: isChance ? "link chance" : "link",
        ...getButtonAttributes(`Play ${name}`, onEdgeClick && (() => onEdgeClick(edge))),
      },
      hitArea,
      createElement("path", {
        d: pathData,
        class: "edge",
        fill: "none",
        ...attributes,
        style: `stroke: ${foreground}`,
      }),
      createElement("g", { class: "badge" }, badge),
    );
  });

  const nodeElements = nodes.map((node) => {
    const [x, y] = centers.get(node.state);
    const adjacentStates = edges.flatMap(({ source, target }) =>
      source === node.state ? [target] : target === node.state ? [source] : [],
    );
    const texts = wrapLabel(node.state);
    const labelAttributes = { "font-weight": 600, "text-anchor": "middle" };
    const halfSize = [
      HALF_CHARACTER_WIDTH_EM * fontSize * getMaxLength(texts),
      HALF_LINE_HEIGHT_EM * fontSize * texts.length,
    ];
    const getLabelPosition = (angle) => [
      x + Math.cos(angle) * (radius + halfSize[0] + 6),
      y + Math.sin(angle) * (radius + halfSize[1] + 5),
    ];
    const isLabelInBounds = (angle) =>
      Math.abs(getLabelPosition(angle)[0] - width / 2) + halfSize[0] < width / 2;
    // Position the label on the side farthest from the edges: below, above, right or left.
    const getEdgeAlignment = (angle) =>
      Math.max(
        0.5,
        ...adjacentStates.map((adjacentState) =>
          Math.cos(getAngle([x, y], centers.get(adjacentState)) - angle),
        ),
      );
    const candidateAngles = isLargeGraph
      ? [Math.PI / 2]
      : [Math.PI / 2, -Math.PI / 2, ...[0, Math.PI].filter(isLabelInBounds)];
    const labelPosition = getLabelPosition(
      candidateAngles.reduce((bestAngle, angle) =>
        getEdgeAlignment(angle) < getEdgeAlignment(bestAngle) - ALIGNMENT_TOLERANCE
          ? angle
          : bestAngle,
      ),
    );
    const imageRadius = radius - 2;
    return createElement(
      "g",
      {
        class: selectedStates.includes(node.state) ? "node picked" : "node",
        opacity: node.isAbsent ? 0.2 : 1,
        ...getButtonAttributes(node.state, onNodeClick && (() => onNodeClick(node.state))),
      },
      createElement("title", {}, node.state),
      createElement("image", {
        href: helpers.getImageUrl(node, "small"),
        x: x - imageRadius,
        y: y - imageRadius,
        width: 2 * imageRadius,
        height: 2 * imageRadius,
        preserveAspectRatio: "xMidYMid slice",
        "clip-path": "url(#round)",
      }),
      createElement("circle", {
        cx: x,
        cy: y,
        r: imageRadius,
        fill: "none",
        stroke: helpers.getColor(node.state),
        "stroke-width": isLargeGraph ? 3 : 4,
      }),
      createTextLines(texts, ...labelPosition, fontSize, {
        ...labelAttributes,
        "aria-hidden": true,
        style: `fill: ${background}; stroke: ${background}; stroke-width: 4`,
      }),
      createTextLines(texts, ...labelPosition, fontSize, {
        ...labelAttributes,
        style: `fill: ${foreground}`,
      }),
    );
  });
  return createElement(
    "svg",
    {
      width,
      height,
      viewBox: `0 0 ${width} ${height}`,
      class: isLargeGraph ? "many" : "",
      "stroke-linecap": "round",
      "stroke-linejoin": "round",
      "font-family": "Helvetica, Arial, sans-serif",
    },
    createElement(
      "clipPath",
      { id: "round", clipPathUnits: "objectBoundingBox" },
      createElement("circle", { cx: 0.5, cy: 0.5, r: 0.5 }),
    ),
    createElement("rect", { width, height, style: `fill: ${background}` }),
    route.length
      ? createElement("polyline", {
          class: "route",
          points: route.map((state) => centers.get(state)).join(" "),
        })
      : [],
    edgeElements,
    nodeElements,
    createElement(
      "g",
      {
        fill: "none",
        "stroke-width": isLargeGraph ? 1.4 : 2.2,
        "pointer-events": "none",
        style: `stroke: ${foreground}`,
      },
      arrowheads,
    ),
  );
}

function getButtonAttributes(name, onClick) {
  return onClick
    ? {
        role: "button",
        tabindex: 0,
        "aria-label": name,
        onclick: onClick,
        onkeydown: ({ key }) => key === "Enter" && onClick(),
      }
    : {};
}
