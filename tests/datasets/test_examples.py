from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread

import pytest
from streamlit.testing.v1 import AppTest

from gfdl import UserError
from gfdl.datasets import examples
from gfdl.workspace.ingestion import ingest_example
from gfdl.workspace.repository import SAMPLE_ID, get_local_repository
from gfdl.workspace.user_context import get_context
from tests.factories import make_noise_photo, write_zip


@pytest.fixture
def serve_directory(monkeypatch):
    """A function that serves a directory as a mock of GitHub, and returns the request log."""
    requests = []
    servers = []
    request_numbers = count()

    class RateLimitingHandler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if next(request_numbers) != 20:
                return super().do_GET()
            self.send_response(429)
            self.send_header("Retry-After", "1")
            return self.end_headers()

        def log_message(self, *_):
            requests.append(self.path)

    def start_server(directory):
        server = ThreadingHTTPServer(
            ("127.0.0.1", 0), partial(RateLimitingHandler, directory=directory)
        )
        servers.append(server)
        Thread(target=server.serve_forever, daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(examples, "PEPPERS_URL", base_url)
        monkeypatch.setattr(examples, "BANANAS_URL", f"{base_url}commit.zip")
        return requests

    yield start_server
    servers[0].shutdown()


def test_example_downloads_once_with_progress_and_attribution(serve_directory, data):
    requests = serve_directory(data / "vegnet")
    reports = []
    project = ingest_example(
        get_local_repository(), "peppers", lambda *report: reports.append(report)
    )
    assert project.snapshot.photos.summarize() == "738 photos of 4 objects in 5 states"
    assert "Suryawanshi" in project.note
    assert ("Downloading photos", 738, 738) in reports
    assert any("limiting" in stage for stage, *_ in reports)
    requests.clear()
    assert ingest_example(get_local_repository(), "peppers") is project
    assert not requests


def test_bananas_button_creates_a_project_with_one_request(serve_directory, tmp_path):
    rows = [
        f"1{index}_F.png,1{index % 2},{index},{'FB'[index % 2]},{'URVO'[index]}"
        for index in range(4)
    ]
    files = {f"bananas-1/images/1{index}_F.png": make_noise_photo(str(index)) for index in range(4)}
    table = "\n".join(["file,fruit,day,group,ripeness", *rows])
    write_zip(tmp_path / "commit.zip", files | {"bananas-1/data-raw/data-colors.csv": table})
    requests = serve_directory(tmp_path)
    app = AppTest.from_string(
        "from gfdl.ui import session\n"
        "from gfdl.ui.panels.collection import upload\n"
        "upload.render_upload_tabs(session.get_project())"
    )
    app.run()
    next(button for button in app.button if "bananas" in button.label).click().run(timeout=60)
    get_context(get_local_repository()).worker.job.join()
    project = get_context(get_local_repository()).worker.job.result
    assert project.snapshot.photos.summarize() == "4 photos of 2 objects in 4 states"
    assert len(requests) == 1
    assert "Solymos" in project.note
    assert set(project.snapshot.photos.table.storage) == {"fridge", "room"}


def test_failed_download_raises_and_creates_no_project(serve_directory, tmp_path):
    serve_directory(tmp_path)
    with pytest.raises(UserError, match="try again"):
        ingest_example(get_local_repository(), "peppers")
    assert [entry.id for entry in get_local_repository().list_projects()] == [SAMPLE_ID]
