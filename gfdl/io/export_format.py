"""How a .gfdl file is recognized. See docs/storage.md."""

import zipfile
from pathlib import Path

from gfdl.io.filesystem import open_zip

METADATA_PREFIX = ".gfdl/"  # No photo's path starts with a dot.
MANIFEST_FILE_NAME = "export.json"


def is_export(path: Path) -> bool:
    """Return whether `path` is a zip with an export manifest, whatever its suffix."""
    if not zipfile.is_zipfile(path):
        return False
    with open_zip(path) as archive:
        return METADATA_PREFIX + MANIFEST_FILE_NAME in archive.namelist()
