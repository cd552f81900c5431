"""Slowdown of each multithreaded step while another process occupies one core."""

import subprocess
import sys
from collections.abc import Callable

import pandas as pd

import gfdl
from benchmarks.common import load_embedded, measure_seconds, print_table
from gfdl.animation.rendering import render_animation
from gfdl.animation.transition import get_transition
from gfdl.features.backbones import BACKBONES
from gfdl.features.embedding import embed_images
from gfdl.runs import training
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings


def main() -> None:
    """Print each step's duration on `bananas`, without and with CPU contention."""
    photos, X = load_embedded("bananas")
    run = training.train_run(photos, TrainingSettings(), X)
    images = [photos.image(row) for row in range(40)]

    def render_repaint() -> None:
        transition = get_transition(RunResults(run), "underripe", "overripe", 0)
        render_animation(transition, "repaint", 640)

    steps: dict[str, Callable[[], object]] = {
        "Read 40 photos": lambda: embed_images(images, BACKBONES["dinov2"]),
        "Train on 220": lambda: training.train_run(photos, TrainingSettings(), X),
        "Both maps": lambda: RunResults(run).maps.compute(),
        "Link support": lambda: RunResults(run).graphs.get_graph(1),
        "Discover states": lambda: gfdl.discover_states(X),
        "Repaint": render_repaint,
    }
    idle_seconds = {
        label: min(measure_seconds(step), measure_seconds(step)) for label, step in steps.items()
    }
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load_process:
        try:
            contended_seconds = {label: measure_seconds(step) for label, step in steps.items()}
        finally:
            load_process.kill()
    table = pd.DataFrame({"Idle": idle_seconds, "With a core busy": contended_seconds})
    print_table("Seconds", table, digits=2)


if __name__ == "__main__":
    main()
