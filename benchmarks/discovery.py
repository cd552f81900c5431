"""State discovery compared with k-means, and label error ranking compared with cleanlab."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

from benchmarks.common import COLLECTION_NAMES, flip_labels, load_embedded, print_table
from gfdl import discover_states
from gfdl.analysis.cross_validation import make_folds
from gfdl.datasets.collection import Collection
from gfdl.model.baselines import make_normalized_pipeline
from gfdl.runs import training
from gfdl.runs.run import TrainingSettings


def score_clusterings(photos: Collection, X: np.ndarray, seed: int) -> dict[str, float]:
    """Return each method's adjusted Rand index on `X`, against the states of `photos`."""
    objects = photos.table.object
    state_count = len(photos.states)
    normalized_features = pd.DataFrame(normalize(X))
    object_means = normalized_features.groupby(objects.fillna("")).transform("mean")
    k_means = KMeans(state_count, n_init=10, random_state=seed)
    single_state_objects = objects + "/" + photos.table.state
    labels_by_method = {
        "k-means, number given": k_means.fit_predict(normalized_features - object_means),
        "Ours, number given": discover_states(X, state_count, objects, seed),
        "Ours, number proposed": discover_states(X, None, objects, seed),
        "Ours, number given, no objects named": discover_states(X, state_count, None, seed),
        "The same, with an object for each object and state": discover_states(
            X, state_count, single_state_objects, seed
        ),
    }
    return {
        method_name: adjusted_rand_score(photos.table.state, labels)
        for method_name, labels in labels_by_method.items()
    }


def score_label_error_rankings(photos: Collection, X: np.ndarray, seed: int) -> dict[str, float]:
    """Flip k = 5% of the labels of `photos`, and return each method's precision at k in percent."""
    from cleanlab.rank import get_label_quality_scores

    noisy_states, flipped_rows = flip_labels(photos.table.state, seed)
    table = photos.table.assign(state=noisy_states)
    run = training.train_run(replace(photos, table=table), TrainingSettings(), X)

    class_indices, _ = pd.factorize(table.state, sort=True)
    regression = make_normalized_pipeline(LogisticRegression(alpha=0.1, max_iter=500))
    splits = make_folds(table).iterate_splits()
    probabilities = cross_val_predict(
        regression, X, class_indices, cv=splits, method="predict_proba"
    )
    rankings = {
        "Ours": np.argsort(-run.out_of_fold.label_error_scores),
        "cleanlab": np.argsort(get_label_quality_scores(class_indices, probabilities)),
    }
    return {
        method_name: 100 * np.isin(ranking[: len(flipped_rows)], flipped_rows).mean()
        for method_name, ranking in rankings.items()
    }


def main() -> None:
    """Print the tables of clustering scores and label error precision."""
    mean_scores = {}
    for name in COLLECTION_NAMES:
        photos, X = load_embedded(name)
        scores = [score_clusterings(photos, X, seed) for seed in range(5)]
        mean_scores[name] = pd.DataFrame(scores).mean()
    table = pd.DataFrame(mean_scores)
    print_table("Adjusted Rand index", table.assign(Mean=table.mean(axis=1)), digits=3)

    photos, X = load_embedded("cooking")
    precisions = [score_label_error_rankings(photos, X, seed) for seed in range(10)]
    summary = pd.DataFrame(precisions).agg(["mean", "min", "max"])
    print_table("Flipped among the top suspects, %", summary.T)


if __name__ == "__main__":
    main()
