// The transition player: canvas, playback controls, photo strip and charts.

import { computeFramePosition, createFrameRenderer } from "./player-canvas.js";
import { createCharts } from "./player-charts.js";
import { clamp, createElement, defineComponent, describePhoto, interpolate } from "./shared.js";

const LOOP_PAUSE_SECONDS = 1; // At the end of a loop; the pause at its start is half as long.
const PLAYBACK_RATES = [1, 2, 4, 0.5];
const MAX_FRAME_DELTA_MS = 100; // Limits the jump after a stall or a hidden tab.
const HIGHLIGHT_DISTANCE = 0.75; // Photos from the current position.
const INDEX_EPSILON = 1e-6; // Frames; absorbs rounding error when stepping.
const KEY_DIRECTIONS = { ArrowRight: 1, ArrowLeft: -1 };
const SLIDER_KEY_DIRECTIONS = { ArrowUp: 1, ArrowDown: -1, PageUp: 1, PageDown: -1 };

/**
 * Render a transition. `data.frames` are the photos of the strip, `data.animation` holds rendered
 * frames, and `data.renderJobUrl` is the status URL of a render job in progress.
 */
export default defineComponent((data, helpers) => {
  const { animation, renderJobUrl, shouldReportEnd, ...transition } = data;
  const signature = JSON.stringify(transition);
  const isSameTransition = helpers.previousRoot?.signature === signature;
  const root = isSameTransition ? helpers.previousRoot : createPlayer(transition, helpers);
  const previousJobUrl = root.renderJobUrl;
  Object.assign(root, { signature, renderJobUrl, shouldReportEnd });
  if (!renderJobUrl) root.setAnimation(animation, false);
  else if (renderJobUrl !== previousJobUrl)
    pollRenderJob(root, renderJobUrl, () => helpers.sendClick("ended"));
  return root;
});

/**
 * Long-poll `jobUrl` and play each new version of the animation in `root`. `onEnd` reruns the page,
 * so it is called only on failure or if `root.shouldReportEnd` is set.
 */
async function pollRenderJob(root, jobUrl, onEnd) {
  root.setAnimation(null, true);
  let jobStatus = { isRendering: true, version: 0 };
  while (jobStatus.isRendering) {
    jobStatus = await fetch(`${jobUrl}/${jobStatus.version}`)
      .then((response) => response.json())
      .catch(() => ({ failed: true }));
    if (root.renderJobUrl !== jobUrl || !root.isConnected) return;
    if (jobStatus.animation) root.setAnimation(jobStatus.animation, jobStatus.isRendering);
  }
  if (jobStatus.failed || root.shouldReportEnd) onEnd();
}

/** Return the fractional index of `t` in the ascending array `times`. */
function findFractionalIndex(times, t) {
  const index = times.findLastIndex((time) => time <= t);
  if (index < 0 || index === times.length - 1) return Math.max(index, 0);
  return index + (t - times[index]) / (times[index + 1] - times[index]);
}

/** Return the index of the entry of `times` that is nearest to `t`. */
function findNearestIndex(times, t) {
  const distances = times.map((time) => Math.abs(time - t));
  return distances.indexOf(Math.min(...distances));
}

