// Photos with the outline of their object. A click, a tap or the keyboard selects a point.
import { clamp, createElement, defineComponent, formatPercent } from "./shared.js";

const GRID_SIZE = 1000; // The coordinate range of `photo.path`.
const KEY_STEP = 0.02; // Fraction of the side.
const SHIFT_KEY_STEP = 0.1;
const BUSY_TIMEOUT_MS = 4000; // A click that changes nothing causes no render to end the state.
const KEY_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** Render `photos` above `hint`. `marker` is null or [index, x, y], in fractions of the sides. */
export default defineComponent(
  ({ photos, isInteractive, hint, marker }, { previousRoot, sendClick }) => {
    // Reuse the elements while the images are unchanged, to preserve the focus and the cursor.
    const signature = JSON.stringify([isInteractive, photos.map((photo) => photo.src)]);
    let root = previousRoot;
    if (root?.imageSignature !== signature) {
      const frames = photos.map((photo, index) => {
        const frame = createFrame(photo);
        if (isInteractive) enablePointing(frame, (x, y) => sendClick({ index, x, y }));
        return frame;
      });
      root = createElement(
        "div",
        {},
        createElement("div", { class: "outlines" }, frames),
        createElement("p", { class: "muted" }),
      );
      Object.assign(root, { imageSignature: signature, frames });
    }
    for (const [index, frame] of root.frames.entries())
      updateFrame(frame, photos[index].path, marker?.[0] === index ? marker.slice(1) : null);
    Object.assign(root.lastChild, { textContent: hint, hidden: !hint });
    return root;
  },
);

function createFrame({ src, aspectRatio }) {
  return createElement(
    "div",
    { class: "outline", style: `--aspect-ratio: ${aspectRatio}` },
    createElement("img", { src, alt: "Photo with its object outlined", draggable: "false" }),
    createElement(
      "svg",
      { viewBox: `0 0 ${GRID_SIZE} ${GRID_SIZE}`, preserveAspectRatio: "none" },
      createElement("path", { class: "background" }),
      createElement("path", { class: "casing" }),
      createElement("path", { class: "contour" }),
    ),
    createElement("span", { class: "marker", hidden: true }),
  );
}

function updateFrame(frame, path, markerPoint) {
  const [background, casing, contour] = frame.querySelectorAll("path");
  background.setAttribute("d", path === null ? "" : `M0 0H${GRID_SIZE}V${GRID_SIZE}H0Z${path}`);
  casing.setAttribute("d", path ?? "");
  contour.setAttribute("d", path ?? "");
  const marker = frame.querySelector(".marker");
  marker.hidden = !markerPoint;
  if (markerPoint) positionElement(marker, ...markerPoint);
  frame.setAttribute("aria-busy", false);
}

/** Make `frame` call `onPoint(x, y)` for a click, or for Enter or Space at its keyboard cursor. */
function enablePointing(frame, onPoint) {
  const cursor = createElement("span", { class: "cursor" });
  let point = [0.5, 0.5];
  let busyTimer;

  function moveCursor(x, y) {
    point = [clamp(x, 0, 1), clamp(y, 0, 1)];
    positionElement(cursor, ...point);
  }

  function submitPoint() {
    frame.setAttribute("aria-busy", true);
    clearTimeout(busyTimer);
    busyTimer = setTimeout(() => frame.setAttribute("aria-busy", false), BUSY_TIMEOUT_MS);
    onPoint(...point);
  }

  frame.addEventListener("click", ({ clientX, clientY }) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    moveCursor((clientX - left) / width, (clientY - top) / height);
    submitPoint();
  });
  frame.addEventListener("keydown", (event) => {
    const direction = KEY_DIRECTIONS[event.key];
    if (!direction && event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    const step = event.shiftKey ? SHIFT_KEY_STEP : KEY_STEP;
    if (direction) moveCursor(point[0] + step * direction[0], point[1] + step * direction[1]);
    else if (!event.repeat) submitPoint();
  });
  frame.tabIndex = 0;
  frame.role = "application"; // Screen readers then pass the arrow keys through.
  frame.ariaLabel = "Outline. Arrow keys move the cursor, and Enter selects that point.";
  frame.append(cursor);
  moveCursor(...point);
}

function positionElement(element, x, y) {
  Object.assign(element.style, { left: formatPercent(x), top: formatPercent(y) });
}
