"""Reads the photos and labels of a .gfdl file. See docs/storage.md."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from gfdl.datasets import serialization
from gfdl.datasets.collection import Collection, Source
from gfdl.errors import UserError
from gfdl.io import limits
from gfdl.io.export_format import MANIFEST_FILE_NAME, METADATA_PREFIX
from gfdl.io.filesystem import compute_listing_fingerprint, open_zip

EXPORT_VERSION = 3
FEATURES_FILE_NAME = "features.npz"
DAMAGED_MESSAGE = "That exported project is damaged. Export it again."
_MAX_TIME_UNIT_LENGTH = 20


@contextmanager
def open_export(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Yield the zip at `path` and its manifest.

    Any exception but UserError and OSError, also in the body, is raised as DAMAGED_MESSAGE.
    """
    try:
        with open_zip(path) as archive:
            manifest = json.loads(archive.read(METADATA_PREFIX + MANIFEST_FILE_NAME))
            if manifest["version"] > EXPORT_VERSION:
                raise UserError("That was exported by a newer GF-DL Explorer. Upgrade to open it.")
            yield archive, manifest
    except UserError, OSError:
        raise
    except Exception as error:  # Invalid values raise many exception types.
        raise UserError(DAMAGED_MESSAGE) from error


def read_exported_photos(path: Path) -> Collection:
    """Return the collection in the export at `path`. Photos are verified when they are decoded."""
    with open_export(path) as (archive, manifest):
        stored = json.loads(archive.read(METADATA_PREFIX + serialization.PHOTOS_FILE_NAME))
        photos = serialization.deserialize_collection(stored | {"sources": []}, path.parent)
        features_file = open_arrays_entry(archive, FEATURES_FILE_NAME)
        source = Source(
            path,
            compute_listing_fingerprint(path),
            load_summary="Read as an exported project.",
            time_unit=str(manifest.get("time_unit", ""))[:_MAX_TIME_UNIT_LENGTH],
        )
        photos = replace(
            photos,
            sources=[source],
            provenance=photos.provenance.assign(source=0, is_missing=False),
            features=serialization.load_features(features_file) if features_file else {},
        )
        limits.check_state_count(len(photos.states))
        require_all(
            len(photos.table) == len(photos.provenance) > 0,
            photos.table.path.is_unique and photos.table.columns.is_unique,
            photos.provenance.index.is_unique,
            not photos.color_indices or photos.color_indices.keys() >= {*photos.states},
            all(isinstance(index, int) and index >= 0 for index in photos.color_indices.values()),
            all(isinstance(name, str) for name in [*photos.table, *photos.order]),
            all(row.ndim == 1 and np.isfinite(row).all() for row in photos.features.values()),
        )
    return photos


def open_arrays_entry(archive: zipfile.ZipFile, name: str) -> IO[bytes] | None:
    """Return the .npz metadata entry `name` of `archive` as a file, or None if it is absent."""
    if METADATA_PREFIX + name not in archive.namelist():
        return None
    file = io.BytesIO(archive.read(METADATA_PREFIX + name))
    open_zip(file).close()  # Enforces the limit on the uncompressed size.
    file.seek(0)
    return file


def require_all(*conditions: object) -> None:
    """Raise ValueError unless all `conditions` are true."""
    if not all(conditions):
        raise ValueError(f"conditions must all be true; got {conditions}.")
