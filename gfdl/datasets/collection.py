"""A collection of photos and their labels, and the sources that it was loaded from."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image

from gfdl.datasets.labels.options import LoadOptions
from gfdl.datasets.labels.vocabulary import sort_states
from gfdl.errors import UserError
from gfdl.io import export_format
from gfdl.io.filesystem import FileSystem, compute_listing_fingerprint, open_filesystem
from gfdl.io.image_validation import compute_digest
from gfdl.io.images import decode_image, encode_jpeg
from gfdl.io.spreadsheets import is_non_unicode_text
from gfdl.io.video import classify_media_files, open_frame
from gfdl.text import format_count, get_natural_sort_key

LABEL_COLUMNS = ["state", "object"]
REQUIRED_COLUMNS = ["path", *LABEL_COLUMNS, "digest"]


@dataclass(eq=False)
class Source:
    """A directory, zip or video at `path`, and the result of loading it.

    `is_export`, `is_video` and `has_table_encoding` are derived from the files on first access
    and are not stored. Files that cannot be read count as absent.
    """

    path: Path
    fingerprint: str = ""  # A hash of the file signatures; empty if the source was removed.
    load_options: LoadOptions = field(default_factory=LoadOptions)
    load_summary: str = ""  # Describes `load_options` to the user.
    skipped: dict[str, str] = field(default_factory=dict)  # The reason, by file name.
    unlabeled_reasons: dict[str, str] = field(default_factory=dict)  # By photo path.
    time_unit: str = ""
    table_files: list[str] = field(default_factory=list)  # Candidates for the label table.
    sheets: list[str] = field(default_factory=list)  # The sheet titles of the label workbook.
    preview: list[list[str]] = field(default_factory=list)  # The label table's first rows.
    ambiguity: str = ""  # The question for the user, if several `candidate_options` are likely.
    candidate_options: dict[str, LoadOptions] = field(default_factory=dict)

    @cached_property
    def files(self) -> FileSystem:
        """The source's file system, which stays open until `close`."""
        return self._open_filesystem()

    @cached_property
    def is_export(self) -> bool:
        """Whether the source is an exported project, to which no load options apply."""
        with suppress(UserError):
            return export_format.is_export(self.path)
        return False

    @cached_property
    def is_video(self) -> bool:
        """Whether the source's rows are frames of videos or animations."""
        with suppress(UserError, OSError), closing(self._open_filesystem()) as files:
            return classify_media_files(files, files.get_file_signatures()).is_mostly_video
        return False

    @cached_property
    def has_table_encoding(self) -> bool:
        """Whether `load_options.encoding` is set, or a table that was skipped is not Unicode."""
        if self.load_options.encoding:
            return True
        skipped_tables = [name for name in self.table_files if name in self.skipped]
        with suppress(UserError, OSError), closing(self._open_filesystem()) as files:
            for name in skipped_tables:
                with suppress(UserError, OSError), files.open(name) as file:
                    if is_non_unicode_text(name, file):
                        return True
        return False

    def has_changed(self) -> bool:
        """Return whether any file was added, removed or modified since the source was loaded."""
        current_fingerprint = compute_listing_fingerprint(self.path, self.load_options.zip_encoding)
        return current_fingerprint != self.fingerprint

    def close(self) -> None:
        """Close `files`. Windows cannot move or delete a zip that is open."""
        if files := vars(self).pop("files", None):
            files.close()

    def load_image(self, path: str, expected_digest: str, min_size: int | None) -> Image.Image:
        """Decode the photo or video frame `path`; see `decode_image` for `min_size`.

        Raises UserError unless its content matches `expected_digest`, which may end in a hyphen
        and a bit depth.
        """
        parent_path = path.rpartition("/")[0]
        is_frame = not self.files.has_file(path) and self.files.has_file(parent_path)
        if is_frame:
            frame = open_frame(self.files, path, expected_digest, self.load_options.frames)
            return decode_image(frame, min_size)
        content_digest, _, bit_depth = expected_digest.partition("-")
        with self.files.open(path) as file:
            if compute_digest(file) != content_digest:
                raise UserError("The file has changed.")
            return decode_image(file, min_size, int(bit_depth or 0))

    def _open_filesystem(self) -> FileSystem:
        return open_filesystem(self.path, self.load_options.zip_encoding)


