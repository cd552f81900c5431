"""The choice between an object's features and the whole photo's, from a sample of a collection."""

import hashlib
import json
from io import BytesIO
from typing import NamedTuple

import numpy as np

from gfdl.datasets.collection import Collection
from gfdl.errors import UserError
from gfdl.features import feature_cache, object_discovery
from gfdl.features.backbones import BACKBONES, Backbone, get_backbone_title
from gfdl.features.object_model import FOCUS_OPTIONS, POOLING_VERSION, ObjectModel, ObjectPoint
from gfdl.io.cache import open_cache
from gfdl.progress import ProgressCallback, ignore_progress, map_in_threads

_SAMPLE_SIZE = 24
_SERIES_FRAME_COUNT = 18  # The rest of the sample represents the photos outside those series.
_MAX_SERIES_COUNT = 6
_MIN_SERIES_LENGTH = 8  # Photos of one object, unless the collection has no others.


class FocusResult(NamedTuple):
    """The outcome of `resolve_focus`. The default describes whole photos."""

    object_model: ObjectModel | None = None
    is_static: bool = False  # Whether it is a series in which only light or background changes.
    sample_key: str = ""  # A hash of all that the result depends on, but for the precision.

    def has_visible_change(self, point: ObjectPoint | None) -> bool:
        """Return whether a series' object was seen to change. A `point` skips that check."""
        return self.object_model is not None and not self.is_static and point is None


class _Sample(NamedTuple):
    rows: list[int]
    series: list[list[int]]  # Indices into `rows`: the frames of each object, in order of time.


def validate_focus(
    photos: Collection, backbone: str, focus: str, point: ObjectPoint | None = None
) -> None:
    """Raise if `focus` or `point` is invalid for `photos` and `backbone`."""
    if focus not in FOCUS_OPTIONS:
        raise ValueError(f"focus must be one of {FOCUS_OPTIONS}; got {focus!r}.")
    if (focus == "object" or point) and not can_locate_objects(backbone):
        title = get_backbone_title(backbone)
        raise UserError(f"Focusing on the object needs a DINOv2 backbone; got “{title}”.")
    if not point:
        return
    if focus == "photo":
        raise UserError("object_point needs focus “auto” or “object”; got “photo”.")
    if not (0 <= point.x <= 1 and 0 <= point.y <= 1):
        raise UserError(f"object_point needs x and y from 0 to 1; got {point.x} and {point.y}.")
    if point.photo_id not in photos.ids:
        raise UserError("object_point is on a photo that is not in the collection.")


def can_locate_objects(backbone: str) -> bool:
    """Return whether the backbone named `backbone` has patch tokens that cover the whole photo."""
    definition = BACKBONES.get(backbone)
    return bool(definition and definition.texture_blocks and not definition.has_center_crop)


def resolve_focus(
    photos: Collection,
    backbone: str,
    focus: str = "auto",
    point: ObjectPoint | None = None,
    previous_result: FocusResult | None = None,
    progress: ProgressCallback = ignore_progress,
) -> FocusResult:
    """Learn the object of `photos` if `focus` calls for one. No state label is read.

    The result is cached. `previous_result` is returned if it came from the same sample, since an
    imported project has only downsized photos.
    """
    validate_focus(photos, backbone, focus, point)
    if focus == "photo" or not can_locate_objects(backbone):
        return FocusResult()
    definition = BACKBONES[backbone]
    sample = _select_sample(photos, point)
    digests = photos.table.digest.iloc[sample.rows].tolist()
    inputs = [definition.feature_key, POOLING_VERSION, focus, point and point[1:], digests]
    sample_key = hashlib.sha256(json.dumps([inputs, sample.series]).encode()).hexdigest()[:16]
    if previous_result and previous_result.sample_key == sample_key:
        return previous_result

    # Stored under a photo's digest, so that deleting the collection evicts it.
    with open_cache(f"focus/{sample_key}/{feature_cache.read_last_precision()}") as cache:
        for _, entry in cache.get(digests[:1]):
            return _decode_result(entry, sample_key)
    definition.fetch_weights(progress)
    progress(f"Loading {definition.title}", 0, 1)
    precision = feature_cache.detect_precision()
    result, vectors = _learn_focus(photos, sample, definition, focus, point, progress)
    if result.object_model:  # Saves a second pass over the sample.
        kind = feature_cache.get_cache_kind(backbone, precision, result.object_model)
        with open_cache(kind) as cache:
            feature_cache.write_vectors(cache, dict(zip(digests, vectors, strict=True)))
    with open_cache(f"focus/{sample_key}/{precision}") as cache:
        cache.put({digests[0]: _encode_result(result)})
    return result._replace(sample_key=sample_key)


