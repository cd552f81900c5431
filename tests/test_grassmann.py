import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pymanopt.manifolds import Grassmann

from gfdl.grassmann import (
    Geodesic,
    PiecewiseGeodesic,
    compute_distance_matrix,
    compute_similarity_matrix,
    orthonormalize,
    principal_angles,
    similarity,
)

RIGHT_ANGLE = np.pi / 2
EDGE_CASE_ANGLES = [0, 1e-10, 1e-5, 0.3, np.pi / 4, 1.2, RIGHT_ANGLE - 1e-10, RIGHT_ANGLE]
UNIT_INTERVAL = st.floats(0, 1)


@st.composite
def draw_bases_with_angles(draw):
    """Draw two non-orthonormal bases and their principal angles.

    A zero angle needs no normal direction, so the two ranks often sum to more than n_features.
    """
    angles = np.sort(draw(st.lists(st.sampled_from(EDGE_CASE_ANGLES), min_size=1, max_size=6)))
    rank_difference = draw(st.integers(-2, 2))
    n_unused_features = draw(st.integers(0, 3))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))

    def make_orthogonal_matrix(size):
        return scipy.linalg.qr(rng.normal(size=(size, size)))[0]

    def distort_basis(basis):
        rank = basis.shape[1]
        left_rotation = make_orthogonal_matrix(rank)
        right_rotation = make_orthogonal_matrix(rank)
        basis = basis @ left_rotation * rng.uniform(0.5, 3, rank) @ right_rotation
        is_rank_deficient = draw(st.booleans())
        return np.hstack([basis, 2 * basis[:, :1]]) if is_rank_deficient else basis

    n_angles = len(angles)
    n_nonzero_angles = np.count_nonzero(angles)
    block_ends = np.cumsum([n_angles, n_nonzero_angles, abs(rank_difference)])
    n_features = block_ends[-1] + n_unused_features
    frame = make_orthogonal_matrix(n_features)
    source, normals, extra_directions, _ = np.split(frame, block_ends, axis=1)
    normals = np.hstack([np.zeros((n_features, n_angles - n_nonzero_angles)), normals])
    target = source * np.cos(angles) + normals * np.sin(angles)
    if rank_difference > 0:
        target = np.hstack([target, extra_directions])
    else:
        source = np.hstack([source, extra_directions])
    return distort_basis(source), distort_basis(target), angles


def make_orthonormal_bases(n_bases, n_features, n_dimensions, seed=0):
    matrices = np.random.default_rng(seed).normal(size=(n_bases, n_features, n_dimensions))
    return list(np.linalg.qr(matrices).Q)


def compute_projector(basis):
    basis = orthonormalize(basis)
    return basis @ basis.T


@given(draw_bases_with_angles())
def test_angles_and_similarity_match_ground_truth(case):
    A, B, angles = case
    assert_allclose(principal_angles(A, B), angles, rtol=0, atol=1e-12)
    assert_allclose(principal_angles(B, A), angles, rtol=0, atol=1e-12)
    assert similarity(A, B) == pytest.approx(np.mean(np.cos(angles) ** 2), abs=1e-12)


@given(draw_bases_with_angles())
def test_geodesic_starts_at_source_and_ends_in_target(case):
    A, B, _ = case
    geodesic = Geodesic(A, B)
    assert_allclose(compute_projector(geodesic(0)), compute_projector(A), atol=1e-12)
    smaller, larger = sorted([compute_projector(geodesic(1)), compute_projector(B)], key=np.trace)
    assert_allclose(larger @ smaller, smaller, atol=1e-12)


@given(draw_bases_with_angles(), UNIT_INTERVAL, UNIT_INTERVAL)
def test_geodesic_has_constant_speed(case, s, t):
    A, B, angles = case
    geodesic = Geodesic(A, B)
    actual_angles = principal_angles(geodesic(s), geodesic(t))[-len(angles) :]
    assert_allclose(actual_angles, abs(t - s) * angles, rtol=0, atol=1e-12)


@given(draw_bases_with_angles(), UNIT_INTERVAL)
def test_transport_is_a_rotation_that_maps_source_onto_geodesic(case, t):
    A, B, _ = case
    geodesic = Geodesic(A, B)
    identity = np.eye(len(A))
    W = geodesic.transport(identity, t).T
    assert_allclose(W.T @ W, identity, atol=1e-12)
    assert_allclose(geodesic.transport(identity, -t), W, atol=1e-12)
    assert_allclose(compute_projector(W @ A), compute_projector(geodesic(t)), atol=1e-12)


@given(draw_bases_with_angles(), UNIT_INTERVAL)
def test_energy_is_squared_norm_of_projection(case, t):
    A, B, _ = case
    geodesic = Geodesic(A, B)
    X = np.random.default_rng(0).normal(size=(5, len(A)))
    expected = np.sum((X @ geodesic(t)) ** 2, axis=1)
    assert_allclose(geodesic.compute_energy(X, [t])[:, 0], expected, atol=1e-11)


@pytest.mark.parametrize("seed", range(5))
def test_geodesic_matches_scipy_and_pymanopt_on_random_subspaces(seed):
    A, B = make_orthonormal_bases(2, 12, 3, seed)
    manifold = Grassmann(12, 3)
    geodesic = Geodesic(A, B)
    assert_allclose(geodesic.angles, scipy.linalg.subspace_angles(A, B)[::-1], atol=1e-10)
    assert_allclose(geodesic(0), A, atol=1e-12)
    expected = manifold.exp(A, 0.3 * manifold.log(A, B))
    assert_allclose(compute_projector(geodesic(0.3)), compute_projector(expected), atol=1e-10)


def test_invalid_bases_raise_descriptive_errors():
    with pytest.raises(ValueError, match="3 and 4 rows"):
        Geodesic(np.eye(3), np.eye(4))
    with pytest.raises(ValueError, match="not all zero"):
        principal_angles(np.zeros((3, 1)), np.eye(3))


def test_piecewise_geodesic_interpolates_bases_and_position_recovers_t():
    bases = make_orthonormal_bases(3, 12, 2)
    geodesic = PiecewiseGeodesic(bases)
    for t, basis in zip([0, 0.5, 1], bases, strict=True):
        assert_allclose(compute_projector(geodesic(t)), compute_projector(basis), atol=1e-12)
    times = [0, 0.2, 0.5, 0.9, 1]
    samples = [geodesic(t)[:, 0] for t in times]
    assert_allclose(geodesic.position(samples), times, atol=1e-3)


def test_pairwise_matrices_match_single_pair_results():
    bases = make_orthonormal_bases(4, 9, 3)
    expected_distances = [[np.linalg.norm(principal_angles(A, B)) for B in bases] for A in bases]
    expected_similarities = [[similarity(A, B) for B in bases] for A in bases]
    assert_allclose(compute_distance_matrix(bases), expected_distances, atol=1e-9)
    assert_allclose(compute_similarity_matrix(bases), expected_similarities)
