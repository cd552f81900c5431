"""Feature inversion: gradient descent on an image until its features lie in the subspace Ψ(t)."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from gfdl.animation.color_transfer import ColorTransfer
from gfdl.features.backbones import Backbone
from gfdl.features.extractor import load_extractor, use_worker_threads
from gfdl.features.object_model import ObjectModel
from gfdl.grassmann import PiecewiseGeodesic
from gfdl.model.whitening import Whitening

# Optimization.
STEP_COUNT = 22
_RAMP_STEP_COUNT = 19  # Steps until the target t reaches 1.
_LEARNING_RATES = (0.011, 0.04)  # At the start and at t = 1.
_ADAM_BETAS = (0.8, 0.99)
# The learning rate is multiplied by a factor that rises as the measured t lags the target t.
_LAG_RANGE = (0.0, 0.3)  # Units of t.
_LEARNING_RATE_FACTORS = (0.55, 1.5)
# A step is skipped while the measured t leads the target t, since it would only add artifacts.
_MAX_LEAD = 0.05  # Units of t.
_ARRIVAL_TIME = 0.97
# An object that is unlike the collection's, such as a bunch, would be bent into their shape.
_SIMILARITY_RANGE = (0.65, 0.9)  # Over which the following two factors rise.
_FLOW_FACTORS = (0.0, 1.0)
_STEP_SIZE_FACTORS = (0.25, 1.0)
_LOOKAHEAD = 0.12  # Units of t, added to the target to compensate for the lag.
_SUBSPACE_LOSS_WEIGHT = 1.5  # Relative to the cosine similarity with the mean features at t.
_NORM_EPSILON = 1e-12

# The views that the backbone receives.
_MAX_WORKING_SIZE = 256  # Pixels on the crop's longer side.
_MIN_GRID_SIZE = 2  # Pixels per side of any resized image or parameter grid.
_VIEW_COUNT = 2  # The whole image and a mirrored close-up.
_CLOSE_UP_EXTENT = 1.25  # Multiple of the crop's size.
_MAX_JITTER = 0.03  # Fraction of a side, trimmed from each edge.

# The parameter grids. Sizes are cells on the longer side; scales multiply the parameters.
_LIGHTNESS_SCALE_BY_SIZE = {224: 0.9, 112: 1.7, 56: 1.6, 28: 1.1}  # Log gain.
_COLOR_GRID_SIZE = 28
_COLOR_SCALE = 0.1  # Log gain.
_FLOW_GRID_SIZE = 20
_FLOW_SCALE = 0.08  # Halves of the crop's longer side.
_MAX_LOG_GAIN = 0.25  # Bounds brightening. Darkening is unbounded.
_AREA_EPSILON = 1e-6  # Pixels.


class InversionTarget(NamedTuple):
    """The objective of `invert_features`.

    Attributes:
        backbone: The model that extracts the features.
        object_model: The recipe that pools them over the object, if any.
        whitening: The transform applied to the features, if any.
        geodesic: The path of subspaces Ψ(t), in whitened coordinates.
        compute_mean_features: Maps t to the mean whitened features of real photos near t.
        similarity: The cosine similarity in category of the start to the nearest real photo.
    """

    backbone: Backbone
    object_model: ObjectModel | None
    whitening: Whitening | None
    geodesic: PiecewiseGeodesic
    compute_mean_features: Callable[[float], np.ndarray]
    similarity: float


class Perturbation(NamedTuple):
    """A change to a crop, applicable at any resolution.

    Attributes:
        log_gain: Per pixel and color channel, shape (1, 3, height, width).
        flow: (x, y) displacements in halves of the crop's sides, shape (1, 2, n_rows, n_columns).
    """

    log_gain: torch.Tensor
    flow: torch.Tensor

    def apply(self, crop: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """Return `crop` (height, width, 3), in [0, 1], perturbed within `alpha` (height, width)."""
        with torch.no_grad():
            perturbed = _apply_perturbation(self, _to_batch(crop), _to_batch(alpha[..., None]))
        return perturbed[0].permute(1, 2, 0).numpy()


def compute_target_times(start_time: float) -> np.ndarray:
    """Return the target t of each step, rising from `start_time` to 1: shape (STEP_COUNT,)."""
    fractions = np.minimum(np.arange(1, STEP_COUNT + 1) / _RAMP_STEP_COUNT, 1)
    return start_time + (1 - start_time) * fractions


def invert_features(
    color_transfer: ColorTransfer, pixels: np.ndarray, target: InversionTarget, start_time: float
) -> Iterator[Perturbation]:
    """Yield the perturbation after each of STEP_COUNT steps toward `target`.

    `pixels` is the uint8 source of `color_transfer`, shape (height, width, 3). Each step perturbs
    the crop recolored for its entry in `compute_target_times(start_time)`.
    """
    source_image, crop_origin, crop_shape = _downsample_source(pixels, color_transfer.box)
    (top, left), (height, width) = crop_origin, crop_shape
    alpha = _resize_batch(_to_batch(color_transfer.alpha[..., None]), crop_shape)
    flow_factor = float(np.interp(target.similarity, _SIMILARITY_RANGE, _FLOW_FACTORS))
    step_size_factor = np.interp(target.similarity, _SIMILARITY_RANGE, _STEP_SIZE_FACTORS)
    pyramid = _PerturbationPyramid(crop_shape, flow_factor)
    optimizer = torch.optim.Adam(pyramid.parameters, betas=_ADAM_BETAS)
    loss = _FeatureLoss(target)
    rng = np.random.default_rng(0)
    measured_time = -np.inf
    with use_worker_threads(), ThreadPoolExecutor(_VIEW_COUNT) as executor:
        torch.set_num_threads(1)
        for t in compute_target_times(start_time):
            if measured_time >= min(t + _MAX_LEAD, _ARRIVAL_TIME):
                yield pyramid.build_detached_perturbation(alpha)
                continue
            recolored_crop = _resize_batch(_to_batch(color_transfer.render_crop(t)), crop_shape)
            crop = _apply_perturbation(pyramid.build_perturbation(alpha), recolored_crop, alpha)
            image = functional.pad(source_image, (0, 0, 0, 0, 0, 1))  # Adds an alpha channel.
            image[..., top : top + height, left : left + width] = torch.cat([crop, alpha], dim=1)

            # The predictor receives the whole image. The close-up adds detail to small objects.
            whole_view = _resize_with_jitter(image, target.backbone.size, rng)
            close_up = _crop_close_up(image, crop_origin, crop_shape)
            mirrored_view = _resize_with_jitter(close_up, target.backbone.size, rng).flip(3)
            views = [whole_view, mirrored_view]
            loss_times = [min(t + _LOOKAHEAD, 1)] * _VIEW_COUNT
            results = executor.map(loss.compute_gradient, views, loss_times)
            gradients, (measured_time, _) = zip(*results, strict=True)

            optimizer.zero_grad()
            torch.autograd.backward(views, list(gradients))
            lag_factor = np.interp(t - measured_time, _LAG_RANGE, _LEARNING_RATE_FACTORS)
            learning_rate = lag_factor * np.interp(t, [start_time, 1], _LEARNING_RATES)
            optimizer.param_groups[0]["lr"] = float(step_size_factor * learning_rate)
            optimizer.step()
            yield pyramid.build_detached_perturbation(alpha)


def make_differentiable_whitening(
    whitening: Whitening | None,
) -> Callable[[torch.Tensor], torch.Tensor]:
    """Return the torch equivalent of `whitening` for one float32 sample.

    The function maps shape (n_features,) to a unit vector of shape (n_features + 1,). If
    `whitening` is None, it only normalizes.
    """
    if whitening is None:
        return lambda features: functional.normalize(features, dim=0)
    center, scales, directions, gains, bias_coordinate = map(_to_tensor, whitening)

    def whiten_features(features: torch.Tensor) -> torch.Tensor:
        scaled = (features - center) / scales
        whitened = scaled + directions @ ((scaled @ directions) * (gains - 1))
        return functional.normalize(torch.cat([whitened, bias_coordinate.view(1)]), dim=0)

    return whiten_features


class _PerturbationPyramid:
    """The parameters of a Perturbation, at several resolutions that are optimized together."""

    def __init__(self, crop_shape: list[int], flow_factor: float) -> None:
        self._crop_shape = crop_shape
        self._flow_scale = flow_factor * _FLOW_SCALE
        self._lightness_grids = [self._create_grid(1, size) for size in _LIGHTNESS_SCALE_BY_SIZE]
        self._color_grid = self._create_grid(3, _COLOR_GRID_SIZE)
        self._flow_grid = self._create_grid(2, _FLOW_GRID_SIZE)
        self.parameters = [*self._lightness_grids, self._color_grid, self._flow_grid]

    def build_perturbation(self, alpha: torch.Tensor) -> Perturbation:
        """Sum the grids. `alpha` is the object's opacity, shape (1, 1, height, width)."""
        shape = self._crop_shape
        log_gain = _COLOR_SCALE * _resize_batch(self._color_grid, shape)
        lightness_scales = _LIGHTNESS_SCALE_BY_SIZE.values()
        for grid, scale in zip(self._lightness_grids, lightness_scales, strict=True):
            log_gain = log_gain + scale * _resize_batch(grid, shape)
        # Color transfer sets the mean color, so the mean log gain over the object is removed.
        mean_log_gain = (log_gain * alpha).sum((2, 3), keepdim=True) / (alpha.sum() + _AREA_EPSILON)
        log_gain = log_gain - mean_log_gain
        bounded_log_gain = _MAX_LOG_GAIN * torch.tanh(log_gain / _MAX_LOG_GAIN)
        log_gain = torch.where(log_gain > 0, bounded_log_gain, log_gain)
        aspect_ratios = torch.tensor([max(shape) / length for length in reversed(shape)])
        flow = self._flow_scale * aspect_ratios.view(1, 2, 1, 1) * self._flow_grid
        return Perturbation(log_gain, flow)

    @torch.no_grad()
    def build_detached_perturbation(self, alpha: torch.Tensor) -> Perturbation:
        """Return `build_perturbation(alpha)` without a gradient."""
        return self.build_perturbation(alpha)

    def _create_grid(self, channel_count: int, size: int) -> torch.Tensor:
        longer_side = max(self._crop_shape)
        shape = _round_shape([size * length / longer_side for length in self._crop_shape])
        return torch.zeros(1, channel_count, *shape, requires_grad=True)