@dataclass(eq=False)
class Collection:
    """Photos from one or more `sources`, with their labels.

    `table` has one row per photo: path, state and object (missing if unknown), a digest of the
    file's content, and any extra columns of the labels.

    `provenance` has the same rows, indexed by stable photo id, with the columns source (an index
    into `sources`), is_missing (absent from its source) and is_excluded (by the user).

    `features` holds precomputed vectors of shape (n_features,), by digest. `color_indices` holds
    each state's palette index, once an edit has fixed them. `order` is the state order that the
    user set, if any. `original_names` maps each renamed state to the name it was loaded with.
    """

    table: pd.DataFrame
    sources: list[Source]
    provenance: pd.DataFrame
    features: dict[str, np.ndarray] = field(default_factory=dict)
    color_indices: dict[str, int] = field(default_factory=dict)
    order: tuple[str, ...] = ()
    original_names: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_source(cls, table: pd.DataFrame, source: Source) -> Self:
        """Return a collection of the rows of `table`, all from `source`."""
        table = table.astype(dict.fromkeys(REQUIRED_COLUMNS, "str"))
        defaults = {"source": 0, "is_missing": False, "is_excluded": False}
        return cls(table, [source], pd.DataFrame(defaults, table.index))

    @property
    def reading(self) -> str:
        """The distinct load summaries of the sources, joined."""
        summaries = [source.load_summary for source in self.sources if source.load_summary]
        return " ".join(dict.fromkeys(summaries))

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """The path and reason of each file that was not loaded."""
        entries = [entry for source in self.sources for entry in sorted(source.skipped.items())]
        return pd.DataFrame(entries, columns=["path", "reason"])

    @cached_property
    def unlabelled(self) -> pd.DataFrame:
        """The path and reason of each photo with no state; empty if no photo has a state."""
        entries = []
        for row in np.flatnonzero(self.table.state.isna() & bool(self.states)):
            source_index, path, _ = self._file_references[row]
            reasons = self.sources[source_index].unlabeled_reasons
            entries.append((path, reasons.get(path, "It was given no state.")))
        return pd.DataFrame(entries, columns=["path", "reason"])

    @property
    def time_unit(self) -> str:
        """The unit of the time column, or "" if it is unknown."""
        return next((source.time_unit for source in self.sources if source.time_unit), "")

    @cached_property
    def has_time(self) -> bool:
        """Whether the time column is numeric and has at least two distinct values."""
        is_numeric = "time" in self.table and pd.api.types.is_numeric_dtype(self.table.time)
        return is_numeric and self.table.time.nunique() > 1

    def select_labeled(self) -> Self:
        """Return the collection with its `unlabelled` photos moved to `skipped`."""
        if self.unlabelled.empty:
            return self
        skipped = self.sources[0].skipped | dict(self.unlabelled.to_numpy())
        sources = [replace(self.sources[0], skipped=skipped), *self.sources[1:]]
        return replace(self.take(self.table.state.notna()), sources=sources)

    @property
    def ids(self) -> np.ndarray:
        """The stable photo ids, of shape (n_photos,)."""
        return self.provenance.index.to_numpy()

    @cached_property
    def states(self) -> list[str]:
        """The distinct state names, sorted by `sort_states`."""
        return sort_states(self.table.state.dropna().unique())

    @cached_property
    def objects(self) -> list[str]:
        """The distinct object names, in natural sort order."""
        return sorted(self.table.object.dropna().unique(), key=get_natural_sort_key)

    @property
    def palette(self) -> dict[str, int]:
        """The color index of each state."""
        return self.color_indices or {state: index for index, state in enumerate(self.states)}

    @property
    def extra_columns(self) -> list[str]:
        """The columns of `table` that are not in REQUIRED_COLUMNS."""
        return [column for column in self.table if column not in REQUIRED_COLUMNS]

    @cached_property
    def conflicts(self) -> pd.DataFrame:
        """The rows of identical files that have different states, sorted by digest."""
        labeled_rows = self.table.dropna(subset="state")
        state_counts = labeled_rows.groupby("digest").state.transform("nunique")
        return labeled_rows[state_counts > 1].sort_values("digest", kind="stable")

    def summarize(self) -> str:
        """Return the counts as a phrase, such as "738 photos of 4 objects in 5 states"."""
        text = format_count(len(self.table), "photo")
        if self.objects:
            text += f" of {format_count(len(self.objects), 'object')}"
        if not self.states:
            return f"{text} with no states"
        text += f" in {format_count(len(self.states), 'state')}"
        unlabeled_count = self.table.state.isna().sum()
        return f"{text}, {unlabeled_count:,} of them unlabelled" if unlabeled_count else text

    def get_state_rows(self, state: str | None) -> list[int]:
        """Return the rows of `state` (None for unlabeled photos), in a fixed pseudorandom order."""
        return self._rows_by_state.get(state or "", [])

    def get_rows(self, ids: ArrayLike) -> np.ndarray:
        """Return the row of each photo in `ids`, of shape (len(ids),), or raise KeyError."""
        rows = self.provenance.index.get_indexer(ids)
        if (rows < 0).any():
            unknown_ids = np.asarray(ids)[rows < 0].tolist()
            raise KeyError(f"ids must be photo ids of this collection; got {unknown_ids[:10]}.")
        return rows

    def take(self, rows: ArrayLike) -> Self:
        """Return the photos at `rows`: integer positions, or a mask of shape (n_photos,)."""
        rows = np.asarray(rows)
        table = self.table.iloc[rows].reset_index(drop=True)
        return replace(self, table=table, provenance=self.provenance.iloc[rows])

    def select_by_name(self, column: str, names: Sequence[str]) -> Self:
        """Return the photos whose `column`, "state" or "object", is one of `names`."""
        self.validate_names(column, names)
        return self.take(self.table[column].isin(names))

    def validate_names(self, column: str, names: Sequence[str]) -> None:
        """Raise UserError unless each of `names` occurs in `column`, "state" or "object"."""
        valid_names = self.states if column == "state" else self.objects
        for name in names:
            if name not in valid_names:
                choices = ", ".join(valid_names) or "none"
                raise UserError(f"There is no {column} “{name}”. There are: {choices}.")

    def image(self, row: int, min_size: int | None = None) -> Image.Image:
        """Return the oriented RGB photo at `row`. `min_size` allows a faster, smaller decode."""
        source_index, path, digest = self._file_references[row]
        try:
            return self.sources[source_index].load_image(path, digest, min_size)
        except UserError as error:
            raise UserError(f"{path}: {error} Read the collection again.") from error

    def describe_photo(self, row: int) -> dict[str, Any]:
        """Return the row, state, object and digest of the photo at `row`; "" if unknown."""
        state, object_name, digest = self._labels_and_digests[row]
        return {"row": int(row), "state": state, "object": object_name, "digest": digest}

    def encode_jpeg(self, row: int, size: int) -> bytes:
        """Return the photo at `row` as a JPEG with width and height at most `size` pixels."""
        return encode_jpeg(self.image(row, min_size=size), size)

    @cached_property
    def row_by_digest(self) -> dict[str, int]:
        """The last row with each digest."""
        return {digest: row for row, digest in enumerate(self.table.digest)}

    @cached_property
    def _labels_and_digests(self) -> np.ndarray:
        return self.table[[*LABEL_COLUMNS, "digest"]].fillna("").to_numpy()

    @cached_property
    def _file_references(self) -> list[tuple[int, str, str]]:
        """The source index, path and digest of each row."""
        return list(zip(self.provenance.source, self.table.path, self.table.digest, strict=True))

    @cached_property
    def _rows_by_state(self) -> dict[str, list[int]]:
        shuffled = self.table.sort_values("digest", kind="stable")
        groups = shuffled.groupby(shuffled.state.fillna(""))
        return {state: rows.index.tolist() for state, rows in groups}


def serialize_rows(table: pd.DataFrame) -> list[list]:
    """Return the rows of `table` as JSON-compatible lists, with None for missing values."""
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()
