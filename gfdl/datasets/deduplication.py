"""Detects exact duplicates, and near duplicates: mirrored, rotated, recolored or resized ones."""

from itertools import chain

import cv2
import numpy as np
from PIL import Image
from scipy import sparse

from gfdl.datasets.alignment import align_frames, align_rings
from gfdl.datasets.collection import Collection
from gfdl.datasets.recoloring import is_recoloring
from gfdl.io.cache import open_cache
from gfdl.progress import ProgressCallback, ignore_progress, map_in_threads

SIGNATURE_CACHE_KIND = "thumbnail-edges-rings"
_DECODE_SIZE = 168  # Pixels.
_THUMBNAIL_SIZE = 32
_EDGE_MAP_SIZE = 16
_WORKING_SIZE = 96
_RING_COUNT = 12
_RING_LENGTH = 80
_RING_RADII = np.linspace(0.08, 0.88, _RING_COUNT)  # Fractions of half the shorter side.
_SIGNATURE_DTYPE = np.dtype(
    [
        ("thumbnail", np.uint8, (_THUMBNAIL_SIZE, _THUMBNAIL_SIZE, 3)),
        ("edges", np.uint8, (_EDGE_MAP_SIZE, _EDGE_MAP_SIZE)),
        ("rings", np.uint8, (_RING_COUNT, _RING_LENGTH, 3)),
    ]
)
_BLUR_SIGMA = 0.7  # Thumbnail pixels.
_RING_BLUR_SIGMA = 2.2  # Pixels at _WORKING_SIZE.


def compute_perceptual_signature(image: Image.Image) -> bytes:
    """Return the RGB `image` as a blurred thumbnail, a map of its edges, and rings of pixels."""
    resized = image.resize((_WORKING_SIZE, _WORKING_SIZE), Image.Resampling.BILINEAR)
    thumbnail = _downsize(np.asarray(resized, np.float32), _THUMBNAIL_SIZE)
    thumbnail = cv2.GaussianBlur(thumbnail, (0, 0), _BLUR_SIGMA)
    gradients = np.stack(np.gradient(thumbnail, axis=(0, 1)))
    magnitudes = np.sqrt(np.square(gradients).sum(axis=(0, 3)))
    edges = _downsize(np.sqrt(magnitudes), _EDGE_MAP_SIZE)  # The root gives weak edges weight.
    edges = cv2.normalize(edges, edges, 0, 255, cv2.NORM_MINMAX)
    parts = (thumbnail.round(), edges.round(), _sample_rings(image).round())
    return np.array(parts, _SIGNATURE_DTYPE).tobytes()


def find_exact_duplicates(photos: Collection) -> np.ndarray:
    """Return, for each of `photos`, the first row with the same digest; shape (n_photos,)."""
    return photos.table.reset_index().groupby("digest")["index"].transform("first").to_numpy()


def find_near_duplicates(
    photos: Collection, progress: ProgressCallback = ignore_progress
) -> np.ndarray:
    """Return, for each of `photos`, the first row that is a copy of it; shape (n_photos,).

    A copy may be mirrored, rotated about its center, resized, re-saved, and changed in brightness,
    contrast, saturation or hue, but not cropped. A photo that is no duplicate gets its own row.
    Matching is not transitive, so the frames of a slow time-lapse do not collapse into one.
    Uncached signatures are reported to `progress`.
    """
    unique_digests = photos.table.digest.drop_duplicates()
    signatures = _load_signatures(photos, unique_digests.tolist(), progress)
    centers = _assign_centers(signatures)
    _, first_indices, groups = np.unique(centers, return_index=True, return_inverse=True)
    canonical_rows = unique_digests.index[first_indices[groups]]
    row_by_digest = dict(zip(unique_digests, canonical_rows, strict=True))
    return photos.table.digest.map(row_by_digest).to_numpy()


