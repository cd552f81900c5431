import csv
import io

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from gfdl import GFDL
from gfdl.analysis import projection
from gfdl.analysis.cross_validation import make_folds
from gfdl.analysis.evaluation import fit_fold_models, predict_out_of_fold
from gfdl.analysis.metrics import Report
from tests.factories import make_label_table, make_subspace_samples


def test_report_matches_scikit_learn():
    X, y, _ = make_subspace_samples(noise=1.5)
    X = X[25:]
    y = y[25:]
    table = make_label_table(y)
    folds = make_folds(table)
    method_predictions = predict_out_of_fold({"GF-DL": GFDL()}, X, table.state, folds)
    report = Report(method_predictions, table, folds)
    expected_predictions = cross_val_predict(GFDL(), X, y, cv=list(folds.iterate_splits()))
    accuracy, min_fold_accuracy, max_fold_accuracy = report.overall.loc["GF-DL"]
    assert accuracy == pytest.approx(100 * balanced_accuracy_score(y, expected_predictions))
    assert min_fold_accuracy < accuracy < max_fold_accuracy
    assert np.trace(report.confusion) == np.sum(expected_predictions == y)


def test_csv_has_no_formula_cells():
    table = make_label_table(["=1+1", "@x"] * 4)
    report = Report({"GF-DL": table.state.to_numpy(str)}, table, make_folds(table))
    cells = [cell for row in csv.reader(io.StringIO(report.as_csv())) for cell in row]
    assert "state: =1+1" in cells
    assert not any(cell[0] in "=+-@" for cell in cells)


@pytest.mark.parametrize(
    ("is_shuffled", "min_accuracy", "max_accuracy"), [(False, 0.9, 1), (True, 0, 0.45)]
)
def test_out_of_fold_score_map_separates_true_labels_but_not_shuffled_labels(
    is_shuffled, min_accuracy, max_accuracy
):
    """The models can memorize shuffled labels, so leakage would separate those too."""
    X, y, _ = make_subspace_samples(n_each=60, n_features=300)
    if is_shuffled:
        y = np.random.default_rng(0).permutation(y)
    table = make_label_table(y)
    scores = np.empty((len(X), len(set(y))))
    for model, test_rows in fit_fold_models(GFDL(), X, table.state, make_folds(table)):
        scores[test_rows] = model.transform(X[test_rows])
    coordinates = projection.compute_tsne(projection.center_scores(scores))
    knn_accuracy = cross_val_score(KNeighborsClassifier(), coordinates, y).mean()
    assert min_accuracy <= knn_accuracy <= max_accuracy


def test_tsne_maps_identical_points_to_the_origin():
    assert (projection.compute_tsne(np.ones((6, 3))) == 0).all()


@pytest.mark.parametrize(("n_objects", "expects_warning"), [(4, True), (40, False)])
def test_chance_warning_counts_objects_as_sampling_units(n_objects, expects_warning):
    objects = np.arange(200) % n_objects
    states = np.array(["raw", "ripe"])[objects % 2]
    table = make_label_table(states, objects.astype(str))
    report = Report({"GF-DL": states}, table, make_folds(table))
    assert report.accuracy == 100
    assert bool(report.warning) == expects_warning
