"""Objects cut from plain backgrounds and pasted on new ones, without the product's masks."""

from collections.abc import Callable
from functools import cache
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from benchmarks.common import DATA_DIRECTORY
from gfdl.io.images import decode_image

type BackgroundFactory = Callable[[tuple[int, int], np.random.Generator], Image.Image]

_WORKING_SIZE = 256
_MAX_CHROMA_THRESHOLD = 20  # CIELAB distance from the background's color.
_SEARCH_RADIUS = 6  # Pixels around the thresholded region in which GrabCut may find the edge.
_MAX_HIGHLIGHT_AREA = 40  # Pixels. Smaller holes are highlights, not gaps.
_TABLE_TINTS = np.array(
    [[1, 0.68, 0.42], [1, 1, 1], [0.5, 0.65, 1], [1, 0.9, 0.75], [0.6, 0.85, 0.8]]
)
_SCENE_DIRECTORIES = ("phenocam", "tray/img", "architecture", "cooking")


def compute_reference_mask(image: Image.Image, is_solid: bool) -> Image.Image:
    """Return the alpha of the object in `image`, from color thresholds and GrabCut.

    `is_solid` is for a dull object with no gaps and a faint shadow, which lightness separates.
    """
    pixels = np.asarray(ImageOps.contain(image, (_WORKING_SIZE, _WORKING_SIZE)))
    seed = _threshold_object(pixels, is_solid)
    core = ndimage.binary_erosion(seed, iterations=_SEARCH_RADIUS - 1)
    margin = ndimage.binary_dilation(seed, iterations=_SEARCH_RADIUS)
    choices = [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD]
    labels = np.select([core, seed, margin], choices, cv2.GC_BGD).astype(np.uint8)

    box = ndimage.find_objects(ndimage.binary_dilation(margin, iterations=6).astype(int))[0]
    box_labels = labels[box].copy()
    background_model, foreground_model = np.zeros((2, 1, 65))
    cv2.setRNGSeed(0)
    cv2.grabCut(
        pixels[box].copy(),
        box_labels,
        (0, 0, 0, 0),
        background_model,
        foreground_model,
        1,
        cv2.GC_INIT_WITH_MASK,
    )
    labels[box] = box_labels
    mask = np.isin(labels, [cv2.GC_FGD, cv2.GC_PR_FGD])
    if mask.sum() < seed.sum() / 2:
        mask = seed

    holes, _ = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)
    mask |= (holes > 0) & (np.bincount(holes.ravel()) < _MAX_HIGHLIGHT_AREA)[holes]
    resized_mask = cv2.resize(mask.astype(np.float32), image.size)
    blurred_mask = cv2.GaussianBlur(resized_mask, (0, 0), 0.8 * image.width / _WORKING_SIZE)
    alpha = np.clip(2.5 * (blurred_mask - 0.5), 0, 1)  # Inside the edge, so there is no halo.
    return Image.fromarray((255 * alpha).astype(np.uint8))


def draw_table(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """Return a table top of `size`: wood, cloth or stone, from nearly black to nearly white."""
    color = 255 * rng.uniform(0.08, 0.9) * rng.choice(_TABLE_TINTS)
    grain_shape = (rng.integers(30, 120), rng.choice([3, 6, 60]))
    grain = cv2.resize(rng.normal(size=grain_shape), size, interpolation=cv2.INTER_CUBIC)
    lighting = cv2.resize(rng.normal(size=(2, 2)), size)
    gain = 1 + rng.uniform(0.02, 0.15) * grain + 0.1 * lighting
    return Image.fromarray((color * gain[..., None]).clip(0, 255).astype(np.uint8))


def sample_scene(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """Return a crop of `size` from a cluttered real photo, which may show other food."""
    paths = _list_photos(_SCENE_DIRECTORIES[rng.integers(len(_SCENE_DIRECTORIES))])
    with Image.open(paths[rng.integers(len(paths))]) as scene:
        return ImageOps.fit(scene.convert("RGB"), size, centering=(rng.random(), rng.random()))


def halve_and_compress(image: Image.Image) -> Image.Image:
    """Return `image` after saving it as a JPEG at half its size and quality 70."""
    buffer = BytesIO()
    image.resize((image.width // 2, image.height // 2)).save(buffer, "JPEG", quality=70)
    buffer.seek(0)
    return decode_image(buffer)


def _threshold_object(pixels: np.ndarray, is_solid: bool) -> np.ndarray:
    """Return the large regions of `pixels` that are much darker or more colored than the border."""
    lab = cv2.cvtColor(cv2.GaussianBlur(pixels, (0, 0), 0.8), cv2.COLOR_RGB2Lab).astype(float)
    background = np.median(np.concatenate([lab[0], lab[-1], lab[:, 0], lab[:, -1]]), axis=0)
    chroma = np.linalg.norm(lab[..., 1:] - background[1:], axis=2)
    chroma_threshold = min(_MAX_CHROMA_THRESHOLD, 0.6 * np.quantile(chroma, 0.998))
    if is_solid:
        mask = (chroma > _MAX_CHROMA_THRESHOLD) | (lab[..., 0] < 0.66 * background[0])
        mask = ndimage.binary_fill_holes(mask)
    else:
        mask = (chroma > chroma_threshold) | (lab[..., 0] < 0.4 * background[0])
    components, _ = ndimage.label(ndimage.binary_opening(mask))
    areas = np.bincount(components.ravel())[1:]
    return np.isin(components, 1 + np.flatnonzero(areas > 0.1 * areas.max()))


@cache
def _list_photos(directory: str) -> list[Path]:
    return sorted((DATA_DIRECTORY / directory).rglob("*.jpg"))
