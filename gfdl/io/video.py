"""Samples evenly spaced frames from a video or an animation, to be used as photos.

A frame's path is its video's path followed by its time, as in ripening.mp4/000012.480s.jpg.
"""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from io import BytesIO
from threading import Lock
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image, ImageSequence

from gfdl.errors import UserError
from gfdl.io.cache import open_cache
from gfdl.io.filesystem import PHOTO_SUFFIXES, FileSystem, compute_fingerprint, is_video
from gfdl.io.images import encode_jpeg, normalize_image
from gfdl.io.pillow_limits import override_pillow_limits
from gfdl.progress import ProgressCallback, ignore_progress

FRAME_SIZE = 1024  # The longest side of an extracted frame, in pixels.
_FRAME_JPEG_QUALITY = 92
_FRAME_CACHE_KIND = "frame"
_INDEX_CACHE_KIND = "video"
_FINGERPRINT_BYTES = 2**20  # Hashed at each end of the file.
_MAX_FRAME_PIXELS = 8192 * 4352
_MIN_PACKET_FRACTION = 0.9  # Of the frame count in the header; fewer means a truncated file.
_ANIMATION_FORMATS = ["GIF", "WEBP"]
_DEFAULT_FRAME_DURATION_MS = 100
_ALLOWED_CONTAINERS = "mov,matroska,avi"  # Others, such as playlists, can reference other files.
_HDR_TRANSFER_FUNCTIONS = {16, 18}  # PQ and HLG.
_UNSPECIFIED_COLORSPACE = 2
_MIN_HD_HEIGHT = 720
_DAMAGED_MESSAGE = (
    "The video is damaged or cut off, or of a kind that cannot be read. Save it as MP4."
)
_extraction_lock = Lock()

type Frames = Iterator[tuple[float, Image.Image]]  # Each frame's time in seconds, and its image.


class MediaFiles(NamedTuple):
    """The names of a source's photos and of its videos."""

    photos: list[str]
    videos: list[str]

    @property
    def is_mostly_video(self) -> bool:
        """Whether the source loads as video frames instead of as photos."""
        return len(self.videos) > len(self.photos)


def classify_media_files(files: FileSystem, names: Collection[str]) -> MediaFiles:
    """Classify `names`, files in `files`, by suffix. A sole animated GIF or WebP is a video."""
    photos = [name for name in names if name.lower().endswith(PHOTO_SUFFIXES)]
    videos = [name for name in names if is_video(name)]
    if len(photos) == 1 and not videos and _is_animation(files, photos[0]):
        return MediaFiles(photos=[], videos=photos)
    return MediaFiles(photos, videos)


def read_video(
    files: FileSystem, name: str, max_frames: int, progress: ProgressCallback = ignore_progress
) -> list[tuple[str, float, str]]:
    """Return (path, seconds, digest) for up to `max_frames` frames of the file `name` in `files`.

    Unless the frames are cached, they are extracted into the cache, with reports to `progress`.
    """
    with files.open(name) as file:
        key = f"{_compute_video_fingerprint(file)} {max_frames}"
    cached_index = _read_cache(_INDEX_CACHE_KIND, key)
    if cached_index:
        frames = json.loads(cached_index)
    else:
        frames = _extract_frames(files, name, max_frames, progress)
    return [(f"{name}/{seconds:010.3f}s.jpg", seconds, digest) for seconds, digest in frames]


def open_frame(files: FileSystem, path: str, digest: str, max_frames: int) -> IO[bytes]:
    """Return the JPEG of the frame with `path` and `digest`.

    On a cache miss, up to `max_frames` frames are extracted again from its video in `files`.
    """
    jpeg = _read_cache(_FRAME_CACHE_KIND, digest)
    if not jpeg:
        with _extraction_lock:
            if not _read_cache(_FRAME_CACHE_KIND, digest):
                video_name = path.rpartition("/")[0]
                _extract_frames(files, video_name, max_frames, ignore_progress)
        jpeg = _read_cache(_FRAME_CACHE_KIND, digest)
    if not jpeg:
        raise UserError("The video has changed.")
    return BytesIO(jpeg)


