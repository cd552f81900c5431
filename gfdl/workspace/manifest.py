"""Project manifests. They need no large library, so the server can start while those load."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from gfdl.io.filesystem import compute_listing_fingerprint
from gfdl.paths import write_atomically

FORMAT = 4
MANIFEST_FILE_NAME, LAST_OPENED_FILE_NAME = "project.json", "last-opened"
UPLOAD_FILE_NAME = "photos.zip"
# Formats 1 and 2 have no steps, and this is their only one.
_LEGACY_STEP = {"title": "", "photos": "photos.json", "edits": None, "features": "features.npz"}


def load_manifest(directory: Path) -> dict[str, Any]:
    """Return the manifest in `directory`. A damaged one is rebuilt from the newest files."""
    defaults = {"run": None, "next_id": 0, "steps": [_LEGACY_STEP]}
    try:
        manifest = defaults | json.loads((directory / MANIFEST_FILE_NAME).read_bytes())
        texts = [manifest[key] for key in ("name", "note", "source")]
        if (
            all(isinstance(text, str) for text in texts)
            and manifest["format"]
            and manifest["steps"]
        ):
            return {"n_photos": 0} | manifest
    except ValueError, TypeError, KeyError:
        pass
    step = {kind: _find_newest_file(directory, kind) for kind in ("photos", "edits", "features")}
    run = _find_newest_file(directory, "run")
    return defaults | {
        "format": FORMAT,
        "name": f"Damaged collection {directory.name[:4]}",
        "note": "",
        "source": UPLOAD_FILE_NAME,
        "n_photos": 0,
        "steps": [{"title": ""} | step],
        "run": int(run.removeprefix("run-").removesuffix(".npz")) if run else None,
        "damaged": True,
    }


def list_project_directories(root: Path) -> list[Path]:
    """Return the project directories under `root`, the latest changed first."""
    paths = root.glob(f"projects/[!.]*/{MANIFEST_FILE_NAME}")
    return [path.parent for path in sorted(paths, key=lambda path: -path.stat().st_mtime)]


def find_project_by_source(root: Path, source: str) -> Path | None:
    """Return the directory of the project under `root` that was made from `source`."""
    return next(
        (
            path
            for path in list_project_directories(root)
            if load_manifest(path)["source"] == source
        ),
        None,
    )


def find_unchanged_project(root: Path, path: Path) -> str | None:
    """Return the id of the project made from `path`, if its files are unchanged since."""
    if (directory := find_project_by_source(root, str(path))) is None:
        return None
    is_unchanged = load_manifest(directory).get("fingerprint") == compute_listing_fingerprint(path)
    return directory.name if is_unchanged else None


def save_last_opened(root: Path, project_id: str) -> None:
    """Record `project_id` as the last opened under `root`."""
    with suppress(OSError), write_atomically(root / LAST_OPENED_FILE_NAME) as temporary_path:
        temporary_path.write_text(project_id)  # A full disk must not stop people from looking.


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Atomically write `content` to `path`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content), encoding="ascii")


def _find_newest_file(directory: Path, kind: str) -> str | None:
    files = [file for file in directory.glob(f"{kind}*") if file.suffix in (".json", ".npz")]
    return max(files, key=lambda file: file.stat().st_mtime_ns).name if files else None
