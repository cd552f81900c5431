import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from gfdl import embed, load_collection
from gfdl.io.images import decode_image
from tests.factories import encode_image, write_directory

FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF"]
RED_IMAGE = Image.new("RGB", (32, 16), (200, 30, 30))


@pytest.mark.parametrize(
    ("image", "image_format", "color"),
    [
        *[(RED_IMAGE, image_format, (200, 30, 30)) for image_format in FORMATS],
        (RED_IMAGE.convert("CMYK"), "JPEG", (200, 30, 30)),
        (RED_IMAGE.convert("P", palette=Image.Palette.ADAPTIVE), "PNG", (200, 30, 30)),
        (Image.new("L", (32, 16), 90), "JPEG", (90, 90, 90)),
        (Image.new("1", (32, 16), 1), "TIFF", (255, 255, 255)),
        (Image.new("LA", (32, 16), (0, 128)), "PNG", (127, 127, 127)),
        (Image.new("F", (32, 16), 0.5), "TIFF", (127, 127, 127)),
        (Image.new("I;16B", (32, 16), 2**15), "TIFF", (128, 128, 128)),
        (Image.new("RGBA", (32, 16)), "PNG", (255, 255, 255)),
        (Image.fromarray(np.full((16, 32), 2**15, np.uint16)), "PNG", (128, 128, 128)),
    ],
)
def test_each_format_and_mode_decodes_to_the_expected_color(image, image_format, color):
    decoded = decode_image(io.BytesIO(encode_image(image, image_format)))
    assert (decoded.mode, decoded.size) == ("RGB", (32, 16))
    assert decoded.getpixel((5, 5)) == pytest.approx(color, abs=6)


def test_thumbnails_are_oriented_and_have_no_metadata(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Make] = "Secret camera"
    content = encode_image(RED_IMAGE, exif=exif, comment="Secret place")
    photos = load_collection(write_directory(tmp_path, {"a/1.jpg": content}))
    thumbnail = photos.encode_jpeg(0, 100)
    assert Image.open(io.BytesIO(thumbnail)).size == (16, 32)
    assert b"Secret" not in thumbnail


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_exactly_once(image_format, orientation):
    image = Image.new("RGB", (64, 32))
    exif = Image.Exif()
    image.paste("white", (0, 0, 32, 16))
    exif[ExifTags.Base.Orientation] = orientation
    image.info["exif"] = exif.tobytes()  # HEIF's writer takes its rotation from here.
    content = encode_image(image, image_format, exif=exif.tobytes())
    expected = np.asarray(ImageOps.exif_transpose(image), float)
    assert np.abs(np.asarray(decode_image(io.BytesIO(content))) - expected).mean() < 8


@pytest.mark.parametrize("corrupt_exif", [b"Exif\0\0junk", b"Exif\0\0II*\0\xff\xff\xff\x7f"])
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_image_with_corrupt_metadata_decodes(image_format, corrupt_exif):
    content = encode_image(RED_IMAGE, image_format, exif=corrupt_exif, icc_profile=b"junk")
    assert decode_image(io.BytesIO(content)).getpixel((5, 5)) == pytest.approx((200, 30, 30), abs=6)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "HEIF"])
def test_icc_profile_is_applied(image_format):
    srgb_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped_profile = (
        srgb_profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    )
    profile = swapped_profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    decoded = decode_image(io.BytesIO(encode_image(RED_IMAGE, image_format, icc_profile=profile)))
    assert decoded.getpixel((5, 5)) == pytest.approx((30, 30, 200), abs=6)


@pytest.mark.parametrize("image_format", ["GIF", "TIFF", "WEBP", "PNG", "MPO"])
def test_multi_frame_file_decodes_to_its_first_frame(image_format):
    content = encode_image(
        RED_IMAGE, image_format, save_all=True, append_images=[Image.new("RGB", RED_IMAGE.size)]
    )
    assert decode_image(io.BytesIO(content)).getpixel((5, 5)) == pytest.approx((200, 30, 30), abs=6)


def test_extreme_image_sizes_yield_features_and_thumbnails(tmp_path):
    sizes = [(1, 1), (30_000, 2), (2, 30_000), (12_000, 900)]
    content = {
        f"{index}.png": encode_image(RED_IMAGE.resize(size), "PNG")
        for index, size in enumerate(sizes)
    }
    photos = load_collection(write_directory(tmp_path, content))
    features = embed(photos, "resnet18")
    assert np.abs(features - features[0]).max() < 0.1
    assert all(
        max(Image.open(io.BytesIO(photos.encode_jpeg(row, 64))).size) <= 64 for row in range(4)
    )


@pytest.mark.parametrize("image_format", FORMATS)
def test_truncated_file_is_skipped(tmp_path, image_format):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8))
    content = encode_image(noise, image_format)
    photos = load_collection(
        write_directory(tmp_path, {"1": content, "2": content[: len(content) * 3 // 4]})
    )
    assert (list(photos.table.path), list(photos.skipped.path)) == (["1"], ["2"])


def test_corrupt_jpeg_that_passes_validation_decodes(tmp_path):
    rng = np.random.default_rng(0)
    noise = Image.fromarray(rng.integers(0, 256, (40, 60, 3), np.uint8))
    files = {}
    for index in range(600):
        content = bytearray(encode_image(noise, progressive=index % 5 == 0))
        content[rng.integers(len(content))] = rng.choice([0, 0xFF, rng.integers(256)])
        files[f"{index}.jpg"] = bytes(content)
    photos = load_collection(write_directory(tmp_path, files))
    assert len(photos.skipped) > 10
    assert all(photos.image(row, 16).mode == "RGB" for row in range(len(photos.table)))


@pytest.mark.parametrize("bit_depth", [8, 10, 12])
@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_high_depth_tiffs_share_one_scale_across_a_collection(tmp_path, bit_depth, shape):
    for name, level in {"bright": 2**bit_depth - 1, "dark": 2**bit_depth // 8}.items():
        cv2.imwrite(tmp_path / f"{name}.tif", np.full(shape, level, np.uint16))
    photos = load_collection(tmp_path)
    assert [photos.image(row).getpixel((0, 0))[0] for row in (0, 1)] == [255, 32]


def test_png_with_a_long_text_chunk_decodes():
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("XML:com.adobe.xmp", "edit " * 10**6, zip=True)
    assert (
        decode_image(io.BytesIO(encode_image(RED_IMAGE, "PNG", pnginfo=metadata))).size
        == RED_IMAGE.size
    )
