"""A run in words, for the methods section of a paper."""

from gfdl.features.backbones import BACKBONES, PRECOMPUTED
from gfdl.model.estimator import GFDL
from gfdl.runs.run import Run
from gfdl.text import format_count

CITATION = (
    "Hao-Wei Lee, Chia-Po Wei and Yu-Chiang Frank Wang. Learning Grassmann Manifolds for Object "
    "State Discovery."
)
EARLIER_METHOD_NOTE = (
    "This run is from version 0.3.0 or earlier, whose test could put photos of one object, or "
    "neighbouring frames, on both sides, and whose features included the background."
)
_PAPER_VARIANT = (
    "following its Algorithm 1, with a corrected geodesic (Eq. 2), dictionaries orthonormalised "
    "for geodesics, and prediction by the smallest OMP residual"
)


def describe_methods(run: Run) -> str:
    """Return a paragraph on the data, features, estimator and scores of `run`."""
    sentences = [
        _describe_photos(run),
        _describe_features(run),
        _describe_estimator(run),
        _describe_evaluation(run),
        _describe_scores(run),
    ]
    return f"{' '.join(filter(None, sentences))}\n\n[1] {CITATION}"


def _describe_photos(run: Run) -> str:
    counts = run.photos.table.state.value_counts()
    state_counts = ", ".join(f"{state}: {counts[state]:,}" for state in run.predictor.states)
    text = f"We used {run.photos.summarize()} ({state_counts})."
    if run.photos.has_time and all(
        state.startswith("stage ") for state in run.photos.order or [""]
    ):
        text += " The stages are stretches of time, with about as many photos each."
    if len(run.duplicate_rows):
        count = len(run.duplicate_rows)
        text += f" No photo was tested on a model that saw a copy of it ({count:,} were copies)."
    return text


def _describe_features(run: Run) -> str:
    count = f"{run.features.shape[1]:,} features"
    if run.predictor.backbone == PRECOMPUTED:
        return f"Each photo was described by {count} that were supplied with it."
    backbone = BACKBONES[run.predictor.backbone]
    if run.predictor.object_model:
        return (
            f"Each photo was resized to {backbone.size}×{backbone.size} px for {backbone.title} "
            f"(timm/{backbone.weights}). A detector, learned without labels, located the object, "
            f"which was described by {count}: the mean and spread of its patch tokens at up to "
            "four depths, its CIELAB histogram and its area."
        )
    part = "The central square of each photo" if backbone.has_center_crop else "Each whole photo"
    pooled = (
        "the class token, the mean patch token, and the patch tokens' spread at four depths"
        if backbone.pooling == "tokens"
        else "the mean of its last layer"
    )
    return (
        f"{part} was resized to {backbone.size}×{backbone.size} px and described by {count} from "
        f"{backbone.title} (timm/{backbone.weights}): {pooled}."
    )


def _describe_estimator(run: Run) -> str:
    estimator = run.predictor.estimator
    variant = _PAPER_VARIANT if estimator.variant == "paper" else _describe_additions(estimator)
    return (
        "One subspace for each state was learned by geodesic-flow constrained dictionary learning "
        f"(GF-DL) [1], {variant}, using GF-DL Explorer {run.version}, with up to "
        f"{format_count(estimator.n_atoms, 'atom')} for each state, {estimator.n_nonzero} for each "
        f"photo, and η = {estimator.eta:g}."
    )


def _describe_additions(estimator: GFDL) -> str:
    scaling = "standardised" if estimator.smooth else "whitened"
    return (
        f"modified to use {scaling} features with a constant coordinate, a geodesic term on "
        "orthonormal bases, and scores that weight directions by use and allow for small states"
    )


def _describe_evaluation(run: Run) -> str:
    text = (
        f"Evaluation: {run.report.protocol} Every prediction, probability and position comes from "
        "a model that never saw the photo's label."
    )
    return f"{text} {EARLIER_METHOD_NOTE}" if run.uses_earlier_method else text


def _describe_scores(run: Run) -> str:
    report = run.report
    if not report.has_accuracy:
        return ""
    scores = report.overall.iloc[0]
    text = f"Held-out accuracy, as the mean over states, was {report.accuracy:.1f}%"
    if run.folds.n_folds > 1:
        text += f" (folds: {scores['worst fold']:.1f} to {scores['best fold']:.1f}%)"
    text += ", against "
    if "Linear SVM" in report.overall.index:
        text += f"{report.overall.accuracy['Linear SVM']:.1f}% for a linear SVM and "
    text += f"{report.chance_accuracy:.1f}% for guessing."
    if report.background_accuracy is not None:
        text += f" The background alone gave {report.background_accuracy:.1f}%."
    if run.focus_result.is_static:
        return f"{text} Only the light or the background changed over the series."
    return f"{text} This cannot be told from chance." if report.warning else text
