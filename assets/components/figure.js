// Figure export as SVG or PNG: dark on white in any theme, with images embedded.
import { createElement } from "./shared.js";

export const PRINT_THEME = {
  foreground: "#1c2230",
  background: "#ffffff",
  font: "Helvetica, Arial, sans-serif",
};
export const PNG_SCALE = 4; // PNG pixels per CSS pixel.
const LINE_HEIGHT_EM = 1.15;

/** Create the SVG and PNG buttons, which call `onSave(format)`. */
export function createSaveButtons(onSave) {
  return ["svg", "png"].map((format) =>
    createElement(
      "button",
      { class: "button", onclick: () => onSave(format) },
      `Save ${format.toUpperCase()}`,
    ),
  );
}

/** Create an SVG of `width` by `height` pixels that holds `children`, in the print theme. */
export function createPrintSvg(width, height, ...children) {
  const attributes = {
    "font-family": PRINT_THEME.font,
    "font-size": 13,
    fill: PRINT_THEME.foreground,
  };
  return createElement(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, ...attributes },
    createElement("rect", { width, height, fill: PRINT_THEME.background }),
    children.flat(2),
  );
}

/** Split `text` into lines of at most `maxLength` characters, at word boundaries if possible. */
export function wrapText(text, maxLength) {
  const segments = text.match(
    new RegExp(`.{1,${maxLength}}(?=\\s|$)|.{1,${maxLength - 1}}[_-]|.{1,${maxLength}}`, "gu"),
  ) ?? [""];
  return segments.map((segment) => segment.trim());
}

/**
 * Create one SVG text element per entry of `texts`, at `x` and vertically centered on `y`, with
 * `fontSize` in pixels and extra `attributes`.
 */
export function createTextLines(texts, x, y, fontSize, attributes = {}) {
  const top = y - ((texts.length - 1) * fontSize * LINE_HEIGHT_EM) / 2;
  return texts.map((text, index) =>
    createElement(
      "text",
      {
        x,
        y: top + index * fontSize * LINE_HEIGHT_EM,
        dy: "0.35em",
        "font-size": fontSize,
        ...attributes,
      },
      text,
    ),
  );
}

function readAsDataUrl(blob) {
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  return new Promise((resolve) => reader.addEventListener("load", () => resolve(reader.result)));
}

/** Inline the images of `svg` and download it as `fileStem`.`format` ("svg" or "png"). */
export async function saveFigure(svg, fileStem, format) {
  for (const image of svg.querySelectorAll("image")) {
    const response = await fetch(image.getAttribute("href"));
    image.setAttribute("href", await readAsDataUrl(await response.blob()));
  }
  let blob = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  if (format === "png") {
    const svgImage = createElement("img", { src: await readAsDataUrl(blob) });
    await svgImage.decode();
    const canvas = createElement("canvas", {
      width: PNG_SCALE * svgImage.width,
      height: PNG_SCALE * svgImage.height,
    });
    canvas.getContext("2d").drawImage(svgImage, 0, 0, canvas.width, canvas.height);
    blob = await new Promise((resolve) => canvas.toBlob(resolve));
  }
  createElement("a", {
    href: URL.createObjectURL(blob),
    download: `${fileStem}.${format}`,
  }).click();
}
