"""The Progress page, from a video and from timestamped photos without states."""

import pandas as pd
from PIL import Image
from playwright.sync_api import expect

from gfdl.workspace.repository import open_sample
from scripts.browser_driver import click_button, download_file, open_page, wait_until_drawn
from tests.browser.helpers import WHITE, copy_source_directory, download_csv, load_page
from tests.factories import make_time_lapse, write_video


def test_video_opens_as_transition_without_interaction(page, run_dedicated_app, tmp_path):
    frames = make_time_lapse(open_sample().snapshot.photos, "banana 1", 45)
    video_path = write_video(tmp_path / "ripening.mp4", frames)
    with run_dedicated_app(video_path) as app_url:
        page.goto(app_url)
        wait_until_drawn(page, "geodesic")
        expect(page.locator(".ends")).to_have_text("stage 1stage 5")
        open_page(page, "progress")
        expect(page.get_by_text("for each second.")).to_be_visible()


def test_timeline_compares_groups_without_state_labels(
    page, app_url, open_directory, home, real, tmp_path
):
    photos, _ = real("bananas", cache_to=home)
    directory = copy_source_directory(photos, tmp_path / "raw")
    labels = pd.read_csv(directory / "labels.csv")
    labels.drop(columns="state").to_csv(directory / "labels.csv", index=False)
    open_directory(directory)
    load_page(page, app_url, "progress")

    expect(page.get_by_role("table")).to_contain_text("fridge")
    groups = download_csv(page, "Groups as CSV")
    assert list(groups.group) == ["fridge", "room"]
    chart_png = Image.open(download_file(page, "Save PNG").path())
    assert chart_png.getpixel((1, 1))[:3] == WHITE

    click_button(page, "Methods paragraph")
    expect(page.get_by_role("dialog")).to_contain_text("Kaplan–Meier")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.locator(".gfdl-chart .point").nth(30).hover(force=True)
    expect(page.locator(".gfdl-hover img")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_contain_text("Object: banana")
