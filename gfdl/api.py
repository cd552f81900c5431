"""`gfdl.train` and `gfdl.open_run`: all that the app does with a run, for a notebook."""

import operator
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from gfdl.analysis.timeline import Timeline
from gfdl.animation.encoding import Animation
from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.rendering import render_animation
from gfdl.animation.transition import get_transition
from gfdl.animation.views import suggest_view
from gfdl.datasets.collection import Collection
from gfdl.errors import UserError
from gfdl.features.object_model import ObjectPoint
from gfdl.features.weights import fetch_segmenter
from gfdl.io.export_format import is_export
from gfdl.io.filesystem import resolve_path
from gfdl.io.images import normalize_image
from gfdl.model.estimator import GFDL
from gfdl.paths import write_atomically
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.runs.methods_text import describe_methods
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import train_run
from gfdl.workspace.export import Export, read_export, write_export


class TrainedRun:
    """One training. Every result for its own photos comes from a model that never saw them.

    `photos` are those it was trained on, `model` is the fitted `GFDL`, and `report` has the scores.
    """

    def __init__(self, results: RunResults, note: str = "") -> None:
        self._results, self._run, self._note = results, results.run, note
        self.photos = results.photos
        self.model = results.predictor.estimator
        self.report = results.run.report

    def __repr__(self) -> str:
        score = f"{self.report.accuracy:.1f}% held out"
        if self._run.uses_earlier_method:
            score += ", by an earlier method"
        return f"<Run on {self.photos.summarize()}: {self.report.warning or score}>"

    @property
    def table(self) -> pd.DataFrame:
        """`photos.table`, with each photo's held-out results."""
        return self._run.table.copy()

    @property
    def chain(self) -> list[str]:
        """The states in order. Progress runs from 0 to 1 along it."""
        return list(self._run.predictor.state_sequence)

    @property
    def focus(self) -> str:
        """What the features describe: "object" or "photo"."""
        return self._run.focus

    @property
    def methods(self) -> str:
        """A paragraph for the methods section of a paper."""
        return describe_methods(self._run)

    def position(self, *states: str) -> np.ndarray:
        """Return each photo's held-out t* on the geodesics through `states`, in their order."""
        return self._run.compute_positions(*states)

    def timeline(self, by: str | None = None, *, from_first: bool | None = None) -> Timeline:
        """Return progress against time, grouped `by` a column.

        `from_first` counts time from each object's first photo, which is the default for dates.
        """
        return self._results.get_timeline(by, from_first)

    def predict(
        self, photos: Collection, *, progress: ProgressCallback = ignore_progress
    ) -> pd.DataFrame:
        """Return the same kind of table as `table`, for new `photos`."""
        return self._run.predictor.predict(photos, progress)

    def animate(
        self,
        start: int | Image.Image | None = None,
        source: str | None = None,
        target: str | None = None,
        *,
        view: str | None = None,
        size: int = 640,
        via_graph: bool = False,
        like: str | None = None,
    ) -> Animation:
        """Return the transition of `start`, a row of `table` or any image, within `size` pixels.

        The states `source` and `target` default to the ends of `chain`, and `via_graph` passes
        through those between. `view` is "real", "morph" or "repaint"; by default, what suits.
        A view that cannot work for the transition raises UserError. An image changes `like` that
        object of the collection; by default, the one that it resembles most.
        """
        predictor = self._run.predictor
        source, target = predictor.complete_pair(source, target)
        self.photos.validate_names("state", [source, target])
        if like is not None and not isinstance(start, Image.Image):
            raise UserError("like applies only where start is an image.")
        start_photo: int | ExternalPhoto
        if start is None:
            start_photo = self._results.rankings.rank_start_photos(source, target)[0]
        elif isinstance(start, Image.Image):
            image = normalize_image(start)
            start_photo = ExternalPhoto.from_image("", image, predictor, size)
        else:
            start_photo = range(len(self.photos.table))[operator.index(start)]
        transition = get_transition(self._results, source, target, start_photo, via_graph, like)
        view = view or suggest_view(transition)
        if view in ("morph", "repaint"):
            fetch_segmenter()
        return render_animation(transition, view, size)

    def segment(
        self, photo: int | Image.Image, *, progress: ProgressCallback = ignore_progress
    ) -> np.ndarray:
        """Return the boolean mask (height, width) of the object in a row of `table` or any image.

        The first call downloads SAM 2 and reports to `progress`. Offline, the mask is approximate.
        """
        from gfdl.animation.segmentation import compute_pixel_mask  # Imports torch.

        if isinstance(photo, Image.Image):
            image = normalize_image(photo)
        else:
            image = self.photos.image(range(len(self.photos.table))[operator.index(photo)])
        fetch_segmenter(progress)
        return compute_pixel_mask(image, self._run.predictor)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        columns: Sequence[str] | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        """Write the run to `path` with small copies of its photos, for `open_run` or the app.

        Of the table's other columns, `columns` are included; by default, all but free text.
        """
        export = Export(Path(path).stem, self._note, self.photos, self._results)
        with write_atomically(resolve_path(path)) as temporary_path:
            write_export(export, temporary_path, progress, columns)


def train(
    photos: Collection,
    backbone: str | None = None,
    *,
    train_on: tuple[str, ...] | list[str] = (),
    stratified: bool = False,
    focus: str = "auto",
    object_point: tuple[int, float, float] | None = None,
    progress: ProgressCallback = ignore_progress,
    **options: Any,
) -> TrainedRun:
    """Train on `photos` as the app does, without writing a project. `options` are those of `GFDL`.

    With `train_on`, the model learns from those objects and is tested on the others. With
    `stratified`, the folds ignore objects and any split of the collection's. `focus` is "object",
    "photo", or "auto" for the object if the photos show one. `object_point` is (row, x, y): a
    point on the object in that row's photo, as fractions of its width and height.
    """
    point = None
    if object_point:
        row, x, y = object_point
        point = ObjectPoint(int(photos.ids[row]), float(x), float(y))
    settings = TrainingSettings(
        backbone,
        GFDL(**options),
        tuple(train_on),
        stratified,
        focus,
        point,
        "smooth" not in options,
    )
    return TrainedRun(RunResults(train_run(photos, settings, progress=progress)))


def open_run(path: str | os.PathLike[str]) -> TrainedRun:
    """Return the run that `save`, `gfdl train` or the app's Export wrote to `path`."""
    if not is_export(resolve_path(path)):
        raise UserError(f"There is no saved run at {path}. Make one with `gfdl train`, or Export.")
    export = read_export(resolve_path(path))
    if export.results is None:
        raise UserError(f"{path} was exported before it was trained, so it holds no model.")
    return TrainedRun(export.results, export.note)
