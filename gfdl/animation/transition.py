"""The path of one photo from a source state to a target state, and the photos along it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.preprocessing import normalize

from gfdl.animation.encoding import Animation
from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.frame_selection import compute_overlaps_along, find_gaps, select_frames
from gfdl.features.backbones import get_class_token_size
from gfdl.features.weights import SEGMENTER_WEIGHTS
from gfdl.runs.predictor import append_columns
from gfdl.runs.results import RunResults

_UNLABELED_CAPTION = "unlabelled"
_MIN_CATEGORY_SIMILARITY = 0.55  # Cosine similarity of class tokens.
_NEAREST_TARGET_COUNT = 3  # Photos.
_MAX_SHORT_SERIES_LENGTH = 15  # Photos.
_MIN_REPORTED_GAP_WIDTH = 0.3  # Units of t.
_MAX_CACHED_TRANSITIONS = 8


class Transition:
    """The path of `start`, a row of `results.photos` or an ExternalPhoto, between two states.

    The geodesic runs from `source` to `target`, through the intermediate states if `via_graph` is
    true. The keyframes are the start, then `rows`. Every t* is from a model that did not train on
    that photo's label. An ExternalPhoto follows the photos of `anchor_object`, which defaults to
    the object that it resembles most.

    Attributes:
        states: The states from `source` to `target` in the state graph.
        positions: The t* of every photo, shape (n_photos,).
        predicted: The predicted state of the start.
        anchor_row: The start's row or, for an ExternalPhoto, the most similar photo's.
        rows: The rows of the photos that follow the start.
        times: The t* of each keyframe.
        animations: The rendered animations by (view, size).
    """

    def __init__(
        self,
        results: RunResults,
        source: str,
        target: str,
        start: int | ExternalPhoto,
        via_graph: bool = False,
        anchor_object: str | None = None,
    ) -> None:
        self.results, self.start = results, start
        self.run, self.predictor, self.photos = results.run, results.predictor, results.photos
        self.photos.validate_names("state", [source, target])
        self.states: list[str] = self.predictor.find_state_path(source, target)
        is_piecewise = via_graph or self.predictor.estimator.smooth
        waypoints = self.states if is_piecewise else [source, target]
        self.positions = self.run.compute_positions(*waypoints)
        self.geodesic = self.predictor.estimator.build_geodesic(*waypoints)
        self.animations: dict[tuple[str, int], Animation] = {}

        if isinstance(start, ExternalPhoto):
            self.predicted_state = start.predict_state(self.predictor)
            self.anchor_row = self._find_anchor_row(anchor_object)
            start_time = float(self.compute_position(start))
        else:
            self.predicted_state = str(self.run.predictions[start])
            self.anchor_row = start
            start_time = float(self.positions[start])
        self._is_target = (self.photos.table.state == target).to_numpy()
        self.rows = self._find_short_series_rows() or select_frames(
            self.anchor_row,
            start_time,
            self._find_candidate_rows(),
            self.positions,
            self.run.pca_features,
            pd.factorize(self.photos.table.object)[0],
            self._is_target,
        )
        self.times: list[float] = [start_time, *self.positions[self.rows].tolist()]

    @property
    def features(self) -> np.ndarray:
        """The start's features, shape (n_features,)."""
        if isinstance(self.start, ExternalPhoto):
            return self.start.features
        return self.run.features[self.start]

    @property
    def start_mask(self) -> np.ndarray | None:
        """The mask that the user has given the start, or None."""
        return self.start.mask if isinstance(self.start, ExternalPhoto) else None

    @property
    def used_rows(self) -> list[int]:
        """The rows of the keyframes that are photos of the collection."""
        return self.rows if isinstance(self.start, ExternalPhoto) else [self.start, *self.rows]

    @cached_property
    def captions(self) -> list[str]:
        """Each keyframe's state, and its object or file name if that is not the start's object."""
        start_object, start_caption = "", ""
        if not isinstance(self.start, ExternalPhoto):
            labels = self.photos.describe_photo(self.start)
            start_object, start_caption = labels["object"], labels["state"] or _UNLABELED_CAPTION
        return [start_caption, *(self._format_caption(row, start_object) for row in self.rows)]

    @cached_property
    def keyframe_states(self) -> list[str]:
        """Each keyframe's label, or "" if it has none."""
        states = self.photos.table.state[self.used_rows].fillna("").tolist()
        return ["", *states] if isinstance(self.start, ExternalPhoto) else states

    @cached_property
    def category_similarities(self) -> np.ndarray:
        """Each photo's similarity to the start, by class token if any, which ignores color."""
        token_size = get_class_token_size(self.predictor.backbone)
        if not token_size:
            return self.results.maps.compute_similarity(self.features)
        class_tokens = normalize(self.run.features[:, :token_size])
        return class_tokens @ normalize([self.features[:token_size]])[0]

    @cached_property
    def gaps(self) -> list[tuple[float, float]]:
        """The wide intervals (low, high) of t that contain no photo."""
        return find_gaps(self.positions)

    @cached_property
    def overlaps(self) -> np.ndarray:
        """The similarity of Ψ(t) to each state's subspace, shape (n_states, n_times)."""
        return compute_overlaps_along(self.geodesic, self.predictor.estimator.subspaces_)

    def load_images(
        self, size: int, keyframe_indices: Sequence[int] | None = None
    ) -> list[Image.Image]:
        """Return the images at `keyframe_indices` (default: all), decoded for `size` pixels."""
        keyframe_rows = [self.anchor_row, *self.rows]

        def load_image(index: int) -> Image.Image:
            if index == 0 and isinstance(self.start, ExternalPhoto):
                return self.start.image
            return self.photos.image(keyframe_rows[index], size)

        return [load_image(index) for index in keyframe_indices or range(len(keyframe_rows))]

    def compute_position(self, photo: ExternalPhoto) -> float:
        """Return the t* of `photo` on the geodesic."""
        return self.geodesic.position(self.predictor.estimator.prepare([photo.features]))[0]

    def list_notes(self) -> list[str]:
        """Return sentences for the user on the limitations of this transition."""
        source, *intermediate_states, target = self.states
        notes = []
        if isinstance(self.start, ExternalPhoto) and self.start.is_ood(self.predictor):
            notes.append("The first photo is unlike the collection's, so its state is less sure.")
        if not intermediate_states:
            notes.append(f"The collection has no state between {source} and {target}.")
        for low, high in self.gaps:
            if high - low > _MIN_REPORTED_GAP_WIDTH:
                notes.append(f"The collection has no photo between t = {low:.2f} and {high:.2f}.")
        objects = self.photos.table.object
        keyframe_objects = objects[self.rows].dropna().unique().tolist()
        if other_objects := [name for name in keyframe_objects if name != objects[self.anchor_row]]:
            notes.append(f"To fill the path, some frames are of {', '.join(other_objects)}.")
        return notes

    def build_sorted_table(
        self,
        rows: Sequence[int],
        external_photos: Sequence[ExternalPhoto] = (),
        sort_column: str = "t",
    ) -> pd.DataFrame:
        """Return the labels, predictions and `t` of `rows` and `external_photos`, indexed by row.

        `external_photos` get the rows −1, −2 and so on. The order is by `sort_column`, then by t.
        "predicted" sorts in the order of states, and "unfamiliar" puts true first.
        """
        table = self.run.table.loc[list(rows)]
        times = self.positions[list(rows)].tolist()
        if external_photos:
            scored = self.score_external_photos(external_photos)
            table = pd.concat([table, scored.set_axis(-1 - scored.index)])
            times += map(self.compute_position, external_photos)
        table = append_columns(table, {"t": np.array(times)}).sort_values("t", kind="stable")
        keys = table[sort_column]
        if sort_column == "predicted":
            keys = keys.map(self.predictor.states.index)
        sorted_keys = keys.sort_values(ascending=sort_column != "unfamiliar", kind="stable")
        return table.loc[sorted_keys.index]

    def score_external_photos(self, external_photos: Sequence[ExternalPhoto]) -> pd.DataFrame:
        """Return the predictor's result columns, with a row for each of `external_photos`."""
        names = [photo.name for photo in external_photos]
        features = np.array([photo.features for photo in external_photos])
        return self.predictor.score(pd.DataFrame({"path": names, "state": None}), features)

    def _format_caption(self, row: int, start_object: str) -> str:
        labels = self.photos.describe_photo(row)
        state = labels["state"] or _UNLABELED_CAPTION
        if start_object and labels["object"] == start_object:
            return state
        file_name = self.photos.table.path[row].rpartition("/")[2]
        return f"{state}, from {labels['object'] or file_name}"

    def _find_anchor_row(self, anchor_object: str | None) -> int:
        """Return the row most similar to the start, among those of `anchor_object` if given."""
        similarities = self.category_similarities
        if anchor_object is not None:
            self.photos.validate_names("object", [anchor_object])
            is_anchor_object = self.photos.table.object == anchor_object
            similarities = np.where(is_anchor_object, similarities, -np.inf)
        return int(similarities.argmax())

    def _find_short_series_rows(self) -> list[int]:
        """Return all later rows of the start's object if it is a short series of stages, or []."""
        is_time_series = self.predictor.estimator.smooth and self.photos.has_time
        if isinstance(self.start, ExternalPhoto) or not is_time_series:
            return []
        table = self.photos.table
        is_same_object = table.object.fillna("") == self.photos.describe_photo(self.start)["object"]
        series = table[is_same_object & table.state.isin(self.states)]
        if len(series) > _MAX_SHORT_SERIES_LENGTH:
            return []
        is_chronological = self.run.is_chronological(self.states[0], self.states[-1])
        rows = series.sort_values("time", ascending=is_chronological).index.tolist()
        return rows[rows.index(self.start) + 1 :] if self.start in rows else []

    def _find_candidate_rows(self) -> np.ndarray:
        """Return the rows of the start's object, if it has a photo in the target state.

        Otherwise add the rows of the same category, and one similar photo in the target state.
        """
        objects = self.photos.table.object
        is_same_object = (objects == objects[self.anchor_row]).to_numpy()
        # A photo that is predicted as a state outside `states` is far from the geodesic.
        is_on_path = np.isin(self.run.predictions, self.states) | self._is_target
        if (is_same_object & self._is_target).any():
            return np.flatnonzero(is_same_object & is_on_path)
        similarities = self.category_similarities
        target_rows = np.flatnonzero(self._is_target)
        nearest_rows = target_rows[np.argsort(-similarities[target_rows])[:_NEAREST_TARGET_COUNT]]
        end_row = nearest_rows[self.positions[nearest_rows].argmax()]
        is_same_category = is_same_object | (similarities > _MIN_CATEGORY_SIMILARITY)
        return np.union1d(np.flatnonzero(is_on_path & is_same_category), [end_row])


def get_transition(
    results: RunResults,
    source: str,
    target: str,
    start: int | ExternalPhoto,
    via_graph: bool = False,
    anchor_object: str | None = None,
) -> Transition:
    """Return the Transition with these arguments, from an LRU cache."""
    arguments = source, target, start, via_graph, anchor_object
    # Animations from rough masks are rendered again once SAM has been downloaded.
    key = arguments, SEGMENTER_WEIGHTS.find_cached()
    cache = results.transition_cache
    transition = cache.pop(key, None) or Transition(results, *arguments)
    cache[key] = transition
    for stale_key in list(cache)[:-_MAX_CACHED_TRANSITIONS]:
        cache.pop(stale_key, None)
    return transition
