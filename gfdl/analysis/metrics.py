"""Classification metrics of out-of-fold predictions, and their output formats."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gfdl.analysis.chance import is_above_chance
from gfdl.analysis.cross_validation import Folds
from gfdl.analysis.independence import find_sampling_units
from gfdl.text import format_count, get_natural_sort_key


class Report:
    """Balanced accuracies in percent, with a row for each method.

    Parameters
    ----------
    method_predictions : each method's out-of-fold predictions, of shape (n_photos,), by name.
    table : one row per photo, with the columns state, object and digest.
    folds : the folds that produced the predictions.
    groups : each photo's independent unit; by default, as `table` shows them.
    features : of shape (n_photos, n_features), for a more powerful test where units are few.

    Attributes
    ----------
    overall : the balanced `accuracy` of the pooled predictions, and that of the `worst fold` and
        the `best fold`.
    by_fold, by_state : the accuracies, with a column for each fold or tested state.
    confusion : the first method's photo counts by true state (rows) and prediction (columns).
    accuracy, chance_accuracy : the first method's accuracy, and that of random predictions.
    has_accuracy : False if no valid test exists. The accuracies are then NaN, and `warning` says
        why.
    protocol : a description of the folds and of what was not tested.
    warning : a message if the first method is not significantly above chance, else "".
    background_accuracy : the accuracy from the background alone, or None if there is none.
    background_warning : a message if that is well above chance, else "".
    """

    background_accuracy: float | None = None
    background_warning = ""

    def __init__(
        self,
        method_predictions: Mapping[str, np.ndarray],
        table: pd.DataFrame,
        folds: Folds,
        groups: np.ndarray | None = None,
        features: np.ndarray | None = None,
    ) -> None:
        is_tested = folds.is_tested
        states = sorted(table.state.dropna().unique(), key=get_natural_sort_key)
        true_states = table.state[is_tested].to_numpy(str)
        fold_indices = folds.fold_indices[is_tested]
        predictions = pd.DataFrame(
            {method: values[is_tested] for method, values in method_predictions.items()}
        )

        percent_correct = 100 * predictions.eq(true_states, axis=0)
        fold_recalls = percent_correct.groupby([fold_indices, true_states]).mean()
        self.by_fold = fold_recalls.groupby(level=0).mean().T
        recalls = percent_correct.groupby(true_states).mean().T
        self.by_state = recalls.reindex(columns=states).dropna(axis=1)
        self.overall = pd.DataFrame(
            {
                "accuracy": self.by_state.mean(axis=1),
                "worst fold": self.by_fold.min(axis=1),
                "best fold": self.by_fold.max(axis=1),
            }
        )
        confusion = pd.crosstab(true_states, predictions.iloc[:, 0].to_numpy())
        confusion = confusion.reindex(index=states, columns=states, fill_value=0)
        self.confusion = confusion.rename_axis(index=None, columns=None)
        self.accuracy = float(self.overall.accuracy.iloc[0])
        self.chance_accuracy = 100 / len(states)

        self.has_accuracy = bool(is_tested.any())
        self.protocol = folds.description
        if not self.has_accuracy:
            self.warning = self.protocol
            return
        n_unlabeled = table.state.isna().sum()
        if n_unlabeled:
            photo_count = format_count(n_unlabeled, "photo")
            self.protocol += f" Not tested, for lack of a state: {photo_count}."
        untested_states = [f"“{state}”" for state in states if state not in self.by_state]
        if untested_states:
            self.protocol += f" No photo of {', '.join(untested_states)} was tested."
        groups = find_sampling_units(table).groups if groups is None else groups
        tested_photos = table.reset_index(drop=True)[is_tested]
        first_predictions = predictions.iloc[:, 0].to_numpy()
        is_significant = is_above_chance(
            tested_photos, first_predictions, groups[is_tested], features
        )
        self.warning = "" if is_significant else self._format_chance_warning()

    def _format_chance_warning(self) -> str:
        photo_count = format_count(int(self.confusion.to_numpy().sum()), "photo")
        return (
            f"These results may be chance. The model scores {self.accuracy:.0f}% on {photo_count} "
            f"that it never saw, which cannot be told from guessing ({self.chance_accuracy:.0f}%). "
            "Check the labels, or add more photos and objects, before you rely on any pattern."
        )

    def as_csv(self) -> str:
        """Return `overall` and `by_state` as CSV, with a row for each method."""
        # The prefix also prevents a spreadsheet from evaluating a state name as a formula.
        table = self.overall.join(self.by_state.add_prefix("state: "))
        return table.to_csv(index_label="method", float_format="%.2f", lineterminator="\n")

    def as_dict(self) -> dict[str, Any]:
        """Return the protocol, warning, accuracies and confusion matrix, serializable as JSON."""
        methods = self.overall.to_dict("index") if self.has_accuracy else {}
        for method, accuracies in self.by_state.loc[list(methods)].to_dict("index").items():
            methods[method]["states"] = accuracies
        return {
            "protocol": self.protocol,
            "warning": self.warning,
            "background_accuracy": self.background_accuracy,
            "methods": methods,
            "confusion": self.confusion.to_dict("index"),
        }

    def as_text(self) -> str:
        """Return the warning, protocol, accuracies and confusion matrix as plain text."""
        if not self.has_accuracy:
            return self.warning
        tables = {
            "Held-out accuracy, %": self.overall,
            "For each state, %": self.by_state.T,
            f"{self.overall.index[0]}: true state (rows) against prediction": self.confusion,
        }
        sections = [f"{title}\n{table.round(1).to_string()}" for title, table in tables.items()]
        warnings = [self.warning, self.background_warning]
        return "\n\n".join(filter(None, [*warnings, self.protocol, *sections]))
