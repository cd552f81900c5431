"""Random augmentations for the tests and benchmarks of duplicates."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageOps

type Augmentation = Callable[[Image.Image, Generator], Image.Image]


def mirror(image: Image.Image, rng: Generator) -> Image.Image:
    """Mirror horizontally or vertically."""
    return ImageOps.mirror(image) if rng.random() < 0.5 else ImageOps.flip(image)


def rotate_by_right_angle(image: Image.Image, rng: Generator) -> Image.Image:
    """Rotate by 90, 180 or 270 degrees."""
    return image.rotate(90 * int(rng.integers(1, 4)), expand=True)


def change_brightness(image: Image.Image, rng: Generator) -> Image.Image:
    """Multiply or divide the brightness by 1.1 to 1.4."""
    return ImageEnhance.Brightness(image).enhance(rng.uniform(1.1, 1.4) ** rng.choice([-1, 1]))


def change_contrast(image: Image.Image, rng: Generator) -> Image.Image:
    """Multiply or divide the contrast by 1.1 to 1.4."""
    return ImageEnhance.Contrast(image).enhance(rng.uniform(1.1, 1.4) ** rng.choice([-1, 1]))


def change_saturation(image: Image.Image, rng: Generator) -> Image.Image:
    """Multiply or divide the saturation by 1.2 to 1.6."""
    return ImageEnhance.Color(image).enhance(rng.uniform(1.2, 1.6) ** rng.choice([-1, 1]))


def shift_hue(image: Image.Image, rng: Generator) -> Image.Image:
    """Shift by 8 to 35 degrees."""
    shift = int(rng.integers(6, 26) * rng.choice([-1, 1]))
    hue, saturation, value = image.convert("HSV").split()
    shifted_hue = hue.point([(level + shift) % 256 for level in range(256)])
    return Image.merge("HSV", (shifted_hue, saturation, value)).convert("RGB")


def convert_to_grayscale(image: Image.Image, rng: Generator) -> Image.Image:
    """Keep only the luma."""
    return image.convert("L").convert("RGB")


def recompress(image: Image.Image, rng: Generator) -> Image.Image:
    """Encode as a JPEG of quality 40 to 79."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(rng.integers(40, 80)))
    return Image.open(buffer)


def resize(image: Image.Image, rng: Generator) -> Image.Image:
    """Scale to between 50% and 80%."""
    return ImageOps.scale(image, rng.uniform(0.5, 0.8))


def combine_aligned(image: Image.Image, rng: Generator) -> Image.Image:
    """Apply each augmentation that keeps the framing, except grayscale, with probability 0.5."""
    color_changes = (change_brightness, change_contrast, change_saturation, shift_hue)
    for augment in (mirror, rotate_by_right_angle, *color_changes, resize, recompress):
        if rng.random() < 0.5:
            image = augment(image, rng)
    return image


def rotate_slightly(image: Image.Image, rng: Generator) -> Image.Image:
    """Rotate by 3 to 15 degrees, which leaves black corners."""
    return image.rotate(rng.uniform(3, 15) * rng.choice([-1, 1]), Image.Resampling.BILINEAR)


def crop(image: Image.Image, rng: Generator) -> Image.Image:
    """Keep 75% to 95% of the width and of the height."""
    fraction = rng.uniform(0.75, 0.95)
    left, top = rng.uniform(0, 1 - fraction, 2) * image.size
    return image.crop((left, top, left + fraction * image.width, top + fraction * image.height))


def combine_reframed(image: Image.Image, rng: Generator) -> Image.Image:
    """Rotate slightly, crop, mirror horizontally with probability 0.5, and change brightness."""
    image = crop(rotate_slightly(image, rng), rng)
    if rng.random() < 0.5:
        image = ImageOps.mirror(image)
    return change_brightness(image, rng)


UNCROPPED_AUGMENTATIONS = (
    mirror,
    rotate_by_right_angle,
    rotate_slightly,
    change_brightness,
    change_contrast,
    change_saturation,
    shift_hue,
    convert_to_grayscale,
    recompress,
    resize,
    combine_aligned,
)


def write_augmented_images(
    directory: Path,
    images: Sequence[Image.Image],
    augmentations: Sequence[Augmentation],
    rng: Generator,
) -> Path:
    """Return `directory`, with one subdirectory for each of `images` and its copies."""
    for image_index, image in enumerate(images):
        subdirectory = directory / f"{image_index:03}"
        subdirectory.mkdir()
        versions = [image, *(augment(image, rng) for augment in augmentations)]
        for version_index, version in enumerate(versions):
            comment = f"{image_index}/{version_index}"  # Gives each file its own digest.
            version.save(subdirectory / f"{version_index:02}.jpg", quality=90, comment=comment)
    return directory
