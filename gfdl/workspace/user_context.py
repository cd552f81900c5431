"""What the server holds in memory for one user, across that user's tabs."""

from functools import cache
from weakref import WeakValueDictionary

from gfdl.datasets.collection import Collection
from gfdl.workspace.jobs import Worker
from gfdl.workspace.predictions import PREDICTION_BATCH_ID, PredictionBatch
from gfdl.workspace.render_jobs import RenderJob
from gfdl.workspace.repository import ProjectRepository


class UserContext:
    """The user of `repository`. `worker` adds photos and generates files, outside any queue."""

    def __init__(self, repository: ProjectRepository) -> None:
        self.repository = repository
        self.worker = Worker()
        self.prediction_batch: PredictionBatch | None = None  # The photos that were scored last.
        self.render_jobs: WeakValueDictionary[str, RenderJob] = WeakValueDictionary()
        self.download_digests: set[bytes] = set()  # The SHA-256 of each file made for this user.

    def get_photos(self, project_id: str) -> Collection:
        """Return every photo that the user may see under `project_id`."""
        if project_id == PREDICTION_BATCH_ID and self.prediction_batch:
            return self.prediction_batch.photos
        return self.repository.open(project_id).snapshot.edited_collection


get_context = cache(UserContext)
