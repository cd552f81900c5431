"""Edits of a project's labels and sources, with their persistence and undo."""

import copy
import os
import random
import shutil
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest

from gfdl import UserError
from gfdl.datasets.edits import Edits
from gfdl.features.backbones import PRECOMPUTED
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import sources, tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.project import Project
from gfdl.workspace.repository import get_local_repository, open_sample
from tests.factories import make_files_with_features, make_noise_photo, write_directory, write_zip

PHOTO_PATHS = [
    f"{object_name}/{state}/{index}.jpg"
    for object_name in ("fig", "pear")
    for state in ("raw", "ripe", "old")
    for index in range(2)
]
SOURCE_CHANGES = {
    "delete": lambda directory: (directory / PHOTO_PATHS[0]).unlink(),
    "overwrite": lambda directory: (directory / PHOTO_PATHS[0]).write_bytes(make_noise_photo("x")),
    "move": lambda directory: (directory / PHOTO_PATHS[0]).rename(directory / "fig/old/9.jpg"),
    "add": lambda directory: write_directory(directory, ["fig/raw/9.jpg"]),
    "replace_features": lambda directory: np.savez(
        directory / "features.npz", path=PHOTO_PATHS, features=np.eye(12)
    ),
}


@pytest.fixture
def source_directory(tmp_path):
    return write_directory(tmp_path / "fruit", make_files_with_features(PHOTO_PATHS))


@pytest.fixture
def project(source_directory):
    project = ingest_path(get_local_repository(), source_directory)
    tasks.train_project(project, TrainingSettings(PRECOMPUTED))
    return project


def load_snapshot(project):
    """Return the snapshot of `project` as a new process would load it from disk."""
    return Project(project.directory).snapshot


def count_saved_states(project):
    return load_snapshot(project).photos.table.state.value_counts().to_dict()


def rename_states(project, names):
    project.edit("rename", partial(Edits.rename_states, names=names))


def relabel_photos(project, ids, state):
    project.edit("relabel", partial(Edits.relabel, ids=ids, states=state))


def exclude_photos(project, ids):
    project.edit("exclude", partial(Edits.exclude, ids=ids))


def test_edits_and_undo_history_persist_across_restarts(project):
    rename_states(project, {"old": " RIPE"})
    assert count_saved_states(project) == {"ripe": 8, "raw": 4}
    assert project.snapshot.is_outdated
    exclude_photos(project, project.snapshot.photos.ids[:3])
    assert count_saved_states(project) == {"ripe": 6, "raw": 3}

    for _ in range(2):
        project = Project(project.directory)
        project.undo()
    assert count_saved_states(project) == {"raw": 4, "ripe": 4, "old": 4}
    assert not project.snapshot.is_outdated


def test_a_state_keeps_its_color_through_renames_merges_and_new_states(project):
    original_palette = project.palette
    rename_states(project, {"raw": "zesty", "old": "ripe"})
    relabel_photos(project, project.snapshot.photos.ids[:1], "aged")
    palette = Project(project.directory).palette
    assert palette["zesty"] == original_palette["raw"]
    assert palette["ripe"] == original_palette["ripe"]
    assert len({palette[state] for state in project.snapshot.photos.states}) == 3


def test_results_keep_their_training_labels(project):
    exclude_photos(project, project.snapshot.photos.select_by_name("state", ["old"]).ids)
    relabel_photos(project, project.snapshot.photos.ids[:1], "")
    tasks.train_project(project, TrainingSettings(PRECOMPUTED))
    project.edit("reset", Edits.reset)

    snapshot = load_snapshot(project)
    assert snapshot.photos.summarize() == "12 photos of 2 objects in 3 states"
    expected_summary = "8 photos of 2 objects in 2 states, 1 of them unlabelled"
    assert snapshot.results.photos.summarize() == expected_summary
    assert snapshot.results.run.report.confusion.to_numpy().sum() == 7


