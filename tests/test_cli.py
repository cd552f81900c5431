import io
import json
import socket
import subprocess
import sys
from typing import NamedTuple

import pandas as pd
import pytest
from PIL import Image

import gfdl
from gfdl import cli
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.repository import get_local_repository, open_sample
from tests.factories import make_sample_files, write_directory


class CommandResult(NamedTuple):
    exit_code: int | str  # The argument of SystemExit: a status, or an error message.
    stdout: str


@pytest.fixture
def run_command(monkeypatch, capsys):
    def run_with_arguments(*arguments):
        monkeypatch.setattr(sys, "argv", ["gfdl", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return CommandResult(exit_info.value.code, capsys.readouterr().out)

    return run_with_arguments


@pytest.fixture
def mit_states_directory(tmp_path):
    """Two sample photos per state and kind, in the directory layout of MIT-States."""
    photos = open_sample().snapshot.photos
    rows = photos.table.groupby(["state", "kind"]).head(2).itertuples()
    files = {
        f"images/{row.state} {row.kind}/{row.Index}.jpg": photos.encode_jpeg(row.Index, 96)
        for row in rows
    }
    return write_directory(tmp_path, files)


def test_the_table_1_command_evaluates_all_six_methods(run_command, mit_states_directory):
    options = ["--variant", "paper", "--all", "--backbone", "resnet18", "--json"]
    options += ["--states", "unripe, sliced,rotten"]
    options += ["--objects", "apple,orange,pear,tomato"]
    options += ["--train-on", "apple,orange"]
    result = run_command("evaluate", mit_states_directory, *options)
    assert result.exit_code == 0
    report = json.loads(result.stdout)
    assert len(report["methods"]) == 6
    assert report["methods"]["GF-DL (paper)"]["accuracy"] > 50
    tested_count = sum(sum(row.values()) for row in report["confusion"].values())
    assert tested_count == 3 * 2 * 2  # States × test objects × photos.


def test_the_text_report_names_its_protocol(run_command, mit_states_directory):
    result = run_command("evaluate", mit_states_directory, "--backbone", "resnet18", "--stratified")
    for expected_text in ("stratified", "worst fold", "Linear SVM", "overripe"):
        assert expected_text in result.stdout


def test_invalid_arguments_exit_with_a_descriptive_message(run_command, mit_states_directory):
    result = run_command("evaluate", mit_states_directory, "--states", "mouldy")
    assert "There is no state “mouldy”" in result.exit_code
    result = run_command(mit_states_directory / "nothing")
    assert "There is no folder or zip" in result.exit_code
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        _, bound_port = server_socket.getsockname()
        assert "is in use" in run_command("--port", bound_port).exit_code


def test_the_library_imports_neither_torch_nor_streamlit():
    program = (
        "import sys, gfdl\n"
        "for name in gfdl.__all__:\n"
        "    getattr(gfdl, name)\n"
        "print({'torch', 'streamlit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_animate_writes_an_animation_and_validates_its_options(run_command, tmp_path):
    files = make_sample_files({"unripe": 4, "ripe": 4, "rotten": 4})
    directory = write_directory(tmp_path / "fruit", files)
    photo_path = next((directory / "unripe").iterdir())
    output_path = tmp_path / "ripening.gif"
    command = ["animate", directory, "--from", "unripe"]
    options = ["--out", output_path, "--photo", photo_path, "--size", 96]
    assert run_command(*command, "--to", "rotten", *options).exit_code == 0
    assert Image.open(output_path).n_frames > 5

    result = run_command(*command, "--to", "rotten", "--out", "x.avi")
    assert "must end in" in result.exit_code
    result = run_command(*command, "--to", "old", "--out", output_path)
    assert "no state “old”" in result.exit_code


def test_the_app_commands_and_library_give_identical_results(
    run_command, mit_states_directory, tmp_path_factory
):
    options = ["--backbone", "resnet18", "--atoms", 3, "--nonzero", 2, "--eta", 0.1]
    result = run_command("evaluate", mit_states_directory, "--json", *options)
    expected_report = json.loads(result.stdout)
    run_path = tmp_path_factory.mktemp("output") / "fruit.gfdl"
    assert run_command("train", mit_states_directory, "--out", run_path, *options).exit_code == 0
    photos = gfdl.load_collection(mit_states_directory)
    library_run = gfdl.train(photos, "resnet18", n_atoms=3, n_nonzero=2, eta=0.1)
    project = ingest_path(get_local_repository(), mit_states_directory)
    app_results = tasks.train_project(project, TrainingSettings("resnet18", library_run.model))
    for run in (library_run, gfdl.open_run(run_path), app_results.run):
        assert run.report.as_dict() == expected_report

    csv_path = run_path.with_suffix(".csv")
    assert run_command("predict", run_path, mit_states_directory, "--out", csv_path).exit_code == 0
    table = pd.read_csv(csv_path)
    assert list(table.predicted) == list(library_run.predict(photos).predicted)
    result = run_command("predict", run_path, mit_states_directory / table.path[0])
    single_photo_table = pd.read_csv(io.StringIO(result.stdout))
    assert list(single_photo_table.predicted) == [table.predicted[0]]


def test_read_accepts_load_options_and_prints_the_load_summary(run_command, tmp_path):
    directory = write_directory(tmp_path, ["fig/raw_1.jpg", "fig/ripe_2.jpg"])
    result = run_command("read", directory, "--pattern", "{object}/{state}_{time}.*")
    assert result.exit_code == 0
    assert "State ripe: 1" in result.stdout
    assert "Time: 1 to 2" in result.stdout
