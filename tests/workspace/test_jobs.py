import threading

import numpy as np
from numpy.testing import assert_array_equal

from gfdl import GFDL
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import tasks
from gfdl.workspace.jobs import Job, JobQueue
from gfdl.workspace.project import Project

SETTINGS = TrainingSettings("dinov2", GFDL(n_atoms=2))


def assert_stored_predictions(project, expected_predictions):
    reopened = Project(project.directory)
    assert_array_equal(reopened.snapshot.results.run.predictions, expected_predictions)
    assert not list(project.directory.glob(".*"))


def test_queued_jobs_run_in_order_and_a_waiting_job_can_be_cancelled():
    queue = JobQueue()
    release_event = threading.Event()
    completed_names = []

    def run_until_released(job):
        release_event.wait()
        completed_names.append("first")

    first = Job(run_until_released, queue)
    second = Job(lambda job: completed_names.append("second"), queue)
    third = Job(lambda job: completed_names.append("third"), queue)
    for job in (first, second, third):
        job.start()
    second.cancel()
    second.join()
    assert third.is_alive()
    assert not completed_names

    release_event.set()
    first.join()
    third.join()
    assert completed_names == ["first", "third"]


def test_a_cancelled_training_keeps_the_previous_results(project):
    expected_predictions = project.snapshot.results.run.predictions

    def cancel_and_train(job):
        job.cancel()
        tasks.train_project(project, SETTINGS, job.report)

    project.worker.start(cancel_and_train).join()
    assert project.worker.job.error is None
    assert_stored_predictions(project, expected_predictions)


def test_a_failed_training_keeps_the_previous_results(project, monkeypatch):
    expected_predictions = project.snapshot.results.run.predictions

    def fail_after_partial_write(path, **_):
        path.write_bytes(b"half")
        raise OSError("No space left")

    monkeypatch.setattr(np, "savez", fail_after_partial_write)
    project.worker.start(lambda job: tasks.train_project(project, SETTINGS)).join()
    assert isinstance(project.worker.job.error, OSError)
    assert_stored_predictions(project, expected_predictions)
