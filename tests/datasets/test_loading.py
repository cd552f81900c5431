import io
import os
import unicodedata
import zipfile

import pytest
from PIL import Image

from gfdl import UserError, load_collection
from gfdl.datasets.labels.option_inference import InferenceHints
from gfdl.datasets.labels.options import LoadOptions
from gfdl.datasets.loading import read_collection
from gfdl.io.uploads import pack_states
from tests.factories import encode_image, make_noise_photo, write_directory, write_zip


def test_every_file_is_loaded_or_skipped_with_its_reason(load):
    valid_files = {
        path: make_noise_photo(path) for path in ["w/ripe/1.jpg", "w/ripe/2.png", "w/raw/1.jpg"]
    }
    invalid_files = {
        "cover.jpg": (make_noise_photo("cover"), "state is unclear"),
        "w/raw/cut.jpg": (make_noise_photo("cut")[:-150], "damaged or cut off"),
        "w/raw/empty.jpg": (b"", "empty"),
        "w/raw/notes.txt": (b"hello", "names none of the photos"),
    }
    system_files = dict.fromkeys(["__MACOSX/w/._1.jpg", "w/.DS_Store", "w/ripe/Thumbs.db"], b"x")
    photos = load(
        valid_files | {path: content for path, (content, _) in invalid_files.items()} | system_files
    )
    assert list(photos.table.path) == sorted(valid_files)
    assert list(photos.skipped.path) == list(invalid_files)
    for path, reason in photos.skipped.to_numpy():
        assert invalid_files[path][1] in reason
    assert photos.image(0).size == (24, 16)


def test_source_without_photos_raises_with_an_example(load):
    with pytest.raises(UserError, match=r"No photo could be loaded\. a/notes\.txt"):
        load({"a/notes.txt": b"x"})


def test_invalid_files_do_not_misalign_labels(load):
    colors = {"red": (220, 0, 0), "green": (0, 220, 0), "blue": (0, 0, 220)}
    content = {
        f"{state}/{number}.JPG": encode_image(Image.new("RGB", (9, 9 + number), color), "PNG")
        if number % 2
        else b"odd" * number
        for state, color in colors.items()
        for number in range(5)
    }
    photos = load(content)
    assert (len(photos.table), len(photos.skipped)) == (6, 9)
    for row, state in enumerate(photos.table.state):
        assert photos.image(row).getpixel((0, 0)) == colors[state]


def test_identical_files_with_different_states_are_conflicts(load):
    shared_photo, other_photo = make_noise_photo("same"), make_noise_photo("other")
    photos = load(
        {
            "a/1.jpg": shared_photo,
            "a/2.jpg": other_photo,
            "a/3.jpg": other_photo,
            "b/1.jpg": shared_photo,
        }
    )
    assert list(photos.conflicts.path) == ["a/1.jpg", "b/1.jpg"]


def test_unreadable_directory_entries_are_skipped_with_reasons(tmp_path):
    directory = write_directory(tmp_path, ["a/1.jpg", "b/1.jpg"])
    (directory / "a/dangling.jpg").symlink_to(directory / "nothing")
    os.mkfifo(directory / "a/pipe.jpg")
    (directory / os.fsdecode(b"a/m\xfbr.jpg")).write_bytes(make_noise_photo("old"))
    reasons = " ".join(load_collection(directory).skipped.reason)
    assert all(word in reasons for word in ("missing", "not a file", "old encoding"))


def test_zip_entry_with_path_traversal_is_skipped(tmp_path):
    archive = write_zip(tmp_path / "z.zip", ["a/1.jpg", "b/1.jpg", "../b/2.jpg", "/b/3.jpg"])
    photos = load_collection(archive)
    assert list(photos.table.path) == ["a/1.jpg", "b/1.jpg", "b/3.jpg"]
    assert "outside" in photos.skipped.reason[0]
    assert list(tmp_path.iterdir()) == [archive]


def test_invalid_source_path_raises_with_the_cause(tmp_path):
    (tmp_path / "cut.zip").write_bytes(b"PK")
    for path, expected_message in [
        ("", "empty"),
        (tmp_path / "no", "no folder"),
        (tmp_path / "cut.zip", "zip"),
    ]:
        with pytest.raises(UserError, match=expected_message):
            load_collection(path)


