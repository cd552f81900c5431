"""A rough map to look at while photos are still being read."""

import numpy as np

from gfdl.analysis import projection
from gfdl.datasets.collection import Collection
from gfdl.features.embedding import read_cached_features
from gfdl.features.focus import FocusResult
from gfdl.features.object_model import ObjectModel
from gfdl.progress import ProgressCallback

_MIN_PHOTOS, _MAX_PHOTOS = 24, 1536


class MapPreview:
    """Wraps `progress`, and recomputes `latest` whenever the embedded `photos` double."""

    def __init__(self, photos: Collection, backbone: str, progress: ProgressCallback) -> None:
        self.latest: tuple[Collection, np.ndarray] | None = None
        self._photos, self._backbone, self._progress = photos, backbone, progress
        self._next_count = _MIN_PHOTOS
        self._object_model: ObjectModel | None = None

    def set_focus(self, focus_result: FocusResult) -> None:
        """Preview the features of the object in `focus_result`."""
        self._object_model = focus_result.object_model

    def report(self, stage: str, done: int, total: int) -> None:
        """Pass on that `done` of `total` items of `stage` are complete, and update if due."""
        self._progress(stage, done, total)
        if self._next_count <= done < total and self._next_count <= _MAX_PHOTOS:
            self._next_count = 2 * done
            rows, features = read_cached_features(
                self._photos, self._backbone, _MAX_PHOTOS, self._object_model
            )
            if len(rows) > 2:  # Principal components: t-SNE would slow the reading down.
                self.latest = (
                    self._photos.take(rows),
                    projection.normalize_coordinates(projection.compute_pca(features, 2)),
                )
