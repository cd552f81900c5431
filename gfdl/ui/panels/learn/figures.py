"""The scenes of the Learn page, computed with the library for each slider value."""

from functools import cache
from itertools import islice

import numpy as np
from scipy.spatial.transform import Rotation
from sklearn.preprocessing import normalize

from gfdl.grassmann import Geodesic, orthonormalize, principal_angles, similarity
from gfdl.model.dictionary_learning import Iterations, iterate_paper_updates, iterate_stable_updates
from gfdl.model.sparse_coding import compute_omp_codes
from gfdl.model.subspaces import compute_principal_directions
from gfdl.runs.results import RunResults
from gfdl.ui.payloads import scene
from gfdl.ui.payloads.common import PALETTE, Payload, round_to_list

_GREEN, _BLUE, _ORANGE, _RED = PALETTE[:4]
_GRAY = "#8b93a1"
_FOREGROUND = "foreground"  # The component replaces this with the theme's text color.
_XY_PLANE = np.eye(3)[:, :2]
_TIMES = np.linspace(0, 1, 41)
_ETAS = (0, 0.4, 1, 2, 3)
_ITERATION_COUNT = 15
_ORIGIN_OFFSET = np.array([0.6, 0.5, 0.3])  # Centers samples that lie on one side of the origin.
_MERGED_ATOM_DEGREES = 10
_MAX_PHOTO_POINTS = 300
_NEAREST_PHOTO_COUNT = 4


@cache
def build_subspace_figure() -> Payload:
    """Return a scene that tilts a plane through a point cloud, with the energy that it captures."""
    X = _sample_plane(_rotate_basis(_XY_PLANE, 10, "y"), seed=0, noise=0.05)
    optimal_basis = compute_principal_directions(X, 2)[0]

    def build_frame(degrees: int) -> Payload:
        rotation = Rotation.from_rotvec(degrees * optimal_basis[:, 0], degrees=True)
        basis = rotation.as_matrix() @ optimal_basis
        projections = X @ basis @ basis.T
        energy = np.sum(projections**2) / np.sum(X**2)
        note = " No sheet holds more: this is the state." if degrees == 0 else ""
        shapes = [
            scene.make_plane(basis, _GREEN),
            scene.make_shape("lines", np.hstack([X, projections]), _GRAY),
            scene.make_points(X, _GREEN),
        ]
        return scene.make_frame(f"The sheet holds {energy:.0%} of the cloud.{note}", shapes)

    angles = range(-90, 91, 3)
    labels = [f"{degrees}°" for degrees in angles]
    frames = [build_frame(degrees) for degrees in angles]
    return scene.make_scene("Tilt", labels, frames, 18)


@cache
def build_angles_figure() -> Payload:
    """Return a scene that rotates one plane against another, with their principal angles."""

    def build_frame(degrees: int) -> Payload:
        basis = _rotate_basis(_XY_PLANE, degrees, "x")
        min_angle, max_angle = np.degrees(principal_angles(_XY_PLANE, basis))
        geodesic = Geodesic(_XY_PLANE, basis)
        arc = np.array([geodesic.transport([0, 0.6, 0], t) for t in _TIMES[::4]])
        shapes = [
            scene.make_plane(_XY_PLANE, _GREEN),
            scene.make_plane(basis, _ORANGE),
            scene.make_arrow(_XY_PLANE[:, 0], _FOREGROUND, f"θ₁ = {min_angle:.0f}°"),
            scene.make_arrow(_XY_PLANE[:, 1], _GREEN),
            scene.make_arrow(basis[:, 1], _ORANGE, f"θ₂ = {max_angle:.0f}°"),
            scene.make_shape("lines", np.hstack([arc[:-1], arc[1:]]), _FOREGROUND),
        ]
        overlap = similarity(_XY_PLANE, basis)
        return scene.make_frame(f"The two states overlap by {overlap:.0%}.", shapes)

    angles = range(0, 91, 2)
    labels = [f"{degrees}°" for degrees in angles]
    frames = [build_frame(degrees) for degrees in angles]
    return scene.make_scene("Turn", labels, frames, 20)


@cache
def build_geodesic_figure() -> Payload:
    """Return a scene that compares the geodesic with linear interpolation of two bases."""
    source = _XY_PLANE
    # The rotation about z keeps the plane, but misaligns its basis with that of `source`.
    target = _rotate_basis(_rotate_basis(source, 150, "z"), 75, "x")
    geodesic = Geodesic(source, target)
    codes = _sample_plane(source, seed=1, noise=0)[:, :2]

    def build_panel(title: str, basis: np.ndarray) -> Payload:
        area = np.prod(np.linalg.svd(basis, compute_uv=False))
        degrees = np.degrees(principal_angles(source, basis)[-1])
        shapes = [
            scene.make_plane(source, _GREEN, True),
            scene.make_plane(orthonormalize(target), _ORANGE, True),
            scene.make_plane(basis, _BLUE),
            scene.make_points(codes @ basis.T, _BLUE),
        ]
        note = f"turned {degrees:.0f}°, at {area:.0%} of its size"
        return {"title": title, "note": note, "shapes": shapes}

    frames = []
    for t in _TIMES:
        geodesic_panel = build_panel("The geodesic", geodesic(t))
        linear_panel = build_panel("Blending the bases", (1 - t) * source + t * target)
        frames.append({"panels": [geodesic_panel, linear_panel]})
    labels = [f"{t:.2f}" for t in _TIMES]
    return scene.make_scene("t", labels, frames, 20)