class _FeatureLoss:
    """The negated sum of similarity to the mean features at t and weighted energy in Ψ(t)."""

    def __init__(self, target: InversionTarget) -> None:
        self._target = target
        self._extractor = load_extractor(target.backbone)
        self._whiten = make_differentiable_whitening(target.whitening)

    def compute_gradient(self, view: torch.Tensor, t: float) -> tuple[torch.Tensor, float]:
        """Return the unit-norm gradient at `t` for RGBA `view` (1, 4, size, size), and its t*."""
        torch.set_num_threads(1)
        view = view.detach().requires_grad_()
        object_model = self._target.object_model
        raw_features = self._extractor.extract_differentiable(view[:, :3], object_model, view[:, 3])
        features = self._whiten(raw_features[0])
        mean_features = _to_tensor(self._target.compute_mean_features(t))
        mean_direction = functional.normalize(mean_features, dim=0)
        subspace_energy = (features @ _to_tensor(self._target.geodesic(t))).square().sum()
        loss = -features @ mean_direction - _SUBSPACE_LOSS_WEIGHT * subspace_energy
        (gradient,) = torch.autograd.grad(loss, view)
        measured_time = self._target.geodesic.position(features.detach().numpy()[None])[0]
        return gradient / (gradient.norm() + _NORM_EPSILON), measured_time


