"""The projects and exports that each release saved load completely, with their stored results."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gfdl
from gfdl.workspace.project import Project


@pytest.fixture
def releases_directory(data):
    return data.parent / "releases"


def open_saved_project(archive_path, home):
    with zipfile.ZipFile(archive_path) as archive:
        archive.extractall(home)
    project_id = (home / "last-opened").read_text()
    return Project(home / "projects" / project_id)


def load_archived_arrays(archive_path, entry_name):
    with zipfile.ZipFile(archive_path) as archive:
        return np.load(io.BytesIO(archive.read(entry_name)))


def assert_has_stored_results(table, stored):
    is_tested = stored["fold"] >= 0
    assert is_tested.any()
    assert_array_equal(table.predicted[is_tested], stored["predicted"][0][is_tested])


def test_a_format_2_project_keeps_its_photos_predictions_and_maps(releases_directory, home):
    archive_path = releases_directory / "0.2.0" / "home-format-2.zip"
    project = open_saved_project(archive_path, home)
    stored = load_archived_arrays(archive_path, f"projects/{project.id}/training.npz")
    assert project.name == "Kept bananas"
    assert len(project.snapshot.photos.table) == 27
    assert not project.storage.load_errors
    assert project.snapshot.photos.image(26)
    assert_has_stored_results(project.snapshot.results.run.table, stored)
    assert_array_equal(project.snapshot.results.maps.coordinates.gfdl, stored["gfdl_map"])


def test_a_format_3_project_keeps_its_edits_runs_and_undo_history(releases_directory, home):
    project = open_saved_project(releases_directory / "0.3.0" / "home-format-3.zip", home)
    assert project.name == "Bananas"
    assert len(project.snapshot.photos.table) == 38
    assert "gefleckt" in project.snapshot.photos.states
    assert not project.storage.load_errors
    for run_number in (1, 2):
        project.select_run(run_number)
        stored = np.load(project.directory / f"run-{run_number}.npz")
        assert_has_stored_results(project.snapshot.results.run.table, stored)
        assert_array_equal(project.snapshot.results.run.out_of_fold.scores, stored["fits"])
    project.undo()
    project.undo()
    assert len(project.snapshot.photos.table) == 40
    assert "very ripe" in project.snapshot.photos.states


def test_a_format_3_project_keeps_its_storage_keys_when_saved(releases_directory, home):
    project = open_saved_project(releases_directory / "0.3.0" / "home-format-3.zip", home)

    def read_keys():
        step = project.storage.manifest["steps"][-1]
        edits = json.loads((project.directory / step["edits"]).read_bytes())
        photos = json.loads((project.directory / step["photos"]).read_bytes())
        (source,) = photos["sources"]
        arrays = np.load(project.directory / f"run-{project.run_number}.npz")
        return [set(stored) for stored in (edits, source, source["reading"], arrays)]

    expected_keys = read_keys()
    snapshot = project.snapshot
    project.storage.save_step("save again", snapshot.raw_collection, snapshot.edits, n_photos=38)
    project.save_run(snapshot.results)
    for expected, actual in zip(expected_keys, read_keys(), strict=True):
        assert expected <= actual


@pytest.mark.parametrize(
    ("path", "entry_name"),
    [("0.2.0/export-1.gfdl", "training.npz"), ("0.3.0/export-2.gfdl", "run.npz")],
)
def test_an_export_keeps_its_photos_and_predictions(releases_directory, path, entry_name):
    run = gfdl.open_run(releases_directory / path)
    stored = load_archived_arrays(releases_directory / path, f".gfdl/{entry_name}")
    assert_has_stored_results(run.table, stored)
    assert run.photos.image(len(run.table) - 1)
    assert "GF-DL" in run.methods


def test_an_export_of_0_3_0_predicts_as_that_release_did(releases_directory, data):
    expected = pd.read_csv(releases_directory / "0.3.0" / "predictions.csv")
    photos = gfdl.load_collection(data / "bananas")
    photos = photos.take(photos.table.path.isin(expected.path))
    run = gfdl.open_run(releases_directory / "0.3.0" / "export-2.gfdl")
    actual = run.predict(photos)
    assert list(actual.predicted) == list(expected.predicted)
    assert_allclose(actual.progress, expected.progress, atol=0.05)  # Precision varies by processor.
