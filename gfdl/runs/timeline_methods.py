"""How a timeline was computed, in words for the methods section of a paper."""

from gfdl.analysis.comparisons import MIN_RATE_RATIO, RATE_TOLERANCE
from gfdl.analysis.statistics import MIN_COUNT_FOR_SIGN_INTERVAL, MIN_OBJECT_COUNT
from gfdl.analysis.timeline import MIN_CHANGE, Timeline
from gfdl.analysis.trend import SURROGATE_COUNT
from gfdl.runs.methods_text import describe_methods
from gfdl.runs.run import Run


def describe_timeline_methods(run: Run, timeline: Timeline, state: str | None = None) -> str:
    """Return `describe_methods(run)`, extended by how `timeline.rates(state)` was computed."""
    has_replicates = timeline.photos.object.nunique() >= MIN_OBJECT_COUNT
    sentences = [
        _describe_progress(run, timeline),
        _describe_rates(timeline, state or timeline.state_sequence[-1]),
        _describe_trend_test(timeline, has_replicates),
    ]
    if has_replicates:
        sentences += [_describe_intervals(), _describe_outlier_test()]
    if timeline.pairs.p_value.notna().any():
        sentences.append(_describe_comparison(timeline))
    paragraph, references = describe_methods(run).rsplit("\n\n", 1)
    return f"{paragraph} {' '.join(sentences)} {timeline.finding()}\n\n{references}"


def _describe_progress(run: Run, timeline: Timeline) -> str:
    """Return how each photo's progress was read."""
    reading = "on the geodesics between those states"
    if run.predictor.position_curve is not None:
        reading = (
            "by arc length on a cubic spline through the features, which was fitted to the states "
            "and times of photos in the other folds"
        )
    return (
        f"Each photo's progress, from 0 to 1 along {', '.join(timeline.state_sequence)}, was read "
        f"from the picture alone, as its held-out position {reading}."
    )


def _describe_rates(timeline: Timeline, state: str) -> str:
    """Return how the rates and the times to reach `state` were estimated."""
    origin = ", counted from each object's first photo" if timeline.is_from_first else ""
    return (
        f"An object's rate, in progress per {timeline.unit}, is the slope of a least-squares ramp "
        "on time, with a constant stretch before or after the change where a penalised fit "
        f"supported one; a group's is the mean. An object reached “{state}” when an isotonic fit "
        f"of its progress crossed {timeline.compute_threshold(state):.2f}{origin}; a group's time "
        "is the Kaplan–Meier median, with objects that never arrived censored at their last photo."
    )


def _describe_trend_test(timeline: Timeline, has_replicates: bool) -> str:
    """Return how the trend was tested, with or without enough objects for a t-test."""
    series_test = (
        f"against {SURROGATE_COUNT:,} AR(1) surrogates of the features over time and as many "
        "noisy random walks (with their p-value doubled), both of which it had to exceed"
    )
    if timeline.has_visible_change:
        series_test += (
            ", or against the walks alone in a series of 40 or more times, since the object's "
            "pixels changed by more than sensor noise"
        )
    if not has_replicates:
        return f"The trend was tested {series_test} (at the 5% level)."
    caution = ", and five times stricter for the t-tests" if timeline.at_chance else ""
    return (
        "The trend was tested by t-tests on the objects' correlations of progress with time, "
        f"overall and in each group, with the variance doubled for shared training data, and "
        f"{series_test} (Bonferroni, at the 5% level{caution})."
    )


def _describe_intervals() -> str:
    """Return how the intervals were computed."""
    return (
        "Intervals (95%) are Student's t intervals over objects, but for the times of groups of "
        f"{MIN_COUNT_FOR_SIGN_INTERVAL} or more, which invert the sign test."
    )


def _describe_outlier_test() -> str:
    """Return how objects were flagged."""
    return (
        "An object was flagged if a generalised ESD test with a moderated variance set it apart "
        f"from its group by a factor of {MIN_RATE_RATIO} in rate or by {MIN_CHANGE} in progress, "
        f"or if it moved {MIN_CHANGE} against most objects."
    )


def _describe_comparison(timeline: Timeline) -> str:
    """Return how the groups of `timeline` were compared."""
    adjustment = ", with Holm's adjustment" if len(timeline.pairs) > 1 else ""
    return (
        f"Groups (by {timeline.by}) were compared in pairs by a two-sided Welch's t-test on "
        "asinh-transformed rates, with the degrees of freedom capped at twice the smaller group's, "
        f"for a difference beyond {RATE_TOLERANCE:.0%}. "
        "The p-value is the larger of those over the whole follow-up and over the follow-up that "
        f"both groups shared{adjustment}."
    )
