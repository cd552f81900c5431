"""Input-to-paint latency on trained `vegnet`, versus a button on an empty Streamlit page."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page

from benchmarks.common import DATA_DIRECTORY, print_table, use_home_with_features
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.repository import get_local_repository
from scripts import browser_driver

ITERATION_COUNT = 5
BASELINE_APP_SOURCE = """
import streamlit as st
st.session_state.count = st.session_state.get("count", 0) + st.button("Press")
st.text(f"{st.session_state.count} presses")
"""
# The timer starts at the last input event, and stops after the first frame in which an element
# that matches `selector` contains `text`.
OBSERVE_PAINT_SCRIPT = """([selector, text]) => {
    const getHosts = () => [...document.querySelectorAll("[data-testid^=stBidiComponent]")];
    const getRoots = () => [document, ...getHosts().flatMap((host) => host.shadowRoot ?? [])];
    const findMatches = (root) => [...root.querySelectorAll(selector)];
    const hasText = (node) => node.textContent.includes(text);
    const isRendered = () => getRoots().flatMap(findMatches).some(hasText);
    let startTime;
    window.onpointerup = window.oninput = (event) => (startTime = event.timeStamp);
    window.paintLatency = new Promise((resolve, reject) => {
        setTimeout(reject, 30000, new Error(`${selector} was not rendered within 30 s`));
        const stopTimer = () => resolve(performance.now() - startTime);
        const pollFrame = () => {
            if (startTime && isRendered()) setTimeout(stopTimer);
            else requestAnimationFrame(pollFrame);
        };
        requestAnimationFrame(pollFrame);
    });
}"""


def measure_latency(
    page: Page, action: Callable[[], object], selector: str, text: str = ""
) -> float:
    """Return the milliseconds from `action` until `selector` is painted with `text`."""
    page.wait_for_timeout(400)
    page.evaluate(OBSERVE_PAINT_SCRIPT, [selector, text])
    action()
    return page.evaluate("paintLatency")


def measure_baseline(page: Page, home: Path) -> list[float]:
    """Return the latencies in milliseconds of a button in a minimal app, written to `home`."""
    (home / "empty.py").write_text(BASELINE_APP_SOURCE)
    port = browser_driver.find_free_port()
    options = [
        "--server.headless=true",
        "--server.address=127.0.0.1",
        "--browser.gatherUsageStats=false",
        f"--server.port={port}",
    ]
    command = [sys.executable, "-m", "streamlit", "run", "empty.py", *options]
    with browser_driver.run_server(command, port, home) as url:
        page.goto(url)
        button = page.get_by_role("button", name="Press")
        return [
            measure_latency(page, button.click, "body", f"{click_count} presses")
            for click_count in range(1, 2 * ITERATION_COUNT + 1)
        ]


def measure_interactions(page: Page, iteration: int) -> dict[str, float]:
    """Return each interaction's latency in milliseconds. `iteration` varies the selections."""
    latencies: dict[str, float] = {}

    def record_navigation(page_name: str) -> None:
        link = page.get_by_test_id("stTopNavLink").filter(has_text=page_name.title())
        selector = browser_driver.READY_SELECTORS[page_name]
        latencies[f"Page: {page_name.title()}"] = measure_latency(page, link.click, selector)

    record_navigation("map")
    column_name, legend_text = [("Mistake", "wrong"), ("State", "Dried")][iteration % 2]
    select_color = partial(page.get_by_label("Colour by").select_option, column_name)
    latencies["Map: colour"] = measure_latency(page, select_color, "nav", legend_text)
    search_input = page.get_by_label("Find a file")
    enter_query = partial(search_input.fill, "Tomato")
    latencies["Map: filter"] = measure_latency(page, enter_query, "[data-shown='147']")
    search_input.fill("")
    draw_lasso = partial(browser_driver.draw_lasso, page)
    latencies["Map: selection"] = measure_latency(page, draw_lasso, ".tile")
    page.get_by_role("button", name="Clear").click()

    record_navigation("graph")
    source, target = [("Unripe", "Old"), ("Ripe", "Dried"), ("Damaged", "Ripe")][iteration % 3]
    page.get_by_role("button", name=source, exact=True).click()
    target_node = page.get_by_role("button", name=target, exact=True)
    latencies["Graph: state pair"] = measure_latency(page, target_node.click, ".between", target)
    browser_driver.click_button(page, "Close")

    for name in ("train", "progress", "discover", "predict", "learn", "collection", "geodesic"):
        record_navigation(name)
    target = ["Old", "Ripe", "Damaged"][iteration % 3]
    target_select = page.get_by_role("combobox", name="To")
    select_target = partial(browser_driver.select_option, page, target_select, target)
    latencies["Geodesic: state pair"] = measure_latency(page, select_target, ".ends", target)
    browser_driver.wait_until_drawn(page, "geodesic")
    browser_driver.open_page(page, "learn")  # Stops the animation, which competes for the CPU.
    return latencies


def main() -> None:
    """Print the first and the median latency of each interaction."""
    vegnet_directory = DATA_DIRECTORY / "vegnet"
    with use_home_with_features("vegnet") as home, browser_driver.launch_chromium() as browser:
        project = ingest_path(get_local_repository(), vegnet_directory)
        tasks.train_project(project, TrainingSettings("dinov2"))
        page = browser.new_page(viewport=browser_driver.LAPTOP_VIEWPORT)
        baseline_ms = np.median(measure_baseline(page, home))
        with browser_driver.run_app(home, vegnet_directory) as url:
            page.goto(f"{url}/predict")
            page.wait_for_timeout(10_000)  # The app preloads the backbone for Repaint.
            records = [measure_interactions(page, index) for index in range(ITERATION_COUNT)]
    latencies = pd.DataFrame(records)
    table = pd.DataFrame({"First, ms": latencies.iloc[0], "Median, ms": latencies.median()})
    table["Times the button's"] = (table["Median, ms"] / baseline_ms).map("{:.1f}×".format)
    print_table(f"Click (the button takes {baseline_ms:.0f} ms)", table, digits=0)


if __name__ == "__main__":
    main()
