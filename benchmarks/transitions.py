"""Fidelity of Repaint on held-out start photos: python -m benchmarks.transitions [N]

It uses N start photos per collection (50 by default), and writes contact sheets to its GFDL_HOME.
"""

import sys
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import STATE_SEQUENCES, load_embedded, print_table
from gfdl import embed
from gfdl.analysis.projection import compute_pca
from gfdl.animation import patch_regression
from gfdl.animation.encoding import Animation
from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.rendering import RepaintRenderer
from gfdl.animation.segmentation import resize_field, segment_images
from gfdl.animation.transition import get_transition
from gfdl.features.backbones import BACKBONES
from gfdl.features.embedding import embed_images
from gfdl.paths import get_storage_path
from gfdl.runs import training
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings

_DEFAULT_START_COUNT = 50
# The number of photos at the end of the first state that were used to tune Repaint's constants.
_TUNING_PHOTO_COUNTS = {"vegnet": 20, "avocado": 12, "bananas": 6}
_NEAR_DUPLICATE_THRESHOLD = 0.1  # A squared distance between rows of `compute_pca`.
_FOLD_COUNT = 3
_COMPOSITE_SIZE = (336, 336)  # In pixels.


def iterate_held_out_starts(
    name: str, start_count: int
) -> Iterator[tuple[int, np.ndarray, RunResults]]:
    """Yield up to `start_count` start rows of the collection `name`.

    Each comes with a training mask of shape (n_photos,), and the results of training on it. The
    mask excludes the start's object or, for `vegnet`, its near duplicates.
    """
    photos, X = load_embedded(name)
    objects = photos.table.object
    source_rows = photos.get_state_rows(STATE_SEQUENCES[name][0])
    start_rows = np.array(source_rows[: -_TUNING_PHOTO_COUNTS[name]][:start_count])
    groups = start_rows if name == "vegnet" else objects[start_rows]
    fold_indices = pd.factorize(groups)[0] % _FOLD_COUNT
    pca_features = compute_pca(X)
    for fold_index in np.unique(fold_indices):
        test_rows = start_rows[fold_indices == fold_index]
        if name == "vegnet":
            differences = pca_features[:, None] - pca_features[test_rows]
            squared_distances = np.sum(differences**2, axis=2)
            is_training = squared_distances.min(axis=1) > _NEAR_DUPLICATE_THRESHOLD
        else:
            is_training = ~objects.isin(objects[test_rows]).to_numpy()
        run = training.train_run(photos.take(is_training), TrainingSettings())
        results = RunResults(run)
        for start_row in test_rows:
            yield int(start_row), is_training, results


def embed_with_resnet(images: list[Image.Image]) -> np.ndarray:
    """Return the ResNet-18 features of `images`, of shape (n_images, n_features)."""
    return embed_images(images, BACKBONES["resnet18"])


def compute_mean_colors(images: list[Image.Image]) -> np.ndarray:
    """Return the mean foreground RGB of `images` on white backgrounds, of shape (n_images, 3)."""
    mean_colors = []
    for image in images:
        pixels = np.asarray(image, float).reshape(-1, 3)
        is_foreground = pixels.min(axis=1) < 200
        mean_colors.append(pixels[is_foreground].mean(axis=0))
    return np.array(mean_colors)


def compare_with_real_photos(
    renderer: RepaintRenderer,
    animation: Animation,
    real_images: list[Image.Image],
    real_features: np.ndarray,
    times: np.ndarray,
) -> dict[str, float]:
    """Compare `animation` and the color transfer of `renderer` with real photos at `times`.

    `real_images` and their ResNet-18 `real_features` have one entry per entry of `times`.
    """
    frames = [animation.frames[np.abs(renderer.target_times - t).argmin()] for t in times]
    color_frames = [renderer.render_frame(t, None) for t in times]
    distances = np.linalg.norm(embed_with_resnet(frames) - real_features, axis=1)
    color_distances = np.linalg.norm(embed_with_resnet(color_frames) - real_features, axis=1)
    real_colors = compute_mean_colors(real_images)
    return {
        "Nearer the real photo than colours alone": np.mean(distances < color_distances),
        "Colour error, of 255": np.abs(compute_mean_colors(frames) - real_colors).mean(),
        "Of colours alone": np.abs(compute_mean_colors(color_frames) - real_colors).mean(),
    }


