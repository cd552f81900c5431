"""The Predict page."""

import re

import pytest
from playwright.sync_api import expect

from gfdl.workspace.repository import get_local_repository, open_sample
from scripts.browser_driver import click_button
from tests.browser.helpers import download_csv, is_image_decodable
from tests.factories import make_noise_photo, make_sample_files, write_directory


def read_card_values(page, selector):
    """Return the number in the element `selector` of each prediction card."""
    texts = page.locator(f".prediction {selector}").all_inner_texts()
    return [float(text.removesuffix("%")) for text in texts]


def test_every_photo_gets_a_sortable_prediction(page, app_url, tmp_path):
    files = make_sample_files({"sliced": 3, "unripe": 3})
    files["x.jpg"] = make_noise_photo("x")
    files["a.txt"] = b"?"
    directory = write_directory(tmp_path, files)
    page.goto(f"{app_url}/predict")
    page.locator("input[type=file]").set_input_files([directory / name for name in files])
    expect(page.get_by_role("button", name="Score these photos")).to_be_enabled()
    click_button(page, "Score these photos")

    cards = page.locator(".prediction")
    expect(cards).to_have_count(7, timeout=90_000)
    expect(page.locator(".grid header").first).to_have_text(re.compile("^unripe"))
    expect(page.get_by_text("1 file was skipped")).to_be_visible()
    assert is_image_decodable(cards.locator("img").first)
    table = download_csv(page, "Download as CSV").set_index("path")
    noise_card = cards.filter(has=page.get_by_alt_text("x.jpg"))
    expect(noise_card.locator(".badge")).to_have_text("unfamiliar")
    expect(noise_card.locator(".chip")).to_have_text(table.predicted["x.jpg"])
    expect(cards.locator(".badge")).to_have_count(1)

    for column, scale, tolerance in (("progress", 1, 0.006), ("confidence", 100, 0.6)):
        page.get_by_role("radio", name=f"By {column}").click()
        expect(page.locator(".grid header")).to_contain_text([f"Lowest {column} first"])
        expected_values = pytest.approx(sorted(scale * table[column]), abs=tolerance)
        assert read_card_values(page, f".{column}") == expected_values

    noise_card.click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{table.predicted['x.jpg']}: ")
    expect(page.get_by_role("dialog")).to_contain_text(f"{table.progress['x.jpg']:.2f}")
    assert len(get_local_repository().list_projects()) == 1
    assert len(open_sample().snapshot.photos.table) == 400


def test_results_name_their_input_after_a_failed_prediction(page, app_url, tmp_path):
    directory = write_directory(tmp_path / "first", make_sample_files({"unripe": 2}))
    page.goto(f"{app_url}/predict")
    path_input = page.get_by_label("Or a folder or zip on this computer")
    path_input.fill(str(directory))
    click_button(page, "Score this path")
    expect(page.locator(".prediction")).to_have_count(2, timeout=90_000)
    path_input.fill(str(tmp_path / "missing"))
    click_button(page, "Score this path")
    expect(page.get_by_test_id("stAlertContentError")).to_be_visible()
    expect(page.get_by_text(f"2 photos from “{directory}”")).to_be_visible()
