// Details of one photo: its per-state scores, nearest neighbors and active atoms.
import { createElement, defineComponent, formatPercent } from "./shared.js";

/** Render the `predictedState`, `stateScores`, `neighbors` and `atoms` of the payload. */
export default defineComponent(
  (
    { predictedState, stateScores, neighbors, atoms },
    { createChip, getColor, createThumbnail },
  ) => {
    const formatRoundedPercent = (fraction) => `${Math.round(100 * fraction)}%`;
    const createPhotoStrip = (photos) =>
      createElement(
        "div",
        { class: "strip" },
        photos.map((photo) =>
          createElement(
            "div",
            { style: `--color: ${getColor(photo.state)}` },
            createThumbnail(photo),
          ),
        ),
      );
    const createScoreRow = ({ state, probability, score }) => [
      createChip(state),
      createElement(
        "div",
        {
          class: "track",
          title: `Its atoms rebuild ${formatRoundedPercent(score)} of the photo`,
        },
        createElement("div", {
          style: `width: ${formatPercent(probability)}; background: ${getColor(state)}`,
        }),
      ),
      createElement("span", { class: "muted" }, formatRoundedPercent(probability)),
    ];
    const createAtomRow = ({ number: atomNumber, fraction, topPhotos }) => [
      createElement(
        "span",
        { class: "muted" },
        `Atom ${atomNumber} · ${formatRoundedPercent(fraction)}`,
      ),
      createPhotoStrip(topPhotos),
    ];
    return createElement(
      "div",
      { class: "details" },
      createElement(
        "section",
        {},
        createElement("h3", {}, "Its fit to each state, held out"),
        createElement("div", { class: "fits" }, stateScores.map(createScoreRow)),
      ),
      createElement(
        "section",
        {},
        createElement("h3", {}, "Nearest neighbours"),
        createPhotoStrip(neighbors),
      ),
      createElement(
        "details",
        {},
        createElement("summary", {}, `The atoms of ${predictedState} that rebuild it`),
        createElement("div", { class: "muted" }, "Each is shown by the photos that use it most."),
        createElement("div", { class: "atoms" }, atoms.map(createAtomRow)),
      ),
    );
  },
);
