"""Which photos depend on each other. Folds, tests, calibration and resampling all start here."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gfdl.analysis.similar_shots import find_similar_shots

BLOCKS_PER_STATE = 4
_MIN_DISTINCT_TIME_FRACTION = 0.5  # Below it, many photos share each time, and form no one series.
_MAX_MEMORY_FRAMES = 1000  # Longer series are subsampled to estimate their autocorrelation.
_MIN_AUTOCORRELATION = 0.05


class UnitKind(StrEnum):
    """What the independent units of a collection are."""

    OBJECT = "object"
    TIME_BLOCK = "block of time"
    SHOT = "shot"  # A photo with its copies and near-identical shots.


@dataclass(frozen=True, eq=False)
class SamplingUnits:
    """The independent units of a collection. Arrays have shape (n_photos,)."""

    kind: UnitKind
    groups: np.ndarray  # Each photo's unit, from 0.
    # Returns finer groups that ignore objects. They are seldom needed, and slow to find.
    find_shots: Callable[[], np.ndarray]
    frame_indices: np.ndarray | None = None  # In a single series, each photo's rank in time.
    memory: int = 0  # The number of frames over which that series is autocorrelated.


def find_sampling_units(table: pd.DataFrame, features: np.ndarray | None = None) -> SamplingUnits:
    """Return the units of the photos in `table`, in which copies share a digest.

    A unit is an object where several are named, else a block of time in a series, else a photo
    with its copies and near-identical shots. Those shots, and a series' autocorrelation, are found
    in `features` of shape (n_photos, n_features), if given.
    """
    find_shots = cache(partial(_find_shots, table, features))
    labeled_objects = table.object[table.state.notna()]
    if labeled_objects.nunique() > 1:
        groups = pd.factorize(table.object)[0]
        if (is_unnamed := groups < 0).any():
            groups[is_unnamed] = groups.max() + 1 + find_shots()[is_unnamed]
        return SamplingUnits(UnitKind.OBJECT, pd.factorize(groups)[0], find_shots)
    if not _is_series(table):
        return SamplingUnits(UnitKind.SHOT, find_shots(), find_shots)
    frame_indices = table.time.rank(method="dense").to_numpy()
    blocks = _find_time_blocks(table)
    memory = 0 if features is None else _estimate_memory(table, features)
    return SamplingUnits(UnitKind.TIME_BLOCK, blocks, lambda: blocks, frame_indices, memory)


def find_cells(groups: np.ndarray, states: pd.Series) -> np.ndarray:
    """Return an index for each combination of `groups` and `states`; shape (n_photos,).

    The photos of one unit in one state are one observation of that state.
    """
    state_indices = pd.factorize(states, use_na_sentinel=False)[0]
    return pd.factorize(groups * (state_indices.max() + 1) + state_indices)[0]


def _find_shots(table: pd.DataFrame, features: np.ndarray | None) -> np.ndarray:
    """Return the connected components of "is a copy of" and "is a near-identical shot of"."""
    copies = pd.factorize(table.digest)[0]
    if features is None:
        return copies
    similar_shots = find_similar_shots(features, pd.factorize(table.state)[0])
    node_count = 2 * len(table)
    edges = (np.ones(len(table)), (copies, len(table) + similar_shots))
    _, components = connected_components(coo_array(edges, (node_count, node_count)), directed=False)
    return pd.factorize(components[copies])[0]


def _is_series(table: pd.DataFrame) -> bool:
    if "time" not in table or not pd.api.types.is_numeric_dtype(table.time):
        return False
    labeled = table.dropna(subset="state")
    has_distinct_times = labeled.time.nunique() >= _MIN_DISTINCT_TIME_FRACTION * len(labeled)
    return bool(has_distinct_times and labeled.groupby("state").time.nunique().min() > 1)


def _find_time_blocks(table: pd.DataFrame) -> np.ndarray:
    """Cut each state's photos into contiguous blocks. A photo with no time is a block by itself."""
    states = table.state.fillna("")
    ranks = table.time.groupby(states).rank(method="dense") - 1
    block_indices = BLOCKS_PER_STATE * ranks // (ranks.groupby(states).transform("max") + 1)
    own_indices = pd.Series(BLOCKS_PER_STATE + pd.factorize(table.digest)[0], table.index)
    return find_cells(block_indices.fillna(own_indices).to_numpy(int), states)


def _estimate_memory(table: pd.DataFrame, features: np.ndarray) -> int:
    """Return the largest lag up to which the within-state residuals stay autocorrelated."""
    rows = np.flatnonzero(table.state.notna() & table.time.notna())
    rows = rows[np.argsort(table.time.to_numpy()[rows], kind="stable")]
    stride = 1 + len(rows) // _MAX_MEMORY_FRAMES
    rows = rows[::stride]
    frames = pd.DataFrame(features[rows])
    residuals = (frames - frames.groupby(table.state.to_numpy()[rows]).transform("mean")).to_numpy()
    covariances = residuals @ residuals.T
    threshold = _MIN_AUTOCORRELATION * covariances.diagonal().mean()
    lags = (lag for lag in range(1, len(rows)) if covariances.diagonal(lag).mean() <= threshold)
    return stride * (next(lags, len(rows)) - 1)
