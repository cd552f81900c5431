"""The properties that a Source derives from its files."""

import json
import zipfile

import pytest
from PIL import Image

from gfdl import load_collection
from gfdl.datasets.collection import Source
from gfdl.datasets.serialization import deserialize_collection, serialize_collection
from gfdl.io.export_format import MANIFEST_FILE_NAME, METADATA_PREFIX
from tests.factories import encode_image, make_noise_photo, write_directory, write_video, write_zip

PHOTOS = {path: make_noise_photo(path) for path in ["ripe/1.jpg", "unripe/2.jpg"]}
FRAMES = [Image.new("RGB", (64, 48), (level, 0, 0)) for level in (0, 100, 200)]
ANIMATION = encode_image(FRAMES[0], "GIF", save_all=True, append_images=FRAMES[1:])
LABELS = "file,state\nripe/1.jpg,mûr\nunripe/2.jpg,pas mûr\n"
UNMATCHED_LABELS = "file,state\n익은.jpg,익은\n"


def reload_source(photos, directory):
    """Return the source of `photos` after serialization, without its load summary."""
    stored = json.loads(json.dumps(serialize_collection(photos, directory)))
    stored["sources"][0]["layout"] = ""
    return deserialize_collection(stored, directory).sources[0]


@pytest.mark.parametrize("name", ["project.gfdl", "upload.zip"])
def test_is_export_depends_on_the_manifest_and_not_the_suffix(tmp_path, name):
    path = write_zip(tmp_path / name, PHOTOS)
    photos = load_collection(path)
    assert not reload_source(photos, tmp_path).is_export
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(METADATA_PREFIX + MANIFEST_FILE_NAME, json.dumps({"version": 2}))
        stored = serialize_collection(photos, tmp_path)
        archive.writestr(METADATA_PREFIX + "photos.json", json.dumps(stored))
    assert reload_source(load_collection(path), tmp_path).is_export


def test_is_video_is_true_for_a_video_file(tmp_path):
    photos = load_collection(write_video(tmp_path / "a.mp4", FRAMES))
    assert reload_source(photos, tmp_path).is_video


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.gif": ANIMATION}, True),
        ({"a.gif": encode_image(FRAMES[0], "GIF")}, False),
        (PHOTOS | {"a.gif": ANIMATION, "b.mp4": b"skipped"}, False),
        (PHOTOS | {"labels.csv": b"file,state,seconds\n1.jpg,video,1\n2.jpg,b,2"}, False),
    ],
)
def test_is_video_is_true_only_if_rows_are_frames(load, tmp_path, files, expected):
    assert reload_source(load(files), tmp_path).is_video is expected


@pytest.mark.parametrize(
    ("table_files", "expected"),
    [
        ({}, False),
        ({"labels.csv": LABELS.encode()}, False),
        ({"labels.csv": LABELS.encode("utf-16")}, False),
        ({"labels.csv": LABELS.encode("cp1252")}, True),
        ({"notes.csv": UNMATCHED_LABELS.encode()}, False),
        ({"notes.csv": UNMATCHED_LABELS.encode("cp949")}, True),
    ],
)
def test_has_table_encoding_is_true_for_used_or_skipped_non_unicode_tables(
    load, tmp_path, table_files, expected
):
    assert reload_source(load(PHOTOS | table_files), tmp_path).has_table_encoding is expected


def test_properties_are_false_for_a_missing_source(tmp_path):
    source = Source(tmp_path / "missing", table_files=["a.csv"], skipped={"a.csv": ""})
    assert (source.is_export, source.is_video, source.has_table_encoding) == (False, False, False)


def test_properties_are_not_serialized(tmp_path):
    photos = load_collection(write_directory(tmp_path, PHOTOS))
    expected = serialize_collection(photos, tmp_path)
    source = photos.sources[0]
    assert (source.is_export, source.is_video, source.has_table_encoding) == (False, False, False)
    assert serialize_collection(photos, tmp_path) == expected
