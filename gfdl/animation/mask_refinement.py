"""An exact mask from coarse object scores: prompt SAM, and merge the proposals that they support.

Score maps and masks are square, and stretched over the whole image. Scores lie in [0, 1].
"""

from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy import ndimage

from gfdl.features.object_model import normalize_scores

if TYPE_CHECKING:
    from gfdl.features.segmenter import ImageSegmenter, MaskProposal

_AFFINITY_SHARPNESS = 10  # The kernel is exp(_AFFINITY_SHARPNESS · (cosine − 1)).
_BACKGROUND_QUANTILE = 0.2
_OBJECT_SCORE = 0.5  # Higher scores are more likely object than background.
_BACKGROUND_SCORE = 0.2  # Lower scores are certainly background.
_CERTAIN_SCORE = 0.75  # Higher scores are certainly object.

# Prompts. Lengths are in cells of SAM's output.
_GRID_SIZE = 112
_POINT_BATCH_SIZES = (2, 4, 4, 4, 4, 4, 4)
_MIN_POINT_DEPTH = 2
_MIN_PROMPT_RADIUS = 4
_PROMPT_RADIUS_PER_DEPTH = 0.6
_MAX_BOX_COUNT = 2
_MIN_BOX_AREA_RATIO = 0.25  # Relative to the largest region.
_MAX_BOX_COVERAGE = 0.85  # A region that the first points cover better needs no box.

# Merging.
_EMPTY_LOGIT = -10
_MIN_QUALITY = 0.4
_GOOD_QUALITY = 0.7
_EXCELLENT_QUALITY = 0.8
_MIN_PROPOSAL_SCORE = 0.55
_MAX_BACKGROUND_FRACTION = 0.1
# The area that a proposal adds, as a fraction of its own.
_MAX_DETAIL_FRACTION = 0.15
_MIN_GOOD_ADDED_FRACTION = 0.03
_MIN_POOR_ADDED_FRACTION = 0.25
# Means over the added area.
_MIN_ADDED_SCORE = 0.45
_MIN_ADDED_EVIDENCE = 0.42

_SEAM_WIDTH = 7  # Pixels of the result.
_MIN_RESIDUAL_WIDTH = 13  # Pixels of the result.
_MIN_COMPONENT_AREA_RATIO = 0.02  # Relative to the largest component.