def build_contact_strip(animation: Animation) -> np.ndarray:
    """Return the first, middle and last frames of `animation`, of shape (256, 768, 3)."""
    frames = animation.frames
    thumbnails = [frames[index].resize((256, 256)) for index in (0, len(frames) // 2, -1)]
    return np.hstack([np.asarray(thumbnail) for thumbnail in thumbnails])


def measure_repaint(name: str, start_count: int) -> dict[str, float]:
    """Return Repaint's metrics over `start_count` start photos of the collection `name`."""
    photos = load_embedded(name)[0]
    table = photos.table
    source, *_, target = STATE_SEQUENCES[name]
    resnet_features = embed(photos, "resnet18")
    probes = {}
    records = []
    contact_strips = []
    for start_row, is_training, results in iterate_held_out_starts(name, start_count):
        if results not in probes:
            pipeline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
            probes[results] = pipeline.fit(resnet_features[is_training], table.state[is_training])
        probe = probes[results]
        start_photo = ExternalPhoto.from_image("", photos.image(start_row), results.predictor, 640)
        transition = get_transition(results, source, target, start_photo)

        start_time = time.perf_counter()
        renderer = RepaintRenderer(transition, 640)
        color_animation = renderer.render_colors()
        color_end_time = time.perf_counter()
        animation = renderer.render_final()
        end_time = time.perf_counter()

        time_errors = np.abs(renderer.target_times - animation.times)
        drawdowns = np.maximum.accumulate(animation.times) - animation.times
        last_frames = [animation.frames[-1], color_animation.frames[-1]]
        is_predicted_target = probe.predict(embed_with_resnet(last_frames)) == target
        record = {
            "Seconds to the colours": color_end_time - start_time,
            "Seconds more to the end": end_time - color_end_time,
            "Last frame's t*, median": animation.times[-1],
            "The same, colours alone": color_animation.times[-1],
            "Distance from the t asked for": time_errors[1:].mean(),
            "Largest fall-back": drawdowns.max(),
            "Probe says the target": is_predicted_target[0],
            "The same of colours alone": is_predicted_target[1],
        }
        is_held_out_target = ~is_training & (table.state == target).to_numpy()
        if is_held_out_target.any():
            predictions = probe.predict(resnet_features[is_held_out_target])
            record["The same of real photos"] = np.mean(predictions == target)
        if name == "bananas":
            object_rows = np.flatnonzero(table.object == table.object[start_row])
            object_images = [photos.image(row) for row in object_rows.tolist()]
            features = results.predictor.embed_images(object_images)
            prepared = results.predictor.estimator.prepare(features)
            positions = transition.geodesic.position(prepared)
            times = np.linspace(renderer.target_times[0], 1, 5)[1:]
            real_rows = object_rows[np.abs(positions - times[:, None]).argmin(axis=1)]
            real_images = [photos.image(row) for row in real_rows]
            record |= compare_with_real_photos(
                renderer, animation, real_images, resnet_features[real_rows], times
            )
        records.append(record)
        contact_strips.append(build_contact_strip(animation))

    contact_sheet = Image.fromarray(np.vstack(contact_strips))
    contact_sheet.save(get_storage_path(f"repaint-{name}.png"))
    return summarize_metrics(pd.DataFrame(records).astype(float))


def summarize_metrics(metrics: pd.DataFrame) -> dict[str, float]:
    """Aggregate `metrics`, which has one row per start photo. The default is the mean."""
    summary = metrics.mean().to_dict()
    for column_name in ("Last frame's t*, median", "The same, colours alone"):
        summary[column_name] = metrics[column_name].median()
    summary["Largest fall-back"] = metrics["Largest fall-back"].max()
    summary["Starts"] = len(metrics)
    return summary


def build_composite(left_image: Image.Image, right_image: Image.Image) -> Image.Image:
    """Join the left half of `left_image` and the right half of `right_image`."""
    left_half, _ = np.hsplit(np.asarray(left_image.resize(_COMPOSITE_SIZE)), 2)
    _, right_half = np.hsplit(np.asarray(right_image.resize(_COMPOSITE_SIZE)), 2)
    return Image.fromarray(np.hstack([left_half, right_half]))


def measure_heatmap_localization(name: str) -> float:
    """Return the fraction of composites whose heatmap is higher in the late half.

    A composite joins a photo of the first and one of the last state of the collection `name`.
    """
    photos = load_embedded(name)[0]
    state_sequence = STATE_SEQUENCES[name]
    rows_by_state = [photos.get_state_rows(state) for state in state_sequence]
    count_per_state = 30 // len(state_sequence)
    training_images = [
        photos.image(row) for state_rows in rows_by_state for row in state_rows[:count_per_state]
    ]
    stages = np.repeat(np.linspace(0, 1, len(state_sequence)), count_per_state).tolist()
    regression = patch_regression.fit_patch_regression(segment_images(training_images), stages)

    row_pairs = zip(rows_by_state[0][-20:], rows_by_state[-1][-20:], strict=False)
    composites = [
        build_composite(photos.image(early_row), photos.image(late_row))
        for early_row, late_row in row_pairs
    ]
    is_late_higher = []
    for segmented_image in segment_images(composites):
        heatmap = patch_regression.predict_heatmap(segmented_image, regression)
        weights = resize_field(segmented_image.mask, _COMPOSITE_SIZE) + 1e-6
        early_values, late_values = np.hsplit(heatmap, 2)
        early_weights, late_weights = np.hsplit(weights, 2)
        early_mean = np.average(early_values, weights=early_weights)
        late_mean = np.average(late_values, weights=late_weights)
        is_late_higher.append(late_mean > early_mean)
    return float(np.mean(is_late_higher))


def main() -> None:
    """Print the table of Repaint and heatmap metrics."""
    start_count = int(sys.argv[1]) if sys.argv[1:] else _DEFAULT_START_COUNT
    metrics = {}
    for name in STATE_SEQUENCES:
        metrics[name] = measure_repaint(name, start_count)
        metrics[name]["Late half reads higher"] = measure_heatmap_localization(name)
    print_table("Repaint", pd.DataFrame(metrics), digits=2)


if __name__ == "__main__":
    main()
