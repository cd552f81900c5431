"""Render every specimen: a time series from unripe to rotten, then halved and sliced."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from . import scene
from .flesh_materials import apply_flesh_material
from .geometry import PROFILES, FruitModel
from .lighting import LightingEnvironment
from .rasterization import IMAGE_SIZE, SUPERSAMPLED_SIZE, GBuffer
from .skin_materials import SkinMaterial, SurfaceProperties
from .vector_math import Array, smoothstep

AGE_STATES = ("unripe", "ripe", "overripe", "rotten")
SPECIMENS_PER_KIND = 5
AGE_STEP_COUNT = 12
RIPE_AGE = 0.38
WEBP_QUALITY = 82


def render_collection(output_directory: Path) -> None:
    """Write each photo to `output_directory/<kind>/<state>/<kind>-<specimen>-<frame>.webp`."""
    for kind in PROFILES:
        for specimen_number in range(1, SPECIMENS_PER_KIND + 1):
            for frame_number, (state, photo, _) in enumerate(
                render_specimen(kind, specimen_number), 1
            ):
                filename = f"{kind}-{specimen_number}-{frame_number:02}.webp"
                path = output_directory / kind / state / filename
                path.parent.mkdir(parents=True, exist_ok=True)
                photo.save(path, quality=WEBP_QUALITY, method=6)


def format_labels_csv(paths: list[str]) -> str:
    """Return CSV text with one row of labels for each of `paths`.

    `paths` are POSIX paths relative to the output directory of `render_collection`. A refrigerated
    specimen takes twice as many days per age step. Cut fruit has no day.
    """
    lines = ["file,state,object,day,storage,kind"]
    for path in paths:
        kind, state, filename = path.split("/")
        specimen_number, frame_number = map(int, filename.removesuffix(".webp").split("-")[1:])
        is_refrigerated = (specimen_number + list(PROFILES).index(kind)) % 2 == 0
        days_per_step = (2 if is_refrigerated else 1) * (0.85 + 0.06 * specimen_number)
        day = round(days_per_step * (frame_number - 1), 1) if frame_number <= AGE_STEP_COUNT else ""
        storage = "fridge" if is_refrigerated else "room"
        lines.append(f"{path},{state},{kind} {specimen_number},{day},{storage},{kind}")
    return "\n".join(lines)


def render_specimen(kind: str, specimen_number: int) -> Iterator[tuple[str, Image.Image, Array]]:
    """Yield (state, photo, ground-truth mask) for each of a specimen's 16 frames.

    `kind` is a key of `PROFILES` and `specimen_number` starts at 1; together they determine the
    seed. The mask is boolean, of shape (IMAGE_SIZE, IMAGE_SIZE).
    """
    specimen_index = list(PROFILES).index(kind) * SPECIMENS_PER_KIND + specimen_number - 1
    rng = np.random.default_rng(specimen_index)
    fruit, lighting = FruitModel(kind, rng), LightingEnvironment(specimen_index, rng)
    fill_fraction = rng.uniform(0.63, 0.71) + {"banana": 0.17, "pear": 0.08}.get(kind, 0)
    elevation = rng.uniform(0.38, 0.52) + 0.3 * (kind == "banana")
    gbuffer = GBuffer(
        scene.arrange_whole(fruit, rng), elevation, fill_fraction, lighting.key_direction
    )
    skin_material = SkinMaterial(kind, gbuffer, rng)
    for step in range(AGE_STEP_COUNT):
        age = step / (AGE_STEP_COUNT - 1)
        yield (
            AGE_STATES[step * len(AGE_STATES) // AGE_STEP_COUNT],
            *render_photo(gbuffer, lighting, skin_material.evaluate_surface(age), age),
        )
    for state, arrange_meshes in (
        ("halved", scene.arrange_halves),
        ("sliced", scene.arrange_slices),
    ):
        for variant in range(2):
            meshes = scene.mirror_toward_light(
                arrange_meshes(fruit, variant, rng), lighting.key_direction[0, 0]
            )
            gbuffer = GBuffer(meshes, 0.6 + 0.12 * variant, 0.82, lighting.key_direction)
            surface = SkinMaterial(kind, gbuffer, rng).evaluate_surface(RIPE_AGE)
            apply_flesh_material(kind, gbuffer, surface, rng)
            yield state, *render_photo(gbuffer, lighting, surface, RIPE_AGE)


def render_photo(
    gbuffer: GBuffer, lighting: LightingEnvironment, surface: SurfaceProperties, age: float
) -> tuple[Image.Image, Array]:
    """Shade `gbuffer` with `surface` under `lighting` and composite it over the ground plane.

    `age`, in [0, 1], sets the sag deformation. Return the RGB photo and the fruit's boolean mask,
    of shape (IMAGE_SIZE, IMAGE_SIZE).
    """
    rgba_buffer = np.zeros((SUPERSAMPLED_SIZE, SUPERSAMPLED_SIZE, 4), np.uint8)
    rgba_buffer[gbuffer.coverage_mask, :3] = lighting.shade_fruit(gbuffer, surface)
    rgba_buffer[gbuffer.coverage_mask, 3] = 255
    rows, columns = _compute_sag_warp(gbuffer.coverage_mask, age)
    warped_image = Image.fromarray(rgba_buffer[rows, columns])
    fruit_image = warped_image.resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BICUBIC)
    ground_rows, ground_columns = rows[::2, ::2] // 2, columns[::2, ::2] // 2
    key_visibility, sky_visibility = gbuffer.ground_visibility[:, ground_rows, ground_columns]
    mean_fruit_albedo = surface.albedo.mean(1, keepdims=True)
    ground_pixels = lighting.shade_ground(
        key_visibility.ravel(), sky_visibility.ravel(), mean_fruit_albedo
    )
    photo = Image.fromarray(ground_pixels.reshape(IMAGE_SIZE, IMAGE_SIZE, 3))
    photo.paste(fruit_image, mask=fruit_image)
    return photo, np.asarray(fruit_image)[..., 3] > 127


def _compute_sag_warp(coverage_mask: Array, age: float) -> tuple[Array, Array]:
    """Return source row and column indices, shaped like `coverage_mask`, for the sag at `age`.

    Warping the fruit and its shadow in image space avoids rasterizing each frame.
    """
    sag_strength = smoothstep(0.5, 1.25, age)
    y, x = np.ogrid[:SUPERSAMPLED_SIZE, :SUPERSAMPLED_SIZE]
    height_above_base = np.flatnonzero(coverage_mask.any(1))[-1] - 0.06 * SUPERSAMPLED_SIZE - y
    ripple = np.sin(x / 47 + 1) * np.cos(y / 83) + 0.5 * np.sin(x / 21) * np.sin(y / 37)
    rows = y - sag_strength * height_above_base * (0.15 + 0.016 * ripple)
    x_strain = 0.03 + 0.1 * height_above_base / SUPERSAMPLED_SIZE + 0.016 * ripple
    columns = x + sag_strength * (x - SUPERSAMPLED_SIZE / 2) * x_strain
    max_index = SUPERSAMPLED_SIZE - 1
    return rows.clip(0, max_index).astype(int), columns.clip(0, max_index).astype(int)
