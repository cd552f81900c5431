"""New photos, scored by a project's model without joining its collection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Self

import pandas as pd

from gfdl.datasets.collection import Collection
from gfdl.datasets.labels.options import LoadOptions
from gfdl.datasets.loading import read_collection_leniently
from gfdl.io.filesystem import resolve_path
from gfdl.io.uploads import pack_photos
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.runs.predictor import Predictor
from gfdl.text import format_count

PREDICTION_BATCH_ID = "new"  # In a photo's URL, in place of a project's id.

type RunId = tuple[str, int | None]  # A project's id, and the number of its run.


@dataclass(frozen=True, eq=False)
class PredictionBatch:
    """New `photos` from the input called `name`, with their results in `table`."""

    name: str
    photos: Collection
    table: pd.DataFrame
    scored_by: RunId
    end_states: tuple[str, str]  # The states at progress 0 and 1.
    upload: TemporaryDirectory | None = None  # Deleted when the batch is garbage-collected.

    @classmethod
    def from_path(
        cls,
        predictor: Predictor,
        scored_by: RunId,
        path: str | Path,
        progress: ProgressCallback = ignore_progress,
    ) -> Self:
        """Score the photos at `path` with `predictor`, which `scored_by` identifies."""
        photos = read_collection_leniently(resolve_path(path), LoadOptions(), progress=progress)
        table = predictor.predict(photos, progress)
        return cls(f"“{path}”", photos, table, scored_by, predictor.end_states)

    @classmethod
    def from_uploads(
        cls,
        predictor: Predictor,
        scored_by: RunId,
        uploads: Sequence[BinaryIO],
        progress: ProgressCallback = ignore_progress,
    ) -> Self:
        """Score `uploads`, photos or one zip, with `predictor`, which `scored_by` identifies."""
        directory = TemporaryDirectory()
        archive_path = Path(directory.name, "photos.zip")
        pack_photos(uploads, archive_path)
        batch = cls.from_path(predictor, scored_by, archive_path, progress)
        name = f"“{uploads[0].name}”"
        if other_count := len(uploads) - 1:
            name += f" and {format_count(other_count, 'other file')}"
        return replace(batch, name=name, upload=directory)

    def sort_rows(self, column: str) -> list[int]:
        """Return the rows in ascending order of `column` of `table`."""
        return self.table.sort_values(column, kind="stable").index.tolist()

    def group_rows_by_state(self, states: list[str]) -> dict[str, list[int]]:
        """Return the rows predicted as each of `states` that has any, most confident first."""
        table = self.table.sort_values("confidence", ascending=False, kind="stable")
        groups = {state: table.index[table.predicted == state].tolist() for state in states}
        return {state: rows for state, rows in groups.items() if rows}
