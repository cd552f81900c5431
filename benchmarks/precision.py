"""Features in this machine's fastest precision, compared with float32."""

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

from benchmarks.accuracy import iterate_shuffled_splits, load_units
from benchmarks.common import COLLECTION_NAMES, TableRow, load_embedded, print_table, use_empty_home
from gfdl import GFDL
from gfdl.features.backbones import DEFAULT_BACKBONE
from gfdl.features.embedding import embed_collection
from gfdl.features.extractor import select_device
from gfdl.features.focus import resolve_focus


def measure_agreement(name: str) -> TableRow:
    """Compare features and predictions in both precisions, on the collection `name`."""
    photos, X_float32 = load_embedded(name)
    object_model = resolve_focus(photos, DEFAULT_BACKBONE).object_model
    with use_empty_home():
        X_reduced = embed_collection(photos, DEFAULT_BACKBONE, object_model=object_model)
    center = X_float32.mean(axis=0)
    cosines = np.sum(normalize(X_float32 - center) * normalize(X_reduced - center), axis=1)

    y = photos.table.state.to_numpy(str)
    fold_tables = []
    for train_rows, test_rows in iterate_shuffled_splits(*load_units(name)):
        float32_model = GFDL().fit(X_float32[train_rows], y[train_rows])
        reduced_model = GFDL().fit(X_reduced[train_rows], y[train_rows])
        columns = {
            "state": y[test_rows],
            "float32": float32_model.predict(X_float32[test_rows]),
            "mixed": float32_model.predict(X_reduced[test_rows]),
            "reduced": reduced_model.predict(X_reduced[test_rows]),
        }
        fold_tables.append(pd.DataFrame(columns))
    table = pd.concat(fold_tables, ignore_index=True)
    return {
        "Cosine, mean": f"{cosines.mean():.4f}",
        "Cosine, least": f"{cosines.min():.4f}",
        "Same prediction, one model, %": 100 * np.mean(table.mixed == table.float32),
        "Same prediction, a model each, %": 100 * np.mean(table.reduced == table.float32),
        "Accuracy in float32": 100 * balanced_accuracy_score(table.state, table.float32),
        "Accuracy": 100 * balanced_accuracy_score(table.state, table.reduced),
    }


def main() -> None:
    """Print the agreement on each collection, titled with the precision."""
    table = pd.DataFrame({name: measure_agreement(name) for name in COLLECTION_NAMES})
    _, precision = select_device()
    print_table(str(precision).removeprefix("torch."), table)


if __name__ == "__main__":
    main()
