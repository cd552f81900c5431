// The panel that lists the selected photos and their actions.
import {
  createConfirmedSelect,
  createElement,
  createTextInput,
  describePhoto,
  formatCount,
} from "./shared.js";

const PAGE_SIZE = 96;

/**
 * Return the `root` and `render` function of the panel for the selection in `store`. If
 * `isStandalone`, actions that need the server are omitted.
 */
export function createSelectionPanel(store, isStandalone) {
  const root = createElement("div", { class: "selection" });
  const createButton = (label, onClick, isPrimary) =>
    createElement(
      "button",
      { class: isPrimary ? "button primary" : "button", onclick: onClick },
      label,
    );

  function createTile(row) {
    const photo = store.getPhoto(row);
    const deselectRow = () =>
      store.selectRows([...store.selectedRows].filter((otherRow) => otherRow !== row));
    return createElement(
      "div",
      { class: "tile", style: `--color: ${store.helpers.getColor(photo.state)}` },
      createElement(
        "button",
        {
          class: "thumb",
          title: `${describePhoto(photo)}\n${store.table.paths[row]}`,
          onclick: () => store.sendAction("open", [row]),
        },
        store.helpers.createImage(photo),
      ),
      createElement(
        "button",
        { class: "drop", "aria-label": "Deselect", title: "Deselect", onclick: deselectRow },
        "×",
      ),
    );
  }

  function createActions(rows) {
    const states = store.table.columns[0].levels;
    const relabelRows = (state) => state?.trim() && store.sendAction("relabel", rows, state);
    const relabelControl = createElement("span", { class: "row" });
    function handleStateChoice(index) {
      if (index < states.length) return relabelRows(states[index]);
      const nameInput = createTextInput(
        { type: "text", placeholder: "Its name, then Enter", "aria-label": "New state" },
        relabelRows,
      );
      relabelControl.replaceChildren(nameInput);
      nameInput.focus();
    }
    relabelControl.append(
      ...createConfirmedSelect("Relabel as", [...states, "A new state…"], handleStateChoice),
    );
    const singlePhotoButtons =
      rows.length > 1
        ? []
        : [
            createButton("Details", () => store.sendAction("open", rows), true),
            createButton("Watch it change", () => store.sendAction("play", rows)),
          ];
    return [
      ...singlePhotoButtons,
      relabelControl,
      createButton("Leave out", () => store.sendAction("exclude", rows)),
      createButton("Download", () => store.sendAction("download", rows)),
    ];
  }

  function render() {
    const rows = store.matchingRows.filter((row) => store.selectedRows.has(row));
    const isFiltered = store.dimmedRows.length > 0 && store.matchingRows.length > 0;
    if (!rows.length) {
      const selectAllButton = isFiltered
        ? createButton(`Select the ${formatCount(store.matchingRows.length, "photo")} shown`, () =>
            store.selectRows(store.matchingRows),
          )
        : [];
      const hint = store.matchingRows.length
        ? "Photos that you click or draw around appear here. Shift adds more."
        : "No photo matches.";
      return root.replaceChildren(
        createElement(
          "div",
          { class: "row" },
          createElement("span", { class: "muted" }, hint),
          selectAllButton,
        ),
      );
    }
    const tiles = createElement("div", { class: "tiles" });
    const appendPage = () =>
      tiles.append(
        ...rows.slice(tiles.children.length, tiles.children.length + PAGE_SIZE).map(createTile),
      );
    tiles.addEventListener(
      "scroll",
      () => tiles.scrollTop + 2 * tiles.clientHeight > tiles.scrollHeight && appendPage(),
    );
    appendPage();
    root.replaceChildren(
      createElement(
        "div",
        { class: "row" },
        createElement("b", {}, `${formatCount(rows.length, "photo")} selected`),
        isStandalone ? [] : createActions(rows),
        createButton("Clear", () => store.selectRows([])),
      ),
      tiles,
    );
  }
  return { root, render };
}
