"""Proposes pairs of photos that may be copies, and aligns them, without comparing all pairs.

There are two searches: over the eight symmetries of the whole frame, and over rotations by any
angle about the center. Each yields (first index, second index, aligned first image, second image).
"""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy import fft
from scipy.spatial import KDTree
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

type AlignedPair = tuple[int, int, np.ndarray, np.ndarray]

_FREQUENCY_COUNT = 6  # Along each axis.
_NEIGHBOR_COUNT = 8
_SEARCH_SLACK = 5.0  # A neighbor may be up to 1 + this times as far as the exact one.
_LEAF_SIZE = 32
_CANDIDATE_COUNT = 3  # Of each photo's neighbors, those with the highest correlation.
_BATCH_SIZE = 256  # Photos.
_ORIENTATION_COUNT = 8
_MIN_EDGE_CORRELATION = 0.85
_MIN_RING_CORRELATION = 0.95
_HARMONIC_COUNT = 16
_ANGLE_COUNT = 720
# Degrees from a right angle. Nearer pairs are judged on the whole frame, not on its center.
_MIN_ROTATION = 1


def align_frames(thumbnails: np.ndarray, edge_maps: np.ndarray) -> Iterator[AlignedPair]:
    """Yield the square `thumbnails` whose `edge_maps` agree after mirroring and quarter turns."""
    edges = edge_maps.reshape(len(edge_maps), -1).astype(np.float32)
    edges = normalize(edges - edges.mean(axis=1, keepdims=True))
    spectra = fft.dctn(edges.reshape(edge_maps.shape), axes=(1, 2), norm="ortho")
    # Mirroring changes only the signs of a spectrum, and a quarter turn also transposes it.
    magnitudes = np.abs(spectra[:, :_FREQUENCY_COUNT, :_FREQUENCY_COUNT])
    invariants = np.triu(np.maximum(magnitudes, magnitudes.mT))
    invariants += np.tril(np.minimum(magnitudes, magnitudes.mT), -1)
    neighbors = _find_neighbors(invariants)

    pixel_indices = np.arange(edges.shape[1]).reshape(edge_maps.shape[1:])
    permutations = [_orient(pixel_indices, index).ravel() for index in range(_ORIENTATION_COUNT)]
    for batch in gen_batches(len(edges), _BATCH_SIZE):
        correlations = edges[neighbors[batch]] @ edges[batch][:, permutations].mT
        candidates = _select_candidates(batch, neighbors, correlations, _MIN_EDGE_CORRELATION)
        for first, second, orientation in candidates:
            aligned = np.ascontiguousarray(_orient(thumbnails[first], orientation))
            yield first, second, aligned, thumbnails[second]


def align_rings(rings: np.ndarray) -> Iterator[AlignedPair]:
    """Yield the polar images in `rings` that agree after mirroring and an oblique rotation.

    `rings` has shape (n_photos, n_radii, n_angles, 3).
    """
    batches = list(gen_batches(len(rings), _BATCH_SIZE))
    spectra = np.concatenate([_compute_ring_spectra(rings[batch]) for batch in batches])
    # Rotation and mirroring change only the phases of a spectrum.
    neighbors = _find_neighbors(np.abs(spectra[:, ::2, 1 : 1 + _FREQUENCY_COUNT]))
    for batch in batches:
        neighbor_spectra = spectra[neighbors[batch]]
        cross_spectra = [
            np.einsum("prh,pnrh->pnh", first_spectra, neighbor_spectra)
            for first_spectra in (spectra[batch].conj(), spectra[batch])  # Unmirrored, mirrored.
        ]
        correlations = np.concatenate(fft.irfft(cross_spectra, _ANGLE_COUNT, norm="forward"), 2) / 2
        candidates = _select_candidates(batch, neighbors, correlations, _MIN_RING_CORRELATION)
        for first, second, transform_index in candidates:
            is_mirrored, angle_index = divmod(transform_index, _ANGLE_COUNT)
            degrees = 360 * angle_index / _ANGLE_COUNT
            if min(degrees % 90, -degrees % 90) >= _MIN_ROTATION:
                aligned = _rotate_rings(rings[first], degrees, bool(is_mirrored))
                yield first, second, aligned, rings[second]


def _compute_ring_spectra(rings: np.ndarray) -> np.ndarray:
    """Return unit-norm angular spectra of brightness; shape (n_photos, n_radii, n_harmonics)."""
    brightness = rings @ np.ones(3, np.float32)
    spectra = fft.rfft(brightness)[..., :_HARMONIC_COUNT]
    spectra = spectra * np.arange(_HARMONIC_COUNT, dtype=np.float32)  # Detail tells photos apart.
    norms = np.linalg.norm(spectra, axis=(1, 2), keepdims=True)
    return spectra / np.maximum(norms, 1)


def _find_neighbors(descriptors: np.ndarray) -> np.ndarray:
    """Return the approximate neighbors of `descriptors`, with itself; (n_photos, n_neighbors)."""
    points = descriptors.reshape(len(descriptors), -1)
    neighbor_count = min(1 + _NEIGHBOR_COUNT, len(points))
    return KDTree(points, _LEAF_SIZE).query(points, neighbor_count, eps=_SEARCH_SLACK)[1]


def _select_candidates(
    batch: slice, neighbors: np.ndarray, correlations: np.ndarray, min_correlation: float
) -> Iterator[tuple[int, int, int]]:
    """Yield (photo index, neighbor index, transform index) for the best neighbors in `batch`.

    `correlations` has shape (batch_size, n_neighbors, n_transforms).
    """
    indices = np.arange(batch.start, batch.stop)
    best_correlations = np.where(neighbors[batch] == indices[:, None], -1, correlations.max(axis=2))
    ranks = (-best_correlations).argsort(axis=1).argsort(axis=1)
    is_candidate = (best_correlations >= min_correlation) & (ranks < _CANDIDATE_COUNT)
    for row, column in np.argwhere(is_candidate):
        yield indices[row], neighbors[indices[row], column], correlations[row, column].argmax()


def _orient(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Return `pixels` after the symmetry of the square that has the index `orientation`, 0 to 7."""
    is_mirrored, turn_count = divmod(orientation, 4)
    return np.rot90(pixels[::-1] if is_mirrored else pixels, turn_count)


def _rotate_rings(rings: np.ndarray, degrees: float, is_mirrored: bool) -> np.ndarray:
    """Return the polar image `rings` (n_radii, n_angles, 3), mirrored and then rotated."""
    radius_count, angle_count = rings.shape[:2]
    matrix = np.array([[-1 if is_mirrored else 1, 0, angle_count * degrees / 360], [0, 1, 0]])
    size = (angle_count, radius_count)
    return cv2.warpAffine(rings, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
