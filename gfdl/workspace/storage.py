"""The files in a project's directory. See docs/storage.md.

Only the manifest is ever replaced. It names the other files, so each change is atomic.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

from gfdl.datasets.collection import Collection
from gfdl.datasets.edits import Edits
from gfdl.datasets.labels.options import LoadOptions
from gfdl.datasets.loading import read_collection_leniently
from gfdl.datasets.serialization import (
    deserialize_collection,
    load_features,
    save_features,
    serialize_collection,
    split_format_2,
)
from gfdl.errors import UserError
from gfdl.paths import write_atomically
from gfdl.runs import migration
from gfdl.runs.results import RunResults
from gfdl.runs.serialization import load_run, load_summary, save_run
from gfdl.workspace import manifest

MAX_SAVED_RUNS, MAX_UNDO_STEPS = 6, 30
LOCK_FILE_NAME = "lock"
_FILE_KINDS = ("photos", "edits", "features")

type Step = dict[str, Any]  # A title, and the name of the file of each of those kinds.


class ProjectStorage:
    """The files in `directory`. `load_errors` describes whatever could not be read.

    `manifest` has the project's name, note and source, its undo `steps` and its current `run`.
    """

    def __init__(self, directory: Path, is_read_only: bool = False) -> None:
        self.directory, self.is_read_only = directory, is_read_only
        self.manifest: dict[str, Any] = {"run": None, "next_id": 0, "steps": []}
        self.load_errors: list[str] = []
        # Held by whoever reads or changes the directory, in any process.
        self.lock: AbstractContextManager = (
            nullcontext() if is_read_only else FileLock(directory / LOCK_FILE_NAME)
        )

    @property
    def is_current_format(self) -> bool:
        """Whether the last step is in format 3 or later, and so has a file of edits."""
        return bool(self.manifest["steps"][-1]["edits"])

    @property
    def is_current_and_intact(self) -> bool:
        """Whether the stored photos can serve the next step as they are."""
        return self.is_current_format and not self.load_errors

    def create(self, photos: Collection, name: str, note: str, source: str) -> None:
        """Save a new project of `photos`, with its `name`, `note` and `source`."""
        self.manifest |= {"name": name, "note": note, "source": source}
        self.save_step("", photos, Edits(), len(photos.table))

    def load(self) -> tuple[Collection, Edits, RunResults | None]:
        """Return the raw photos, edits and results, as far as they can be read.

        Raises UserError if not even the photos can.
        """
        self.manifest, self.load_errors = manifest.load_manifest(self.directory), []
        if self.manifest.pop("damaged", False):
            self.load_errors.append("its name and its steps to undo")
        if self.manifest["format"] > manifest.FORMAT:
            name = self.manifest["name"]
            raise UserError(f"“{name}” was saved by a newer GF-DL Explorer. Upgrade to open it.")
        photos, edits = self.load_step(self.manifest["steps"])
        results = None
        with self._record_load_error("its results"):
            number = self.manifest["run"]
            results = self.load_run(number, photos) if number else self._migrate_legacy_run(photos)
        return photos, edits, results

    def load_step(self, steps: list[Step]) -> tuple[Collection, Edits]:
        """Return the last of `steps` or, where a file is damaged, the one before it."""
        photos, edits = self._load_photos(steps)
        for name in dict.fromkeys(step["edits"] for step in reversed(steps) if step["edits"]):
            with self._record_load_error("its latest edits"):
                edits = Edits.from_json(self._read_json(name))
                break
        if (name := steps[-1]["features"]) and (self.directory / name).exists():
            with self._record_load_error("its own features"):
                photos.features = load_features(self.directory / name)
        return photos, edits

    def get_signature(self) -> tuple[int, int] | None:
        """Return a value that changes whenever anything is saved."""
        with suppress(FileNotFoundError):
            status = (self.directory / manifest.MANIFEST_FILE_NAME).stat()
            return status.st_ino, status.st_mtime_ns
        return None

    def save_manifest(self, **changes: object) -> None:
        """Atomically write the manifest with `changes`."""
        self.check_writable()
        updated_manifest = self.manifest | changes | {"format": manifest.FORMAT}
        manifest.write_json(self.directory / manifest.MANIFEST_FILE_NAME, updated_manifest)
        self.manifest = updated_manifest

    def save_step(
        self,
        title: str,
        photos: Collection | None,
        edits: Edits,
        n_photos: int,
        drop_count: int = 0,
    ) -> None:
        """Add a step in place of the last `drop_count`. With no `photos`, they stay as stored."""
        self.check_writable()
        steps, changes = self.manifest["steps"], {}
        step = (steps[-1] if steps else {}) | {
            "title": title,
            "edits": _make_file_name("edits.json"),
        }
        if photos is not None:
            step |= self._save_photos(photos)
            first_source = photos.sources[0]
            changes["next_id"] = max(self.manifest["next_id"], int(photos.ids.max()) + 1)
            changes["fingerprint"] = first_source.fingerprint
            if (
                first_source.path.parent != self.directory
                and self.manifest["source"] != manifest.UPLOAD_FILE_NAME
            ):
                changes["source"] = str(first_source.path)
        manifest.write_json(self.directory / step["edits"], edits.to_json())
        retained_steps = [*steps[: len(steps) - drop_count], step][-MAX_UNDO_STEPS - 1 :]
        self.save_manifest(steps=retained_steps, n_photos=n_photos, **changes)
        referenced_names = {each[kind] for each in retained_steps for kind in _FILE_KINDS}
        for name in (
            {each[kind] for each in steps for kind in _FILE_KINDS} - referenced_names - {None}
        ):
            (self.directory / name).unlink(missing_ok=True)

    def list_run_numbers(self) -> list[int]:
        """Return the numbers of the saved runs, the newest first."""
        files = self.directory.glob("run-*.npz")
        return sorted((int(file.stem.removeprefix("run-")) for file in files), reverse=True)

    def load_run_summaries(self) -> dict[int, dict[str, Any]]:
        """Return the settings and scores of each saved run, by its number."""
        summaries = {}
        for number in self.list_run_numbers():
            with self._record_load_error(f"run {number}"):
                summaries[number] = load_summary(self._get_run_path(number))
        return summaries

    def load_run(self, number: int, photos: Collection) -> RunResults:
        """Return the run `number`. `photos` must include all of its photos."""
        return load_run(self._get_run_path(number), photos)

    def save_run(
        self, results: RunResults, number: int | None = None, precision: type | None = None
    ) -> None:
        """Save `results` as the current run: a new one, unless it replaces run `number`.

        Only the newest MAX_SAVED_RUNS are kept. `precision` is the dtype of the large matrices.
        """
        self.check_writable()
        number = number or 1 + max(self.list_run_numbers(), default=0)
        with write_atomically(self._get_run_path(number)) as temporary_path:
            save_run(temporary_path, results, precision)
        self.save_manifest(run=number)
        for file in [
            *map(self._get_run_path, self.list_run_numbers()[MAX_SAVED_RUNS:]),
            self.directory / migration.LEGACY_RUN_FILE_NAME,
        ]:
            file.unlink(missing_ok=True)

    def check_writable(self) -> None:
        """Raise UserError if the project is read-only or has been deleted."""
        if self.is_read_only:
            raise UserError(f"“{self.manifest['name']}” is read-only. Work on a copy of it.")
        if not self.directory.exists():
            raise UserError(f"“{self.manifest['name']}” has been deleted.")

    def _save_photos(self, photos: Collection) -> Step:
        photos_name, features_name = _make_file_name("photos.json"), None
        serialized = serialize_collection(photos, self.directory)
        manifest.write_json(self.directory / photos_name, serialized)
        if photos.features:
            features_name = _make_file_name("features.npz")
            with write_atomically(self.directory / features_name) as temporary_path:
                save_features(temporary_path, photos.features)
        return {"photos": photos_name, "features": features_name}

    def _load_photos(self, steps: list[Step]) -> tuple[Collection, Edits]:
        for name in dict.fromkeys(step["photos"] for step in reversed(steps)):
            with self._record_load_error("its latest list of photos"):
                stored = self._read_json(name)
                photos = deserialize_collection(stored, self.directory, self.manifest["source"])
                if "left_out" in stored.get("origins", {}).get("columns", []):
                    return split_format_2(stored, photos)
                return photos, Edits()
        try:
            photos = read_collection_leniently(
                self.directory / self.manifest["source"], LoadOptions()
            )
        except UserError as error:
            name = self.manifest["name"]
            raise UserError(f"“{name}” is damaged, and its photos cannot be read.") from error
        # New ids, since edits and runs could no longer be told to mean the same photos.
        provenance = photos.provenance.set_axis(
            photos.ids + self.manifest["next_id"] + len(photos.table)
        )
        return replace(photos, provenance=provenance), Edits()

    @contextmanager
    def _record_load_error(self, description: str) -> Iterator[None]:
        try:
            yield
        except UserError, MemoryError:
            raise
        except Exception:  # A damaged file fails in many ways.
            self.load_errors = list(dict.fromkeys([*self.load_errors, description]))

    def _migrate_legacy_run(self, photos: Collection) -> RunResults | None:
        if not (self.directory / migration.LEGACY_RUN_FILE_NAME).exists():
            return None
        results = migration.load_legacy_run(self.directory / migration.LEGACY_RUN_FILE_NAME, photos)
        with suppress(UserError, OSError):  # Saving only spares the next start this work.
            self.save_run(results)
        return results

    def _read_json(self, name: str) -> dict[str, Any]:
        return json.loads((self.directory / name).read_bytes())

    def _get_run_path(self, number: int) -> Path:
        return self.directory / f"run-{number}.npz"


def _make_file_name(template: str) -> str:
    return template.replace(".", f"-{uuid4().hex[:8]}.")
