"""The main workflow, from an upload of real photos to a rendered transition."""

import re
import shutil

from playwright.sync_api import expect

from gfdl.io.cache import open_cache
from scripts.browser_driver import go_to, hover_map_point, train, upload_zip, wait_until_drawn
from tests.browser.helpers import locate_map_with_count


def test_uploaded_real_photos_give_results_on_every_page(page, app_url, data, real, home, tmp_path):
    photos, _ = real("vegnet", cache_to=home)
    with open_cache("") as cache:  # Extracting half of the features is slow enough to observe.
        cache.evict_entries(photos.table.digest[::2])
    archive = shutil.make_archive(tmp_path / "peppers", "zip", data / "vegnet")
    page.goto(app_url)
    page.get_by_role("button", name="Use your own photos").click()
    upload_zip(page, archive)
    expect(page.get_by_text("738 photos of 4 objects in 5 states")).to_be_visible()
    expect(page.locator(".thumbs")).to_have_count(5)

    page.get_by_role("button", name="Next: train").click()
    train(page, until=re.compile(r"Reading photos: .* left"))
    go_to(page, "map")
    expect(page.get_by_text("A first map, of")).to_be_visible()
    go_to(page, "train")
    page.get_by_text("Held-out accuracy").first.wait_for(timeout=900_000)
    accuracy_text = page.get_by_test_id("stMetricValue").first.inner_text()
    assert float(accuracy_text.removesuffix("%")) > 50
    confusion_cell = page.get_by_title("Ripe → Old", exact=True)
    photo_count = confusion_cell.inner_text()
    confusion_cell.click()
    expect(page.get_by_role("dialog")).to_contain_text("Labelled Ripe, and predicted Old")
    expect(page.get_by_role("dialog").get_by_text(f"{photo_count} photos")).to_be_visible()
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.get_by_role("button", name="Scores as CSV").click()
    assert "Linear SVM" in download.value.path().read_text()

    go_to(page, "map")
    page.get_by_label("Object", exact=True).select_option(label="4. Tomato")
    expect(locate_map_with_count(page, 147)).to_be_visible()
    hover_map_point(page)
    expect(page.locator(".card")).to_contain_text("4. Tomato")
    page.mouse.down()
    page.mouse.up()
    page.get_by_role("button", name="Details").click()
    expect(page.get_by_role("dialog")).to_contain_text("Object: 4. Tomato")
    page.keyboard.press("Escape")

    go_to(page, "graph")
    expect(page.locator(".graph image")).to_have_count(5)
    page.get_by_role("button", name="Play Old → Dried").locator("text").click()
    expect(page.locator(".ends")).to_have_text("OldDried")

    page.reload()
    wait_until_drawn(page, "geodesic")
    expect(page.locator(".ends")).to_have_text("OldDried")
    page.locator(".picker button").nth(2).click()
    expect(page.locator(".picker button").nth(2)).to_have_attribute("aria-pressed", "true")
    wait_until_drawn(page, "geodesic")
    expect(page.locator(".tag")).to_have_text("Synthesised", timeout=90_000)
    page.get_by_role("slider").fill("1")
    # The badge shows the frame's own predicted state, which need not be the target.
    expect(page.locator(".badge")).to_contain_text(re.compile("Old|Dried"))
