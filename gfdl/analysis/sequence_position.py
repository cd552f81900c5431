"""A photo's progress along the sequence of states, learned with the help of time.

The position on the geodesics rests at each state, because a state's subspace holds all of its
photos. Where the states follow time, a principal curve resolves the change within each state.
"""

import numpy as np
import pandas as pd

from gfdl.model.principal_curve import PrincipalCurve, fit_principal_curve

_MIN_PHOTO_COUNT = 16
_MAX_TRAINING_COUNT = 1200  # The cost of a fit is cubic in it.
MIN_TIME_CORRELATION = 0.3  # The rank correlation from which a quantity follows time.
_MIN_SERIES_FOR_CV = 3  # With fewer, blocks of time are held out in place of whole series.
_CV_GROUP_COUNT = 16
_MIN_RESOLVED_FRACTION = 1 / 3  # Of photos whose series was seen in their state at another time.


def assign_series_ids(objects: pd.Series, times: pd.Series) -> pd.Series:
    """Return an integer for each photo that is shared by the photos of one time series.

    A series is an object. Photos with no object form one series, and so do all photos if no object
    was photographed at two times.
    """
    if not (times.groupby(objects).nunique() > 1).any():
        return pd.Series(0, objects.index)
    return pd.Series(pd.factorize(objects, use_na_sentinel=False)[0], objects.index)


def make_position_targets(
    state_indices: pd.Series, objects: pd.Series, times: pd.Series
) -> pd.DataFrame:
    """Return the `state_index`, `series_id` and rough `target` position of each usable photo.

    A target is the state's index, refined by the photo's rank in time within its series and state.
    Photos whose entry in `state_indices` or `times` is NaN get no row. The table is empty if there
    are too few photos, if the states do not follow time, or if time orders too few photos within
    their state.
    """
    columns = {"state_index": state_indices, "time": times}
    table = pd.DataFrame(columns).assign(series_id=assign_series_ids(objects, times)).dropna()
    correlation = correlate_within_series(table.state_index, table.time, table.series_id)
    state_times = table.groupby(["series_id", "state_index"]).time
    is_resolved = (state_times.transform("nunique") > 1).mean() >= _MIN_RESOLVED_FRACTION
    if len(table) < _MIN_PHOTO_COUNT or abs(correlation) < MIN_TIME_CORRELATION or not is_resolved:
        return table.assign(target=0.0)[:0]
    ranks = state_times.rank(ascending=correlation > 0)
    targets = table.state_index + (ranks - 0.5) / state_times.transform("size")
    return table.assign(target=(targets - targets.min()) / (targets.max() - targets.min()))


def fit_position_curve(features: np.ndarray, targets: pd.DataFrame) -> PrincipalCurve:
    """Fit to the rows of `features` that index `targets`, a part of `make_position_targets`."""
    if len(targets) > _MAX_TRAINING_COUNT:
        targets = targets.sample(_MAX_TRAINING_COUNT, random_state=0)
    values, series_ids = targets.target.to_numpy(), targets.series_id.to_numpy()
    return fit_principal_curve(
        features[targets.index], values, series_ids, _make_cv_groups(targets)
    )


def correlate_within_series(first: pd.Series, second: pd.Series, series_ids: pd.Series) -> float:
    """Return the rank correlation of `first` and `second` within series, or 0 if undefined."""
    ranks = pd.DataFrame({"first": first, "second": second}).rank()
    centered = ranks - ranks.groupby(series_ids).transform("mean")
    norm = np.sqrt((centered**2).sum().prod())
    return float(centered["first"] @ centered["second"] / norm) if norm else 0.0


def _make_cv_groups(targets: pd.DataFrame) -> np.ndarray:
    """Return a group for each row: whole series if there are enough, else blocks of time."""
    series_codes, series_ids = pd.factorize(targets.series_id)
    if len(series_ids) >= _MIN_SERIES_FOR_CV:
        return series_codes % _CV_GROUP_COUNT
    ranks = targets.target.rank(method="first").to_numpy(int) - 1
    return ranks * _CV_GROUP_COUNT // len(targets)
