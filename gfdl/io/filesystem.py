"""One read-only interface to a directory, a zip or a single file. Zips are never extracted."""

import hashlib
import json
import lzma
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from gfdl.errors import UserError
from gfdl.io import limits

PHOTO_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".heic",
    ".heif",
    ".avif",
    ".tif",
    ".tiff",
    ".bmp",
    ".gif",
)
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi")
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)
_SYSTEM_FILE_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}
_ZIP_DEFLATE64 = 9
_ZIP_ENCRYPTED_FLAG = 0x1
_ZIP_UTF8_FLAG = 0x800


class Directory:
    """The files under the directory `path`, named by their relative POSIX paths."""

    encoding = None

    def __init__(self, path: Path) -> None:
        self.path = path

    def get_file_signatures(self) -> dict[str, str]:
        """Return each file's size and modification time as a string, sorted by file name."""
        signatures: dict[str, str] = {}
        self._walk(self.path, "", {self.path.resolve()}, signatures)
        return dict(sorted(signatures.items()))

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Yield the file `name` for binary reading, or raise UserError with the cause."""
        path = self.path / name
        if "\ufffd" in name and not path.exists():
            raise UserError("Its name is in an old encoding. Rename it.")
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise UserError("It is not a file, or is a folder that cannot be opened.")
            limits.check_file_size(status.st_size, is_video(name))
            file = path.open("rb")
        except FileNotFoundError as error:
            raise UserError("The file is missing.") from error
        except OSError as error:
            raise UserError(f"The file cannot be read: {error.strerror}.") from error
        with file:
            yield file

    def has_file(self, name: str) -> bool:
        """Return whether `name` is a regular file."""
        return (self.path / name).is_file()

    def close(self) -> None:
        """Do nothing, since a directory holds no file handle."""

    def _walk(
        self, directory: Path, prefix: str, ancestors: set[Path], signatures: dict[str, str]
    ) -> None:
        """Add the files under `directory` to `signatures`, with `prefix` before their names."""
        with os.scandir(directory) as entries:
            for entry in entries:
                if _is_ignored(entry.name):
                    continue
                name = prefix + os.fsencode(entry.name).decode(errors="replace")
                try:
                    if entry.is_dir():
                        target = Path(entry).resolve()
                        if not (entry.is_symlink() and _is_nested_with(target, ancestors)):
                            self._walk(Path(entry), f"{name}/", ancestors | {target}, signatures)
                    else:
                        unique_name = make_unique_name(name, signatures)
                        signatures[unique_name] = _format_signature(entry.stat())
                except OSError:  # List the entry anyway, so that `open` reports the cause.
                    signatures[name] = ""
                limits.check_file_count(len(signatures))


class SingleFile(Directory):
    """The photo or video at `path`, presented as a directory with one file."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent
        self._name = path.name

    def get_file_signatures(self) -> dict[str, str]:
        """Return the file's size and modification time as a string, by file name."""
        status = (self.path / self._name).stat()
        return {self._name: _format_signature(status)}


class Archive:
    """The entries of the zip at `path`.

    Names that are not UTF-8 are decoded with `encoding`, which is detected if None. The attribute
    `encoding` is the code page that was used, or None if all names are UTF-8.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self._zip = open_zip(path)
        self._entries: dict[str, zipfile.ZipInfo] = {}
        entries = self._zip.infolist()
        if any(entry.compress_type == _ZIP_DEFLATE64 for entry in entries):
            self.close()
            raise UserError(
                "That zip is packed with Deflate64, as Windows packs large ones. Unzip it, and "
                "open the folder."
            )
        raw_names, self.encoding = _decode_entry_names(entries, encoding)
        for entry, raw_name in zip(entries, raw_names, strict=True):
            # Windows tools write backslashes; "./" comes from zipping the current directory.
            name = raw_name.replace("\\", "/").removeprefix("./").lstrip("/")
            is_file = name and not name.endswith("/")
            if is_file and not any(map(_is_ignored, name.split("/"))):
                self._entries[make_unique_name(name, self._entries)] = entry
                limits.check_file_count(len(self._entries))

    def get_file_signatures(self) -> dict[str, str]:
        """Return each entry's size and CRC as a string, sorted by entry name."""
        entries = sorted(self._entries.items())
        return {name: f"{entry.file_size} {entry.CRC}" for name, entry in entries}

    def has_file(self, name: str) -> bool:
        """Return whether the zip has an entry `name`."""
        return name in self._entries

    def close(self) -> None:
        """Close the zip's file handle."""
        self._zip.close()

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Yield the entry `name` for binary reading, or raise UserError with the cause."""
        if name not in self._entries:
            raise UserError("The file is missing.")
        if ".." in name.split("/"):
            raise UserError("Its name points outside the zip.")
        entry = self._entries[name]
        limits.check_file_size(entry.file_size, is_video(name))
        if entry.flag_bits & _ZIP_ENCRYPTED_FLAG:
            raise UserError("The file is locked with a password.")
        try:
            with self._zip.open(entry) as file:
                yield file
        except ZIP_ERRORS as error:
            raise UserError(f"The file cannot be unzipped: {error}.") from error


type FileSystem = Directory | Archive


def open_filesystem(path: Path, encoding: str | None = None) -> FileSystem:
    """Open the directory, photo, video or zip at `path`. `encoding` applies to a zip's names."""
    if not os.access(path, os.R_OK):
        raise UserError(f"There is no folder or zip at {path} that can be read. Check the path.")
    if path.is_dir():
        return Directory(path)
    if path.suffix.lower() in (*PHOTO_SUFFIXES, *VIDEO_SUFFIXES):
        return SingleFile(path)
    return Archive(path, encoding)


