import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gfdl import UserError, embed
from tests.factories import make_noise_photo

PATHS = ["a/1.jpg", "a/2.jpg", "b/1.jpg"]
PHOTOS = {path: make_noise_photo(path) for path in PATHS}
FEATURES = np.arange(12, dtype=np.float32).reshape(3, 4)
ABSOLUTE_PATHS = [f"/scratch/job/{path}" for path in PATHS]


def make_npz_file(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return {"features.npz": file.getvalue()}


@pytest.mark.parametrize(
    "feature_files",
    [
        make_npz_file(paths=PATHS[::-1], features=FEATURES[::-1]),
        make_npz_file(names=ABSOLUTE_PATHS, emb=FEATURES.astype(float)),
        {"x.parquet": pd.DataFrame({"file": PATHS, "embedding": list(FEATURES)}).to_parquet()},
        {
            "x.parquet": pd.DataFrame(
                FEATURES, pd.Index(PATHS, name="path"), list("abcd")
            ).to_parquet()
        },
    ],
)
def test_features_are_matched_to_photos_by_path(load, feature_files):
    photos = load(PHOTOS | feature_files)
    assert photos.skipped.empty
    assert_array_equal(embed(photos), FEATURES)


@pytest.mark.parametrize(
    ("feature_files", "expected_reason"),
    [
        (make_npz_file(paths=np.array(PATHS, object), features=FEATURES), "not objects"),
        (make_npz_file(features=FEATURES), "file names"),
        (make_npz_file(paths=PATHS[:2], features=FEATURES), "2 file names"),
        (
            make_npz_file(paths=PATHS, features=np.where(FEATURES == 5, np.nan, FEATURES)),
            "a/2.jpg are not all finite",
        ),
        (make_npz_file(paths=[*PATHS[:2], PATHS[0]], features=FEATURES), "twice"),
        ({"x.parquet": b"cut off"}, "cannot be read"),
    ],
)
def test_invalid_feature_file_is_skipped_with_its_reason(load, feature_files, expected_reason):
    photos = load(PHOTOS | feature_files)
    assert not photos.features
    assert expected_reason in photos.skipped.reason[0]


def test_unmatched_rows_and_photos_are_reported(load):
    photos = load(PHOTOS | make_npz_file(paths=[*PATHS[:2], "c/9.jpg"], features=FEATURES))
    assert list(photos.skipped.path) == ["features.npz: c/9.jpg"]
    with pytest.raises(UserError, match=r"lack 1 photo, such as b/1\.jpg"):
        embed(photos)
