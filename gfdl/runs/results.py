"""What is derived from a Run on first use, and then cached."""

from copy import replace
from typing import Any

from gfdl.analysis.timeline import Timeline
from gfdl.datasets.collection import Collection
from gfdl.errors import UserError
from gfdl.runs.graphs import RunGraphs
from gfdl.runs.maps import MapCoordinates, RunMaps
from gfdl.runs.rankings import PhotoRankings
from gfdl.runs.run import Run, get_training_labels, restore_training_photos


class RunResults:
    """The maps, rankings, graphs and timelines of `run`.

    t-SNE is slow, so its `coordinates` are saved with the run and passed back here.
    """

    def __init__(self, run: Run, coordinates: MapCoordinates | None = None) -> None:
        self.run, self.predictor, self.photos = run, run.predictor, run.photos
        self.maps = RunMaps(run, coordinates)
        self.rankings = PhotoRankings(run)
        self.graphs = RunGraphs(run)
        # Filled by `gfdl.animation`, and freed with these results.
        self.transition_cache: dict[tuple, Any] = {}
        self._timelines: dict[tuple[str | None, bool | None], Timeline] = {}
        self._reordered: RunResults | None = None

    def rebind_photos(self, photos: Collection) -> RunResults:
        """Return these results for `photos` that were read again, with new paths or columns."""
        labels = get_training_labels(self.photos)
        training_photos = restore_training_photos(photos, self.photos.ids, labels)
        return RunResults(replace(self.run, photos=training_photos), self.maps.cached_coordinates)

    def apply_state_order(self, photos: Collection) -> RunResults:
        """Return these results in the order that the user gave the states of `photos`."""
        if not photos.order:
            return self
        trained_names = map_state_names(photos, self.photos)
        ordered = (trained_names[state] for state in photos.order if state in trained_names)
        state_sequence = list(dict.fromkeys(ordered))
        if len(state_sequence) < 2 or state_sequence == self.predictor.state_sequence:
            return self
        if self._reordered is None or self._reordered.predictor.state_sequence != state_sequence:
            run = _reorder_states(self.run, state_sequence)
            self._reordered = RunResults(run, self.maps.cached_coordinates)
        return self._reordered

    def get_timeline(self, by: str | None = None, from_first: bool | None = None) -> Timeline:
        """Return progress against time, grouped `by` a column; see `Timeline` for `from_first`."""
        if not self.photos.has_time:
            raise UserError(
                "These photos have no times. Mark a column or a part of a name as the time."
            )
        if by is not None and by not in self.photos.table:
            columns = ", ".join(self.photos.extra_columns)
            raise UserError(f"There is no column {by}. There are: {columns}.")
        if (by, from_first) not in self._timelines:
            self._timelines[by, from_first] = Timeline(
                self.photos,
                self.run.sequence_positions,
                self.run.features,
                self.predictor.state_sequence,
                by,
                from_first,
                bool(self.run.report.warning),
                self.run.focus_result.is_static,
                self.run.focus_result.has_visible_change(self.run.settings.object_point),
            )
        return self._timelines[by, from_first]


def _reorder_states(run: Run, state_sequence: list[str]) -> Run:
    """Return `run` with its progress measured along `state_sequence`.

    A position curve can be read backwards. For any other order, the geodesics give the progress.
    """
    curve, positions = run.predictor.position_curve, run.curve_positions
    is_reversed = state_sequence == run.predictor.state_sequence[::-1]
    if is_reversed and curve is not None and positions is not None:
        curve = curve._replace(position_range=1 - curve.position_range)
        positions = 1 - positions
    else:
        curve, positions = None, None
    return replace(
        run,
        predictor=replace(run.predictor, state_sequence=state_sequence, position_curve=curve),
        photos=replace(run.photos, order=tuple(state_sequence)),
        curve_positions=positions,
    )


def map_state_names(source: Collection, target: Collection) -> dict[str, str]:
    """Return, for each state of `source`, the most common state of the same photos in `target`.

    This follows renames and merges in either direction. A state with no such photo is omitted.
    """
    target_states = target.table.state.set_axis(target.ids).reindex(source.ids)
    modes = {
        state: target_states.iloc[source.get_state_rows(state)].mode() for state in source.states
    }
    return {state: mode.iloc[0] for state, mode in modes.items() if len(mode)}
