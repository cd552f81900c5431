"""Fixtures for the browser, its tabs and the app's server."""

import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from gfdl.features.weights import SEGMENTER_WEIGHTS
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.repository import get_local_repository
from scripts import browser_driver
from tests.browser.faults import FaultRecorder

FAKE_WEBCAM_FLAGS = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture(scope="session")
def persistent_context(tmp_path_factory):
    """One browser profile for the session, so that Streamlit's scripts are compiled once.

    Reduced motion starts animations paused, since playing one without a GPU occupies a core.
    """
    if not browser_driver.CHROMIUM and not os.environ.get("CI"):
        pytest.skip("No Chromium on PATH; install it, or set GFDL_TEST_CHROMIUM.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("profile"),
            executable_path=browser_driver.CHROMIUM,
            args=FAKE_WEBCAM_FLAGS,
            viewport=browser_driver.LAPTOP_VIEWPORT,
            reduced_motion="reduce",
        )


@pytest.fixture
def faults():
    """The faults of every tab. Any that `expect_fault` has not declared fails the test."""
    recorder = FaultRecorder()
    yield recorder
    recorder.assert_only_expected_faults()


@pytest.fixture
def context(persistent_context, faults):
    """The browser context, whose tabs report to `faults` and are closed after the test."""
    initial_pages = set(persistent_context.pages)
    faults.attach_context(persistent_context)
    yield persistent_context
    for page in set(persistent_context.pages) - initial_pages:
        page.close()
    faults.detach_context(persistent_context)
    persistent_context.clear_cookies()
    persistent_context.set_offline(False)


@pytest.fixture
def page(context):
    """A tab that fails the test if it ends on the app's crash message."""
    page = context.new_page()
    yield page
    assert not page.get_by_text("Something went wrong").count()


@pytest.fixture
def second_visitor_page(context, faults):
    """A tab with separate cookies, which also reports to `faults`."""
    second_context = context.browser.new_context()
    faults.attach_context(second_context)
    yield second_context.new_page()
    second_context.close()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """One server for the session, since a start takes longer than most tests.

    Its GFDL_HOME is a symbolic link, which `app_url` points at each test's `home`.
    """
    SEGMENTER_WEIGHTS.fetch()  # The end of a download would rerun the page during some test.
    server_directory = tmp_path_factory.mktemp("server")
    home_link = server_directory / "home"
    with (
        browser_driver.run_app(server_directory, GFDL_HOME=str(home_link)) as url,
        (server_directory / "log").open() as log_file,
    ):
        yield url, home_link, log_file


@pytest.fixture
def app_url(shared_server, home):
    """The URL of the shared server, with this test's `home` as its GFDL_HOME."""
    url, home_link, log_file = shared_server
    home_link.unlink(missing_ok=True)
    home_link.symlink_to(home)
    yield url
    assert "Traceback" not in log_file.read()


@pytest.fixture
def run_dedicated_app(context, home):
    """`browser_driver.run_app` in this test's `home`, for a test that needs its own server.

    Every tab leaves the app before the server stops, or its reconnection would be a fault.
    """

    @contextmanager
    def run_app(*arguments, **options):
        with browser_driver.run_app(home, *arguments, **options) as url:
            yield url
            for open_context in {context, *context.browser.contexts}:
                for page in open_context.pages:
                    assert not page.get_by_text("Something went wrong").count()
                    page.goto("about:blank")

    return run_app


@pytest.fixture
def open_directory():
    """A function that ingests `path` and makes it the current project, as `gfdl PATH` does."""

    def open_path(path):
        repository = get_local_repository()
        project = ingest_path(repository, path)
        repository.set_last_opened(project.id)

    return open_path
