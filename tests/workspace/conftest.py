import pytest

from gfdl.workspace.repository import get_local_repository, open_sample


@pytest.fixture
def project():
    """A writable copy of the trained sample."""
    return get_local_repository().copy(open_sample())