@cache
def build_sparse_coding_figure() -> Payload:
    """Return a scene of orthogonal matching pursuit with 0 to 3 atoms, for three samples."""
    atoms = normalize([[1, 0, 0], [0, 0, 1], [-1, 0.3, 0.4], [-0.6, 1, -0.9], [0.5, 0.7, -1]]).T
    atom_names = [f"d{subscript}" for subscript in "₁₂₃₄₅"]

    def build_frames(sample: np.ndarray) -> list[Payload]:
        frames = []
        support: list[int] = []  # Atom indices, in order of selection.
        code = np.zeros(len(atom_names))
        for n_nonzero in range(4):
            if n_nonzero:
                code = compute_omp_codes(sample[None], atoms, n_nonzero)[0]
            support += [int(index) for index in np.flatnonzero(code) if index not in support]
            terms = [code[index] * atoms[:, index] for index in support]
            partial_sums = np.cumsum([np.zeros(3), *terms], axis=0)
            reconstruction = partial_sums[-1]
            shapes = [
                scene.make_arrow(atom, _BLUE if coefficient else _GRAY, name)
                for atom, coefficient, name in zip(atoms.T, code, atom_names, strict=True)
            ]
            shapes += [
                scene.make_shape("path", partial_sums, _ORANGE),
                scene.make_shape("lines", [[*reconstruction, *sample]], _RED) | {"dashed": True},
                scene.make_arrow(sample, _FOREGROUND, "the photo"),
            ]
            formula = " ".join(f"{code[index]:+.2f} {atom_names[index]}" for index in support)
            formula = formula.lstrip("+") or "Using no atom"
            error = np.sum((sample - reconstruction) ** 2) / (sample @ sample)
            frames.append(scene.make_frame(f"{formula} leaves {error:.0%} unexplained.", shapes))
        return frames

    samples = np.array([[0.8, 0.3, 0.6], [-0.55, -0.2, 0.85], [-0.8, 0.3, -0.4]])
    return scene.make_scene("Atoms", list("0123"), [], 1) | {
        "camera": [0, 0.2],
        "optionGroupLabel": "Photo",
        "optionLabels": list("ABC"),
        "frames": [build_frames(sample) for sample in samples],
    }


@cache
def build_training_figure() -> Payload:
    """Return a scene that compares the paper's and the stable updates, for each of `_ETAS`."""
    bases = [_rotate_basis(_XY_PLANE, degrees, "x") for degrees in (0, 70)]
    class_samples = [_sample_two_clusters(basis, seed) for seed, basis in enumerate(bases)]

    def build_frames(eta: float) -> list[Payload]:
        paper_updates = iterate_paper_updates(class_samples, 2, 1, eta, 0)
        paper_panels = _build_training_panels("As published", class_samples, paper_updates)
        stable_updates = iterate_stable_updates(class_samples, 2, 1, eta)
        stable_panels = _build_training_panels("As the app does it", class_samples, stable_updates)
        return [{"panels": list(pair)} for pair in zip(paper_panels, stable_panels, strict=True)]

    labels = [str(number) for number in range(1, _ITERATION_COUNT + 1)]
    return scene.make_scene("Round", labels, [], 0) | {
        "camera": [-1.25, 0.55],
        "optionGroupLabel": "η",
        "optionLabels": [str(eta) for eta in _ETAS],
        "frames": [build_frames(eta) for eta in _ETAS],
    }


