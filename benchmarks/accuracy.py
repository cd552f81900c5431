"""The accuracy tables in docs/method.md."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import combinations, islice

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import balanced_accuracy_score

from benchmarks.ablations import ABLATIONS, STRONGER_BASELINES, GFDLWithoutClassOffsets
from benchmarks.common import COLLECTION_NAMES, load_embedded, print_table
from gfdl.analysis import evaluation, state_graph
from gfdl.analysis.cross_validation import make_folds
from gfdl.analysis.independence import SamplingUnits, find_sampling_units
from gfdl.datasets.deduplication import find_near_duplicates
from gfdl.model.baselines import make_linear_svm
from gfdl.model.estimator import GFDL
from gfdl.runs.run import unify_duplicate_digests

type Splits = Iterator[tuple[np.ndarray, np.ndarray]]  # Pairs of training rows and test rows.
type Splitter = Callable[[pd.DataFrame, SamplingUnits], Splits]

PAPER_METHODS = ["Linear SVM", "PCA subspaces", "K-SVD", "LC-KSVD", "FDDL", "GF-DL (paper)"]
PUBLISHED_ACCURACIES = pd.DataFrame(
    {
        "Paper's Table 1": [44.92, 51.97, 55.8, 54.5, 48.8, 57.35],
        "Paper's Table 2": [66.8, 71.5, 65.6, 66.0, 61.6, 73.1],
    },
    index=PAPER_METHODS,
)


@cache
def load_units(name: str) -> tuple[pd.DataFrame, SamplingUnits]:
    """Return the table of the collection `name` and its independent units, as training has them."""
    photos, X = load_embedded(name)
    table = unify_duplicate_digests(photos, find_near_duplicates(photos))
    return table, find_sampling_units(table, X)


def iterate_default_splits(table: pd.DataFrame, units: SamplingUnits) -> Splits:
    """Yield the app's cross-validation splits of `table`."""
    return make_folds(table, units).iterate_splits()


def iterate_shuffled_splits(table: pd.DataFrame, units: SamplingUnits) -> Splits:
    """Yield the splits of `table` for 5 seeds, none used for tuning.

    With 4 objects, every seed gives the same splits.
    """
    for seed in range(5):
        yield from make_folds(table, units, seed).iterate_splits()


def iterate_imbalanced_splits(table: pd.DataFrame, units: SamplingUnits) -> Splits:
    """Yield splits of `table` with 5 to 20 training photos per state."""
    rng = np.random.default_rng(0)
    for train_rows, test_rows in iterate_shuffled_splits(table, units):
        max_counts = rng.integers(5, 21, table.state.nunique())
        yield _subsample_rows(table, train_rows, max_counts, rng), test_rows


def iterate_minority_state_splits(table: pd.DataFrame, units: SamplingUnits) -> Splits:
    """Yield splits of `table` in which one state, in rotation, has 5 training photos."""
    rng = np.random.default_rng(0)
    state_count = table.state.nunique()
    for split_index, (train_rows, test_rows) in enumerate(iterate_shuffled_splits(table, units)):
        max_counts = np.full(state_count, len(table))
        max_counts[split_index % state_count] = 5
        yield _subsample_rows(table, train_rows, max_counts, rng), test_rows


def iterate_two_object_splits(table: pd.DataFrame, _units: SamplingUnits) -> Splits:
    """Yield up to 20 splits of `table` that train on 2 objects which cover every state."""
    object_pairs = list(combinations(table.object.dropna().unique(), 2))
    shuffled_pairs = np.random.default_rng(0).permutation(object_pairs)
    state_count = table.state.nunique()
    train_masks = (table.object.isin(pair) for pair in shuffled_pairs)
    complete_masks = (mask for mask in train_masks if table.state[mask].nunique() == state_count)
    for is_training in islice(complete_masks, 20):
        yield np.flatnonzero(is_training), np.flatnonzero(~is_training)


def _subsample_rows(
    table: pd.DataFrame, rows: np.ndarray, max_counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a random subset of `rows`, with at most `max_counts[i]` of the i-th state."""
    rows_by_state = table.iloc[rows].groupby("state").groups.values()
    sampled_rows = [
        rng.permutation(state_rows)[:max_count]
        for state_rows, max_count in zip(rows_by_state, max_counts, strict=True)
    ]
    return np.concatenate(sampled_rows)


def measure_accuracy(estimator: BaseEstimator, name: str, splitter: Splitter) -> float:
    """Return the pooled balanced accuracy of `estimator` on the collection `name`, in percent.

    The result is NaN if `splitter` yields no splits.
    """
    photos, X = load_embedded(name)
    y = photos.table.state.to_numpy(str)
    true_states = []
    predictions = []
    for train_rows, test_rows in splitter(*load_units(name)):
        model = clone(estimator).fit(X[train_rows], y[train_rows])
        predictions.append(model.predict(X[test_rows]))
        true_states.append(y[test_rows])
    if not predictions:
        return np.nan
    return 100 * balanced_accuracy_score(np.concatenate(true_states), np.concatenate(predictions))


def build_accuracy_table(
    methods: Mapping[str, BaseEstimator], splitter: Splitter = iterate_default_splits
) -> pd.DataFrame:
    """Return the accuracy of `methods` (rows) on each collection (columns), and their mean."""
    accuracies = {
        name: [measure_accuracy(estimator, name, splitter) for estimator in methods.values()]
        for name in COLLECTION_NAMES
    }
    table = pd.DataFrame(accuracies, index=list(methods))
    return table.assign(Mean=table.mean(axis=1))


def print_state_graphs(name: str) -> None:
    """Print the spanning tree and the nearest-neighbor graph of the collection `name`."""
    photos, X = load_embedded(name)
    model = GFDL().fit(X, photos.table.state)
    tree = state_graph.build_spanning_tree(model.classes_.tolist(), model.similarity_)
    edge_names = ["–".join(edge) for edge in tree.edges]
    print(name, "\n  tree:", ", ".join(edge_names))
    for source, target, similarity in state_graph.state_graph(model).edges(data="similarity"):
        print(f"  {source} → {target} ({similarity:.3f})")


def main() -> None:
    """Print the accuracy tables, then each collection's state graphs."""
    methods = evaluation.make_baselines(GFDL(), PAPER_METHODS[:-1])
    methods |= {"GF-DL (paper)": GFDL(variant="paper"), "GF-DL": GFDL()}
    print_table("Method", build_accuracy_table(methods).join(PUBLISHED_ACCURACIES))
    print_table("Stronger baselines", build_accuracy_table(STRONGER_BASELINES))
    print_table("Ablation", build_accuracy_table(ABLATIONS))

    methods = {"GF-DL": GFDL(), "Linear SVM": make_linear_svm()}
    print_table("Five shuffles", build_accuracy_table(methods, iterate_shuffled_splits))
    methods |= {"with η = 0": GFDL(eta=0), "without the allowance": GFDLWithoutClassOffsets()}
    splitters = {
        "5 to 20 photos a state": iterate_imbalanced_splits,
        "One state of 5 photos": iterate_minority_state_splits,
        "Two training objects": iterate_two_object_splits,
    }
    for title, splitter in splitters.items():
        print_table(title, build_accuracy_table(methods, splitter))

    for name in COLLECTION_NAMES:
        print_state_graphs(name)


if __name__ == "__main__":
    main()
