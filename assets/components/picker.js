// A horizontally scrolling list of thumbnails with optional captions.
import { createElement, defineComponent } from "./shared.js";

/** Render `photos`; `selectedRow` is null for a list with no selection. */
export default defineComponent(
  ({ photos, selectedRow }, { previousRoot, sendClick, getColor, createImage }) => {
    const createPhotoButton = (photo) =>
      createElement(
        "button",
        { style: `--color: ${getColor(photo.state)}` },
        createElement("div", { class: "thumb" }, createImage(photo)),
        photo.caption ? createElement("span", { class: "muted" }, photo.caption) : [],
      );
    // Reuse the elements while `photos` is unchanged, to preserve the scroll position.
    const photosSignature = JSON.stringify(photos);
    let root = previousRoot;
    if (previousRoot?.photosSignature !== photosSignature) {
      const label = selectedRow === null ? "Sorted photos" : "Start from";
      const newList = createElement(
        "div",
        { class: "picker", role: "group", "aria-label": label },
        photos.map(createPhotoButton),
      );
      root = Object.assign(
        createElement(
          "div",
          { class: "labelled" },
          selectedRow === null ? [] : createElement("span", {}, label),
          newList,
        ),
        { photosSignature },
      );
    }
    const list = root.lastChild;
    photos.forEach(({ row }, index) => {
      const button = list.children[index];
      // Assignment replaces the handler of the previous render.
      button.onclick = () => row !== selectedRow && sendClick(row);
      button.setAttribute("aria-pressed", row === selectedRow);
      if (row !== selectedRow) return;
      requestAnimationFrame(() => {
        const offset = button.offsetLeft - list.scrollLeft;
        if (offset < 0 || offset > list.clientWidth)
          list.scrollLeft = button.offsetLeft - list.clientWidth / 2;
      });
    });
    return root;
  },
);
