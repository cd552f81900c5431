"""A few photos of a run, each with a rough mask of what its features describe."""

from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from gfdl.features.backbones import BACKBONES
from gfdl.io.images import shrink_image
from gfdl.paths import get_bundled_path
from gfdl.runs.run import Run
from gfdl.workspace.jobs import Job

BUNDLED_MASKS_FILE_NAME = "sample-masks.npz"
_EXAMPLE_COUNT = 5
_IMAGE_SIZE = 448  # Pixels.

_jobs_by_run: WeakKeyDictionary[Run, Job] = WeakKeyDictionary()


class ExampleOutlines(NamedTuple):
    """Example photos. `masks` is None if it would take a download to compute them."""

    photo_ids: list[int]
    images: list[Image.Image]
    masks: list[np.ndarray] | None


def request_outlines(run: Run) -> Job:
    """Return a started job whose result is `build_outlines(run)`. It is cached once it succeeds."""
    job = _jobs_by_run.get(run)
    if job is None or job.error or (job.result and job.result.masks is None):
        job = Job(lambda job: build_outlines(run))
        job.start()
        _jobs_by_run[run] = job
    return job


def build_outlines(run: Run) -> ExampleOutlines:
    """Return the example photos of `run` with their masks. It never downloads weights."""
    rows = select_example_rows(run)
    images = _load_images(run, rows)
    if run.focus == "photo":
        masks: list[np.ndarray] | None = [np.ones((1, 1), bool)] * len(rows)
    else:
        masks = _load_bundled_masks(run, rows) or _estimate_masks(run, images)
    return ExampleOutlines(run.photos.ids[rows].tolist(), images, masks)


def select_example_rows(run: Run) -> list[int]:
    """Return up to _EXAMPLE_COUNT rows of `run`, spread over its states and objects.

    The photo of `run.settings.object_point` is among them.
    """
    states = run.predictor.states
    state_indices = np.linspace(0, len(states) - 1, _EXAMPLE_COUNT).round().astype(int)
    rows = []
    for example_index, state_index in enumerate(state_indices):
        state_rows = run.photos.get_state_rows(states[state_index])
        # Rows are sorted by path, so different quantiles tend to be different objects.
        quantile = (example_index + 0.5) / _EXAMPLE_COUNT
        rows.append(int(state_rows[int(quantile * len(state_rows))]))
    if point := run.settings.object_point:
        (point_row,) = run.photos.get_rows([point.photo_id]).tolist()
        if point_row not in rows:
            rows[0] = point_row
    return list(dict.fromkeys(rows))


def save_masks(run: Run, output_path: Path) -> None:
    """Write the example masks of `run` to `output_path`, in the format of the bundled masks."""
    rows = select_example_rows(run)
    masks = _estimate_masks(run, _load_images(run, rows))
    assert masks, "save_masks needs the backbone's weights in the cache."
    masks_by_key = dict(zip(_make_mask_keys(run, rows), masks, strict=True))
    np.savez_compressed(output_path, allow_pickle=False, **masks_by_key)


def _load_images(run: Run, rows: list[int]) -> list[Image.Image]:
    return [shrink_image(run.photos.image(row, _IMAGE_SIZE), _IMAGE_SIZE) for row in rows]


def _make_mask_keys(run: Run, rows: list[int]) -> list[str]:
    object_model = run.predictor.object_model
    assert object_model
    return [f"{object_model.digest}-{digest}" for digest in run.photos.table.digest.iloc[rows]]


def _load_bundled_masks(run: Run, rows: list[int]) -> list[np.ndarray] | None:
    """Return the masks of `rows` if `run` has the sample's photos and object model, else None."""
    keys = _make_mask_keys(run, rows)
    with np.load(get_bundled_path("assets", BUNDLED_MASKS_FILE_NAME), allow_pickle=False) as masks:
        return [masks[key] for key in keys] if set(keys) <= set(masks) else None


def _estimate_masks(run: Run, images: list[Image.Image]) -> list[np.ndarray] | None:
    backbone = BACKBONES[run.predictor.backbone]
    if not backbone.find_cached_weights():
        return None
    from gfdl.features.object_scores import estimate_masks  # Imports torch.

    return estimate_masks(images, backbone, run.predictor.object_model)
