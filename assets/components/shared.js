// DOM, formatting and Streamlit utilities shared by all components.

const MAX_CLICK_HISTORY = 30;

const SVG_TAGS = new Set([
  "svg",
  "path",
  "line",
  "polyline",
  "circle",
  "rect",
  "g",
  "text",
  "image",
  "title",
  "clipPath",
]);

export const GRAY = "#8b93a1";

/**
 * Create an HTML or SVG element of type `tag`. `attributes` named `on*` become event listeners, and
 * those set to false are omitted. String `children` become text nodes, so user input is never
 * parsed as HTML.
 */
export function createElement(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(2));
  return element;
}

/**
 * Send `value` to Python together with the recent click history of `host`, because Streamlit
 * retains only the last of several rapid trigger values.
 */
function sendClick(host, value) {
  const click = { id: `${Date.now()} ${Math.random()}`, value };
  host.clickHistory = [...(host.clickHistory ?? []), click].slice(-MAX_CLICK_HISTORY);
  host.setTriggerValue("click", host.clickHistory);
}

/**
 * Return a select of `options` named `label`, and an Apply button that calls `onConfirm(index)`.
 * The button is needed because each arrow key press fires a change event.
 */
export function createConfirmedSelect(label, options, onConfirm) {
  const select = createElement(
    "select",
    { "aria-label": label },
    new Option(`${label}…`, ""),
    options.map((text, index) => new Option(text, index)),
  );
  const handleConfirm = () => select.value !== "" && onConfirm(Number(select.value));
  const button = createElement(
    "button",
    { class: "button primary", hidden: true, onclick: handleConfirm },
    "Apply",
  );
  select.addEventListener("change", () => button.toggleAttribute("hidden", select.value === ""));
  return [select, button];
}

/**
 * Create an input with `attributes` that calls `onEnter(value)`. Key events do not propagate,
 * because Streamlit binds keys such as R to its own shortcuts.
 */
export function createTextInput(attributes, onEnter) {
  function handleKeyDown(event) {
    event.stopPropagation();
    if (event.key === "Enter") onEnter(event.target.value);
  }
  return createElement("input", { ...attributes, onkeydown: handleKeyDown });
}

/**
 * Wrap `render(data, helpers)`, which returns the root element, as a Streamlit component. It is
 * called only when `data` changes, so a page rerun neither restarts an animation nor resets a
 * scroll position.
 */
export function defineComponent(render) {
  return ({ data, parentElement: host, setTriggerValue }) => {
    host.setTriggerValue = setTriggerValue;
    const signature = JSON.stringify(data);
    if (host.signature !== signature) {
      host.signature = signature;
      const colors = new Map([["", GRAY], ...data.colors]);
      // An exported HTML page has no server, so it embeds its images as data URLs.
      const embeddedImages = globalThis.gfdlEmbeddedImages;
      const getImageUrl = (photo, size) =>
        photo.src ??
        (embeddedImages
          ? (embeddedImages[photo.digest] ?? "data:,")
          : `/photos/${data.project}/${photo.digest}/${size}`);
      const createImage = (photo) =>
        createElement("img", {
          loading: "lazy",
          src: getImageUrl(photo, "small"),
          alt: describePhoto(photo),
        });
      const root = render(data, {
        getImageUrl,
        previousRoot: host.root,
        getColor: (state) => colors.get(state),
        sendClick: (value) => sendClick(host, value),
        createChip: (state) =>
          createElement(
            "span",
            { class: "chip", title: state, style: `--color: ${colors.get(state)}` },
            createElement("span", {}, state || "Unlabelled"),
          ),
        createImage,
        createThumbnail: (photo) =>
          createElement(
            "button",
            {
              class: "thumb",
              title: describePhoto(photo),
              onclick: () => sendClick(host, photo.row),
            },
            createImage(photo),
          ),
      });
      if (!host.root) host.append(root);
      else if (host.root !== root) {
        const hadFocus = host.root.contains(host.activeElement);
        host.root.replaceWith(root);
        // Restore focus, so that keys such as Escape still reach an enclosing dialog.
        if (hadFocus) {
          root.tabIndex = Math.max(root.tabIndex, -1);
          root.focus({ preventScroll: true });
        }
      }
      host.root = root;
    }
  };
}

/** Limit `value` to the interval [`min`, `max`]. */
export const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

/** Format `fraction` (0 to 1) as an unrounded CSS percentage. */
export const formatPercent = (fraction) => `${100 * fraction}%`;

/** Format `count` followed by `noun`, pluralized unless `count` is 1. */
export const formatCount = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Resize `canvas` to its CSS box, clear it, and return a 2D context in CSS pixel units. */
export function resetCanvas(canvas) {
  [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((length) =>
    Math.max(1, length * devicePixelRatio),
  );
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** Return the state and object of `photo`, for alt text and tooltips. */
export function describePhoto(photo) {
  return [photo.state, photo.object].filter(Boolean).join(", ");
}

/** Linearly interpolate `values` at the fractional index `position`. */
export function interpolate(values, position) {
  const index = Math.floor(position);
  return values[index] + (position - index) * ((values[index + 1] ?? 0) - values[index]);
}
