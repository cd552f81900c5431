"""Payloads for the review of label errors, outliers and suggested labels."""

import numpy as np

from gfdl.runs.results import map_state_names
from gfdl.runs.run import Run
from gfdl.ui.payloads.common import Payload, round_to_list
from gfdl.workspace.project import Project

_MAX_CARD_COUNT = 300


def build_review_cards(project: Project, run: Run, rows: np.ndarray) -> list[Payload]:
    """Return a card for each of the first `rows` of `run.photos`.

    It has the photo's current state in `project`, and its trained and predicted states under
    their current names.
    """
    snapshot = project.snapshot
    collection = snapshot.edited_collection
    current_names = map_state_names(run.photos, snapshot.photos)
    cards = []
    for row in rows[:_MAX_CARD_COUNT]:
        photo_id = int(run.photos.ids[row])
        (current_row,) = collection.get_rows([photo_id])
        original_state = run.photos.describe_photo(row)["state"]
        predicted_state = run.predictor.classes[run.out_of_fold.suggested_classes[row]]
        details = {
            "id": photo_id,
            "path": run.photos.table.path[row],
            "originalState": current_names.get(original_state, original_state),
            "predictedState": current_names.get(predicted_state),
            "confidence": round_to_list(run.confidence[row]),
            "isOod": bool(run.out_of_fold.is_ood[row]),
            "isExcluded": photo_id in snapshot.edits.excluded_ids,
            "isConfirmed": photo_id in snapshot.edits.confirmed_ids,
        }
        cards.append(collection.describe_photo(current_row) | details)
    return cards
