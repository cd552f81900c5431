"""Features pooled over an object, differentiable in the pixels for fixed patch scores."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from gfdl.features.color import ColorBins, convert_to_lab, resize_grids
from gfdl.features.object_model import ObjectModel, normalize_scores

# The L2 norm of each part of a feature vector. See "Features" in docs/method.md.
_FINAL_MEAN_NORM = 16
_FINAL_STD_NORM = 48
_TEXTURE_STD_NORM = 120
_TEXTURE_MEAN_NORM = 30
_COLOR_NORM = 80
_AREA_AMPLITUDE = 4  # Of each coordinate of the area code.

_AREA_CODE_LENGTH = 128
_MIN_AREA = 1e-3  # As a fraction of the image.
_AREA_CODE_WIDTH = 0.1  # In natural logarithms of the area.
_COLOR_GRID_SIZE = 56
_SURROUND_WIDTH = 1 / 12  # As a fraction of the side.
_MIN_WEIGHT = 1e-4  # An image with no object is pooled uniformly.
_MIN_VARIANCE = 1e-12  # Keeps the gradient of the square root finite.
_MIN_BIN_MASS = 1e-4  # Likewise.
_MAX_BACKGROUND_SCORE = 0.4


class PatchTokens(NamedTuple):
    """The input and the patch tokens of one forward pass, in float32."""

    images: torch.Tensor  # (n_images, 3, size, size), in [0, 1].
    final: torch.Tensor  # (n_images, n_patches, n_channels)
    texture: torch.Tensor  # (n_images, n_blocks, n_patches, n_channels)

    @property
    def grid_size(self) -> int:
        """The number of patches along each side."""
        return math.isqrt(self.final.shape[1])

    def to_unit_grids(self) -> np.ndarray:
        """Return the final tokens at unit length, shape (n_images, size, size, n_channels)."""
        tokens = functional.normalize(self.final.detach(), dim=-1)
        return tokens.unflatten(1, (self.grid_size, self.grid_size)).cpu().numpy()

    def score_patches(self, object_model: ObjectModel) -> torch.Tensor:
        """Return the relative scores of `object_model`, shape (n_images, size, size)."""
        scores = normalize_scores(object_model.score_tokens(self.to_unit_grids()))
        return torch.from_numpy(scores).to(self.final)

    def score_mask(self, mask: np.ndarray) -> torch.Tensor:
        """Return what `score_patches` would if every image's object were `mask` (height, width)."""
        coverage = resize_grids(torch.tensor(mask[None], dtype=torch.float32), self.grid_size)
        scores = torch.from_numpy(normalize_scores(coverage.numpy())).to(self.final)
        return scores.expand(len(self.final), -1, -1)


def pool_object(
    tokens: PatchTokens, patch_scores: torch.Tensor, object_model: ObjectModel
) -> torch.Tensor:
    """Return features (n_images, n_features) of the object that `patch_scores` locates.

    They are, in order: the mean final token, which identifies the kind of object; its appearance,
    with `object_model`'s nuisance directions shrunk; and its area.
    """
    kind, appearance, area = compute_feature_parts(tokens, patch_scores)
    factors = torch.tensor(object_model.nuisance_factors).to(appearance)
    appearance = appearance - (appearance @ factors.T) @ factors
    return torch.cat([kind, appearance, area], dim=1)


