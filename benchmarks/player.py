"""The player's latency after a click on a photo, and its frame rate."""

import numpy as np
import pandas as pd
from playwright.sync_api import Page

from benchmarks.common import DATA_DIRECTORY, print_table, use_home_with_features
from gfdl.animation.views import VIEWS
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import repository, tasks
from gfdl.workspace.ingestion import ingest_path
from scripts import browser_driver

CLICK_COUNT = 6
# Returns the seconds from a click on `button` to the first frame, and to the end of rendering.
MEASURE_CLICK_SCRIPT = """async (button) => {
    const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
    const findPlayer = () => [...document.querySelectorAll("div")]
        .map((node) => node.shadowRoot?.querySelector(".player[data-ready=true]")).find(Boolean);
    const previousPlayer = findPlayer();
    const startTime = performance.now();
    button.click();
    while (!findPlayer() || findPlayer() === previousPlayer) await sleep(20);
    const firstFrameTime = performance.now();
    const isRendering = () => findPlayer().querySelector(".tag").textContent.includes("adding");
    while (isRendering()) await sleep(50);
    return [firstFrameTime, performance.now()].map((time) => (time - startTime) / 1000);
}"""
# Returns 360 frame intervals, in milliseconds.
MEASURE_FRAMES_SCRIPT = """async () => {
    const times = [];
    while (times.length < 361) times.push(await new Promise(requestAnimationFrame));
    return times.slice(1).map((time, index) => time - times[index]);
}"""
CROSS_FADE_TEMPLATE = """
<style>img { position: absolute; width: 510px } @keyframes fade { to { opacity: 0 } }</style>
<img src="%s"><img src="%s" style="animation: fade 1s infinite alternate">
"""


def measure_frame_rate(page: Page, label: str) -> dict[str, float]:
    """Return the frame rate and dropped frame count of `page`, with keys prefixed by `label`."""
    intervals = np.array(page.evaluate(MEASURE_FRAMES_SCRIPT))
    refresh_counts = np.round(intervals / np.median(intervals))
    return {
        f"{label}: frames a second": 1000 / intervals.mean(),
        f"{label}: dropped of 360": np.maximum(refresh_counts - 1, 0).sum(),
    }


def measure_view(page: Page, url: str, view: str) -> dict[str, float]:
    """Return the click latencies and the frame rate of `view`, in the app at `url`."""
    page.goto(f"{url}/geodesic?view={view}")
    browser_driver.wait_until_drawn(page, "geodesic")
    page.get_by_text("adding detail").wait_for(state="hidden", timeout=120_000)
    buttons = page.locator(".picker button")
    rng = np.random.default_rng(0)
    button_indices = rng.choice(range(1, buttons.count()), CLICK_COUNT, replace=False)
    durations = [buttons.nth(int(index)).evaluate(MEASURE_CLICK_SCRIPT) for index in button_indices]
    latencies, render_seconds = np.transpose(durations)
    label = VIEWS[view]
    metrics = {
        f"{label}: seconds to the first moving frame, median": float(np.median(latencies)),
        f"{label}: the same, slowest": max(latencies),
        f"{label}: seconds to the finished film, median": float(np.median(render_seconds)),
    }
    return metrics | measure_frame_rate(page, label)


def measure_cross_fade(page: Page, url: str) -> dict[str, float]:
    """Return the frame rate of a CSS cross-fade of two frames of `page`, served under `url`."""
    images = page.locator(".strip img")
    image_urls = images.evaluate_all("images => images.map((image) => image.src)")
    body = CROSS_FADE_TEMPLATE % (image_urls[0], image_urls[-1])
    page.route("**/cross-fade", lambda route: route.fulfill(content_type="text/html", body=body))
    page.goto(f"{url}/cross-fade")
    return measure_frame_rate(page, "A plain cross-fade")


def main() -> None:
    """Print the metrics of each view on `vegnet`."""
    vegnet_directory = DATA_DIRECTORY / "vegnet"
    metrics: dict[str, float] = {}
    with use_home_with_features("vegnet") as home, browser_driver.launch_chromium() as browser:
        project = ingest_path(repository.get_local_repository(), vegnet_directory)
        tasks.train_project(project, TrainingSettings("dinov2"))
        for view in VIEWS:  # One server per view, so that views share no in-memory cache.
            with browser_driver.run_app(home, vegnet_directory) as url:
                page = browser.new_page(viewport=browser_driver.LAPTOP_VIEWPORT)
                metrics |= measure_view(page, url, view)
                if view == "repaint":
                    metrics |= measure_cross_fade(page, url)
                page.close()
    print_table("Player", pd.DataFrame({"vegnet": metrics}), digits=2)


if __name__ == "__main__":
    main()
