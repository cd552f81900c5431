"""Vector and interpolation functions. Vectors and colors store their components on axis 0."""

import numpy as np

type Array = np.ndarray
type ArrayOrScalar = Array | float


def make_vector(*components: float) -> Array:
    """Return `components` as a float32 column vector of shape (n_components, 1)."""
    return np.array(components, np.float32)[:, None]


def normalize_vectors(vectors: Array) -> Array:
    """Scale `vectors`, of shape (3, ...), to unit length along axis 0."""
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(0) + 1e-20))


def build_basis(direction: Array) -> Array:
    """Return an orthonormal basis, (3, 3), with rows horizontal, up and `direction`.

    `direction` is a non-vertical unit vector of shape (3,) or (3, 1).
    """
    forward = direction.ravel()
    horizontal = normalize_vectors(np.cross([0, 0, 1], forward))
    return np.array([horizontal, np.cross(forward, horizontal), forward], np.float32)


def smoothstep(start: ArrayOrScalar, end: ArrayOrScalar, value: ArrayOrScalar) -> Array:
    """Map `value` to 0 at `start` and 1 at `end` by clamped cubic Hermite interpolation.

    `end` may be less than `start`. The result has the broadcast shape of the arguments.
    """
    t = np.clip((value - start) / (end - start), 0, 1, dtype=np.float32)
    return np.asarray(t * t * (3 - 2 * t))
