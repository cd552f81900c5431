"""Time parsing, EXIF dates and video frames."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from gfdl import UserError, load_collection
from gfdl.datasets.labels.time_parsing import parse_times
from gfdl.io.cache import CACHE_FILE_NAME
from tests.factories import encode_image, write_directory, write_video

RED, BLUE = (200, 40, 30), (30, 40, 200)


@pytest.mark.parametrize(
    ("first", "second", "expected_interval"),
    [
        ("2026-05-01", "2026/5/3", 2),
        ("13.05.2026", "1.6.2026", 19),
        ("5/13/26", "5/14/26 6:00 PM", 1.75),
        ("IMG_20260501_060000", "IMG_20260502_180000", 1.5),
        ("1 May 2026", "May 3, 2026", 2),
        ("2026-05-01T12:00:00+02:00", "2026-05-01T16:00:00Z", 0.25),
        ("d01", "d12", 11),
        ("day 2", "week 1", 5),
        ("0,5", "2", 1.5),
    ],
)
def test_common_time_formats_are_parsed(first, second, expected_interval):
    times, _ = parse_times([first, second])
    assert times[second] - times[first] == pytest.approx(expected_interval)


def test_ambiguous_day_and_month_order_raises():
    with pytest.raises(UserError, match="dates='dmy'"):
        parse_times(["01/02/2026", "03/02/2026"])


def test_exif_dates_fill_the_time_column(tmp_path):
    files = {}
    for name, day in {"a.jpg": 9, "b.jpg": 2}.items():
        exif = Image.Exif()
        exif[ExifTags.Base.DateTime] = f"2026:05:0{day} 10:00:00"
        files[name] = encode_image(Image.new("RGB", (8, day)), exif=exif)
    photos = load_collection(write_directory(tmp_path, files))
    assert photos.table.time.diff()[1] == pytest.approx(-7)


def make_fade_frames(frame_count, size=(64, 48)):
    first = Image.new("RGB", size, RED)
    last = Image.new("RGB", size, BLUE)
    return [Image.blend(first, last, fraction) for fraction in np.linspace(0, 1, frame_count)]


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.webm", "a.avi", "a.gif", "a.webp"])
def test_video_frames_are_evenly_spaced_and_preserve_color(tmp_path, home, name):
    frames = make_fade_frames(61)
    if name.endswith(("gif", "webp")):
        frames[0].save(
            tmp_path / name, save_all=True, append_images=frames[1:], duration=100, lossless=True
        )
    else:
        write_video(tmp_path / name, frames)
    photos = load_collection(tmp_path / name, frames=7)
    assert list(photos.table.time) == pytest.approx(range(7), abs=0.11)
    assert photos.objects == ["a"]
    (home / CACHE_FILE_NAME).unlink()
    for row, expected_color in {0: RED, 6: BLUE}.items():
        assert photos.image(row).getpixel((5, 5)) == pytest.approx(expected_color, abs=9)


def test_video_rotation_metadata_is_applied(tmp_path):
    frames = make_fade_frames(3)
    frames[0].paste("white", (0, 0, 16, 16))
    data = write_video(tmp_path / "a.mp4", frames).read_bytes()
    # The first five entries of the track's matrix, in 16.16 fixed point.
    identity = (2**16 * np.array([1, 0, 0, 0, 1])).astype(">i4").tobytes()
    clockwise_rotation = (2**16 * np.array([0, 1, 0, -1, 0])).astype(">i4").tobytes()
    head, _, tail = data.rpartition(identity)
    (tmp_path / "a.mp4").write_bytes(head + clockwise_rotation + tail)
    image = load_collection(tmp_path / "a.mp4").image(0)
    assert image.size == (48, 64)
    assert min(image.getpixel((42, 5))) > 200


def test_truncated_video_raises(tmp_path):
    content = write_video(tmp_path / "a.mp4", make_fade_frames(30)).read_bytes()
    (tmp_path / "a.mp4").write_bytes(content[: len(content) // 2])
    with pytest.raises(UserError, match="video is damaged"):
        load_collection(tmp_path / "a.mp4")


def test_numbers_in_scientific_notation_are_times():
    expected_times = {"0E-01": 0, "1.5E+00": 1.5, "2,5e+01": 25}
    assert parse_times(expected_times, column_name="day") == (expected_times, "day")
