"""Solid (3D) noise functions for procedural textures."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from .vector_math import Array, ArrayOrScalar, make_vector

TILE_SIZE = 96  # Voxels along each axis of the periodic noise tile.
VOXELS_PER_UNIT = 8  # At frequency 1.


@cache
def _build_noise_tile() -> Array:
    white_noise = np.random.default_rng(0).normal(size=(TILE_SIZE,) * 3)
    tile = gaussian_filter(white_noise, 2.5, mode="wrap")
    return np.asarray(np.pad(tile / tile.std(), (0, 1), "wrap"), np.float32)


def sample_noise(points: Array, frequency: ArrayOrScalar, octave_count: int = 1) -> Array:
    """Return fractal value noise, of shape (...), at `points`, of shape (3, ...).

    `frequency` is a scalar or, for anisotropic noise, one value per axis. The result sums
    `octave_count` octaves and has a standard deviation of about 1.
    """
    coordinates = points * frequency * VOXELS_PER_UNIT + 17
    wrapped_coordinates = coordinates - TILE_SIZE * np.floor(coordinates / TILE_SIZE)
    base_octave = map_coordinates(_build_noise_tile(), wrapped_coordinates, order=1)
    higher_octaves = (
        0.5 * sample_noise(points + 3, frequency * 2.3, octave_count - 1) if octave_count > 1 else 0
    )
    return np.asarray(base_octave + higher_octaves)


def sample_cellular_noise(points: Array, frequency: float) -> Array:
    """Return the distance, (n_samples,), from `points`, (3, n_samples), to their feature points.

    Each cell, of side 1 / `frequency`, has one jittered feature point. Distances are divided by a
    random radius per cell, so a threshold of up to 1 gives spots of varying size.
    """
    coordinates = points * frequency + 0.6 * np.sin(points[[1, 2, 0]] * frequency * 0.7)
    cells = np.floor(coordinates)
    random_table = np.random.default_rng(1).random((4, 4096), np.float32)
    cell_hashes = (make_vector(1, 57, 731) * cells).sum(0).astype(int) % 4096
    jitter = random_table.take(cell_hashes, axis=1)
    offsets = coordinates - cells - 0.35 - 0.3 * jitter[:3]
    return np.asarray(np.sqrt((offsets * offsets).sum(0)) / (0.15 + 0.25 * jitter[3]))
