"""Simulated collections with a known truth, and whether a run draws the wrong conclusion.

Each function in CASES takes a random generator and returns whether the conclusion was wrong.
"""

from itertools import product

import numpy as np
import pandas as pd

from tests.time_simulations import FEATURE_COUNT, simulate_autoregression, train_on_features

SHOT_COUNT = 6


def simulate_bursts(rng, cells, effect):
    """Return the labels and features of a burst for each (object, state) in `cells`.

    Bursts differ at random, and states by `effect` times as much.
    """
    labels = pd.DataFrame(cells, columns=["object", "state"])
    state_indices, states = pd.factorize(labels.state)
    state_means = effect * rng.normal(size=(len(states), FEATURE_COUNT))
    burst_means = state_means[state_indices] + rng.normal(size=(len(labels), FEATURE_COUNT))
    features = rng.normal(np.repeat(burst_means, SHOT_COUNT, axis=0), 0.3)
    return labels.loc[labels.index.repeat(SHOT_COUNT)].reset_index(drop=True), features


def cross_objects(object_count, states):
    return list(product([f"fig {number}" for number in range(object_count)], states))


def nest_objects(object_count, states):
    return [(f"pot {number}", states[number % len(states)]) for number in range(object_count)]


def claims_states(labels, features):
    return not train_on_features(labels, features).report.warning


def simulate_video(rng, drift, frame_count=100):
    noise = simulate_autoregression(rng, (frame_count, FEATURE_COUNT), 0.85)
    signal = np.outer(np.linspace(0, drift, frame_count), rng.normal(size=FEATURE_COUNT))
    return pd.DataFrame({"second": range(frame_count)}), signal + noise


def mistakes_identity_for_state(rng):
    return claims_states(*simulate_bursts(rng, nest_objects(9, "abc"), effect=0))


def counts_each_shot_of_a_burst(rng):
    return claims_states(*simulate_bursts(rng, cross_objects(3, "abcd"), effect=0))


def counts_each_shot_of_an_unnamed_object(rng):
    labels, features = simulate_bursts(rng, nest_objects(15, "abc"), effect=0)
    return claims_states(labels.drop(columns="object"), features)


def finds_stages_in_a_still_video(rng):
    return claims_states(*simulate_video(rng, drift=0))


def misses_states_of_three_objects(rng):
    return not claims_states(*simulate_bursts(rng, cross_objects(3, "ab"), effect=1.5))


def misses_states_in_triplicate(rng):
    return not claims_states(*simulate_bursts(rng, nest_objects(6, "ab"), effect=1.5))


def misses_stages_in_a_video(rng):
    return not claims_states(*simulate_video(rng, drift=4))


CASES = {
    "False claim": [
        mistakes_identity_for_state,
        counts_each_shot_of_a_burst,
        counts_each_shot_of_an_unnamed_object,
        finds_stages_in_a_still_video,
    ],
    "Miss": [misses_states_of_three_objects, misses_states_in_triplicate, misses_stages_in_a_video],
}