def test_symlink_cycles_terminate(tmp_path):
    directory = write_directory(tmp_path / "photos", ["a/1.jpg", "b/1.jpg"])
    external_directory = write_directory(tmp_path / "outside", ["1.jpg"])
    links = {"a/root": directory, "a/up": tmp_path, "a/b": directory / "b", "b/a": directory / "a"}
    for name, target in (links | {"c": external_directory, "c/again": external_directory}).items():
        (directory / name).symlink_to(target)
    assert list(load_collection(directory).table.path) == ["a/1.jpg", "b/1.jpg", "c/1.jpg"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *[(name, "utf-8") for name in ("mûr", "mu\u0302r", "完熟")],
        *[(name, "cp850") for name in ("mûr", "épais", "größer", "séché")],
        *[(name, "cp932") for name in ("完熟トマト", "熟", "表面")],
    ],
)
def test_zip_name_encoding_is_detected(tmp_path, name, encoding):
    encoded_name = name.encode(encoding)
    archive = write_zip(tmp_path / "z.zip", [f"{'X' * len(encoded_name)}/1.jpg", "vert\\1.jpg"])
    archive.write_bytes(
        archive.read_bytes().replace(b"X" * len(encoded_name) + b"/", encoded_name + b"/")
    )
    assert set(load_collection(archive).states) == {unicodedata.normalize("NFC", name), "vert"}


def test_modified_file_raises_when_decoded(tmp_path):
    photos = load_collection(write_directory(tmp_path, ["a/1.jpg"]))
    (tmp_path / "a/1.jpg").write_bytes(make_noise_photo("other"))
    with pytest.raises(UserError, match="has changed"):
        photos.image(0)


def test_zip_code_page_is_reported_and_can_be_overridden(tmp_path):
    archive = write_zip(tmp_path / "z.zip", ["XXXX/1.jpg", "b/1.jpg"])
    archive.write_bytes(archive.read_bytes().replace(b"XXXX/", "익은/".encode("cp949")))
    assert "not Unicode" in load_collection(archive).reading
    photos = load_collection(archive, encoding="cp949")
    assert photos.states == ["b", "익은"]
    assert photos.image(1)


def test_states_sort_naturally(load):
    photos = load(["day 10/1.jpg", "day 2/1.jpg", "fresh/1.jpg"])
    assert photos.states == ["fresh", "day 2", "day 10"]


@pytest.mark.parametrize("write_source", [write_directory, write_zip])
@pytest.mark.parametrize("prefix", ["", "photos/"])
def test_state_pattern_labels_a_single_directory(tmp_path, write_source, prefix):
    path = write_source(tmp_path / "source", [f"{prefix}ripe/1.jpg", f"{prefix}ripe/2.jpg"])
    assert load_collection(path).states == []
    photos = load_collection(path, pattern="{state}/*")
    assert list(photos.table.state) == ["ripe", "ripe"]
    hints = InferenceHints(single_directory_is_state=True)
    assert photos.table.equals(read_collection(path, LoadOptions(), hints).table)


def test_packed_uploads_preserve_special_state_names_and_duplicate_file_names(tmp_path):
    uploads = [io.BytesIO(make_noise_photo(seed)) for seed in "abc"]
    for upload in uploads:
        upload.name = "image.jpg"
    pack_states([('.cut/"mûr", 1', uploads[:2]), ("NA", uploads[2:])], tmp_path / "z.zip")
    assert list(load_collection(tmp_path / "z.zip").table.state) == [*['.cut/"mûr", 1'] * 2, "NA"]
    assert len(zipfile.ZipFile(tmp_path / "z.zip").namelist()) == 4


@pytest.mark.parametrize(
    ("name", "expected_summary"),
    [
        ("vegnet", "738 photos of 4 objects in 5 states"),
        ("avocado", "600 photos of 120 objects in 5 states"),
        ("cooking", "1,040 photos in 8 states"),
        ("architecture", "613 photos in 6 states"),
    ],
)
def test_real_collections_load_completely(data, name, expected_summary):
    photos = load_collection(data / name)
    assert (photos.summarize(), len(photos.skipped)) == (expected_summary, 0)
