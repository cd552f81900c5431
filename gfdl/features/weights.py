"""The download of pretrained weights into the Hugging Face cache."""

import errno
import logging
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Any

from safetensors import SafetensorError

from gfdl.errors import UserError
from gfdl.progress import ProgressCallback, ignore_progress

_FILE_NAME = "model.safetensors"
_BYTES_PER_MEGABYTE = 10**6
_POLL_INTERVAL_SECONDS = 0.2

_has_segmenter_download_failed = False


@dataclass(frozen=True)
class PretrainedWeights:
    """The weights in the Hugging Face repository `repository_id`, displayed as `title`.

    A download fails if the server does not answer within `start_timeout_seconds`. Offline, the
    hub client itself retries for up to several minutes.
    """

    title: str
    repository_id: str
    start_timeout_seconds: float = math.inf

    def find_cached(self) -> str | None:
        """Return the path of the weights in the cache, or None if they are absent."""
        from huggingface_hub import try_to_load_from_cache  # Slow to import.

        cached_path = try_to_load_from_cache(self.repository_id, _FILE_NAME)
        return cached_path if isinstance(cached_path, str) else None

    def fetch(self, progress: ProgressCallback = ignore_progress) -> str:
        """Return the path of the weights. Only a cache miss causes a network request.

        `progress` receives the downloaded and total megabytes, and cancels by raising.
        """
        return self.find_cached() or self._download(progress)

    def load[T](self, read_file: Callable[[str], T]) -> T:
        """Return `read_file(path)` of the weights. A corrupt file is downloaded again."""
        path = self.fetch()
        try:
            return read_file(path)
        except SafetensorError:  # `path` is a symlink in the cache: delete it and its target.
            Path(path).resolve().unlink()
            Path(path).unlink(missing_ok=True)
        return read_file(self.fetch())

    def _download(self, progress: ProgressCallback) -> str:
        """Download in a background thread, while the calling thread reports to `progress`."""
        from huggingface_hub import hf_hub_download
        from tqdm import tqdm

        downloaded_bytes = total_bytes = 0
        start_event, stop_event = Event(), Event()
        path_future: Future[str] = Future()

        class ByteCounter(tqdm):
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"disable": True})  # `progress` shows it.
                start_event.set()

            def update(self, n: float | None = 1) -> None:
                nonlocal downloaded_bytes, total_bytes
                total_bytes = max(total_bytes, int(self.total or 0))
                downloaded_bytes += int(n or 0)
                if stop_event.is_set():
                    raise InterruptedError

        def download_file() -> None:
            try:
                path = hf_hub_download(self.repository_id, _FILE_NAME, tqdm_class=ByteCounter)
                path_future.set_result(path)
            except Exception as error:  # The hub client and its HTTP library share no base class.
                path_future.set_exception(error)

        thread = Thread(target=download_file, daemon=True)
        thread.start()
        deadline = time.monotonic() + self.start_timeout_seconds
        try:
            while thread.is_alive():
                if not start_event.is_set() and time.monotonic() > deadline:
                    raise self._translate_download_error(TimeoutError())
                self._report_download(progress, downloaded_bytes, total_bytes)
                thread.join(_POLL_INTERVAL_SECONDS)
        finally:
            stop_event.set()
        if error := path_future.exception():
            raise self._translate_download_error(error) from error
        return path_future.result()

    def _report_download(
        self, progress: ProgressCallback, downloaded_bytes: int, total_bytes: int
    ) -> None:
        total_megabytes = total_bytes // _BYTES_PER_MEGABYTE
        downloaded_megabytes = min(downloaded_bytes // _BYTES_PER_MEGABYTE, total_megabytes)
        size_text = f", {total_megabytes} MB" if total_megabytes else ""
        stage = f"Downloading {self.title}{size_text}"
        progress(stage, downloaded_megabytes, max(total_megabytes, 1))

    def _translate_download_error(self, error: BaseException) -> Exception:
        """Return OSError(ENOSPC) if `error` reports a full disk, and a UserError otherwise."""
        if "No space left" in str(error) or getattr(error, "errno", None) == errno.ENOSPC:
            return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return UserError(
            f"The weights of {self.title} could not be downloaded from huggingface.co. "
            "Connect to the internet and try again; they are needed only once. Behind a proxy, "
            "set HTTPS_PROXY. With no network, copy the Hugging Face cache "
            f"(~/.cache/huggingface) from a machine that has loaded {self.repository_id}."
        )


SEGMENTER_WEIGHTS = PretrainedWeights(
    "SAM 2", "facebook/sam2.1-hiera-tiny", start_timeout_seconds=5
)


def fetch_segmenter(progress: ProgressCallback = ignore_progress) -> bool:
    """Download SEGMENTER_WEIGHTS if needed, and return whether they are cached.

    Masks are approximate without them, so a failure is logged, and not retried by this process.
    """
    global _has_segmenter_download_failed
    if not _has_segmenter_download_failed:
        try:
            SEGMENTER_WEIGHTS.fetch(progress)
        except UserError as error:
            _has_segmenter_download_failed = True
            logging.getLogger("gfdl").warning("Masks are approximate. %s", error)
    return SEGMENTER_WEIGHTS.find_cached() is not None
