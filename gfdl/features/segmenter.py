"""Inference with SAM 2: masks of whatever lies at a point or in a box."""

from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision.transforms.v2 import functional
from transformers import Sam2Config, Sam2Model

from gfdl.features.extractor import select_device
from gfdl.features.weights import SEGMENTER_WEIGHTS

# Pixels per side. It is a multiple of every attention window, so no computation goes to padding.
INPUT_SIZE = 448
_FEATURE_STRIDES = (4, 8, 16)  # Pixels.
_PIXEL_MEAN = [0.485, 0.456, 0.406]
_PIXEL_STD = [0.229, 0.224, 0.225]

_load_lock = Lock()


class MaskProposal(NamedTuple):
    """A candidate mask: `logits` (size, size), positive inside, with SAM's `predicted_iou`."""

    logits: np.ndarray
    predicted_iou: float

    @property
    def quality(self) -> float:
        """`predicted_iou` times the stability: the IoU of the masks at logits 1 and −1."""
        stability = int(np.sum(self.logits > 1)) / max(int(np.sum(self.logits > -1)), 1)
        return self.predicted_iou * stability


class ImageSegmenter:
    """Encodes `image` once, and then proposes three masks for each prompt.

    Coordinates are fractions of the image's width and height. Use it inside `use_worker_threads`.
    """

    @torch.inference_mode()
    def __init__(self, image: Image.Image) -> None:
        torch.set_num_threads(1)
        self._model = load_segmenter_model()
        image = image.resize((INPUT_SIZE, INPUT_SIZE), Image.Resampling.BICUBIC)
        pixels = functional.pil_to_tensor(image) / 255
        batch = functional.normalize(pixels, _PIXEL_MEAN, _PIXEL_STD)[None]
        self._embeddings = self._model.get_image_embeddings(batch.to(self._model.device))

    def propose_at_points(self, points: np.ndarray) -> list[MaskProposal]:
        """Return proposals for each (x, y) in `points`, shape (n_points, 2), in one batch."""
        return self._decode_prompts("input_points", points[:, None])

    def propose_in_box(self, box: np.ndarray) -> list[MaskProposal]:
        """Return proposals for `box`, which is (left, top, right, bottom)."""
        return self._decode_prompts("input_boxes", box[None])

    @torch.inference_mode()
    def _decode_prompts(self, argument_name: str, coordinates: np.ndarray) -> list[MaskProposal]:
        torch.set_num_threads(1)
        pixel_coordinates = torch.tensor(INPUT_SIZE * coordinates[None], dtype=torch.float32)
        prompts = {argument_name: pixel_coordinates.to(self._model.device)}
        output = self._model(image_embeddings=self._embeddings, **prompts)
        logits = output.pred_masks.flatten(0, 2).cpu().numpy()
        predicted_ious = output.iou_scores.flatten().tolist()
        return list(map(MaskProposal, logits, predicted_ious, strict=True))


def load_segmenter_model() -> Sam2Model:
    """Return the process-wide model, loading it on the first call."""
    with _load_lock:  # `cache` alone lets concurrent first calls each load a model.
        return _create_model()


@cache
def _create_model() -> Sam2Model:
    config = Sam2Config()  # Its defaults are those of the tiny model.
    config.prompt_encoder_config.image_size = INPUT_SIZE
    feature_sizes = [[INPUT_SIZE // stride] * 2 for stride in _FEATURE_STRIDES]
    config.vision_config.backbone_feature_sizes = feature_sizes
    with torch.device("meta"):  # Skips the random initialization.
        model = Sam2Model(config)
    checkpoint = SEGMENTER_WEIGHTS.load(load_file)  # It also has the weights for video.
    model.load_state_dict({name: checkpoint[name] for name in model.state_dict()}, assign=True)
    device, _ = select_device()
    return model.eval().to(device)
