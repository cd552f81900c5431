"""Keyboard input."""

from playwright.sync_api import expect

from gfdl.workspace.repository import get_local_repository, open_sample
from scripts.browser_driver import download_file, draw_lasso
from tests.browser.helpers import load_page, locate_map_with_count


def test_keyboard_input_filters_map_without_changing_labels(page, app_url):
    load_page(page, app_url, "map")
    draw_lasso(page)
    page.get_by_label("Relabel as").press("ArrowDown")
    expect(page.get_by_role("button", name="Apply")).to_be_visible()
    page.get_by_label("Colour by").select_option("day")
    page.get_by_label("day from").click()
    page.keyboard.type("2")
    page.keyboard.press("Tab")
    page.keyboard.type("3")

    days = open_sample().snapshot.photos.table.day
    filtered_map = locate_map_with_count(page, days.between(2, 3).sum())
    expect(filtered_map).to_be_visible()
    svg_path = download_file(page, "Save SVG").path()
    assert "<circle" in svg_path.read_text()
    page.reload()
    expect(filtered_map).to_be_visible()
    assert len(get_local_repository().list_projects()) == 1  # An edit would copy the sample.
