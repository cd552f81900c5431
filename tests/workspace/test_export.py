import io
import json
import zipfile
from functools import cache, partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from gfdl import GFDL, UserError, load_collection
from gfdl.datasets.edits import Edits
from gfdl.features.backbones import PRECOMPUTED
from gfdl.runs import result_files
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import extract_features
from gfdl.workspace import tasks
from gfdl.workspace.export import Export, write_export
from gfdl.workspace.ingestion import ingest_path, ingest_upload
from gfdl.workspace.repository import get_local_repository
from tests.factories import encode_image, make_files_with_features, write_directory, write_zip

PHOTO_PATHS = [f"{state}/{index}.jpg" for state in "ab" for index in range(3)]
JSON_SCALARS = st.none() | st.integers(-3, 99) | st.sampled_from(["", "/etc", "../x", "ripe"])
JSON_VALUES = st.recursive(JSON_SCALARS, st.lists, max_leaves=4)
ARRAY_MUTATIONS = st.sampled_from([np.flip, np.ravel, np.zeros_like, np.transpose, np.unique])
FUZZ_SETTINGS = settings(
    max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@cache
def read_export_entries(version=1):
    with zipfile.ZipFile(Path(__file__).with_name(f"export-{version}.gfdl")) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def import_export(replaced_entries, version=1):
    """Return the project of the saved export of `version`, with `replaced_entries` in its zip."""
    entries = read_export_entries(version) | replaced_entries
    return ingest_upload(get_local_repository(), "x", partial(write_zip, files=entries))


def encode_export(project):
    file = io.BytesIO()
    write_export(Export.from_project(project), file)
    return file.getvalue()


def encode_arrays(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def assert_usable(project):
    photos = project.snapshot.photos
    run = project.snapshot.results.run
    assert photos.summarize()
    for row in range(len(photos.table)):
        assert Image.open(io.BytesIO(photos.encode_jpeg(row, 32))).format == "JPEG"
    csv_bytes = result_files.encode_csv(result_files.get_scored_predictions(run))
    assert len(pd.read_csv(io.BytesIO(csv_bytes))) == run.folds.is_tested.sum()
    graph = nx.read_graphml(io.BytesIO(result_files.encode_graphml(run)))
    assert len(graph) == len(run.predictor.states)


def assert_refused_or_usable(replaced_entries, version=1):
    """Only the import may raise UserError, and then it must store nothing."""
    repository = get_local_repository()
    existing_directories = set(repository.root.glob("projects/*"))
    try:
        project = import_export(replaced_entries, version)
    except UserError:
        assert set(repository.root.glob("projects/*")) == existing_directories
    else:
        assert_usable(project)
    assert not list(repository.root.glob("projects/.*"))


def test_an_imported_export_has_the_same_predictions_and_features(project, tmp_path):
    export_path = tmp_path / "fruit.gfdl"
    write_export(Export.from_project(project), export_path)
    imported = ingest_path(get_local_repository(), export_path)
    assert not imported.snapshot.is_outdated
    assert imported.name == project.name

    expected = project.snapshot.results
    actual = imported.snapshot.results
    assert actual.run.table.drop(columns="digest").equals(expected.run.table.drop(columns="digest"))
    expected_scores = expected.predictor.score(expected.photos.table, expected.run.features)
    actual_scores = actual.predictor.score(expected.photos.table, expected.run.features)
    assert actual_scores.equals(expected_scores)
    rows = [5, 2]
    photos, object_model = imported.snapshot.photos.take(rows), actual.predictor.object_model
    features, _ = extract_features(photos, "dinov2", object_model, actual.run)
    assert_array_equal(features, expected.run.features[rows])


def test_an_export_has_downsized_photos_and_no_private_data(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Secret camera"
    exif[ExifTags.Base.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "Secret location"}
    large_image = Image.new("RGB", (2000, 1000))
    files = make_files_with_features(PHOTO_PATHS)
    files["a/0.jpg"] = encode_image(large_image, exif=exif, comment="Secret", xmp=b"Secret")
    files["Secret.txt"] = b"x"
    project = ingest_path(get_local_repository(), write_directory(tmp_path, files))
    tasks.train_project(project, TrainingSettings(PRECOMPUTED))
    project.edit("exclude", partial(Edits.exclude, ids=project.snapshot.photos.ids[-1:]))
    with pytest.raises(UserError, match="left out"):
        encode_export(project)

    tasks.train_project(project, TrainingSettings(PRECOMPUTED))
    export_bytes = encode_export(project)
    for private_text in ("Secret", str(tmp_path), "b/2.jpg"):
        assert private_text.encode() not in export_bytes
    with zipfile.ZipFile(io.BytesIO(export_bytes)) as archive:
        assert Image.open(archive.open("a/0.jpg")).size == (512, 256)


@pytest.mark.parametrize("version", [1, 2])
def test_an_export_of_each_version_loads_completely(version):
    project = import_export({}, version)
    photos = project.snapshot.photos
    results = project.snapshot.results
    assert photos.summarize() == "8 photos in 2 states"
    assert photos.extra_columns == ["day"]
    assert photos.image(7).size == (64, 64)
    assert len(photos.features) == 8
    predictions = results.predictor.estimator.predict(results.run.features)
    assert list(predictions) == list(results.photos.table.state)
    assert_usable(project)


def test_a_newer_export_is_refused():
    with pytest.raises(UserError, match="newer"):
        import_export({".gfdl/export.json": b'{"version": 99}'})


def test_an_import_cannot_reference_files_outside_its_archive(tmp_path):
    private_directory = write_directory(tmp_path, ["private.jpg"])
    serialized = json.loads(read_export_entries()[".gfdl/photos.json"])
    serialized["sources"][0]["path"] = str(private_directory)
    project = import_export({".gfdl/photos.json": json.dumps(serialized)})
    assert [source.path.parent for source in project.snapshot.photos.sources] == [project.directory]

    serialized["table"]["data"][0][0] = str(private_directory / "private.jpg")
    with pytest.raises(UserError, match="damaged"):
        import_export({".gfdl/photos.json": json.dumps(serialized)})


def test_a_pickle_in_an_import_is_not_executed(tmp_path):
    marker_path = tmp_path / "executed"

    class MarkerWriter:
        def __reduce__(self):
            return Path.touch, (marker_path,)

    pickled_arrays = encode_arrays(header=np.array([MarkerWriter()]))
    with pytest.raises(UserError, match="damaged"):
        import_export({".gfdl/training.npz": pickled_arrays})
    assert not marker_path.exists()


@FUZZ_SETTINGS
@given(st.sampled_from([".gfdl/photos.json", ".gfdl/export.json"]), st.data(), JSON_VALUES)
def test_an_import_with_a_mutated_json_value_is_refused_or_usable(entry_name, sampler, value):
    root = json.loads(read_export_entries()[entry_name])
    node = root
    while True:
        keys = list(node) if isinstance(node, dict) else range(len(node))
        key = sampler.draw(st.sampled_from(keys))
        has_children = isinstance(node[key], dict | list) and len(node[key]) > 0
        if not has_children or sampler.draw(st.integers(0, 4)) == 0:
            break
        node = node[key]
    node[key] = value
    assert_refused_or_usable({entry_name: json.dumps(root)})


@pytest.mark.parametrize(
    ("version", "entry_name"), [(1, ".gfdl/training.npz"), (2, ".gfdl/run.npz")]
)
@FUZZ_SETTINGS
@given(st.data(), ARRAY_MUTATIONS)
def test_an_import_with_a_mutated_array_is_refused_or_usable(version, entry_name, sampler, mutate):
    entry_bytes = read_export_entries(version)[entry_name]
    arrays = dict(np.load(io.BytesIO(entry_bytes)))
    array_name = sampler.draw(st.sampled_from(list(arrays)))
    arrays[array_name] = mutate(arrays[array_name])
    assert_refused_or_usable({entry_name: encode_arrays(**arrays)}, version)


def test_result_files_escape_formulas_and_markup_in_state_names(project):
    new_names = {"ripe": "=1+1", "rotten": '<a b="c">&', "unripe": "@x"}
    project.edit("rename", partial(Edits.rename_states, names=new_names))
    results = tasks.train_project(project, TrainingSettings("dinov2", GFDL(n_atoms=3)))
    predictions_csv = result_files.encode_csv(result_files.get_scored_predictions(results.run))
    coordinates_csv = result_files.encode_csv(result_files.build_coordinates_table(results))
    predictions = pd.read_csv(io.BytesIO(predictions_csv))
    coordinates = pd.read_csv(io.BytesIO(coordinates_csv))
    for table in (predictions, coordinates):
        assert len(table) == 400
        assert {"'=1+1", "'@x", new_names["rotten"]} <= set(table.state)
    assert coordinates.gfdl_x.min() < 0  # A negative number is not escaped as a formula.

    graph = nx.read_graphml(io.BytesIO(result_files.encode_graphml(results.run)))
    assert set(graph) == set(results.predictor.states)
    assert nx.is_weakly_connected(graph)


def test_an_export_omits_free_text_columns_and_loads_with_its_edited_labels(tmp_path):
    rows = "".join(f"{path},{path[0]},clients/acme/{path},fridge,1\n" for path in PHOTO_PATHS)
    files = make_files_with_features(PHOTO_PATHS)
    files["labels.csv"] = f"file,state,raw,place,kg\n{rows}".encode()
    project = ingest_path(get_local_repository(), write_directory(tmp_path / "photos", files))
    project.edit("rename", partial(Edits.rename_states, names={"a": "green"}))
    export_path = tmp_path / "x.gfdl"
    write_export(Export.from_project(project), export_path)

    photos = load_collection(export_path)
    assert photos.states == ["b", "green"]
    assert photos.extra_columns == ["place", "kg"]
    assert b"acme" not in export_path.read_bytes()
