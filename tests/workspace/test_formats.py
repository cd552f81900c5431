"""Projects in each storage format. The directories `format-N` were saved in format N."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import normalize

import gfdl
from gfdl.datasets.edits import Edits
from gfdl.features.backbones import BACKBONES, SELECTABLE_BACKBONES
from gfdl.features.embedding import embed_collection
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import tasks
from gfdl.workspace.manifest import MANIFEST_FILE_NAME, UPLOAD_FILE_NAME, load_manifest
from gfdl.workspace.project import Project


def copy_saved_project(format_number, parent_directory):
    saved_directory = Path(__file__).with_name(f"format-{format_number}")
    return shutil.copytree(saved_directory, parent_directory / "project")


def update_manifest(project_directory, **changes):
    manifest = load_manifest(project_directory) | changes
    (project_directory / MANIFEST_FILE_NAME).write_text(json.dumps(manifest))


def test_a_newer_format_is_refused(project):
    update_manifest(project.directory, format=99)
    with pytest.raises(gfdl.UserError, match="newer"):
        Project(project.directory)


@pytest.mark.parametrize("format_number", [1, 2])
def test_a_legacy_project_loads_completely_and_is_editable(format_number, tmp_path):
    project_directory = copy_saved_project(format_number, tmp_path)
    with np.load(project_directory / "training.npz") as arrays:
        stored = dict(arrays)
    project = Project(project_directory)
    snapshot = project.snapshot
    assert snapshot.photos.summarize() == "8 photos in 2 states"
    assert len(snapshot.photos.skipped) == 1
    assert snapshot.photos.image(7).size == (64, 64)
    assert not snapshot.is_outdated
    assert not project.find_stale_source()
    assert_array_equal(snapshot.results.run.table.predicted, stored["predicted"][0])
    assert_array_equal(snapshot.results.maps.coordinates.gfdl, stored["gfdl_map"])
    mean_progress = snapshot.results.run.table.groupby("state").progress.mean()
    assert mean_progress.max() - mean_progress.min() > 0.3

    project.edit("rename", partial(Edits.rename_states, names={"rotten": "mouldy"}))
    snapshot = Project(project_directory).snapshot
    results = snapshot.results
    assert snapshot.is_outdated
    assert snapshot.photos.states == ["unripe", "mouldy"]
    predictions = results.predictor.estimator.predict(results.run.features)
    assert list(predictions) == list(results.photos.table.state)
    assert results.predictor.end_states == ("unripe", "rotten")


@pytest.mark.parametrize("backbone", ["dinov2-centre", "resnet18-centre"])
def test_a_new_run_refuses_a_center_crop_backbone(project, backbone):
    expected_message = f"backbone must be one of .* got '{backbone}'"
    with pytest.raises(ValueError, match=expected_message):
        gfdl.train(project.snapshot.photos, backbone)
    with pytest.raises(ValueError, match=expected_message):
        tasks.train_project(project, TrainingSettings(backbone))


def test_a_format_1_project_predicts_with_its_center_crop_backbone(tmp_path):
    project = Project(copy_saved_project(1, tmp_path))
    photos = project.snapshot.photos
    results = project.snapshot.results
    backbone = results.predictor.backbone
    assert BACKBONES[backbone].has_center_crop
    assert tasks.get_last_settings(project).backbone in SELECTABLE_BACKBONES

    center = results.run.features.mean(axis=0)
    expected_directions = normalize(results.run.features - center)
    actual_directions = normalize(embed_collection(photos, backbone) - center)
    assert np.vecdot(actual_directions, expected_directions).min() > 0.99
    assert list(results.predictor.predict(photos).predicted) == list(photos.table.state)


def test_a_format_1_project_detects_a_changed_source_directory(tmp_path):
    project_directory = copy_saved_project(1, tmp_path)
    source_directory = tmp_path / "photos"
    shutil.unpack_archive(project_directory / UPLOAD_FILE_NAME, source_directory)
    update_manifest(project_directory, source=str(source_directory))
    (project_directory / "photos.json").touch()
    assert not Project(project_directory).find_stale_source()

    next(source_directory.rglob("*.jpg")).unlink()
    assert Project(project_directory).find_stale_source() == (0, "changed")


def test_a_format_3_project_loads_its_edits_run_and_undo_history(tmp_path):
    project = Project(copy_saved_project(3, tmp_path))
    assert project.snapshot.photos.states == ["unripe", "mouldy"]
    assert project.snapshot.edits.confirmed_ids == {0}
    assert project.snapshot.is_outdated
    assert not project.storage.load_errors
    assert project.snapshot.photos.image(7)

    project.undo()
    assert not project.snapshot.is_outdated
    assert project.snapshot.results.run.table.predicted.nunique() == 2
