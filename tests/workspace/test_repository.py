from functools import partial

import pytest

from gfdl import UserError, embed
from gfdl.features.feature_cache import detect_precision, get_cache_kind
from gfdl.io.cache import open_cache
from gfdl.paths import get_bundled_path
from gfdl.workspace.ingestion import ingest_path, ingest_upload
from gfdl.workspace.repository import SAMPLE_ID, get_local_repository, open_sample
from tests.factories import write_directory, write_zip


def test_a_project_is_listed_renamed_and_deleted_without_its_source_directory(tmp_path):
    source_directory = write_directory(tmp_path, ["a/1.jpg", "b/1.jpg"])
    repository = get_local_repository()
    project = ingest_path(repository, source_directory)
    project.rename(" Figs ")
    assert ingest_path(repository, source_directory) is project
    assert [summary.name for summary in repository.list_projects()] == ["Figs", "Sample fruit"]
    assert repository.measure_disk_usage(project.id) == repository.measure_disk_usage() > 0

    repository.set_last_opened(project.id)
    repository.delete(project.id)
    assert repository.measure_disk_usage() == 0
    assert repository.get_last_opened() == SAMPLE_ID
    assert len(list(source_directory.rglob("*.jpg"))) == 2
    with pytest.raises(UserError):
        project.rename("Back")
    with pytest.raises(UserError):
        repository.delete(SAMPLE_ID)


def test_a_refused_upload_leaves_no_files(home):
    with pytest.raises(UserError):
        ingest_upload(get_local_repository(), "empty", partial(write_zip, files={}))
    assert not list(home.glob("projects/*"))


def test_deletion_evicts_only_the_features_that_no_other_project_uses():
    repository = get_local_repository()
    shared_paths = ["a/1.jpg", "b/1.jpg"]
    all_paths = [*shared_paths, "b/unique.jpg"]
    project = ingest_upload(repository, "first", partial(write_zip, files=all_paths))
    ingest_upload(repository, "second", partial(write_zip, files=shared_paths))
    photos = project.snapshot.photos
    digests = list(photos.table.digest)
    embed(photos, "resnet18")
    archive = photos.sources[0].files

    repository.delete(project.id)
    with open_cache(get_cache_kind("resnet18", detect_precision())) as cache:
        assert list(dict(cache.get(digests))) == digests[:2]
    assert archive._zip.fp is None  # Windows cannot delete an open file.


def test_the_sample_is_small_and_its_states_are_ordered():
    asset_paths = get_bundled_path("assets").rglob("*")
    assert sum(path.stat().st_size for path in asset_paths) < 12_000_000
    results = open_sample().snapshot.results
    assert results.predictor.states[:4] == ["unripe", "ripe", "overripe", "rotten"]