def _is_animation(files: FileSystem, name: str) -> bool:
    try:
        with files.open(name) as file, override_pillow_limits():
            image = Image.open(file, formats=_ANIMATION_FORMATS)
            return getattr(image, "is_animated", False)
    except UserError, OSError, Image.DecompressionBombError:
        return False


def _read_cache(kind: str, key: str) -> bytes | None:
    with open_cache(kind) as cache:
        return dict(cache.get([key])).get(key)


def _compute_video_fingerprint(file: IO[bytes]) -> str:
    """Hash the size and both ends of `file`. A full hash is slower than extracting the frames."""
    head = file.read(_FINGERPRINT_BYTES)
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _FINGERPRINT_BYTES, 0))
    tail = file.read()
    return compute_fingerprint([size, head.hex(), tail.hex()])


def _extract_frames(
    files: FileSystem, name: str, max_frames: int, progress: ProgressCallback
) -> list[tuple[float, str]]:
    """Cache up to `max_frames` frames of the file `name`, and return their (seconds, digest)."""
    iterate_frames = _iterate_video_frames if is_video(name) else _iterate_animation_frames
    digest_by_time = {}
    with files.open(name) as file, open_cache(_FRAME_CACHE_KIND) as cache, override_pillow_limits():
        fingerprint = _compute_video_fingerprint(file)
        file.seek(0)
        for seconds, image in iterate_frames(file, max_frames, progress):
            seconds = round(seconds, 3)
            digest = compute_fingerprint([fingerprint, seconds])
            digest_by_time[seconds] = digest
            cache.put({digest: encode_jpeg(image, FRAME_SIZE, _FRAME_JPEG_QUALITY)})
    if not digest_by_time:
        raise UserError(_DAMAGED_MESSAGE)
    frames = sorted(digest_by_time.items())
    with open_cache(_INDEX_CACHE_KIND) as cache:
        cache.put({f"{fingerprint} {max_frames}": json.dumps(frames).encode()})
    return frames


def _sample_evenly(items: Sequence[int], max_count: int) -> set[int]:
    positions = np.linspace(0, len(items) - 1, min(max_count, len(items)))
    return {items[index] for index in positions.round().astype(int)}


def _iterate_animation_frames(
    file: IO[bytes], max_frames: int, progress: ProgressCallback
) -> Frames:
    try:
        animation = Image.open(file, formats=_ANIMATION_FORMATS)
        frame_count = getattr(animation, "n_frames", 1)
        selected_indices = _sample_evenly(range(frame_count), max_frames)
        seconds = 0.0
        for index, frame in enumerate(ImageSequence.Iterator(animation)):
            progress("Reading the animation", index, frame_count)
            frame.load()
            if index in selected_indices:
                yield seconds, normalize_image(frame.convert("RGBA"))
            seconds += (frame.info.get("duration") or _DEFAULT_FRAME_DURATION_MS) / 1000
    except (OSError, EOFError, ValueError) as error:
        raise UserError(_DAMAGED_MESSAGE) from error


def _iterate_video_frames(file: IO[bytes], max_frames: int, progress: ProgressCallback) -> Frames:
    import av  # Imported lazily, because it is slow to import and rarely used.

    def open_container() -> Any:
        file.seek(0)
        container = av.open(file, "r", container_options={"format_whitelist": _ALLOWED_CONTAINERS})
        if not container.streams.video:
            raise UserError("The file holds no video.")
        return container

    try:
        with open_container() as container:
            timestamps, keyframe_timestamps = _read_timestamps(container)
        # Keyframes decode independently, so if there are enough, no other frame is decoded.
        keyframes_only = len(keyframe_timestamps) >= max_frames
        candidates = keyframe_timestamps if keyframes_only else timestamps
        selected_timestamps = _sample_evenly(candidates, max_frames)
        with open_container() as container:
            yield from _decode_frames(container, selected_timestamps, keyframes_only, progress)
    except av.FFmpegError as error:
        raise UserError(_DAMAGED_MESSAGE) from error