def _assign_centers(signatures: np.ndarray) -> np.ndarray:
    """Return, for each of `signatures`, the index of the one that represents its copies.

    Signatures with the most matches become centers first, since an original matches copies that
    do not match each other, such as a gray one and an overexposed one.
    """
    count = len(signatures)
    centers = np.arange(count)
    if count < 2:
        return centers
    matches = _find_matches(signatures)
    match_counts = np.diff(matches.indptr)
    is_free = match_counts > 0
    for index in np.argsort(-match_counts, kind="stable"):
        if is_free[index]:
            copies = matches.indices[matches.indptr[index] : matches.indptr[index + 1]]
            centers[copies[is_free[copies]]] = index
            is_free[copies] = is_free[index] = False
    # A photo is compared with only a few others, so many copies of it yield several centers.
    matched_centers = np.unique(centers[match_counts > 0])
    merged_centers = np.arange(count)
    merged_centers[matched_centers] = matched_centers[_assign_centers(signatures[matched_centers])]
    return merged_centers[centers]


def _find_matches(signatures: np.ndarray) -> sparse.csr_array:
    """Return the symmetric adjacency matrix of the `signatures` that are copies of each other."""
    aligned_pairs = chain(
        align_frames(signatures["thumbnail"], signatures["edges"]), align_rings(signatures["rings"])
    )
    matches = sparse.dok_array((len(signatures), len(signatures)), dtype=bool)
    for first, second, first_image, second_image in aligned_pairs:
        if matches[first, second]:
            continue
        if is_recoloring(first_image, second_image) or is_recoloring(second_image, first_image):
            matches[first, second] = matches[second, first] = True
    return matches.tocsr()


def _sample_rings(image: Image.Image) -> np.ndarray:
    """Return the center of `image` in polar coordinates; shape (n_radii, n_angles, 3)."""
    side = min(image.size)
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side)
    square = image.resize((_WORKING_SIZE, _WORKING_SIZE), Image.Resampling.BILINEAR, box)
    blurred = cv2.GaussianBlur(np.asarray(square, np.float32), (0, 0), _RING_BLUR_SIGMA)
    angles = np.linspace(0, 2 * np.pi, _RING_LENGTH, endpoint=False)
    radii = _RING_RADII[:, None] * _WORKING_SIZE / 2
    coordinates = (_WORKING_SIZE - 1) / 2 + np.stack(
        [radii * np.cos(angles), radii * np.sin(angles)]
    )
    x, y = coordinates.astype(np.float32)
    return cv2.remap(blurred, x, y, cv2.INTER_LINEAR)


def _downsize(pixels: np.ndarray, size: int) -> np.ndarray:
    """Return `pixels` averaged down to `size` × `size`."""
    return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)


def _load_signatures(
    photos: Collection, digests: list[str], progress: ProgressCallback
) -> np.ndarray:
    """Return the perceptual signatures of `digests`, as records of _SIGNATURE_DTYPE."""

    def compute_signature(digest: str) -> bytes:
        image = photos.image(photos.row_by_digest[digest], _DECODE_SIZE)
        return compute_perceptual_signature(image)

    signatures = np.empty(len(digests), _SIGNATURE_DTYPE)  # Filled in place, to limit peak memory.
    uncached_indices = {digest: index for index, digest in enumerate(digests)}
    with open_cache(SIGNATURE_CACHE_KIND) as cache:
        for digest, entry in cache.get(digests):
            signatures[uncached_indices.pop(digest)] = np.frombuffer(entry, _SIGNATURE_DTYPE)[0]
        uncached_digests = list(uncached_indices)
        results = map_in_threads(
            compute_signature, uncached_digests, "Looking for copies", progress
        )
        computed = dict(zip(uncached_digests, results, strict=True))
        cache.put(computed)
    for digest, entry in computed.items():
        signatures[uncached_indices[digest]] = np.frombuffer(entry, _SIGNATURE_DTYPE)[0]
    return signatures
