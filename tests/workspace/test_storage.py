from dataclasses import replace
from functools import partial

import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from gfdl import GFDL, UserError
from gfdl.datasets.edits import Edits
from gfdl.features.backbones import BACKBONES
from gfdl.io.cache import CACHE_FILE_NAME, open_cache
from gfdl.progress import map_in_threads
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.project import Project
from gfdl.workspace.repository import get_local_repository
from gfdl.workspace.storage import MAX_SAVED_RUNS
from tests.factories import make_files_with_features, write_directory


@pytest.mark.parametrize("variant", ["default", "paper"])
def test_a_reopened_project_has_the_same_results(project, variant):
    estimator = GFDL(variant=variant, n_atoms=6, reference="ripe")
    tasks.train_project(project, TrainingSettings("dinov2", estimator))
    expected = project.snapshot.results
    actual = Project(project.directory).snapshot.results
    assert actual.predictor.estimator.get_params() == expected.predictor.estimator.get_params()
    expected_scores = expected.predictor.score(expected.photos.table, expected.run.features)
    actual_scores = actual.predictor.score(expected.photos.table, expected.run.features)
    assert_frame_equal(actual_scores, expected_scores)
    assert_frame_equal(actual.run.table, expected.run.table)
    assert_allclose(actual.maps.coordinates.gfdl, expected.maps.coordinates.gfdl, atol=1e-6)
    assert actual.run.report.as_dict() == expected.run.report.as_dict()


def test_the_latest_runs_are_retained_and_selectable(tmp_path):
    paths = [f"{state}/{index}.jpg" for state in "ab" for index in range(6)]
    write_directory(tmp_path, make_files_with_features(paths))
    project = ingest_path(get_local_repository(), tmp_path)
    for n_atoms in range(1, MAX_SAVED_RUNS + 2):
        tasks.train_project(project, TrainingSettings(estimator=GFDL(n_atoms=n_atoms)))
    summaries = project.storage.load_run_summaries().values()
    assert [summary["options"]["n_atoms"] for summary in summaries] == [7, 6, 5, 4, 3, 2]

    project.select_run(3)
    reopened = Project(project.directory)
    assert tasks.get_last_settings(reopened).estimator.n_atoms == 3
    with pytest.raises(UserError, match="no longer kept"):
        project.select_run(1)


def test_a_run_with_an_unknown_feature_key_is_refused(project, monkeypatch):
    monkeypatch.setitem(BACKBONES, "dinov2", replace(BACKBONES["dinov2"], size=140))
    with pytest.raises(UserError, match="cannot make"):
        Project(project.directory)


@pytest.mark.parametrize(
    ("file_prefix", "expected_photo_count", "has_results"),
    [("project", 399, True), ("photos-", 400, False), ("edits-", 400, True), ("run-", 399, False)],
)
def test_a_corrupt_file_is_reported_and_the_other_files_and_projects_load(
    project, file_prefix, expected_photo_count, has_results
):
    repository = get_local_repository()
    other_project = repository.copy(project)
    project.edit("exclude", partial(Edits.exclude, ids=[0]))
    for path in project.directory.glob(f"{file_prefix}*"):
        path.write_bytes(path.read_bytes()[:40])

    reopened = Project(project.directory)
    assert reopened.storage.load_errors
    assert reopened.snapshot.photos.image(0)
    assert len(reopened.snapshot.photos.table) == expected_photo_count
    assert bool(reopened.snapshot.results) == has_results
    assert len(repository.list_projects()) == 3
    assert Project(other_project.directory).snapshot.results


def test_the_cache_survives_concurrent_creation_and_corruption(home):
    def write_and_count_entry(key_number):
        key = str(key_number)
        with open_cache("kind") as cache:
            cache.put({key: b"x"})
            return len(dict(cache.get([key])))

    entry_counts = map_in_threads(write_and_count_entry, range(16), threads=16)
    assert list(entry_counts) == [1] * 16
    (home / CACHE_FILE_NAME).write_bytes(b"not a database" * 99)
    assert write_and_count_entry(1) == 1
