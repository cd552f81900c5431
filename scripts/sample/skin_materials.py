"""Procedural materials of skin, stems and leaves, for an age from 0 (unripe) to 1 (rotten)."""

from dataclasses import dataclass

import numpy as np

from .color import blend_layers, parse_color, sample_gradient
from .geometry import MaterialId
from .noise import sample_cellular_noise, sample_noise
from .rasterization import GBuffer
from .vector_math import Array, make_vector, smoothstep

# Base albedo at evenly spaced ages from 0 to 1.
ALBEDO_GRADIENTS = {
    "apple": "6c9830 90ac3c b9bc4c dcc858 e0bc50 dcae48 cc9a3e b88434 9c6a2c 7e5026 603c20 4a3020",
    "banana": "588a2c 80a434 acb83c e4d44c f8d444 f0bc34 dcac3c c89834 a47830 745028 4c3420 30241c",
    "orange": "3c681c 5c8020 94a024 f4a81c fc9410 f4760a e87c14 d8741c c87020 bc6c24 ac6428 94582c",
    "pear": "64882c 809c38 a4b440 d0c848 e4c848 e4b83c d4a638 c08e30 a4742a 845626 644020 4a3020",
    "tomato": "689438 90ac4c bcb450 e05c20 d4341a bc1e12 a82012 9c2214 902616 842a18 782c1a 682c1c",
}
BASE_GLOSS = {"apple": 0.8, "banana": 0.3, "orange": 0.7, "pear": 0.45, "tomato": 1.0}


@dataclass
class SurfaceProperties:
    """Shading inputs: linear `albedo`, (3, n_samples); `bump_height` and `gloss`, (n_samples,)."""

    albedo: Array
    bump_height: Array
    gloss: Array


