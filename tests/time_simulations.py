"""Simulated time series with a known truth, and whether a timeline draws the wrong conclusion.

Each function in CASES takes a random generator and returns its error: 0 or 1, or a fraction.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import gfdl
from tests.factories import write_directory

FEATURE_COUNT = 64


def simulate_autoregression(rng, shape, autocorrelation):
    """Return stationary AR(1) noise of unit variance along the first axis of `shape`."""
    innovations = rng.normal(size=shape)
    innovations[1:] *= np.sqrt(1 - autocorrelation**2)
    return lfilter([1], [1, -autocorrelation], innovations, axis=0)


def write_collection(directory, labels, features):
    """Write a placeholder photo for each row of `labels`, with its `features`, and load them."""
    paths = [f"photo{row}x.jpg" for row in range(len(labels))]
    write_directory(directory, paths)
    labels.assign(file=paths).to_csv(directory / "labels.csv", index=False)
    np.savez(directory / "features.npz", path=paths, features=features)
    return gfdl.load_collection(directory)


def train_on_features(labels, features):
    with TemporaryDirectory() as directory:
        return gfdl.train(write_collection(Path(directory), labels, features))


def simulate_objects(rng, groups, has_states=True, noise=0.5):
    """Return the labels and features of daily photos along an arc, which ends in a plateau.

    `groups` maps a name to the days that each of its objects takes, and the last day photographed.
    """
    rows = [
        (f"{group} {index}", group, day, min(day / duration, 1))
        for group, (durations, last_day) in groups.items()
        for index, duration in enumerate(durations)
        for day in range(last_day + 1)
    ]
    labels = pd.DataFrame(rows, columns=["object", "treatment", "day", "fraction"])
    fractions = labels.pop("fraction").to_numpy()
    if has_states:
        labels["state"] = np.where(fractions < 0.5, "fresh", "spoiled")
    arc = np.column_stack([np.sin(1.8 * fractions), np.cos(1.8 * fractions)])
    signal = arc @ rng.normal(size=(2, FEATURE_COUNT))
    return labels, signal + rng.normal(0, noise, signal.shape)


def draw_durations(rng, median, count):
    return median * rng.lognormal(0, 0.15, count)


def simulate_timeline(rng, groups, **options):
    return train_on_features(*simulate_objects(rng, groups, **options)).timeline("treatment")


def simulate_series_timeline(rng, drift, frame_count=80):
    noise = simulate_autoregression(rng, (frame_count, FEATURE_COUNT), 0.85)
    signal = np.outer(np.linspace(0, drift, frame_count), rng.normal(size=FEATURE_COUNT))
    labels = pd.DataFrame({"second": range(frame_count)})
    return train_on_features(labels, signal + noise).timeline()


def misses_faster_triplicate(rng):
    groups = {"warm": (draw_durations(rng, 3, 3), 16), "cold": (draw_durations(rng, 12, 3), 16)}
    timeline = simulate_timeline(rng, groups)
    cold_rate, warm_rate = timeline.rates().rate
    return not (timeline.groups_differ and 2.5 < warm_rate / cold_rate < 6.5)


def misses_faster_growth(rng):
    groups = {"fed": (draw_durations(rng, 16, 4), 12), "unfed": (draw_durations(rng, 48, 4), 12)}
    pairs = simulate_timeline(rng, groups, has_states=False).pairs
    return not (pairs.differ[0] and pairs.faster[0] == "fed")


def confuses_follow_up_with_rate(rng):
    groups = {"short": (draw_durations(rng, 6, 4), 8), "long": (draw_durations(rng, 6, 4), 18)}
    return simulate_timeline(rng, groups).groups_differ


def misses_common_rate(rng):
    groups = {f"batch {index}": (draw_durations(rng, 8, 3), 9) for index in range(8)}
    rates = simulate_timeline(rng, groups).rates()
    return ((rates.rate_low > rates.rate.mean()) | (rates.rate_high < rates.rate.mean())).mean()


def flags_ordinary_object(rng):
    timeline = simulate_timeline(rng, {"all": (draw_durations(rng, 9, 6), 12)})
    return timeline.objects.verdict.ne("").any()


def misses_fast_object(rng):
    timeline = simulate_timeline(rng, {"all": ([3, *draw_durations(rng, 9, 6)], 12)})
    return timeline.objects.set_index("object").verdict["all 0"] != "is faster"


def claims_trend_in_noise(rng):
    return simulate_series_timeline(rng, drift=0).has_trend


def misses_trend_in_series(rng):
    return not simulate_series_timeline(rng, drift=4).has_trend


def shows_pause_in_uniform_change(rng):
    timeline = simulate_timeline(rng, {"all": ([30] * 5, 30)}, has_states=False, noise=0.3)
    steps = timeline.photos.groupby("time").progress.mean()[::3].diff().dropna()
    return not steps.between(steps.mean() / 2, 2 * steps.mean()).all()


CASES = {
    "False claim": [
        confuses_follow_up_with_rate,
        misses_common_rate,
        flags_ordinary_object,
        claims_trend_in_noise,
        shows_pause_in_uniform_change,
    ],
    "Miss": [
        misses_faster_triplicate,
        misses_faster_growth,
        misses_fast_object,
        misses_trend_in_series,
    ],
}


def measure_error_rate(case, seeds):
    return np.mean([case(np.random.default_rng(seed)) for seed in seeds])
