"""The tables of "The object and its background" in docs/method.md."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import balanced_accuracy_score

import gfdl
from benchmarks import compositing
from benchmarks.common import COLLECTION_NAMES, DATA_DIRECTORY, print_table
from gfdl.analysis.evaluation import fit_fold_models
from gfdl.datasets.collection import Collection
from gfdl.runs.run import Run, TrainingSettings
from gfdl.runs.training import train_run

OBJECT_COLLECTION_NAMES = ("bananas", "avocado", "vegnet")
BACKGROUND_FACTORIES = {"On tables": compositing.draw_table, "On clutter": compositing.sample_scene}
WILD_OBJECTS = {"bananas": "banana", "vegnet": "tomato"}
_UNRIPE_STATES = ["unripe", "underripe", "Unripe"]
_SEED = 7  # The features' constants were chosen on other backgrounds.
_MAX_OTHER_PHOTOS = 120


@cache
def load_photos(name: str) -> Collection:
    """Return the collection `name`."""
    return gfdl.load_collection(DATA_DIRECTORY / name)


@cache
def train_collection(name: str, focus: str = "auto") -> Run:
    """Return the run of the collection `name` with `focus`."""
    return train_run(load_photos(name), TrainingSettings(focus=focus))


def predict_held_out(run: Run, images: Sequence[Image.Image]) -> np.ndarray:
    """Predict `images`, one for each photo of `run`, by the fold that held that photo out."""
    features = run.predictor.embed_images(images)
    predictions = np.empty_like(run.predictions)
    states = run.photos.table.state
    for model, rows in fit_fold_models(run.predictor.estimator, run.features, states, run.folds):
        predictions[rows] = model.predict(features[rows])
    return predictions


def measure_moved_accuracy(name: str, focus: str = "auto") -> dict[str, float | None]:
    """Return the held-out accuracies of `name` in percent: as taken, moved, and degraded."""
    run = train_collection(name, focus)
    images = [run.photos.image(row) for row in range(len(run.photos.table))]
    masks = [compositing.compute_reference_mask(image, name == "avocado") for image in images]
    rng = np.random.default_rng(_SEED)
    variants = {
        label: [
            Image.composite(image, make_background(image.size, rng), mask)
            for image, mask in zip(images, masks, strict=True)
        ]
        for label, make_background in BACKGROUND_FACTORIES.items()
    }
    variants["Half size, quality 70"] = [compositing.halve_and_compress(image) for image in images]
    row: dict[str, float | None] = {"As taken": run.report.accuracy}
    for label, variant_images in variants.items():
        predictions = predict_held_out(run, variant_images)
        row[label] = 100 * balanced_accuracy_score(run.photos.table.state, predictions)
    return row | {"Background alone": run.report.background_accuracy}


def select_wild(object_name: str) -> Collection:
    """Return the web photos of `object_name`."""
    return load_photos("wild").select_by_name("object", [object_name])


def measure_wild_accuracy(name: str, focus: str = "auto") -> float:
    """Return how often the model of `name` tells ripe from unripe in `wild`, in percent."""
    table = train_collection(name, focus).predictor.predict(select_wild(WILD_OBJECTS[name]))
    return 100 * (table.predicted.isin(_UNRIPE_STATES) == table.state.isin(_UNRIPE_STATES)).mean()


def measure_ood_rates(name: str) -> dict[str, float]:
    """Return the percentage of each set of photos that the model of `name` calls unfamiliar."""
    run = train_collection(name)
    others = {f"`wild`, {kind}": select_wild(kind) for kind in WILD_OBJECTS.values()}
    others |= {f"`{other}`": _subsample(load_photos(other)) for other in COLLECTION_NAMES}
    return {
        label: 100
        * np.mean(
            run.out_of_fold.is_ood
            if label == f"`{name}`"
            else run.predictor.predict(photos).unfamiliar
        )
        for label, photos in others.items()
    }


def _subsample(photos: Collection) -> Collection:
    step = max(len(photos.table) // _MAX_OTHER_PHOTOS, 1)
    return photos.take(np.arange(0, len(photos.table), step))


def main() -> None:
    """Print the tables."""
    for name in OBJECT_COLLECTION_NAMES:
        rows = {}
        for focus in ("photo", "auto"):
            rows[focus] = measure_moved_accuracy(name, focus)
            if name in WILD_OBJECTS:
                rows[focus]["`wild`"] = measure_wild_accuracy(name, focus)
        print_table(name, pd.DataFrame(rows).T)
    ood_rates = {name: measure_ood_rates(name) for name in OBJECT_COLLECTION_NAMES}
    print_table("Called unfamiliar, %", pd.DataFrame(ood_rates))


if __name__ == "__main__":
    main()