def _downsample_source(
    pixels: np.ndarray, box: tuple[int, int, int, int]
) -> tuple[torch.Tensor, list[int], list[int]]:
    """Return `pixels` at the working size, and the (top, left) and shape of `box` within it."""
    left, top, right, bottom = box
    scale = min(_MAX_WORKING_SIZE / max(right - left, bottom - top), 1)
    crop_shape = _round_shape([scale * (bottom - top), scale * (right - left)])
    image_shape = _round_shape([scale * length for length in pixels.shape[:2]])
    image = _resize_batch(_to_batch(pixels / np.float32(255)), image_shape)
    crop_top = min(round(scale * top), image_shape[0] - crop_shape[0])
    crop_left = min(round(scale * left), image_shape[1] - crop_shape[1])
    return image, [crop_top, crop_left], crop_shape


def _apply_perturbation(
    perturbation: Perturbation, crop: torch.Tensor, alpha: torch.Tensor
) -> torch.Tensor:
    """Scale and warp `crop` within `alpha`. Adjacent background fills where the object shrinks."""
    shape = list(crop.shape[2:])
    gain = torch.exp(_resize_batch(perturbation.log_gain, shape) * alpha)
    scaled_crop = (crop * gain).clamp(0, 1)
    identity = functional.affine_grid(torch.eye(2, 3)[None], [1, 3, *shape], align_corners=False)
    grid = identity + _resize_batch(perturbation.flow, shape).permute(0, 2, 3, 1)
    warped = functional.grid_sample(scaled_crop, grid, "bicubic", "border", align_corners=False)
    dilated_alpha = functional.max_pool2d(alpha, kernel_size=3, stride=1, padding=1)
    return crop + dilated_alpha * (warped.clamp(0, 1) - crop)


