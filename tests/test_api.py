"""`gfdl.train` and `gfdl.open_run`."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from PIL import Image

import gfdl
from gfdl.runs import result_files
from gfdl.workspace import tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.repository import get_local_repository, open_sample
from tests.factories import (
    encode_image,
    make_files_with_features,
    make_noise_photo,
    make_sample_files,
    write_directory,
)


def train_on_precomputed_features(directory, paths, **options):
    write_directory(directory, make_files_with_features(paths))
    photos = gfdl.load_collection(directory, keep_unlabelled=True)
    return gfdl.train(photos, **options)


def make_paths(parent_name, states, photos_per_state=6):
    return [
        f"{parent_name}/{state}/{index}.jpg"
        for state in states
        for index in range(photos_per_state)
    ]


def test_a_saved_run_scores_new_photos_identically_in_an_empty_home(tmp_path, home, monkeypatch):
    training_files = make_sample_files({"unripe": 12, "ripe": 9, "rotten": 10})
    new_files = {path: training_files.pop(path) for path in list(training_files)[::5]}
    new_files["x.jpg"] = make_noise_photo("x")
    training_directory = write_directory(tmp_path / "known", training_files)
    new_directory = write_directory(tmp_path / "new", new_files)
    run = gfdl.train(gfdl.load_collection(training_directory), n_atoms=8)
    new_photos = gfdl.load_collection(new_directory, keep_unlabelled=True)
    expected = run.predict(new_photos)
    run_path = tmp_path / "fruit.gfdl"
    run.save(run_path)
    assert not (home / "projects").exists()
    assert list(expected.path[expected.unfamiliar]) == ["x.jpg"]
    assert set(expected) <= set(run.table)
    assert run.chain[0] == "unripe"

    monkeypatch.setenv("GFDL_HOME", str(tmp_path / "empty"))
    reopened = gfdl.open_run(run_path)
    assert_frame_equal(reopened.predict(new_photos), expected, check_exact=True)
    assert_frame_equal(reopened.table.drop(columns="digest"), run.table.drop(columns="digest"))
    assert reopened.methods == run.methods
    assert "8 atoms" in run.methods
    assert "Wang" in run.methods
    project = ingest_path(get_local_repository(), run_path)
    assert project.snapshot.results.predictor.state_sequence == run.chain

    start_image = new_photos.image(len(new_files) - 2)
    animation = reopened.animate(start_image, "unripe", "ripe", view="repaint", size=96)
    assert len(animation.frames) == len(animation.times) > len(animation.rows) > 0
    animation.save(tmp_path / "ripening.webp")
    assert Image.open(tmp_path / "ripening.webp").n_frames > 5


def test_near_duplicates_do_not_inflate_accuracy(tmp_path):
    sample_photos = open_sample().snapshot.photos
    files = {}
    for index, row in enumerate(range(0, 400, 10)):
        state = "abba"[index % 4]  # Unrelated to the photo's content.
        image = sample_photos.image(row)
        for copy_index in range(3):
            files[f"{state}/{row}-{copy_index}.jpg"] = encode_image(image, comment=str(copy_index))
    photos = gfdl.load_collection(write_directory(tmp_path, files))
    run = gfdl.train(photos, "resnet18")
    assert run.report.accuracy < 75
    assert run.table.copy_of.count() == 80


def test_a_given_test_split_is_held_out_and_its_predictions_reproduce_the_score(tmp_path):
    training_paths = make_paths("train", "abc")
    test_paths = make_paths("test", "ab", photos_per_state=4)
    label_rows = ["file,state,object"]  # Distinct objects, so no cluster is taken for a burst.
    label_rows += [f"{path},{path.split('/')[1]},{path}" for path in training_paths]
    label_rows += [f"{path},a,{path}" for path in test_paths]  # Half of these labels are wrong.
    files = make_files_with_features(training_paths + test_paths)
    files["labels.csv"] = "\n".join(label_rows).encode()
    project = ingest_path(get_local_repository(), write_directory(tmp_path, files))

    run = tasks.train_project(project).run
    table = result_files.get_scored_predictions(run)
    assert run.report.accuracy == 100 * (table.predicted == table.state).mean() == 50
    assert "No photo of “b”, “c” was tested" in run.report.protocol
    predictions = run.predictor.predict(run.photos).predicted
    assert list(predictions[table.index]) == list(table.predicted)


def test_the_protocol_explains_an_unusable_split(tmp_path):
    paths = make_paths("train", "ab") + make_paths("test", "abc")
    run = train_on_precomputed_features(tmp_path, paths)
    assert "not used, because its training photos lack the state “c”" in run.report.protocol
    assert run.table.tested.all()


def test_training_on_some_objects_tests_the_others(tmp_path):
    paths = []
    for object_name in ("fig", "pear", "plum"):
        paths += make_paths(object_name, ["raw", "ripe"])
    run = train_on_precomputed_features(tmp_path, paths, train_on=["fig"])
    assert list(run.table.tested) == list(run.table.object != "fig")
    assert np.isfinite(run.position("raw", "ripe")).all()


def test_a_result_column_does_not_overwrite_a_user_column(tmp_path):
    paths = make_paths("all", "ab")
    rows = "".join(f"{path},{path.split('/')[1]},mine\n" for path in paths)
    write_directory(tmp_path, {"labels.csv": f"file,state,progress\n{rows}".encode()})
    table = train_on_precomputed_features(tmp_path, paths).table
    assert set(table["progress (2)"]) == {"mine"}
    assert table.progress.between(0, 1).all()


def test_invalid_arguments_raise_descriptive_user_errors(tmp_path):
    run = train_on_precomputed_features(tmp_path / "own", make_paths("all", "ab"))
    new_directory = write_directory(tmp_path / "new", ["1.jpg"])
    new_photos = gfdl.load_collection(new_directory)
    with pytest.raises(gfdl.UserError, match="no state “z”"):
        run.position("a", "z")
    with pytest.raises(gfdl.UserError, match="new photos lack"):
        run.predict(new_photos)
    with pytest.raises(gfdl.UserError, match="no saved run"):
        gfdl.open_run(new_directory)
