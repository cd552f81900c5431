"""Photos and a run as one file, to open elsewhere. See docs/storage.md."""

import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np
import pandas as pd

from gfdl.analysis import evaluation
from gfdl.datasets import export_reading
from gfdl.datasets.collection import REQUIRED_COLUMNS, Collection, Source
from gfdl.datasets.export_reading import METADATA_PREFIX, require_all
from gfdl.datasets.serialization import PHOTOS_FILE_NAME, save_features, serialize_collection
from gfdl.errors import UserError
from gfdl.io.filesystem import make_unique_name
from gfdl.io.image_validation import compute_digest, validate_images
from gfdl.progress import ProgressCallback, ignore_progress, map_in_threads
from gfdl.runs import migration
from gfdl.runs.methods_text import describe_methods
from gfdl.runs.results import RunResults
from gfdl.runs.serialization import load_run, save_run
from gfdl.workspace.manifest import UPLOAD_FILE_NAME
from gfdl.workspace.project import Project

EXPORT_SUFFIX = ".gfdl"
PHOTO_SIZE = 512
_RUN_FILE_NAME = "run.npz"
_MAX_CATEGORY_LENGTH = 30


class Export(NamedTuple):
    """The contents of a .gfdl file. `results` is None if it was never trained."""

    name: str
    note: str
    photos: Collection
    results: RunResults | None

    @classmethod
    def from_project(cls, project: Project) -> Self:
        """Return the visible photos and current run of `project`."""
        snapshot = project.snapshot
        photos = replace(snapshot.photos, color_indices=snapshot.edited_collection.palette)
        return cls(project.name, project.note, photos, snapshot.results)


def find_shareable_columns(photos: Collection) -> list[str]:
    """Return the extra columns of `photos` that hold numbers or a few short categories."""

    def is_shareable(cells: pd.Series) -> bool:
        if pd.api.types.is_numeric_dtype(cells):
            return True
        texts = cells.dropna().astype("str")
        is_free_text = texts.str.contains(r"[/\\@]") | (texts.str.len() > _MAX_CATEGORY_LENGTH)
        return not is_free_text.any() and 2 * texts.nunique() <= len(texts)

    return [name for name in photos.extra_columns if is_shareable(photos.table[name])]


def validate_exportable(export: Export) -> None:
    """Raise UserError if the run of `export` has photos that the export lacks."""
    if export.results and not np.isin(export.results.photos.ids, export.photos.ids).all():
        raise UserError("Train again first: the results hold photos that are left out, or gone.")


def write_export(
    export: Export,
    file: Path | IO[bytes],
    progress: ProgressCallback = ignore_progress,
    columns: Sequence[str] | None = None,
) -> None:
    """Write `export` to `file`, with downsized photos and nothing that says where they came from.

    Of the user's extra columns, only `columns` are included; by default, the shareable ones.
    """
    validate_exportable(export)
    photos, results = export.photos, export.results
    columns = find_shareable_columns(photos) if columns is None else columns
    included = [name for name in photos.table if name in (*REQUIRED_COLUMNS, "split", *columns)]
    with zipfile.ZipFile(file, "w") as archive:
        digest_by_path = _write_photos(archive, photos, progress)
        paths, digests = list(digest_by_path), list(digest_by_path.values())
        _write_table(archive, export, photos.table[included].assign(path=paths, digest=digests))

        new_digests = dict(zip(photos.table.digest, digests, strict=True))
        features = {
            new: photos.features[old] for old, new in new_digests.items() if old in photos.features
        }
        if features:
            with _open_entry(archive, export_reading.FEATURES_FILE_NAME) as entry:
                save_features(entry, features)
        if results:
            run_digests = np.array([new_digests.get(old, "") for old in results.run.digests])
            run = replace(results.run, digests=run_digests)
            with _open_entry(archive, _RUN_FILE_NAME) as entry:
                save_run(entry, RunResults(run, results.maps.coordinates))
        manifest = {
            "version": export_reading.EXPORT_VERSION,
            "name": export.name,
            "note": export.note,
            "time_unit": photos.time_unit,
        }
        archive.writestr(METADATA_PREFIX + export_reading.MANIFEST_FILE_NAME, json.dumps(manifest))


