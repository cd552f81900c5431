import pytest

from gfdl.features.weights import SEGMENTER_WEIGHTS


@pytest.fixture(scope="session", autouse=True)
def segmenter_weights():
    """SAM's weights, so that masks do not depend on what an earlier test has downloaded."""
    SEGMENTER_WEIGHTS.fetch()
