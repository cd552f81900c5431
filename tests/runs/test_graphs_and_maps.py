"""The graphs, maps and probabilities of runs on the sample's features."""

import io
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from gfdl.runs.result_files import encode_graphml
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings
from gfdl.runs.serialization import load_run, save_run
from gfdl.runs.training import train_run
from gfdl.workspace.repository import open_sample

ROWS = np.arange(0, 400, 2)
NEW_ROWS = np.arange(1, 400, 10)


@pytest.fixture(scope="module")
def sample():
    return open_sample().snapshot.results


def train_relabeled(sample, relabel):
    """Return the results on ROWS of `sample`, whose states are replaced by `relabel(states)`."""
    photos = sample.photos.take(ROWS)
    photos = replace(photos, table=photos.table.assign(state=relabel(photos.table.state)))
    return RunResults(train_run(photos, TrainingSettings(), sample.run.features[ROWS]))


@pytest.fixture(scope="module")
def partly_labeled(sample):
    is_labeled = np.random.default_rng(0).random(len(ROWS)) < 0.6
    return train_relabeled(sample, lambda states: states.where(is_labeled))


def measure_unlabeled_separation(results):
    """Return the ROC AUC with which 10 neighbors on the GF-DL map detect unlabeled photos."""
    coordinates = results.maps.coordinates.gfdl
    is_unlabeled = results.run.class_indices < 0
    neighbor_rows = np.argsort(cdist(coordinates, coordinates), axis=1)[:, 1:11]
    return roc_auc_score(is_unlabeled, is_unlabeled[neighbor_rows].mean(axis=1))


def test_the_links_of_the_ripening_chain_are_significant_and_supported(sample):
    tree = sample.graphs.get_graph(None)
    for link in nx.utils.pairwise(["unripe", "ripe", "overripe", "rotten"]):
        assert tree.edges[link]["significant"]
        assert tree.edges[link]["support"] > 0.85
    exported = nx.read_graphml(io.BytesIO(encode_graphml(sample.run)))
    assert exported.edges["unripe", "ripe"]["significant"]


def test_links_of_shuffled_labels_have_no_support_in_any_graph(sample):
    results = train_relabeled(sample, np.random.default_rng(0).permutation)
    graphs = [results.graphs.get_graph(neighbor_count) for neighbor_count in (1, 2, 3, None)]
    graphs.append(nx.read_graphml(io.BytesIO(encode_graphml(results.run))))
    for graph in graphs:
        assert graph.edges
        for *_, attributes in graph.edges(data=True):
            assert not attributes["significant"]
            assert "support" not in attributes


def test_unlabeled_photos_of_known_states_mix_with_labeled_ones(partly_labeled):
    assert measure_unlabeled_separation(partly_labeled) < 0.62


def test_unlabeled_photos_of_a_new_state_stand_apart(sample):
    results = train_relabeled(sample, lambda states: states.where(states != "rotten"))
    assert measure_unlabeled_separation(results) > 0.9


def test_new_photos_land_among_photos_of_their_state(sample, partly_labeled):
    maps = partly_labeled.maps
    points = [maps.locate(features)[1] for features in sample.run.features[NEW_ROWS]]
    nearest_rows = ROWS[cdist(points, maps.coordinates.gfdl).argmin(axis=1)]
    states = sample.photos.table.state.to_numpy()
    assert np.mean(states[nearest_rows] == states[NEW_ROWS]) > 0.85


def test_the_model_has_the_calibrated_probabilities_also_after_loading(sample, partly_labeled):
    file = io.BytesIO()
    save_run(file, partly_labeled)
    file.seek(0)
    loaded = load_run(file, partly_labeled.photos)
    X = sample.run.features[NEW_ROWS]
    for predictor in (partly_labeled.predictor, loaded.predictor):
        table = predictor.score(sample.photos.table.iloc[NEW_ROWS], X)
        expected = table[[f"p_{state}" for state in predictor.classes]].to_numpy()
        assert predictor.estimator.predict_proba(X) == pytest.approx(expected, abs=1e-5)

    refitted = loaded.predictor.estimator.fit(X, sample.photos.table.state.iloc[NEW_ROWS])
    assert refitted.inverse_temperature_ is None


def test_links_resample_the_independent_units_of_the_run(sample):
    one_group_per_state = replace(sample.run, groups=sample.run.class_indices)
    tree = RunResults(one_group_per_state).graphs.get_graph(None)
    assert not any(nx.get_edge_attributes(tree, "significant").values())
