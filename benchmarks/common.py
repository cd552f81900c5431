"""Collection paths, feature loading, timing and table output, shared by the benchmarks."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from unittest.mock import patch

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

import gfdl
from gfdl.datasets.collection import Collection
from gfdl.features.backbones import DEFAULT_BACKBONE
from gfdl.features.embedding import embed_collection
from gfdl.features.focus import resolve_focus
from gfdl.io.cache import CACHE_FILE_NAME
from gfdl.paths import get_storage_path

type TableRow = dict[str, object]

DATA_DIRECTORY = Path(os.environ.get("GFDL_TEST_DATA", "../shared/data")).resolve()
COLLECTION_NAMES = ("vegnet", "avocado", "cooking", "architecture", "bananas")
STATE_SEQUENCES = {
    "vegnet": ["Unripe", "Ripe", "Old", "Dried"],
    "avocado": [f"stage {number}" for number in range(1, 6)],
    "bananas": ["underripe", "ripe", "very ripe", "overripe"],
}
# Isolated from the user's projects.
os.environ["GFDL_HOME"] = str(user_cache_path("gfdl-benchmarks", appauthor=False))


@cache
def load_embedded(name: str) -> tuple[Collection, np.ndarray]:
    """Return the collection `name` and the features (n_photos, n_features) that training uses.

    Features are extracted in float32, so that results do not depend on the processor.
    """
    from gfdl.features import extractor

    photos = gfdl.load_collection(DATA_DIRECTORY / name)
    with (
        patch.object(extractor, "select_device", lambda: ("cpu", extractor.torch.float32)),
        patch.object(extractor, "_loaded", extractor.FeatureExtractor),  # Bypasses the cache.
    ):
        return photos, embed_as_trained(photos)


def embed_as_trained(photos: Collection) -> np.ndarray:
    """Return the features of `photos` with the default backbone and focus."""
    object_model = resolve_focus(photos, DEFAULT_BACKBONE).object_model
    return embed_collection(photos, DEFAULT_BACKBONE, object_model=object_model)


@contextmanager
def use_empty_home() -> Iterator[Path]:
    """Set GFDL_HOME to an empty temporary directory and yield it. Weights remain downloaded."""
    with TemporaryDirectory() as home, patch.dict(os.environ, GFDL_HOME=home):
        yield Path(home)


@contextmanager
def use_home_with_features(name: str) -> Iterator[Path]:
    """Like `use_empty_home`, but the cache holds the features of the collection `name`."""
    load_embedded(name)
    cache_path = get_storage_path(CACHE_FILE_NAME)
    with use_empty_home() as home:
        shutil.copy(cache_path, home)
        yield home


def flip_labels(states: pd.Series, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `states` with 5% changed to a random other state, and the changed rows."""
    rng = np.random.default_rng(seed)
    class_indices, classes = pd.factorize(states, sort=True)
    flipped_rows = rng.choice(len(states), len(states) // 20, replace=False)
    shifts = rng.integers(1, len(classes), len(flipped_rows))
    class_indices[flipped_rows] = (class_indices[flipped_rows] + shifts) % len(classes)
    return classes[class_indices].to_numpy(), flipped_rows


def measure_seconds(function: Callable[..., object]) -> float:
    """Return the wall-clock duration of one call of `function`."""
    return timeit(function, number=1)


def compare_timings(baseline_name: str, gfdl_seconds: float, baseline_seconds: float) -> TableRow:
    """Return a table row with both durations and the speedup over `baseline_name`."""
    return {
        "Beside": baseline_name,
        "Ours, s": gfdl_seconds,
        "Theirs, s": baseline_seconds,
        "Ratio": f"{baseline_seconds / gfdl_seconds:.1f}×",
    }


def print_table(title: str, table: pd.DataFrame, digits: int = 1) -> None:
    """Print `table` as Markdown, with `title` above the index and floats to `digits` decimals."""

    def format_cell(value: object) -> str:
        if pd.isna(value):
            return ""
        return f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    header = [title, *table.columns]
    separator = ["---"] * len(header)
    for row in [header, separator, *table.itertuples()]:
        print("|", " | ".join(map(format_cell, row)), "|")
    print(flush=True)
