"""Applies this package's limits to Pillow for the duration of a decode.

Pillow has no per-call limits: its plugins read two module attributes, both when a file is opened
and when it is loaded.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from PIL import Image, PngImagePlugin

from gfdl.io.limits import MAX_MEGAPIXELS

_lock = Lock()
_active_count = 0
_original_limits: tuple[int | None, int]


@contextmanager
def override_pillow_limits() -> Iterator[None]:
    """Let Pillow decode up to MAX_MEGAPIXELS, and PNGs with the long metadata that editors write.

    Contexts may overlap across threads: the first to enter saves the caller's limits, and the
    last to exit restores them.
    """
    global _active_count, _original_limits
    with _lock:
        if _active_count == 0:
            _original_limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
            Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6
            PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
        _active_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_count -= 1
            if _active_count == 0:
                Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = _original_limits
