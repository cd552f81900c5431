import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image, PngImagePlugin

from gfdl import UserError, load_collection
from gfdl.io.images import decode_image
from gfdl.io.pillow_limits import override_pillow_limits
from tests.factories import encode_image

CALLER_LIMITS = (10, 20)
IMAGE = Image.new("RGB", (32, 16), "red")
IMPORT_SCRIPT = """
from PIL import Image, PngImagePlugin
Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = 10, 20
import gfdl, gfdl.io.images, gfdl.io.video
print(Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK)
"""


@pytest.fixture(autouse=True)
def caller_limits(monkeypatch):
    """Limits that every image in this module exceeds."""
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", CALLER_LIMITS[0])
    monkeypatch.setattr(PngImagePlugin, "MAX_TEXT_CHUNK", CALLER_LIMITS[1])


def get_pillow_limits():
    return Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK


def test_import_does_not_change_the_limits():
    output = subprocess.check_output([sys.executable, "-c", IMPORT_SCRIPT], text=True)
    assert output.split() == ["10", "20"]


def test_concurrent_decoding_ignores_and_restores_the_caller_limits():
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("XML:com.adobe.xmp", "edit " * 10**6, zip=True)
    content = encode_image(IMAGE, "PNG", pnginfo=metadata)
    with ThreadPoolExecutor(4) as executor:
        images = list(executor.map(decode_image, [io.BytesIO(content) for _ in range(16)]))
    assert {image.size for image in images} == {IMAGE.size}
    assert get_pillow_limits() == CALLER_LIMITS


def test_failed_decoding_restores_the_limits():
    with pytest.raises(UserError):
        decode_image(io.BytesIO(b"not an image"))
    assert get_pillow_limits() == CALLER_LIMITS


def test_animation_ignores_and_restores_the_caller_limits(tmp_path):
    with override_pillow_limits():
        IMAGE.save(tmp_path / "a.gif", save_all=True, append_images=[Image.new("RGB", IMAGE.size)])
    assert len(load_collection(tmp_path / "a.gif").table) == 2
    assert get_pillow_limits() == CALLER_LIMITS


def test_limits_are_restored_only_when_the_last_overlapping_context_exits():
    first = override_pillow_limits()
    first.__enter__()
    with override_pillow_limits():
        first.__exit__(None, None, None)
        assert Image.MAX_IMAGE_PIXELS == 250 * 10**6
    assert get_pillow_limits() == CALLER_LIMITS
