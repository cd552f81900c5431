"""Arrange whole, halved and sliced fruit on the ground plane (x right, y forward, z up)."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from .geometry import FruitModel, MaterialId, Mesh


def position_meshes(
    meshes: list[Mesh], euler_axes: str, degrees: list[float], x: float, y: float
) -> list[Mesh]:
    """Rotate `meshes` by the Euler angles `degrees` about `euler_axes`, then translate them.

    The first mesh's bounding box is centered on (`x`, `y`), with its minimum at z = 0.
    """
    rotation = Rotation.from_euler(euler_axes, degrees, degrees=True).as_matrix()
    rotated_points = [np.tensordot(rotation, mesh.points, 1) for mesh in meshes]
    lower_bounds, upper_bounds = rotated_points[0].min((1, 2)), rotated_points[0].max((1, 2))
    translation = np.array(
        [
            x - (lower_bounds[0] + upper_bounds[0]) / 2,
            y - (lower_bounds[1] + upper_bounds[1]) / 2,
            -lower_bounds[2],
        ]
    )
    return [
        replace(mesh, points=points + translation[:, None, None])
        for mesh, points in zip(meshes, rotated_points, strict=True)
    ]


def mirror_toward_light(meshes: list[Mesh], light_x: float) -> list[Mesh]:
    """Reflect `meshes` in x unless `light_x`, the key light's x component, is negative.

    The arrangements of cut fruit assume a key light on the left.
    """
    if light_x < 0:
        return meshes
    reflection = np.array([-1, 1, 1])[:, None, None]
    return [
        Mesh(
            mesh.material_id,
            reflection * mesh.points[..., ::-1],
            mesh.texture_coordinates[..., ::-1],
        )
        for mesh in meshes
    ]


def arrange_whole(fruit: FruitModel, rng: np.random.Generator) -> list[Mesh]:
    """Return the meshes of the uncut `fruit` at the origin, with a rotation sampled from `rng`."""
    if fruit.kind == "banana":
        roll, yaw = rng.uniform(-76, -64), rng.choice([-1, 1]) * rng.uniform(12, 32)
        flip_angle = int(rng.choice([0, 180]))
        return position_meshes(
            fruit.build_section(), "yxz", [flip_angle - 90, flip_angle + roll, yaw], 0, 0
        )
    yaw = rng.uniform(-30, 30) + rng.choice([0, 180])
    return position_meshes(
        fruit.build_section(), "zxy", [yaw, rng.uniform(-4, 12), rng.uniform(-10, 10)], 0, 0
    )


def arrange_halves(fruit: FruitModel, variant: int, rng: np.random.Generator) -> list[Mesh]:
    """Return the meshes of two halves of `fruit`, with yaw jitter sampled from `rng`.

    `variant` 0 shows both cut faces. `variant` 1 hides the far half's, except for a banana.
    """
    x_sign, jitter = 1 - 2 * variant, rng.uniform(-8, 8)
    if fruit.kind == "banana":
        half, yaw = fruit.build_section(sweep_degrees=180), 105 - 35 * variant + jitter
        far_half = position_meshes(half, "xz", [-90, yaw], 0, 0.72)
        return far_half + position_meshes(half, "xz", [-90, yaw + 4], 0.3 * x_sign, -0.7)
    if fruit.kind in ("apple", "pear"):
        far_half = near_half = [
            mesh
            for mesh in fruit.build_section(sweep_degrees=180)
            if mesh.material_id is not MaterialId.LEAF
        ]
        far_angles, near_angles = [90, 235] if variant else [-45, 10], [-62, -22 * x_sign + jitter]
    else:
        far_half, near_half = fruit.build_section(0.5, 1), fruit.build_section(0, 0.5)
        far_half = far_half if variant else far_half[:2]  # Leaves would intersect the ground.
        far_angles = [0, 30] if variant else [-125, 15]
        near_angles = [14 + 10 * variant, jitter - 25 * x_sign]
    far_half = position_meshes(
        far_half, "xz", [far_angles[0], far_angles[1] + jitter], -0.7 * x_sign, 0.95
    )
    return far_half + position_meshes(near_half, "xz", near_angles, 0.65 * x_sign, -0.7)


def arrange_slices(fruit: FruitModel, variant: int, rng: np.random.Generator) -> list[Mesh]:
    """Return the meshes of slices or wedges of `fruit`, with yaw jitter sampled from `rng`.

    `variant` 0 is an overlapping row; `variant` 1 is a ring.
    """
    meshes: list[Mesh] = []
    slice_count = 7 if fruit.kind == "banana" else 4
    for index in range(slice_count):
        row_offset, jitter = index - (slice_count - 1) / 2, rng.uniform(-8, 8)
        ring_offset = np.array([np.cos(index * np.pi / 2 + 0.4), np.sin(index * np.pi / 2 + 0.4)])
        if fruit.kind == "pear" or (fruit.kind == "apple" and variant):
            position = 1.2 * ring_offset if variant else row_offset * np.array([0.88, 0.3])
            yaw = 55 - 8 * index if variant else 16
            meshes += position_meshes(
                fruit.build_section(sweep_degrees=50), "xz", [90, yaw + jitter], *position
            )
            continue
        if fruit.kind == "banana":
            ring_angle = index * np.pi / 3
            ring_offset = np.array([np.cos(ring_angle), np.sin(ring_angle)]) * (index > 0)
            slice_meshes, spacing, tilt = fruit.build_section(0.435, 0.458), 0.62, 28
        else:
            slice_meshes = fruit.build_section(0.42 + 0.025 * index, 0.475 + 0.025 * index)
            spacing = 1
            tilt = 20
        position = spacing * (
            1.52 * ring_offset if variant else -row_offset * np.array([0.55, 0.42])
        )
        meshes += position_meshes(
            slice_meshes, "zxz", [50 * index, tilt * (1 - variant), jitter - 50], *position
        )
    return meshes
