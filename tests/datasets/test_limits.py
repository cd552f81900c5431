"""Input limits, tested in a subprocess with bounded memory and CPU time."""

import io
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from PIL import Image

from tests.factories import encode_image, make_noise_photo, write_directory, write_zip

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="The resource limits require Linux."
)
LOAD_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import gfdl
try:
    photos = gfdl.load_collection(sys.argv[1])
    print(photos.summarize(), *photos.skipped.reason, photos.image(0, 224).size)
except gfdl.UserError as error:
    print(error)
"""


def load_with_resource_limits(path):
    return subprocess.check_output([sys.executable, "-c", LOAD_SCRIPT, path], text=True)


def write_zero_entry(archive, name, megabytes):
    with archive.open(name, "w", force_zip64=True) as entry:
        for _ in range(megabytes):
            entry.write(bytes(10**6))


def test_photo_of_200_megapixels_loads(tmp_path):
    file = io.BytesIO()
    Image.new("L", (16_400, 12_300), 90).save(file, "PNG", compress_level=1)
    assert "1 photo" in load_with_resource_limits(
        write_directory(tmp_path, {"1.png": file.getvalue()})
    )


def test_photo_above_the_pixel_limit_is_skipped_without_decoding(tmp_path):
    png = encode_image(Image.new("RGB", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    oversized_png = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    directory = write_directory(tmp_path, {"1.jpg": make_noise_photo("1"), "2.png": oversized_png})
    assert "more than 250 megapixels" in load_with_resource_limits(directory)


def test_large_entry_is_streamed_and_zip_bomb_is_rejected(tmp_path):
    archive = write_zip(tmp_path / "z.zip", ["1.jpg"])
    for name, megabytes, expected_output in [
        ("2.jpg", 950, "not a photo"),
        ("3.jpg", 60, "would unpack"),
    ]:
        with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as zip_file:
            write_zero_entry(zip_file, name, megabytes)
        assert expected_output in load_with_resource_limits(archive)


def test_file_count_is_limited(tmp_path):
    archive = write_zip(tmp_path / "z.zip", {f"{index}.jpg": b"" for index in range(250_001)})
    assert "more than 250,000 files" in load_with_resource_limits(archive)


@pytest.mark.parametrize(
    ("state_count", "expected_output"), [(1000, "in 1,000 states"), (1001, "limit is 1,000")]
)
def test_state_count_is_limited(tmp_path, state_count, expected_output):
    photo = make_noise_photo("1")
    archive = write_zip(
        tmp_path / "z.zip", {f"{index}/1.jpg": photo for index in range(state_count)}
    )
    assert expected_output in load_with_resource_limits(archive)
