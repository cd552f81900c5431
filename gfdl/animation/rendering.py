"""Rendering of a transition in each of its views: real photos, morph and repaint."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from gfdl.animation.encoding import Animation
from gfdl.animation.transition import Transition
from gfdl.animation.views import has_own_series, validate_view
from gfdl.features.backbones import BACKBONES
from gfdl.io.images import shrink_image

if TYPE_CHECKING:
    from gfdl.animation.feature_inversion import InversionTarget, Perturbation

# Smaller photos are upscaled to at most these sizes, in pixels on the longer side.
_MAX_UPSCALED_PHOTO_SIZE = 384
_MAX_UPSCALED_MORPH_SIZE = 512
_MORPH_SOURCE_SCALE = 2  # Multiple of the frame size, because the morph crops to the object.

_REFERENCE_SIZE = 512  # Pixels on the longer side of a color reference.
_MAX_REFERENCE_COUNT = 5
_MAX_START_TIME = 0.9  # Leaves an interval of t to animate.
_COLOR_FRAME_COUNT = 6  # After the source frame.
_STEPS_PER_FRAME = 2  # Optimization steps.
_STEPS_PER_DRAFT = 12  # Optimization steps.
_MAX_TIME_REVERSAL = 0.04  # Units of t. A frame that breaks monotonicity by more is dropped.
_NEIGHBOR_COUNT = 12  # Photos in the mean features of a keyframe.
_NEIGHBOR_TIME_COST = 4  # Squared PCA distance per unit of t.


def render_animation(transition: Transition, view: str, size: int) -> Animation:
    """Return the `view` of `transition` within `size` pixels, cached in `transition.animations`.

    Raises UserError if `view` cannot work for `transition`.
    """
    validate_view(transition, view)
    if (view, size) not in transition.animations:
        if view == "repaint":
            animation = RepaintRenderer(transition, size).render_final()
        elif view == "morph":
            animation = render_morph(transition, size)
        else:
            animation = render_real_photos(transition, size)
        transition.animations[view, size] = animation
    return transition.animations[view, size]


def render_real_photos(transition: Transition, size: int) -> Animation:
    """Return the photos of `transition` within `size` pixels, padded to a common shape."""
    images = transition.load_images(size)
    largest_image_size = max(max(image.size) for image in images)
    size = min(size, max(_MAX_UPSCALED_PHOTO_SIZE, largest_image_size))
    shapes = np.array([size * np.array(image.size) // max(image.size) for image in images])
    width, height = shapes.max(axis=0).clip(min=1).tolist()
    return Animation(
        frames=[_pad_image(image, width, height) for image in images],
        times=transition.times,
        captions=transition.captions,
        rows=transition.used_rows,
        steps=1,
        is_synthesized=False,
        states=transition.keyframe_states,
    )


def render_morph(transition: Transition, size: int) -> Animation:
    """Return a morph through the photos of `transition`, within `size` pixels."""
    # These import torch and OpenCV.
    from gfdl.animation.morphing import FRAMES_PER_PHOTO, generate_morph_frames
    from gfdl.animation.segmentation import segment_images

    source_size = _MORPH_SOURCE_SCALE * size
    images = [shrink_image(image, source_size) for image in transition.load_images(size)]
    size = min(size, max(_MAX_UPSCALED_MORPH_SIZE, *images[0].size))
    segmented = segment_images(images, transition.predictor, first_mask=transition.start_mask)
    frame_arrays = generate_morph_frames(segmented, size)
    frames = [Image.fromarray(pixels) for pixels in frame_arrays]
    keyframe_positions = np.arange(len(frames)) / FRAMES_PER_PHOTO
    times = np.interp(keyframe_positions, range(len(images)), transition.times).tolist()
    nearest_keyframes = [round(position) for position in keyframe_positions]
    return Animation(
        frames=frames,
        times=times,
        captions=[transition.captions[index] for index in nearest_keyframes],
        rows=transition.used_rows,
        steps=FRAMES_PER_PHOTO,
        is_synthesized=True,
        states=[transition.keyframe_states[index] for index in nearest_keyframes],
    )


def _pad_image(image: Image.Image, width: int, height: int) -> Image.Image:
    """Return all of `image`, centered in a black frame of `width` by `height` pixels."""
    scale = min(width / image.width, height / image.height)
    shape = (max(round(scale * image.width), 1), max(round(scale * image.height), 1))
    frame = Image.new("RGB", (width, height))
    frame.paste(image.resize(shape), ((width - shape[0]) // 2, (height - shape[1]) // 2))
    return frame


class RepaintRenderer:
    """Renders the start photo of `transition` by color transfer and feature inversion.

    Frames fit within `size` pixels. If the run has a backbone, each frame's t and state are
    measured from the frame's features.

    Attributes:
        target_times: The target t of each frame of the latest animation, shape (n_frames,).
    """

    def __init__(self, transition: Transition, size: int) -> None:
        from gfdl.animation.color_transfer import ColorTransfer  # These import torch and OpenCV.
        from gfdl.animation.segmentation import segment_images

        self._transition = transition
        self._backbone = BACKBONES.get(transition.predictor.backbone)
        self._start_time = min(transition.times[0], _MAX_START_TIME)
        last_index = len(transition.times) - 1
        keyframe_count = min(last_index, _MAX_REFERENCE_COUNT) + 1
        # Between adjacent states, other specimens' t reflects how they differ more than progress.
        self._uses_endpoints_only = len(transition.states) == 2 and not has_own_series(transition)
        if self._uses_endpoints_only:
            keyframe_count = 2
        keyframe_indices = np.unique(np.linspace(0, last_index, keyframe_count).round().astype(int))
        source_image, *reference_images = transition.load_images(size, keyframe_indices.tolist())
        images = [shrink_image(source_image, size)]
        images += [shrink_image(image, _REFERENCE_SIZE) for image in reference_images]
        self._source, *references = segment_images(
            images, transition.predictor, exact_count=1, first_mask=transition.start_mask
        )
        times = self._compute_keyframe_times()[keyframe_indices]
        self._color_transfer = ColorTransfer(self._source, references, times)

    @property
    def can_invert_features(self) -> bool:
        """Whether there is a backbone, and at least one photo after the start."""
        return self._backbone is not None and bool(self._transition.rows)

    def render_colors(self) -> Animation:
        """Return the animation from color transfer alone."""
        target_times = np.linspace(self._start_time, 1, _COLOR_FRAME_COUNT + 1)[1:]
        frames = [self.render_frame(t, None) for t in target_times]
        return self._build_animation(frames, target_times, frames_per_photo=1)

    def render_drafts(self) -> Iterator[Animation | None]:
        """Yield a draft or None after each optimization step. The last is the final animation."""
        from gfdl.animation.feature_inversion import (
            STEP_COUNT,
            compute_target_times,
            invert_features,
        )

        step_times = compute_target_times(self._start_time)
        frame_steps = np.arange(_STEPS_PER_FRAME - 1, STEP_COUNT, _STEPS_PER_FRAME)
        frame_times = step_times[frame_steps]
        target = self._build_inversion_target()
        perturbations = invert_features(
            self._color_transfer, self._source.pixels, target, self._start_time
        )
        frames = []
        for step, perturbation in enumerate(perturbations):
            if step in frame_steps:
                frames.append(self.render_frame(step_times[step], perturbation))
            if step == STEP_COUNT - 1:
                yield self._build_animation(frames, frame_times, _STEPS_PER_FRAME)
            elif (step + 1) % _STEPS_PER_DRAFT == 0:
                # A draft has every second frame. Pending frames reuse the current perturbation.
                pending_times = frame_times[frame_steps > step]
                pending_frames = [self.render_frame(t, perturbation) for t in pending_times]
                draft_frames = [*frames, *pending_frames][1::2]
                yield self._build_animation(draft_frames, frame_times[1::2], frames_per_photo=1)
            else:
                yield None

    def render_final(self) -> Animation:
        """Return the result of feature inversion if `can_invert_features`, else of color alone."""
        if not self.can_invert_features:
            return self.render_colors()
        drafts = [draft for draft in self.render_drafts() if draft is not None]
        return drafts[-1]

    def render_frame(self, t: float, perturbation: Perturbation | None) -> Image.Image:
        """Return the start photo recolored for time `t`, with `perturbation` applied if given."""
        crop = self._color_transfer.render_crop(t)
        if perturbation is not None:
            crop = perturbation.apply(crop, self._color_transfer.alpha)
        return Image.fromarray(self._color_transfer.paste_crop(crop))

    def _compute_keyframe_times(self) -> np.ndarray:
        """Return the transition's times, made nondecreasing and rescaled to end at 1.

        The last keyframe is a photo of the target state, so it defines the appearance at t = 1.
        """
        times = np.maximum.accumulate(self._transition.times)
        return np.interp(times, times[[0, -1]], [self._start_time, 1])

    def _build_animation(
        self, frames: list[Image.Image], target_times: np.ndarray, frames_per_photo: int
    ) -> Animation:
        """Prepend the source to `frames`, measure each t, and drop frames that are out of order."""
        transition = self._transition
        frames = [Image.fromarray(self._source.pixels), *frames]
        times = target_times = np.array([transition.times[0], *target_times])
        is_retained = np.ones(len(frames), bool)
        predictor = transition.predictor
        if self._backbone is not None:
            features = predictor.embed_images(frames, transition.start_mask)
            times = transition.geodesic.position(predictor.estimator.prepare(features))
            # Of two frames in the wrong order the earlier is dropped, so the last always remains.
            min_later_times = np.minimum.accumulate(times[::-1])[::-1]
            is_retained[1:] = times[1:] <= min_later_times[1:] + _MAX_TIME_REVERSAL
            is_retained[1:-1] &= times[1:-1] >= times[0] - _MAX_TIME_REVERSAL
            states = predictor.estimator.predict(features).tolist()
        else:
            nearest_keyframes = np.abs(times[:, None] - transition.times).argmin(axis=1)
            states = [transition.keyframe_states[index] for index in nearest_keyframes]
        states[0] = transition.keyframe_states[0] or transition.predicted_state
        self.target_times = target_times[is_retained]
        retained_indices = np.flatnonzero(is_retained)
        retained_states = [states[index] for index in retained_indices]
        return Animation(
            frames=[frames[index] for index in retained_indices],
            times=times[is_retained].tolist(),
            captions=retained_states,
            rows=transition.used_rows,
            steps=frames_per_photo,
            is_synthesized=True,
            states=retained_states,
        )

    def _build_inversion_target(self) -> InversionTarget:
        from gfdl.animation.feature_inversion import InversionTarget

        assert self._backbone is not None
        times = self._compute_keyframe_times()
        keyframe_features = self._keyframe_features
        if self._uses_endpoints_only:
            times, keyframe_features = times[[0, -1]], keyframe_features[[0, -1]]

        def interpolate_features(t: float) -> np.ndarray:
            weights = [np.interp(t, times, one_hot) for one_hot in np.eye(len(times))]
            return np.array(weights) @ keyframe_features

        predictor = self._transition.predictor
        return InversionTarget(
            self._backbone,
            predictor.object_model,
            predictor.estimator.whitening_,
            self._transition.geodesic,
            interpolate_features,
            float(self._transition.category_similarities[self._transition.anchor_row]),
        )

    @cached_property
    def _keyframe_features(self) -> np.ndarray:
        """Whitened features of shape (n_keyframes, n_whitened_features).

        Row 0 is the start photo. Each other row is the mean over a keyframe's nearest neighbors
        within its state.
        """
        transition, run = self._transition, self._transition.run
        estimator = run.predictor.estimator
        states = run.photos.table.state.fillna("").to_numpy()
        means = [estimator.prepare([transition.features])[0]]
        for row in transition.rows:
            state_rows = np.flatnonzero(states == states[row])
            distances = np.sum((run.pca_features[state_rows] - run.pca_features[row]) ** 2, axis=1)
            time_distances = np.abs(transition.positions[state_rows] - transition.positions[row])
            distances += _NEIGHBOR_TIME_COST * time_distances
            neighbor_rows = state_rows[np.argsort(distances)[:_NEIGHBOR_COUNT]]
            means.append(estimator.prepare(run.features[neighbor_rows]).mean(axis=0))
        return np.array(means)
