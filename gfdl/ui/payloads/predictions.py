"""The payload of one new photo's results on the Predict page."""

from collections.abc import Mapping
from typing import Any

from gfdl.ui.payloads.common import Payload, round_to_list

_MIN_VISIBLE_PROBABILITY = 0.005


def describe_prediction(record: Mapping[Any, Any], states: list[str]) -> Payload:
    """Return `record`, a row of `Predictor.predict`, with probabilities ordered as `states`."""
    probabilities = {state: record[f"p_{state}"] for state in states}
    return {
        "path": record["path"],
        "state": record["predicted"],
        "confidence": round_to_list(record["confidence"]),
        "progress": round_to_list(record["progress"]),
        "isOod": bool(record["unfamiliar"]),
        "probabilities": [
            [state, round_to_list(probability)]
            for state, probability in probabilities.items()
            if probability >= _MIN_VISIBLE_PROBABILITY
        ],
    }
