// The player's canvas, which cross-fades between consecutive frames.
import { clamp, createElement } from "./shared.js";

const FADE_DURATION_MS = 1200;

const fetchBitmap = async (url) => createImageBitmap(await (await fetch(url)).blob());

/**
 * Return the fractional frame index that is drawn at `progress` (0 to 1) of `frameCount` frames.
 * If `arePhotos`, each is unblended for half of each interval, so that it stays sharp.
 */
export function computeFramePosition(progress, frameCount, arePhotos) {
  const position = clamp(progress, 0, 1) * (frameCount - 1);
  const index = Math.floor(position);
  return arePhotos ? index + clamp(2 * (position - index) - 0.5, 0, 1) : position;
}

/** Return the smallest size that holds each of `bitmaps`, scaled to the same longer side. */
function computeCanvasSize(bitmaps) {
  const getLongerSide = ({ width, height }) => Math.max(width, height);
  const longerSide = getLongerSide(bitmaps[0]);
  const computeLength = (axis) =>
    Math.round(longerSide * Math.max(...bitmaps.map((item) => item[axis] / getLongerSide(item))));
  return { width: computeLength("width"), height: computeLength("height") };
}

/**
 * Return a `canvas` with `loadFrames` and `drawFrame`. Frames are decoded in advance, so drawing
 * never blocks. A newly loaded sequence of the same size fades in over the current one.
 */
export function createFrameRenderer() {
  const canvas = createElement("canvas", { role: "img", "aria-label": "The transition" });
  const context = canvas.getContext("2d");
  let sequence = null;
  let fadeOut = null;
  let drawnProgress = null;
  let latestUrls = null;

  /** Decode `urls`; resolve to false if any fails. `arePhotos` selects the shorter cross-fade. */
  async function loadFrames(urls, arePhotos) {
    latestUrls = urls;
    const bitmaps = await Promise.all(urls.map(fetchBitmap)).catch(() => null);
    if (!bitmaps || latestUrls !== urls) return bitmaps !== null;
    const { width, height } = computeCanvasSize(bitmaps);
    const isSameSize = sequence && canvas.width === width && canvas.height === height;
    fadeOut = isSameSize ? { sequence, startTime: performance.now() } : null;
    if (!isSameSize) Object.assign(canvas, { width, height });
    sequence = { bitmaps, arePhotos };
    drawnProgress = null;
    return true;
  }

  function drawBitmap(bitmap, alpha) {
    if (!bitmap || !alpha) return;
    const scale = Math.min(canvas.width / bitmap.width, canvas.height / bitmap.height);
    const [width, height] = [scale * bitmap.width, scale * bitmap.height];
    context.globalAlpha = alpha;
    context.drawImage(
      bitmap,
      (canvas.width - width) / 2,
      (canvas.height - height) / 2,
      width,
      height,
    );
  }

  function drawSequence({ bitmaps, arePhotos }, progress, alpha) {
    const position = computeFramePosition(progress, bitmaps.length, arePhotos);
    const index = Math.floor(position);
    const nextWeight = position - index;
    drawBitmap(bitmaps[index], alpha * (1 - nextWeight));
    drawBitmap(bitmaps[index + 1], alpha * nextWeight);
  }

  /** Draw the sequence at `progress` (0 to 1). */
  function drawFrame(progress) {
    if (!sequence || (drawnProgress === progress && !fadeOut)) return;
    drawnProgress = progress;
    const fadeProgress = fadeOut
      ? Math.min((performance.now() - fadeOut.startTime) / FADE_DURATION_MS, 1)
      : 1;
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.globalCompositeOperation = "lighter"; // Adds the frames, whose weights sum to 1.
    if (fadeProgress < 1) drawSequence(fadeOut.sequence, progress, 1 - fadeProgress);
    else fadeOut = null;
    drawSequence(sequence, progress, fadeProgress);
  }
  return { canvas, loadFrames, drawFrame };
}
