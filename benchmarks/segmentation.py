"""The IoU of masks with a known truth, and contact sheets of masks on `wild`.

Usage: python -m benchmarks.segmentation [CASE_COUNT]

Objects that the run never saw are cut out with masks that are not the product's: the renderer's,
or color thresholds and GrabCut on a plain background. They are then pasted onto cluttered photos.
"""

import sys
import time
from collections.abc import Iterator
from itertools import batched, islice
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

import gfdl
from benchmarks.common import DATA_DIRECTORY, TableRow, print_table
from benchmarks.compositing import compute_reference_mask
from gfdl.animation.segmentation import compute_pixel_mask, resize_field, segment_images
from gfdl.datasets.collection import Collection
from gfdl.features.weights import SEGMENTER_WEIGHTS
from gfdl.paths import get_bundled_path
from gfdl.runs.predictor import Predictor
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import train_run
from scripts.sample.geometry import PROFILES
from scripts.sample.render import AGE_STEP_COUNT, render_specimen

# The mask's constants were chosen on another seed and specimen, on the backgrounds at even
# indices, and on every third photo of `wild`.
SEED = 0
SPECIMEN_NUMBER = 8
SCENE_SIZE = (512, 384)
BACKGROUND_COLLECTIONS = ("cooking", "phenocam", "tray/img", "tomatoes")
MAX_TRAINING_PHOTOS = 80
SHEET_COLUMNS, SHEET_ROWS, TILE_SIZE = 8, 5, 200


class Case(NamedTuple):
    """An `image` with the true boolean `mask` of its object."""

    image: Image.Image
    mask: np.ndarray


def train_predictor(photos: Collection) -> Predictor:
    """Return the predictor of a run on evenly spaced rows of `photos`."""
    stride = 1 + (len(photos.table) - 1) // MAX_TRAINING_PHOTOS
    rows = np.arange(0, len(photos.table), stride)
    return train_run(photos.take(rows), TrainingSettings()).predictor


def load_cases(name: str, count: int, rng: np.random.Generator) -> tuple[Predictor, list[Case]]:
    """Return a predictor for the collection `name`, and `count` photos of other objects."""
    if name == "sample":
        photos = gfdl.load_collection(get_bundled_path("assets", "sample", "photos.zip"))
        cases = [
            Case(image, mask)
            for kind in PROFILES
            for _, image, mask in islice(render_specimen(kind, SPECIMEN_NUMBER), AGE_STEP_COUNT)
        ]
        indices = rng.permutation(len(cases))[:count]
        return train_predictor(photos), [cases[index] for index in indices]
    photos = gfdl.load_collection(DATA_DIRECTORY / name)
    is_training = photos.table.object.isin(photos.objects[::2]).to_numpy()
    images = [photos.image(row) for row in rng.permutation(np.flatnonzero(~is_training))[:count]]
    cases = []
    for image in images:
        alpha = compute_reference_mask(image, is_solid=name == "avocado")
        cases.append(Case(image, np.asarray(alpha) > 127))
    return train_predictor(photos.take(np.flatnonzero(is_training))), cases


def draw_backgrounds(name: str, rng: np.random.Generator) -> Iterator[Image.Image]:
    """Yield random cluttered photos. The sample has tomatoes, so it gets no greenhouse."""
    directories = BACKGROUND_COLLECTIONS[:-1] if name == "sample" else BACKGROUND_COLLECTIONS
    path_lists = [sorted((DATA_DIRECTORY / item).rglob("*.jpg"))[1::2] for item in directories]
    while True:
        paths = path_lists[rng.integers(len(path_lists))]
        image = ImageOps.exif_transpose(Image.open(paths[rng.integers(len(paths))]))
        yield ImageOps.fit(image.convert("RGB"), SCENE_SIZE)


def paste_object(case: Case, background: Image.Image, rng: np.random.Generator) -> Case:
    """Return the object of `case` on `background`, at a random angle, size and position."""
    cutout = case.image.convert("RGBA")
    cutout.putalpha(Image.fromarray(case.mask))
    cutout = cutout.rotate(rng.uniform(-45, 45), Image.Resampling.BICUBIC, expand=True)
    max_width, max_height = (rng.uniform(0.4, 0.85) * np.array(SCENE_SIZE)).astype(int).tolist()
    cutout = ImageOps.contain(cutout.crop(cutout.getbbox()), (max_width, max_height))
    left, top = rng.integers(np.subtract(SCENE_SIZE, cutout.size)).tolist()
    layer = Image.new("RGBA", SCENE_SIZE)
    layer.paste(cutout, (left, top))
    mask = np.asarray(layer.getchannel("A")) > 127
    return Case(Image.composite(layer.convert("RGB"), background, layer), mask)