def _write_photos(
    archive: zipfile.ZipFile, photos: Collection, progress: ProgressCallback
) -> dict[str, str]:
    """Write downsized `photos` to `archive`, and return each one's digest by its new path."""
    digest_by_path: dict[str, str] = {}
    encode_photo = partial(photos.encode_jpeg, size=PHOTO_SIZE)
    jpegs = map_in_threads(encode_photo, range(len(photos.table)), "Exporting", progress)
    for jpeg, path in zip(jpegs, photos.table.path, strict=True):
        name = make_unique_name(path.replace("\\", "_"), digest_by_path)
        archive.writestr(zipfile.ZipInfo(name), jpeg)
        digest_by_path[name] = compute_digest(io.BytesIO(jpeg))
    return digest_by_path


def _write_table(archive: zipfile.ZipFile, export: Export, table: pd.DataFrame) -> None:
    photos, results = export.photos, export.results
    states = [*photos.states, *(results.predictor.classes if results else [])]
    collection = Collection(
        table,
        [Source(Path(UPLOAD_FILE_NAME))],
        photos.provenance.assign(source=0),
        color_indices={state: photos.palette[state] for state in states},
        order=photos.order,
    )
    content = json.dumps(serialize_collection(collection, Path()))
    archive.writestr(METADATA_PREFIX + PHOTOS_FILE_NAME, content)


def _open_entry(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    return archive.open(METADATA_PREFIX + name, "w", force_zip64=True)


def read_export(path: Path) -> Export:
    """Return the validated contents of the .gfdl file at `path`."""
    photos, results = export_reading.read_exported_photos(path), None
    with export_reading.open_export(path) as (archive, manifest):
        if run := export_reading.open_arrays_entry(archive, _RUN_FILE_NAME):
            results = load_run(run, photos)
        elif legacy_run := export_reading.open_arrays_entry(
            archive, migration.LEGACY_RUN_FILE_NAME
        ):
            results = migration.load_legacy_run(legacy_run, photos)
        if results:
            _validate_results(results)
        return Export(str(manifest["name"])[:500], str(manifest["note"])[:500], photos, results)


def verify_photo_digests(photos: Collection, progress: ProgressCallback = ignore_progress) -> None:
    """Raise UserError unless each file of the imported `photos` has its recorded digest."""
    files = photos.sources[0].files
    images, _ = validate_images(files, files.get_file_signatures(), progress)
    digests = {path: photo.digest for path, photo in images.items()}
    if not photos.table.path.map(digests).eq(photos.table.digest).all():
        raise UserError(export_reading.DAMAGED_MESSAGE)


def _validate_results(results: RunResults) -> None:
    """Raise unless `results` can answer everything that the pages will ask."""
    run, predictor = results.run, results.predictor
    estimator, photo_count = predictor.estimator, len(run.photos.table)
    matrices = [run.features, run.pca_features, run.out_of_fold.scores, *results.maps.coordinates]
    estimator.validate_parameters()
    require_all(
        all(array.ndim == 2 for array in matrices),
        all(
            len(array) == photo_count and np.isfinite(array).all()
            for array in (*matrices, *run.out_of_fold)
        ),
        run.digests.shape == run.groups.shape == (photo_count,),
        [*run.cv_folds.iterate_splits(), *run.folds.iterate_splits()],
        results.maps.coordinates.raw.shape[1] == results.maps.coordinates.gfdl.shape[1] == 2,
        predictor.classes == sorted(run.photos.states) == sorted(predictor.states),
        run.out_of_fold.scores.shape[1] == len(predictor.classes),
        estimator.similarity_.shape == (len(predictor.classes),) * 2,
        estimator.class_offsets_.shape == (len(predictor.classes),),
        np.isin(run.out_of_fold.suggested_classes, range(len(predictor.classes))).all(),
        np.isin(run.out_of_fold.canonical_indices, range(photo_count)).all(),
        np.array_equal(
            np.sort(np.concatenate([p.rows for p in run.fold_projections])), range(photo_count)
        ),
        np.isfinite(run.compute_positions(*predictor.end_states)).all(),
        np.isfinite(predictor.score(run.photos.table[:1], run.features[:1]).confidence).all(),
        np.isfinite(np.array(estimator.objective_, float)).all(),
        run.cv_folds.fold_indices.shape == (photo_count,) and run.cv_folds.n_folds > 1,
        evaluation.get_method_name(estimator) == run.report.overall.index[0],
        describe_methods(run),
        not run.trained_at or datetime.fromisoformat(run.trained_at),
    )
