"""Synthetic benchmark inputs, derived from the real photos and never used for tuning."""

from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

from benchmarks.common import DATA_DIRECTORY, load_embedded


class SyntheticSamples(NamedTuple):
    """Features with synthetic states, and the photos that they derive from."""

    features: np.ndarray  # (n_samples, n_features)
    class_indices: np.ndarray  # (n_samples,)
    source_rows: np.ndarray  # (n_samples,): rows of `cooking`.


def _list_shuffled_paths(name: str) -> list[Path]:
    paths = sorted((DATA_DIRECTORY / name).rglob("*.jpg"))
    return [paths[index] for index in np.random.default_rng(0).permutation(len(paths))]


def write_random_crops(output_directory: Path, count: int) -> Path:
    """Write `count` crops of `cooking`, one subdirectory per state. Return `output_directory`."""
    rng = np.random.default_rng(count)
    source_paths = _list_shuffled_paths("cooking")
    for index in range(count):
        source_path = source_paths[index % len(source_paths)]
        image = Image.open(source_path).convert("RGB")
        relative_box = rng.uniform(0, 0.15, 4) + np.array([0, 0, 0.85, 0.85])
        box = np.tile(image.size, 2) * relative_box
        crop = image.resize(image.size, box=tuple(box))
        state_directory = output_directory / source_path.parent.name
        state_directory.mkdir(parents=True, exist_ok=True)
        crop.save(state_directory / f"{index}.jpg")
    return output_directory


def write_large_photos(output_directory: Path, count: int) -> Path:
    """Write `count` photos of `cooking` at 12 megapixels. Return `output_directory`.

    Added noise brings each file to about 3 MB.
    """
    noise = np.random.default_rng(0).normal(0, 5, (3000, 4000, 3)).astype(np.int16)
    for index, source_path in enumerate(_list_shuffled_paths("cooking")[:count]):
        image = Image.open(source_path).convert("RGB").resize((4000, 3000))
        noisy_pixels = (np.asarray(image) + noise).clip(0, 255).astype(np.uint8)
        state_directory = output_directory / source_path.parent.name
        state_directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noisy_pixels).save(state_directory / f"{index}.jpg", quality=92)
    return output_directory


def make_interpolated_features(count: int) -> np.ndarray:
    """Return features of shape (count, n_features), between random pairs of `cooking` photos.

    Unlike noisy copies, they form no tight clusters.
    """
    _, X = load_embedded("cooking")
    rng = np.random.default_rng(count)
    start_features, end_features = X[rng.integers(len(X), size=(2, count))]
    weights = rng.random((count, 1), np.float32) / 2
    return start_features + weights * (end_features - start_features)


def make_synthetic_samples(count: int, state_count: int) -> SyntheticSamples:
    """Return `count` samples in `state_count` states.

    Each is the features of a `cooking` photo, plus its synthetic state's offset, plus noise.
    """
    photos, X = load_embedded("cooking")
    rng = np.random.default_rng(count)
    class_indices = np.arange(count) % state_count
    rows_by_state = [photos.get_state_rows(state) for state in photos.states]
    source_rows = np.array(
        [rng.choice(rows_by_state[index % len(rows_by_state)]) for index in class_indices]
    )
    feature_pairs = X[rng.integers(len(X), size=(state_count, 2))]
    offsets = 0.3 * (feature_pairs[:, 0] - feature_pairs[:, 1])
    noise_scales = 0.5 * X.std(axis=0)
    features = X[source_rows]
    for row, class_index in enumerate(class_indices):
        noise = noise_scales * rng.standard_normal(len(noise_scales), np.float32)
        features[row] += offsets[class_index] + noise
    return SyntheticSamples(features, class_indices, source_rows)


def write_long_video(output_path: Path) -> Path:
    """Write 2 minutes of a panning banana time lapse, in 1080p at 30 fps. Return `output_path`."""
    photos, _ = load_embedded("bananas")
    object_table = photos.table[photos.table.object == photos.objects[0]]
    rows = object_table.sort_values("time").index
    frames_per_photo = 3600 // len(rows)
    with av.open(output_path, "w") as container:
        stream = container.add_stream("h264", rate=30, options={"preset": "superfast", "g": "60"})
        stream.codec_context.width = 1920
        stream.codec_context.height = 1080
        for row in rows:
            source_frame = av.VideoFrame.from_image(photos.image(row).resize((1920, 1080)))
            planes = source_frame.to_ndarray(format="yuv420p").astype(np.uint8)
            for frame_index in range(frames_per_photo):
                shifted_planes = np.ascontiguousarray(np.roll(planes, frame_index // 2, axis=1))
                frame = av.VideoFrame.from_ndarray(shifted_planes, "yuv420p")
                container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return output_path
