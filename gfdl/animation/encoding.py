"""The frames of an animation, and their encoding as GIF, WebP, MP4 or a PNG strip."""

import os
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from gfdl.animation.captions import draw_caption
from gfdl.errors import UserError

FORMATS = ("gif", "webp", "mp4", "png")
SECONDS_PER_PHOTO = 0.8
_FRAMES_PER_SECOND = 20
_FRAME_MILLISECONDS = 1000 // _FRAMES_PER_SECOND
_HOLD_SECONDS = 1  # On the last frame. The first frame is held for half as long.
_LOOP_FOREVER = 0  # The loop count of GIF and WebP.

_MAX_WEBP_SIZE = 1600  # Pixels. The encoder holds all frames in memory.
_WEBP_QUALITY = 80  # From 0 to 100.
_WEBP_METHOD = 3  # From 0 (fastest) to 6 (smallest).

_H264_CRF = 18  # The constant rate factor, from 0 (lossless) to 51.
# Values of FFmpeg's enumerations.
_BT709 = 1  # AVColorSpace and AVColorPrimaries.
_SRGB_TRANSFER = 13  # AVColorTransferCharacteristic.
_LIMITED_RANGE = 1  # AVColorRange.

_GIF_TRAILER = b";"
_PALETTE_SIZE = 256  # Colors.
_PALETTE_THUMBNAIL_SIZE = (160, 160)  # Pixels.
_PALETTE_SAMPLE_COUNT = 60_000  # Pixels.
_PALETTE_BASE_DISTANCE = 15.0  # 8-bit RGB levels. Its square is every pixel's minimum weight.
_PALETTE_KMEANS_THRESHOLD = 2  # Pixels. Pillow's k-means stops when fewer change cluster.
_CAPTION_GRAY_LEVELS = np.arange(0, 256, 5, dtype=np.uint8)  # For antialiased text.
_SAMPLES_PER_GRAY_LEVEL = 40  # Pixels.


