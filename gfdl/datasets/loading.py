"""Loads a collection: lists the files of a source, validates the photos and labels them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from gfdl.datasets.collection import REQUIRED_COLUMNS, Collection, Source
from gfdl.datasets.export_reading import read_exported_photos
from gfdl.datasets.feature_files import FEATURE_SUFFIXES, read_features
from gfdl.datasets.labels import time_parsing
from gfdl.datasets.labels.assignment import LabelAssignment, assign_labels
from gfdl.datasets.labels.option_inference import InferenceHints, InferredOptions, infer_options
from gfdl.datasets.labels.options import AmbiguityError, LoadOptions, Names
from gfdl.datasets.labels.vocabulary import score_state_names
from gfdl.errors import UserError
from gfdl.io import limits, video
from gfdl.io.export_format import is_export
from gfdl.io.filesystem import (
    FileSystem,
    compute_fingerprint,
    is_video,
    open_filesystem,
    resolve_path,
)
from gfdl.io.image_validation import ImageInfo, validate_images
from gfdl.io.spreadsheets import TABLE_SUFFIXES
from gfdl.progress import ProgressCallback, ignore_progress

_SKIPPED_VIDEO_REASON = (
    "A video among photos is not read. Open it on its own, or with other videos."
)
_SKIPPED_NON_VIDEO_REASON = "It is not a video, as most files here are."
_MAX_LISTED_TABLE_FILES = 100
_PREVIEW_ROW_COUNT = 3
_NO_HINTS = InferenceHints()


def load_collection(
    path: str | os.PathLike[str],
    *,
    pattern: Names | None = None,
    table: Names | None = None,
    sheet: Names | None = None,
    columns: Mapping[str, Names] | None = None,
    encoding: str | None = None,
    zip_encoding: str | None = None,
    dates: str | None = None,
    frames: int | None = None,
    keep_unlabelled: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Collection:
    """Load the directory, zip, video or .gfdl file at `path`. See docs/collections.md.

    Options that are None are inferred from the files, and the result's `reading` describes them.
    Each file that is not loaded is in the result's `skipped`, with the reason.

    Args:
        path: The source to load.
        pattern: Path patterns, such as "{object}/{state}_{time}.*". The first match applies.
        table: The label tables among the photos; "" for none.
        sheet: The sheets of a workbook to use.
        columns: Column names by role: file, state, object, time, split or nothing.
        encoding: The encoding of text that is not Unicode.
        zip_encoding: The encoding of a zip's entry names; by default, `encoding`.
        dates: The order of day and month: "dmy" or "mdy".
        frames: The maximum number of frames to sample from each video.
        keep_unlabelled: Whether to load photos with no state when other photos have one.
        progress: Called with (stage, done, total).

    Raises:
        UserError: If no photo loads, or several values of an option are about equally likely.
    """
    load_options = LoadOptions().override(
        pattern=pattern,
        table=table,
        sheet=sheet,
        columns=columns,
        encoding=encoding,
        zip_encoding=zip_encoding,
        dates=dates,
        frames=frames,
    )
    photos = read_collection(resolve_path(path), load_options, progress=progress)
    return photos if keep_unlabelled else photos.select_labeled()


def read_collection_leniently(
    path: Path,
    load_options: LoadOptions,
    hints: InferenceHints = _NO_HINTS,
    progress: ProgressCallback = ignore_progress,
) -> Collection:
    """Call `read_collection` with `path`, `load_options`, `hints` and `progress`.

    On AmbiguityError, use the first candidate, and record the ambiguity in the source.
    """
    try:
        return read_collection(path, load_options, hints, progress)
    except AmbiguityError as error:
        ambiguity = error.ambiguity
        candidate_options = {
            name: load_options.override(**changes)
            for name, changes in error.candidate_options.items()
        }
    first_options = next(iter(candidate_options.values()))
    photos = read_collection_leniently(path, first_options, hints, progress)
    photos.sources[0].ambiguity = ambiguity
    photos.sources[0].candidate_options = candidate_options
    return photos


def read_collection(
    path: Path,
    load_options: LoadOptions,
    hints: InferenceHints = _NO_HINTS,
    progress: ProgressCallback = ignore_progress,
) -> Collection:
    """Load the source at `path`, including unlabeled photos, with reports to `progress`.

    Unset `load_options` are inferred from the files and `hints`; the source stores the result.
    """
    if is_export(path):
        return read_exported_photos(path)
    files = open_filesystem(path, load_options.zip_encoding or load_options.encoding)
    signatures = files.get_file_signatures()
    table_files = [name for name in signatures if name.lower().endswith(TABLE_SUFFIXES)]
    feature_files = [name for name in signatures if name.lower().endswith(FEATURE_SUFFIXES)]
    candidates = sorted(signatures.keys() - {*table_files, *feature_files})
    media = video.classify_media_files(files, candidates)

    def infer_labels(paths: list[str]) -> tuple[InferredOptions, LabelAssignment]:
        inferred = infer_options(files, paths, table_files, load_options, hints)
        return inferred, assign_labels(paths, inferred.tables, inferred.load_options)

    if media.is_mostly_video:
        inferred, labels = infer_labels(media.videos)
        labels, errors = _expand_to_frames(files, labels, load_options, progress)
        errors |= dict.fromkeys(set(candidates) - set(media.videos), _SKIPPED_NON_VIDEO_REASON)
    else:
        # File names suffice to reject an invalid table or too many states before decoding.
        preliminary_result = infer_labels(media.photos) if media.photos else None
        image_signatures = {name: signatures[name] for name in candidates if not is_video(name)}
        info_by_path, errors = validate_images(files, image_signatures, progress)
        errors |= dict.fromkeys(media.videos, _SKIPPED_VIDEO_REASON)
        if not info_by_path:
            raise _make_no_photos_error(dict.fromkeys(table_files, "It is no photo.") | errors)
        if preliminary_result and set(info_by_path) == set(media.photos):
            inferred, labels = preliminary_result
        else:
            inferred, labels = infer_labels(sorted(info_by_path))
        bit_depth = max(load_options.bits, *(info.bit_depth for info in info_by_path.values()))
        inferred = inferred._replace(load_options=replace(inferred.load_options, bits=bit_depth))
        labels = _add_image_metadata(labels, info_by_path, bit_depth)
    if labels.table.empty:
        raise _make_no_photos_error(errors)
    extra_columns = labels.table.columns.difference(REQUIRED_COLUMNS, sort=False)
    table = labels.table[[*REQUIRED_COLUMNS, *extra_columns]]
    digest_by_path = dict(zip(table.path, table.digest, strict=True))
    features, skipped_features = read_features(files, feature_files, digest_by_path)
    load_summary = labels.load_summary + _describe_zip_encoding(files, table)
    if features:
        load_summary += f" {len(features):,} have features of their own."
    source = Source(
        path,
        compute_fingerprint(signatures),
        replace(inferred.load_options, zip_encoding=files.encoding),
        load_summary,
        skipped=labels.unmatched_rows | inferred.unused_reasons | skipped_features | errors,
        unlabeled_reasons=labels.unlabeled_reasons,
        time_unit=labels.time_unit,
        table_files=table_files[:_MAX_LISTED_TABLE_FILES],
        sheets=list(inferred.tables[0].all_sheets) if inferred.tables else [],
        preview=_build_preview(inferred),
    )
    files.close()
    return replace(Collection.from_source(table, source), features=features)


def _make_no_photos_error(errors: dict[str, str]) -> UserError:
    """Return the error for a source with no photos, quoting the first of `errors`, by path."""
    example = "".join(f" {path}: {reason}" for path, reason in sorted(errors.items())[:1])
    return UserError(f"No photo could be loaded.{example} Add JPEG, PNG, WebP or HEIC photos.")


def _add_image_metadata(
    labels: LabelAssignment, info_by_path: dict[str, ImageInfo], bit_depth: int
) -> LabelAssignment:
    """Add digests to `labels.table`, and EXIF dates if it has no time column."""
    table = labels.table
    infos = [info_by_path[path] for path in table.path]
    # The decoded pixels of a high-depth image depend on `bit_depth`, so its digest includes it.
    table["digest"] = [
        f"{info.digest}-{bit_depth}" if info.bit_depth else info.digest for info in infos
    ]
    if "time" in table:
        return labels
    capture_times = [info.capture_time for info in infos]
    day_by_text, unit = time_parsing.parse_times(filter(None, capture_times), "dmy")
    times = pd.Series([day_by_text.get(text) for text in capture_times], dtype=float)
    is_mostly_dated = unit == time_parsing.DATE_UNIT and 2 * times.count() > len(times)
    if not is_mostly_dated or times.nunique() < 2:
        return labels
    table.insert(3, "time", times)
    undated_count = times.isna().sum()
    undated_note = f", which {undated_count:,} of them lack" if undated_count else ""
    summary = f"{labels.load_summary} Times are the photos' EXIF dates{undated_note}."
    return labels._replace(time_unit=unit, load_summary=summary)


def _expand_to_frames(
    files: FileSystem,
    labels: LabelAssignment,
    load_options: LoadOptions,
    progress: ProgressCallback,
) -> tuple[LabelAssignment, dict[str, str]]:
    """Return `labels` with one row per frame instead of per video, and each video's error."""
    stems = labels.table.path.str.rsplit(".", n=1).str[0]
    videos = labels.table.assign(object=labels.table.object.fillna(stems))
    states = videos.state.dropna().unique()
    # Directories of videos, such as fridge/ and room/, are groups: states vary within a video.
    if len(states) and load_options.pattern is None and not score_state_names(states):
        videos = videos.assign(group=videos.state, state=None)
    rows = []
    errors = {}
    for video_row in videos.to_dict("records"):
        try:
            frames = video.read_video(files, video_row["path"], load_options.frames, progress)
        except UserError as error:
            errors[video_row["path"]] = str(error)
            continue
        for path, seconds, digest in frames:
            rows.append(video_row | {"path": path, "time": seconds, "digest": digest})
        limits.check_file_count(len(rows))
    summary = f"Read as {len(rows):,} evenly spaced frames of video, with their times in seconds."
    return labels._replace(
        table=pd.DataFrame(rows), time_unit="second", load_summary=summary
    ), errors


def _describe_zip_encoding(files: FileSystem, table: pd.DataFrame) -> str:
    if not files.encoding:
        return ""
    directories = table.path.str.rpartition("/")[0]
    names = [name for name in [*directories.unique(), *table.path] if not name.isascii()]
    examples = ", ".join(names[:3])
    return f" The zip's names are not Unicode, and were read as {files.encoding}: {examples}."


def _build_preview(inferred: InferredOptions) -> list[list[Any]]:
    """Return the column names of the first label table, followed by its first rows."""
    if not inferred.tables:
        return []
    table = inferred.tables[0]
    column_names = [table.file_column, *table.column_names]
    preview = [column_names]
    for row in table.rows[:_PREVIEW_ROW_COUNT]:
        preview.append([row.cells.get(name, "") for name in column_names])
    return preview
