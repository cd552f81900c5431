"""Access control, for a single user and for a class (`--host`)."""

import http.client
import socket
import sys
from contextlib import closing
from urllib.parse import urlsplit

from playwright.sync_api import expect

from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.repository import get_local_repository, open_sample
from scripts.browser_driver import click_button, download_file, upload_zip, wait_until_drawn
from tests.browser.helpers import load_page, make_photo_paths
from tests.factories import make_files_with_features, write_directory, write_zip

PHOTO_PATHS = make_photo_paths(["raw", "ripe"], 4)
WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def get_status(app_url, path, **headers):
    """Return the HTTP status of a GET of `path` with `headers` and no cookies."""
    if path == "/_stcore/stream":
        headers |= WEBSOCKET_HEADERS
    with closing(http.client.HTTPConnection(urlsplit(app_url).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def get_first_photo_route(project):
    digest = project.snapshot.photos.table.digest[0]
    return f"/photos/{project.id}/{digest}/small"


def test_foreign_host_or_origin_is_rejected_on_every_route(app_url):
    if sys.platform == "linux":
        # Binding another loopback address raises OSError if the server binds every interface.
        socket.create_server(("127.0.0.2", urlsplit(app_url).port)).close()
    photo_route = get_first_photo_route(open_sample())
    for path in ("/", "/map", photo_route, "/_stcore/health", "/_stcore/stream"):
        assert get_status(app_url, path, Origin=app_url) in (200, 101)
        assert get_status(app_url, path, Host="a.test") in (400, 403)
        for origin in ("http://a.test", "http://localhost:1", "null"):
            assert get_status(app_url, path, Origin=origin) in (400, 403)


def test_visitors_see_only_shared_and_own_collections(
    page, second_visitor_page, run_dedicated_app, tmp_path
):
    private_directory = write_directory(tmp_path / "private", PHOTO_PATHS)
    private_project = ingest_path(get_local_repository(), private_directory)
    shared_files = make_files_with_features(PHOTO_PATHS) | {"secret.txt": b"x"}
    shared_directory = write_directory(tmp_path / "lesson", shared_files)
    with run_dedicated_app(shared_directory, "--host", "127.0.0.1") as app_url:
        page.goto(f"{app_url}/collection?add=photos")
        expect(page.get_by_role("heading", name="lesson")).to_be_visible()
        expect(page.get_by_role("tab")).to_have_text(["Zip or video", "Folder", "Photos by state"])
        page.get_by_text("Rename, merge, order or leave out states").click()
        page.get_by_role("textbox", name="raw · 4").fill("green")
        click_button(page, "Apply")
        expect(page.get_by_role("heading", name="lesson (your copy)")).to_be_visible()
        assert not page.get_by_text("skipped").count()
        assert str(tmp_path) not in page.content()
        upload_zip(page, write_zip(tmp_path / "mine.zip", ["a/1.jpg", "b/1.jpg"]))
        expect(page.get_by_text("2 photos in 2 states")).to_be_visible()
        uploaded_route = page.locator(".thumbs img").first.get_attribute("src")
        page.reload()
        expect(page.get_by_role("heading", name="mine")).to_be_visible()

        second_visitor_page.goto(f"{app_url}/collection")
        expect(second_visitor_page.locator(".grid .chip")).to_have_text(["raw", "ripe"])
        second_visitor_page.get_by_role("combobox", name="Open collection").click()
        options = second_visitor_page.get_by_role("option")
        expect(options).to_contain_text(["lesson", "Sample"])
        expect(options).to_have_count(2)

        second_client = second_visitor_page.request
        assert page.request.get(app_url + uploaded_route).ok
        assert not second_client.get(app_url + uploaded_route).ok
        assert get_status(app_url, uploaded_route) == 404
        assert second_client.get(app_url + get_first_photo_route(private_project)).status == 404

        click_button(page, "Manage")
        click_button(page, "Export")
        export = download_file(page, "Save the file")
        assert export.path().read_bytes().startswith(b"PK")
        assert second_client.get(export.url).status == 404


def test_concurrent_visitors_all_get_training_results(context, run_dedicated_app, home, tmp_path):
    visitor_count = 10
    shared_directory = write_directory(tmp_path, make_files_with_features(PHOTO_PATHS))
    with run_dedicated_app(shared_directory, "--host", "127.0.0.1") as app_url:
        pages = [context.new_page() for _ in range(visitor_count)]
        for page in pages:
            load_page(page, app_url, "train")
            context.clear_cookies()  # The open session keeps its token; the next tab gets another.
        for page in pages:
            click_button(page, "Train again")
        for page in pages:
            expect(page.get_by_text("(your copy)").first).to_be_visible()
            wait_until_drawn(page, "train")
            page.close()
    run_files = list(home.glob("class/visitors/*/projects/*/run-2.npz"))
    assert len(run_files) == visitor_count
    assert "Traceback" not in (home / "log").read_text()
