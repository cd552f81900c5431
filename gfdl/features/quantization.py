"""Dynamic int8 quantization of a transformer's linear layers, with torch's oneDNN operators."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import nn

# Outlier channels would dominate the quantization scale. A Hadamard rotation distributes each over
# a group of channels. It is applied to inputs and weights alike, so their product is unchanged.
_GROUP_SIZE = 16  # Channels.
_HADAMARD_ROTATION = torch.from_numpy(hadamard(_GROUP_SIZE) / _GROUP_SIZE**0.5).float()
_INT8_MAX = 127
_INPUT_ZERO_POINT = 128  # oneDNN's fast kernels require unsigned inputs.
_MIN_MAGNITUDE = 1e-12  # Keeps the scale of an all-zero row positive.


def is_available() -> bool:
    """Return whether int8 inference works here. Without VNNI, oneDNN's accumulators overflow."""
    capabilities = torch.cpu.get_capabilities()
    has_vnni = capabilities.get("avx512_vnni") or capabilities.get("avx_vnni")
    return bool(has_vnni) and hasattr(torch.ops.onednn, "qlinear_pointwise")


def quantize_model(model: Any) -> nn.Module:
    """Return an inference-only int8 copy of `model`, a DINOv2 from timm.

    The copy shares its unquantized parameters with `model`.
    """
    shared_parameters = {id(parameter): parameter for parameter in model.parameters()}
    quantized_model = deepcopy(model, shared_parameters)
    for block in quantized_model.blocks[1:]:  # Block 0 is the most sensitive to rounding error.
        attention, mlp = block.attn, block.mlp
        attention.qkv = _QuantizedLinear(attention.qkv)
        attention.proj = _QuantizedLinear(attention.proj, layer_scale=block.ls1.gamma)
        mlp.fc1 = _QuantizedLinear(mlp.fc1)
        mlp.act = _InPlaceGELU()
        mlp.fc2 = _QuantizedLinear(mlp.fc2, layer_scale=block.ls2.gamma)
        block.ls1 = block.ls2 = nn.Identity()
    return quantized_model


class _InPlaceGELU(nn.Module):
    """GELU without allocation, which for the MLP's hidden tensor costs more than the function."""

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Overwrite `tokens` with their GELU and return them."""
        return torch.ops.aten.gelu_(tokens)


class _QuantizedLinear(nn.Module):
    """`layer` in int8, with its output multiplied by `layer_scale`.

    Each token has a separate quantization scale, so an image's features do not depend on its batch.
    """

    def __init__(self, layer: nn.Linear, layer_scale: torch.Tensor | float = 1.0) -> None:
        super().__init__()
        scaled_weights, weight_scales = _rotate_and_scale(layer.weight)
        int8_weights = scaled_weights.round_().to(torch.int8)
        self._packed_weights = torch.ops.onednn.qlinear_prepack(int8_weights, None)
        self._weight_scales = layer_scale * weight_scales.flatten()
        self._weight_zero_points = torch.zeros(len(weight_scales), dtype=torch.long)
        self._bias = layer_scale * layer.bias

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Map `tokens` of shape (..., in_features) to shape (..., out_features)."""
        scaled_tokens, token_scales = _rotate_and_scale(tokens)
        # The cast truncates, so adding 0.5 rounds to nearest. NumPy casts faster than torch.
        shifted_tokens = scaled_tokens.add_(_INPUT_ZERO_POINT + 0.5)
        uint8_tokens = shifted_tokens.numpy().astype(np.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            qx=torch.from_numpy(uint8_tokens),
            x_scale=1.0,
            x_zero_point=_INPUT_ZERO_POINT,
            qw=self._packed_weights,
            w_scale=self._weight_scales,
            w_zero_point=self._weight_zero_points,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        return torch.addcmul(self._bias, products, token_scales, out=products)


def _rotate_and_scale(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `rows` (..., n_channels) rotated and scaled to ±127, and the divisors (..., 1)."""
    rotated = (rows.reshape(-1, _GROUP_SIZE) @ _HADAMARD_ROTATION).view(rows.shape)
    magnitudes = torch.maximum(rotated.amax(-1, keepdim=True), -rotated.amin(-1, keepdim=True))
    scales = magnitudes.clamp(min=_MIN_MAGNITUDE) / _INT8_MAX
    return rotated.mul_(scales.reciprocal()), scales
