"""Starts the app and a browser, for the browser tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from re import Pattern

from playwright.sync_api import (
    Browser,
    Download,
    Locator,
    Page,
    ViewportSize,
    expect,
    sync_playwright,
)
from playwright.sync_api import TimeoutError as PlaywrightTimeout

GFDL = Path(sys.executable).with_name("gfdl")
CHROMIUM = os.environ.get("GFDL_TEST_CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
LAPTOP_VIEWPORT: ViewportSize = {"width": 1366, "height": 900}
LEFT_HALF = ((0.01, 0.01), (0.5, 0.01), (0.5, 0.99), (0.01, 0.99))
EXPANDERS_IDLE_SCRIPT = """() => [...document.querySelectorAll("details")]
    .every((expander) => !expander.getAnimations().length)"""
SERVER_START_TIMEOUT_SECONDS = 300
MAX_SELECT_ATTEMPTS = 5
LASSO_MARGIN_PIXELS = 6
# For each page's URL path, the selector that matches once the page is drawn.
READY_SELECTORS = {
    "": ".player[data-ready=true]",
    "collection": ".thumbs img",
    "train": ".matrix button.cell",
    "map": ".plot[data-drawn]",
    "graph": ".graph image",
    "geodesic": ".player[data-ready=true]",
    "progress": ".gfdl-chart[data-name=progress] .point",
    "discover": ".review, .thumbs img, .st-key-no-suspects",
    "predict": "[data-testid=stFileUploaderDropzone]",
    "learn": ".scene canvas[width]",
}
expect.set_options(timeout=30_000)


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Yield a headless Chromium."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def run_app(
    home: Path, *arguments: str | Path, command: Path = GFDL, port: int = 0, **environment: str
) -> AbstractContextManager[str]:
    """Return a context manager that runs `command` with `arguments` and yields its URL.

    `home` is the default GFDL_HOME, a `port` of 0 selects a free one, and `environment` holds
    additional environment variables.
    """
    port = port or find_free_port()
    command_line: list[str | Path] = [command, *arguments, f"--port={port}", "--no-browser"]
    environment = {"GFDL_HOME": str(home)} | environment
    return run_server(command_line, port, home, **environment)


@contextmanager
def run_server(
    command_line: Sequence[str | Path], port: int, home: Path, **environment: str
) -> Iterator[str]:
    """Run `command_line` in `home`, and yield its URL once it listens on `port`.

    `environment` holds additional environment variables. The output goes to `home / "log"`, and
    the process id to `home / "pid"`.
    """
    home.mkdir(parents=True, exist_ok=True)
    log_path = home / "log"
    with log_path.open("w") as log_file:
        process = subprocess.Popen(
            command_line, env=os.environ | environment, cwd=home, stdout=log_file, stderr=log_file
        )
    (home / "pid").write_text(str(process.pid))
    try:
        deadline = time.monotonic() + SERVER_START_TIMEOUT_SECONDS
        while not is_listening(port):
            assert process.poll() is None, f"The server exited:\n{log_path.read_text()}"
            assert time.monotonic() < deadline, f"The start timed out:\n{log_path.read_text()}"
            time.sleep(0.02)
        yield f"http://localhost:{port}"
    finally:
        process.kill()
        process.wait()


def find_free_port() -> int:
    """Return an unused TCP port of the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    """Return whether `port` of the loopback interface accepts a connection."""
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_until_drawn(page: Page, name: str) -> None:
    """Wait until `page` shows the content of the app page `name`, a key of READY_SELECTORS."""
    element = page.locator(READY_SELECTORS[name]).first
    element.wait_for(timeout=60_000)
    element.evaluate("element => element.src && element.decode()")


def go_to(page: Page, name: str) -> None:
    """Navigate to the app page `name` through the menu, and wait for its heading."""
    page.get_by_test_id("stTopNavLink").filter(has_text=name.title()).click()
    expect(page.get_by_role("heading", name=name.title(), exact=True)).to_be_visible()


def open_page(page: Page, name: str) -> None:
    """Navigate to the app page `name` through the menu, and wait until it is drawn."""
    go_to(page, name)
    wait_until_drawn(page, name)


def select_option(page: Page, select_box: Locator, option: str) -> None:
    """Select `option` in `select_box`, with retries: a layout shift closes its dropdown."""
    select_box.wait_for()
    page.wait_for_function(EXPANDERS_IDLE_SCRIPT)
    for remaining_attempts in reversed(range(MAX_SELECT_ATTEMPTS)):
        select_box.click()
        try:
            return page.get_by_role("option", name=option).click(timeout=5_000)
        except PlaywrightTimeout:
            if not remaining_attempts:
                raise
            page.keyboard.press("Escape")
            select_box.blur()
    return None


def click_button(page: Page, name: str, within: str = "body") -> None:
    """Click the button whose text is exactly `name`, under the selector `within`."""
    buttons = page.locator(within).get_by_role("button")
    buttons.filter(has=page.get_by_text(name, exact=True)).click()


def download_file(page: Page, name: str, within: str = "body") -> Download:
    """Click the button `name` under the selector `within`, and return its download."""
    with page.expect_download() as download:
        click_button(page, name, within)
    return download.value


def upload_zip(page: Page, archive: str | Path) -> None:
    """Upload the file `archive` through the first file input of `page`."""
    page.locator("input[type=file]").first.set_input_files(archive)


def train(page: Page, until: str | Pattern[str] = "Held-out accuracy") -> None:
    """Click Train and wait for the text `until`. Raises AssertionError on an error alert."""
    click_button(page, "Train")
    error = page.get_by_test_id("stAlertContentError")
    page.get_by_text(until).or_(error).first.wait_for(timeout=900_000)
    assert not error.count(), error.inner_text()


def hover_map_point(page: Page) -> None:
    """Move the pointer over the topmost point of the GF-DL map."""
    canvas = page.locator(".plot canvas").last
    page.evaluate("new Promise(requestAnimationFrame)")
    x, y = canvas.evaluate(
        """canvas => {
            const { width, height } = canvas;
            const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
            const pixel = data.findIndex((value, index) => index % 4 === 3 && value > 200) >> 2;
            return [pixel % width, Math.floor(pixel / width)];
        }"""
    )
    canvas.hover(position={"x": x, "y": y + 3})


def draw_lasso(page: Page, corners: Sequence[tuple[float, float]] = LEFT_HALF) -> None:
    """Draw a lasso on the GF-DL map through `corners`, as fractions of its width and height."""
    box = page.locator(".plot canvas").last.bounding_box()
    assert box
    left = box["x"] + LASSO_MARGIN_PIXELS
    top = box["y"] + LASSO_MARGIN_PIXELS
    width = box["width"] - 2 * LASSO_MARGIN_PIXELS
    height = box["height"] - 2 * LASSO_MARGIN_PIXELS
    for index, (x, y) in enumerate(corners):
        page.mouse.move(left + x * width, top + y * height)
        if index == 0:
            page.mouse.down()
    page.mouse.up()


def relabel_selection(page: Page, state: str) -> None:
    """Assign `state` to the photos that are selected on the map."""
    page.get_by_label("Relabel as").select_option(label=state)
    page.get_by_role("button", name="Apply").click()
