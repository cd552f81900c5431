"""Close-ups of a masked object, which would otherwise cover too few patches to be described."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

_WINDOW_SCALE = 1.4  # Relative to the object's extent.
_MIN_WINDOW_FRACTION = 1 / 3  # Of each side. A smaller window would be blurred by upscaling.


def crop_to_mask(
    images: Sequence[Image.Image], mask: np.ndarray
) -> tuple[list[Image.Image], np.ndarray]:
    """Return `images` and `mask` (height, width), cropped to a window around the object.

    `mask` is stretched over each image, and the window has that image's aspect ratio.
    """
    cells = np.argwhere(mask > 0.5)
    if not len(cells):
        return list(images), mask
    starts, ends = cells.min(axis=0) / mask.shape, (cells.max(axis=0) + 1) / mask.shape
    window_fraction = np.clip(_WINDOW_SCALE * max(ends - starts), _MIN_WINDOW_FRACTION, 1)
    top, left = np.clip((starts + ends - window_fraction) / 2, 0, 1 - window_fraction)
    box = np.array([left, top, left + window_fraction, top + window_fraction])

    def crop_image(image: Image.Image) -> Image.Image:
        pixel_box = box * np.tile(image.size, 2)
        return image.crop((*np.floor(pixel_box[:2]), *np.ceil(pixel_box[2:])))

    cropped_mask = crop_image(Image.fromarray(mask.astype(np.float32)))
    return [crop_image(image) for image in images], np.asarray(cropped_mask)
