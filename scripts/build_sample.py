"""Render the sample's photos, then train on them with the product's own code.

Run from the repository's root: python -m scripts.build_sample [--reuse-photos]
"""

import os
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from gfdl.animation.rendering import render_animation
from gfdl.animation.transition import get_transition
from gfdl.paths import get_bundled_path
from gfdl.ui.payloads import player
from gfdl.workspace import example_outlines, manifest, tasks
from gfdl.workspace.ingestion import ingest_upload
from gfdl.workspace.project import Project
from gfdl.workspace.repository import SAMPLE_ID, get_local_repository
from gfdl.workspace.storage import LOCK_FILE_NAME, ProjectStorage
from scripts.sample.render import format_labels_csv, render_collection

SAMPLE_NAME = "Sample fruit"
SHOWPIECE_START_FILE_NAME = "banana-2-01.webp"
SHOWPIECE_SIZE_PIXELS = 640
SAMPLE_NOTE = "These pictures are rendered by a program, not photographed."


def write_sample_archive(output_path: Path) -> None:
    """Render the photos, and write them with their labels to a zip file at `output_path`."""
    with TemporaryDirectory() as directory, zipfile.ZipFile(output_path, "w") as archive:
        render_collection(Path(directory))
        for photo_path in sorted(Path(directory).rglob("*.webp")):
            # A ZipInfo has a fixed timestamp, which makes the archive reproducible.
            entry = zipfile.ZipInfo(photo_path.relative_to(directory).as_posix())
            archive.writestr(entry, photo_path.read_bytes())
        archive.writestr(zipfile.ZipInfo("labels.csv"), format_labels_csv(archive.namelist()))


def copy_sample_archive(output_path: Path) -> None:
    """Copy the bundled zip file of rendered photos to `output_path`."""
    shutil.copyfile(get_bundled_path("assets", SAMPLE_ID, manifest.UPLOAD_FILE_NAME), output_path)


def main(reuse_photos: bool = False) -> None:
    """Replace the bundled sample project and its showpiece animation.

    With `reuse_photos`, the bundled photos are not rendered again.
    """
    write_archive = copy_sample_archive if reuse_photos else write_sample_archive
    with TemporaryDirectory() as home:
        os.environ["GFDL_HOME"] = home
        project = ingest_upload(get_local_repository(), SAMPLE_NAME, write_archive)
        results = tasks.train_project(project)
        output_directory = get_bundled_path("assets", SAMPLE_ID)
        shutil.rmtree(output_directory)
        ignore = shutil.ignore_patterns(LOCK_FILE_NAME)
        shutil.copytree(project.directory, output_directory, ignore=ignore)
        storage = ProjectStorage(output_directory)
        storage.manifest = project.storage.manifest | {"note": SAMPLE_NOTE}
        storage.save_run(results, project.run_number, precision=np.float16)
        masks_path = get_bundled_path("assets", example_outlines.BUNDLED_MASKS_FILE_NAME)
        example_outlines.save_masks(results.run, masks_path)
        render_showpiece(Project(output_directory, is_read_only=True))


def render_showpiece(project: Project) -> None:
    """Save an animation of `project` for the README and the home page, which loads no backbone."""
    results = project.snapshot.results
    assert results
    paths = project.snapshot.photos.table.path
    start_row = int(paths.str.endswith(SHOWPIECE_START_FILE_NAME).argmax())
    transition = get_transition(results, *results.predictor.end_states, start_row)
    animation = render_animation(transition, "repaint", SHOWPIECE_SIZE_PIXELS)
    payload = {"start": start_row} | player.build_frames_payload(animation)
    manifest.write_json(get_bundled_path("assets", player.SHOWPIECE_FILE_NAME), payload)
    animation.save(get_bundled_path("docs", "ripening.webp"))


if __name__ == "__main__":
    typer.run(main)
