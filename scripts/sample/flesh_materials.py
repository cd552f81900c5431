"""Solid (3D) procedural materials of the flesh of ripe fruit, valid for any cutting plane."""

import numpy as np

from .color import blend_layers, sample_gradient
from .geometry import MaterialId
from .noise import sample_cellular_noise, sample_noise
from .rasterization import GBuffer
from .skin_materials import SurfaceProperties
from .vector_math import Array, make_vector, smoothstep


def apply_flesh_material(
    kind: str, gbuffer: GBuffer, surface: SurfaceProperties, rng: np.random.Generator
) -> None:
    """Write the flesh material of `kind` into `surface`, in place, at the cut faces of `gbuffer`.

    A thin border retains the skin's albedo. `rng` offsets the noise.
    """
    indices = np.flatnonzero(gbuffer.material_id == MaterialId.FLESH)
    texture_coordinates = gbuffer.texture_coordinates[:, indices]
    radial_fraction = gbuffer.radial_fraction[indices]
    noise_coordinates = texture_coordinates + rng.uniform(0, 9, (3, 1)).astype(np.float32)
    coarse_noise = sample_noise(noise_coordinates, 1.8)
    fine_noise = sample_noise(noise_coordinates, 13, 2)
    angle = np.arctan2(texture_coordinates[1], texture_coordinates[0])
    if kind in ("apple", "pear"):
        flesh = _evaluate_pome_flesh(
            kind, texture_coordinates, radial_fraction, angle, coarse_noise
        )
    else:
        evaluate_flesh = {
            "banana": _evaluate_banana_flesh,
            "orange": _evaluate_orange_flesh,
            "tomato": _evaluate_tomato_flesh,
        }[kind]
        flesh = evaluate_flesh(texture_coordinates, radial_fraction, angle, coarse_noise)
    flesh_mask = smoothstep(0.992, 0.975, radial_fraction)
    surface.albedo[:, indices] = blend_layers(
        surface.albedo[:, indices], flesh.albedo * (1 + 0.03 * fine_noise), flesh_mask
    )
    surface.bump_height[indices] = flesh.bump_height + 0.0009 * fine_noise + 0.004 * coarse_noise
    surface.gloss[indices] = flesh.gloss


def _compute_sector_offset(angle: Array, sector_count: int) -> Array:
    """Return the offset of `angle` from the center of its nearest sector, scaled to [-1, 1]."""
    return np.asarray((angle * sector_count / np.pi + 1) % 2 - 1)


def _evaluate_tomato_flesh(
    texture_coordinates: Array, radial_fraction: Array, angle: Array, coarse_noise: Array
) -> SurfaceProperties:
    sector_offset = _compute_sector_offset(
        angle + 0.16 * np.sin(2 * angle + 1) + 0.02 * coarse_noise, 5
    )
    radial_offset = (radial_fraction - 0.58 + 0.016 * coarse_noise + 0.04 * sector_offset**2) / 0.25
    locule_distance = (abs(radial_offset) ** 2.6 + abs(sector_offset / 0.87) ** 3.5) ** 0.33
    gel_mask = smoothstep(1.03, 0.92, locule_distance)
    placenta_mask = smoothstep(
        1.1,
        0.8,
        np.hypot((radial_fraction - 0.3) / 0.19, sector_offset / 0.5) + 0.05 * coarse_noise,
    )
    gel_mask = gel_mask * (1 - placenta_mask)
    # Seeds lie on a perturbed arc around the placenta.
    placenta_angle = np.arctan2(sector_offset * 0.33, radial_fraction - 0.3) + 0.06 * coarse_noise
    arc_distance = (
        np.hypot(sector_offset * 0.33, radial_fraction - 0.3)
        - 0.28
        - 0.035 * np.sin(19 * angle)
        + 0.01 * coarse_noise
    )
    seed_mask = (
        smoothstep(
            1.15,
            0.7,
            np.hypot(arc_distance / 0.055, _compute_sector_offset(placenta_angle, 19) / 0.5),
        )
        * gel_mask
    )
    fiber_noise = sample_noise(
        np.stack([7 * angle, 3 * radial_fraction, texture_coordinates[2]]), 1, 2
    )
    pericarp_albedo = sample_gradient(
        "f09870 e86844 e04428 dc4024 e45434 d42c14",
        radial_fraction + 0.05 * fiber_noise + 0.03 * coarse_noise,
    )
    gel_albedo = sample_gradient("c85014 b8340e 8c1608", locule_distance + 0.12 * fiber_noise)
    albedo = blend_layers(
        blend_layers(pericarp_albedo, gel_albedo, gel_mask), "e8ac48", 0.75 * seed_mask
    )
    return SurfaceProperties(
        albedo,
        gel_mask * (0.003 * fiber_noise + 0.008 * coarse_noise - 0.014) + 0.005 * seed_mask,
        0.55 + 0.45 * gel_mask,
    )


