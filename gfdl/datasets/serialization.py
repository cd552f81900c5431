"""Serializes a collection as JSON, and its precomputed features as .npz. See docs/storage.md."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from gfdl.datasets.collection import (
    LABEL_COLUMNS,
    REQUIRED_COLUMNS,
    Collection,
    Source,
    serialize_rows,
)
from gfdl.datasets.edits import Edits
from gfdl.datasets.labels.options import LoadOptions
from gfdl.errors import UserError
from gfdl.io.filesystem import compute_fingerprint
from gfdl.storage_keys import to_fields, to_stored

PHOTOS_FILE_NAME = "photos.json"  # Used in exports, and in project formats 1 and 2.
_PROVENANCE_DTYPES = {"id": int, "source": int, "away": bool}  # By column name on disk.
_SOURCE_KEYS = {
    "path": "path",
    "fingerprint": "fingerprint",
    "reading": "load_options",
    "layout": "load_summary",
    "skipped": "skipped",
    "unlabelled": "unlabeled_reasons",
    "time_unit": "time_unit",
    "table_files": "table_files",
    "sheets": "sheets",
    "preview": "preview",
    "question": "ambiguity",
    "answers": "candidate_options",
}
_LOAD_OPTIONS_KEYS = {
    "pattern": "pattern",
    "table": "table",
    "sheet": "sheet",
    "columns": "columns",
    "encoding": "encoding",
    "zip_encoding": "zip_encoding",
    "dates": "dates",
    "frames": "frames",
    "bits": "bits",
}


def serialize_collection(photos: Collection, directory: Path) -> dict[str, Any]:
    """Return `photos` as a JSON-compatible dictionary, without its features.

    Sources in `directory` are stored by file name alone, so that `directory` can be moved.
    """
    provenance = photos.provenance.reset_index(names="id").rename(columns={"is_missing": "away"})
    return {
        "table": _serialize_table(photos.table),
        "origins": _serialize_table(provenance[list(_PROVENANCE_DTYPES)]),
        "sources": [_serialize_source(source, directory) for source in photos.sources],
        "slots": photos.color_indices,
        "order": photos.order,
    }


def deserialize_collection(
    stored: dict[str, Any], directory: Path, legacy_source_path: str = ""
) -> Collection:
    """Return the collection in `stored`, with source paths resolved against `directory`.

    `legacy_source_path` is the source of a project in format 1, which `stored` does not record.
    """
    table = pd.DataFrame(**stored["table"]).astype(dict.fromkeys(REQUIRED_COLUMNS, "str"))
    if "sources" not in stored:
        skipped = dict(stored["skipped"]["data"])
        return _deserialize_format_1(directory, legacy_source_path, table, skipped)
    provenance = pd.DataFrame(**stored["origins"])
    provenance = provenance.reindex(columns=list(_PROVENANCE_DTYPES), fill_value=False)
    provenance = provenance.astype(_PROVENANCE_DTYPES).set_index("id").rename_axis(None)
    provenance = provenance.rename(columns={"away": "is_missing"}).assign(is_excluded=False)
    sources = [_deserialize_source(entry, directory) for entry in stored["sources"]]
    color_indices = stored.get("slots", {})
    order = tuple(stored.get("order", ()))
    return Collection(table, sources, provenance, color_indices=color_indices, order=order)


def split_format_2(stored: dict[str, Any], photos: Collection) -> tuple[Collection, Edits]:
    """Split `photos`, deserialized from `stored` in format 2, into a raw collection and edits.

    That format has the edited labels in "table", and the loaded labels in "origins".
    """
    provenance = pd.DataFrame(**stored["origins"])
    raw_labels = provenance[LABEL_COLUMNS].astype("str")
    edited_labels = photos.table[LABEL_COLUMNS].fillna("").set_axis(photos.ids.tolist())
    is_edited = edited_labels != raw_labels.fillna("").to_numpy()
    edits = Edits(
        states=edited_labels.state[is_edited.state].to_dict(),
        objects=edited_labels.object[is_edited.object].to_dict(),
        excluded_ids=frozenset(provenance["id"][provenance["left_out"]].tolist()),
        color_indices=photos.color_indices,
    )
    raw_table = photos.table.assign(state=raw_labels.state, object=raw_labels.object)
    return replace(photos, table=raw_table), edits


def save_features(file: Path | IO[bytes], features: dict[str, np.ndarray]) -> None:
    """Write `features`, vectors of shape (n_features,) by digest, to `file` as .npz."""
    np.savez(file, digests=list(features), rows=list(features.values()))


def load_features(file: Path | IO[bytes]) -> dict[str, np.ndarray]:
    """Return the vectors of shape (n_features,) that `save_features` wrote to `file`, by digest."""
    with np.load(file, allow_pickle=False) as arrays:
        return dict(zip(arrays["digests"].tolist(), arrays["rows"], strict=True))


def _serialize_table(table: pd.DataFrame) -> dict[str, list]:
    return {"columns": list(table), "data": serialize_rows(table)}


def _serialize_source(source: Source, directory: Path) -> dict[str, Any]:
    is_in_directory = source.path.parent == directory
    candidate_options = {
        name: to_stored(options, _LOAD_OPTIONS_KEYS)
        for name, options in source.candidate_options.items()
    }
    return to_stored(source, _SOURCE_KEYS) | {
        "path": source.path.name if is_in_directory else str(source.path),
        "reading": to_stored(source.load_options, _LOAD_OPTIONS_KEYS),
        "answers": candidate_options,
    }


def _deserialize_source(stored: dict[str, Any], directory: Path) -> Source:
    candidate_options = {
        name: _deserialize_options(options) for name, options in stored.get("answers", {}).items()
    }
    values = stored | {
        "path": directory / stored["path"],
        "reading": _deserialize_options(stored.get("reading", {})),
        "answers": candidate_options,
    }
    return Source(**to_fields(values, _SOURCE_KEYS))


def _deserialize_options(stored: dict[str, Any]) -> LoadOptions:
    return LoadOptions().override(**to_fields(stored, _LOAD_OPTIONS_KEYS))


def _deserialize_format_1(
    directory: Path, source_path: str, table: pd.DataFrame, skipped: dict[str, str]
) -> Collection:
    """Return the collection of a project in format 1, which stores no fingerprint.

    The source gets its current fingerprint if it has the same files, none newer than the project.
    """
    source = Source(directory / source_path, "unknown", skipped=skipped)
    # An unreadable source is reported when the project is opened.
    with suppress(UserError, OSError, ValueError):
        signatures = source.files.get_file_signatures()
        is_directory = source.path.is_dir()
        paths = [source.path / name for name in signatures] if is_directory else [source.path]
        modified_time = max(path.stat().st_mtime for path in paths)
        saved_time = (directory / PHOTOS_FILE_NAME).stat().st_mtime
        unlisted_names = signatures.keys() - {*table.path, *skipped}  # At most labels.csv.
        has_same_files = set(table.path) <= signatures.keys() and len(unlisted_names) < 2
        if modified_time <= saved_time and has_same_files:
            source.fingerprint = compute_fingerprint(signatures)
    return Collection.from_source(table, source)
