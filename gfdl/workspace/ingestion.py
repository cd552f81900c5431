"""Creating a project from a path, an upload or an example."""

import shutil
from collections.abc import Callable
from pathlib import Path

from gfdl.datasets.collection import Collection
from gfdl.datasets.examples import EXAMPLES
from gfdl.datasets.labels.options import LoadOptions
from gfdl.datasets.loading import read_collection_leniently
from gfdl.errors import UserError
from gfdl.io.export_format import is_export
from gfdl.io.filesystem import resolve_path
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.workspace import sources
from gfdl.workspace.export import read_export, verify_photo_digests
from gfdl.workspace.manifest import UPLOAD_FILE_NAME, find_project_by_source
from gfdl.workspace.project import Project
from gfdl.workspace.repository import ProjectRepository
from gfdl.workspace.storage import ProjectStorage


def ingest_path(
    repository: ProjectRepository,
    path: str | Path,
    note: str = "",
    progress: ProgressCallback = ignore_progress,
    load_options: LoadOptions | None = None,
) -> Project:
    """Return the project of `path`: a directory or zip, which is read in place, or an export.

    An existing project is brought up to date, or read anew if `load_options` are given.
    """
    path = resolve_path(path)
    is_exported = is_export(path)
    source = f"{path} at {path.stat().st_mtime_ns}" if is_exported else str(path)
    if existing_directory := find_project_by_source(repository.root, source):
        project = repository.open(existing_directory.name)
        if not is_exported:
            _update_first_source(project, load_options, progress)
        return project
    with repository.create_directory() as (directory, project_id):
        if is_exported:
            shutil.copyfile(path, directory / UPLOAD_FILE_NAME)
            _import_export(directory, source, progress)
        else:
            photos = _read_new_source(path, load_options or LoadOptions(), progress)
            name = path.name if path.is_dir() else path.stem
            ProjectStorage(directory).create(photos, name, note, source)
    return repository.open(project_id)


def ingest_example(
    repository: ProjectRepository, name: str, progress: ProgressCallback = ignore_progress
) -> Project:
    """Download the example collection `name`, and return its project."""
    example = EXAMPLES[name]
    return ingest_path(repository, example.fetch(progress), example.attribution, progress)


def ingest_upload(
    repository: ProjectRepository,
    name: str,
    pack: Callable[[Path], None],
    progress: ProgressCallback = ignore_progress,
) -> Project:
    """Return a new project called `name`, which keeps the zip or export that `pack` writes."""
    with repository.create_directory() as (directory, project_id):
        archive_path = directory / UPLOAD_FILE_NAME
        pack(archive_path)
        if is_export(archive_path):
            _import_export(directory, UPLOAD_FILE_NAME, progress)
        else:
            photos = _read_new_source(archive_path, LoadOptions(), progress)
            ProjectStorage(directory).create(photos, name, "", UPLOAD_FILE_NAME)
    return repository.open(project_id)


def _update_first_source(
    project: Project, load_options: LoadOptions | None, progress: ProgressCallback
) -> None:
    if load_options:
        sources.change_load_options(project, 0, load_options, progress)
    elif project.snapshot.raw_collection.sources[0].has_changed():
        sources.reload_source(project, 0, progress=progress)


def _read_new_source(
    path: Path, load_options: LoadOptions, progress: ProgressCallback
) -> Collection:
    """Read `path`. A refused table still gives a project, in which the options can be corrected."""
    try:
        return read_collection_leniently(path, load_options, progress=progress)
    except UserError as error:
        if load_options != LoadOptions():
            raise
        photos = read_collection_leniently(path, LoadOptions(table=()), progress=progress)
        source = photos.sources[0]
        source.ambiguity = str(error)
        source.candidate_options = {"no table": source.load_options}
        return photos


def _import_export(directory: Path, source: str, progress: ProgressCallback) -> None:
    """Create a project from the export that lies in `directory`."""
    export = read_export(directory / UPLOAD_FILE_NAME)
    try:
        verify_photo_digests(export.photos, progress)
    finally:
        export.photos.sources[0].close()
    storage = ProjectStorage(directory)
    storage.create(export.photos, export.name, export.note, source)
    if export.results:
        storage.save_run(export.results)