def _evaluate_orange_flesh(
    texture_coordinates: Array, radial_fraction: Array, angle: Array, coarse_noise: Array
) -> SurfaceProperties:
    sector_offset = _compute_sector_offset(
        angle + 0.07 * np.sin(3 * angle) + 0.012 * coarse_noise, 11
    )
    membrane_distance = (1 - abs(sector_offset)) * radial_fraction * np.pi / 11
    rind_distance = 0.86 - radial_fraction + 0.005 * coarse_noise
    # A smooth minimum (log-sum-exp) rounds the corners of each segment.
    boundary_distance = (
        -np.logaddexp(
            -50 * membrane_distance, -50 * np.minimum(rind_distance, radial_fraction - 0.09)
        )
        / 50
    )
    pulp_mask = smoothstep(-0.008, 0.02, boundary_distance)
    vesicle_noise = abs(
        sample_noise(
            np.stack(
                [10 * angle + 0.3 * coarse_noise, 3.5 * radial_fraction, texture_coordinates[2]]
            ),
            1,
        )
    )
    pulp_albedo = sample_gradient(
        "fcbc44 fca01c f8900e f08408", 0.55 * vesicle_noise + 0.1 * coarse_noise + 0.1
    )
    rind_albedo = sample_gradient("fcecc4 fce8b4 fcc850 f49414", (radial_fraction - 0.84) / 0.15)
    return SurfaceProperties(
        blend_layers(rind_albedo, pulp_albedo, pulp_mask),
        pulp_mask * (0.003 + 0.0025 * vesicle_noise),
        0.2 + 0.7 * pulp_mask,
    )


def _evaluate_banana_flesh(
    texture_coordinates: Array, radial_fraction: Array, angle: Array, coarse_noise: Array
) -> SurfaceProperties:
    core_distance = radial_fraction / (0.3 + 0.1 * np.cos(3 * angle)) + 0.08 * coarse_noise
    radial_noise = sample_noise(
        np.stack([3 * angle, 5 * radial_fraction, texture_coordinates[2]]), 1, 2
    )
    albedo = sample_gradient(
        "d4ac64 e8cc88 f6e2a8 f8e8b8 f2dca0", 0.4 * core_distance + 0.05 * radial_noise
    )
    seed_mask = smoothstep(0.9, 0.4, core_distance) * smoothstep(
        1, 0.6, sample_cellular_noise(texture_coordinates, 18)
    )
    albedo = blend_layers(albedo, "5c3c24", 0.85 * seed_mask)
    peel_albedo = sample_gradient(
        "c8ac68 eedc98 e8d484 dcc454", (radial_fraction - 0.8) / 0.2 + 0.05 * radial_noise
    )
    groove_mask = smoothstep(0.04, 0, abs(radial_fraction - 0.81))
    albedo = blend_layers(albedo, peel_albedo, smoothstep(0.78, 0.81, radial_fraction))
    return SurfaceProperties(
        albedo, 0.0005 * radial_noise - 0.003 * groove_mask, 0.4 - 0.2 * groove_mask
    )


def _evaluate_pome_flesh(
    kind: str, texture_coordinates: Array, radial_fraction: Array, angle: Array, coarse_noise: Array
) -> SurfaceProperties:
    radius = np.hypot(*texture_coordinates[:2])
    height = texture_coordinates[2] + (0.22 if kind == "pear" else 0.02)
    albedo = sample_gradient(
        "ecd498 f4e2ac f8eac0 f8e8b8 f4e2ac e4d888", radial_fraction + 0.03 * coarse_noise
    )
    core_distance = np.hypot(radius / 0.36, height / 0.48) + 0.03 * coarse_noise
    fiber_mask = smoothstep(0.04, 0, radius + 0.006 * coarse_noise)
    albedo = blend_layers(
        albedo, "c4b064", 0.35 * smoothstep(0.08, 0, abs(core_distance - 1)) + 0.6 * fiber_mask
    )
    # Five tapered locules hold one seed each; every longitudinal cut face shows a locule.
    is_longitudinal = (abs(texture_coordinates[1]) < 1e-4) | (abs(angle - np.radians(50)) < 1e-3)
    tangential_offset = np.where(
        is_longitudinal, 0, _compute_sector_offset(angle, 5) * radius * np.pi / 5
    )
    axial_offset = np.where(is_longitudinal, height, 0.6 * (0.14 - radius))
    offset = np.stack([radius - 0.14 + 0.25 * axial_offset, tangential_offset, axial_offset])
    seed_distance = np.linalg.norm(offset / make_vector(0.06, 0.04, 0.12), axis=0) * (
        1 + 1.6 * axial_offset.clip(-0.2)
    )
    locule_mask = smoothstep(1.75, 1.3, seed_distance + 0.08 * coarse_noise)
    seed_mask = smoothstep(1.05, 0.9, seed_distance)
    albedo = blend_layers(
        blend_layers(albedo, "c8a860", 0.8 * locule_mask),
        sample_gradient("78401c 54280f 30180c", seed_distance),
        seed_mask,
    )
    bump_height = 0.035 * seed_mask * (1 - seed_distance**2) - 0.014 * locule_mask
    return SurfaceProperties(albedo, bump_height, 0.35 + 0.5 * seed_mask)
