"""Persistence, export, import and deletion of projects."""

import shutil

from playwright.sync_api import expect

from scripts.browser_driver import (
    click_button,
    download_file,
    go_to,
    train,
    upload_zip,
    wait_until_drawn,
)
from tests.browser.helpers import download_csv
from tests.factories import make_files_with_features, write_directory, write_zip

PHOTO_PATHS = [
    f"{object_name}/{state}/{index}.jpg"
    for object_name in ("fig", "pear")
    for state in ("raw", "ripe", "old")
    for index in range(2)
]


def download_predictions(page):
    return download_csv(page, "Predictions as CSV").drop(columns="digest")


def test_edits_and_added_photos_persist_across_restart(page, run_dedicated_app, tmp_path):
    directory = write_directory(tmp_path / "fruit", PHOTO_PATHS)
    with run_dedicated_app(directory) as app_url:
        page.goto(f"{app_url}/collection")
        expect(page.get_by_text("Read as object/state/")).to_be_visible()
        page.get_by_text("Rename, merge, order or leave out states").click()
        page.get_by_role("textbox", name="old · 4").fill("Ripe")
        click_button(page, "Apply")
        expect(page.get_by_text("12 photos of 2 objects in 2 states")).to_be_visible()

        page.get_by_text("Add your photos").click()
        page.get_by_text("To “fruit”").click()
        upload_zip(page, write_zip(tmp_path / "more.zip", ["kiwi/old/1.jpg", "lime/cut/1.jpg"]))
        expect(page.get_by_text("14 photos of 4 objects in 3 states")).to_be_visible()
        expect(page.get_by_role("alert")).to_contain_text("“cut” needs at least 2")
        page.get_by_text("Rename, merge, order or leave out states").click()
        page.get_by_text("Leave out", exact=True).nth(1).click()
        click_button(page, "Apply")
        expect(page.get_by_role("button", name="Next: train")).to_be_visible()

    with run_dedicated_app() as app_url:
        page.goto(f"{app_url}/collection")
        expect(page.get_by_text("13 photos of 3 objects in 2 states")).to_be_visible()
        page.get_by_text("Photos that you left out").click()
        page.locator("section", has_text="Left out").locator(".thumb").first.click()
        expect(page.get_by_text("14 photos of 4 objects in 3 states")).to_be_visible()


def test_export_and_import_preserve_predictions(page, app_url, open_directory, home, tmp_path):
    directory = write_directory(tmp_path / "fruit", make_files_with_features(PHOTO_PATHS))
    open_directory(directory)
    page.goto(f"{app_url}/train")
    train(page)
    expected_predictions = download_predictions(page)
    go_to(page, "collection")
    click_button(page, "Manage")
    page.get_by_role("textbox", name="Name").fill('Figs "2"/..')
    click_button(page, "Rename")
    expect(page.get_by_role("heading", name='Figs "2"/..')).to_be_visible()
    click_button(page, "Manage")
    click_button(page, "Export")
    export = download_file(page, "Save the file")
    assert export.suggested_filename == "Figs-2.gfdl"
    export.save_as(tmp_path / "figs.gfdl")
    click_button(page, "Close")

    click_button(page, "Manage")
    click_button(page, "Delete")
    click_button(page, "Delete for good")
    expect(page.get_by_role("heading", name="Sample fruit")).to_be_visible()
    assert len(list(directory.rglob("*.jpg"))) == 12
    assert not list(home.glob("projects/*"))

    upload_zip(page, tmp_path / "figs.gfdl")
    expect(page.get_by_text("Read as an exported project")).to_be_visible()
    go_to(page, "train")
    assert download_predictions(page).equals(expected_predictions)


def test_moved_source_is_relinked_and_changed_source_outdates_results(
    page, app_url, open_directory, faults, tmp_path
):
    faults.allow_fault("404 .*/photos/")  # Thumbnails that are requested while their files move.
    directory = write_directory(tmp_path / "fruit", make_files_with_features(PHOTO_PATHS))
    open_directory(directory)
    page.goto(f"{app_url}/train")
    train(page)
    moved_directory = shutil.move(directory, tmp_path / "moved")
    go_to(page, "map")
    expect(page.get_by_text("has moved")).to_be_visible()
    page.get_by_role("textbox", name="Plug its drive").fill(str(moved_directory))
    click_button(page, "Read it again")
    expect(page.get_by_text("has moved")).to_be_hidden()

    (moved_directory / PHOTO_PATHS[0]).unlink()
    page.reload()
    wait_until_drawn(page, "map")
    click_button(page, "Read it again")
    expect(page.get_by_text("from before your last changes")).to_be_visible()