def test_added_photos_follow_earlier_renames_and_are_deduplicated(project):
    rename_states(project, {"old": "dried"})
    write_upload = partial(write_zip, files=["fig/old/0.jpg", "fig/old/9.jpg", "kiwi/Ripe/0.jpg"])
    sources.add_upload(project, write_upload)
    assert count_saved_states(project) == {"raw": 4, "ripe": 5, "dried": 5}
    assert "already" in project.snapshot.photos.skipped.reason[0]
    assert load_snapshot(project).photos.image(13).size == (24, 16)

    with pytest.raises(UserError, match="already"):
        sources.add_upload(project, write_upload)
    assert len(list(project.directory.glob("*.zip"))) == 1


def test_a_moved_source_reloads_with_its_results(project, source_directory, tmp_path):
    moved_directory = shutil.move(source_directory, tmp_path / "moved")
    assert project.find_stale_source() == (0, "moved")
    unrelated_directory = write_directory(tmp_path / "other", ["x/a/1.jpg", "x/b/1.jpg"])
    with pytest.raises(UserError, match="Check the path"):
        sources.reload_source(project, 0, unrelated_directory)

    sources.reload_source(project, 0, moved_directory)
    assert project.snapshot.results
    assert not project.snapshot.is_outdated
    assert not project.find_stale_source()
    assert ingest_path(get_local_repository(), moved_directory) is project


@pytest.mark.parametrize("change_name", SOURCE_CHANGES)
def test_a_changed_source_keeps_edits_and_outdates_results(project, source_directory, change_name):
    relabel_photos(project, project.snapshot.photos.ids[-2:], "odd")
    tasks.train_project(project)
    SOURCE_CHANGES[change_name](source_directory)
    assert Project(project.directory).find_stale_source() == (0, "changed")

    sources.reload_source(project, 0)
    assert load_snapshot(project).is_outdated
    assert count_saved_states(project)["odd"] == 2
    project.undo()
    assert not load_snapshot(project).is_outdated


def test_removing_a_deleted_source_keeps_the_other_sources(project, source_directory):
    sources.add_upload(project, partial(write_zip, files=["raw/a.jpg", "ripe/b.jpg"]))
    shutil.rmtree(source_directory)
    sources.remove_source(project, 0)

    reopened = Project(project.directory)
    assert count_saved_states(project) == {"raw": 1, "ripe": 1}
    assert reopened.snapshot.photos.image(1)
    assert not reopened.find_stale_source()
    assert reopened.snapshot.is_outdated


def test_a_changed_modification_time_does_not_outdate_results(project, source_directory):
    os.utime(source_directory / PHOTO_PATHS[0], (0, 0))
    sources.reload_source(project, 0)
    assert not load_snapshot(project).is_outdated
    assert not project.find_stale_source()


def test_a_typed_state_name_overrides_an_earlier_rename(project):
    rename_states(project, {"old": "red"})
    sources.add_upload(project, partial(write_zip, files=["old/9.jpg"]), as_typed=True)
    assert count_saved_states(project) == {"raw": 4, "ripe": 4, "red": 4, "old": 1}


@pytest.mark.parametrize(
    ("initial_paths", "added_path", "expected_counts"),
    [
        (["monday/1.jpg", "monday/2.jpg"], "tuesday/1.jpg", {"cut": 1}),
        (["apple/raw/1.jpg", "apple/ripe/1.jpg"], "pear/ripe/1.jpg", {"cut": 1, "ripe": 2}),
    ],
)
def test_a_new_subdirectory_does_not_change_the_load_options(
    tmp_path, initial_paths, added_path, expected_counts
):
    write_directory(tmp_path, initial_paths)
    project = ingest_path(get_local_repository(), tmp_path)
    relabel_photos(project, [0], "cut")
    write_directory(tmp_path, [added_path])
    sources.reload_source(project, 0, tmp_path)
    assert count_saved_states(project) == expected_counts


def test_a_reload_during_training_loses_neither_change(project, source_directory):
    photo_path = source_directory / PHOTO_PATHS[0]

    def delete_photo_and_reload(objective):
        if photo_path.exists():
            photo_path.unlink()
            sources.reload_source(Project(project.directory), 0)

    tasks.train_project(project, on_iteration=delete_photo_and_reload)
    reopened = Project(project.directory)
    assert reopened.run_number == 2
    assert reopened.snapshot.is_outdated
    assert len(reopened.snapshot.photos.table) == 11


