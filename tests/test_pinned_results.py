"""Results under default settings. A change that moves them must say so in the changelog.

The tolerances allow for the backbone's precision, which depends on the processor.
"""

import pytest

import gfdl
from gfdl.paths import get_bundled_path


def assert_results(run, expected_accuracy, expected_sequence, expected_progress):
    assert run.report.accuracy == pytest.approx(expected_accuracy, abs=2.5)
    assert run.chain == expected_sequence
    actual_progress = run.table.groupby("state").progress.mean()[expected_sequence]
    assert list(actual_progress) == pytest.approx(expected_progress, abs=0.03)


def test_the_results_on_the_sample_are_unchanged():
    photos = gfdl.load_collection(get_bundled_path("assets", "sample", "photos.zip"))
    run = gfdl.train(photos)
    assert_results(run, 99.3, ["unripe", "ripe", "overripe", "rotten"], [0.14, 0.39, 0.54, 0.85])


def test_the_results_on_bananas_are_unchanged(real, home):
    photos, _ = real("bananas", cache_to=home)
    run = gfdl.train(photos)
    expected_sequence = ["underripe", "ripe", "very ripe", "overripe"]
    assert_results(run, 90.4, expected_sequence, [0.09, 0.34, 0.58, 0.81])
