import io

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from gfdl import GFDL, grassmann
from gfdl.analysis import label_errors, projection
from gfdl.analysis.cross_validation import make_folds
from gfdl.animation.external_photo import ExternalPhoto
from gfdl.datasets.edits import Edits
from gfdl.runs import result_files
from gfdl.ui.panels.learn import figures
from gfdl.ui.payloads.graph import build_graph_payload, build_object_graph_payload
from gfdl.ui.payloads.map import locate_external_photo
from gfdl.ui.payloads.photo_card import build_card_payload
from gfdl.workspace.ingestion import ingest_upload
from gfdl.workspace.repository import get_local_repository, open_sample
from tests.factories import make_label_table, make_subspace_samples


@pytest.fixture
def results():
    return open_sample().snapshot.results


def find_nearest_pairs(predictor, neighbor_count):
    """Return the unordered pairs of each state and its `neighbor_count` most similar states."""
    similarity = predictor.estimator.similarity_.copy()
    np.fill_diagonal(similarity, -np.inf)
    return {
        frozenset([state, predictor.classes[neighbor_index]])
        for state, similarities in zip(predictor.classes, similarity, strict=True)
        for neighbor_index in np.argsort(-similarities)[:neighbor_count]
    }


def test_graph_layout_follows_geodesic_distances(results):
    nodes = build_graph_payload(results, 1)["nodes"]
    coordinates = {node["state"]: node["coordinates"] for node in nodes}
    layout_distances = pdist([coordinates[state] for state in results.predictor.classes])
    distance_matrix = grassmann.compute_distance_matrix(results.predictor.estimator.subspaces_)
    assert spearmanr(layout_distances, squareform(distance_matrix)).statistic > 0.7


@pytest.mark.parametrize("neighbor_count", [1, 2, None])
def test_every_graph_contains_the_nearest_neighbor_edges(results, neighbor_count):
    edges = build_graph_payload(results, neighbor_count)["edges"]
    pairs = {frozenset([edge["source"], edge["target"]]) for edge in edges}
    assert pairs >= find_nearest_pairs(results.predictor, 1)
    if neighbor_count is None:
        assert len(pairs) == len(results.predictor.classes) - 1
    else:
        assert pairs == find_nearest_pairs(results.predictor, neighbor_count)
    assert build_object_graph_payload(results, neighbor_count, "apple 1")["edges"]


def test_only_significant_edges_show_their_support(results):
    edges = build_graph_payload(results, 3)["edges"]
    assert {edge["isSignificant"] for edge in edges} == {True, False}
    for edge in edges:
        assert (edge["support"] is not None) == edge["isSignificant"]


def test_knn_accuracy_rewards_state_clusters_and_not_object_clusters():
    objects = np.arange(240) // 10
    table = make_label_table(np.array(["raw", "ripe"])[objects // 4 % 2], objects)
    folds = make_folds(table)
    coordinates = np.random.default_rng(0).normal(size=(24, 2))[objects]
    assert projection.compute_knn_accuracy(coordinates, table.state, folds) < 70
    coordinates[:, 0] += 20 * (table.state == "raw")
    assert projection.compute_knn_accuracy(coordinates, table.state, folds) == 100


def test_external_photo_is_located_near_its_duplicate(results):
    for row in range(0, 400, 20):
        photo = ExternalPhoto("new.jpg", results.photos.image(row), results.run.features[row])
        raw_coordinates, _ = locate_external_photo(results, photo)["coordinates"]
        assert np.linalg.norm(raw_coordinates - results.maps.coordinates.raw[row]) < 0.1


def test_unfamiliar_photo_on_the_map_keeps_its_prediction(results):
    features = np.random.default_rng(0).normal(size=results.run.features.shape[1])
    photo = ExternalPhoto("noise.jpg", results.photos.image(0), features)
    prediction = locate_external_photo(results, photo)["prediction"]
    assert prediction["isOod"]
    assert prediction["state"] == results.predictor.estimator.predict([features])[0]
    assert dict(prediction["probabilities"])[prediction["state"]] == prediction["confidence"]
    assert np.isfinite(prediction["progress"])


def test_card_explains_a_prediction_with_other_photos(results):
    row = results.rankings.rank_typical("sliced")[0]
    card = build_card_payload(results, row)
    assert card["predictedState"] == "sliced"
    assert card["stateScores"][0]["state"] == "sliced"
    assert card["neighbors"][0]["state"] == "sliced"
    atom_photos = [photo for atom in card["atoms"] for photo in atom["topPhotos"]]
    assert row not in [photo["row"] for photo in card["neighbors"] + atom_photos]
    assert sum(atom["fraction"] for atom in card["atoms"]) == pytest.approx(1, abs=0.01)


def test_outlier_is_flagged_regardless_of_unlabeled_samples():
    X, states, _ = make_subspace_samples()
    outlier = 5 * np.random.default_rng(5).normal(size=30)
    estimator = GFDL(n_atoms=4).fit(X[::2], states[::2])
    scores = estimator.transform([*X[1::2], outlier])
    class_indices = np.zeros(len(scores), int)
    is_outlier = label_errors.is_outlier(scores, class_indices)
    assert is_outlier[60]
    assert is_outlier.sum() < 10

    extended_scores = np.vstack([scores, scores[[60] * 99]])
    extended_indices = np.r_[class_indices, [-1] * 99]
    assert (label_errors.is_outlier(extended_scores, extended_indices)[:61] == is_outlier).all()


def test_unlabeled_samples_are_ranked_by_descending_uncertainty():
    probabilities = np.array([[0.9, 0.1], [0.5, 0.5], [0.4, 0.6], [0.8, 0.2]])
    class_indices = np.array([-1, 0, -1, -1])
    assert label_errors.rank_by_uncertainty(probabilities, class_indices).tolist() == [2, 3, 0]


def test_photo_archive_round_trips_labels(results):
    edits = Edits().rename_states({"unripe": "=unripe"})
    selection = edits.apply(results.photos.take([0, 50, 399]))
    archive = io.BytesIO()
    result_files.write_photo_archive(selection, results.run, archive)
    project = ingest_upload(
        get_local_repository(), "reloaded", lambda path: path.write_bytes(archive.getvalue())
    )
    label_columns = ["state", "object"]
    assert project.snapshot.photos.table[label_columns].equals(selection.table[label_columns])


def test_learn_figures_match_their_descriptions():
    paper_panel, improved_panel = figures.build_training_figure()["frames"][-1][-1]["panels"]
    assert "merged" in paper_panel["note"]
    assert "merged" not in improved_panel["note"]
    assert (np.diff(improved_panel["objectiveValues"]) <= 0).all()
    assert (np.diff(paper_panel["objectiveValues"]) > 0).any()
    geodesic_frames = figures.build_geodesic_figure()["frames"][0]
    assert all("100% of its" in frame["panels"][0]["note"] for frame in geodesic_frames)
