"""Fitting an ObjectModel to a small sample of unlabeled photos."""

from collections.abc import Sequence
from itertools import batched, cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from gfdl.features import augmentation, object_discovery, object_pooling, static_series
from gfdl.features.backbones import Backbone
from gfdl.features.color import resize_grids
from gfdl.features.extractor import load_extractor, use_worker_threads
from gfdl.features.object_discovery import SeriesChange
from gfdl.features.object_model import ObjectModel
from gfdl.features.object_pooling import PatchTokens
from gfdl.progress import ProgressCallback, map_in_threads

_STAGE = "Finding the object"
_MAX_MEAN_BORDER_COVERAGE = 0.12  # Above it, the salient regions are parts of a scene.
_MAX_BORDER_COVERAGE = 0.3  # Above it, the salient region of a photo is not trusted.
_MOVED_COPY_COUNT = 24
_DEGRADED_COPY_COUNT = 12
_MIN_PEAK_COVERAGE = 0.2


class SampleAnalysis(NamedTuple):
    """What a sample of photos shows, before any model is fitted."""

    patch_scores: np.ndarray  # (n_images, size, size)
    is_reliable: np.ndarray  # The images whose scores are fit to learn from.
    has_object: bool
    is_static: bool  # Whether it is a series in which only light or background changes.


def extract_tokens(
    images: Sequence[Image.Image], backbone: Backbone, progress: ProgressCallback
) -> PatchTokens:
    """Run `backbone` on `images`, and return all their tokens on the CPU."""
    extractor = load_extractor(backbone)
    batches = list(batched(images, extractor.batch_size, strict=False))
    with use_worker_threads() as thread_count:
        parts = list(
            map_in_threads(extractor.extract_tokens, batches, _STAGE, progress, thread_count)
        )
    return PatchTokens(*map(torch.cat, zip(*parts, strict=True)))


def analyze_sample(tokens: PatchTokens, series: Sequence[list[int]]) -> SampleAnalysis:
    """Locate the object in `tokens`. Each of `series` lists the indices of frames in time order.

    The object is what changes, if the change is local; otherwise it is what stands out.
    """
    grids = tokens.to_unit_grids()
    change = SeriesChange.measure([grids[indices] for indices in series]) if series else None
    if change and change.is_local and not change.is_of_salient_object():
        analysis = analyze_by_prototype(tokens, change.compute_prototype())
        has_change = static_series.has_object_change(tokens, analysis.patch_scores, series)
        return analysis._replace(is_static=not has_change)

    scores = np.array([object_discovery.score_salience(grid) for grid in grids])
    border_coverage = object_discovery.compute_border_coverage(scores)
    has_object = bool(border_coverage.mean() < _MAX_MEAN_BORDER_COVERAGE)
    is_reliable = border_coverage <= max(_MAX_BORDER_COVERAGE, np.median(border_coverage))
    is_static = False
    if change:
        is_static = not change.is_significant and not static_series.has_chroma_change(
            tokens, series
        )
    if change and has_object and not is_static:
        is_static = not static_series.has_object_change(tokens, scores, series)
    return SampleAnalysis(scores, is_reliable, has_object, is_static)


def analyze_by_prototype(tokens: PatchTokens, prototype: np.ndarray) -> SampleAnalysis:
    """Locate in `tokens` the object that the unit token `prototype` exemplifies."""
    scores = object_discovery.score_by_prototype(tokens.to_unit_grids(), prototype)
    return SampleAnalysis(scores, np.ones(len(scores), bool), has_object=True, is_static=False)


def fit_object_model(
    tokens: PatchTokens, analysis: SampleAnalysis, backbone: Backbone, progress: ProgressCallback
) -> ObjectModel:
    """Fit the detector and the nuisance projection to `tokens` and to augmented copies of them."""
    tokens = PatchTokens(*(part[analysis.is_reliable] for part in tokens))
    # Tokens beside an object attend to it, so the initial scores reach beyond its edge.
    initial_scores = torch.from_numpy(analysis.patch_scores[analysis.is_reliable])
    scores = (2 * initial_scores - 1).clamp(0, 1).float()
    # One image at a time, since the color bins of a full-size batch take much memory.
    pairs = zip(tokens.images.split(1), scores.split(1), strict=True)
    masks = torch.cat([object_pooling.refine_masks(*pair) for pair in pairs]).numpy()
    pixels = (255 * tokens.images).round().byte().permute(0, 2, 3, 1).contiguous().numpy()

    rng = np.random.default_rng(0)
    moved_sources = list(islice(cycle(range(len(pixels))), _MOVED_COPY_COUNT))
    degraded_sources = rng.permutation(len(pixels))[:_DEGRADED_COPY_COUNT].tolist()
    moved = [augmentation.move_object(pixels[index], masks[index], rng) for index in moved_sources]
    moved_images, moved_masks = zip(*moved, strict=True)
    degraded_images = [augmentation.degrade_image(pixels[index], rng) for index in degraded_sources]
    copy_tokens = extract_tokens([*moved_images, *degraded_images], backbone, progress)

    grids = np.concatenate([tokens.to_unit_grids(), copy_tokens.to_unit_grids()[: len(moved)]])
    coverage = _compute_coverage(np.concatenate([masks, moved_masks]), tokens.grid_size)
    detector = ObjectModel.fit(grids.reshape(coverage.size, -1), coverage.ravel())
    source_appearance = _compute_appearance(tokens, detector)[moved_sources + degraded_sources]
    return detector.fit_nuisance(_compute_appearance(copy_tokens, detector) - source_appearance)


def pool_sample(tokens: PatchTokens, object_model: ObjectModel) -> np.ndarray:
    """Return the vector to cache for each image of `tokens`: its features, then its background."""
    patch_scores = tokens.score_patches(object_model)
    features = object_pooling.pool_object(tokens, patch_scores, object_model)
    background = object_pooling.describe_background(tokens.images, patch_scores)
    return torch.cat([features, background], dim=1).numpy()


def _compute_coverage(masks: np.ndarray, grid_size: int) -> np.ndarray:
    """Return the mean of `masks` in each patch, scaled so that a thin object also reaches 1."""
    coverage = resize_grids(torch.from_numpy(masks), grid_size).numpy()
    return coverage / coverage.max(axis=(1, 2), keepdims=True).clip(_MIN_PEAK_COVERAGE)


def _compute_appearance(tokens: PatchTokens, detector: ObjectModel) -> np.ndarray:
    _, appearance, _ = object_pooling.compute_feature_parts(tokens, tokens.score_patches(detector))
    return appearance.numpy()
