"""Payloads for a 3D scene with a slider.

A scene holds `frames[option][slider_index]`. A frame has a caption and panels, and a panel has
shapes: points, rings, lines, paths of arrows, and polygons.
"""

import numpy as np
from numpy.typing import ArrayLike

from gfdl.ui.payloads.common import Payload, round_to_list

_DISK_RADIUS = 1.1
_DISK_VERTEX_COUNT = 48


def make_shape(kind: str, points: ArrayLike, color: str) -> Payload:
    """Return a shape of `kind` and `color` through `points`, reshaped to (n_points, 3)."""
    return {"kind": kind, "points": round_to_list(np.reshape(points, (-1, 3))), "color": color}


def make_points(points: np.ndarray, color: str) -> Payload:
    """Return markers of `color` at `points` of shape (n_points, 3)."""
    return make_shape("points", points, color)


def make_arrow(tip: np.ndarray, color: str, label: str = "") -> Payload:
    """Return an arrow of `color` with `label`, from the origin to `tip` of shape (3,)."""
    return make_shape("path", [np.zeros(3), tip], color) | {"label": str(label)}


def make_plane(basis: np.ndarray, color: str, faint: bool = False) -> Payload:
    """Return the span of `basis`, of shape (3, 2), in `color`; more transparent if `faint`.

    It is drawn as a disk, which is the same for every orthonormal basis of the plane.
    """
    angles = np.linspace(0, 2 * np.pi, _DISK_VERTEX_COUNT, endpoint=False)
    circle = _DISK_RADIUS * np.c_[np.cos(angles), np.sin(angles)]
    return make_shape("polygon", circle @ basis.T, color) | {"faint": faint}


def make_frame(caption: str, shapes: list[Payload]) -> Payload:
    """Return a frame with `caption` and one panel of `shapes`."""
    return {"text": caption, "panels": [{"shapes": shapes}]}


def make_scene(
    slider_label: str, labels: list[str], frames: list[Payload], initial_index: int
) -> Payload:
    """Return a scene of `frames` named by `labels`, whose slider opens at `initial_index`."""
    return {
        "sliderLabel": slider_label,
        "labels": labels,
        "initialIndex": initial_index,
        "frames": [frames],
    }
