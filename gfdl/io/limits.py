"""Input size limits. Each is checked before the work that it bounds."""

from gfdl.errors import UserError

MAX_FILES = 250_000
MAX_STATES = 1_000
MAX_MEGAPIXELS = 250
MAX_FILE_MB = 2_000
MAX_TABLE_MB = 100
MAX_COLUMNS = 1_000
MAX_VIDEO_MB = 100_000
MAX_UNCOMPRESSED_GB = 1_000
# Photos barely compress, so a zip with a higher ratio holds other data.
MAX_COMPRESSION_RATIO = 100
_RATIO_EXEMPT_BYTES = 10**9  # Up to this uncompressed size, any ratio is accepted.


def check_file_count(count: int) -> None:
    """Raise UserError if `count` exceeds MAX_FILES."""
    if count > MAX_FILES:
        raise UserError(f"That holds more than {MAX_FILES:,} files. Choose a smaller part of it.")


def check_state_count(count: int) -> None:
    """Raise UserError if `count` exceeds MAX_STATES."""
    if count > MAX_STATES:
        raise UserError(
            f"That would make {count:,} states, and the limit is {MAX_STATES:,}. Check that each "
            "folder, or each name in the table's state column, is a state."
        )


def check_column_count(count: int) -> None:
    """Raise UserError if `count` exceeds MAX_COLUMNS."""
    if count > MAX_COLUMNS:
        raise UserError(f"The table has more than {MAX_COLUMNS:,} columns.")


def check_file_size(size: int, is_video: bool) -> None:
    """Raise UserError if `size` bytes exceeds MAX_FILE_MB, or MAX_VIDEO_MB if `is_video`."""
    max_megabytes = MAX_VIDEO_MB if is_video else MAX_FILE_MB
    if size > max_megabytes * 10**6:
        raise UserError(f"The file is larger than {max_megabytes:,} MB.")


def check_uncompressed_size(uncompressed_size: int, compressed_size: int) -> None:
    """Raise UserError if `uncompressed_size` is too large, or too large for `compressed_size`.

    Both are in bytes.
    """
    ratio_limit = max(_RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * compressed_size)
    if uncompressed_size > min(MAX_UNCOMPRESSED_GB * 10**9, ratio_limit):
        raise UserError(
            f"That would unpack to {uncompressed_size / 1e9:,.1f} GB. The limit is "
            f"{MAX_COMPRESSION_RATIO} times its own size, and {MAX_UNCOMPRESSED_GB:,} GB. "
            "Unzip it, and open the folder."
        )
