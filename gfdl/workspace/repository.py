"""One user's stored projects: listing, opening, copying and deleting them."""

import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple
from uuid import uuid4
from weakref import WeakValueDictionary

from gfdl.errors import UserError
from gfdl.io.cache import get_cache_directory, open_cache
from gfdl.paths import get_bundled_path, get_storage_path
from gfdl.workspace import manifest
from gfdl.workspace.project import Project
from gfdl.workspace.storage import LOCK_FILE_NAME, ProjectStorage

SAMPLE_ID = "sample"
_MAX_PHOTOS_IN_MEMORY = 60_000
_ABANDONED_AFTER_SECONDS = 24 * 3600

# One Project for each directory, so that all tabs see its job and results.
_open_projects: WeakValueDictionary[Path, Project] = WeakValueDictionary()
_recent_projects: deque[Project] = deque(maxlen=64)  # Keeps them in memory.
_open_lock = Lock()


class ProjectSummary(NamedTuple):
    """What a list of projects shows of one, without opening it."""

    id: str
    name: str
    n_photos: int
    is_read_only: bool


class ProjectRepository:
    """The projects under `root`, then the read-only ones: `shared_directories` and the sample."""

    def __init__(self, root: Path, *shared_directories: Path) -> None:
        self.root = root
        directories = (*shared_directories, get_bundled_path("assets", SAMPLE_ID))
        self._shared = {directory.name: directory for directory in directories}
        self._remove_abandoned_files()

    def has(self, project_id: str) -> bool:
        """Return whether `project_id` names a project here."""
        if not project_id.isalnum():
            return False
        return (self._get_directory(project_id) / manifest.MANIFEST_FILE_NAME).exists()

    def open(self, project_id: str) -> Project:
        """Return the project `project_id`. Raises UserError if it is absent or unreadable."""
        if not self.has(project_id):
            raise UserError("That collection is no longer stored here. Reload the page.")
        return open_project_directory(self._get_directory(project_id), project_id in self._shared)

    def list_projects(self) -> list[ProjectSummary]:
        """Return the writable projects, the latest changed first, and then the shared ones."""
        writable = manifest.list_project_directories(self.root)
        summaries = []
        for directory in [*writable, *self._shared.values()]:
            stored = manifest.load_manifest(directory)
            is_read_only = directory not in writable
            summaries.append(
                ProjectSummary(directory.name, stored["name"], stored["n_photos"], is_read_only)
            )
        return summaries

    def measure_disk_usage(self, project_id: str = "") -> int:
        """Return the bytes that the project `project_id` takes or, by default, all of them."""
        files = (self.root / "projects" / project_id).rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file() and file.name[0] != ".")

    def set_last_opened(self, project_id: str) -> None:
        """Make `project_id` the project that the app opens on."""
        manifest.save_last_opened(self.root, project_id)

    def get_last_opened(self) -> str:
        """Return the id of the project to open on: the last opened, or the first shared one."""
        path = self.root / manifest.LAST_OPENED_FILE_NAME
        project_id = path.read_text() if path.exists() else ""
        return project_id if self.has(project_id) else next(iter(self._shared))

    @contextmanager
    def create_directory(self) -> Iterator[tuple[Path, str]]:
        """Yield a temporary directory and a new id. On success, it becomes that project."""
        project_id = uuid4().hex[:16]
        temporary_directory = self.root / "projects" / f".{project_id}"
        temporary_directory.mkdir(parents=True)
        try:
            yield temporary_directory, project_id
            temporary_directory.rename(self._get_directory(project_id))
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)

    def copy(self, project: Project) -> Project:
        """Return a writable copy of `project` in this repository."""
        if not project.storage.is_current_format:
            with project.lock_for_update() as snapshot:
                project.commit_step("", snapshot.raw_collection, snapshot.edits, drop_count=1)
        with self.create_directory() as (directory, project_id):
            for file in project.directory.glob("[!.]*"):
                if file.name != LOCK_FILE_NAME:
                    shutil.copyfile(file, directory / file.name)
            changes = {"name": f"{project.name} (your copy)", "source": manifest.UPLOAD_FILE_NAME}
            manifest_path = directory / manifest.MANIFEST_FILE_NAME
            manifest.write_json(manifest_path, project.storage.manifest | changes)
        return self.open(project_id)

    def delete(self, project_id: str) -> None:
        """Delete the project `project_id`, with the cache entries and downloads only it used.

        A directory or zip that was opened by path is not touched.
        """
        if project_id in self._shared or not self.has(project_id):
            raise UserError("That collection is not yours to delete.")
        directory = self._get_directory(project_id)
        if project := _open_projects.pop(directory, None):
            project.close()
            with suppress(ValueError):
                _recent_projects.remove(project)
        digests, source_paths = _read_references(directory)
        shutil.rmtree(directory.rename(directory.with_name(f".{project_id}")))
        for other_directory in self._list_projects_sharing_cache():
            other_digests, other_source_paths = _read_references(other_directory)
            digests -= other_digests
            source_paths -= other_source_paths
        with open_cache("") as entries:
            entries.evict_entries(digests)
        for path in source_paths:
            if path.parent == get_storage_path("downloads"):
                shutil.rmtree(path, ignore_errors=True)

    def _remove_abandoned_files(self) -> None:
        """Delete the temporary files that a killed process left."""
        for path in [*self.root.glob("projects/.*"), *self.root.glob("projects/*/.*")]:
            with suppress(OSError):
                if time.time() - path.stat().st_mtime <= _ABANDONED_AFTER_SECONDS:
                    continue
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()

    def _list_projects_sharing_cache(self) -> list[Path]:
        cache_directory = get_cache_directory()
        roots = {self.root, cache_directory, *cache_directory.glob("visitors/*")}
        return [path for root in roots for path in manifest.list_project_directories(root)]

    def _get_directory(self, project_id: str) -> Path:
        return self._shared.get(project_id) or self.root / "projects" / project_id


get_repository = cache(ProjectRepository)


def get_local_repository() -> ProjectRepository:
    """Return the repository of this computer's user, in GFDL_HOME."""
    return get_repository(get_storage_path())


def open_sample() -> Project:
    """Return the bundled sample, which is read-only."""
    return open_project_directory(get_bundled_path("assets", SAMPLE_ID), is_read_only=True)


def open_project_directory(directory: Path, is_read_only: bool) -> Project:
    """Return the one Project of `directory`, with whatever has been saved since it was opened."""
    with _open_lock:
        project = _open_projects.get(directory) or Project(directory, is_read_only)
        _open_projects[directory] = project
        if project not in _recent_projects:
            _recent_projects.append(project)
            while len(_recent_projects) > 1 and _count_recent_photos() > _MAX_PHOTOS_IN_MEMORY:
                _recent_projects.popleft()
    project.refresh()
    return project


def _count_recent_photos() -> int:
    return sum(len(project.snapshot.photos.table) for project in _recent_projects)


def _read_references(directory: Path) -> tuple[set[str], set[Path]]:
    """Return the digests of a project's photos, and the paths of its sources."""
    with suppress(UserError):
        storage = ProjectStorage(directory, is_read_only=True)
        storage.manifest = manifest.load_manifest(directory)
        photos, _ = storage.load_step(storage.manifest["steps"])
        return set(photos.table.digest), {source.path for source in photos.sources}
    return set(), set()