def build_photos_figure(results: RunResults) -> Payload:
    """Return a scene of the largest fold of `results`, projected by the model that held it out."""
    predictor = results.predictor
    legend_states = [*predictor.state_sequence, ""]
    projection = max(results.run.fold_projections, key=lambda fold: len(fold.rows))
    geodesic = projection.build_geodesic(predictor.encode_states(predictor.end_states).tolist())
    fold_states = results.photos.table.state.fillna("").to_numpy()[projection.rows]
    visible_indices = np.flatnonzero(np.isin(fold_states, legend_states))
    if len(visible_indices):
        stride = 1 + len(visible_indices) // _MAX_PHOTO_POINTS
        visible_indices = visible_indices[::stride]
    else:
        visible_indices = np.arange(len(projection.rows))
    rows = projection.rows[visible_indices]
    X = projection.points[visible_indices].astype(float)
    positions = geodesic.position(X)

    # The leading direction of the first subspace, transported along the geodesic.
    frame_times = _TIMES[::2]
    leading_code = compute_principal_directions(X @ geodesic(0), 1)[0][:, 0]
    trajectory = np.array([geodesic(t) @ leading_code for t in frame_times])
    points, path = _compute_scene_coordinates(X, trajectory)
    point_shapes = [
        scene.make_points(points[fold_states[visible_indices] == state], "") | {"state": state}
        for state in legend_states
    ]

    def build_frame(frame_index: int) -> Payload:
        distances = np.abs(positions - frame_times[frame_index])
        nearest_indices = np.argsort(distances)[:_NEAREST_PHOTO_COUNT]
        segments = [[point, path[frame_index]] for point in points[nearest_indices]]
        arrow_points = [path[0] - [0.1, 0, 0], path[frame_index]]
        shapes = [
            *point_shapes,
            scene.make_shape("lines", segments, _GRAY),
            scene.make_shape("rings", points[nearest_indices], _FOREGROUND),
            scene.make_shape("path", arrow_points, _FOREGROUND) | {"label": "Ψ(t)"},
        ]
        photos = [results.photos.describe_photo(row) for row in rows[nearest_indices]]
        frame = scene.make_frame("The ringed photos lie nearest to this t.", shapes)
        return frame | {"photos": photos}

    labels = [f"{t:.2f}" for t in frame_times]
    frames = [build_frame(index) for index in range(len(frame_times))]
    payload = scene.make_scene("t", labels, frames, len(frames) // 2)
    return payload | {"legend": predictor.state_sequence, "camera": [-0.15, 0.2]}


def _build_training_panels(
    title: str, class_samples: list[np.ndarray], updates: Iterations
) -> list[Payload]:
    """Return a panel for each of the first `_ITERATION_COUNT` `updates` on `class_samples`."""
    iterations = list(islice(updates, _ITERATION_COUNT))
    objective = round_to_list([value for _, value in iterations])
    panels = []
    for index, (get_dictionaries, _) in enumerate(iterations):
        dictionaries = get_dictionaries()
        shapes = []
        for X, D, color in zip(class_samples, dictionaries, (_GREEN, _ORANGE), strict=True):
            oriented_atoms = D * np.sign(X.sum(axis=0) @ D)  # The sign of an atom is arbitrary.
            shapes.append(scene.make_points(1.3 * X - _ORIGIN_OFFSET, color))
            shapes += [
                scene.make_shape("path", [-_ORIGIN_OFFSET, 1.55 * atom - _ORIGIN_OFFSET], color)
                for atom in oriented_atoms.T
            ]
        min_degrees = min(np.degrees(principal_angles(D[:, :1], D[:, 1:])[0]) for D in dictionaries)
        suffix = ": merged" if min_degrees < _MERGED_ATOM_DEGREES else ""
        note = f"atoms {min_degrees:.0f}° apart{suffix}"
        panels.append(
            {
                "title": title,
                "note": note,
                "shapes": shapes,
                "objectiveValues": objective,
                "curveIndex": index,
            }
        )
    return panels


def _compute_scene_coordinates(
    X: np.ndarray, trajectory: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return 3D coordinates of the rows of `X` and of `trajectory`, which is scaled to fit `X`.

    The first axis joins the trajectory's ends. The others are principal directions of the rest.
    """
    trajectory_mean = trajectory.mean(axis=0)
    scale = np.mean(X @ trajectory_mean) / np.sum(trajectory_mean**2)
    trajectory = scale * trajectory
    main_axis = normalize([trajectory[-1] - trajectory[0]])[0]
    mean = X.mean(axis=0)
    centered = X - mean
    residuals = centered - np.outer(centered @ main_axis, main_axis)
    other_axes = compute_principal_directions(residuals, 2)[0]
    padding = np.zeros((len(main_axis), 2))  # For residuals with a rank below 2.
    axes = np.column_stack([main_axis, other_axes, padding])[:, [0, 2, 1]]
    axes *= 1.3 / np.quantile(np.linalg.norm(centered @ axes, axis=1), 0.98)
    return centered @ axes, (trajectory - mean) @ axes


def _rotate_basis(basis: np.ndarray, degrees: float, axis: str) -> np.ndarray:
    return Rotation.from_euler(axis, degrees, degrees=True).as_matrix() @ basis


def _sample_plane(basis: np.ndarray, seed: int, noise: float) -> np.ndarray:
    """Return 50 points in the span of `basis`, plus Gaussian noise with deviation `noise`."""
    rng = np.random.default_rng(seed)
    codes = rng.uniform(-1, 1, (50, 2)) * [0.85, 0.6]
    return codes @ basis.T + rng.normal(0, noise, (50, 3))


def _sample_two_clusters(basis: np.ndarray, seed: int) -> np.ndarray:
    """Return unit vectors near the span of `basis`, in clusters of 14 and of 8."""
    rng = np.random.default_rng(seed)
    angles = np.radians(np.repeat([25, 85], [14, 8]) + rng.normal(0, 12, 22))
    codes = np.column_stack([np.cos(angles), np.sin(angles)])
    return normalize(codes @ basis.T + rng.normal(0, 0.04, (22, 3)))
