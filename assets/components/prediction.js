// A new photo's predicted state, probabilities and progress.
import { clamp, createElement, formatPercent } from "./shared.js";

const formatProbability = (probability) => `${Math.round(100 * probability)}%`;

/** Create the caption of a photo on the map from its `prediction`. */
export function createPredictionCaption({ state, confidence, progress, isOod }) {
  return createElement(
    "figcaption",
    {},
    createElement("b", {}, `${state} ${formatProbability(confidence)}`),
    createElement("span", {}, `progress ${progress.toFixed(2)}`),
    isOod ? createElement("i", {}, "unfamiliar") : [],
  );
}

/** Create the card of `photo`, which has a `prediction`. A click sends its row. */
export function createPredictionCard(photo, { createChip, createImage, getColor, sendClick }) {
  const { path, state, confidence, progress, isOod, probabilities } = photo.prediction;
  const image = Object.assign(createImage(photo), { alt: path });
  const segments = probabilities.map(([segmentState, probability]) =>
    createElement("span", {
      title: `${segmentState}: ${formatProbability(probability)}`,
      style: `flex: ${probability}; background: ${getColor(segmentState)}`,
    }),
  );
  const progressWidth = formatPercent(clamp(progress, 0, 1));
  return createElement(
    "button",
    { class: "prediction", onclick: () => sendClick(photo.row) },
    createElement(
      "span",
      { class: "thumb", title: path },
      image,
      isOod ? createElement("span", { class: "badge" }, "unfamiliar") : [],
    ),
    createElement("span", { class: "probabilities" }, segments),
    createElement(
      "span",
      { class: "line" },
      createChip(state),
      createElement("span", { class: "confidence" }, formatProbability(confidence)),
    ),
    createElement(
      "span",
      { class: "line muted" },
      "Progress",
      createElement(
        "span",
        { class: "track" },
        createElement("span", { style: `width: ${progressWidth}` }),
      ),
      createElement("span", { class: "progress" }, progress.toFixed(2)),
    ),
  );
}