def _select_sample(photos: Collection, point: ObjectPoint | None) -> _Sample:
    """Select frames spread over time from a few series, and then the photos of lowest digest.

    Lowest digests make a pseudorandom sample that seldom changes when photos are added, so cached
    features stay valid. The photo of `point` comes first.
    """
    rows = photos.get_rows([point.photo_id]).tolist() if point else []
    series = []
    series_rows = _find_series(photos)[:_MAX_SERIES_COUNT]
    for frames in series_rows:
        count = min(_SERIES_FRAME_COUNT // len(series_rows), len(frames))
        series.append(list(range(len(rows), len(rows) + count)))
        rows += frames[np.linspace(0, len(frames) - 1, count).round().astype(int)].tolist()
    lowest_rows = (photos.row_by_digest[digest] for digest in sorted(photos.row_by_digest))
    for row in lowest_rows:
        if len(rows) >= _SAMPLE_SIZE:
            break
        if row not in rows:
            rows.append(row)
    return _Sample(rows, series)


def _find_series(photos: Collection) -> list[np.ndarray]:
    """Return the rows of each object with many times, in order of time; objects pseudorandomly."""
    if not photos.has_time:
        return []
    table = photos.table.reset_index(drop=True).dropna(subset="time")
    table = table.sort_values(["time", "digest"])
    min_length = max(min(_MIN_SERIES_LENGTH, len(photos.table)), 2)
    groups = [group for _, group in table.groupby("object", dropna=False)]
    groups = [group for group in groups if group.time.nunique() >= min_length]
    groups.sort(key=lambda group: group.digest.iloc[0])
    return [group.index.to_numpy() for group in groups]


def _learn_focus(
    photos: Collection,
    sample: _Sample,
    backbone: Backbone,
    focus: str,
    point: ObjectPoint | None,
    progress: ProgressCallback,
) -> tuple[FocusResult, np.ndarray]:
    """Return the result and, if it has an object model, the vectors of `sample.rows`."""
    from gfdl.features import object_learning  # Imports torch.

    images = list(map_in_threads(lambda row: photos.image(row, backbone.size), sample.rows))
    tokens = object_learning.extract_tokens(images, backbone, progress)
    if point:
        grid = tokens.to_unit_grids()[0]
        prototype = object_discovery.compute_point_prototype(grid, point.x, point.y)
        analysis = object_learning.analyze_by_prototype(tokens, prototype)
    else:
        analysis = object_learning.analyze_sample(tokens, sample.series)
    if focus == "auto" and not analysis.has_object:
        return FocusResult(None, analysis.is_static), np.empty(0)
    object_model = object_learning.fit_object_model(tokens, analysis, backbone, progress)
    vectors = object_learning.pool_sample(tokens, object_model)
    return FocusResult(object_model, analysis.is_static), vectors


def _encode_result(result: FocusResult) -> bytes:
    arrays = result.object_model.to_arrays() if result.object_model else {}
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, is_static=result.is_static, **arrays)
    return buffer.getvalue()


def _decode_result(entry: bytes, sample_key: str) -> FocusResult:
    with np.load(BytesIO(entry), allow_pickle=False) as arrays:
        return FocusResult(ObjectModel.from_arrays(arrays), bool(arrays["is_static"]), sample_key)
