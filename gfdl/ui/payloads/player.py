"""Payloads for the player: a transition, its rendered frames, or one object's series."""

import json
from base64 import b64encode

import numpy as np
from PIL import Image

from gfdl.animation.encoding import SECONDS_PER_PHOTO, Animation
from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.heatmaps import render_heatmaps
from gfdl.animation.rendering import render_animation
from gfdl.animation.transition import Transition, get_transition
from gfdl.io.images import encode_jpeg, shrink_image
from gfdl.paths import get_bundled_path
from gfdl.runs.results import RunResults
from gfdl.ui.payloads.common import Payload, describe_photos, round_to_list

IMAGE_SIZES = {"small": 192, "large": 900}  # In pixels.
ANIMATION_SIZES = {"real": 640, "morph": 512, "repaint": 1024}  # In pixels, by view.
CHARTS = ("photos", "states", "map")
SHOWPIECE_FILE_NAME = "showpiece.json"
_MAX_CHART_POINTS = 1200


def render_view(transition: Transition, view: str) -> Animation:
    """Return the animation of `transition` in `view`, at the player's size for that view."""
    return render_animation(transition, view, ANIMATION_SIZES[view])


def render_heatmap_view(transition: Transition, view: str) -> Animation:
    """Return the keyframes of `view` of `transition`, each with a heatmap of local progress."""
    animation = render_view(transition, view)
    keyframes = animation.frames[:: animation.steps]
    keyframe_times = animation.times[:: animation.steps]
    images = [shrink_image(frame, ANIMATION_SIZES["morph"]) for frame in keyframes]
    heatmaps = render_heatmaps(transition.run, transition.states, images, transition.used_rows)
    states = animation.states[:: animation.steps]
    return animation._replace(frames=heatmaps, times=keyframe_times, states=states, steps=1)


def build_frames_payload(animation: Animation | None) -> Payload:
    """Return the frames of `animation`. With None it is empty, and the player fetches photos."""
    if animation is None:
        return {}
    animation_payload = {
        "steps": animation.steps,
        "times": round_to_list(animation.times),
        "states": list(animation.states),
        "isSynthesized": animation.is_synthesized,
        "frameUrls": [encode_data_url(frame) for frame in animation.frames],
    }
    return {"animation": animation_payload}


def describe_external_photo(
    photo: ExternalPhoto, row: int, size: int = IMAGE_SIZES["small"]
) -> Payload:
    """Return `photo` as `describe_photos` would at `row`, with its image inlined at `size`."""
    return {
        "row": row,
        "src": encode_data_url(photo.image, size),
        "state": "",
        "object": photo.name,
    }


def describe_external_photos(photos: list[ExternalPhoto]) -> list[Payload]:
    """Return the picker entry of each of `photos`, at the rows -1, -2 and so on."""
    return [describe_external_photo(photo, -number) for number, photo in enumerate(photos, 1)]


def encode_data_url(image: Image.Image, size: int = IMAGE_SIZES["large"], quality: int = 90) -> str:
    """Return `image` as a JPEG data URL of `quality`, within `size` pixels."""
    jpeg = encode_jpeg(image, size, quality)
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def build_player_payload(transition: Transition, charts: tuple[str, ...]) -> Payload:
    """Return the real photos of `transition`, and the data of `charts`, a subset of `CHARTS`."""
    results = transition.results
    if isinstance(transition.start, ExternalPhoto):
        start_photo = describe_external_photo(transition.start, -1, IMAGE_SIZES["large"])
    else:
        (start_photo,) = describe_photos(results.photos, [transition.start])
    photos = [start_photo, *describe_photos(results.photos, transition.rows)]
    rows = [transition.anchor_row, *transition.rows]
    payload = _build_base_payload(results, photos, rows, transition.times, transition.positions)
    payload |= {"charts": charts, "route": transition.states, "gaps": transition.gaps}
    if "states" in charts:
        class_indices = results.predictor.encode_states(results.predictor.states)
        payload["overlaps"] = transition.overlaps[class_indices].round(4).tolist()
    return payload


def build_series_payload(results: RunResults, rows: list[int], captions: list[str]) -> Payload:
    """Return the `rows` of `results.photos` as a sequence of frames, with their `captions`."""
    positions = results.run.sequence_positions
    photos = [
        photo | {"caption": caption}
        for photo, caption in zip(describe_photos(results.photos, rows), captions, strict=True)
    ]
    payload = _build_base_payload(results, photos, rows, positions[rows].tolist(), positions)
    return payload | {
        "charts": ["map"],
        "route": results.predictor.state_sequence,
        "secondsPerStep": SECONDS_PER_PHOTO / 2,
    }


def load_showpiece_payload(results: RunResults) -> Payload:
    """Return the player payload for the sample's `results`, with its prerendered animation."""
    showpiece = json.loads(get_bundled_path("assets", SHOWPIECE_FILE_NAME).read_bytes())
    transition = get_transition(results, *results.predictor.end_states, showpiece["start"])
    return build_player_payload(transition, ("photos",)) | {"animation": showpiece["animation"]}


def _build_base_payload(
    results: RunResults,
    photos: list[Payload],
    rows: list[int],
    times: list[float],
    positions: np.ndarray,
) -> Payload:
    """Return frames of `photos` at `times` and at the map points of `rows`.

    `positions` has shape (n_photos,), and is subsampled for the charts.
    """
    map_coordinates = results.maps.coordinates.gfdl
    frame_coordinates = round_to_list(map_coordinates[rows])
    stride = 1 + len(positions) // _MAX_CHART_POINTS
    return {
        "states": results.predictor.states,
        "secondsPerStep": SECONDS_PER_PHOTO,
        "frames": [
            photo | {"t": t, "coordinates": coordinates}
            for photo, t, coordinates in zip(photos, times, frame_coordinates, strict=True)
        ],
        "points": {
            "states": results.photos.table.state[::stride].fillna("").tolist(),
            "times": round_to_list(positions[::stride]),
            "coordinates": round_to_list(map_coordinates[::stride]),
        },
    }
