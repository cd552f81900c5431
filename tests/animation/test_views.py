from copy import replace

import numpy as np
import pytest

from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.rendering import render_animation
from gfdl.animation.transition import Transition
from gfdl.animation.views import describe_unavailable_views, list_views, suggest_view
from gfdl.errors import UserError
from gfdl.features.backbones import Backbone
from gfdl.runs.results import RunResults
from gfdl.workspace import repository


def make_transition(source, target, is_external=False, results=None):
    results = results or repository.open_sample().snapshot.results
    start = results.rankings.rank_start_photos(source, target)[0]
    if is_external:
        start = ExternalPhoto("", results.photos.image(start), results.run.features[start])
    return Transition(results, source, target, start)


@pytest.mark.parametrize(
    ("source", "target", "is_external", "expected_views"),
    [
        ("unripe", "rotten", False, ["real", "morph", "repaint"]),
        ("rotten", "unripe", False, ["real", "morph"]),
        ("ripe", "halved", False, ["real", "morph"]),
        ("ripe", "sliced", False, ["real", "morph"]),
        ("ripe", "sliced", True, ["real"]),
    ],
)
def test_available_views(source, target, is_external, expected_views):
    assert list_views(make_transition(source, target, is_external)) == expected_views


@pytest.mark.parametrize("view", ["morph", "repaint"])
def test_shape_change_between_objects_is_refused_with_the_reason(view):
    transition = make_transition("ripe", "sliced", is_external=True)
    with pytest.raises(UserError, match=r"shape changes from ripe to sliced.*view real"):
        render_animation(transition, view, 64)
    (note,) = describe_unavailable_views(transition)
    assert note.startswith("There is no Morph or Repaint here. The shape changes")


@pytest.mark.parametrize(
    ("is_external", "has_cached_weights", "expected_view"),
    [(True, True, "repaint"), (True, False, "real"), (False, True, "real")],
)
def test_repaint_is_the_default_without_an_own_series_or_a_download(
    is_external, has_cached_weights, expected_view, monkeypatch
):
    monkeypatch.setattr(Backbone, "find_cached_weights", lambda _: has_cached_weights)
    assert suggest_view(make_transition("unripe", "rotten", is_external)) == expected_view


@pytest.mark.parametrize(("is_regular", "expected_view"), [(True, "real"), (False, "repaint")])
def test_many_photos_of_an_object_are_a_series_unless_taken_in_bursts(is_regular, expected_view):
    run = repository.open_sample().snapshot.results.run
    table = run.photos.table
    offsets = np.arange(len(table)) * 1e-6
    times = table.time if is_regular else table.time.round(-1) + offsets
    photos = replace(run.photos, table=table.assign(object=table.kind, time=times))
    results = RunResults(replace(run, photos=photos))
    assert suggest_view(make_transition("unripe", "rotten", results=results)) == expected_view
