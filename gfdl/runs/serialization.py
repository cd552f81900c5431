"""A run as one file of NumPy arrays, never a pickle. See docs/storage.md."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.base import clone

from gfdl.analysis.cross_validation import Folds
from gfdl.analysis.geodesic_positions import FoldProjection
from gfdl.analysis.independence import find_sampling_units
from gfdl.datasets.collection import Collection
from gfdl.errors import UserError
from gfdl.features.backbones import BACKBONES, PRECOMPUTED, get_class_token_size
from gfdl.features.feature_cache import get_recipe_key
from gfdl.features.focus import FocusResult
from gfdl.features.object_model import ObjectModel, ObjectPoint
from gfdl.model.estimator import GFDL
from gfdl.model.ood import OODDetector
from gfdl.model.principal_curve import PrincipalCurve
from gfdl.model.whitening import Whitening
from gfdl.runs.maps import MapCoordinates
from gfdl.runs.predictor import Predictor
from gfdl.runs.results import RunResults
from gfdl.runs.run import (
    OutOfFoldResults,
    Run,
    TrainingSettings,
    get_training_labels,
    restore_training_photos,
    unify_duplicate_digests,
)
from gfdl.storage_keys import to_fields, to_stored

type Arrays = Mapping[str, np.ndarray]
type Header = Mapping[str, Any]

UNKNOWN_FEATURES_MESSAGE = (
    "That was trained on features that this GF-DL Explorer cannot make. Upgrade."
)
_LARGE_ARRAY_PREFIXES = ("features", "directions", "dictionary", "points", "subspaces")
_OUT_OF_FOLD_KEYS = {
    "fits": "scores",
    "sharpness": "inverse_temperature",
    "doubts": "label_error_scores",
    "alternatives": "suggested_classes",
    "unfamiliar": "is_ood",
    "originals": "canonical_indices",
}
_PROJECTION_KEYS = {"rows": "rows", "points": "points", "subspaces": "subspaces"}
_CURVE_KEYS = {
    "curve_center": "center",
    "curve_projection": "projection",
    "curve_points": "points",
    "curve_range": "position_range",
}
_WHITENING_KEYS = {
    "centre": "center",
    "scales": "scales",
    "directions": "directions",
    "gains": "gains",
    "height": "bias_coordinate",
}


def save_run(file: Path | IO[bytes], results: RunResults, precision: type | None = None) -> None:
    """Write `results` to `file`, with its large matrices in the dtype `precision` if given."""
    run, coordinates = results.run, results.maps.coordinates
    header = _build_header(run)
    arrays = _serialize_predictor(run.predictor) | _serialize_photo_results(run)
    arrays |= {"raw_map": coordinates.raw, "gfdl_map": coordinates.gfdl}
    if precision:
        large_names = [name for name in arrays if name.startswith(_LARGE_ARRAY_PREFIXES)]
        arrays |= {name: arrays[name].astype(precision) for name in large_names}
    arrays |= {"header": _encode_json(header), "summary": _encode_json(_build_summary(run, header))}
    np.savez(file, allow_pickle=False, **arrays)


def load_run(file: Path | IO[bytes], photos: Collection) -> RunResults:
    """Return the run saved in `file`. `photos` must include all of its photos, by id."""
    arrays = load_arrays(file)
    header = json.loads(arrays["header"].item())
    predictor = _deserialize_predictor(header, arrays)
    point = header.get("object_point")
    settings = TrainingSettings(
        backbone=predictor.backbone,
        estimator=clone(predictor.estimator),
        train_on=tuple(header["train_on"]),
        stratified=header["stratified"],
        focus=header.get("focus", "photo"),
        object_point=ObjectPoint(*point) if point else None,
    )
    photos = restore_training_photos(photos, arrays["ids"], header["labels"])
    table = unify_duplicate_digests(photos, arrays["originals"])
    run = Run(
        photos=photos,
        digests=arrays["digests"].astype(str),
        settings=settings,
        predictor=predictor,
        features=arrays["features"],
        pca_features=arrays["looks"],
        groups=arrays["groups"] if "groups" in arrays else find_sampling_units(table).groups,
        cv_folds=Folds(arrays["crossed"], header["crossed"], arrays.get("crossed_purged")),
        folds=Folds(arrays["fold"], header["folds"], arrays.get("fold_purged")),
        out_of_fold=OutOfFoldResults(**to_fields(arrays, _OUT_OF_FOLD_KEYS)),
        fold_projections=_deserialize_projections(arrays),
        method_predictions=dict(zip(header["methods"], arrays["predicted"], strict=True)),
        version=header["version"],
        trained_at=header["trained_at"],
        curve_positions=arrays.get("curve_positions"),
        focus_result=FocusResult(
            predictor.object_model, header.get("is_static", False), header.get("sample_key", "")
        ),
        background_features=arrays.get("background_features"),
        background_predictions=arrays.get("background_predictions"),
        uses_earlier_method=header.get("uses_earlier_method", True),
    )
    return RunResults(run, MapCoordinates(arrays["raw_map"], arrays["gfdl_map"]))


def load_summary(path: Path) -> dict[str, Any]:
    """Return the settings and scores of the run at `path`, without reading its arrays."""
    with np.load(path, allow_pickle=False) as file:
        return json.loads(file["summary"].item())


def load_arrays(file: Path | IO[bytes]) -> dict[str, np.ndarray]:
    """Return every array in the .npz `file`, with float16 widened to float32."""
    with np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    float16_names = [name for name, array in arrays.items() if array.dtype == np.float16]
    return arrays | {name: arrays[name].astype(np.float32) for name in float16_names}


def load_estimator(header: Header, arrays: Arrays) -> GFDL:
    """Return the fitted estimator that `header` and `arrays` describe."""
    estimator = GFDL(**header["options"])
    estimator.classes_ = arrays["states"]
    estimator.similarity_ = arrays["similarity"]
    estimator.n_features_in_ = arrays["features"].shape[1]
    estimator.objective_ = header["objective"]
    estimator.dictionaries_ = [D.astype(float) for D in _get_numbered(arrays, "dictionary")]
    estimator.mixtures_ = _get_numbered(arrays, "mixture")
    estimator.weightings_ = _get_numbered(arrays, "weighting")
    estimator.class_offsets_ = arrays["allowances"]
    estimator.whitening_ = None
    if estimator.variant == "default":
        estimator.whitening_ = Whitening(**to_fields(arrays, _WHITENING_KEYS))
    return estimator


def _build_header(run: Run) -> dict[str, Any]:
    predictor = run.predictor
    return {
        "backbone": predictor.backbone,
        "recipe": predictor.feature_key,
        "options": predictor.estimator.get_params(),
        "train_on": run.settings.train_on,
        "stratified": run.settings.stratified,
        "focus": run.settings.focus,
        "object_point": run.settings.object_point,
        "is_static": run.focus_result.is_static,
        "sample_key": run.focus_result.sample_key,
        "objective": predictor.estimator.objective_,
        "sharpness": predictor.inverse_temperature,
        "chain": predictor.state_sequence,
        "crossed": run.cv_folds.description,
        "folds": run.folds.description,
        "methods": list(run.method_predictions),
        "labels": get_training_labels(run.photos),
        "version": run.version,
        "trained_at": run.trained_at,
        "uses_earlier_method": run.uses_earlier_method,
    }


def _build_summary(run: Run, header: Header) -> dict[str, Any]:
    summary = {
        "photos": len(run.class_indices),
        "states": len(run.predictor.classes),
        "scores": run.report.overall.accuracy.to_dict(),
        "at_chance": bool(run.report.warning),
        "focus": run.focus,
        "object_point": run.settings.object_point,
        "uses_earlier_method": run.uses_earlier_method,
    }
    return summary | {key: header[key] for key in ("backbone", "options", "train_on", "trained_at")}


def _serialize_predictor(predictor: Predictor) -> dict[str, Any]:
    estimator = predictor.estimator
    arrays: dict[str, Any] = {
        "states": estimator.classes_,
        "similarity": estimator.similarity_,
        "allowances": estimator.class_offsets_,
        "examples": predictor.ood_detector.reference_rows,
        "limits": predictor.ood_detector.thresholds,
    }
    arrays |= _assign_numbered_keys("dictionary", estimator.dictionaries_)
    arrays |= _assign_numbered_keys("mixture", estimator.mixtures_)
    arrays |= _assign_numbered_keys("weighting", estimator.weightings_)
    if predictor.position_curve is not None:
        arrays |= to_stored(predictor.position_curve, _CURVE_KEYS)
    if estimator.whitening_:
        arrays |= to_stored(estimator.whitening_, _WHITENING_KEYS)
    if predictor.object_model:
        arrays |= predictor.object_model.to_arrays()
    return arrays


def _deserialize_predictor(header: Header, arrays: Arrays) -> Predictor:
    backbone = header["backbone"]
    object_model = ObjectModel.from_arrays(arrays)
    is_known = backbone in (*BACKBONES, PRECOMPUTED)
    if not is_known or header["recipe"] != get_recipe_key(backbone, object_model):
        raise UserError(UNKNOWN_FEATURES_MESSAGE)
    ood_detector = OODDetector(
        reference_features=arrays["features"][arrays["examples"]],
        reference_rows=arrays["examples"],
        class_token_size=get_class_token_size(backbone),
        thresholds=arrays["limits"],
    )
    curve = PrincipalCurve(**to_fields(arrays, _CURVE_KEYS)) if "curve_points" in arrays else None
    estimator = load_estimator(header, arrays)
    return Predictor(
        backbone,
        estimator,
        header["sharpness"],
        ood_detector,
        header["chain"],
        object_model=object_model,
        position_curve=curve,
    )


def _serialize_photo_results(run: Run) -> dict[str, Any]:
    arrays = {
        "ids": run.photos.ids,
        "digests": run.digests.astype(bytes),
        "features": run.features,
        "looks": run.pca_features,
        "groups": run.groups,
        "crossed": run.cv_folds.fold_indices,
        "fold": run.folds.fold_indices,
        "predicted": np.stack([*run.method_predictions.values()]),
    }
    optional_arrays = {
        "crossed_purged": run.cv_folds.is_purged,
        "fold_purged": run.folds.is_purged,
        "background_features": run.background_features,
        "background_predictions": run.background_predictions,
        "curve_positions": run.curve_positions,
    }
    arrays |= {key: array for key, array in optional_arrays.items() if array is not None}
    arrays |= to_stored(run.out_of_fold, _OUT_OF_FOLD_KEYS)
    for key, field in _PROJECTION_KEYS.items():
        values = [getattr(projection, field) for projection in run.fold_projections]
        arrays |= _assign_numbered_keys(key, values)
    return arrays


def _deserialize_projections(arrays: Arrays) -> list[FoldProjection]:
    by_field = {field: _get_numbered(arrays, key) for key, field in _PROJECTION_KEYS.items()}
    return [
        FoldProjection(**dict(zip(by_field, values, strict=True)))
        for values in zip(*by_field.values(), strict=True)
    ]


def _assign_numbered_keys(prefix: str, arrays: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}_{number}": array for number, array in enumerate(arrays)}


def _get_numbered(arrays: Arrays, prefix: str) -> list[np.ndarray]:
    count = sum(key.startswith(f"{prefix}_") for key in arrays)
    return [arrays[f"{prefix}_{number}"] for number in range(count)]


def _encode_json(content: dict[str, Any]) -> np.bytes_:
    return np.bytes_(json.dumps(content, default=np.generic.item))
