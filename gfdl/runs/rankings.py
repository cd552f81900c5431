"""A run's photos, ranked by their out-of-fold scores. Every ranking is of row indices."""

from functools import cached_property

import numpy as np

from gfdl.analysis.label_errors import is_label_error, is_outlier, rank_by_uncertainty
from gfdl.runs.run import Run


class PhotoRankings:
    """The typical, distinctive and doubtful photos of `run`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._typical_rows: dict[str, list[int]] = {}

    @cached_property
    def label_errors(self) -> np.ndarray:
        """The photos that may be mislabeled, the likeliest first."""
        scores = self._run.out_of_fold.label_error_scores
        return np.argsort(-scores, kind="stable")[: is_label_error(scores).sum()]

    @cached_property
    def outliers(self) -> np.ndarray:
        """The photos that fit no state, the worst first."""
        out_of_fold, class_indices = self._run.out_of_fold, self._run.class_indices
        is_unlabeled_ood = out_of_fold.is_ood & (class_indices < 0)
        rows = np.flatnonzero(is_outlier(out_of_fold.scores, class_indices) | is_unlabeled_ood)
        return rows[np.argsort(out_of_fold.scores[rows].max(axis=1))]

    @cached_property
    def uncertain_rows(self) -> np.ndarray:
        """The unlabeled photos, the least certain first."""
        return rank_by_uncertainty(self._run.probabilities, self._run.class_indices)

    def rank_typical(self, state: str) -> list[int]:
        """Return the photos of `state` by their margin over all others, alternating objects."""
        if state not in self._typical_rows:
            class_index = self._run.predictor.classes.index(state)
            scores = self._run.out_of_fold.scores[self._run.class_indices == class_index]
            runner_up_scores = np.delete(scores, class_index, axis=1).max(axis=1)
            margins = scores[:, class_index] - runner_up_scores
            self._typical_rows[state] = self._rank_by_margin(class_index, margins)
        return self._typical_rows[state]

    def rank_distinctive(self, state: str, other_state: str) -> list[int]:
        """Return the photos of `state` by their margin over `other_state`, alternating objects."""
        class_index, other_index = self._run.predictor.encode_states([state, other_state])
        scores = self._run.out_of_fold.scores[self._run.class_indices == class_index]
        return self._rank_by_margin(class_index, scores[:, class_index] - scores[:, other_index])

    def rank_start_photos(self, source: str, target: str) -> list[int]:
        """Return photos of `source`, led by those whose object was photographed in `target`."""
        run, table = self._run, self._run.photos.table
        is_suggested = (run.class_indices < 0) & (run.predictions == source)
        rows = [*self.rank_typical(source), *np.flatnonzero(is_suggested).tolist()]
        if run.predictor.estimator.smooth and run.photos.has_time:
            # A series starts at its beginning.
            times = table.time[rows].sort_values(ascending=run.is_chronological(source, target))
            rows = times.index.tolist()
        reaches_target = table.object.isin(table.object[table.state == target]).to_numpy()
        return sorted(rows, key=lambda row: not reaches_target[row])

    def _rank_by_margin(self, class_index: int, margins: np.ndarray) -> list[int]:
        rows = np.flatnonzero(self._run.class_indices == class_index)
        photos = self._run.photos.table[["object"]].iloc[rows[np.argsort(-margins, kind="stable")]]
        photos["rank"] = photos.groupby("object", dropna=False).cumcount()
        return photos.sort_values(["rank", "object"]).index.tolist()