def _iterate_packets(container: Any) -> Iterator[Any]:
    for packet in container.demux(container.streams.video[0]):
        if packet.size:
            packet.pts = packet.dts if packet.pts is None else packet.pts  # AVI has only `dts`.
            yield packet


def _read_timestamps(container: Any) -> tuple[list[int], list[int]]:
    """Return the sorted presentation timestamps of all frames, and of the keyframes."""
    stream = container.streams.video[0]
    if stream.codec_context.width * stream.codec_context.height > _MAX_FRAME_PIXELS:
        raise UserError("The video is larger than 8K. Save a smaller copy.")
    packets = [
        (packet.pts, packet.is_keyframe, packet.is_discard)
        for packet in _iterate_packets(container)
    ]
    if len(packets) < stream.frames * _MIN_PACKET_FRACTION and container.format.name != "avi":
        raise UserError(_DAMAGED_MESSAGE)
    frames = sorted((pts, is_keyframe) for pts, is_keyframe, discard in packets if not discard)
    timestamps = [pts for pts, _ in frames]
    keyframe_timestamps = [pts for pts, is_keyframe in frames if is_keyframe]
    return timestamps, keyframe_timestamps


def _decode_frames(
    container: Any, timestamps: set[int], keyframes_only: bool, progress: ProgressCallback
) -> Frames:
    """Yield the frames at `timestamps`, with times relative to the first of them."""
    stream = container.streams.video[0]
    first_timestamp = min(timestamps, default=0)
    converter = _FrameConverter(stream.sample_aspect_ratio)
    codec = stream.codec_context
    codec.thread_type = "AUTO"

    def decode_packets() -> Iterator[Any]:
        for packet in _iterate_packets(container):
            if packet.pts in timestamps or not keyframes_only:
                codec.skip_frame = "DEFAULT" if packet.pts in timestamps else "NONREF"
                yield from codec.decode(packet)
        yield from codec.decode(None)  # Flushes the decoder.

    selected_frames = (frame for frame in decode_packets() if frame.pts in timestamps)
    for index, frame in enumerate(selected_frames):
        progress("Reading the video", index, len(timestamps))
        seconds = float((frame.pts - first_timestamp) * stream.time_base)
        yield seconds, converter.convert_frame(frame)


class _FrameConverter:
    """Converts video frames to oriented sRGB images with square pixels."""

    def __init__(self, pixel_aspect_ratio: Fraction | None) -> None:
        self._pixel_aspect_ratio = float(pixel_aspect_ratio or 1)
        self._graph_by_size: dict[tuple[int, int], Any] = {}

    def convert_frame(self, frame: Any) -> Image.Image:
        """Return the PyAV `frame` as an image of at most FRAME_SIZE pixels per side."""
        size = frame.width, frame.height
        if size not in self._graph_by_size:
            self._graph_by_size[size] = self._build_filter_graph(frame)
        graph = self._graph_by_size[size]
        rotation_degrees = frame.rotation
        graph.push(frame)
        return graph.pull().to_image().rotate(rotation_degrees, expand=True)

    def _build_filter_graph(self, frame: Any) -> Any:
        from av.filter import Graph

        display_width = frame.width * self._pixel_aspect_ratio
        scale = min(FRAME_SIZE / max(display_width, frame.height), 1)
        options = {"w": str(round(scale * display_width)), "h": str(round(scale * frame.height))}
        if frame.colorspace == _UNSPECIFIED_COLORSPACE and frame.height >= _MIN_HD_HEIGHT:
            options["in_color_matrix"] = "bt709"  # The default of video players for HD.
        if frame.color_trc in _HDR_TRANSFER_FUNCTIONS:
            options |= {"out_transfer": "bt709", "out_primaries": "bt709", "intent": "perceptual"}
        graph = Graph()
        source = graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 1000)
        )
        filters = [graph.add("scale", **options), graph.add("format", "rgb24")]
        graph.link_nodes(source, *filters, graph.add("buffersink")).configure()
        return graph
