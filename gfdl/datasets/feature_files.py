"""Reads precomputed features from .npz or Parquet files among the photos."""

import os
from collections.abc import Mapping
from typing import IO

import numpy as np

from gfdl.datasets.labels.file_matching import FILE_COLUMN_NAMES, FileMatcher, normalize_column_name
from gfdl.errors import UserError
from gfdl.io import limits
from gfdl.io.filesystem import FileSystem, open_zip

FEATURE_SUFFIXES = (".npz", ".parquet")
_MAX_FEATURE_COUNT = 8192
_FEATURE_ARRAY_NAMES = ("features", "embeddings", "X")
_BYTES_PER_VALUE = 4

# Photo paths, and their features of shape (n_paths, n_features).
type _FeatureTable = tuple[list[str], np.ndarray]


def read_features(
    files: FileSystem, names: list[str], digest_by_path: Mapping[str, str]
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Read the feature files `names` in `files`, for the photos in `digest_by_path`.

    Returns vectors of shape (n_features,) by digest, and the reason for each skipped file or row.
    """
    matcher = FileMatcher(digest_by_path if names else [])
    features: dict[str, np.ndarray] = {}
    skipped = {}
    for name in names:
        try:
            listed_paths, matrix = _read_feature_file(files, name)
            matches = [matcher.find(path, name, name) for path in listed_paths]
            matched_paths = [path for path in matches if path]
            if len(set(matched_paths)) < len(matched_paths):
                raise UserError("It names a photo twice. Keep one row for each.")
            file_features = {
                digest_by_path[path]: row for path, row in zip(matches, matrix, strict=True) if path
            }
            has_other_length = any(len(row) != matrix.shape[1] for row in features.values())
            if has_other_length or features.keys() & file_features.keys():
                raise UserError("Another file holds features too, and they never mix. Keep one.")
        except UserError as error:
            skipped[name] = str(error)
            continue
        features |= file_features
        for listed_path, match in zip(listed_paths, matches, strict=True):
            if not match:
                skipped[f"{name}: {listed_path}"] = "This row names no photo."
    return features, skipped


def _read_feature_file(files: FileSystem, name: str) -> _FeatureTable:
    read_table = _read_npz if name.lower().endswith(".npz") else _read_parquet
    try:
        with files.open(name) as file:
            paths, matrix = read_table(file)
        matrix = np.asarray(matrix, np.float32)
    except UserError:
        raise
    except Exception as error:  # Pickled, ragged or truncated data.
        raise UserError(
            "It cannot be read as features. It needs file names as plain text (in NumPy, "
            "dtype=str, not objects), and equally many numbers for each."
        ) from error
    has_row_per_path = matrix.ndim == 2 and len(matrix) == len(paths)
    if not has_row_per_path or not 1 < matrix.shape[1] <= _MAX_FEATURE_COUNT:
        raise UserError(
            f"It has {len(paths):,} file names and numbers of shape {matrix.shape}. Each name "
            f"needs one row of 2 to {_MAX_FEATURE_COUNT:,} numbers."
        )
    non_finite_rows = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    if len(non_finite_rows):
        raise UserError(f"The features of {paths[non_finite_rows[0]]} are not all finite numbers.")
    return paths, matrix


def _read_npz(file: IO[bytes]) -> _FeatureTable:
    open_zip(file)  # Enforces the limit on the uncompressed size.
    file.seek(0)
    arrays = dict(np.load(file, allow_pickle=False))
    matrices = [array for array in arrays.values() if array.ndim == 2 and array.dtype.kind == "f"]
    if len(matrices) > 1:
        matrices = [arrays[name] for name in _FEATURE_ARRAY_NAMES if name in arrays]
    if len(matrices) != 1:
        raise UserError("It needs one array of numbers called features, with a row for each photo.")
    string_columns = [name for name, array in arrays.items() if array.dtype.kind in "US"]
    paths = arrays[_find_path_column(string_columns)].tolist()
    return [path.decode() if isinstance(path, bytes) else path for path in paths], matrices[0]


def _read_parquet(file: IO[bytes]) -> _FeatureTable:
    import pyarrow.parquet  # Imported lazily, because it is slow to import and rarely used.

    parquet = pyarrow.parquet.ParquetFile(file)
    limits.check_file_count(parquet.metadata.num_rows)
    row_groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    value_count = sum(
        group.column(index).num_values for group in row_groups for index in range(group.num_columns)
    )
    limits.check_uncompressed_size(_BYTES_PER_VALUE * value_count, file.seek(0, os.SEEK_END))
    table = parquet.read().to_pandas(ignore_metadata=True)
    paths = table[_find_path_column(list(table.select_dtypes("str")))].tolist()
    vector_columns = [name for name in table if isinstance(table[name].iloc[0], np.ndarray)]
    if len(vector_columns) > 1:
        first, second = vector_columns[:2]
        raise UserError(f"Both {first} and {second} could be the features. Keep one.")
    if vector_columns:
        return paths, np.stack(table[vector_columns[0]])
    return paths, table.select_dtypes("floating").to_numpy()


def _find_path_column(column_names: list[str]) -> str:
    """Return the one of `column_names` that is named like a file column, or else the only one."""
    matches = [name for name in column_names if normalize_column_name(name) in FILE_COLUMN_NAMES]
    candidates = matches or column_names
    if len(candidates) != 1:
        raise UserError("It needs the photos' file names, under the name path.")
    return candidates[0]
