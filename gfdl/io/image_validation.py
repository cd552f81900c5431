"""Checks which files decode as images. Results for unchanged files are cached."""

import hashlib
import json
import re
from io import BytesIO
from typing import IO, NamedTuple

from gfdl.errors import UserError
from gfdl.io.cache import open_cache
from gfdl.io.filesystem import FileSystem, compute_fingerprint
from gfdl.io.images import inspect_image
from gfdl.progress import ProgressCallback, map_in_threads

_CACHE_KIND = "checked"
_CACHE_BATCH_SIZE = 200
_MAX_JPEG_BYTES = 50 * 10**6
# Any marker except a restart marker, which may occur inside a scan.
_JPEG_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7]")
_START_OF_IMAGE = b"\xff\xd8"
_START_OF_SCAN = b"\xff\xda"
_END_OF_IMAGE = b"\xff\xd9"


class ImageInfo(NamedTuple):
    """The metadata of a valid image. The cache stores the fields as a list, in this order."""

    digest: str
    bit_depth: int  # The bits in use per sample; 0 for an 8-bit file.
    capture_time: str  # The EXIF date, or "".


def compute_digest(file: IO[bytes]) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 of `file`, and rewind it."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]  # type: ignore[call-overload]
    file.seek(0)
    return digest


def validate_images(
    files: FileSystem, signatures: dict[str, str], progress: ProgressCallback
) -> tuple[dict[str, ImageInfo], dict[str, str]]:
    """Return the ImageInfo of each file that decodes, and the error of each other, by name.

    `signatures` has the files to check, as `files.get_file_signatures` returns them. Files that
    are not cached are reported to `progress`.
    """
    name_by_key = {
        compute_fingerprint([str(files.path), name, signature]): name
        for name, signature in signatures.items()
    }
    errors = {}

    def validate_image(key: str) -> ImageInfo | None:
        name = name_by_key[key]
        try:
            with files.open(name) as file:
                bit_depth, capture_time = inspect_image(_extract_jpeg_header(file) or file)
                return ImageInfo(compute_digest(file), bit_depth, capture_time)
        except UserError as error:
            errors[name] = str(error)
            return None

    with open_cache(_CACHE_KIND) as cache:
        info_by_name = {
            name_by_key[key]: ImageInfo(*json.loads(value)) for key, value in cache.get(name_by_key)
        }
        uncached_keys = [key for key, name in name_by_key.items() if name not in info_by_name]
        results = map_in_threads(validate_image, uncached_keys, "Checking photos", progress)
        pending_entries = {}
        for info, key in zip(results, uncached_keys, strict=True):
            if info:
                info_by_name[name_by_key[key]] = info
                pending_entries[key] = json.dumps(info).encode()
            if len(pending_entries) == _CACHE_BATCH_SIZE or key == uncached_keys[-1]:
                cache.put(pending_entries)
                pending_entries.clear()
    return info_by_name, errors


def _extract_jpeg_header(file: IO[bytes]) -> IO[bytes] | None:
    """Return `file` without its scan data, if it is a JPEG with one complete scan; else None.

    Such a file decodes if its header does, and the header decodes about ten times faster.
    """
    is_jpeg = file.read(2) == _START_OF_IMAGE
    data = _START_OF_IMAGE + file.read(_MAX_JPEG_BYTES) if is_jpeg else b""
    file.seek(0)
    offset = 2
    marker = b""
    while marker != _START_OF_SCAN and data[offset : offset + 1] == b"\xff":
        marker = data[offset : offset + 2]
        segment_length = int.from_bytes(data[offset + 2 : offset + 4])
        offset += 2 + segment_length
    if marker != _START_OF_SCAN:
        return None
    next_marker = _JPEG_MARKER.search(data, offset)
    if not next_marker or next_marker[0] != _END_OF_IMAGE:
        return None
    return BytesIO(data[:offset] + _END_OF_IMAGE)
