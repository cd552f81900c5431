import numpy as np
import pytest
from PIL import Image, ImageOps

from benchmarks import augmentations
from gfdl import load_collection
from gfdl.datasets.deduplication import find_near_duplicates
from gfdl.workspace.repository import open_sample
from tests.factories import encode_image, write_directory


def test_near_duplicates_match_their_original_and_no_other_photo(tmp_path):
    sample_photos = open_sample().snapshot.photos
    files = {}
    for row in range(0, 400, 10):
        image = sample_photos.image(row)
        files[f"{row}/a.jpg"] = encode_image(image, quality=95)
        files[f"{row}/retagged.jpg"] = encode_image(image, quality=95, comment="Mine")
        files[f"{row}/recompressed.jpg"] = encode_image(image, quality=40)
        files[f"{row}/resized.png"] = encode_image(image.reduce(2), "PNG")
    photos = load_collection(write_directory(tmp_path, files))
    canonical_paths = photos.table.path[find_near_duplicates(photos)]
    assert list(canonical_paths) == [f"{state}/a.jpg" for state in photos.table.state]


def test_near_duplicate_matching_is_not_transitive(tmp_path):
    sample_photos = open_sample().snapshot.photos
    first = sample_photos.image(sample_photos.get_state_rows("unripe")[0])
    last = sample_photos.image(sample_photos.get_state_rows("rotten")[0])
    frames = {
        f"{index:03}.png": encode_image(Image.blend(first, last, index / 99), "PNG")
        for index in range(100)
    }
    photos = load_collection(write_directory(tmp_path, frames))
    assert len(np.unique(find_near_duplicates(photos))) > 8


@pytest.mark.parametrize("augment", augmentations.UNCROPPED_AUGMENTATIONS)
def test_augmented_copies_match_their_original_and_no_other_photo(tmp_path, augment):
    sample_photos = open_sample().snapshot.photos
    images = [sample_photos.image(row).reduce(2) for row in range(3, 400, 20)]
    augmentations.write_augmented_images(tmp_path, images, [augment], np.random.default_rng(0))
    canonical_rows = find_near_duplicates(load_collection(tmp_path))
    assert list(canonical_rows // 2) == list(np.arange(20).repeat(2))
    assert np.mean(canonical_rows[1::2] == canonical_rows[::2]) >= 0.75


def test_a_copy_that_is_mirrored_and_rotated_by_any_angle_matches(tmp_path):
    image = open_sample().snapshot.photos.image(0).crop((0, 50, 448, 400))
    files = {"original.jpg": encode_image(image)}
    for degrees in (-7, 33, 140):
        rotated = ImageOps.mirror(image).rotate(degrees, Image.Resampling.BICUBIC)
        files[f"rotated by {degrees}.jpg"] = encode_image(rotated)
    photos = load_collection(write_directory(tmp_path, files))
    assert find_near_duplicates(photos).tolist() == [0] * 4


def test_many_copies_of_one_photo_have_one_canonical_row(tmp_path):
    image = open_sample().snapshot.photos.image(0).reduce(2)
    copy_kinds = 10 * [
        augmentations.mirror,
        augmentations.rotate_by_right_angle,
        augmentations.change_saturation,
    ]
    augmentations.write_augmented_images(tmp_path, [image], copy_kinds, np.random.default_rng(0))
    assert find_near_duplicates(load_collection(tmp_path)).tolist() == [0] * 31


def test_a_fruit_that_ripens_before_a_fixed_camera_is_not_its_own_copy():
    photos = open_sample().snapshot.photos
    canonical_rows = find_near_duplicates(photos)
    assert len(np.unique(canonical_rows)) >= len(canonical_rows) - 2
    assert list(photos.table.state[canonical_rows]) == list(photos.table.state)


def test_uniform_images_of_different_colors_are_not_copies(tmp_path):
    colors = ["black", "white", "gray", "red", "green"]
    files = {
        f"{color}.png": encode_image(Image.new("RGB", (50, 40), color), "PNG") for color in colors
    }
    photos = load_collection(write_directory(tmp_path, files))
    assert find_near_duplicates(photos).tolist() == [0, 1, 2, 3, 4]
