from concurrent.futures import ThreadPoolExecutor
from functools import partial

from gfdl.datasets.edits import Edits
from gfdl.workspace.snapshot import ProjectSnapshot


def assert_consistent(snapshot):
    """Check the fields of a snapshot of the trained sample against its excluded ids."""
    excluded_ids = set(snapshot.edits.excluded_ids)
    provenance = snapshot.edited_collection.provenance
    assert set(provenance.index[provenance.is_excluded]) == excluded_ids
    assert set(snapshot.photos.ids) == set(snapshot.raw_collection.ids) - excluded_ids
    assert snapshot.is_outdated == bool(excluded_ids)


def test_a_snapshot_stays_consistent_while_another_thread_edits(project, monkeypatch):
    initial_snapshot = project.snapshot
    photo_ids = initial_snapshot.photos.ids[:5]
    observed_snapshots = []

    def read_snapshot():
        snapshot = project.snapshot
        assert_consistent(snapshot)
        observed_snapshots.append(snapshot)

    def add_concurrent_reads(function):
        """Return `function`, with a read from the reader thread before and after each call."""

        def call_between_reads(*arguments, **options):
            reader.submit(read_snapshot).result(timeout=60)
            result = function(*arguments, **options)
            reader.submit(read_snapshot).result(timeout=60)
            return result

        return call_between_reads

    # The reads happen inside each edit, so the test does not depend on thread scheduling.
    with ThreadPoolExecutor(max_workers=1) as reader, monkeypatch.context() as patch:
        patch.setattr(project.storage, "save_step", add_concurrent_reads(project.storage.save_step))
        patch.setattr(ProjectSnapshot, "build", add_concurrent_reads(ProjectSnapshot.build))
        for photo_id in photo_ids:
            project.edit("exclude", partial(Edits.exclude, ids=[photo_id]))
    read_snapshot()

    for snapshot in observed_snapshots:
        assert_consistent(snapshot)
    photo_counts = {len(snapshot.photos.table) for snapshot in observed_snapshots}
    assert photo_counts == set(range(395, 401))
    assert len(initial_snapshot.photos.table) == 400
