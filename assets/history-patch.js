// Streamlit calls history.pushState on every URL update. A page navigation updates the path and the
// query string separately, in either order, and Back must not stop between the two. So only the
// first update after user input pushes a history entry; later updates replace that entry.
if (!globalThis.gfdlIsHistoryPatched) {
  globalThis.gfdlIsHistoryPatched = true;
  let hasUserInput = false;
  for (const type of ["pointerdown", "click", "keydown"]) {
    addEventListener(type, () => (hasUserInput = true), { capture: true });
  }
  addEventListener("popstate", () => (hasUserInput = false));
  const nativePushState = history.pushState.bind(history);
  history.pushState = (state, title, url) => {
    if (hasUserInput) nativePushState(state, title, url);
    else history.replaceState(state, title, url);
    hasUserInput = false;
  };
}
