from io import BytesIO

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from gfdl.animation.captions import draw_caption
from gfdl.animation.color_transfer import ColorTransfer
from gfdl.animation.correspondence import compute_transport_plan, sample_object_points
from gfdl.animation.encoding import Animation
from gfdl.animation.morphing import FRAMES_PER_PHOTO, generate_morph_frames
from gfdl.animation.segmentation import segment_images
from scripts.sample.render import render_specimen

BT709_COLORSPACE = 1


@pytest.fixture(scope="module")
def tomato():
    """The image of a green tomato, its ground-truth mask, and the image of it when red."""
    renderings = render_specimen("tomato", 2)
    _, green_image, mask = next(renderings)
    red_image = next(image for state, image, _ in renderings if state == "overripe")
    return green_image, mask, red_image


def compute_redness(pixels):
    return pixels[..., 0].astype(float) - pixels[..., 1]


def compute_object_centroid(frame):
    is_saturated = np.ptp(frame, axis=2) > 38
    return np.argwhere(is_saturated).mean(axis=0)


def test_color_transfer_changes_only_the_object_at_the_source_resolution(tomato):
    green_image, mask, red_image = tomato
    green_image, mask = green_image.crop((0, 31, 448, 448)), mask[31:]
    source, reference = segment_images([green_image, ImageOps.mirror(red_image)])
    transfer = ColorTransfer(source, [reference], [0, 1])
    first, middle, last = (transfer.paste_crop(transfer.render_crop(t)) for t in (0, 0.5, 1))
    assert np.abs(first - np.asarray(green_image, float)).mean() < 0.5
    assert np.ptp(middle[mask], axis=1).mean() > 50  # The middle frame is not gray.
    assert compute_redness(first)[mask].mean() < 0
    assert compute_redness(last)[mask].mean() > 50
    assert np.abs(last - first.astype(float))[~mask].mean() < 2


def test_color_transfer_preserves_shadows_that_the_reference_lacks(tomato):
    green_image, mask, red_image = tomato
    source, reference = segment_images([green_image, red_image])
    is_shadow = np.broadcast_to(np.arange(448) % 32 < 8, mask.shape)
    pixels = np.where(is_shadow[..., None], source.pixels // 3, source.pixels)
    transfer = ColorTransfer(source._replace(pixels=pixels), [reference], [0, 1])
    brightness = transfer.paste_crop(transfer.render_crop(1)).mean(axis=2)
    assert brightness[mask & is_shadow].mean() < 0.55 * brightness[mask & ~is_shadow].mean()


def test_morph_preserves_the_object_position_and_the_background(tomato):
    green_image, _, red_image = tomato
    shifted_image = red_image.rotate(0, translate=(-24, 0), fillcolor=red_image.getpixel((446, 2)))
    frames = list(generate_morph_frames(segment_images([green_image, shifted_image]), 448))
    assert len(frames) == FRAMES_PER_PHOTO + 1
    assert np.abs(frames[-1] - frames[0].astype(float))[:20].max() < 2  # Rows of background.
    displacement = compute_object_centroid(frames[-1]) - compute_object_centroid(frames[0])
    assert np.linalg.norm(displacement) < 10
    assert (np.diff([compute_redness(frame).mean() for frame in frames]) > -1).all()


def test_transport_preserves_height_and_covers_a_mirrored_object(tomato):
    green_image, _, red_image = tomato
    images = segment_images([green_image, ImageOps.mirror(red_image)])
    source, target = map(sample_object_points, images)
    matched_coordinates = compute_transport_plan(source, target) @ target.coordinates
    assert np.corrcoef(matched_coordinates[:, 1], source.coordinates[:, 1])[0, 1] > 0.9
    assert matched_coordinates.std(axis=0).min() > 0.7 * target.coordinates.std(axis=0).min()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_images_without_an_object_produce_frames():
    images = segment_images([Image.new("RGB", (1, 1)), Image.new("RGB", (900, 40), "white")])
    transfer = ColorTransfer(images[1], images[:1], [0, 1])
    assert transfer.paste_crop(transfer.render_crop(1)).shape == (40, 900, 3)
    assert {frame.shape for frame in generate_morph_frames(images, 64)} == {(64, 64, 3)}


@pytest.mark.parametrize("file_format", ["gif", "webp", "mp4", "png"])
def test_encoding_preserves_the_first_and_last_frames(file_format):
    frames = [Image.new("RGB", (101, 75), color) for color in ("lime", "red")]
    animation = Animation(frames, [0, 1], ["unripe", "完熟"], [], 1, is_synthesized=True)
    buffer = BytesIO(animation.encode(file_format))
    if file_format == "mp4":
        first, *_, last = (frame.to_image() for frame in av.open(buffer).decode(video=0))
    else:
        image = Image.open(buffer)
        first = image.convert("RGB")
        image.seek(image.n_frames - 1)
        last = ImageOps.mirror(image.convert("RGB"))  # A strip's last frame is on the right.
    assert first.getpixel((5, 5)) == pytest.approx((0, 255, 0), abs=12)
    assert last.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=12)


def test_gif_and_bt709_mp4_preserve_the_color_of_a_small_object():
    expected_color = (250, 220, 20)
    rng = np.random.default_rng(0)
    image = Image.fromarray(rng.integers(60, 140, (720, 720, 3), np.uint8))
    image.paste(expected_color, (100, 100, 130, 130))
    animation = Animation([image], [0], [""], [], 4, is_synthesized=False)

    gif_frame = Image.open(BytesIO(animation.encode("gif"))).convert("RGB")
    assert gif_frame.getpixel((115, 115)) == pytest.approx(expected_color, abs=8)
    mp4_frame = next(av.open(BytesIO(animation.encode("mp4"))).decode(video=0))
    assert mp4_frame.colorspace == BT709_COLORSPACE
    assert mp4_frame.to_image().getpixel((115, 115)) == pytest.approx(expected_color, abs=8)


def test_captions_render_long_and_non_ascii_text():
    def render_caption(text):
        frame = Image.new("RGB", (300, 300))
        draw_caption(frame, text)
        return frame.tobytes()

    texts = ("mûr", "mür", "x" * 60 + "a", "x" * 60 + "b")
    assert len({render_caption(text) for text in texts}) == 4
