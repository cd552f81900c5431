"""Telling a change of the object from a change of the light."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from gfdl.features.static_series import has_object_change


@pytest.mark.parametrize(
    ("light_gain", "object_gain", "expected"),
    [(1.4, 1, False), (0.7, 1, False), (1, 0.7, True), (1.4, 0.5, True)],
)
def test_only_a_change_relative_to_the_light_counts(light_gain, object_gain, expected):
    images = torch.full((2, 3, 112, 112), 0.8)  # Clips at a gain of 1.4.
    images[:, :, 72:] = 0.55
    images[:, :, 32:64, 32:64] = 0.3
    images[1, :, 32:64, 32:64] *= object_gain
    images[1] *= light_gain
    patch_scores = np.zeros((2, 14, 14), np.float32)
    patch_scores[:, 4:8, 4:8] = 1
    tokens = SimpleNamespace(images=images.clip(0, 1))
    assert has_object_change(tokens, patch_scores, [[0, 1]]) == expected
