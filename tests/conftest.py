import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import gfdl
from gfdl.features.embedding import embed_collection
from gfdl.features.focus import resolve_focus
from gfdl.io.cache import CACHE_FILE_NAME

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DEFAULT_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
DATA_DIRECTORY = Path(os.environ.get("GFDL_TEST_DATA", DEFAULT_DATA_DIRECTORY))


def pytest_collection_finish():
    gc.freeze()  # Otherwise the gc.collect() after each training traverses all of torch's objects.


def pytest_sessionfinish():
    gc.unfreeze()  # Frozen objects are never collected, which nanobind reports as leaks at exit.


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty GFDL_HOME, which isolates each test from the user's projects and other tests."""
    home_directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("GFDL_HOME", str(home_directory))
    return home_directory


@pytest.fixture(scope="session")
def data():
    """The directory of real collections. If it is missing, the test is skipped, or fails in CI."""
    if not DATA_DIRECTORY.is_dir():
        message = f"GFDL_TEST_DATA must be a directory of real collections; got {DATA_DIRECTORY}."
        if os.environ.get("CI"):
            pytest.fail(message)
        pytest.skip(message)
    return DATA_DIRECTORY.resolve()


@pytest.fixture(scope="session")
def real(data, pytestconfig):
    """A function that returns the real collection `name` and the features that training uses.

    Features are cached between sessions. The cache is copied to the directory `cache_to`, if given.
    """
    cache_directory = pytestconfig.cache.mkdir("features")

    def load_embedded_collection(name, cache_to=None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GFDL_HOME", str(cache_directory))
            photos = gfdl.load_collection(data / name)
            object_model = resolve_focus(photos, "dinov2").object_model
            features = embed_collection(photos, "dinov2", object_model=object_model)
        if cache_to:
            shutil.copy(cache_directory / CACHE_FILE_NAME, cache_to)
        return photos, features

    return load_embedded_collection
