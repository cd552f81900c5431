"""Fruit geometry as grid meshes: surfaces of revolution, cut sections, stems and leaves."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.interpolate import CubicSpline

from .noise import sample_noise
from .vector_math import Array, normalize_vectors, smoothstep

MaterialId = IntEnum("MaterialId", "SKIN FLESH STEM LEAF")

# Profile curve knots from base to stem: radii, then heights.
PROFILES = {
    "apple": ("0 .22 .54 .87 1.01 .92 .6 .26 0", "-.7 -.8 -.82 -.46 .1 .58 .84 .77 .55"),
    "banana": ("0 .09 .28 .38 .39 .37 .26 .11 .1 0", "-1.8 -1.76 -1.45 -.8 0 .8 1.4 1.72 2.1 2.13"),
    "orange": ("0 .38 .71 .93 1 .93 .71 .37 0", "-.95 -.9 -.69 -.37 0 .37 .69 .9 .92"),
    "pear": ("0 .35 .74 .86 .7 .47 .36 .2 0", "-.86 -.9 -.67 -.2 .27 .67 1.06 1.28 1.27"),
    "tomato": ("0 .39 .73 .95 1.02 .91 .62 .28 0", "-.76 -.73 -.53 -.2 .14 .49 .7 .69 .59"),
}
RIB_AMPLITUDES = {"apple": 0.01, "banana": 0.042, "orange": 0.002, "pear": 0.006, "tomato": 0.03}


@dataclass(frozen=True)
class Mesh:
    """A rectangular grid of vertices with one material."""

    material_id: MaterialId
    points: Array  # Shape (3, n_rows, n_columns).
    # Shape (4, n_rows, n_columns): solid texture position, then the radial fraction (0 on the
    # axis, 1 at the skin). The last is the lengthwise parameter on stems, the lateral on leaves.
    texture_coordinates: Array


def build_swept_mesh(material_id: MaterialId, control_points: Array, width: float) -> Mesh:
    """Sweep a cross-section along a cubic spline through `control_points`, (n_points, 3).

    The cross-section is a circle if `material_id` is STEM, and a folded leaf blade otherwise.
    `width` scales its radius or half-width, in world units.
    """
    t, v = np.meshgrid(np.linspace(0, 1, 48), np.linspace(-1, 1, 17), indexing="ij")
    centerline = CubicSpline(np.linspace(0, 1, len(control_points)), control_points.T, axis=1)
    chord = control_points[-1] - control_points[0]
    side_axis = normalize_vectors(np.cross(chord, [0, 0.01, 1]))[:, None, None]
    up_axis = normalize_vectors(np.cross(side_axis, centerline(t, 1), axis=0))
    if material_id is MaterialId.STEM:
        radius = width * (0.8 + 1.6 * (t - 0.45) ** 2) * smoothstep(1, 0.97, t)
        offset = radius * (side_axis * np.sin(np.pi * v) + up_axis * np.cos(np.pi * v))
        return Mesh(material_id, centerline(t) + offset, np.stack([*offset, t]))
    fold_height = 0.35 * abs(v) + 0.12 * v * np.sin(13 * t)
    offset = width * np.sin(np.pi * t**0.75) * (side_axis * v + up_axis * fold_height)
    return Mesh(material_id, centerline(t) + offset, np.stack([v * width, t, 0 * t, v]))


class FruitModel:
    """One specimen as a bent surface of revolution around the z axis.

    The profile parameter `t` is 0 at the base and 1 at the stem.
    """

    def __init__(self, kind: str, rng: np.random.Generator) -> None:
        """Sample the proportions of a fruit of `kind` (a key of `PROFILES`) from `rng`."""
        self.kind = kind
        knots = np.array([row.split() for row in PROFILES[kind]], float)
        knots *= rng.uniform(0.94, 1.06, (2, 1))
        self.profile = CubicSpline(np.linspace(0, 1, knots.shape[1]), knots, axis=1)
        self.noise_offset = rng.uniform(0, 9, (3, 1, 1))
        self.curvature = rng.uniform(0.5, 0.62) if kind == "banana" else rng.uniform(0.03, 0.12)
        self.appendages = self._build_appendages(rng)

    def build_section(
        self, start: float = 0, end: float = 1, sweep_degrees: float = 360
    ) -> list[Mesh]:
        """Return the meshes between profile parameters `start` and `end`, capped by cut faces.

        The section spans `sweep_degrees` around the z axis. The skin mesh is first. Stem and leaves
        are included if `end` is 1 and `sweep_degrees` is at least 180.
        """
        profile_positions = np.linspace(start, end, int(140 * (end - start)) + 4)
        angles = np.radians(np.linspace(0, sweep_degrees, int(sweep_degrees * 0.55)))
        skin_points = self._evaluate_surface(*np.meshgrid(profile_positions, angles, indexing="ij"))
        cut_faces = []
        for boundary, is_cut in (
            (skin_points[:, 0], start > 0),
            (skin_points[:, -1, ::-1], end < 1),
        ):
            cut_faces += [(boundary, boundary * [[0], [0], [1]])] * is_cut
        for boundary in (
            (skin_points[:, ::-1, 0], skin_points[:, :, -1]) if sweep_degrees < 360 else ()
        ):
            cut_faces.append(
                (boundary, np.clip(boundary * [[0], [0], [0.8]], *self.profile([0, 1])[1] * 0.8))
            )
        meshes = [
            Mesh(
                MaterialId.SKIN,
                self._bend_points(skin_points),
                np.stack([*skin_points, np.ones_like(skin_points[0])]),
            )
        ]
        for boundary, axis_points in cut_faces:
            radial_fraction = np.linspace(0, 1, 34)[:, None] * np.ones(boundary.shape[1])
            face_points = axis_points[:, None] + (boundary - axis_points)[:, None] * radial_fraction
            meshes.append(
                Mesh(
                    MaterialId.FLESH,
                    self._bend_points(face_points),
                    np.stack([*face_points, radial_fraction]),
                )
            )
        return meshes + self.appendages * (end == 1 and sweep_degrees >= 180)

    def _evaluate_surface(self, t: Array, angle: Array) -> Array:
        radius, height = self.profile(t)
        if self.kind == "banana":
            rib_displacement = 1 - 2 * np.sqrt(np.sin(2.5 * angle + 0.6) ** 2 + 0.02)
        else:
            lobes = np.sin(3 * angle + 0.7 * np.sin(2 * angle + self.noise_offset[0])) ** 2
            rib_displacement = (2 * np.sqrt(lobes + 0.08) - 1.6) * (0.1 + smoothstep(0.45, 0.8, t))
            height = height * (
                1 + 1.6 * RIB_AMPLITUDES[self.kind] * rib_displacement * smoothstep(0, 0.4, radius)
            )
        points = np.stack([radius * np.cos(angle), radius * np.sin(angle), height])
        points[:2] *= (
            1
            + RIB_AMPLITUDES[self.kind] * rib_displacement
            + 0.016 * sample_noise(points + self.noise_offset, 0.6)
        )
        return points

    def _bend_points(self, points: Array) -> Array:
        bend_radius, bend_angle = 1 / self.curvature - points[0], points[2] * self.curvature
        return np.stack(
            [
                1 / self.curvature - bend_radius * np.cos(bend_angle),
                points[1],
                bend_radius * np.sin(bend_angle),
            ]
        )

    def _build_appendages(self, rng: np.random.Generator) -> list[Mesh]:
        if self.kind == "banana":
            return []
        stem_base = self._bend_points(np.array([0, 0, self.profile(1)[1] - 0.02]))
        stem_dimensions = {"apple": (0.62, 0.033), "pear": (0.5, 0.042), "tomato": (0.52, 0.055)}
        length, width = stem_dimensions.get(self.kind, (0.13, 0.055))
        stem_points = (
            np.array([[0, 0, 0], [0.05, 0, 0.55], [rng.uniform(0.3, 0.55), 0, 1]]) * length
        )
        meshes = [build_swept_mesh(MaterialId.STEM, stem_base + stem_points, width)]

        def add_leaf(
            azimuth: float, leaf_length: float, heights: list[float], half_width: float
        ) -> None:
            """Append a leaf of `leaf_length` and `half_width` that points along `azimuth` radians.

            `heights` are the z offsets of its control points from the stem base.
            """
            radii = np.linspace(0, leaf_length, len(heights))
            control_points = np.stack(
                [radii * np.cos(azimuth), radii * np.sin(azimuth), heights], axis=1
            )
            meshes.append(build_swept_mesh(MaterialId.LEAF, stem_base + control_points, half_width))

        for azimuth in np.arange(6) * np.pi / 3 + rng.normal(0, 0.14, 6):
            if self.kind == "tomato":
                add_leaf(
                    azimuth,
                    rng.uniform(0.55, 0.75),
                    [0.06, 0.18, 0.2, rng.uniform(0.18, 0.4)],
                    0.075,
                )
            elif self.kind == "orange":
                add_leaf(azimuth, 0.14, [0.05, 0.05, 0.04], 0.05)
        if self.kind == "orange" or (self.kind == "apple" and rng.random() < 0.6):
            attachment_height = 0.55 * length
            add_leaf(
                rng.uniform(2.5, 3.1),
                0.95,
                [attachment_height, attachment_height + 0.18, attachment_height + 0.1],
                0.2,
            )
        return meshes
