"""The errors of the detectors of copies and of similar shots, and the leak that remains."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import ImageOps
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

import gfdl
from benchmarks import augmentations
from benchmarks.augmentations import Augmentation
from benchmarks.common import DATA_DIRECTORY, TableRow, load_embedded, print_table
from gfdl.analysis.similar_shots import find_similar_shots
from gfdl.datasets.collection import Collection
from gfdl.datasets.deduplication import find_near_duplicates

# Of these, only `bananas` served to choose constants, along with the sample and `wild`.
AUGMENTED_NAMES = ("vegnet", "avocado", "cooking", "bananas")
UNCHANGED_NAMES = (*AUGMENTED_NAMES, "architecture", "tray/img", "phenocam")
ORIGINAL_COUNT = 40
IMAGE_SIZE = 320
LABELING_COUNT = 10
COPY_SETS = {
    "mirrored, rotated, recoloured": (
        augmentations.mirror,
        augmentations.rotate_slightly,
        augmentations.combine_aligned,
    ),
    "rotated, cropped, both": (
        augmentations.rotate_slightly,
        augmentations.crop,
        augmentations.combine_reframed,
    ),
}


@contextmanager
def load_augmented(name: str, copy_kinds: Sequence[Augmentation]) -> Iterator[Collection]:
    """Yield random photos of the collection `name`, each followed by one copy of each kind."""
    rng = np.random.default_rng(0)
    photos = gfdl.load_collection(DATA_DIRECTORY / name)
    rows = rng.choice(len(photos.table), ORIGINAL_COUNT, replace=False)
    size = (IMAGE_SIZE, IMAGE_SIZE)
    images = [ImageOps.contain(photos.image(row, IMAGE_SIZE), size) for row in rows]
    with TemporaryDirectory() as directory:
        augmentations.write_augmented_images(Path(directory), images, copy_kinds, rng)
        yield gfdl.load_collection(directory)


def compute_miss_rates(groups: np.ndarray) -> np.ndarray:
    """Return, for each kind of copy, the percentage that is not in its original's group."""
    by_original = groups.reshape(ORIGINAL_COUNT, -1)
    return 100 * (by_original[:, 1:] != by_original[:, :1]).mean(axis=0)


def measure_missed_copies(name: str) -> TableRow:
    """Return the percentage of each kind of copy that `find_near_duplicates` misses in `name`."""
    row: TableRow = {}
    for augment in augmentations.UNCROPPED_AUGMENTATIONS:
        with load_augmented(name, [augment]) as photos:
            (row[augment.__name__],) = compute_miss_rates(find_near_duplicates(photos))
    return row


def measure_merged_photos(name: str) -> TableRow:
    """Return how many photos of the unchanged collection `name` each detector merges."""
    photos, features = load_embedded(name)
    photo_count = len(features)
    groups = find_similar_shots(features, pd.factorize(photos.table.state)[0])
    group_sizes = np.bincount(groups)
    return {
        "Photos": photo_count,
        "Called copies": photos.table.digest.nunique() - len(set(find_near_duplicates(photos))),
        "With a similar shot, %": 100 * (group_sizes[groups] > 1).mean(),
        "Largest group": group_sizes.max(),
    }


def measure_burst_recall() -> pd.DataFrame:
    """Return how often consecutive photos of `vegnet` share a group, by the time between them."""
    photos, features = load_embedded("vegnet")
    groups = find_similar_shots(features, pd.factorize(photos.table.state)[0])
    timestamps = photos.table.path.str.extract(r"(\d{8}_\d{6})", expand=False)
    intervals = pd.to_datetime(timestamps, format="%Y%m%d_%H%M%S").diff().dt.total_seconds().abs()
    is_grouped = pd.Series(groups).diff() == 0
    bins = pd.cut(intervals, [0, 2, 5, 15, np.inf], include_lowest=True)
    by_interval = is_grouped.groupby(bins)
    return pd.DataFrame({"Pairs": by_interval.size(), "In one group, %": 100 * by_interval.mean()})


def join_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return groups in which photos that share a group in `first` or in `second` are together."""
    is_linked = (first[:, None] == first) | (second[:, None] == second)
    return connected_components(sparse.csr_array(is_linked))[1]


def measure_leak(name: str, copy_kinds: Sequence[Augmentation]) -> TableRow:
    """Return the accuracy on two random labels with each grouping, where 50% is chance."""
    with load_augmented(name, copy_kinds) as photos:
        features = gfdl.embed(photos)
        canonical_rows = find_near_duplicates(photos)
    originals = np.arange(ORIGINAL_COUNT).repeat(1 + len(copy_kinds))
    results = []
    for seed in range(LABELING_COUNT):
        labels = np.random.default_rng(seed).permutation(ORIGINAL_COUNT)[originals] % 2
        detected = join_groups(canonical_rows, find_similar_shots(features, labels))
        groupings = {
            "No groups": np.arange(len(labels)),
            "Detected": detected,
            "True groups": originals,
        }
        splitter = StratifiedGroupKFold(4, shuffle=True, random_state=seed)
        result = {}
        for title, groups in groupings.items():
            predictions = cross_val_predict(
                gfdl.GFDL(), features, labels, groups=groups, cv=splitter
            )
            result[title] = 100 * (predictions == labels).mean()
        for index, miss_rate in enumerate(compute_miss_rates(detected)):
            result[f"Copy {index + 1} missed"] = miss_rate
        results.append(result)
    return pd.DataFrame(results).mean().to_dict()


def main() -> None:
    """Print the tables."""
    missed = {name: measure_missed_copies(name) for name in AUGMENTED_NAMES}
    print_table("Copies missed, %", pd.DataFrame(missed), 0)
    merged = [measure_merged_photos(name) for name in UNCHANGED_NAMES]
    print_table("Unchanged collections", pd.DataFrame(merged, UNCHANGED_NAMES), 0)
    print_table("Seconds apart", measure_burst_recall(), 0)
    for title, copy_kinds in COPY_SETS.items():
        leaks = [measure_leak(name, copy_kinds) for name in AUGMENTED_NAMES]
        print_table(f"Random labels, %: {title}", pd.DataFrame(leaks, AUGMENTED_NAMES), 0)


if __name__ == "__main__":
    main()
