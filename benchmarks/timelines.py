"""Progress and the trend test on real photos. `benchmarks.trust` has the simulated experiments."""

import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import spearmanr

from benchmarks.common import load_embedded, print_table
from gfdl.analysis.statistics import SIGNIFICANCE_LEVEL
from gfdl.analysis.trend import compute_series_trend_p_value
from gfdl.features.backbones import BACKBONES, DEFAULT_BACKBONE
from gfdl.features.embedding import embed_images
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import train_run

_FRAME_COUNT = 40


def measure_ordering(name: str, column: str) -> dict[str, float]:
    """Return Spearman's correlation of held-out positions with `column`, "time" or "state"."""
    photos, features = load_embedded(name)
    run = train_run(photos, TrainingSettings(), features)
    sequence = run.predictor.state_sequence
    truth = photos.table.time if column == "time" else photos.table.state.map(sequence.index)
    return {
        "Progress": spearmanr(run.sequence_positions, truth).statistic,
        "Position on the geodesics": spearmanr(run.compute_positions(*sequence), truth).statistic,
    }


def make_still_frames(image: Image.Image, rng: np.random.Generator) -> list[Image.Image]:
    """Return frames of `image` with sensor noise, under light that takes a random walk."""
    pixels = np.asarray(image.resize((320, 240)), float)
    steps = rng.normal(0, 0.025, (_FRAME_COUNT, 1)) + rng.normal(0, 0.008, (_FRAME_COUNT, 3))
    frames = [pixels * gains + rng.normal(0, 4, pixels.shape) for gains in 1 + steps.cumsum(axis=0)]
    return [Image.fromarray(frame.clip(0, 255).astype(np.uint8)) for frame in frames]


def count_real_trends() -> pd.DataFrame:
    """Return how many single bananas have a trend, and how many still videos of them."""
    photos, features = load_embedded("bananas")
    rng = np.random.default_rng(0)
    rows = []
    for _, series in photos.table.sort_values("time").groupby("object"):
        frames = make_still_frames(photos.image(rng.choice(series.index)), rng)
        still_features = embed_images(frames, BACKBONES[DEFAULT_BACKBONE])
        rows.append([*map(compute_series_trend_p_value, [features[series.index], still_features])])
    p_values = pd.DataFrame(rows, columns=["One ripening banana", "Still video"])
    return pd.DataFrame({"Series": len(p_values), "Trends": (p_values < SIGNIFICANCE_LEVEL).sum()})


def main() -> None:
    """Print the rank correlations, and the counts of trends."""
    correlations = {
        "`bananas`, with time": measure_ordering("bananas", "time"),
        "`avocado`, with the stage": measure_ordering("avocado", "state"),
    }
    print_table("Spearman", pd.DataFrame(correlations), digits=3)
    print_table("The trend test of a single series", count_real_trends(), digits=0)


if __name__ == "__main__":
    main()
