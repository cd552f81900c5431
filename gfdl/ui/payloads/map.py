"""Payloads for the two maps, with the columns that the browser colors, filters and searches by."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gfdl.animation.external_photo import ExternalPhoto
from gfdl.datasets.collection import Collection
from gfdl.datasets.labels.vocabulary import sort_states
from gfdl.runs.results import RunResults
from gfdl.text import get_natural_sort_key
from gfdl.ui.payloads.common import MAX_COLOR_COUNT, PALETTE, Payload, get_color, round_to_list
from gfdl.ui.payloads.player import describe_external_photo
from gfdl.ui.payloads.predictions import describe_prediction

_CORRECT_COLOR = "#aab4c4"
_ERROR_COLOR = "#e0218a"
_HINTS_BY_TITLE = {
    "Before: the raw features": "Close photos look alike.",
    "After GF-DL": "Close photos are judged to be in the same state.",
}


def build_map_payload(
    edited_collection: Collection, results: RunResults, column_names: Sequence[str]
) -> Payload:
    """Return the maps of `results`, with the labels and `column_names` of `edited_collection`."""
    photos = edited_collection.take(edited_collection.get_rows(results.photos.ids))
    state_order = list(dict.fromkeys([*results.predictor.states, *photos.states]))
    if len(state_order) > len(PALETTE):
        state_order = sort_states(state_order)  # A long legend is easier to search when sorted.

    states = photos.table.state
    predictions = pd.Series(results.run.predictions)
    first_state, last_state = results.predictor.end_states
    progress_title = f"Progress, {first_state} to {last_state}"
    columns = [_build_state_column("Prediction", predictions, state_order)]
    if results.run.report.has_accuracy:  # Its legend would give away an accuracy.
        columns.append(_build_mistake_column(states, predictions))
    columns += [
        _build_numeric_column("Confidence", results.run.confidence.round(3)),
        _build_numeric_column(progress_title, results.run.sequence_positions.round(3)),
    ]
    for name in photos.extra_columns:
        if name in column_names:
            columns.append(_build_extra_column(name, photos.table[name]))
    return _build_table(photos, state_order, columns, _build_maps(results))


def build_preview_payload(photos: Collection, coordinates: np.ndarray) -> Payload:
    """Return a single map of `photos` at `coordinates` of shape (n_photos, 2)."""
    preview_map = {
        "title": f"A first map, of {len(coordinates):,} photos",
        "hint": "",
        "accuracy": None,
        "coordinates": round_to_list(coordinates.T),
    }
    return _build_table(photos, photos.states, [], [preview_map])


def locate_external_photo(results: RunResults, photo: ExternalPhoto) -> Payload:
    """Return the payload of `photo`, with its prediction and point on each map of `results`."""
    predictor = results.predictor
    table = pd.DataFrame({"path": [photo.name], "state": [None]})
    (record,) = predictor.score(table, photo.features[None]).to_dict("records")
    return describe_external_photo(photo, -1) | {
        "coordinates": round_to_list(results.maps.locate(photo.features), 4),
        "state": record["predicted"],
        "prediction": describe_prediction(record, predictor.states),
    }


def _build_table(
    photos: Collection, state_order: list[str], columns: list[Payload], maps: list[Payload]
) -> Payload:
    state_column = _build_state_column("State", photos.table.state, state_order)
    object_column = _build_categorical_column("Object", photos.table.object)
    is_hidden = photos.provenance.is_excluded | photos.provenance.is_missing
    return {
        "ids": photos.ids.tolist(),
        "digests": photos.table.digest.tolist(),
        "paths": photos.table.path.tolist(),
        "excludedRows": np.flatnonzero(is_hidden).tolist(),
        "columns": [state_column, object_column, *columns],
        "maps": maps,
    }


def _build_maps(results: RunResults) -> list[Payload]:
    return [
        {
            "title": title,
            "hint": hint,
            "accuracy": round(accuracy) if results.run.report.has_accuracy else None,
            "coordinates": round_to_list(coordinates.T, 4),
        }
        for (title, hint), accuracy, coordinates in zip(
            _HINTS_BY_TITLE.items(),
            results.maps.knn_accuracies,
            results.maps.coordinates,
            strict=True,
        )
    ]


def _build_mistake_column(states: pd.Series, predictions: pd.Series) -> Payload:
    outcomes = pd.Series(np.where(states == predictions, "right", "wrong")).where(states.notna())
    column = _build_categorical_column("Mistake", outcomes, ["right", "wrong"])
    return column | {"colors": [_CORRECT_COLOR, _ERROR_COLOR]}


def _build_extra_column(name: str, values: pd.Series) -> Payload:
    if pd.api.types.is_numeric_dtype(values):
        return _build_numeric_column(name, values)
    return _build_categorical_column(name, values)


def _build_state_column(name: str, states: pd.Series, state_order: list[str]) -> Payload:
    """Return a categorical column with no colors, so that the browser uses the state palette."""
    return _build_categorical_column(name, states, state_order) | {"colors": None}


def _build_categorical_column(
    name: str, values: pd.Series, levels: list[str] | None = None
) -> Payload:
    values = values.astype("str")
    levels = levels or sorted(values.dropna().unique(), key=get_natural_sort_key)
    return {
        "name": name,
        "levels": levels,
        "colors": [get_color(index % MAX_COLOR_COUNT) for index in range(len(levels))],
        "values": pd.Index(levels).get_indexer(values).tolist(),
    }


def _build_numeric_column(name: str, values: pd.Series | np.ndarray) -> Payload:
    json_values = [float(value) if np.isfinite(value) else None for value in values]
    return {"name": name, "values": json_values}
