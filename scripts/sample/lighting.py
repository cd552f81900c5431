"""Lights, ground plane textures and shading."""

import numpy as np
from scipy.ndimage import gaussian_filter

from .color import apply_tone_mapping, blend_layers, parse_color
from .geometry import MaterialId
from .noise import sample_noise
from .rasterization import IMAGE_SIZE, GBuffer
from .skin_materials import SurfaceProperties
from .vector_math import Array, build_basis, make_vector, normalize_vectors, smoothstep

GROUND_MATERIALS = [
    ("linen", "d8d0c2"),
    ("slate", "50565e"),
    ("wood", "80746c"),
    ("wood", "bca48c"),
    ("marble", "dcdcda"),
    ("linen", "4c6078"),
    ("paper", "dcc0b8"),
    ("paper", "a4b8c4"),
    ("slate", "94989a"),
    ("paper", "4a6668"),
    ("wood", "d4ccc0"),
]


class LightingEnvironment:
    """One specimen's ground plane, key light and rim light, shared by all of its photos."""

    def __init__(self, specimen_index: int, rng: np.random.Generator) -> None:
        """Select the ground material by `specimen_index`; sample lights and texture from `rng`."""
        x_sign = rng.choice([-1, 1])
        azimuth = rng.uniform(0.8, 1.25)
        light_height = rng.uniform(0.7, 1.0)
        self.key_direction = normalize_vectors(
            make_vector(x_sign * np.sin(azimuth), -np.cos(azimuth), light_height)
        )
        self.rim_direction = normalize_vectors(make_vector(-x_sign * 0.7, 0.75, 0.5))
        red_shift = rng.uniform(-0.03, 0.1)
        self.key_color = make_vector(1 + red_shift, 1, 1 - 1.3 * red_shift)
        texture_name, hex_color = GROUND_MATERIALS[specimen_index % len(GROUND_MATERIALS)]
        self.ground_albedo = parse_color(hex_color)
        y, x = np.mgrid[-1 : 1 : IMAGE_SIZE * 1j, -1 : 1 : IMAGE_SIZE * 1j].astype(np.float32)
        texture = _generate_ground_texture(texture_name, x, y, rng)
        # Approximate depth of field by blurring the top of the image.
        texture = blend_layers(texture, gaussian_filter(texture, 3.5), smoothstep(0.3, -0.7, y))
        light_falloff = 0.55 + 0.55 * np.exp(
            -0.5 * (x - 0.35 * x_sign) ** 2 - 0.6 * (y - 0.35) ** 2
        )
        self.ground_color = self.ground_albedo * ((1 + texture) * light_falloff).ravel()

    def shade_ground(
        self, key_visibility: Array, sky_visibility: Array, mean_fruit_albedo: Array
    ) -> Array:
        """Return the ground plane's uint8 RGB pixels, of shape (IMAGE_SIZE**2, 3).

        `key_visibility` and `sky_visibility` have shape (IMAGE_SIZE**2,). `mean_fruit_albedo`, of
        shape (3, 1), tints the indirect light near the fruit.
        """
        color_bleeding = 0.5 * mean_fruit_albedo * sky_visibility * (1 - sky_visibility)
        direct_light = 0.7 * self.key_color * key_visibility * smoothstep(-0.2, 0.7, sky_visibility)
        return apply_tone_mapping(
            self.ground_color * (direct_light + 0.4 * sky_visibility**1.7 + color_bleeding)
        )

    def shade_fruit(self, gbuffer: GBuffer, surface: SurfaceProperties) -> Array:
        """Return uint8 RGB, (n_samples, 3), for the fragments of `gbuffer` with `surface`."""
        normals = gbuffer.compute_bump_normals(surface.bump_height)
        albedo = surface.albedo
        gloss = surface.gloss
        # Approximate subsurface scattering: attenuate the bump map and saturate the terminator.
        key_cosine = (self.key_direction.T @ (0.85 * normals + 0.15 * gbuffer.normals))[0]
        direct_light = ((key_cosine + 0.08) / 1.08).clip(0) * (0.1 + 0.9 * gbuffer.key_visibility)
        subsurface_light = (
            0.13 * smoothstep(-0.7, 0.3, key_cosine) * (1 - direct_light) * gbuffer.sky_visibility
        )
        bounce_light = (0.07 + 0.36 * self.ground_albedo) * smoothstep(0.5, -0.6, normals[2])
        bounce_light *= smoothstep(-1.15, -0.3, normals[2])
        rim_light = 0.4 * (self.rim_direction.T @ normals).clip(0)
        is_flesh = gbuffer.material_id == MaterialId.FLESH
        ambient_light = (
            0.14
            + 0.07 * normals[2]
            + 0.12 * is_flesh * (1 - direct_light)
            + bounce_light
            + rim_light
        ) * gbuffer.sky_visibility**1.5
        diffuse_light = (
            0.88 * self.key_color * direct_light
            + ambient_light
            + subsurface_light * albedo / (albedo.max(0) + 0.05)
        )

        view_cosine = (gbuffer.view_direction.T @ normals)[0].clip(0, 1)
        reflection_directions = 2 * view_cosine * normals - gbuffer.view_direction
        roughness = 0.07 + 0.75 * (1 - gloss).clip(0) ** 1.3
        specular_light = (
            15
            * _sample_area_light(self.key_direction, reflection_directions, 0.3, roughness)
            * gbuffer.key_visibility
        )
        # A planar face has a uniform specular term, so derive its highlights from the bump map.
        bump_cosine = (self.key_direction.T @ (normals - gbuffer.normals))[0]
        specular_light = np.where(
            is_flesh,
            10 * smoothstep(0.07, 0.32, bump_cosine) * gloss * gbuffer.key_visibility,
            specular_light,
        )
        specular_light += (
            2.5
            * _sample_area_light(self.rim_direction, reflection_directions, 0.25, roughness + 0.2)
            * gbuffer.sky_visibility
        )
        environment_light = blend_layers(
            0.7 * self.ground_albedo,
            make_vector(0.42, 0.42, 0.45),
            smoothstep(-0.2, 0.3, reflection_directions[2]),
        )
        fresnel = (0.04 + 0.36 * (1 - view_cosine) ** 4) * gloss
        return apply_tone_mapping(
            albedo * diffuse_light
            + fresnel
            * (self.key_color * specular_light + environment_light * gbuffer.sky_visibility)
        )