def _crop_close_up(
    image: torch.Tensor, crop_origin: list[int], crop_shape: list[int]
) -> torch.Tensor:
    """Return a window of `image` around the crop, with the aspect ratio of `image`."""
    image_shape = image.shape[2:]
    crop_fraction = max(crop_shape[0] / image_shape[0], crop_shape[1] / image_shape[1])
    window_fraction = min(_CLOSE_UP_EXTENT * crop_fraction, 1)
    for axis, image_length in enumerate(image_shape):
        window_length = max(round(window_fraction * image_length), 1)
        centered_start = crop_origin[axis] + (crop_shape[axis] - window_length) // 2
        window_start = int(np.clip(centered_start, 0, image_length - window_length))
        image = image.narrow(2 + axis, window_start, window_length)
    return image


def _resize_with_jitter(image: torch.Tensor, size: int, rng: np.random.Generator) -> torch.Tensor:
    """Trim random margins, so that the result cannot overfit one patch grid, then resize."""
    height, width = image.shape[2:]
    margins = _MAX_JITTER * rng.random(4) * [height, height, width, width]
    top, bottom, left, right = margins.astype(int)
    trimmed = image[..., top : height - bottom, left : width - right]
    return _resize_batch(trimmed, [size, size])


def _round_shape(lengths: Sequence[float]) -> list[int]:
    return [max(round(length), _MIN_GRID_SIZE) for length in lengths]


def _resize_batch(batch: torch.Tensor, shape: list[int]) -> torch.Tensor:
    if list(batch.shape[2:]) == shape:
        return batch
    is_downscaling = shape[0] < batch.shape[2]
    return functional.interpolate(batch, shape, mode="bilinear", antialias=is_downscaling)


def _to_batch(field: np.ndarray) -> torch.Tensor:
    """Convert shape (height, width, n_channels) to float32 (1, n_channels, height, width)."""
    return _to_tensor(field).permute(2, 0, 1)[None].contiguous()


def _to_tensor(values: object) -> torch.Tensor:
    return torch.from_numpy(np.array(values, np.float32))
