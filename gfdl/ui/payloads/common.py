"""Colors, styles and serialization that all component payloads share."""

import colorsys
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gfdl.datasets.collection import Collection
from gfdl.paths import get_bundled_path

type Payload = dict[str, Any]

# Eight colorblind-safe colors after Okabe and Ito, then four that are harder to distinguish.
PALETTE = (
    *("#009e73", "#56b4e9", "#e69f00", "#d55e00", "#cc79a7", "#0072b2", "#ddcc22", "#999999"),
    *("#aa4499", "#44bbaa", "#999933", "#cc6677"),
)
MAX_COLOR_COUNT = 1000
_GOLDEN_ANGLE_TURNS = 0.382
_LIGHTNESS_LEVELS = (0.42, 0.55, 0.68)
_SATURATION = 0.6


@lru_cache(maxsize=MAX_COLOR_COUNT)
def get_color(index: int) -> str:
    """Return the hex color at `index`. Past `PALETTE`, hues are a golden angle apart."""
    if index < len(PALETTE):
        return PALETTE[index]
    hue = index * _GOLDEN_ANGLE_TURNS % 1
    lightness = _LIGHTNESS_LEVELS[index % len(_LIGHTNESS_LEVELS)]
    channels = colorsys.hls_to_rgb(hue, lightness, _SATURATION)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def list_state_colors(color_indices: dict[str, int]) -> list[list[str]]:
    """Return a [state, hex color] pair for each entry of `color_indices`."""
    return [[state, get_color(index)] for state, index in color_indices.items()]


def describe_photos(photos: Collection, rows: Iterable[int]) -> list[Payload]:
    """Return the payload of each of the `rows` of `photos`."""
    return [photos.describe_photo(int(row)) for row in rows]


def round_to_list(values: ArrayLike, digits: int = 3) -> list:
    """Return `values` rounded to `digits` decimals, as nested lists. A scalar stays a scalar."""
    return np.asarray(values, dtype=float).round(digits).tolist()


def load_component_styles(name: str) -> str:
    """Return the shared CSS, followed by every stylesheet of the component `name`."""
    directory = get_bundled_path("assets", "components")
    paths = [directory / "shared.css", *sorted(directory.glob(f"{name}*.css"))]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