class SkinMaterial:
    """One specimen's noise fields, which are constant; age sets the thresholds applied to them."""

    def __init__(self, kind: str, gbuffer: GBuffer, rng: np.random.Generator) -> None:
        """Sample the noise fields for `kind` at the fragments of `gbuffer`, offset by `rng`."""
        self.kind, self.gbuffer = kind, gbuffer
        points = gbuffer.texture_coordinates + rng.uniform(0, 9, (3, 1)).astype(np.float32)
        self.coarse_noise = sample_noise(points, 0.7, 2)
        self.medium_noise = sample_noise(points, 3.5, 2)
        self.fine_noise = sample_noise(points, 26)
        self.mold_noise = sample_noise(points + 0.012 * self.medium_noise, 60)
        self.pore_distance = sample_cellular_noise(points, 24 if kind == "orange" else 15)
        # Sample by radial direction, so streaks follow the meridians and converge at the stem.
        radial_direction = gbuffer.texture_coordinates / (
            np.hypot(*gbuffer.texture_coordinates[:2]) + 0.1
        )
        self.streak_noise = sample_noise(
            np.stack([*radial_direction[:2], points[2]]), make_vector(7, 7, 0.7), 2
        )
        edge_noise = 0.09 * (self.medium_noise + self.fine_noise)
        self.spot_distance = (
            np.minimum(sample_cellular_noise(points, 7) + 0.1, sample_cellular_noise(points, 19))
            + edge_noise
        )
        wrinkle_frequency = (
            make_vector(6, 6, 0.8) if kind == "banana" else make_vector(2.6, 2.6, 8.5)
        )
        self.wrinkle_distance = np.sqrt(
            sample_noise(points + 0.06 * self.coarse_noise, wrinkle_frequency) ** 2 + 0.06
        )
        # Select the lesion centers among camera-facing fragments, so the rot is visible.
        max_height = 1.2 if kind == "banana" else 0.5
        is_candidate = ((gbuffer.view_direction * gbuffer.normals).sum(0) > 0.55) & (
            abs(gbuffer.texture_coordinates[2]) < max_height
        )
        lesion_indices = rng.choice(np.flatnonzero(is_candidate), 3)
        lesion_centers = gbuffer.texture_coordinates[:, lesion_indices].T[..., None]
        center_distances = np.linalg.norm(gbuffer.texture_coordinates - lesion_centers, axis=1)
        lesion_distances = center_distances + make_vector(0, 0.16, 0.3)
        self.lesion_distance = (
            lesion_distances.min(0) + 0.05 * self.coarse_noise + 0.018 * self.medium_noise
        )

    def evaluate_surface(self, age: float) -> SurfaceProperties:
        """Return the surface properties of every fragment at `age`, in [0, 1]."""
        surface = self._compute_base_surface(age)
        if age > 0.5:
            self._apply_decay(surface, age)
        self._apply_appendage_material(surface, age)
        return surface

    def _compute_base_surface(self, age: float) -> SurfaceProperties:
        kind, height = self.kind, self.gbuffer.texture_coordinates[2]
        # Offset the age per fragment, so the color changes non-uniformly.
        age_offset = (
            0.03 * self.coarse_noise
            + 0.006 * self.medium_noise
            - 0.05 * height * (kind == "tomato")
        )
        if kind == "banana":
            age_offset = 0.5 * age_offset + 0.03 - 0.03 * height**2 * (1 - 2 * age)
        albedo = sample_gradient(
            ALBEDO_GRADIENTS[kind], age + age_offset * (1 - 0.6 * smoothstep(0.2, 0.4, age))
        )
        bump_height = 0.0006 * self.medium_noise + 0.00006 * self.fine_noise
        pore_mask = smoothstep(0.7, 0.25, self.pore_distance)
        if kind == "apple":
            stripe_noise = (
                0.3 * self.coarse_noise + 0.12 * self.streak_noise + 0.07 * self.fine_noise
            )
            red_albedo = sample_gradient(
                "c86030 c03020 a01420 84141c 58261a", age + 0.035 * self.streak_noise
            )
            albedo = blend_layers(
                albedo, red_albedo, smoothstep(0.3, 1.9, stripe_noise + 5.2 * min(age, 0.5)) * 0.98
            )
            cavity_mask = smoothstep(
                0.42,
                0.12,
                np.hypot(*self.gbuffer.texture_coordinates[:2]) + 0.035 * self.streak_noise,
            )
            albedo = blend_layers(
                blend_layers(albedo, "8c8434", 0.8 * cavity_mask), "e0c890", 0.24 * pore_mask
            )
        elif kind == "pear":
            blush_pattern = smoothstep(-0.6, 2, self.coarse_noise + 0.25 * self.fine_noise)
            blush_mask = blush_pattern * smoothstep(0.1, 0.5, age)
            albedo = albedo * blend_layers(parse_color("ffffff"), "f09888", 0.75 * blush_mask)
            russet_mask = smoothstep(
                0.9, 2.2, abs(height - 0.2) * 1.4 + 0.12 * self.medium_noise + 0.3 * self.fine_noise
            )
            albedo = blend_layers(albedo, "86622c", np.maximum(0.6 * pore_mask, 0.7 * russet_mask))
        elif kind == "orange":
            pit_mask = smoothstep(1.6, 0, self.pore_distance)
            bump_height = 2 * bump_height - 0.0026 * pit_mask + 0.0004 * self.fine_noise
            albedo = albedo * (1 - 0.12 * pit_mask)
        elif kind == "banana":
            tip_mask = smoothstep(1.62, 1.76, abs(height - 0.17) - 0.16 + 0.02 * self.medium_noise)
            ridge_mask = smoothstep(
                0.3,
                0,
                abs(np.sin(2.5 * np.arctan2(*self.gbuffer.texture_coordinates[1::-1]) + 0.6)),
            )
            abrasion_mask = ridge_mask * smoothstep(-2, 2, self.medium_noise + 7 * age - 3.6)
            streak_mask = smoothstep(2, 3.4, self.streak_noise)
            abrasion_mask = (abrasion_mask + 0.6 * streak_mask).clip(0, 1) * min(1, 0.2 + age)
            albedo = blend_layers(
                albedo * (1 + 0.03 * self.streak_noise), "4c3418", 0.75 * abrasion_mask
            )
            albedo = blend_layers(albedo, "2c2014", tip_mask)
        gloss = BASE_GLOSS[kind] * (
            0.75 + 0.25 * smoothstep(0, 0.35, age) - 0.55 * smoothstep(0.42, 0.85, age)
        )
        return SurfaceProperties(
            albedo * (1 + 0.018 * self.fine_noise),
            bump_height,
            gloss * (1 + 0.04 * self.fine_noise),
        )

    def _apply_decay(self, surface: SurfaceProperties, age: float) -> None:
        """Composite spots, bruises, rot, wrinkles and mold onto `surface` in place, in order."""
        decay_fraction = 2 * age - 1
        spot_radius = (
            (1.15 if self.kind == "banana" else 0.55)
            * decay_fraction**0.4
            * (1 + 0.25 * self.coarse_noise)
        )
        spot_mask = smoothstep(0.2, -0.3, self.spot_distance - spot_radius)
        albedo = surface.albedo * blend_layers(parse_color("ffffff"), "705040", 0.9 * spot_mask)
        bruise_mask = smoothstep(
            0.12,
            -0.2,
            self.lesion_distance - 0.14 - 0.8 * decay_fraction + 0.02 * self.medium_noise,
        )
        albedo = albedo * blend_layers(parse_color("ffffff"), "ac9490", bruise_mask)
        rot_signed_distance = self.lesion_distance - 2.5 * (age - 0.64)
        rot_mask = smoothstep(0.05, -0.07, rot_signed_distance) * smoothstep(0.7, 0.8, age)
        ring_pattern = 0.04 * np.sin(38 * self.lesion_distance) + 0.07 * self.medium_noise
        albedo = blend_layers(
            albedo,
            sample_gradient(
                "643c20 4c2c18 38241a 2c201a", ring_pattern - 1.6 * rot_signed_distance
            ),
            rot_mask,
        )
        wrinkle_mask = smoothstep(-2.2, 1.5, self.coarse_noise + 4 * decay_fraction - 1.6)
        wrinkle_strength = wrinkle_mask * (0.15 + decay_fraction)
        albedo = albedo * (
            1 - 0.35 * wrinkle_strength * smoothstep(0.7, 0.2, self.wrinkle_distance)
        )
        bump_height = (
            0.022 * wrinkle_strength * np.sqrt(self.wrinkle_distance)
            + 0.003 * decay_fraction * self.medium_noise
        )
        rot_depth = 0.035 * decay_fraction * smoothstep(0.15, -0.25, rot_signed_distance)
        bump_height += 0.03 * decay_fraction**2 * self.coarse_noise - rot_depth

        # Mold expands from the lesion centers: white at its boundary, gray-green inside.
        boundary_noise = 0.035 * self.medium_noise + 0.012 * (self.fine_noise + self.mold_noise)
        mold_extent = 2.1 * (age - 0.73) - self.lesion_distance + boundary_noise
        colony_pattern = smoothstep(0.8, 0.1, self.spot_distance + 0.12 * self.fine_noise)
        colony_mask = colony_pattern * smoothstep(-0.3, 0, mold_extent)
        mold_pattern = np.maximum(0.95 * smoothstep(-0.1, 0.16, mold_extent), 0.7 * colony_mask)
        mold_mask = mold_pattern * smoothstep(0.75, 0.82, age)
        mold_albedo = sample_gradient(
            "c8c0b0 e4e0d4 a4ac9c 788878 646e62", 2.2 * mold_extent + 0.05 * self.medium_noise
        )
        mold_albedo *= 0.9 + 0.04 * self.fine_noise + 0.07 * self.mold_noise
        surface.albedo = blend_layers(albedo, mold_albedo, mold_mask)
        mold_height = 0.03 + 0.007 * self.medium_noise + 0.0013 * self.fine_noise
        surface.bump_height = surface.bump_height + blend_layers(
            bump_height, mold_height - 0.03 * decay_fraction, mold_mask
        )
        surface.gloss = surface.gloss * (1 - mold_mask)

    def _apply_appendage_material(self, surface: SurfaceProperties, age: float) -> None:
        """Overwrite the stem and leaf fragments of `surface` with their material at `age`."""
        indices = np.flatnonzero(self.gbuffer.material_id >= MaterialId.STEM)
        is_leaf = self.gbuffer.material_id[indices] == MaterialId.LEAF
        midrib_distance = abs(self.gbuffer.radial_fraction[indices])
        vein_distance = abs(
            np.sin(24 * self.gbuffer.texture_coordinates[1, indices] - 5 * midrib_distance)
        )
        vein_mask = is_leaf * np.maximum(
            smoothstep(0.12, 0, midrib_distance), 0.4 * smoothstep(0.3, 0, vein_distance)
        )
        local_age = age + 0.05 * self.medium_noise[indices] + 0.08 * midrib_distance
        albedo = sample_gradient("587c2c 4c7028 446424 5c6424 6c5428 443020", local_age) * (
            1 + 0.9 * vein_mask
        )
        if self.kind in ("apple", "pear"):
            albedo = np.where(is_leaf, albedo, sample_gradient("6c6030 60401f 38281c", local_age))
        surface.albedo[:, indices] = albedo * (1 + 0.1 * self.fine_noise[indices])
        surface.bump_height[indices] = 0.0005 * self.fine_noise[indices] - 0.002 * vein_mask
        surface.gloss[indices] = 0.35 - 0.3 * age
