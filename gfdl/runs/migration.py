"""The `training.npz` of project formats 1 and 2, and of export version 1, as a Run."""

import json
from pathlib import Path
from typing import IO

import numpy as np
from sklearn.base import clone

from gfdl.analysis.cross_validation import Folds, make_folds
from gfdl.analysis.independence import find_sampling_units
from gfdl.datasets.collection import LABEL_COLUMNS, Collection
from gfdl.datasets.deduplication import find_exact_duplicates
from gfdl.errors import UserError
from gfdl.features.backbones import BACKBONES, PRECOMPUTED
from gfdl.runs import serialization
from gfdl.runs.maps import MapCoordinates
from gfdl.runs.out_of_fold import TrainingData, build_predictor, predict_out_of_fold
from gfdl.runs.results import RunResults
from gfdl.runs.run import Run, TrainingSettings, restore_training_photos

LEGACY_RUN_FILE_NAME = "training.npz"
_BACKBONE_BY_LEGACY_NAME = {
    "dinov2": "dinov2-centre",
    "resnet18": "resnet18-centre",
    PRECOMPUTED: PRECOMPUTED,
}


def load_legacy_run(file: Path | IO[bytes], photos: Collection) -> RunResults:
    """Return the run saved in `file`, with its stored estimator, scores and maps.

    Out-of-fold positions, the calibration and the label errors were not stored, and are computed
    from its features and folds. `photos` must include all of its photos, by id.
    """
    arrays = serialization.load_arrays(file)
    header = json.loads(arrays["header"].item())
    backbone = _get_backbone(header)
    zero_offsets = {"allowances": np.zeros(len(arrays["states"]))}
    estimator = serialization.load_estimator(header, arrays | zero_offsets)

    # Format 1 has neither ids nor labels: it trained on the project's photos as they were read.
    ids = arrays.get("ids", np.arange(len(arrays["fold"])))
    label_columns = map(list, zip(*header.get("labels", []), strict=True))
    labels = dict(zip(LABEL_COLUMNS, label_columns, strict=False))
    photos = restore_training_photos(photos, ids, labels)

    folds = Folds(arrays["fold"], header["folds"])
    units = find_sampling_units(photos.table)
    cv_folds = folds if folds.n_folds > 1 else make_folds(photos.table, units)
    is_training = photos.table.state.notna().to_numpy()  # It learned from all, even with a split.
    canonical_indices = find_exact_duplicates(photos)
    data = TrainingData(photos, arrays["features"], canonical_indices, units, cv_folds, is_training)
    _, fold_projections = predict_out_of_fold(estimator, data)
    scores = arrays["fits"].astype(float)
    predictor, out_of_fold = build_predictor(backbone, estimator, data, scores)
    run = Run(
        photos=photos,
        digests=photos.table.digest.to_numpy(str),
        settings=TrainingSettings(backbone, clone(estimator), focus="photo"),
        predictor=predictor,
        features=data.features,
        pca_features=arrays["looks"],
        groups=units.groups,
        cv_folds=cv_folds,
        folds=folds,
        out_of_fold=out_of_fold,
        fold_projections=fold_projections,
        method_predictions=dict(zip(header["methods"], arrays["predicted"], strict=True)),
        version="0.2.0" if "labels" in header else "0.1.0",
        trained_at="",
        uses_earlier_method=True,
    )
    return RunResults(run, MapCoordinates(arrays["raw_map"], arrays["gfdl_map"]))


def _get_backbone(header: serialization.Header) -> str:
    """Return today's name of the backbone in `header`. Raises UserError if there is none."""
    name = _BACKBONE_BY_LEGACY_NAME.get(header["backbone"], "")
    backbone = BACKBONES.get(name)
    expected_network = [backbone.weights, backbone.size, backbone.pooling] if backbone else None
    if not name or header.get("network", expected_network) != expected_network:
        raise UserError(serialization.UNKNOWN_FEATURES_MESSAGE)
    return name
