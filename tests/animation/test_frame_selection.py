import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gfdl.animation.frame_selection import compute_overlaps_along, find_gaps, select_frames
from gfdl.grassmann import PiecewiseGeodesic, similarity


@given(st.integers(0, 10**6), st.integers(1, 60))
def test_selected_frames_are_candidates_with_increasing_t_up_to_the_end(seed, photo_count):
    rng = np.random.default_rng(seed)
    positions = rng.uniform(size=photo_count).round(2)
    pca_features = rng.normal(size=(photo_count, 5)) / 3
    candidate_rows = np.flatnonzero(rng.uniform(size=photo_count) < 0.8)
    object_indices = rng.integers(3, size=photo_count)
    rows = select_frames(0, positions[0], candidate_rows, positions, pca_features, object_indices)
    times = positions[[0, *rows]]
    assert (np.diff(times) > 0).all()
    assert set(rows) <= set(candidate_rows)
    assert times[-1] > min(positions[candidate_rows].max(initial=0), 0.96) - 0.2


def test_other_objects_are_selected_only_where_the_start_object_has_no_photos():
    positions = np.tile(np.linspace(0, 1, 11), 2)
    object_indices = np.repeat([0, 1], 11)
    pca_features = np.zeros((22, 2))
    rows = select_frames(0, 0, np.arange(22), positions, pca_features, object_indices)
    assert set(object_indices[rows]) == {0}

    candidate_rows = np.flatnonzero((object_indices == 1) | (positions < 0.65))
    rows = select_frames(0, 0, candidate_rows, positions, pca_features, object_indices)
    assert positions[rows[-1]] == 1
    assert (object_indices[rows] == (positions[rows] > 0.65)).all()


def test_gaps_are_the_wide_intervals_without_photos():
    assert find_gaps(np.array([0.9, 0.05, 0.1, 0.5, 0.6])) == [(0.1, 0.5), (0.6, 0.9)]


def test_overlaps_equal_the_similarities_along_the_geodesic():
    bases = list(np.linalg.qr(np.random.default_rng(0).normal(size=(3, 12, 3)))[0])
    geodesic = PiecewiseGeodesic(bases[:2])
    overlaps = compute_overlaps_along(geodesic, bases, time_count=5)
    assert_allclose(overlaps[:, 1], [similarity(geodesic(0.25), basis) for basis in bases])
