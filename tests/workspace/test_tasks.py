import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from gfdl.runs.run import TrainingSettings
from gfdl.workspace import tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.project import Project
from gfdl.workspace.repository import get_local_repository
from tests.factories import make_files_with_features, make_sample_files, write_directory


@pytest.mark.parametrize("photo_counts", [{"unripe": 2, "rotten": 2}, {"unripe": 3, "rotten": 12}])
def test_a_tiny_collection_gives_all_scores_and_finite_maps(tmp_path, photo_counts):
    write_directory(tmp_path, make_sample_files(photo_counts))
    project = ingest_path(get_local_repository(), tmp_path)
    tasks.train_project(project, TrainingSettings("resnet18"))
    tasks.add_baselines(project)
    results = project.snapshot.results
    assert len(results.run.report.overall) == 6
    assert np.isfinite(results.maps.coordinates.raw).all()
    assert np.isfinite(results.maps.coordinates.gfdl).all()


def test_a_cancelled_first_training_leaves_a_dated_collection_unlabeled(tmp_path):
    paths = [f"photos/2024-05-{day:02}.jpg" for day in range(1, 25)]
    write_directory(tmp_path, make_files_with_features(paths))
    project = ingest_path(get_local_repository(), tmp_path)
    expected_table = project.snapshot.photos.table.copy()
    assert project.snapshot.photos.has_time
    assert expected_table.state.isna().all()

    def train_and_cancel_after_first_iteration(job):
        tasks.train_project(project, progress=job.report, on_iteration=lambda _: job.cancel())

    job = project.worker.start(train_and_cancel_after_first_iteration)
    job.join()
    assert job.is_cancelled
    assert job.error is None
    assert project.undo_title is None
    for snapshot in (project.snapshot, Project(project.directory).snapshot):
        assert_frame_equal(snapshot.photos.table, expected_table)
        assert snapshot.results is None

    tasks.train_project(project)  # Positive control: a completed training saves the stages.
    assert project.snapshot.photos.table.state.notna().all()
