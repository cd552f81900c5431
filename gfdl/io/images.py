"""Decodes files to oriented 8-bit sRGB images, for features, thumbnails and animations."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from io import BytesIO
from threading import Lock
from typing import IO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from gfdl.errors import UserError
from gfdl.io.limits import MAX_MEGAPIXELS
from gfdl.io.pillow_limits import override_pillow_limits

pillow_heif.register_heif_opener()

# Pillow supports more formats, some of which run external programs.
_ALLOWED_FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF"]
_TRANSPOSE_BY_EXIF_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_BIT_DEPTHS = (8, 10, 12, 14, 16, 24, 32)
# Reduction stops at this multiple of the target size, so the final resize loses no sharpness.
_REDUCING_GAP = 3
_LARGE_IMAGE_PIXELS = 40 * 10**6  # Larger images are decoded one at a time, to bound memory.
_large_image_lock = Lock()


def decode_image(file: IO[bytes], min_size: int | None = None, bit_depth: int = 0) -> Image.Image:
    """Return the first frame of `file` as an oriented sRGB image, or raise UserError.

    With `min_size`, the image may be downsampled, keeping its short side at least that many
    pixels. Samples of more than 8 bits are scaled from `bit_depth` bits; 0 infers it from `file`.
    """
    with _open_image(file, min_size) as image:
        samples = _read_high_depth_samples(image, file)
        if samples is None:
            image.load()
            return normalize_image(image, min_size)
        return normalize_image(_scale_to_8_bits(samples, bit_depth, image.info), min_size)


def inspect_image(file: IO[bytes]) -> tuple[int, str]:
    """Return the bit depth (0 if 8-bit) and EXIF date of `file`, or raise UserError."""
    with _open_image(file, min_size=16) as image:
        samples = _read_high_depth_samples(image, file)
        image.load()
        bit_depth = 0 if samples is None else _infer_bit_depth(samples)
        return bit_depth, _read_capture_time(image)


def normalize_image(image: Image.Image, min_size: int | None = None) -> Image.Image:
    """Return `image` in sRGB, oriented by its EXIF tag, opaque and without metadata.

    With `min_size`, it may be downsampled, keeping its short side at least that many pixels.
    """
    transpose = _read_orientation(image)
    icc_profile = image.info.get("icc_profile")
    result = _convert_to_8_bits(image)
    if min_size and (factor := min(image.size) // (_REDUCING_GAP * min_size)) > 1:
        result = result.reduce(factor)
    result = _convert_to_srgb(result, icc_profile)
    result = _composite_on_white(result)
    if transpose is not None:
        result = result.transpose(transpose)
    result.info = {}  # Derived files must not leak a GPS position or a camera name.
    return result


def shrink_image(image: Image.Image, size: int) -> Image.Image:
    """Return a copy of `image` whose width and height are at most `size` pixels."""
    scale = min(size / max(image.size), 1)
    width, height = (max(1, round(scale * length)) for length in image.size)
    return image.resize((width, height), reducing_gap=2)


def encode_jpeg(image: Image.Image, size: int, quality: int = 90) -> bytes:
    """Return `image` as a JPEG of `quality`, with width and height at most `size` pixels."""
    file = BytesIO()
    shrink_image(image, size).save(file, "JPEG", quality=quality)
    return file.getvalue()


@contextmanager
def _open_image(file: IO[bytes], min_size: int | None) -> Iterator[Image.Image]:
    """Yield `file` as an unloaded image. Errors, also in the body, are raised as UserError."""
    if not file.read(1):
        raise UserError("The file is empty.")
    try:
        with override_pillow_limits():
            image = Image.open(file, formats=_ALLOWED_FORMATS)
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise Image.DecompressionBombError
            if min_size:
                image.draft(None, (min_size, min_size))
            is_large = image.width * image.height > _LARGE_IMAGE_PIXELS
            with _large_image_lock if is_large else nullcontext():
                yield image
    except UnidentifiedImageError as error:
        raise UserError("The file is not a photo in a known format.") from error
    except Image.DecompressionBombError as error:
        raise UserError(
            f"The photo has more than {MAX_MEGAPIXELS} megapixels. Save a smaller copy."
        ) from error
    except Exception as error:  # Pillow's decoders raise many exception types.
        raise UserError("The photo is damaged or cut off.") from error


def _read_orientation(image: Image.Image) -> Image.Transpose | None:
    with suppress(Exception):  # An image with corrupt EXIF data is still usable.
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return _TRANSPOSE_BY_EXIF_ORIENTATION.get(orientation)
    return None


def _read_capture_time(image: Image.Image) -> str:
    with suppress(Exception):
        exif = image.getexif()
        original_time = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        return str(original_time or exif.get(ExifTags.Base.DateTime, ""))
    return ""


def _read_high_depth_samples(image: Image.Image, file: IO[bytes]) -> np.ndarray | None:
    """Return samples of shape (height, width[, 3]) if they exceed 8 bits; otherwise None."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    bit_depths = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, [8])
    if image.mode != "RGB" or max(bit_depths) <= 8:
        return None
    import cv2  # Pillow keeps only the top 8 bits of each channel of an RGB TIFF.

    file.seek(0)
    bgr_samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    return np.asarray(bgr_samples)[..., 2::-1]


def _infer_bit_depth(samples: np.ndarray) -> int:
    """Return the smallest bit depth that holds `samples`; 1 for floats in which 1.0 is white."""
    max_value = np.nan_to_num(samples, posinf=0).max()
    if samples.dtype.kind == "f" and max_value < 2:
        return 1
    return next((depth for depth in _BIT_DEPTHS if max_value < 2**depth), _BIT_DEPTHS[-1])


def _scale_to_8_bits(samples: np.ndarray, bit_depth: int, info: dict) -> Image.Image:
    white_level = 2 ** (bit_depth or _infer_bit_depth(samples)) - 1
    levels = np.nan_to_num(samples.astype(np.float32)) * (255 / white_level)
    image = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    image.info = info
    return image


def _convert_to_8_bits(image: Image.Image) -> Image.Image:
    """Return `image` in mode L, RGB, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):  # `Image.convert` clips these modes at 255.
        return _scale_to_8_bits(np.asarray(image), 0, image.info)
    if image.has_transparency_data:
        mode = "RGBA"
    elif image.mode in ("1", "L"):
        mode = "L"
    else:
        mode = "CMYK" if image.mode == "CMYK" else "RGB"
    return image if mode == image.mode else image.convert(mode)


def _convert_to_srgb(image: Image.Image, icc_profile: bytes | None) -> Image.Image:
    transform = _build_srgb_transform(icc_profile, image.mode) if icc_profile else None
    return transform.apply(image) if transform else image


@lru_cache(maxsize=16)
def _build_srgb_transform(icc_profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from `icc_profile` to sRGB; None if it is sRGB or is corrupt."""
    with suppress(OSError, ImageCms.PyCMSError):  # Image viewers also ignore a corrupt profile.
        input_profile = ImageCms.ImageCmsProfile(BytesIO(icc_profile))
        description = input_profile.profile.profile_description or ""
        if not description.startswith("sRGB"):
            output_profile = ImageCms.createProfile("sRGB")
            output_mode = mode if mode == "RGBA" else "RGB"
            return ImageCms.buildTransform(
                input_profile, output_profile, mode, output_mode, flags=ImageCms.Flags.NOCACHE
            )
    return None


def _composite_on_white(image: Image.Image) -> Image.Image:
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image.convert("RGB")
