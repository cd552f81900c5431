"""Each way of adding photos on the Collection page, with invalid input."""

from playwright.sync_api import expect

from scripts.browser_driver import click_button, go_to, open_page, select_option, train, upload_zip
from tests.factories import make_sample_files, write_directory, write_zip

MARKUP_NAME = "<img src=x> **b** [a](b) $x$ :smile:"
RESULT_PAGES = ("train", "map", "graph", "geodesic")


def open_upload_tab(page, app_url, tab_name):
    """Open the upload tab `tab_name`, and return its panel."""
    page.goto(f"{app_url}/collection?add=photos")
    page.get_by_role("tab", name=tab_name, exact=True).click()
    return page.get_by_role("tabpanel").filter(visible=True)


def test_invalid_uploads_show_errors_and_preserve_earlier_project(page, app_url, tmp_path):
    files = make_sample_files({"unripe": 3, "rotten": 8}) | {"rotten/broken.jpg": b"oops"}
    directory = write_directory(tmp_path / "few", files)
    panel = open_upload_tab(page, app_url, "Folder")
    panel.locator("input[type=file]").set_input_files(directory)
    expect(page.get_by_text("11 photos in 2 states")).to_be_visible()
    expect(page.get_by_text("1 file was skipped")).to_be_visible()
    page.get_by_role("button", name="Next: train").click()
    train(page)

    empty_zip = write_zip(tmp_path / "empty.zip", [])
    truncated_zip = tmp_path / "truncated.zip"
    truncated_zip.write_bytes(b"PK")
    single_state_zip = write_zip(tmp_path / "one.zip", ["train/ripe/1.jpg", "test/ripe/2.jpg"])
    for archive, expected_message in [
        (empty_zip, "No photo could be loaded"),
        (truncated_zip, "make it again"),
        (single_state_zip, "at least one more"),
    ]:
        open_upload_tab(page, app_url, "Zip or video")
        upload_zip(page, archive)
        expect(page.get_by_role("alert")).to_contain_text(expected_message)

    select_option(page, page.get_by_role("combobox", name="Open collection"), "few")
    expect(page.get_by_text("11 photos in 2 states")).to_be_visible()
    for page_name in RESULT_PAGES:
        open_page(page, page_name)


def test_upload_by_state_escapes_markup_in_state_names(page, app_url, tmp_path):
    directory = write_directory(tmp_path, make_sample_files({"unripe": 3, "rotten": 3}))
    panel = open_upload_tab(page, app_url, "Photos by state")
    panel.get_by_role("button", name="Add these photos").click()
    expect(page.get_by_role("alert")).to_contain_text("No photo could be loaded")
    for index, (subdirectory, state) in enumerate([("unripe", "green"), ("rotten", MARKUP_NAME)]):
        name_input = panel.get_by_role("textbox").nth(index)
        name_input.fill(state)
        name_input.press("Enter")
        photo_paths = list((directory / subdirectory).iterdir())
        panel.locator("input[type=file]").nth(index).set_input_files(photo_paths)
    expect(panel.get_by_role("button", name="Remove")).to_have_count(6)
    panel.get_by_role("button", name="Add these photos").click()
    expect(page.get_by_role("heading", level=2)).to_contain_text(MARKUP_NAME[:-6])
    page.get_by_role("button", name="Next: train").click()
    train(page)
    for page_name in RESULT_PAGES:
        go_to(page, page_name)
        expect(page.get_by_text(MARKUP_NAME, exact=True).first).to_be_attached()
        expect(page.locator("img[src=x], a[href=b]")).to_have_count(0)


def test_quoted_path_opens_only_if_it_exists(page, app_url, tmp_path):
    directory = write_directory(tmp_path, ["a/1.jpg", "a/2.jpg", "b/1.jpg", "b/2.jpg"])
    panel = open_upload_tab(page, app_url, "Path")
    for path, expected_message in [
        (tmp_path / "missing", "There is no folder or zip"),
        (directory, "4 photos in 2 states"),
    ]:
        panel.get_by_role("textbox").fill(f'"{path}"')
        panel.get_by_role("button", name="Open").click()
        expect(page.get_by_text(expected_message)).to_be_visible()


def test_dropped_directory_preserves_states(page, app_url, tmp_path):
    directory = write_directory(tmp_path / "figs", ["raw/1.jpg", "raw/2.jpg", "ripe/1.jpg"])
    panel = open_upload_tab(page, app_url, "Folder")
    page.wait_for_function("globalThis.gfdlIsRelativePathPatched")
    box = panel.get_by_test_id("stFileUploaderDropzone").bounding_box()
    devtools = page.context.new_cdp_session(page)
    drag_data = {"items": [], "files": [str(directory)], "dragOperationsMask": 1}
    for event_type in ("dragEnter", "dragOver", "drop"):
        event = {"type": event_type, "x": box["x"] + 300, "y": box["y"] + 20, "data": drag_data}
        devtools.send("Input.dispatchDragEvent", event)
    expect(page.get_by_text("3 photos in 2 states")).to_be_visible()


def test_ambiguous_layout_can_be_resolved_edited_and_undone(page, app_url, tmp_path):
    paths = [
        f"{object_name}_{state}/T{time}_{time}.jpg"
        for object_name in ("apfel", "birne", "feige")
        for state in ("frisch", "faul")
        for time in (1, 2)
    ]
    open_upload_tab(page, app_url, "Zip or video")
    upload_zip(page, write_zip(tmp_path / "obst.zip", paths))
    click_button(page, "Use the states faul, frisch")
    expect(page.get_by_text("12 photos of 3 objects in 2 states")).to_be_visible()
    page.get_by_text("Change how it is read").click()
    select_option(page, page.get_by_role("combobox", name="Part 4"), "Time")
    expect(page.get_by_text("Read as object_state/*_time")).to_be_visible()
    click_button(page, "Undo: change the reading")
    expect(page.get_by_text("Read as object_state/,")).to_be_visible()
