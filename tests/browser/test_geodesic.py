"""The Geodesic page and its player."""

import pytest
from playwright.sync_api import expect

from scripts.browser_driver import click_button, go_to, select_option, wait_until_drawn
from tests.browser.helpers import download_csv, read_canvas
from tests.factories import make_sample_files, write_directory

FILE_SIGNATURES = {"GIF": b"GIF89a", "WebP": b"WEBP", "MP4": b"ftyp", "Film strip": b"PNG"}


@pytest.fixture
def geodesic_page(page, app_url):
    page.goto(f"{app_url}/geodesic?view=real")
    wait_until_drawn(page, "geodesic")
    return page


def test_playback_and_scrubbing_send_no_messages_to_server(page, app_url):
    sent_frames = []

    def record_sent_frames(websocket):
        websocket.on("framesent", lambda frame: sent_frames.append(frame))

    page.emulate_media(reduced_motion="no-preference")
    page.on("websocket", record_sent_frames)
    page.goto(f"{app_url}/geodesic?view=real")
    wait_until_drawn(page, "geodesic")
    sent_frames.clear()

    page.get_by_title("Speed").click()
    page.get_by_role("button", name="Loop").click()
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    expect(page.locator(".badge")).to_have_text("rotten")
    canvas = page.locator(".hero canvas")
    last_frame = read_canvas(canvas)
    page.get_by_role("slider").fill("0.55")
    nearest_photo = page.locator(".strip button.now")
    expect(page.locator("output")).to_have_text(f"t = {nearest_photo.inner_text()}")
    assert nearest_photo.get_attribute("title").startswith(page.locator(".badge").inner_text())
    assert read_canvas(canvas) != last_frame

    page.locator(".strip button").first.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".strip button").nth(1)).to_have_class("now")
    for tab_name, expected_text in [
        ("States passed", "one scale"),
        ("Map", "GF-DL map"),
        ("Where photos lie", "Each dot"),
    ]:
        page.get_by_role("tab", name=tab_name).click()
        expect(page.locator(".chart")).to_contain_text(expected_text)
    assert not sent_frames


def test_reduced_motion_starts_paused(page, app_url):
    page.emulate_media(reduced_motion="reduce")
    page.goto(app_url)
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()


def test_reload_preserves_state_pair_photo_and_view(geodesic_page):
    page = geodesic_page
    select_option(page, page.get_by_role("combobox", name="To", exact=True), "sliced")
    expect(page.locator(".ends")).to_have_text("unripesliced")
    page.locator(".picker button").nth(3).click()
    expect(page.locator(".picker button").nth(3)).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_text("There is no Repaint here. The shape changes")).to_be_visible()
    expect(page.get_by_role("radio", name="Repaint")).to_have_count(0)
    page.get_by_role("radio", name="Morph").click()
    expect(page.get_by_text("by warping the photos")).to_be_visible(timeout=60_000)
    page.reload()
    expect(page.locator(".tag")).to_have_text("Synthesised", timeout=90_000)
    expect(page.get_by_role("radio", name="Morph")).to_be_checked()
    expect(page.locator(".ends")).to_have_text("unripesliced")
    expect(page.locator(".picker button").nth(3)).to_have_attribute("aria-pressed", "true")


def test_dialog_stays_open_when_rendering_finishes(geodesic_page):
    page = geodesic_page
    page.locator(".picker button").nth(5).click()
    expect(page.locator(".picker button").nth(5)).to_have_attribute("aria-pressed", "true")
    page.get_by_role("radio", name="Morph").click()
    expect(page.get_by_text("by warping the photos")).to_be_visible()
    click_button(page, "Share")
    expect(page.locator(".tag")).to_have_text("Synthesised", timeout=90_000)
    page.wait_for_timeout(1000)
    expect(page.get_by_role("dialog")).to_contain_text("Make the page")


def test_uploaded_photo_is_repainted_sorted_and_exported(geodesic_page, tmp_path):
    page = geodesic_page
    files = make_sample_files({"unripe": 1}) | {"broken.jpg": b"oops"}
    directory = write_directory(tmp_path, files)
    page.get_by_role("button", name="Your photo").click()
    page.locator("input[type=file]").set_input_files([directory / name for name in files])
    expect(page.get_by_role("alert")).to_contain_text("broken.jpg: The file is not a photo")
    expect(page.locator(".strip img[src^=data]")).to_be_attached(timeout=60_000)
    page.keyboard.press("Escape")
    prediction = page.get_by_text("Your photo is unripe")
    expect(prediction).to_contain_text("progress")
    expect(page.locator(".player")).to_have_count(1, timeout=60_000)  # The stale one is removed.
    select_option(page, page.get_by_role("combobox", name="From", exact=True), "overripe")
    expect(page.locator(".ends")).to_have_text("overriperotten")
    expect(prediction).to_be_visible()
    page.get_by_role("radio", name="Repaint").click()
    expect(page.locator(".tag")).to_have_text("Synthesised", timeout=90_000)
    page.get_by_role("slider").fill("0")
    start_time = page.locator(".strip button").first.inner_text()
    shown_time = page.locator("output").inner_text().removeprefix("t = ")
    assert float(shown_time) == pytest.approx(float(start_time), abs=0.05)

    page.get_by_role("button", name="Export").click()
    for format_name, signature in FILE_SIGNATURES.items():
        with page.expect_download() as download:
            page.get_by_role("button", name=format_name).click()
        assert signature in download.value.path().read_bytes()[:16]
    page.keyboard.press("Escape")

    page.get_by_text("Sort photos").click()
    page.get_by_text("Show every photo").click()
    expect(page.get_by_role("group", name="Sorted photos").locator("img")).to_have_count(401)
    table = download_csv(page, "Download as CSV")
    assert len(table) == 401
    assert table.t.is_monotonic_increasing

    go_to(page, "map")
    go_to(page, "geodesic")
    expect(page.locator(".strip img[src^=data]")).to_be_attached()
    page.go_back()
    expect(page.get_by_role("heading", name="Map")).to_be_visible()


def test_webcam_capture_becomes_start_photo(geodesic_page):
    page = geodesic_page
    page.get_by_role("button", name="Your photo").click()
    page.get_by_text("Use the webcam").click()
    page.wait_for_function("document.querySelector('video')?.currentTime > 1.5")
    page.get_by_role("button", name="Take Photo").click()
    expect(page.locator(".strip img[src^=data]")).to_be_attached(timeout=60_000)


def test_missing_weights_show_error_and_fall_back_to_real_photos(page, run_dedicated_app, home):
    with run_dedicated_app(HF_HUB_CACHE=str(home), HF_HUB_OFFLINE="1") as app_url:
        page.goto(f"{app_url}/geodesic?view=repaint")
        expect(page.get_by_role("alert")).to_contain_text("Connect to the internet")
        wait_until_drawn(page, "geodesic")
