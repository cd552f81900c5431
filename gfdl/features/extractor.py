"""Inference with a loaded backbone: device selection, preprocessing and pooling."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch.nn.functional import normalize
from torchvision.transforms import v2

from gfdl.features import object_pooling, quantization
from gfdl.features.backbones import Backbone
from gfdl.features.object_model import ObjectModel
from gfdl.features.object_pooling import PatchTokens

_THREAD_COUNT = torch.get_num_threads()
_CPU_BATCH_SIZE = 3  # Images. The activations of a small batch fit in the CPU cache.
_GPU_BATCH_SIZE = 32  # Images.

# The L2 norm of each part of a pooled feature vector. Standard deviations vary little between
# photos, so they need larger norms to contribute equally to distances.
_CLASS_TOKEN_NORM = 16
_PATCH_MEAN_NORM = 5
_PATCH_STD_NORM = 48
_TEXTURE_STD_NORM = 120
_MIN_VARIANCE = 1e-12  # Keeps the gradient of the square root finite.


class FeatureExtractor:
    """The model of `backbone`, on the device and in the precision given by `select_device`."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._device, precision = select_device()
        float_dtype = precision if precision.is_floating_point else torch.float32
        model = _load_pretrained_model(backbone).eval().requires_grad_(False)
        self._model = model.to(self._device, float_dtype)
        self._inference_model = self._model
        if precision == torch.int8 and backbone.pooling != "mean":
            self._inference_model = quantization.quantize_model(self._model)
        config = self._model.pretrained_cfg
        self._resize = v2.Resize((backbone.size, backbone.size), v2.InterpolationMode.BICUBIC)
        self._normalize = v2.Compose(
            [
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize(config["mean"], config["std"]),
                v2.ToDtype(float_dtype),
            ]
        )
        is_cpu = self._device == "cpu"
        self._device_lock: AbstractContextManager = nullcontext() if is_cpu else Lock()
        self.batch_size = _CPU_BATCH_SIZE if is_cpu else _GPU_BATCH_SIZE

    @torch.inference_mode()
    def __call__(self, images: Iterable[Image.Image]) -> np.ndarray:
        """Return the features of `images`. Call it inside `use_worker_threads`.

        The shape is (n_images, n_features), or (n_images, grid_size, grid_size, n_features) if
        the backbone's pooling is "patches".
        """
        batch = self._preprocess_batch(images)
        with self._device_lock:
            return self._extract_features(self._inference_model, batch).numpy()

    @torch.inference_mode()
    def extract_object_features(
        self,
        images: Iterable[Image.Image],
        object_model: ObjectModel,
        mask: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features of the object in each of `images`, and those of its background.

        `mask`, stretched over every image, locates the object in place of `object_model`.
        """
        batch = self._preprocess_batch(images)
        with self._device_lock:
            tokens = self._compute_tokens(self._inference_model, batch)
            if mask is None:
                patch_scores = tokens.score_patches(object_model)
            else:
                patch_scores = tokens.score_mask(mask)
            features = object_pooling.pool_object(tokens, patch_scores, object_model)
            background = object_pooling.describe_background(tokens.images, patch_scores)
            return features.cpu().numpy(), background.cpu().numpy()

    @torch.inference_mode()
    def extract_tokens(self, images: Iterable[Image.Image]) -> PatchTokens:
        """Return the unpooled tokens of `images`, on the CPU."""
        batch = self._preprocess_batch(images)
        with self._device_lock:
            tokens = self._compute_tokens(self._inference_model, batch)
            return PatchTokens(*(part.cpu() for part in tokens))

    def extract_differentiable(
        self,
        batch: torch.Tensor,
        object_model: ObjectModel | None = None,
        patch_scores: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Return features of shape (n_images, n_features), differentiable with respect to `batch`.

        `batch` has shape (n_images, 3, size, size) and values in [0, 1]. With `object_model`,
        `patch_scores` (n_images, height, width) locate the object. They default to the model's
        own scores, and get no gradient.
        """
        if object_model is None:
            return self._extract_features(self._model, batch)
        tokens = self._compute_tokens(self._model, batch)
        if patch_scores is None:
            patch_scores = tokens.score_patches(object_model)
        patch_scores = patch_scores.detach().to(tokens.final)
        return object_pooling.pool_object(tokens, patch_scores, object_model).cpu()

    def _compute_tokens(self, model: Any, batch: torch.Tensor) -> PatchTokens:
        batch = batch.to(self._device, memory_format=torch.channels_last)
        blocks = list(self._backbone.texture_blocks)
        tokens, texture_tokens = _run_blocks(model, self._normalize(batch), blocks)
        images = v2.functional.to_dtype(batch, torch.float32, scale=True)
        patches = tokens[:, model.num_prefix_tokens :]
        return PatchTokens(images, patches, torch.stack(texture_tokens, dim=1))

    def _extract_features(self, model: Any, batch: torch.Tensor) -> torch.Tensor:
        pixels = self._normalize(batch.to(self._device, memory_format=torch.channels_last))
        if self._backbone.pooling == "tokens":
            features = _pool_tokens(model, pixels, list(self._backbone.texture_blocks))
        elif self._backbone.pooling == "patches":
            features = _extract_patch_grid(model, pixels)
        else:
            features = model(pixels)
        return features.float().cpu()

    def _preprocess_batch(self, images: Iterable[Image.Image]) -> torch.Tensor:
        torch.set_num_threads(1)
        return torch.stack([self._preprocess_image(image) for image in images])

    def _preprocess_image(self, image: Image.Image) -> torch.Tensor:
        """Return `image` as a uint8 tensor of shape (3, size, size)."""
        if self._backbone.has_center_crop:
            image = _crop_center(image, self._backbone.size)
        return v2.functional.pil_to_tensor(self._resize(image))


@contextmanager
def use_worker_threads() -> Iterator[int]:
    """Yield the number of threads that should each run separate batches.

    Torch's intra-op threads synchronize after every operation, which is several times slower when
    another process needs a core. Workers therefore set torch's thread count to 1, and it is
    restored on exit.
    """
    try:
        yield _THREAD_COUNT
    finally:
        torch.set_num_threads(_THREAD_COUNT)


_loaded = cache(FeatureExtractor)
_load_lock = Lock()


def load_extractor(backbone: Backbone) -> FeatureExtractor:
    """Return the process-wide FeatureExtractor of `backbone`, loading it on the first call."""
    with _load_lock:  # `cache` alone lets concurrent first calls each load a model.
        return _loaded(backbone)


def select_device() -> tuple[str, torch.dtype]:
    """Return the fastest available (device, precision)."""
    if torch.cuda.is_available():
        return "cuda", torch.float16
    if torch.backends.mps.is_available():
        return "mps", torch.float16
    # Without AVX-512 BF16, bfloat16 is emulated and slower than float32.
    if torch.cpu.get_capabilities().get("avx512_bf16"):
        return "cpu", torch.bfloat16
    return select_cpu_fallback()


def select_cpu_fallback() -> tuple[str, torch.dtype]:
    """Return the fastest (device, precision) for a CPU without bfloat16 instructions."""
    precision = torch.int8 if quantization.is_available() else torch.float32
    return "cpu", precision


def _crop_center(image: Image.Image, size: int) -> Image.Image:
    """Apply torchvision's Resize(size) and CenterCrop(size), resampling only the cropped region."""
    image_size = np.array(image.size)
    resized_size = size * image_size // image_size.min()
    top_left = ((resized_size - size) / 2).round()
    resized_box = np.concatenate([top_left, top_left + size])
    box = resized_box * np.tile(image_size, 2) / np.tile(resized_size, 2)
    return image.resize((size, size), Image.Resampling.BICUBIC, tuple(box))


def _pool_tokens(model: Any, pixels: torch.Tensor, texture_blocks: list[int]) -> torch.Tensor:
    """Concatenate the class token, the patch mean, and patch standard deviations at several depths.

    The class token is nearly invariant to color and texture, which are often all that a state
    changes. The standard deviations after `texture_blocks` retain them, in the same forward pass.
    """
    tokens, texture_tokens = _run_blocks(model, pixels, texture_blocks)
    patches = tokens[:, model.num_prefix_tokens :]
    parts = [
        (tokens[:, 0], _CLASS_TOKEN_NORM),
        (patches.mean(dim=1), _PATCH_MEAN_NORM),
        (_compute_patch_std(patches), _PATCH_STD_NORM),
    ]
    parts += [(_compute_patch_std(output), _TEXTURE_STD_NORM) for output in texture_tokens]
    return torch.cat([norm * normalize(part) for part, norm in parts], dim=1)


def _run_blocks(
    model: Any, pixels: torch.Tensor, texture_blocks: list[int]
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Return all final tokens, and the layer-normalized patch tokens after `texture_blocks`."""
    tokens, block_outputs = model.forward_intermediates(
        pixels, indices=texture_blocks, output_fmt="NLC"
    )
    texture_tokens = [
        model.blocks[block_index + 1].norm1(output).float()
        for block_index, output in zip(texture_blocks, block_outputs, strict=True)
    ]
    return tokens.float(), texture_tokens


def _compute_patch_std(patches: torch.Tensor) -> torch.Tensor:
    """Reduce (n_images, n_patches, n_channels) to the standard deviation over patches."""
    deviations = patches - patches.mean(dim=1, keepdim=True)
    variances = deviations.square().mean(dim=1)
    return variances.clamp(min=_MIN_VARIANCE).sqrt()


def _extract_patch_grid(model: Any, pixels: torch.Tensor) -> torch.Tensor:
    """Return unit-norm patch tokens of shape (n_images, grid_size, grid_size, n_channels)."""
    patches = model.forward_features(pixels)[:, model.num_prefix_tokens :]
    return normalize(patches.float(), dim=-1).unflatten(1, model.patch_embed.grid_size)


def _load_pretrained_model(backbone: Backbone) -> Any:
    """Return the timm model of `backbone`. A corrupt weights file is downloaded again."""
    options: dict[str, Any] = {"pretrained": True, "num_classes": 0}
    if backbone.pooling != "mean":
        options |= {"img_size": backbone.size, "weight_init": "skip"}

    def create_model(path: str) -> Any:
        return timm.create_model(backbone.weights, pretrained_cfg_overlay={"file": path}, **options)

    return backbone.pretrained_weights.load(create_model)
