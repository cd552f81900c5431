"""Results follow the order that the user gives the states."""

from copy import replace

import numpy as np
import pytest

from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import train_run
from tests.time_simulations import simulate_objects, write_collection


@pytest.mark.parametrize("stage_numbers", [(5, 4, 3, 2, 1), (4, 3, 2)])
def test_progress_follows_a_new_order_of_states(tmp_path, stage_numbers):
    labels, features = simulate_objects(np.random.default_rng(0), {"all": ([20] * 5, 20)}, False)
    run = train_run(write_collection(tmp_path, labels, features), TrainingSettings())
    assert run.curve_positions is not None
    order = tuple(f"stage {number}" for number in stage_numbers)
    reordered = RunResults(run).apply_state_order(replace(run.photos, order=order)).run
    for table in (reordered.table, reordered.predictor.score(run.photos.table, run.features)):
        assert table.groupby("state").progress.mean()[list(order)].is_monotonic_increasing
