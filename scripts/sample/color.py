"""Color conversion and blending in linear RGB, with the channels on axis 0."""

import numpy as np

from .vector_math import Array, ArrayOrScalar, make_vector


def parse_color(hex_color: str) -> Array:
    """Convert `hex_color` ("rrggbb", gamma 2.2) to linear RGB of shape (3, 1)."""
    return np.asarray((make_vector(*bytes.fromhex(hex_color)) / 255) ** 2.2)


def blend_layers(base: Array, overlay: Array | str, alpha: ArrayOrScalar) -> Array:
    """Interpolate linearly from `base` (`alpha` 0) to `overlay` (`alpha` 1).

    `overlay` is an array or a hex color. The result has the broadcast shape of the arguments.
    """
    if isinstance(overlay, str):
        overlay = parse_color(overlay)
    return np.asarray(base + (overlay - base) * alpha)


def sample_gradient(hex_colors: str, positions: Array) -> Array:
    """Return linear RGB, (3, n_samples), at `positions`, (n_samples,), clamped to [0, 1].

    `hex_colors` lists the evenly spaced gradient stops, separated by spaces.
    """
    stops = np.hstack([parse_color(hex_color) for hex_color in hex_colors.split()])
    lookup_table = [
        np.interp(np.linspace(0, 1, 1024), np.linspace(0, 1, len(channel)), channel)
        for channel in stops
    ]
    indices = (positions * 1023).astype(int)
    return np.asarray(np.take(lookup_table, indices, 1, mode="clip"), np.float32)


def apply_tone_mapping(radiance: Array) -> Array:
    """Convert linear `radiance`, (3, n_samples), to gamma-encoded uint8, (n_samples, 3).

    The tone curve compresses highlights smoothly instead of clipping them.
    """
    exposed = 1.15 * radiance.clip(0)
    squared = exposed * exposed
    tone_mapped = exposed / np.sqrt(np.sqrt(1 + squared * squared))
    return np.asarray(255.4 * tone_mapped ** (1 / 2.2), np.uint8).T
