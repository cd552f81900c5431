"""The standalone HTML file of the Share dialog."""

from playwright.sync_api import expect

from scripts.browser_driver import draw_lasso, train, wait_until_drawn
from tests.browser.helpers import is_image_decodable, load_page, make_photo_paths, save_shared_page
from tests.factories import make_files_with_features, write_directory

MARKUP_NAME = "</script><img src=x>"


def test_html_export_works_offline_and_contains_no_paths(page, app_url, open_directory, tmp_path):
    state_by_directory = {"private/a": MARKUP_NAME, "private/b": "b", "private/c": "c"}
    paths = make_photo_paths(state_by_directory, 8)
    csv_text = "file,state,original\n"
    for path in paths:
        directory, _ = path.rsplit("/", 1)
        csv_text += f"{path},{state_by_directory[directory]},{tmp_path}/{path}\n"
    files = make_files_with_features(paths) | {"labels.csv": csv_text.encode()}
    open_directory(write_directory(tmp_path / "photos", files))
    page.goto(f"{app_url}/train")
    train(page)
    load_page(page, app_url, "graph")
    html_path = tmp_path / "shared.html"
    save_shared_page(page, html_path)
    page.goto("about:blank")

    html = html_path.read_text()
    leaked_texts = [text for text in (str(tmp_path), "private", "localhost") if text in html]
    assert not leaked_texts

    page.context.set_offline(True)
    page.goto(html_path.as_uri())
    for page_name in ("geodesic", "map", "graph"):
        wait_until_drawn(page, page_name)
    page.locator(".plot").last.scroll_into_view_if_needed()
    draw_lasso(page, [(0, 0), (1, 0), (1, 1), (0, 1)])
    expect(page.locator(".tile img")).to_have_count(24)
    assert is_image_decodable(page.locator(".tile img").first)
    expect(page.locator("nav .chip", has_text=MARKUP_NAME)).to_be_visible()
    expect(page.get_by_role("button", name="Leave out")).to_have_count(0)