def compute_iou(mask: np.ndarray, true_mask: np.ndarray) -> float:
    """Return the intersection over union of two boolean masks."""
    return np.sum(mask & true_mask) / np.sum(mask | true_mask)


def measure_case(case: Case, predictor: Predictor) -> TableRow:
    """Return the IoU of the rough and the exact mask of `case`, and the CPU time of each step."""
    start_time = time.process_time()
    (rough,) = segment_images([case.image], predictor, exact_count=0)
    rough_time = time.process_time()
    mask = compute_pixel_mask(case.image, predictor)
    return {
        "rough": compute_iou(resize_field(rough.mask, mask.shape) > 0.5, case.mask),
        "exact": compute_iou(mask, case.mask),
        "rough_seconds": rough_time - start_time,
        "exact_seconds": time.process_time() - rough_time,
    }


def summarize_cases(table: pd.DataFrame) -> TableRow:
    """Return the medians and failure counts of the rows that `measure_case` returned."""
    return {
        "Photos": str(len(table)),
        "Median IoU": table.exact.median(),
        "Below 0.5": str((table.exact < 0.5).sum()),
        "Rough: median IoU": table.rough.median(),
        "Rough: below 0.5": str((table.rough < 0.5).sum()),
    }


def write_wild_sheets(kind: str, predictor: Predictor, output_directory: Path) -> None:
    """Write the photos of `kind` in `wild`, tinted outside their masks, to `output_directory`."""
    paths = sorted((DATA_DIRECTORY / "wild" / kind).rglob("*.jpg"))
    del paths[::3]
    for number, batch in enumerate(batched(paths, SHEET_COLUMNS * SHEET_ROWS, strict=False), 1):
        sheet = Image.new("RGB", (SHEET_COLUMNS * TILE_SIZE, SHEET_ROWS * TILE_SIZE))
        for index, path in enumerate(batch):
            image = Image.open(path).convert("RGB")
            mask = Image.fromarray(compute_pixel_mask(image, predictor))
            tinted = Image.blend(image, Image.new("RGB", image.size, "magenta"), 0.65)
            tile = ImageOps.contain(Image.composite(image, tinted, mask), (TILE_SIZE, TILE_SIZE))
            row, column = divmod(index, SHEET_COLUMNS)
            sheet.paste(tile, (column * TILE_SIZE, row * TILE_SIZE))
        sheet.save(output_directory / f"{kind}-{number}.png")


def main(case_count: int = 24) -> None:
    """Measure `case_count` pasted objects of each collection, and a third as many controls."""
    SEGMENTER_WEIGHTS.fetch()
    rng = np.random.default_rng(SEED)
    rows, empty_areas, predictors = [], [], {}
    for name in ("bananas", "avocado", "sample"):
        predictor, cases = load_cases(name, case_count, rng)
        predictors[name] = predictor
        backgrounds = draw_backgrounds(name, rng)
        for case in cases:
            pasted_case = paste_object(case, next(backgrounds), rng)
            rows.append(measure_case(pasted_case, predictor) | {"group": f"`{name}`, pasted"})
        for case in cases[: case_count // 3]:
            rows.append(measure_case(case, predictor) | {"group": "On their own backgrounds"})
            empty_areas.append(compute_pixel_mask(next(backgrounds), predictor).mean())
    table = pd.DataFrame(rows)
    summaries = {group: summarize_cases(part) for group, part in table.groupby("group")}
    summaries["All pasted"] = summarize_cases(table[table.group.str.endswith("pasted")])
    print_table("Masks", pd.DataFrame(summaries).T, digits=3)
    false_count = np.sum(np.array(empty_areas) > 0.05)
    print(f"With no object, {false_count} of {len(empty_areas)} masks cover over 5% of the photo.")
    rough_seconds, exact_seconds = table.rough_seconds.median(), table.exact_seconds.median()
    print(f"Median CPU time: {rough_seconds:.2f} s rough, and {exact_seconds:.2f} s more with SAM.")

    output_directory = Path(mkdtemp(prefix="gfdl-masks-"))
    vegnet_predictor = train_predictor(gfdl.load_collection(DATA_DIRECTORY / "vegnet"))
    write_wild_sheets("banana", predictors["bananas"], output_directory)
    write_wild_sheets("tomato", vegnet_predictor, output_directory)
    print(f"Contact sheets: {output_directory}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