def test_relabeled_photos_follow_a_renamed_state_directory(tmp_path):
    write_directory(tmp_path, ["raw/1.jpg", "raw/2.jpg", "ripe/1.jpg"])
    project = ingest_path(get_local_repository(), tmp_path)
    relabel_photos(project, [0], "ripe")
    (tmp_path / "ripe").rename(tmp_path / "red")
    (tmp_path / "raw").rename(tmp_path / "green")
    sources.reload_source(project, 0)
    assert count_saved_states(project) == {"red": 2, "green": 1}


def test_the_sample_is_read_only():
    with pytest.raises(UserError, match="read-only"):
        rename_states(open_sample(), {"ripe": "red"})


@dataclass
class ReferenceModel:
    """The expected labels of a project. The keys are file names, which are unique."""

    source_states: dict
    uploaded_states: dict = field(default_factory=dict)
    edited_states: dict = field(default_factory=dict)
    excluded_names: set = field(default_factory=set)

    def compute_visible_states(self):
        raw_states = self.source_states | self.uploaded_states
        return {
            name: self.edited_states.get(name, state)
            for name, state in raw_states.items()
            if name not in self.excluded_names
        }


def read_directory_states(directory):
    return {path.name: path.parent.name for path in directory.glob("[!.]*/*.jpg")}


def apply_random_file_change(directory, rng, step_index):
    """Append metadata to a photo, move one, add one, or hide or restore the subdirectory "c"."""
    path = rng.choice(sorted(directory.glob("[ab]/*.jpg")))
    change = rng.choice(["append", "move", "add", "toggle"])
    if change == "append":
        path.write_bytes(path.read_bytes() + b"a tag")
    elif change == "move":
        path.rename(directory / rng.choice("ab") / path.name)
    elif change == "add":
        write_directory(directory, [f"a/new{step_index}.jpg"])
    elif (directory / "c").exists():
        (directory / "c").rename(directory / ".c")
    else:
        (directory / ".c").rename(directory / "c")


@pytest.mark.parametrize("seed", range(6))
def test_random_operations_agree_with_a_reference_model(tmp_path, seed):
    rng = random.Random(seed)
    paths = [f"{state}/{state}{index}.jpg" for state in "abc" for index in range(3)]
    directory = write_directory(tmp_path / "photos", paths)
    project = ingest_path(get_local_repository(), directory)
    model = ReferenceModel(read_directory_states(directory))
    undo_stack = []
    for step_index in range(40):
        previous_model = copy.deepcopy(model)
        action = rng.choice(["relabel", "exclude", "upload", "reload", "reload", "undo", "restart"])
        photos = project.snapshot.photos
        row = rng.randrange(len(photos.table))
        file_name = photos.table.path[row].split("/")[-1]
        if action == "relabel":
            state = rng.choice("abxy")
            model.edited_states[file_name] = state
            relabel_photos(project, photos.ids[[row]], state)
        elif action == "exclude" and len(photos.table) > 6:
            model.excluded_names.add(file_name)
            exclude_photos(project, photos.ids[[row]])
        elif action == "upload":
            model.uploaded_states[f"up{step_index}.jpg"] = "a"
            sources.add_upload(project, partial(write_zip, files=[f"a/up{step_index}.jpg"]))
        elif action == "reload":
            apply_random_file_change(directory, rng, step_index)
            model.source_states = read_directory_states(directory)
            sources.reload_source(project, 0)
        elif (
            action == "undo" and undo_stack and undo_stack[-1].source_states == model.source_states
        ):
            model = undo_stack.pop()
            project.undo()
        else:
            project = Project(project.directory)
            continue
        if action != "undo":
            undo_stack.append(previous_model)

        table = project.snapshot.photos.table
        file_names = table.path.str.split("/").str[-1]
        assert dict(zip(file_names, table.state, strict=True)) == model.compute_visible_states()
