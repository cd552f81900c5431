"""Heatmaps of how far each region of an object has progressed through a sequence of states."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from gfdl.errors import UserError
from gfdl.runs.run import Run

_MAX_TRAINING_IMAGE_COUNT = 30
_TRAINING_IMAGE_SIZE = 336  # Pixels.
HEATMAP_DESCRIPTION = (
    "Purple parts look early, and yellow ones late. This is a linear fit from small patches of "
    f"up to {_MAX_TRAINING_IMAGE_COUNT} other photos to their states, and not a part of GF-DL."
)


def render_heatmaps(
    run: Run, states: Sequence[str], images: Sequence[Image.Image], excluded_rows: Sequence[int]
) -> list[Image.Image]:
    """Return `images` with an overlay from purple (`states[0]`) to yellow (`states[-1]`).

    The regression is fitted on photos of `run`, except `excluded_rows` and their duplicates.
    """
    from gfdl.animation import patch_regression  # These import torch and OpenCV.
    from gfdl.animation.segmentation import segment_images

    rows, stages = _select_training_rows(run, states, excluded_rows)
    if len(set(stages)) < 2:
        raise UserError("There are too few other photos to learn such a map from.")
    training_images = [run.photos.image(row, _TRAINING_IMAGE_SIZE) for row in rows]
    segmented_images = segment_images(training_images, run.predictor, exact_count=0)
    regression = patch_regression.fit_patch_regression(segmented_images, stages)
    overlays = []
    for image in segment_images(images, run.predictor, exact_count=1):
        heatmap = patch_regression.predict_heatmap(image, regression)
        overlays.append(Image.fromarray(patch_regression.overlay_heatmap(image, heatmap)))
    return overlays


def _select_training_rows(
    run: Run, states: Sequence[str], excluded_rows: Sequence[int]
) -> tuple[list[int], list[float]]:
    """Return the first eligible rows of each of `states`, and each row's stage in [0, 1]."""
    canonical_indices = run.out_of_fold.canonical_indices
    is_excluded = np.isin(canonical_indices, canonical_indices[list(excluded_rows)])
    max_rows_per_state = max(_MAX_TRAINING_IMAGE_COUNT // len(states), 1)
    rows: list[int] = []
    stages: list[float] = []
    for state, stage in zip(states, np.linspace(0, 1, len(states)), strict=True):
        eligible_rows = [row for row in run.photos.get_state_rows(state) if not is_excluded[row]]
        for row in eligible_rows[:max_rows_per_state]:
            rows.append(row)
            stages.append(float(stage))
    return rows, stages
