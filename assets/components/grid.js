// A paginated grid of thumbnails, with one section per group.
import { createPredictionCard } from "./prediction.js";
import { createElement, defineComponent, formatCount } from "./shared.js";

const INITIAL_PHOTO_COUNT = 12;
const PAGE_SIZE = 240;

/** Render `groups`; `overflowMessage` stands for the photos that the payload omits. */
export default defineComponent(({ groups, overflowMessage }, helpers) => {
  const createTile = (photo) =>
    photo.prediction ? createPredictionCard(photo, helpers) : helpers.createThumbnail(photo);
  const createSection = ({ state, title, count: totalCount, photos }) => {
    const thumbnails = createElement("div", { class: "thumbs" });
    const showMoreButton = createElement("button", {
      class: "more",
      onclick: () => renderPhotos(thumbnails.children.length + PAGE_SIZE),
    });
    const renderPhotos = (visibleCount) => {
      thumbnails.append(...photos.slice(thumbnails.children.length, visibleCount).map(createTile));
      showMoreButton.disabled = visibleCount >= photos.length;
      showMoreButton.hidden = visibleCount >= totalCount;
      showMoreButton.textContent = showMoreButton.disabled
        ? overflowMessage
        : totalCount - visibleCount > PAGE_SIZE
          ? "Show more"
          : "Show all";
    };
    renderPhotos(groups.length > 1 ? INITIAL_PHOTO_COUNT : 4 * INITIAL_PHOTO_COUNT);
    return createElement(
      "section",
      {},
      createElement(
        "header",
        {},
        title ? createElement("b", {}, title) : helpers.createChip(state),
        createElement("span", { class: "muted" }, formatCount(totalCount, "photo")),
        showMoreButton,
      ),
      thumbnails,
    );
  };
  return createElement("div", { class: "grid" }, groups.map(createSection));
});
