"""Latency for 30 sessions that navigate sequentially while another session trains."""

import shutil
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd

from benchmarks.common import measure_seconds, print_table, use_empty_home
from benchmarks.inputs import write_random_crops
from scripts import browser_driver

VISITOR_COUNT = 30


def main() -> None:
    """Print the navigation latency and the duration of an HTML export."""
    with (
        use_empty_home() as home,
        browser_driver.launch_chromium() as browser,
        browser_driver.run_app(home, "--host", "127.0.0.1") as url,
    ):
        viewport = browser_driver.LAPTOP_VIEWPORT
        pages = [browser.new_page(viewport=viewport) for _ in range(VISITOR_COUNT + 1)]
        for page in pages:
            page.goto(f"{url}/collection")
            browser_driver.wait_until_drawn(page, "collection")
        training_page, *visitor_pages = pages

        photo_directory = write_random_crops(home / "new", 2000)
        archive_path = shutil.make_archive(str(photo_directory), "zip", photo_directory)
        browser_driver.upload_zip(training_page, archive_path)
        training_page.get_by_role("button", name="Next: train").click()
        browser_driver.train(training_page, until="Reading photos")

        latencies = [
            measure_seconds(partial(browser_driver.open_page, page, page_name))
            for page, page_name in zip(visitor_pages, cycle(["map", "graph", "learn"]))
        ]
        export_page = visitor_pages[0]
        browser_driver.click_button(export_page, "Share")
        start_export = partial(browser_driver.click_button, export_page, "Make the page")
        export_seconds = measure_seconds(start_export)
        export_seconds += measure_seconds(export_page.get_by_text("Save the file").wait_for)
        is_training = training_page.get_by_role("button", name="Cancel").is_visible()
    metrics = {
        "Median click": np.median(latencies),
        "Slowest click": max(latencies),
        "A shared page": export_seconds,
    }
    training_status = "training throughout" if is_training else "the training ended early"
    table = pd.DataFrame({f"{VISITOR_COUNT} visitors": metrics})
    print_table(f"Seconds ({training_status})", table, digits=2)


if __name__ == "__main__":
    main()
