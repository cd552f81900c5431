"""Saved data survives SIGKILL at random times, and write errors from a full disk."""

import multiprocessing
import random
import resource
import signal
import sys
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gfdl import GFDL
from gfdl.datasets.edits import Edits
from gfdl.features import extractor
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.project import Project
from gfdl.workspace.repository import ProjectRepository, get_local_repository
from tests.factories import write_directory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Needs fork and RLIMIT_FSIZE.")
PHOTO_PATHS = [f"{state}/{index}.jpg" for state in ("raw", "ripe") for index in range(40)]
FORK_CONTEXT = multiprocessing.get_context("fork")
SETTINGS = TrainingSettings("resnet18", GFDL(n_atoms=3))
KILL_COUNT = 20
POST_TRAINING_KILL_COUNT = 4  # The last kills wait until their process has saved a run.
TRAINING_TIMEOUT_SECONDS = 120


class FakeExtractor:
    """Replaces torch, which is not fork-safe. Appends one character per image to `log_path`."""

    batch_size = 2

    def __init__(self, log_path):
        self.log_path = log_path

    def __call__(self, images):
        time.sleep(0.03)
        features = np.array([np.ravel(image)[:20] for image in images], np.float32)
        with self.log_path.open("a") as log_file:
            log_file.write("." * len(features))
        return features


def train_and_edit_until_killed(home, source_directory, trained_event):
    project = ingest_path(ProjectRepository(home), source_directory)
    while True:
        tasks.train_project(project, SETTINGS)
        trained_event.set()
        for name in ("done", "ripe") * 5:
            new_names = {"ripe": name, "done": name}
            project.edit("rename", partial(Edits.rename_states, names=new_names))


@contextmanager
def limit_file_size(max_bytes):
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


def summarize_project(project):
    snapshot = project.snapshot
    return project.name, snapshot.photos.summarize(), snapshot.results.predictor.estimator.n_atoms


def test_repeated_kills_lose_no_saved_data(home, tmp_path, monkeypatch):
    source_directory = write_directory(tmp_path / "photos", PHOTO_PATHS)
    fake_extractor = FakeExtractor(tmp_path / "log")
    monkeypatch.setattr(extractor, "load_extractor", lambda backbone: fake_extractor)
    monkeypatch.setattr(extractor, "_THREAD_COUNT", 2)
    monkeypatch.setattr("gfdl.analysis.projection.compute_tsne", lambda points, **_: points[:, :2])
    rng = random.Random(0)
    has_results_after_kill = []
    for kill_index in range(KILL_COUNT):
        trained_event = FORK_CONTEXT.Event()
        arguments = (home, source_directory, trained_event)
        process = FORK_CONTEXT.Process(target=train_and_edit_until_killed, args=arguments)
        process.start()
        try:
            if kill_index >= KILL_COUNT - POST_TRAINING_KILL_COUNT:
                assert trained_event.wait(TRAINING_TIMEOUT_SECONDS)
            time.sleep(rng.uniform(0, 0.06 * (kill_index + 1)))
        finally:
            process.kill()
            process.join()
        assert process.exitcode == -signal.SIGKILL

        snapshots = [Project(directory).snapshot for directory in home.glob("projects/[!.]*")]
        for snapshot in snapshots:
            assert list(snapshot.photos.table.state.value_counts()) == [40, 40]
        has_results_after_kill.append(any(snapshot.results for snapshot in snapshots))

    assert not has_results_after_kill[0]
    assert all(has_results_after_kill[-POST_TRAINING_KILL_COUNT:])
    assert has_results_after_kill == sorted(has_results_after_kill)  # Never True, then False.

    project = ingest_path(get_local_repository(), source_directory)
    features = tasks.train_project(project, SETTINGS).run.features
    assert len(get_local_repository().list_projects()) == 2
    extraction_count = len(fake_extractor.log_path.read_text())
    assert extraction_count < 2 * len(PHOTO_PATHS)  # Only uncached batches are extracted again.
    images = map(project.snapshot.photos.image, range(len(PHOTO_PATHS)))
    assert_array_equal(features, fake_extractor(images))


def test_a_full_disk_leaves_the_project_unchanged(project):
    expected_summary = summarize_project(project)
    repository = get_local_repository()
    expected_message = r"too large|disk I/O"
    with limit_file_size(100):
        with pytest.raises(OSError, match=expected_message):
            project.edit("rename", partial(Edits.rename_states, names={"ripe": "red"}))
        with pytest.raises(OSError, match=expected_message):
            tasks.train_project(project, TrainingSettings("dinov2", GFDL(n_atoms=2)))
        with pytest.raises(OSError, match=expected_message):
            repository.copy(project)
    assert summarize_project(project) == expected_summary
    assert summarize_project(Project(project.directory)) == expected_summary
    assert not list(repository.root.glob("projects/**/.*"))
