"""Latency in the browser, in seconds, from a cold start with an empty cache."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from playwright.sync_api import Browser

from benchmarks.common import DATA_DIRECTORY, print_table
from scripts import browser_driver

# Records when the progress bar first shows each stage. A stage that falls between two updates is
# counted in the preceding stage.
OBSERVE_STAGES_SCRIPT = """() => {
    window.stageStartTimes = {};
    new MutationObserver(() => {
        const progressBar = document.querySelector("[data-testid=stProgress]");
        const stage = progressBar?.textContent.split(/[: ]/)[0];
        if (stage) stageStartTimes[stage] ??= performance.now() / 1000;
    }).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""
READ_STAGES_SCRIPT = "[...Object.entries(stageStartTimes), ['', performance.now() / 1000]]"
STAGE_LABELS = {
    "Loading": "importing torch and loading the backbone",
    "Reading": "decoding photos and running the backbone",
    "Learning": "fitting GF-DL",
    "Testing": "held-out folds of three methods",
    "Drawing": "two t-SNE maps, and saving",
}


def measure_first_visit(browser: Browser, name: str, work_directory: Path) -> dict[str, float]:
    """Return the seconds per step of uploading, training on and viewing the collection `name`."""
    durations: dict[str, float] = {}

    @contextmanager
    def record_duration(label: str) -> Iterator[None]:
        durations[label] = 0  # Inserted first, so that a step precedes its nested steps.
        start_time = time.perf_counter()
        yield
        durations[label] = time.perf_counter() - start_time

    archive_path = shutil.make_archive(str(work_directory / name), "zip", DATA_DIRECTORY / name)
    page = browser.new_page(viewport=browser_driver.LAPTOP_VIEWPORT)
    launch_time = time.perf_counter()
    with browser_driver.run_app(work_directory / "home") as url:
        startup_seconds = time.perf_counter() - launch_time
        page.goto(url)
        browser_driver.wait_until_drawn(page, "")
        durations["Start to first picture"] = time.perf_counter() - launch_time
        durations["… until the server listens"] = startup_seconds

        page.get_by_role("button", name="Use your own photos").click()
        page.locator("input[type=file]").first.wait_for(state="attached")
        with record_duration("Upload to trained model"):
            with record_duration("… uploading and checking the zip"):
                browser_driver.upload_zip(page, archive_path)
                page.get_by_role("button", name="Next: train").click()
            page.evaluate(OBSERVE_STAGES_SCRIPT)
            browser_driver.train(page)
            stage_start_times = page.evaluate(READ_STAGES_SCRIPT)
        stage_durations = {
            stage: end_time - start_time
            for (stage, start_time), (_, end_time) in pairwise(stage_start_times)
        }
        for stage, label in STAGE_LABELS.items():
            durations[f"… {label}"] = stage_durations.get(stage, float("nan"))

        for page_name in ("map", "graph", "geodesic", "progress", "collection", "train"):
            time.sleep(1)
            with record_duration(f"First draw of {page_name.title()}"):
                browser_driver.open_page(page, page_name)
    page.close()
    return durations


def main() -> None:
    """Print the latencies of a first visit with `vegnet`."""
    with browser_driver.launch_chromium() as browser, TemporaryDirectory() as work_directory:
        durations = measure_first_visit(browser, "vegnet", Path(work_directory))
    print_table("Seconds", pd.DataFrame({"vegnet": durations}, dtype=float), digits=2)


if __name__ == "__main__":
    main()
