"""The example photos of a run, and their masks."""

from copy import replace

import numpy as np
import pytest

from gfdl.features.backbones import Backbone
from gfdl.features.object_model import ObjectPoint
from gfdl.workspace.example_outlines import build_outlines, select_example_rows
from gfdl.workspace.repository import open_sample


@pytest.fixture
def run():
    return open_sample().snapshot.results.run


@pytest.fixture
def missing_weights(monkeypatch):
    monkeypatch.setattr(Backbone, "find_cached_weights", lambda backbone: None)


def test_examples_have_different_states_and_include_the_object_point(run):
    rows = select_example_rows(run)
    assert run.photos.table.state.iloc[rows].nunique() == 5
    point_row = rows[2] + 1
    point = ObjectPoint(run.photos.ids[point_row], 0.5, 0.5)
    pointed_run = replace(run, settings=replace(run.settings, object_point=point))
    assert point_row in select_example_rows(pointed_run)


def test_sample_has_masks_without_weights(run, missing_weights):
    masks = build_outlines(run).masks
    assert len(masks) == 5
    for mask in masks:
        assert 0.02 < mask.mean() < 0.8


def test_another_object_model_has_no_masks_without_weights(run, missing_weights):
    object_model = run.predictor.object_model
    other_model = replace(object_model, coefficients=np.flip(object_model.coefficients))
    other_run = replace(run, predictor=replace(run.predictor, object_model=other_model))
    outlines = build_outlines(other_run)
    assert outlines.masks is None
    assert len(outlines.images) == 5
