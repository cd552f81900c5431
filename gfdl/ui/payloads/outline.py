"""The payload of a photo with the outline of its object."""

import numpy as np
from PIL import Image

from gfdl.ui.payloads.common import Payload
from gfdl.ui.payloads.player import encode_data_url

_IMAGE_SIZE = 640  # Pixels.
_GRID_SIZE = 1000  # The side of the SVG's view box in outline.js.
_SIMPLIFICATION_TOLERANCE = 1.5  # Grid units.


def describe_outline(image: Image.Image, mask: np.ndarray) -> Payload:
    """Return `image` with an SVG path around `mask`, which has any size and values 0 or 1."""
    import cv2  # Slow to import.

    coverage = cv2.resize(mask.astype(np.float32), (_GRID_SIZE, _GRID_SIZE))
    is_inside = (coverage > 0.5).astype(np.uint8)
    contours, _ = cv2.findContours(is_inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    subpaths = []
    for contour in contours:
        polygon = cv2.approxPolyDP(contour, _SIMPLIFICATION_TOLERANCE, closed=True)
        coordinates = " ".join(map(str, polygon.ravel()))
        subpaths.append(f"M{coordinates}Z")
    return {
        "src": encode_data_url(image, _IMAGE_SIZE),
        "aspectRatio": image.width / image.height,
        "path": None if is_inside.all() else "".join(subpaths),  # None draws no outline.
    }