def compute_feature_parts(
    tokens: PatchTokens, patch_scores: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the kind, appearance and area parts of `pool_object`, before any projection."""
    patch_scores = resize_grids(patch_scores, tokens.grid_size)
    weights = _ramp(patch_scores, 0.3, 0.8).flatten(1) + _MIN_WEIGHT
    weights = functional.normalize(weights, p=1)
    final_mean, final_std = _compute_moments(tokens.final, weights)
    texture_means, texture_stds = _compute_moments(tokens.texture, weights[:, None])
    histogram, area_fraction = _measure_pixels(tokens.images, patch_scores)
    middle_mean = texture_means[:, texture_means.shape[1] // 2]
    appearance = [
        _FINAL_STD_NORM * final_std,
        _TEXTURE_STD_NORM * texture_stds.flatten(1),
        _TEXTURE_MEAN_NORM * middle_mean,
        _COLOR_NORM * (histogram + _MIN_BIN_MASS).sqrt(),
    ]
    return _FINAL_MEAN_NORM * final_mean, torch.cat(appearance, dim=1), _encode_area(area_fraction)


def refine_masks(images: torch.Tensor, patch_scores: torch.Tensor) -> torch.Tensor:
    """Return soft masks (n_images, size, size) at the resolution of `images`."""
    scores = resize_grids(patch_scores, images.shape[-1])
    color_probability = _estimate_color_probability(ColorBins(images), patch_scores, scores)
    return _combine_evidence(scores, color_probability)


def describe_background(images: torch.Tensor, patch_scores: torch.Tensor) -> torch.Tensor:
    """Return the color and texture of the four corner patches, NaN where the object is adjacent.

    They come from pixels at fixed positions. Tokens attend to the object, and an average around
    the object depends on its size, so either would reveal the state.
    """
    grid_size = patch_scores.shape[-1]
    patch_size = images.shape[-1] // grid_size
    patches = images.unfold(2, patch_size, patch_size).unfold(3, patch_size, patch_size)
    rows, columns = [0, 0, -1, -1], [0, -1, 0, -1]
    corners = patches[:, :, rows, columns].transpose(1, 2).flatten(0, 1)
    lab = convert_to_lab(corners)
    lightness = lab[:, 0]
    contrast = lightness.std(dim=(1, 2))
    grain = lightness.diff(dim=2).abs().mean(dim=(1, 2))
    statistics = torch.column_stack([lab.mean(dim=(2, 3)), contrast.log1p(), grain.log1p()])
    nearby_scores = functional.max_pool2d(patch_scores, 3, stride=1, padding=1)
    is_covered = nearby_scores[:, rows, columns].flatten() > _MAX_BACKGROUND_SCORE
    return statistics.masked_fill(is_covered[:, None], torch.nan).view(len(images), -1)


def _compute_moments(
    tokens: torch.Tensor, weights: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the weighted mean and standard deviation over patches, each at unit length."""
    weights = weights.unsqueeze(-2)
    means = weights @ tokens
    stds = (weights @ (tokens - means).square()).clamp(min=_MIN_VARIANCE).sqrt()
    unit_means = functional.normalize(means.squeeze(-2), dim=-1)
    return unit_means, functional.normalize(stds.squeeze(-2), dim=-1)


def _measure_pixels(
    images: torch.Tensor, patch_scores: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the object's normalized color histogram and the fraction of the image it covers."""
    bins = ColorBins(functional.adaptive_avg_pool2d(images, _COLOR_GRID_SIZE))
    scores = resize_grids(patch_scores, _COLOR_GRID_SIZE)
    color_probability = _estimate_color_probability(bins, patch_scores, scores)
    weights = _ramp(scores, 0.3, 1) * color_probability**2 + _MIN_WEIGHT**2
    histogram = functional.normalize(bins.compute_histogram(weights).flatten(1), p=1)
    return histogram, _combine_evidence(scores, color_probability).mean(dim=(1, 2))


@torch.no_grad()
def _estimate_color_probability(
    bins: ColorBins, patch_scores: torch.Tensor, pixel_scores: torch.Tensor
) -> torch.Tensor:
    """Return how specific each pixel's color is to the object, against the patches around it."""
    radius = max(round(_SURROUND_WIDTH * patch_scores.shape[-1]), 1)
    dilated_scores = functional.max_pool2d(patch_scores, 2 * radius + 1, stride=1, padding=radius)
    region = resize_grids(_ramp(dilated_scores, 0.3, 0.7), pixel_scores.shape[-1])
    return bins.compute_object_probability(_ramp(pixel_scores, 0.3, 0.7), region)


def _combine_evidence(scores: torch.Tensor, color_probability: torch.Tensor) -> torch.Tensor:
    """Return a soft mask: `scores` say roughly where the object is, and colors find its edge."""
    evidence = 0.3 * scores + 0.7 * color_probability
    return _ramp(evidence, 0.5, 0.65) * _ramp(scores, 0.1, 0.3)


def _encode_area(area_fractions: torch.Tensor) -> torch.Tensor:
    """Return a thermometer code of the log area. Whitening would mute a single coordinate."""
    thresholds = torch.linspace(math.log(_MIN_AREA), 0, _AREA_CODE_LENGTH).to(area_fractions)
    log_areas = (area_fractions + _MIN_AREA).log()
    return _AREA_AMPLITUDE * torch.sigmoid((log_areas[:, None] - thresholds) / _AREA_CODE_WIDTH)


def _ramp(values: torch.Tensor, start: float, end: float) -> torch.Tensor:
    return ((values - start) / (end - start)).clamp(0, 1)
