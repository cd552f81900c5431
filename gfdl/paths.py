"""Paths of bundled and stored files, and atomic writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from platformdirs import user_data_path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent


def get_bundled_path(*parts: str) -> Path:
    """Return the path of `app.py`, or of a file under `pages/` or `assets/`, from its `parts`.

    These are inside the package in a wheel, and next to the package in a checkout.
    """
    is_wheel = (_PACKAGE_DIRECTORY / "app.py").exists()
    root = _PACKAGE_DIRECTORY if is_wheel else _PACKAGE_DIRECTORY.parent
    return root.joinpath(*parts)


def get_storage_path(*parts: str) -> Path:
    """Return `parts` joined to GFDL_HOME, the root directory of all stored data."""
    home = Path(os.environ.get("GFDL_HOME") or user_data_path("gfdl-explorer", appauthor=False))
    return home.expanduser().resolve().joinpath(*parts)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success and is deleted on error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())  # Otherwise a power failure could leave `path` truncated.
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
