"""A disk cache for results that are expensive to compute. Deleting it loses no data."""

import errno
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from gfdl.paths import get_storage_path

CACHE_FILE_NAME = "cache.sqlite"
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PRIMARY_CODE_MASK = 0xFF
_BUSY_TIMEOUT_SECONDS = 60

_subdirectory = ""  # Relative to GFDL_HOME.


def set_cache_subdirectory(name: str) -> None:
    """Store this process's cache in the subdirectory `name` of GFDL_HOME."""
    global _subdirectory
    _subdirectory = name


def get_cache_directory() -> Path:
    """Return the directory that holds this process's cache."""
    return get_storage_path(_subdirectory)


class Cache:
    """A key-value store for one `kind` of result, in the SQLite database at `path`.

    A corrupt database is replaced by an empty one. Other database errors raise OSError.
    """

    def __init__(self, path: Path, kind: str) -> None:
        self._path = path
        self._kind = kind
        self._connection: sqlite3.Connection | None = None

    def get(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Yield (key, value) for each of `keys` that is cached."""
        query = "SELECT key, value FROM cache WHERE kind = ? AND key = ?"
        for key in keys:
            yield from self._execute(query, [(self._kind, key)])

    def put(self, values: Mapping[str, bytes]) -> None:
        """Insert or replace `values`, by key, in one transaction."""
        rows = [(self._kind, key, value) for key, value in values.items()]
        self._execute("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", rows)

    def evict_entries(self, digests: Collection[str]) -> None:
        """Delete the entries of every kind whose key is in `digests`, and shrink the file."""
        kinds = [kind for (kind,) in self._execute("SELECT DISTINCT kind FROM cache", [()])]
        rows = [(kind, digest) for kind in kinds for digest in digests]
        self._execute("DELETE FROM cache WHERE kind = ? AND key = ?", rows)
        self._execute("VACUUM", [()])

    def close(self) -> None:
        """Close the connection. The next operation opens a new one."""
        if self._connection:
            self._connection.close()
        self._connection = None

    def _execute(self, statement: str, parameter_rows: list[tuple], can_retry: bool = True) -> list:
        """Run `statement` once for each of `parameter_rows`, and return all result rows."""
        try:
            connection = self._connection or self._connect()
            result_rows: list[tuple] = []
            with connection:
                for parameters in parameter_rows:
                    result_rows += connection.execute(statement, parameters)
            return result_rows
        except sqlite3.DatabaseError as error:
            code = error.sqlite_errorcode & _PRIMARY_CODE_MASK
            if code not in _CORRUPTION_CODES or not can_retry:
                error_number = errno.ENOSPC if code == sqlite3.SQLITE_FULL else errno.EIO
                raise OSError(error_number, str(error)) from error
        self.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        return self._execute(statement, parameter_rows, can_retry=False)

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # SQLite's timeout does not apply while another process switches to WAL mode.
        with FileLock(self._path.with_suffix(".lock")):
            self._connection = sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT_SECONDS)
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS cache"
                " (kind TEXT, key TEXT, value BLOB, PRIMARY KEY (kind, key))"
            )
        return self._connection


@contextmanager
def open_cache(kind: str) -> Iterator[Cache]:
    """Yield this process's cache for results of `kind`, and close it on exit."""
    with closing(Cache(get_cache_directory() / CACHE_FILE_NAME, kind)) as cache:
        yield cache
