"""Masks with and without SAM, the user's edits of them, and the download of SAM."""

import threading
from copy import replace

import numpy as np
import pytest
from PIL import Image

import gfdl
from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.segmentation import compute_pixel_mask, resize_field
from gfdl.animation.transition import Transition
from gfdl.api import TrainedRun
from gfdl.features import weights
from gfdl.workspace.repository import open_sample
from tests.factories import make_cluttered_scene


@pytest.fixture(scope="module")
def results():
    return open_sample().snapshot.results


@pytest.fixture
def unavailable_segmenter(monkeypatch):
    """Make SAM's weights absent, and its server silent. Yields the list of download attempts."""
    attempts = []
    release_event = threading.Event()
    find_cached = weights.PretrainedWeights.find_cached

    def find_cached_backbone(self):
        return None if self.title == weights.SEGMENTER_WEIGHTS.title else find_cached(self)

    def hang_download(repository_id, *arguments, **options):
        attempts.append(repository_id)
        release_event.wait()

    short_timeout_weights = replace(weights.SEGMENTER_WEIGHTS, start_timeout_seconds=0.1)
    monkeypatch.setattr(weights, "SEGMENTER_WEIGHTS", short_timeout_weights)
    monkeypatch.setattr(weights, "_has_segmenter_download_failed", False)
    monkeypatch.setattr(weights.PretrainedWeights, "find_cached", find_cached_backbone)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", hang_download)
    yield attempts
    release_event.set()


def compute_iou(mask, true_mask):
    mask = resize_field(mask.astype(np.float32), true_mask.shape) > 0.5
    return np.sum(mask & true_mask) / np.sum(mask | true_mask)


def find_center(mask):
    """Return the centroid (x, y) of `mask`, as fractions of its sides."""
    y, x = np.argwhere(mask).mean(axis=0) / mask.shape
    return x, y


def test_segment_finds_each_fruit_in_clutter(results):
    image, (left_mask, right_mask) = make_cluttered_scene()
    true_mask = left_mask | right_mask
    mask = TrainedRun(results).segment(image)
    assert (mask.dtype, mask.shape) == (bool, true_mask.shape)
    assert compute_iou(mask, true_mask) > 0.93


def test_clicks_remove_add_and_pick_a_fruit_and_the_state_follows(results):
    image, (unripe_mask, overripe_mask) = make_cluttered_scene()
    predictor = results.predictor
    photo = ExternalPhoto.from_image("two.jpg", image, predictor, 512)

    removed = photo.edit_mask(predictor, find_center(overripe_mask))
    assert compute_iou(removed.mask, unripe_mask) > 0.9
    assert removed.predict_state(predictor) == "unripe"
    with pytest.raises(gfdl.UserError, match="nothing in the outline"):
        removed.edit_mask(predictor, find_center(unripe_mask))

    added = removed.edit_mask(predictor, find_center(overripe_mask))
    assert compute_iou(added.mask, unripe_mask | overripe_mask) > 0.9
    picked = added.edit_mask(predictor, find_center(overripe_mask), is_exclusive=True)
    assert compute_iou(picked.mask, overripe_mask) > 0.9
    assert picked.predict_state(predictor) != "unripe"
    assert picked.previous is added
    assert Transition(results, "rotten", "unripe", picked).start_mask is picked.mask


def test_rough_masks_and_clicks_work_after_one_failed_download(results, unavailable_segmenter):
    image, (left_mask, right_mask) = make_cluttered_scene()
    run = TrainedRun(results)
    assert compute_iou(run.segment(image), left_mask | right_mask) > 0.7
    assert run.segment(0).shape == run.photos.image(0).size[::-1]
    assert unavailable_segmenter == ["facebook/sam2.1-hiera-tiny"]

    photo = ExternalPhoto.from_image("two.jpg", image, results.predictor, 512)
    picked = photo.edit_mask(results.predictor, find_center(left_mask), is_exclusive=True)
    assert compute_iou(picked.mask, left_mask) > 0.7


def test_an_empty_background_has_no_object(results, unavailable_segmenter):
    assert not compute_pixel_mask(Image.new("RGB", (90, 60), "gray"), results.predictor).any()
