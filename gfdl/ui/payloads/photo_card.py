"""The payload that explains the prediction for one photo."""

import numpy as np

from gfdl.model.sparse_coding import compute_omp_codes
from gfdl.runs.results import RunResults
from gfdl.ui.payloads.common import Payload, describe_photos, round_to_list

_MAX_STATES = 8
_MAX_NEIGHBORS = 8
_MAX_ATOMS = 5
_MAX_PHOTOS_PER_ATOM = 6
_MAX_CANDIDATE_PHOTOS = 500
_MIN_ENERGY_FRACTION = 0.005


def build_card_payload(results: RunResults, row: int) -> Payload:
    """Return the out-of-fold scores, nearest neighbors and main atoms of the photo at `row`."""
    run = results.run
    classes = results.predictor.classes
    scores = run.out_of_fold.scores[row]
    probabilities = run.probabilities[row]
    predicted_class = int(scores.argmax())
    state_scores = [
        {
            "state": classes[class_index],
            "score": round_to_list(scores[class_index]),
            "probability": round_to_list(probabilities[class_index]),
        }
        for class_index in np.argsort(-scores)[:_MAX_STATES]
    ]
    nearest_rows = np.argsort(-results.maps.compute_similarity(run.features[row]))
    neighbor_rows = nearest_rows[nearest_rows != row][:_MAX_NEIGHBORS]
    return {
        "predictedState": classes[predicted_class],
        "stateScores": state_scores,
        "neighbors": describe_photos(results.photos, neighbor_rows),
        "atoms": _describe_atoms(results, row, predicted_class),
    }


def _describe_atoms(results: RunResults, row: int, class_index: int) -> list[Payload]:
    """Return the atoms of `class_index` that dominate the code of `row`, with their top photos."""
    class_rows = np.flatnonzero(results.run.class_indices == class_index)
    candidate_rows = class_rows[class_rows != row][:_MAX_CANDIDATE_PHOTOS]
    estimator = results.predictor.estimator
    samples = estimator.prepare(results.run.features[[row, *candidate_rows]])
    codes = compute_omp_codes(samples, estimator.dictionaries_[class_index], estimator.n_nonzero)
    photo_code = codes[0]
    energy_fractions = photo_code**2 / max(photo_code @ photo_code, 1e-30)
    # An atom and its negation look different, so only coefficients of the same sign count.
    activations = codes[1:] * np.sign(photo_code)
    atom_count = min(_MAX_ATOMS, np.sum(energy_fractions >= _MIN_ENERGY_FRACTION))

    atoms = []
    for atom_index in np.argsort(-energy_fractions)[:atom_count]:
        top_indices = np.argsort(-activations[:, atom_index])[:_MAX_PHOTOS_PER_ATOM]
        top_indices = top_indices[activations[top_indices, atom_index] > 0]
        atom = {
            "number": int(atom_index) + 1,
            "fraction": round_to_list(energy_fractions[atom_index]),
            "topPhotos": describe_photos(results.photos, candidate_rows[top_indices]),
        }
        atoms.append(atom)
    return atoms
