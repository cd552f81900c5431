// Color, filter and search controls of the map. In the app they are mirrored in the URL. A filter
// is a level name, null for missing values, or a [min, max] range.
import { computeColumnColors, MAX_LEGEND_ENTRIES } from "./map-colors.js";
import { createElement, createTextInput } from "./shared.js";

const BUILT_IN_COLUMN_COUNT = 2; // State and object precede the metadata columns.
const MAX_FILTER_OPTIONS = 3000;

/** Update `settings` from the `map` query parameter, if it is present and valid. */
export function readQueryParams(settings) {
  const queryParams = new URLSearchParams(location.search);
  if (!queryParams.has("map")) return;
  try {
    const { color, filters, search } = JSON.parse(queryParams.get("map"));
    Object.assign(settings, {
      color: String(color),
      filters: { ...filters },
      search: String(search),
    });
  } catch {
    // A malformed parameter leaves the defaults, and is overwritten on the next render.
  }
}

/** Write `color`, `filters` and `search` to the `map` query parameter, unless all are defaults. */
export function writeQueryParams({ color, filters, search }) {
  const url = new URL(location.href);
  const isDefault = color === "State" && !search && !Object.keys(filters).length;
  if (isDefault) url.searchParams.delete("map");
  else url.searchParams.set("map", JSON.stringify({ color, filters, search }));
  history.replaceState(history.state, "", url);
}

/**
 * Create the controls that edit `settings`. Each change updates the row colors and the matching
 * rows in `store`, then calls `onChange()`.
 */
export function createControls(store, settings, onChange) {
  const { table, helpers } = store;
  const { columns } = table;
  const legend = createElement("nav", { class: "row" });
  const filterBar = createElement("span", { class: "row" });
  const getColorColumn = () => columns.find(({ name }) => name === settings.color) ?? columns[0];
  const getFilterLevel = (column) =>
    Object.hasOwn(settings.filters, column.name)
      ? column.levels.indexOf(settings.filters[column.name])
      : undefined;

  // Remove filters on unknown columns or levels, which would match no photo.
  for (const [name, filter] of Object.entries(settings.filters)) {
    const column = columns.find((candidate) => candidate.name === name);
    const isApplicable = column?.levels
      ? filter === null || column.levels.includes(filter)
      : column && Array.isArray(filter);
    if (!isApplicable) delete settings.filters[name];
  }

  function setFilter(column, level) {
    if (level === undefined) delete settings.filters[column.name];
    else settings.filters[column.name] = column.levels[level] ?? null;
    const focusedLabel = filterBar.getRootNode().activeElement?.getAttribute("aria-label");
    render();
    [...filterBar.children]
      .find((select) => select.getAttribute("aria-label") === focusedLabel)
      ?.focus();
  }

  function createLevelFilter(column) {
    const allLabel =
      columns.indexOf(column) < BUILT_IN_COLUMN_COUNT
        ? `All ${column.name.toLowerCase()}s`
        : `Any ${column.name}`;
    const missingOption = column.values.includes(-1) ? new Option("(none)", -1) : [];
    const levelOptions = column.levels
      .slice(0, MAX_FILTER_OPTIONS)
      .map((level, index) => new Option(level, index));
    const handleChange = ({ target }) =>
      setFilter(column, target.value === "" ? undefined : Number(target.value));
    const select = createElement(
      "select",
      { "aria-label": column.name, onchange: handleChange },
      new Option(allLabel, ""),
      levelOptions,
      missingOption,
    );
    select.value = getFilterLevel(column) ?? "";
    return select;
  }

  function createRangeInputs(column) {
    const bounds = [...(settings.filters[column.name] ?? ["", ""])];
    return ["from", "to"].map((placeholder, boundIndex) => {
      function handleInput({ target }) {
        bounds[boundIndex] = target.value;
        settings.filters[column.name] = bounds;
        applyFilters();
      }
      const attributes = { type: "text", inputmode: "decimal", class: "limit", placeholder };
      return createTextInput(
        {
          ...attributes,
          "aria-label": `${column.name} ${placeholder}`,
          value: bounds[boundIndex],
          oninput: handleInput,
        },
        applyFilters,
      );
    });
  }

  function buildPredicates() {
    const column = getColorColumn();
    const query = settings.search.trim().normalize().toLowerCase();
    const filteredColumns = columns.filter(
      (candidate) => candidate.levels && getFilterLevel(candidate) !== undefined,
    );
    const predicates = filteredColumns.map((candidate) => {
      const level = getFilterLevel(candidate);
      return (row) => candidate.values[row] === level;
    });
    const bounds = column.levels ? [] : (settings.filters[column.name] ?? []);
    const [min, max] = bounds.map((bound) => Number.parseFloat(String(bound).replace(",", ".")));
    if ([min, max].some(Number.isFinite))
      predicates.push(
        (row) =>
          column.values[row] !== null && !(column.values[row] < min || column.values[row] > max),
      );
    if (query) predicates.push((row) => table.paths[row].normalize().toLowerCase().includes(query));
    return predicates;
  }

  // Does not re-render the controls, so a text input keeps its focus.
  function applyFilters() {
    const predicates = buildPredicates();
    store.matchingRows = [];
    store.dimmedRows = [];
    for (const row of table.drawOrder)
      (predicates.every((predicate) => predicate(row))
        ? store.matchingRows
        : store.dimmedRows
      ).push(row);
    onChange();
  }

  function render() {
    const column = getColorColumn();
    const handleLevelClick = (level) =>
      setFilter(column, level === getFilterLevel(column) ? undefined : level);
    const colors = computeColumnColors(
      column,
      helpers,
      column.levels && getFilterLevel(column),
      handleLevelClick,
    );
    Object.assign(store, { rowColors: colors.rowColors, legendEntries: colors.legendEntries });
    legend.replaceChildren(...colors.legend, ...(column.levels ? [] : createRangeInputs(column)));
    const hasFilterSelect = (candidate, index) =>
      index < BUILT_IN_COLUMN_COUNT ||
      getFilterLevel(candidate) !== undefined ||
      (candidate === column && candidate.levels.length > MAX_LEGEND_ENTRIES);
    filterBar.replaceChildren(
      ...columns
        .filter((candidate, index) => candidate.levels?.length && hasFilterSelect(candidate, index))
        .map(createLevelFilter),
    );
    applyFilters();
  }

  function handleColorChange({ target }) {
    settings.color = target.value;
    render();
  }

  function handleSearchInput({ target }) {
    settings.search = target.value;
    applyFilters();
  }

  const columnNames = columns
    .filter((column) => column.levels?.length !== 0)
    .map(({ name }) => name);
  const options = columnNames.map(
    (name) => new Option(`Colour: ${name}`, name, false, name === settings.color),
  );
  const colorSelect = createElement(
    "select",
    { "aria-label": "Colour by", onchange: handleColorChange },
    options,
  );
  const searchAttributes = {
    type: "search",
    placeholder: "Find a file",
    "aria-label": "Find a file",
    value: settings.search,
  };
  const searchInput = createTextInput({ ...searchAttributes, oninput: handleSearchInput }, () =>
    store.selectRows(store.matchingRows),
  );
  return { inputs: [colorSelect, filterBar, searchInput], legend, getColorColumn, render };
}