function createPlayer(data, helpers) {
  const { route, frames, secondsPerStep } = data;
  const photoTimes = frames.map((frame) => frame.t);
  const photoStates = frames.map((frame) => frame.state);
  const settings = helpers.previousRoot?.settings ?? { isLooping: true, playbackRate: 1 };
  let progress = 0; // Playback position, 0 to 1; outside that range during a loop pause.
  let timeline = { times: photoTimes, states: photoStates, duration: 1 };
  let isPlaying = !data.paused && !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let currentUrlsKey = null;

  const renderer = createFrameRenderer();
  const charts = createCharts(data, helpers);
  const stateBadge = createElement("div", { class: "badge" });
  const statusTag = createElement("div", { class: "tag", role: "status", hidden: true });
  const timeOutput = createElement("output", { "aria-live": "off" });
  const slider = createElement("input", {
    type: "range",
    min: 0,
    max: 1,
    step: 0.01,
    "aria-label": "t",
    oninput: () => seekToTime(slider.valueAsNumber),
  });
  const playButton = createElement("button", {
    class: "toggle",
    title: "Space plays and pauses; the arrow keys step",
    onclick: () => setPlaying(!isPlaying),
  });
  const loopButton = createElement(
    "button",
    { class: "pill", "aria-pressed": String(settings.isLooping), onclick: toggleLoop },
    "Loop",
  );
  const speedButton = createElement(
    "button",
    { class: "pill", title: "Speed", onclick: cyclePlaybackRate },
    `${settings.playbackRate}×`,
  );
  const photoButtons = frames.map((frame, index) =>
    createElement(
      "button",
      {
        style: `--color: ${helpers.getColor(frame.state)}`,
        title: describePhoto(frame),
        onclick: () => seekToPhoto(index),
      },
      createElement("div", { class: "thumb" }, helpers.createImage(frame)),
      createElement("span", { class: "muted" }, frame.caption ?? frame.t.toFixed(2)),
    ),
  );
  const sidePanel = createElement(
    "div",
    { class: "side" },
    createElement("header", {}, charts.tabs, timeOutput),
    charts.root,
    createElement(
      "div",
      { class: "controls" },
      createElement("div", {}, playButton, speedButton, loopButton),
      slider,
    ),
    createElement(
      "div",
      { class: "ends muted" },
      createElement("span", {}, route[0]),
      createElement("span", {}, route.at(-1)),
    ),
    createElement("div", { class: "strip" }, photoButtons),
  );
  const viewport = createElement(
    "div",
    { class: "hero", onclick: () => setPlaying(!isPlaying) },
    renderer.canvas,
    stateBadge,
    statusTag,
  );
  const root = createElement(
    "div",
    {
      class: "player",
      tabindex: 0,
      onkeydown: handleKeyDown,
      onkeyup: handleKeyUp,
      "aria-label": `${route[0]} to ${route.at(-1)}`,
    },
    createElement("div", { class: "stage" }, viewport, sidePanel),
  );

  function toggleLoop() {
    settings.isLooping = !settings.isLooping;
    loopButton.setAttribute("aria-pressed", settings.isLooping);
  }

  function cyclePlaybackRate() {
    settings.playbackRate =
      PLAYBACK_RATES[(PLAYBACK_RATES.indexOf(settings.playbackRate) + 1) % PLAYBACK_RATES.length];
    speedButton.textContent = `${settings.playbackRate}×`;
  }

  /**
   * Load `animation`, which is null while pending and undefined to play the photos. `isRendering`
   * is true while a more detailed version is expected.
   */
  async function setAnimation(animation, isRendering) {
    const isPending = animation === null;
    statusTag.hidden = !isPending && !animation?.isSynthesized;
    statusTag.classList.toggle("busy", isPending);
    const synthesizedLabel = isRendering ? "Synthesised · adding detail…" : "Synthesised";
    statusTag.textContent = isPending ? "Matching the photos…" : synthesizedLabel;
    if (statusTag.hidden) statusTag.textContent = "";
    const urls =
      animation?.frameUrls ??
      frames
        .slice(0, isPending ? 1 : undefined)
        .map((frame) => helpers.getImageUrl(frame, "large"));
    if (currentUrlsKey === urls.join()) return;
    currentUrlsKey = urls.join();
    root.dataset.ready ??= false;
    if (!(await renderer.loadFrames(urls, !animation)))
      return stateBadge.replaceChildren("A photo has moved or changed");
    if (currentUrlsKey !== urls.join()) return;
    const times = animation?.times ?? photoTimes.slice(0, urls.length);
    timeline = {
      times,
      states: animation?.states ?? photoStates,
      duration: (secondsPerStep * (times.length - 1)) / (animation?.steps ?? 1),
      isSynthesized: Boolean(animation?.isSynthesized),
    };
    root.dataset.ready = !isPending;
    render();
  }

  /** Draw the frame at `progress`. The slider and the badge show that frame's t and state. */
  function render() {
    const { times, states, isSynthesized } = timeline;
    const framePosition = computeFramePosition(progress, times.length, !isSynthesized);
    const t = interpolate(times, framePosition);
    // A fractional strip index: 2.5 is halfway between photos 2 and 3.
    const photoPosition = isSynthesized ? findFractionalIndex(photoTimes, t) : framePosition;
    renderer.drawFrame(clamp(progress, 0, 1));
    for (const [index, button] of photoButtons.entries())
      button.classList.toggle("now", Math.abs(index - photoPosition) < HIGHLIGHT_DISTANCE);
    const frameIndex = Math.round(framePosition);
    const isExternalPhoto = frameIndex === 0 && frames[0].row < 0;
    const state = isExternalPhoto ? null : states[frameIndex];
    if (stateBadge.state !== state)
      stateBadge.replaceChildren(isExternalPhoto ? "Your photo" : helpers.createChip(state));
    stateBadge.state = state;
    slider.value = t;
    timeOutput.value = `t = ${t.toFixed(2)}`;
    charts.setPosition(t, photoPosition);
  }

  function setPlaying(shouldPlay) {
    isPlaying = shouldPlay;
    if (shouldPlay && progress >= 1) progress = 0;
    playButton.setAttribute("aria-label", shouldPlay ? "Pause" : "Play");
  }

  /** Pause on the frame nearest to `t`. Only synthesized frames are blended to reach it. */
  function seekToTime(t) {
    const findIndex = timeline.isSynthesized ? findFractionalIndex : findNearestIndex;
    setPlaying(false);
    progress = findIndex(timeline.times, t) / Math.max(timeline.times.length - 1, 1);
    render();
  }

  function seekToPhoto(index) {
    const photoIndex = clamp(index, 0, frames.length - 1);
    if (timeline.isSynthesized) return seekToTime(photoTimes[photoIndex]);
    setPlaying(false);
    progress = photoIndex / Math.max(frames.length - 1, 1);
    render();
  }

  function stepFrame(direction) {
    const lastIndex = Math.max(timeline.times.length - 1, 1);
    const position = clamp(progress, 0, 1) * lastIndex;
    setPlaying(false);
    progress = clamp(
      (direction > 0
        ? Math.floor(position + INDEX_EPSILON) + 1
        : Math.ceil(position - INDEX_EPSILON) - 1) / lastIndex,
      0,
      1,
    );
    render();
  }

  const isPlayKey = (event) => event.key === " " && !event.target.matches(".pill, [role=tab]");

  function handleKeyDown(event) {
    const sliderDirection = event.target === slider && SLIDER_KEY_DIRECTIONS[event.key];
    const direction = KEY_DIRECTIONS[event.key] ?? sliderDirection;
    if (isPlayKey(event)) setPlaying(!isPlaying);
    else if (direction) stepFrame(direction);
    else return;
    event.preventDefault();
  }

  function handleKeyUp(event) {
    if (isPlayKey(event)) event.preventDefault();
  }

  function handleAnimationFrame(timestamp, previousTimestamp) {
    if (!root.isConnected) return;
    if (isPlaying && root.dataset.ready === "true" && timeline.duration > 0) {
      const pauseFraction = LOOP_PAUSE_SECONDS / timeline.duration;
      progress +=
        (settings.playbackRate * Math.min(timestamp - previousTimestamp, MAX_FRAME_DELTA_MS)) /
        1000 /
        timeline.duration;
      if (progress > 1 && !settings.isLooping) setPlaying(false);
      if (progress > 1 + pauseFraction) progress = -pauseFraction / 2;
      render();
    } else renderer.drawFrame(clamp(progress, 0, 1));
    requestAnimationFrame((nextTimestamp) => handleAnimationFrame(nextTimestamp, timestamp));
  }

  setPlaying(isPlaying);
  render();
  requestAnimationFrame((timestamp) => handleAnimationFrame(timestamp, timestamp));
  return Object.assign(root, { settings, setAnimation });
}
