// The route between two states, and the photos that best discriminate them.
import { createElement, defineComponent } from "./shared.js";

/** Render `route` (state names) and `groups` (the photos of each state). */
export default defineComponent(({ route, groups }, { createChip, createThumbnail }) =>
  createElement(
    "div",
    { class: "between" },
    createElement(
      "section",
      {},
      createElement("h3", {}, "The route"),
      createElement(
        "div",
        { class: "row route" },
        route.flatMap((state, index) => [index ? "→" : "", createChip(state)]),
      ),
    ),
    createElement(
      "section",
      {},
      createElement("h3", {}, "Photos that tell them apart"),
      groups.map(({ state, photos }) => [
        createChip(state),
        createElement("div", { class: "six" }, photos.map(createThumbnail)),
      ]),
    ),
  ),
);