def propagate_scores(scores: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Replace each patch's score with the mean over similar patches, and stretch the contrast.

    `scores` has shape (size, size), and the unit `tokens` (size, size, n_channels). The shaded
    fruit of a bunch scores low, but resembles the lit fruit beside it.
    """
    vectors = tokens.reshape(scores.size, -1)
    affinities = np.exp(_AFFINITY_SHARPNESS * (vectors @ vectors.T - 1))
    np.fill_diagonal(affinities, 0)
    means = affinities @ scores.ravel() / affinities.sum(axis=1)
    relative_scores = normalize_scores(means.reshape(scores.shape))
    background_score = min(np.quantile(relative_scores, _BACKGROUND_QUANTILE), _OBJECT_SCORE)
    stretched_scores = (relative_scores - background_score) / (1 - background_score)
    return stretched_scores.clip(0, 1).astype(np.float32)


def compute_exact_mask(
    segmenter: ImageSegmenter, patch_scores: np.ndarray, rough_mask: np.ndarray
) -> np.ndarray:
    """Return a boolean mask shaped like `rough_mask`, of the object that `patch_scores` locate."""
    search = _ProposalSearch(segmenter, patch_scores, rough_mask)
    has_converged = search.collect_proposals()
    mask = cv2.resize(search.merge_proposals(_MIN_QUALITY), rough_mask.shape) > 0
    scores = cv2.resize(patch_scores, rough_mask.shape)

    # What remains of the rough mask beside an object is its shadow, unless prompts ran out.
    if has_converged:
        mask |= rough_mask & ~ndimage.binary_propagation(mask & rough_mask, mask=rough_mask)
    else:
        residual = rough_mask & (scores > _CERTAIN_SCORE) & ~mask
        mask |= _apply_morphology(residual, cv2.MORPH_OPEN, _MIN_RESIDUAL_WIDTH)
    mask |= close_seams(mask) & (scores > _OBJECT_SCORE)
    mask = _remove_spurious_components(mask, scores)
    return mask if mask.any() else rough_mask


def close_seams(mask: np.ndarray) -> np.ndarray:
    """Return `mask` without the pinholes in SAM's masks and the thin gaps between adjacent ones."""
    return _apply_morphology(mask, cv2.MORPH_CLOSE, _SEAM_WIDTH)


class _ProposalSearch:
    """Prompts `segmenter` wherever `patch_scores` and `rough_mask` show an uncovered object."""

    def __init__(
        self, segmenter: ImageSegmenter, patch_scores: np.ndarray, rough_mask: np.ndarray
    ) -> None:
        shape = (_GRID_SIZE, _GRID_SIZE)
        self._segmenter = segmenter
        self._scores = cv2.resize(patch_scores, shape)
        coverage = cv2.resize(rough_mask.astype(np.float32), shape, interpolation=cv2.INTER_AREA)
        self._rough_mask = coverage > 0.5
        self._is_pending = self._rough_mask & (self._scores > _OBJECT_SCORE)
        self._proposals: list[MaskProposal] = []

    def collect_proposals(self) -> bool:
        """Prompt in batches. Return whether every region was tried within the prompt limit."""
        for batch_index, batch_size in enumerate(_POINT_BATCH_SIZES):
            points = self._select_points(batch_size)
            if not len(points):
                return True
            self._add_proposals(self._segmenter.propose_at_points(points))
            if batch_index == 0:
                for box in self._select_boxes():
                    self._add_proposals(self._segmenter.propose_in_box(box))
        return False

    def merge_proposals(self, min_quality: float) -> np.ndarray:
        """Return the logits of the union of the useful proposals of at least `min_quality`."""
        logits = np.full(self._scores.shape, _EMPTY_LOGIT, np.float32)
        for proposal in self._proposals:
            if proposal.quality >= min_quality and self._is_useful(proposal, logits > 0):
                logits = np.maximum(logits, proposal.logits)
        return logits

    def _add_proposals(self, proposals: list[MaskProposal]) -> None:
        self._proposals += filter(self._is_on_object, proposals)
        self._proposals.sort(key=lambda proposal: -proposal.quality)
        self._is_pending &= self.merge_proposals(_GOOD_QUALITY) <= 0

    def _is_on_object(self, proposal: MaskProposal) -> bool:
        scores = self._scores[proposal.logits > 0]
        if not scores.size or scores.mean() <= _MIN_PROPOSAL_SCORE:
            return False
        return bool(np.mean(scores < _BACKGROUND_SCORE) < _MAX_BACKGROUND_FRACTION)

    def _is_useful(self, proposal: MaskProposal, mask: np.ndarray) -> bool:
        """Return whether the area that `proposal` adds to `mask` is object, and not a halo."""
        is_inside = proposal.logits > 0
        is_added = is_inside & ~mask
        added_fraction = is_added.sum() / is_inside.sum()
        quality = proposal.quality
        if quality > _EXCELLENT_QUALITY and added_fraction < _MAX_DETAIL_FRACTION:
            return True  # A stem is too thin to score.
        is_good = quality > _GOOD_QUALITY
        if added_fraction <= (_MIN_GOOD_ADDED_FRACTION if is_good else _MIN_POOR_ADDED_FRACTION):
            return False
        added_score = self._scores[is_added].mean()
        evidence = (added_score + self._rough_mask[is_added].mean()) / 2
        return bool(added_score > _MIN_ADDED_SCORE and evidence > _MIN_ADDED_EVIDENCE)

    def _select_points(self, max_count: int) -> np.ndarray:
        """Return up to `max_count` separate points (x, y), deep inside the pending regions."""
        depths = ndimage.distance_transform_edt(np.pad(self._is_pending, 1))[1:-1, 1:-1]
        priorities = np.where(depths >= _MIN_POINT_DEPTH, np.sqrt(depths) * self._scores, 0)
        rows, columns = np.indices(depths.shape)
        cells: list[tuple[int, int]] = []
        while len(cells) < max_count and priorities.any():
            row, column = divmod(int(priorities.argmax()), _GRID_SIZE)
            cells.append((column, row))
            depth = depths[row, column]
            distances = np.hypot(rows - row, columns - column)
            priorities[distances <= 2 * depth + _MIN_PROMPT_RADIUS] = 0
            prompt_radius = max(_PROMPT_RADIUS_PER_DEPTH * depth, _MIN_PROMPT_RADIUS)
            self._is_pending &= distances > prompt_radius
        return (np.array(cells) + 0.5) / _GRID_SIZE

    def _select_boxes(self) -> list[np.ndarray]:
        """Return the boxes of large, poorly covered regions. A box selects a bunch as a whole."""
        labels, _ = ndimage.label(self._scores > _OBJECT_SCORE)
        areas = np.bincount(labels.ravel())[1:]
        region_slices = ndimage.find_objects(labels)
        is_covered = self.merge_proposals(_GOOD_QUALITY) > 0
        boxes = []
        for index in np.argsort(-areas)[:_MAX_BOX_COUNT]:
            region = (labels == index + 1) & self._rough_mask
            needs_box = is_covered[region].sum() < _MAX_BOX_COVERAGE * region.sum()
            if needs_box and areas[index] >= _MIN_BOX_AREA_RATIO * areas.max():
                rows, columns = region_slices[index]
                box = np.array([columns.start, rows.start, columns.stop, rows.stop])
                boxes.append(box / _GRID_SIZE)
        return boxes


def _apply_morphology(mask: np.ndarray, operation: int, diameter: int) -> np.ndarray:
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))
    return cv2.morphologyEx(mask.astype(np.uint8), operation, disk) > 0


def _remove_spurious_components(mask: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return `mask` without the components that are tiny or have low mean `scores`."""
    labels, _ = ndimage.label(mask)
    areas = np.bincount(labels.ravel())
    score_sums = np.bincount(labels.ravel(), scores.ravel())
    is_large = areas > _MIN_COMPONENT_AREA_RATIO * areas[1:].max(initial=0)
    return mask & (is_large & (score_sums > _OBJECT_SCORE * areas))[labels]
