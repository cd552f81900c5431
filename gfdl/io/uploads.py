"""Packs uploaded files into a zip, so that they load like any other collection."""

import csv
import io
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from gfdl.errors import UserError
from gfdl.io.filesystem import make_unique_name
from gfdl.io.spreadsheets import LABELS_FILE_NAME, MISSING_VALUE


def pack_zip(upload: BinaryIO, output_path: Path) -> None:
    """Copy `upload`, which is already a zip, to `output_path`."""
    upload.seek(0)
    with output_path.open("wb") as file:
        shutil.copyfileobj(upload, file)


def pack_directory(uploads: Iterable[BinaryIO], output_path: Path) -> None:
    """Write `uploads` to a zip at `output_path`. Each upload's `name` is its relative path."""
    with zipfile.ZipFile(output_path, "w") as archive:
        for upload in uploads:
            _write_entry(archive, upload.name, upload)


def pack_photos(uploads: Sequence[BinaryIO], output_path: Path) -> None:
    """Write `uploads` to a zip at `output_path`: photos or videos, or one zip or .gfdl file."""
    archives = [upload for upload in uploads if upload.name.lower().endswith((".zip", ".gfdl"))]
    if archives and len(uploads) > 1:
        raise UserError("Give either photos or one zip at a time.")
    if archives:
        pack_zip(archives[0], output_path)
    else:
        pack_directory(uploads, output_path)


def pack_states(groups: Sequence[tuple[str, Sequence[BinaryIO]]], output_path: Path) -> None:
    """Write `groups`, pairs of a state name and its uploads, to a zip at `output_path`.

    State names may contain slashes, so they are stored in a label table instead of in paths.
    """
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["file", "state"])
    with zipfile.ZipFile(output_path, "w") as archive:
        for number, (state, uploads) in enumerate(groups, 1):
            if uploads and not state.strip():
                raise UserError(f"State {number} has photos but no name. Type a name for it.")
            # The apostrophe prevents a name such as "NA" from parsing as a missing value.
            escaped_state = f"'{state.strip()}" if MISSING_VALUE.fullmatch(state.strip()) else state
            for upload in uploads:
                entry_name = _write_entry(archive, f"state {number}/{upload.name}", upload)
                writer.writerow([entry_name, escaped_state])
        archive.writestr(LABELS_FILE_NAME, table.getvalue().encode("utf-8-sig"))


def _write_entry(archive: zipfile.ZipFile, name: str, upload: BinaryIO) -> str:
    """Add `upload` to `archive`, and return its entry name: `name`, made unique."""
    entry_name = make_unique_name(name, archive.NameToInfo)
    upload.seek(0)
    with archive.open(entry_name, "w", force_zip64=True) as entry:
        shutil.copyfileobj(upload, entry)
    return entry_name