def compute_listing_fingerprint(path: Path, encoding: str | None = None) -> str:
    """Return a hash of the file signatures at `path`. `encoding` applies to a zip's names."""
    with closing(open_filesystem(path, encoding)) as files:
        return compute_fingerprint(files.get_file_signatures())


def is_video(name: str) -> bool:
    """Return whether the file name `name` ends in one of VIDEO_SUFFIXES."""
    return name.lower().endswith(VIDEO_SUFFIXES)


def resolve_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` as an absolute path, with "~" and symbolic links resolved."""
    if not os.fspath(path):
        raise UserError("The path is empty. Give the path of a folder or a zip.")
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def compute_fingerprint(value: object) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 of `value` as JSON."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def open_zip(file: Path | IO[bytes]) -> zipfile.ZipFile:
    """Open `file` as a zip, and raise UserError if its uncompressed size exceeds the limit.

    This also validates workbooks and .npz files, which are zips.
    """
    try:
        archive = zipfile.ZipFile(file)
    except (*ZIP_ERRORS, OSError, ValueError) as error:
        raise UserError(
            "That is not a folder or a readable zip. If it is a zip, it may have been cut "
            "off: make it again."
        ) from error
    assert archive.fp
    uncompressed_size = sum(entry.file_size for entry in archive.infolist())
    compressed_size = archive.fp.seek(0, os.SEEK_END)
    limits.check_uncompressed_size(uncompressed_size, compressed_size)
    return archive


def make_unique_name(name: str, existing_names: Container[str]) -> str:
    """Return `name`, numbered as in "a (2).jpg" if it is in `existing_names`."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    number = 1
    while name in existing_names:
        number += 1
        name = f"{stem} ({number}){suffix}"
    return name


def _format_signature(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"


def _is_nested_with(target: Path, ancestors: set[Path]) -> bool:
    """Return whether `target` contains one of `ancestors` (a cycle) or is inside one (a repeat)."""
    return any(
        target.is_relative_to(ancestor) or ancestor.is_relative_to(target) for ancestor in ancestors
    )


def _decode_entry_names(
    entries: list[zipfile.ZipInfo], encoding: str | None
) -> tuple[list[str], str | None]:
    """Return the names of `entries`, and the code page used for those that are not UTF-8.

    Without the UTF-8 flag, macOS writes UTF-8 and Windows writes its locale's code page.
    """
    encoded_names = [
        entry.orig_filename.encode("utf-8" if entry.flag_bits & _ZIP_UTF8_FLAG else "cp437")
        for entry in entries
    ]
    legacy_names = b"\n".join(name for name in encoded_names if not _can_decode(name, "utf-8"))
    code_page = encoding or _detect_code_page(legacy_names)
    names = [
        name.decode("utf-8" if _can_decode(name, "utf-8") else code_page, "replace")
        for name in encoded_names
    ]
    return names, code_page if legacy_names else None


def _detect_code_page(names: bytes) -> str:
    """Return "cp932" if `names` is probably Japanese, and otherwise "cp850"."""
    # Accented letters decoded as Japanese become isolated characters inside Latin words.
    words = re.findall(r"[A-Za-z]?[^\0-\x7f]+[A-Za-z]?", names.decode("cp932", "replace"))
    isolated_count = sum(len(word) > 1 and len(re.sub("[A-Za-z]", "", word)) == 1 for word in words)
    is_japanese = _can_decode(names, "cp932") and 2 * isolated_count < len(words)
    return "cp932" if is_japanese else "cp850"


def _can_decode(name: bytes, encoding: str) -> bool:
    return "\ufffd" not in name.decode(encoding, "replace")


def _is_ignored(name: str) -> bool:
    """Return whether the path component `name` is a hidden, lock or system file."""
    is_hidden = name.startswith((".", "~$")) and name != ".."
    return is_hidden or name.lower() in _SYSTEM_FILE_NAMES