class Animation(NamedTuple):
    """The frames of one view of a transition.

    Attributes:
        frames: Images of equal size, without captions.
        times: The t of each frame.
        captions: The caption of each frame.
        rows: The rows of the collection's photos that were used.
        steps: The number of frames that play in SECONDS_PER_PHOTO.
        is_synthesized: Whether the frames are generated, rather than real photos.
        states: The state of each frame, or "" where it has none.
    """

    frames: list[Image.Image]
    times: list[float]
    captions: list[str]
    rows: list[int]
    steps: int
    is_synthesized: bool
    states: Sequence[str] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to `path`, whose suffix is .gif, .webp, .mp4, or .png for a strip of frames."""
        output_path = Path(path)
        output_path.write_bytes(self.encode(get_format(output_path)))

    def encode(self, file_format: str) -> bytes:
        """Return the file content in `file_format`, one of FORMATS; "png" is a strip of frames.

        Each frame is captioned with its t, its state, and whether it is synthesized.
        """
        writers = {
            "gif": self._write_gif,
            "webp": self._write_webp,
            "mp4": self._write_mp4,
            "png": self._write_strip,
        }
        buffer = BytesIO()
        writers[file_format](buffer)
        return buffer.getvalue()

    def _iterate_playback_frames(self) -> Iterator[Image.Image]:
        """Return captioned frames, resampled to _FRAMES_PER_SECOND and held at both ends."""
        last_index = len(self.frames) - 1
        source_frame_rate = self.steps / SECONDS_PER_PHOTO
        hold_frames = _HOLD_SECONDS * source_frame_rate
        increment = source_frame_rate / _FRAMES_PER_SECOND
        positions = np.arange(-hold_frames / 2, last_index + hold_frames, increment)
        return map(self._render_frame, positions.clip(0, last_index))

    def _render_frame(self, position: float) -> Image.Image:
        """Return the captioned blend at the fractional frame index `position`."""
        index, fraction = divmod(position, 1)
        if not self.is_synthesized:
            fraction = compute_crossfade_weight(fraction)
        current_frame = self.frames[int(index)]
        next_frame = self.frames[min(int(index) + 1, len(self.frames) - 1)]
        frame = Image.blend(current_frame, next_frame, float(fraction))
        nearest_index = round(position)
        caption_parts = [f"t = {self.times[nearest_index]:.2f}", self.captions[nearest_index]]
        if self.is_synthesized:
            caption_parts.append("(synthesised)")
        draw_caption(frame, "   ".join(filter(None, caption_parts)))
        return frame

    def _write_strip(self, buffer: BytesIO) -> None:
        last_index = len(self.frames) - 1
        indices = [*range(0, last_index, self.steps), last_index]
        frames = [np.asarray(self._render_frame(index)) for index in indices]
        Image.fromarray(np.hstack(frames)).save(buffer, "PNG")

    def _write_webp(self, buffer: BytesIO) -> None:
        if max(self.frames[0].size) > _MAX_WEBP_SIZE:
            raise UserError(f"A WebP can have {_MAX_WEBP_SIZE:,} px at most. Save it as MP4.")
        first_frame, *later_frames = self._iterate_playback_frames()
        first_frame.save(
            buffer,
            "WEBP",
            save_all=True,
            append_images=later_frames,
            quality=_WEBP_QUALITY,
            method=_WEBP_METHOD,
            duration=_FRAME_MILLISECONDS,
            loop=_LOOP_FOREVER,
        )

    def _write_gif(self, buffer: BytesIO) -> None:
        """Stream the frames to `buffer`, each cropped to its difference from the previous one."""
        palette = _build_palette(self.frames)
        previous_frame = None
        for frame in self._iterate_playback_frames():
            indexed_frame = frame.quantize(palette=palette, dither=Image.Dither.NONE)
            if previous_frame is None:
                info = {"loop": _LOOP_FOREVER}
                header, _ = GifImagePlugin.getheader(indexed_frame.copy(), info=info)
                buffer.writelines(header)
                box = (0, 0, *frame.size)
            else:  # An unchanged frame needs one pixel to carry its duration.
                box = ImageChops.difference(frame, previous_frame).getbbox() or (0, 0, 1, 1)
            crop = indexed_frame.crop(box)
            buffer.writelines(GifImagePlugin.getdata(crop, box[:2], duration=_FRAME_MILLISECONDS))
            previous_frame = frame
        buffer.write(_GIF_TRAILER)

    def _write_mp4(self, buffer: BytesIO) -> None:
        import av  # Slow to import.

        # Chroma subsampling in yuv420p requires even dimensions.
        width, height = (length + length % 2 for length in self.frames[0].size)
        options = {"crf": str(_H264_CRF)}
        with av.open(buffer, "w", format="mp4") as container:
            stream = container.add_stream("h264", rate=_FRAMES_PER_SECOND, options=options)
            codec = stream.codec_context
            codec.width, codec.height = width, height
            codec.pix_fmt = "yuv420p"
            codec.colorspace = codec.color_primaries = _BT709
            codec.color_trc = _SRGB_TRANSFER
            codec.color_range = _LIMITED_RANGE
            for frame in self._iterate_playback_frames():
                yuv_frame = av.VideoFrame.from_image(frame).reformat(
                    width, height, "yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
                )
                container.mux(stream.encode(yuv_frame))
            container.mux(stream.encode())  # Flushes the encoder.


def get_format(path: Path) -> str:
    """Return the member of FORMATS that the suffix of `path` names, or raise UserError."""
    file_format = path.suffix.lower().lstrip(".")
    if file_format not in FORMATS:
        raise UserError(f"The file's name must end in .{', .'.join(FORMATS)}; got {path.name}.")
    return file_format


def compute_crossfade_weight(fraction: float) -> float:
    """Return the blend weight at `fraction` of an interval, rising from 0 at 0.25 to 1 at 0.75."""
    return float(np.clip(2 * fraction - 0.5, 0, 1))


def _build_palette(frames: list[Image.Image]) -> Image.Image:
    """Return a palette image for `frames`, their blends and their captions.

    Pixels are sampled by squared distance from the median color, so a small object is represented.
    """
    thumbnails = [
        np.asarray(frame.resize(_PALETTE_THUMBNAIL_SIZE, Image.Resampling.NEAREST))
        for frame in frames
    ]
    blends = [first // 2 + second // 2 for first, second in pairwise(thumbnails)]
    pixels = np.reshape(thumbnails + blends, (-1, 3))
    squared_distances = np.sum((pixels - np.median(pixels, axis=0)) ** 2, axis=1)
    weights = _PALETTE_BASE_DISTANCE**2 + squared_distances
    rng = np.random.default_rng(0)
    frame_samples = rng.choice(pixels, _PALETTE_SAMPLE_COUNT, p=weights / weights.sum())
    caption_samples = np.repeat(_CAPTION_GRAY_LEVELS, 3 * _SAMPLES_PER_GRAY_LEVEL).reshape(-1, 3)
    sample_image = Image.fromarray(np.vstack([frame_samples, caption_samples])[None])
    return sample_image.quantize(_PALETTE_SIZE, kmeans=_PALETTE_KMEANS_THRESHOLD)
