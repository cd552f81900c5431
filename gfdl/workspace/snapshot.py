"""The state of a project at one moment."""

from dataclasses import dataclass
from typing import Self

from gfdl.datasets.collection import Collection
from gfdl.datasets.edits import Edits
from gfdl.runs.results import RunResults


@dataclass(frozen=True, eq=False)
class ProjectSnapshot:
    """An immutable view, whose fields agree with each other whatever is saved meanwhile."""

    raw_collection: Collection  # Every photo that the project has known, as it was read.
    edits: Edits
    edited_collection: Collection  # `raw_collection` with `edits` applied.
    photos: Collection  # The edited photos that are neither missing nor excluded.
    saved_results: RunResults | None  # The current run's, in the state order that it was saved in.
    results: RunResults | None  # The same, in the user's state order.
    is_outdated: bool  # Whether `photos` or their labels differ from those of the run.

    @classmethod
    def build(
        cls, raw_collection: Collection, edits: Edits, saved_results: RunResults | None
    ) -> Self:
        """Apply `edits` to `raw_collection`, and derive the other fields."""
        edited_collection = edits.apply(raw_collection)
        photos = select_visible_photos(edited_collection)
        results = saved_results and saved_results.apply_state_order(photos)
        is_outdated = bool(results and not results.run.matches(photos))
        return cls(
            raw_collection, edits, edited_collection, photos, saved_results, results, is_outdated
        )


def select_visible_photos(edited_collection: Collection) -> Collection:
    """Return the photos of `edited_collection` that are neither missing nor excluded."""
    provenance = edited_collection.provenance
    return edited_collection.take(~(provenance.is_excluded | provenance.is_missing))
