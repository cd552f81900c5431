"""Time and memory up to the size of MIT-States, on synthetic features and reused photos."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page

from benchmarks.common import DATA_DIRECTORY, measure_seconds, print_table, use_empty_home
from benchmarks.inputs import SyntheticSamples, make_synthetic_samples
from gfdl import load_collection
from gfdl.datasets import deduplication
from gfdl.features.feature_cache import detect_precision, get_cache_kind
from gfdl.io.cache import open_cache
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.repository import get_local_repository
from scripts import browser_driver

DEFAULT_PHOTO_COUNTS = [50_000]
STATE_COUNT = 115
RECORD_FRAMES_SCRIPT = """() => {
    window.frameTimes = [];
    const recordFrame = (time) => {
        frameTimes.push(time);
        requestAnimationFrame(recordFrame);
    };
    requestAnimationFrame(recordFrame);
}"""


def write_collection(output_directory: Path, samples: SyntheticSamples) -> None:
    """Write a crop of `cooking` for each of `samples` to `output_directory`.

    The cache is populated with their features and perceptual signatures.
    """
    photos = load_collection(DATA_DIRECTORY / "cooking")
    thumbnails = [photos.image(row).resize((128, 128)) for row in range(len(photos.table))]
    crop_offsets = np.random.default_rng(0).integers(0, 33, (len(samples.features), 2)).tolist()
    signatures = []
    for index, (left, top) in enumerate(crop_offsets):
        path = output_directory / f"state {samples.class_indices[index]}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        crop = thumbnails[samples.source_rows[index]].crop((left, top, left + 96, top + 96))
        crop.save(path, comment=str(index))  # The comment makes each digest unique.
        signatures.append(deduplication.compute_perceptual_signature(crop))

    table = ingest_path(get_local_repository(), output_directory).snapshot.photos.table
    sample_indices = [int(Path(path).stem) for path in table.path]
    digests = dict(zip(sample_indices, table.digest, strict=True))
    with open_cache(deduplication.SIGNATURE_CACHE_KIND) as cache:
        cache.put({digest: signatures[index] for index, digest in digests.items()})
    with open_cache(get_cache_kind("dinov2", detect_precision())) as cache:
        cache.put({digest: samples.features[index].tobytes() for index, digest in digests.items()})


def read_peak_memory_gb(process_id: int) -> float:
    """Return the peak resident set size of `process_id`, in GB. Requires Linux."""
    status = Path(f"/proc/{process_id}/status").read_text()
    peak_kb = int(status.split("VmHWM:")[1].split()[0])
    return peak_kb / 1e6


def measure_map_interactions(page: Page) -> dict[str, float]:
    """Return the metrics of panning, lasso selection and zooming on the map in `page`."""
    box = page.locator(".plot canvas").last.bounding_box()
    assert box
    center_x = box["x"] + box["width"] / 2
    center_y = box["y"] + box["height"] / 2
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.mouse.move(center_x, center_y)
    page.mouse.wheel(0, -120)

    page.evaluate(RECORD_FRAMES_SCRIPT)
    page.mouse.down(button="right")
    for step in range(120):
        angle = step / 10
        page.mouse.move(center_x + 60 * np.sin(angle), center_y + 60 * np.cos(angle))
    page.mouse.up(button="right")
    frame_intervals = np.diff(page.evaluate("frameTimes"))

    lasso_seconds = measure_seconds(partial(browser_driver.draw_lasso, page))
    lasso_seconds += measure_seconds(page.locator(".tile").first.wait_for)
    page.get_by_role("button", name="Clear").click()

    requested_urls.clear()
    page.get_by_label("Zoom in").last.click(click_count=2)
    page.wait_for_timeout(2000)
    return {
        "Panning, frames a second": 1000 / frame_intervals.mean(),
        "Lasso of half the map, s": lasso_seconds,
        "Thumbnails fetched on zooming in": len(requested_urls),
    }


def measure_app(page: Page, home: Path, samples: SyntheticSamples) -> dict[str, float]:
    """Return the app's durations and peak memory on `samples`, with GFDL_HOME at `home`."""
    photo_directory = home / "photos"
    write_collection(photo_directory, samples)
    metrics = {}
    with browser_driver.run_app(home, photo_directory) as url:
        page.goto(f"{url}/train")
        training_seconds = measure_seconds(partial(browser_driver.train, page))
        metrics["Train: fit, four folds and both maps, s"] = training_seconds
        for page_name in ("map", "graph"):
            open_page = partial(browser_driver.open_page, page, page_name)
            metrics[f"First draw of {page_name.title()}, s"] = measure_seconds(open_page)
        metrics["All three, s"] = sum(metrics.values())
        for page_name in ("geodesic", "progress", "discover", "collection", "map"):
            browser_driver.open_page(page, page_name)
        metrics |= measure_map_interactions(page)
        process_id = int((home / "pid").read_text())
        metrics["The app's peak memory, GB"] = read_peak_memory_gb(process_id)
    return metrics


def main() -> None:
    """Print the metrics for each photo count on the command line."""
    photo_counts = [int(argument) for argument in sys.argv[1:]] or DEFAULT_PHOTO_COUNTS
    metrics = {}
    with browser_driver.launch_chromium() as browser:
        for photo_count in photo_counts:
            samples = make_synthetic_samples(photo_count, STATE_COUNT)
            page = browser.new_page(viewport=browser_driver.LAPTOP_VIEWPORT)
            with use_empty_home() as home:
                metrics[f"{photo_count:,}"] = measure_app(page, home, samples)
            page.close()
    print_table(f"Photos, in {STATE_COUNT} states", pd.DataFrame(metrics, dtype=float), digits=1)


if __name__ == "__main__":
    main()
