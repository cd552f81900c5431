import pytest

from gfdl import load_collection
from tests.factories import write_directory, write_zip


@pytest.fixture(params=[write_directory, write_zip])
def load(request, tmp_path):
    """A function that loads `files` with `options`, parametrized over a directory and a zip."""

    def load_files(files, **options):
        source_path = request.param(tmp_path / "p", files)
        return load_collection(source_path, **options)

    return load_files
