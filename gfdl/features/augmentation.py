"""Copies of a photo that differ in everything but the state of the object."""

from io import BytesIO

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

_LOG_SCALE_RANGE = (-0.4, 0.7)
_MAX_SHIFT = 0.18  # As a fraction of the side.
_RESOLUTION_RANGE = (0.65, 1.2)  # Relative to the backbone's input.
_JPEG_QUALITY_RANGE = (60, 90)
_MAX_SHAPE_COUNT = 400
_NOISE_GRID_SIZES = (4, 16, 84)
_MAX_NOISE_STD = 12  # In 8-bit levels.


def move_object(
    pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator
) -> tuple[Image.Image, np.ndarray]:
    """Paste the object at a random pose on a random background. Return the image and its mask.

    `pixels` is uint8 of shape (size, size, 3), and `mask` is float32 of shape (size, size).
    """
    size = len(pixels)
    center = [float(np.average(axis, weights=mask + 1e-6)) for axis in np.indices(mask.shape)[::-1]]
    scale = np.exp(rng.uniform(*_LOG_SCALE_RANGE))
    transform = cv2.getRotationMatrix2D(center, rng.uniform(0, 360), scale)
    shift = size * rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, 2)
    transform[:, 2] = transform[:, 2] + shift
    moved_pixels = cv2.warpAffine(pixels, transform, (size, size), flags=cv2.INTER_CUBIC)
    moved_mask = cv2.warpAffine(mask, transform, (size, size))
    alpha = moved_mask[..., None]
    composite = alpha * moved_pixels + (1 - alpha) * draw_background(size, rng)
    return Image.fromarray(composite.round().astype(np.uint8)), moved_mask


def degrade_image(pixels: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """Return the square `pixels` after JPEG compression at a random resolution and quality."""
    size = round(len(pixels) * rng.uniform(*_RESOLUTION_RANGE))
    resized_image = Image.fromarray(pixels).resize((size, size))
    buffer = BytesIO()
    resized_image.save(buffer, "JPEG", quality=int(rng.integers(*_JPEG_QUALITY_RANGE)))
    return Image.open(buffer).convert("RGB")


def draw_background(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a dead-leaves image, from plain to cluttered: (size, size, 3) floats in [0, 255]."""
    base_color = rng.uniform(0, 255) + rng.normal(0, 35, 3)
    contrast = rng.uniform(5, 70)

    def sample_color() -> tuple[int, ...]:
        color = base_color + rng.normal(0, contrast) + rng.normal(0, contrast / 2, 3)
        return tuple(color.clip(0, 255).astype(int).tolist())

    canvas = Image.new("RGB", (2 * size, 2 * size), sample_color())  # Supersampled.
    draw = ImageDraw.Draw(canvas)
    shape_count = int(_MAX_SHAPE_COUNT ** rng.random())
    radii = size * rng.uniform(0.15, 1, shape_count) ** 3
    for radius in np.sort(radii)[::-1]:
        _draw_shape(draw, 2 * size, radius, sample_color(), rng)
    blurred_canvas = canvas.filter(ImageFilter.GaussianBlur(rng.uniform(0, 2)))
    pixels = np.asarray(blurred_canvas.reduce(2), np.float32)
    for grid_size in _NOISE_GRID_SIZES:
        noise = rng.normal(0, rng.uniform(0, _MAX_NOISE_STD), (grid_size, grid_size))
        pixels = pixels + cv2.resize(noise, (size, size))[..., None]
    return pixels.clip(0, 255)


def _draw_shape(
    draw: ImageDraw.ImageDraw,
    canvas_size: int,
    radius: float,
    color: tuple[int, ...],
    rng: np.random.Generator,
) -> None:
    center = rng.uniform(0, canvas_size, 2)
    match rng.choice(["ellipse", "triangle", "line"]):
        case "ellipse":
            semi_axes = radius * rng.uniform(0.3, 1, 2)
            draw.ellipse([*(center - semi_axes), *(center + semi_axes)], color)
        case "triangle":
            vertices = center + rng.normal(0, radius, (3, 2))
            draw.polygon(vertices.ravel().tolist(), color)
        case "line":
            offset = rng.normal(0, canvas_size / 2, 2)
            draw.line([*(center - offset), *(center + offset)], color, int(radius / 8) + 1)
