"""Example collections of real photos, downloaded on request."""

import csv
import errno
import io
import posixpath
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from gfdl.errors import UserError
from gfdl.io.filesystem import ZIP_ERRORS, open_zip
from gfdl.io.images import decode_image, encode_jpeg
from gfdl.io.spreadsheets import LABELS_FILE_NAME
from gfdl.paths import get_bundled_path, get_storage_path, write_atomically
from gfdl.progress import ProgressCallback, ignore_progress, map_in_threads

PEPPERS_URL = (
    "https://raw.githubusercontent.com/ir-rafio/Vegetable-Classification-and-Quality-Assessment/"
    "979ec34ab778d181caf9e365648633d716b44150/"
)
BANANAS_URL = (
    "https://github.com/psolymos/bananas/archive/fe563c766f2043605ea6fa20ed81f3671a26d567.zip"
)
_DOWNLOAD_FAILED_MESSAGE = (
    "The photos could not be downloaded. Check your internet connection and try again; the ones "
    "that arrived are kept."
)
_RATE_LIMIT_MESSAGE = "GitHub is limiting downloads"
_RETRY_STATUS_CODES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_DEFAULT_RETRY_DELAY_SECONDS = 30
_MAX_RETRY_DELAY_SECONDS = 600
_MAX_ATTEMPTS = 5
_STATE_BY_RIPENESS_CODE = {"U": "underripe", "R": "ripe", "V": "very ripe", "O": "overripe"}
_BANANA_IMAGE_SIZE = 1024  # Pixels.


class Example(NamedTuple):
    """An example's description, its attribution, and the function that downloads it."""

    description: str
    attribution: str
    fetch: Callable[[ProgressCallback], Path]


def fetch_peppers(progress: ProgressCallback = ignore_progress) -> Path:
    """Download and verify the missing photos, reporting to `progress`; return their directory."""
    lines = get_bundled_path("assets", "vegnet.sha256").read_text(encoding="utf-8").splitlines()
    entries = [line.split("  ", 1) for line in lines]
    checksums = {path: checksum for checksum, path in entries}
    output_directory = get_storage_path("downloads", "VegNet")
    for path in checksums:  # Creating directories in the worker threads would be a race.
        (output_directory / path).parent.mkdir(parents=True, exist_ok=True)

    def fetch_photo(path: str) -> None:
        url = PEPPERS_URL + quote(path)
        _download_file(url, output_directory / path, checksums[path], progress)

    list(map_in_threads(fetch_photo, list(checksums), "Downloading photos", progress, threads=4))
    return output_directory


def fetch_bananas(progress: ProgressCallback = ignore_progress) -> Path:
    """Download and extract the photos, reporting to `progress`; return their directory.

    GitHub's archives have no stable checksum, so each photo is validated by decoding it.
    """
    output_directory = get_storage_path("downloads", "Bananas")
    archive_path = get_storage_path("downloads", "bananas.zip")
    labels_path = output_directory / LABELS_FILE_NAME
    if labels_path.exists():
        return output_directory
    progress("Downloading the bananas", 0, 1)
    output_directory.mkdir(parents=True, exist_ok=True)
    _download_file(BANANAS_URL, archive_path, None, progress)
    try:
        with open_zip(archive_path) as archive:
            rows = _extract_bananas(archive, output_directory, progress)
    except (KeyError, StopIteration, ValueError, *ZIP_ERRORS) as error:
        raise UserError("The download does not hold the bananas as expected. Try again.") from error
    finally:
        archive_path.unlink(missing_ok=True)
    with (
        write_atomically(labels_path) as temporary_path,
        temporary_path.open("w", newline="", encoding="utf-8") as file,
    ):
        csv.writer(file).writerows([["file", "state", "object", "day", "storage"], *rows])
    return output_directory


def _extract_bananas(
    archive: zipfile.ZipFile, output_directory: Path, progress: ProgressCallback
) -> list[list[str]]:
    """Write the photos of `archive` to `output_directory`, and return their label rows."""
    names = archive.namelist()
    table_name = next(name for name in names if name.endswith("/data-raw/data-colors.csv"))
    image_names = [name for name in names if name.partition("/")[2].startswith("images/")]
    image_name_by_stem = {_get_stem(name): name for name in image_names}

    def extract_photo(row: dict[str, str]) -> list[str]:
        stem = _get_stem(row["file"])
        file_name = f"{stem}.jpg"
        image = decode_image(io.BytesIO(archive.read(image_name_by_stem[stem])))
        jpeg = encode_jpeg(image, _BANANA_IMAGE_SIZE, quality=95)
        (output_directory / file_name).write_bytes(jpeg)
        state = _STATE_BY_RIPENESS_CODE[row["ripeness"]]
        storage = "fridge" if row["group"] == "F" else "room"
        return [file_name, state, f"banana {row['fruit']}", row["day"], storage]

    table_text = archive.read(table_name).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(table_text)))
    return list(map_in_threads(extract_photo, rows, "Unpacking photos", progress))


def _get_stem(name: str) -> str:
    return posixpath.basename(name).partition(".")[0]


def _download_file(
    url: str, output_path: Path, checksum: str | None, progress: ProgressCallback
) -> None:
    """Download `url` unless `output_path` matches `checksum`. Retries when rate limited."""
    import pooch  # Imported lazily, because it is slow to import and rarely used.

    pooch.get_logger().setLevel("WARNING")
    for _ in range(_MAX_ATTEMPTS):
        try:
            pooch.retrieve(url, checksum, output_path.name, output_path.parent)
            return
        except (OSError, ValueError) as error:  # A failed request, or a checksum mismatch.
            response = getattr(error, "response", None)
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            if response is None or response.status_code not in _RETRY_STATUS_CODES:
                raise UserError(_DOWNLOAD_FAILED_MESSAGE) from error
        delay = _parse_retry_after(response.headers.get("Retry-After", ""))
        if delay > _MAX_RETRY_DELAY_SECONDS:
            break
        for elapsed_seconds in range(delay):
            progress(f"{_RATE_LIMIT_MESSAGE}, so this waits {delay} s", elapsed_seconds, delay)
            time.sleep(1)
    raise UserError(f"{_RATE_LIMIT_MESSAGE}. Try again later; the photos that arrived are kept.")


def _parse_retry_after(header: str) -> int:
    """Return the delay in seconds of a Retry-After `header`, which is a number or a date."""
    if header.strip().isdecimal():
        return int(header)
    with suppress(ValueError):
        retry_time = parsedate_to_datetime(header).timestamp()
        return max(round(retry_time - time.time()), 1)
    return _DEFAULT_RETRY_DELAY_SECONDS


EXAMPLES = {
    "peppers": Example(
        "738 photos of peppers and tomatoes, from unripe to dried. 16 MB.",
        "VegNet, by Suryawanshi, Patil and Chumchu (2022), doi:10.17632/6nxnjbn9w6.1, CC BY 4.0.",
        fetch_peppers,
    ),
    "bananas": Example(
        "11 bananas on 20 days, in the fridge or the room. About 100 MB.",
        "Ripening bananas, by Peter Solymos (2022), MIT licence.",
        fetch_bananas,
    ),
}
