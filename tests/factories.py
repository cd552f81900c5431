"""Factories of small, deterministic test inputs."""

import io
import zipfile
import zlib
from functools import cache
from itertools import islice

import av
import numpy as np
import pandas as pd
from PIL import Image

from gfdl.workspace import repository
from scripts.sample.render import render_specimen


def encode_image(image, image_format="JPEG", **options):
    """Return `image` as bytes in `image_format`. `options` are passed to `Image.save`."""
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def make_noise_photo(seed):
    """Return a 24×16 JPEG of random pixels, determined by the string `seed`."""
    rng = np.random.default_rng(zlib.crc32(seed.encode()))
    pixels = rng.integers(0, 256, (16, 24, 3), dtype=np.uint8)
    return encode_image(Image.fromarray(pixels))


def _make_file_contents(files):
    if isinstance(files, dict):
        return files
    return {path: make_noise_photo(path) for path in files}


def write_directory(directory, files):
    """Write `files`, bytes by path or a list of paths for noise photos, and return `directory`."""
    for path, content in _make_file_contents(files).items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(content)
    return directory


def write_zip(output_path, files):
    """Write `files`, as in `write_directory`, to the zip `output_path`, and return that path."""
    with zipfile.ZipFile(output_path, "w") as archive:
        for path, content in _make_file_contents(files).items():
            archive.writestr(path, content)
    return output_path


def make_sample_files(counts):
    """Return JPEGs by path: `counts[state]` sample photos in a directory for each state."""
    photos = repository.open_sample().snapshot.photos
    return {
        f"{state}/{row}.jpg": photos.encode_jpeg(row, 224)
        for state, count in counts.items()
        for row in photos.get_state_rows(state)[:count]
    }


def make_subspace_samples(n_states=3, n_each=40, n_features=30, rank=4, noise=0.05, seed=0):
    """Return (X, y, bases): `n_each` samples per state, near a random subspace of `rank`."""
    rng = np.random.default_rng(seed)
    bases = [np.linalg.qr(rng.normal(size=(n_features, rank)))[0] for _ in range(n_states)]
    offset = np.eye(rank)[0] * 3
    X = np.vstack([(rng.normal(size=(n_each, rank)) + offset) @ basis.T for basis in bases])
    y = np.repeat([f"state {index}" for index in range(n_states)], n_each)
    return X + noise * rng.normal(size=X.shape), y, bases


def make_label_table(states, objects=None):
    """Return a photo table of `states` and `objects`, with a unique digest in each row."""
    digests = [str(row) for row in range(len(states))]
    return pd.DataFrame({"state": states, "object": objects, "digest": digests})


def make_files_with_features(paths):
    """Return noise photos at `paths`, and a features.npz with one cluster per parent directory."""
    rng = np.random.default_rng(0)
    directory_names = [path.split("/")[-2] for path in paths]
    centers = {name: 3 * rng.normal(size=12) for name in directory_names}
    features = [centers[name] + rng.normal(size=12) for name in directory_names]
    file = io.BytesIO()
    np.savez(file, path=paths, features=features)
    return _make_file_contents(paths) | {"features.npz": file.getvalue()}


def write_video(output_path, frames):
    """Encode the images `frames` at 10 frames per second, and return `output_path`."""
    codec = {".webm": "libvpx-vp9", ".avi": "mpeg4"}.get(output_path.suffix, "h264")
    options = {"g": "250"}
    if codec != "mpeg4":
        options["crf"] = "12"
    with av.open(output_path, "w") as video:
        stream = video.add_stream(codec, rate=10, options=options)
        stream.codec_context.width, stream.codec_context.height = frames[0].size
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_image(frame)))
        video.mux(stream.encode(None))  # Flush the encoder.
    return output_path


def make_time_lapse(photos, object_name, frame_count):
    """Return `frame_count` frames that cross-fade the photos of `object_name` in time order."""
    object_table = photos.table[photos.table.object == object_name]
    rows = object_table.dropna(subset="time").sort_values("time").index
    images = [photos.image(row).resize((320, 240)) for row in rows]
    frames = []
    for position in np.linspace(0, len(images) - 1.001, frame_count):
        index = int(position)
        frames.append(Image.blend(images[index], images[index + 1], position % 1))
    return frames


@cache
def make_cluttered_scene():
    """Return an unripe and an overripe tomato on random rectangles, and the true mask of each."""
    rng = np.random.default_rng(0)
    scene = Image.new("RGB", (512, 320), "gray")
    for left, top, *color in rng.integers(
        [-40, -40, 30, 30, 30], [512, 320, 220, 220, 220], (90, 5)
    ):
        scene.paste(tuple(map(int, color)), (left, top, left + 70, top + 45))
    renderings = list(islice(render_specimen("tomato", 6), 8))
    masks = []
    for (_, image, mask), offset in zip(renderings[::7], [(-10, 30), (245, 10)], strict=True):
        alpha = Image.fromarray(mask).convert("L").resize((280, 280))
        scene.paste(image.resize(alpha.size), offset, alpha)
        scene_alpha = Image.new("L", scene.size)
        scene_alpha.paste(alpha, offset)
        masks.append(np.asarray(scene_alpha) > 127)
    return scene, masks
