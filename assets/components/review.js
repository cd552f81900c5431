// Review cards for suspected label errors and outliers. A resolved card keeps its position.
import { createConfirmedSelect, createElement, defineComponent } from "./shared.js";

const PAGE_SIZE = 24;

/**
 * Render `cards` out of `totalCount`, with `states` as the relabeling options. `isOutlierReview`
 * is true when the cards are outliers instead of suspected label errors.
 */
export default defineComponent(
  (
    { cards, totalCount, states, isOutlierReview },
    { previousRoot, createChip, sendClick, createImage },
  ) => {
    function createCard(photo) {
      const { originalState, predictedState, isExcluded, isConfirmed, isOod } = photo;
      const createActionHandler = (action, state) => () =>
        sendClick({ action, state, ids: [photo.id] });
      const createButton = (label, onClick) =>
        createElement("button", { class: "button", title: label, onclick: onClick }, label);
      const isResolved = isExcluded || isConfirmed || photo.state !== originalState;
      const [stateSelect, applyButton] = createConfirmedSelect("Other", states, (index) =>
        createActionHandler("relabel", states[index])(),
      );
      const acceptButton = createButton(
        `Make it ${predictedState}`,
        createActionHandler("relabel", predictedState),
      );
      const excludeButton = createButton("Leave out", createActionHandler("exclude"));
      const undoButton = createButton(
        "Undo",
        isExcluded
          ? createActionHandler("include")
          : isConfirmed
            ? createActionHandler("unconfirm")
            : createActionHandler("relabel", originalState),
      );
      const confirmButton = createButton("Keep", createActionHandler("confirm"));
      const createLabelRow = (text, state) =>
        createElement(
          "div",
          { class: "line" },
          createElement("span", { class: "muted" }, text),
          state === undefined ? [] : createChip(state),
        );
      const predictionRow =
        isOutlierReview || !predictedState || (isOod && !originalState)
          ? createLabelRow("Unlike every state")
          : createLabelRow(
              originalState ? "Looks like" : `${Math.round(100 * photo.confidence)}% like`,
              predictedState,
            );
      return createElement(
        "article",
        { class: isResolved ? "done" : "" },
        createElement(
          "button",
          { class: "thumb", onclick: createActionHandler("open") },
          createImage(photo),
        ),
        createElement("div", { class: "name", title: photo.path }, photo.path.split("/").at(-1)),
        photo.object
          ? createElement("div", { class: "name muted", title: photo.object }, photo.object)
          : [],
        createLabelRow(originalState ? "Labelled" : "No label", originalState || undefined),
        isResolved
          ? isExcluded
            ? createLabelRow("Left out")
            : createLabelRow(isConfirmed ? "Kept as" : "Now", photo.state)
          : predictionRow,
        createElement(
          "div",
          { class: "choices" },
          // Undo is offset from the first button, so a double click cannot revert its own action.
          isResolved
            ? [createElement("span"), undoButton]
            : [
                isOutlierReview || !predictedState ? excludeButton : acceptButton,
                originalState ? confirmButton : [],
                stateSelect,
                applyButton,
                isOutlierReview || !predictedState ? [] : excludeButton,
              ],
        ),
      );
    }
    const grid = createElement("div", { class: "cards" });
    const showMoreButton = createElement("button", {
      class: "button",
      onclick: () => renderCards(root.visibleCount + PAGE_SIZE),
    });
    const root = createElement(
      "div",
      { class: isOutlierReview ? "review misfits" : "review" },
      grid,
      showMoreButton,
    );
    function renderCards(visibleCount) {
      root.visibleCount = visibleCount;
      grid.append(...cards.slice(grid.children.length, visibleCount).map(createCard));
      showMoreButton.hidden = visibleCount >= totalCount;
      showMoreButton.disabled = visibleCount >= cards.length;
      showMoreButton.textContent = showMoreButton.disabled
        ? "Train again to see the next ones"
        : "Show more";
    }
    renderCards(previousRoot?.visibleCount ?? PAGE_SIZE);
    return root;
  },
);
