"""Time from the command to a rendered map of `vegnet`, versus Embedding Atlas's startup time.

Embedding Atlas has a separate virtual environment, which `make bench` creates.
"""

import os
import time
from pathlib import Path

import pandas as pd
from playwright.sync_api import Browser

from benchmarks.common import DATA_DIRECTORY, compare_timings, print_table, use_empty_home
from gfdl import load_collection
from scripts import browser_driver

ATLAS_EXECUTABLE = Path(os.environ.get("ATLAS", ".venv/atlas/bin/embedding-atlas")).absolute()
VEGNET_DIRECTORY = DATA_DIRECTORY / "vegnet"


def measure_gfdl(browser: Browser, home: Path, is_cold: bool) -> float:
    """Return the seconds until the map is rendered, including training if `is_cold`."""
    page = browser.new_page(viewport=browser_driver.LAPTOP_VIEWPORT)
    start_time = time.perf_counter()
    with browser_driver.run_app(home, VEGNET_DIRECTORY) as url:
        if is_cold:
            page.goto(f"{url}/train")
            browser_driver.train(page)
            browser_driver.go_to(page, "map")
        else:
            page.goto(f"{url}/map")
        browser_driver.wait_until_drawn(page, "map")
        elapsed_seconds = time.perf_counter() - start_time
    page.close()
    return elapsed_seconds


def measure_atlas(home: Path) -> float:
    """Return the seconds until Embedding Atlas listens, given photos.parquet in `home`."""
    port = browser_driver.find_free_port()
    start_time = time.perf_counter()
    options = ["--image", "image", "--model", "facebook/dinov2-small", "--port", str(port)]
    command: list[str | Path] = [ATLAS_EXECUTABLE, "photos.parquet", *options]
    # Its embedding cache is redirected to `home`; the downloaded weights are reused.
    weights_directory = os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    environment = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "HF_HOME": weights_directory}
    with browser_driver.run_server(command, port, home, **environment):
        return time.perf_counter() - start_time


def main() -> None:
    """Print both durations, with a cold and a warm cache."""
    with use_empty_home():
        table = load_collection(VEGNET_DIRECTORY).table
    table["image"] = [{"bytes": (VEGNET_DIRECTORY / path).read_bytes()} for path in table.path]
    rows = {}
    with use_empty_home() as home, browser_driver.launch_chromium() as browser:
        table.to_parquet(home / "photos.parquet")
        for label in ("Cold", "Warm"):
            gfdl_seconds = measure_gfdl(browser, home, is_cold=label == "Cold")
            atlas_seconds = measure_atlas(home)
            rows[label] = compare_timings("Embedding Atlas", gfdl_seconds, atlas_seconds)
    print_table("Command to map", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
