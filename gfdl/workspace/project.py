"""One collection and what has been learned from it."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import replace
from pathlib import Path
from threading import RLock
from typing import Literal, NamedTuple

from gfdl.datasets import merging
from gfdl.datasets.collection import Collection
from gfdl.datasets.edits import Edits, assign_color_indices
from gfdl.errors import UserError
from gfdl.io import limits
from gfdl.io.filesystem import compute_fingerprint
from gfdl.runs.results import RunResults
from gfdl.text import normalize_name
from gfdl.workspace.jobs import TRAINING_QUEUE, Worker
from gfdl.workspace.preview import MapPreview
from gfdl.workspace.snapshot import ProjectSnapshot, select_visible_photos
from gfdl.workspace.storage import ProjectStorage

_MAX_NAME_LENGTH = 120
# The interval between two checks of the sources is a multiple of a check's duration, up to a cap
# that keeps a small directory responsive when the machine was merely busy.
_CHECK_INTERVAL_FACTOR = 100
_MAX_CHECK_SECONDS_PER_PHOTO = 0.01


class StaleSource(NamedTuple):
    """A source that differs from when it was read."""

    source_index: int
    reason: Literal["moved", "changed"]


class Project:
    """The project stored in `directory`. Long work runs on its `worker`.

    Each change is saved to `storage`, and then replaces `snapshot` in one assignment.
    """

    snapshot: ProjectSnapshot

    def __init__(self, directory: Path, is_read_only: bool = False) -> None:
        self.id = directory.name
        self.storage = ProjectStorage(directory, is_read_only)
        self.worker = Worker(TRAINING_QUEUE)
        self.preview: MapPreview | None = None
        self._lock = RLock()
        self._stale_source: StaleSource | None = None
        self._next_check_time = 0.0
        self._load()

    @property
    def directory(self) -> Path:
        return self.storage.directory

    @property
    def is_read_only(self) -> bool:
        return self.storage.is_read_only

    @property
    def name(self) -> str:
        return self.storage.manifest["name"]

    @property
    def note(self) -> str:
        return self.storage.manifest["note"]

    @property
    def run_number(self) -> int | None:
        return self.storage.manifest["run"]

    @property
    def version(self) -> str:
        """A fingerprint that changes whenever anything is saved."""
        return compute_fingerprint(self._signature)

    @property
    def palette(self) -> dict[str, int]:
        """The color index of every state that may be shown."""
        return self.snapshot.edited_collection.palette

    @property
    def undo_title(self) -> str | None:
        """The title of the step that `undo` would revert."""
        steps = self.storage.manifest["steps"]
        return steps[-1]["title"] if len(steps) > 1 else None

    @property
    def next_id(self) -> int:
        """The first photo id that has never been used."""
        max_id = int(self.snapshot.raw_collection.ids.max())
        return max(self.storage.manifest["next_id"], max_id + 1)

    def refresh(self) -> None:
        """Load what another process has saved."""
        if self._signature != self.storage.get_signature():
            with self._lock:
                if self._signature != self.storage.get_signature():
                    self._load()

    @contextmanager
    def lock_for_update(self) -> Iterator[ProjectSnapshot]:
        """Yield the latest snapshot, while no other thread or process can change the project."""
        self.storage.check_writable()
        with self._lock, self.storage.lock:
            self.refresh()
            yield self.snapshot

    def rename(self, name: str) -> None:
        """Save `name`, normalized. Raises UserError if it is blank."""
        if not normalize_name(name):
            raise UserError("Type a name for the collection.")
        with self.lock_for_update() as snapshot:
            self.storage.save_manifest(name=normalize_name(name)[:_MAX_NAME_LENGTH])
            self._publish(snapshot)

    def edit(self, title: str, change: Callable[[Edits], Edits]) -> None:
        """Apply `change` to the edits, as one step called `title` that can be undone."""
        with self.lock_for_update() as snapshot:
            self.commit_step(title, snapshot.raw_collection, change(snapshot.edits))

    def commit_step(
        self, title: str, raw_collection: Collection, edits: Edits, drop_count: int = 0
    ) -> None:
        """Save and publish a step, in place of the last `drop_count`. Needs `lock_for_update`."""
        previous = self.snapshot
        edited_collection = edits.apply(raw_collection)
        photos = select_visible_photos(edited_collection)
        if photos.table.empty:
            raise UserError("That would leave no photo. Delete the collection instead.")
        limits.check_state_count(len(photos.states))
        color_indices = assign_color_indices(previous.edited_collection, edited_collection)
        edits = replace(edits, color_indices=color_indices)

        has_same_photos = raw_collection is previous.raw_collection
        is_stored = has_same_photos and self.storage.is_current_and_intact
        unsaved_collection = None if is_stored else raw_collection
        self.storage.save_step(title, unsaved_collection, edits, len(photos.table), drop_count)

        results = previous.saved_results
        if not has_same_photos:
            self._next_check_time = 0.0
            results = results and results.rebind_photos(raw_collection)
        self._publish(ProjectSnapshot.build(raw_collection, edits, results))

    def undo(self) -> None:
        """Revert the last step, if there is one."""
        with self.lock_for_update() as snapshot:
            *steps, undone_step = self.storage.manifest["steps"]
            if not steps:
                return
            raw_collection, edits = self.storage.load_step(steps)
            if steps[-1]["photos"] == undone_step["photos"]:
                raw_collection = snapshot.raw_collection
            else:
                raw_collection = merging.retain_later_photos(
                    raw_collection, snapshot.raw_collection
                )
            self.commit_step(steps[-1]["title"], raw_collection, edits, drop_count=2)

    def find_stale_source(self) -> StaleSource | None:
        """Return a source that has moved or changed since it was read. Checks are rate-limited."""
        start_time = time.monotonic()
        if start_time < self._next_check_time:
            return self._stale_source
        raw_collection = self.snapshot.raw_collection
        self._stale_source = None
        for index, source in enumerate(raw_collection.sources):
            is_external = source.fingerprint and source.path.parent != self.directory
            try:
                if is_external and source.has_changed():
                    self._stale_source = StaleSource(index, "changed")
            except UserError:
                self._stale_source = StaleSource(
                    index, "changed" if source.path.exists() else "moved"
                )
        interval = _CHECK_INTERVAL_FACTOR * (time.monotonic() - start_time)
        max_interval = _MAX_CHECK_SECONDS_PER_PHOTO * len(raw_collection.table)
        self._next_check_time = start_time + min(interval, max_interval)
        return self._stale_source

    def save_run(self, results: RunResults, number: int | None = None) -> RunResults:
        """Save `results` as the current run: a new one, unless it replaces run `number`."""
        with self.lock_for_update() as snapshot:
            self.storage.save_run(results, number)
            return self._publish_results(results.rebind_photos(snapshot.raw_collection))

    def select_run(self, number: int) -> None:
        """Make the saved run `number` the current one."""
        with self.lock_for_update() as snapshot:
            if number not in self.storage.list_run_numbers():
                raise UserError(f"Run {number} is no longer kept.")
            results = self.storage.load_run(number, snapshot.raw_collection)
            self.storage.save_manifest(run=number)
            self._publish_results(results)

    def close(self) -> None:
        """Cancel the project's job, and close its files."""
        if job := self.worker.job:
            job.cancel()
            job.join()
        snapshot = self.snapshot
        run_sources = snapshot.results.photos.sources if snapshot.results else []
        for source in [*snapshot.raw_collection.sources, *run_sources]:
            source.close()

    def _publish_results(self, results: RunResults) -> RunResults:
        previous = self.snapshot
        self._publish(ProjectSnapshot.build(previous.raw_collection, previous.edits, results))
        del previous
        gc.collect()  # Cached transitions form a reference cycle with the earlier results.
        return self.snapshot.results or results

    def _load(self) -> None:
        with self.storage.lock:
            self._next_check_time = 0.0
            self._publish(ProjectSnapshot.build(*self.storage.load()))

    def _publish(self, snapshot: ProjectSnapshot) -> None:
        self.snapshot = snapshot
        self._signature = self.storage.get_signature()
