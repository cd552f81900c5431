"""The Map page."""

import re

from playwright.sync_api import expect

from gfdl.workspace.repository import open_sample
from scripts.browser_driver import click_button, draw_lasso, relabel_selection
from tests.browser.helpers import load_current_project, load_page, locate_map_with_count


def test_lasso_edits_are_undoable_and_apply_to_a_copy_of_the_sample(page, app_url):
    load_page(page, app_url, "map")
    plot = page.locator(".plot").first
    initial_top = plot.bounding_box()["y"]
    draw_lasso(page)
    selection_text = page.locator(".selection b").inner_text()
    selected_count = int(selection_text.split()[0])
    assert 20 < selected_count < 380
    page.get_by_role("button", name="Leave out").click()
    expect(locate_map_with_count(page, 400 - selected_count)).to_be_visible()
    assert plot.bounding_box()["y"] == initial_top
    click_button(page, "Undo: leave out")
    expect(locate_map_with_count(page, 400)).to_be_visible()

    draw_lasso(page)
    relabel_selection(page, "A new state…")
    page.keyboard.type("west")
    page.keyboard.press("Enter")
    expect(page.locator("nav .chip", has_text="west")).to_be_visible()
    click_button(page, "Train again")
    expect(page.get_by_text("Each dot is a photo")).to_be_visible(timeout=90_000)
    expect(page.get_by_role("button", name="Undo: relabel")).to_be_visible()
    trained_photos = load_current_project().snapshot.results.photos
    assert len(trained_photos.get_state_rows("west")) == selected_count
    assert "west" not in open_sample().palette


def test_zoom_filter_search_and_upload_show_matching_photos(page, app_url, tmp_path):
    results = open_sample().snapshot.results
    load_page(page, app_url, "map")
    expect(page.locator(".score")).to_have_text([re.compile(r"\d+% held-out")] * 2)
    page.get_by_label("Zoom in").first.click()
    expect(page.locator(".plot").first).to_have_attribute("data-photos", re.compile(r"^[1-9]"))
    page.get_by_label("Colour by").select_option("Mistake")
    page.get_by_role("button", name="wrong").click()
    error_count = (results.run.predictions != results.photos.table.state).sum()
    expect(locate_map_with_count(page, error_count)).to_be_visible()
    page.get_by_role("button", name="wrong").click()

    searched_path = results.photos.table.path[7]
    page.get_by_label("Find a file").press_sequentially(searched_path.upper())
    page.keyboard.press("Enter")
    click_button(page, "Details")
    expect(page.get_by_role("dialog")).to_contain_text("that rebuild it")
    page.locator(".details .thumb").first.click()
    expect(page.get_by_role("dialog")).not_to_contain_text(searched_path)
    page.keyboard.press("Escape")

    typical_row = results.rankings.rank_typical("sliced")[0]
    upload_path = tmp_path / "new.jpg"
    upload_path.write_bytes(results.photos.encode_jpeg(typical_row, 300))
    click_button(page, "Your photo")
    page.locator("input[type=file]").set_input_files(upload_path)
    expected_caption = re.compile(r"^sliced \d+%progress \d\.\d\d$")
    expect(page.locator(".pin")).to_have_text([expected_caption] * 2, timeout=90_000)
    page.keyboard.press("Escape")
    click_button(page, "Watch it change")
    expect(page).to_have_url(re.compile("photo=7"))
