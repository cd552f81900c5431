"""Duration of each operation in the library, the CLI and the browser, by collection size."""

import io
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page

import gfdl
from benchmarks.common import measure_seconds, print_table, use_empty_home
from benchmarks.inputs import write_random_crops
from gfdl.ui import html_export
from gfdl.workspace import sources, tasks
from gfdl.workspace.export import Export, write_export
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.repository import get_local_repository
from scripts import browser_driver

type Steps = dict[str, Callable[[], object]]

DEFAULT_PHOTO_COUNTS = [100, 1_000, 10_000]
# Prints the duration in seconds, and the peak memory in GB excluding the features.
EMBED_SCRIPT = """
import sys, time, gfdl
start_time = time.perf_counter()
features = gfdl.embed(gfdl.load_collection(sys.argv[1]))
peak_kb = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(time.perf_counter() - start_time, (1e3 * peak_kb - features.nbytes) / 1e9)
"""


def build_library_steps(photo_directory: Path) -> Steps:
    """Return the library operations on `photo_directory`, in execution order."""
    open_project = partial(ingest_path, get_local_repository(), photo_directory)
    export_path = photo_directory.with_suffix(".gfdl")

    def load_samples() -> tuple[np.ndarray, pd.Series]:
        photos = gfdl.load_collection(photo_directory)
        return gfdl.embed(photos), photos.table.state

    def relabel_and_undo() -> None:
        open_project().edit("relabel", lambda edits: edits.relabel([0], "x"))
        open_project().undo()

    def write_html_export() -> None:
        html_export.write_page(open_project(), [("whole", "diced")], "real", [], io.BytesIO())

    return {
        "reopen": load_samples,
        "reopen and fit": lambda: gfdl.GFDL().fit(*load_samples()),
        "reopen and discover states": lambda: gfdl.discover_states(load_samples()[0]),
        "train a project": lambda: tasks.train_project(open_project()),
        "read again": lambda: sources.reload_source(open_project(), 0),
        "relabel and undo": relabel_and_undo,
        "export": lambda: write_export(Export.from_project(open_project()), export_path),
        "import": lambda: ingest_path(get_local_repository(), export_path),
        "shared page": write_html_export,
    }


def build_cli_steps(photo_directory: Path) -> Steps:
    """Return the commands on `photo_directory`. `predict` needs the library steps' export."""

    def run_command(*arguments: str | Path) -> None:
        subprocess.run([browser_driver.GFDL, *arguments], check=True, capture_output=True)

    video_path = photo_directory.with_suffix(".mp4")
    animate_options = ["--from", "whole", "--to", "diced", "--out", str(video_path)]
    export_path = photo_directory.with_suffix(".gfdl")
    return {
        "evaluate": partial(run_command, "evaluate", photo_directory),
        "animate": partial(run_command, "animate", photo_directory, *animate_options),
        "read": partial(run_command, "read", photo_directory),
        "predict": partial(run_command, "predict", export_path, photo_directory),
    }


def build_browser_steps(page: Page) -> Steps:
    """Return the browser operations on `page`, in execution order."""

    def relabel_selection() -> None:
        browser_driver.draw_lasso(page)
        browser_driver.relabel_selection(page, "whole")
        page.get_by_role("button", name="Undo").wait_for()

    def open_photo_card() -> None:
        page.locator(".tile .thumb").first.click()
        page.locator(".details").wait_for(timeout=120_000)

    names = ("collection", "train", "graph", "geodesic", "progress", "discover", "learn", "map")
    steps: Steps = {
        f"first draw of {name.title()}": partial(browser_driver.open_page, page, name)
        for name in names
    }
    return steps | {"lasso and relabel": relabel_selection, "a photo's card": open_photo_card}


def measure_steps(interface: str, steps: Steps) -> dict[str, float]:
    """Return the seconds of each of `steps`, with keys prefixed by `interface`."""
    return {f"{interface}: {label}": measure_seconds(step) for label, step in steps.items()}


def measure_interfaces(page: Page, home: Path, photo_count: int) -> dict[str, float]:
    """Return the metrics of every interface on `photo_count` random crops, written to `home`."""
    photo_directory = write_random_crops(home / "photos", photo_count)
    load_photos = partial(gfdl.load_collection, photo_directory)
    metrics = {"Library: check the photos": measure_seconds(load_photos)}

    output = subprocess.check_output([sys.executable, "-c", EMBED_SCRIPT, photo_directory])
    embed_seconds, peak_memory_gb = map(float, output.split())
    metrics["Library: read them"] = embed_seconds
    metrics["… peak memory beside the features, GB"] = peak_memory_gb
    metrics |= measure_steps("Library", build_library_steps(photo_directory))
    metrics |= measure_steps("Command", build_cli_steps(photo_directory))

    start_time = time.perf_counter()
    with browser_driver.run_app(home, photo_directory) as url:
        page.goto(url)
        browser_driver.wait_until_drawn(page, "")
        metrics["Browser: start to first picture"] = time.perf_counter() - start_time
        metrics |= measure_steps("Browser", build_browser_steps(page))
    return metrics


def main() -> None:
    """Print the metrics for each photo count on the command line."""
    photo_counts = [int(argument) for argument in sys.argv[1:]] or DEFAULT_PHOTO_COUNTS
    metrics = {}
    with browser_driver.launch_chromium() as browser:
        for photo_count in photo_counts:
            with use_empty_home() as home:
                page = browser.new_page(viewport=browser_driver.LAPTOP_VIEWPORT)
                metrics[f"{photo_count:,} photos"] = measure_interfaces(page, home, photo_count)
                page.close()
    print_table("Seconds", pd.DataFrame(metrics), digits=2)


if __name__ == "__main__":
    main()
