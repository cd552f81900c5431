"""Many visitors on one server. Each has a repository, and nobody sees the owner's."""

import shutil
from dataclasses import dataclass

from gfdl.datasets.labels.options import LoadOptions
from gfdl.errors import UserError
from gfdl.io.filesystem import compute_fingerprint
from gfdl.paths import get_storage_path
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.workspace import tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.project import Project
from gfdl.workspace.repository import ProjectRepository, get_repository

CLASS_DIRECTORY_NAME = "class"
MAX_STORED_MB = 2_000
_MIN_FREE_MB = 1_000


@dataclass
class Classroom:
    """A class, in which every visitor can read the `shared` project."""

    shared: Project | None = None
    max_upload_mb: int = 500

    def share(
        self,
        path: str,
        progress: ProgressCallback = ignore_progress,
        load_options: LoadOptions | None = None,
    ) -> Project:
        """Show everyone the photos at `path`, and train on them in the background if needed.

        The project is separate from the owner's, to which they may have added private photos.
        """
        repository = get_repository(get_storage_path(CLASS_DIRECTORY_NAME))
        project = self.shared = ingest_path(repository, path, "", progress, load_options)
        needs_training = project.snapshot.results is None or project.snapshot.is_outdated
        if needs_training and not tasks.find_validation_error(project):
            # The visitors' Project never writes; it loads what this one saves.
            writer = Project(project.directory)
            project.worker.start(lambda job: tasks.train_project(writer, progress=job.report))
        project.storage.is_read_only = True
        return project

    def get_visitor_repository(self, token: str) -> ProjectRepository:
        """Return the repository of the visitor with `token`. Its path does not reveal the token."""
        root = get_storage_path(CLASS_DIRECTORY_NAME, "visitors", compute_fingerprint(token))
        shared_directories = [self.shared.directory] if self.shared else []
        return get_repository(root, *shared_directories)

    def check_disk_quota(self, repository: ProjectRepository) -> None:
        """Raise UserError if `repository` is over its quota, or the disk is nearly full."""
        if repository.measure_disk_usage() > MAX_STORED_MB * 10**6:
            raise UserError(f"You are using over {MAX_STORED_MB:,} MB. Delete a collection first.")
        get_storage_path().mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(get_storage_path()).free < _MIN_FREE_MB * 10**6:
            raise UserError("The server's disk is nearly full. Tell the person who runs it.")