def _sample_area_light(
    direction: Array, reflection_directions: Array, half_width: float, roughness: Array
) -> Array:
    x, y, forward = build_basis(direction) @ reflection_directions
    center_distance = np.sqrt(np.sqrt((x * x) ** 2 + (0.6 * y * y) ** 2))
    falloff = smoothstep(half_width + roughness, half_width - roughness, center_distance)
    intensity = falloff * smoothstep(0, 0.5, forward)
    return np.asarray(intensity * (1 + 1.2 * y) / (1 + 2 * roughness))


def _generate_ground_texture(
    texture_name: str, x: Array, y: Array, rng: np.random.Generator
) -> Array:
    """Return the ground's relative brightness at image coordinates `x`, `y`, in perspective."""
    perspective_scale = 1 / (1 + 0.16 * y)
    rotation_angle = rng.uniform(0.2, 0.6) * rng.choice([-1, 1])
    plane_coordinates = (x + 1.7j * y) * perspective_scale * np.exp(1j * rotation_angle)
    points = np.array(
        [plane_coordinates.real, plane_coordinates.imag, np.full_like(x, rng.uniform(0, 9))],
        np.float32,
    )

    def sample_plane_noise(x_frequency: float, y_frequency: float, octave_count: int = 1) -> Array:
        """Return `octave_count` octaves at `x_frequency` and `y_frequency`, shaped like `x`."""
        return sample_noise(
            points, make_vector(x_frequency, y_frequency, 1)[..., None], octave_count
        )

    fractal_noise = sample_plane_noise(1, 1.5, 5)
    if texture_name == "linen":
        return np.asarray(
            0.035 * (sample_plane_noise(5, 48) + sample_plane_noise(70, 5)) + 0.02 * fractal_noise
        )
    if texture_name == "wood":
        growth_rings = np.sin(34 * points[1] + 4 * sample_plane_noise(0.6, 1.2, 2)) ** 3
        return np.asarray(
            0.05 * growth_rings
            + 0.035 * sample_plane_noise(1.6, 30, 2)
            + 0.05 * sample_plane_noise(0.2, 2.5)
        )
    if texture_name == "marble":
        return np.asarray(
            0.02 * fractal_noise - 0.16 * np.exp(-5 * abs(sample_plane_noise(0.35, 0.7, 5)))
        )
    if texture_name == "slate":
        return np.asarray(0.07 * fractal_noise + 0.045 * sample_plane_noise(10, 16, 3))
    return np.asarray(0.012 * fractal_noise + 0.012 * sample_plane_noise(35, 35))
