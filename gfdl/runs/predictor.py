"""A trained model with its feature recipe and calibration, which scores any photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import softmax

from gfdl.analysis import label_errors, state_graph
from gfdl.datasets.collection import Collection
from gfdl.errors import UserError
from gfdl.features.backbones import BACKBONES, PRECOMPUTED
from gfdl.features.close_up import crop_to_mask
from gfdl.features.embedding import embed_collection, embed_images
from gfdl.features.feature_cache import get_recipe_key
from gfdl.features.object_model import ObjectModel
from gfdl.io.filesystem import make_unique_name
from gfdl.model.estimator import GFDL
from gfdl.model.ood import OODDetector
from gfdl.model.principal_curve import PrincipalCurve
from gfdl.progress import ProgressCallback, ignore_progress

BACKBONE_REQUIRED_MESSAGE = (
    "This model learned from the collection's own features, which new photos lack. Train with a "
    "backbone to use them."
)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A backbone's name, a fitted estimator, its calibration and the order of its states."""

    backbone: str
    estimator: GFDL
    inverse_temperature: float
    ood_detector: OODDetector
    state_sequence: list[str]  # The ordered states along which progress is measured.
    position_curve: PrincipalCurve | None = None  # Without one, progress is t* on the geodesics.
    object_model: ObjectModel | None = None  # None if features describe the whole photo.

    def __post_init__(self) -> None:
        """Calibrate `estimator`, so that its `predict_proba` agrees with `score`."""
        self.estimator.inverse_temperature_ = self.inverse_temperature

    @property
    def feature_key(self) -> str:
        """The recipe of the estimator's features. Those of different recipes never mix."""
        return get_recipe_key(self.backbone, self.object_model)

    @cached_property
    def classes(self) -> list[str]:
        """The states, in the order of the estimator's arrays."""
        return self.estimator.classes_.tolist()

    @cached_property
    def tree(self) -> nx.Graph:
        """The maximum spanning tree of the states' similarity."""
        return state_graph.build_spanning_tree(self.classes, self.estimator.similarity_)

    @cached_property
    def states(self) -> list[str]:
        """The states in display order: `state_sequence`, then each branch off it."""
        return state_graph.order_states(self.tree, self.state_sequence)

    @property
    def end_states(self) -> tuple[str, str]:
        """The first and last of `state_sequence`."""
        return self.state_sequence[0], self.state_sequence[-1]

    def encode_states(self, states: Sequence[str] | pd.Series) -> np.ndarray:
        """Return the index in `classes` of each of `states`, or −1."""
        return pd.Index(self.classes).get_indexer(states)

    def find_state_path(self, source: str, target: str) -> list[str]:
        """Return the states from `source` to `target` inclusive, by the sequence or the tree."""
        sequence = self.state_sequence
        if source not in sequence or target not in sequence:
            return nx.shortest_path(self.tree, source, target)
        if sequence.index(source) > sequence.index(target):
            sequence = sequence[::-1]
        return sequence[sequence.index(source) : sequence.index(target) + 1]

    def get_default_target(self, source: str) -> str:
        """Return the last state of the sequence, or the first if `source` is the last."""
        first, last = self.end_states
        return first if source == last else last

    def complete_pair(self, source: str | None, target: str | None) -> tuple[str, str]:
        """Return `source` and `target`, with an end of the sequence for either that is None."""
        first, last = self.end_states
        source = source or (last if target == first else first)
        return source, target or self.get_default_target(source)

    def predict(
        self, photos: Collection, progress: ProgressCallback = ignore_progress
    ) -> pd.DataFrame:
        """Return the table of `photos`, with the results for each."""
        if self.backbone == PRECOMPUTED and not photos.features:
            raise UserError(BACKBONE_REQUIRED_MESSAGE)
        features = embed_collection(photos, self.backbone, progress, self.object_model)
        return self.score(photos.table, features)

    def embed_images(
        self, images: Sequence[Image.Image], mask: np.ndarray | None = None
    ) -> np.ndarray:
        """Return features (n_images, n_features) by the recipe that the estimator was fitted to.

        `mask` (height, width) overrides where `object_model` finds the object in every image.
        The features are then those of a close-up.
        """
        if self.backbone == PRECOMPUTED:
            raise UserError(BACKBONE_REQUIRED_MESSAGE)
        if mask is not None and self.object_model:
            images, mask = crop_to_mask(images, mask)
        return embed_images(images, BACKBONES[self.backbone], self.object_model, mask)

    def score(self, table: pd.DataFrame, features: np.ndarray) -> pd.DataFrame:
        """Return `table` with the results for `features` of shape (len(table), n_features)."""
        if features.shape[1] != self.estimator.n_features_in_:
            raise UserError(
                f"Those photos' features have {features.shape[1]:,} numbers, and the model's had "
                f"{self.estimator.n_features_in_:,}. Make them in the same way."
            )
        prepared = self.estimator.prepare(features)
        scores = self.estimator.score_prepared(prepared)
        label_error_scores = label_errors.compute_log_odds_against_labels(
            scores, self.encode_states(table.state), self.inverse_temperature
        )
        return self.tabulate(
            table,
            predicted=self.estimator.classes_[scores.argmax(axis=1)],
            probabilities=softmax(self.inverse_temperature * scores, axis=1),
            progress=self._read_progress(features, prepared),
            suspect=label_errors.is_label_error(label_error_scores),
            unfamiliar=self.ood_detector.is_ood(features),
        )

    def tabulate(
        self,
        table: pd.DataFrame,
        predicted: np.ndarray,
        probabilities: np.ndarray,
        **other_columns: np.ndarray,
    ) -> pd.DataFrame:
        """Return `table` with the result columns that every per-photo table has.

        `probabilities` has shape (len(table), n_classes), in the order of `classes`.
        """
        confidence = probabilities[np.arange(len(table)), self.encode_states(predicted.tolist())]
        by_state = dict(zip(self.classes, probabilities.T, strict=True))
        columns = {"predicted": predicted, "confidence": confidence} | other_columns
        columns |= {f"p_{state}": by_state[state] for state in self.states}
        return append_columns(table, columns)

    def _read_progress(self, features: np.ndarray, prepared: np.ndarray) -> np.ndarray:
        """Return the progress of each row of `features`, which `prepared` holds whitened."""
        if self.position_curve is not None:
            return self.position_curve.predict(features)
        return self.estimator.build_geodesic(*self.state_sequence).position(prepared)


def append_columns(table: pd.DataFrame, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return `table` with `columns`. An existing column of the same name is kept, numbered."""
    used_names = {*table, *columns}
    new_names = {name: make_unique_name(name, used_names) for name in columns if name in table}
    return pd.concat([table.rename(columns=new_names), pd.DataFrame(columns, table.index)], axis=1)
