"""The parts of the object model that need no backbone."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from gfdl.features import augmentation, color, object_discovery, object_pooling
from gfdl.features.object_discovery import SeriesChange
from gfdl.features.object_model import ObjectModel, normalize_scores, normalize_vectors

TABLE, DISH, SPROUT, FRUIT, ROTTEN_FRUIT, MOLD = range(6)


def make_tokens(layout, seed=0):
    """Return unit tokens near one axis for each material in the integer array `layout`."""
    noise = 0.02 * np.random.default_rng(seed).normal(size=(*layout.shape, 16))
    return normalize_vectors(np.eye(16)[layout] + noise).astype(np.float32)


def make_layout(material, inner_material=None):
    layout = np.full((12, 12), TABLE)
    layout[3:9, 3:9] = material
    if inner_material is not None:
        layout[5:7, 4:7] = inner_material
    return layout


def fit_detector():
    layouts = np.stack([make_layout(FRUIT)] * 4)
    return ObjectModel.fit(make_tokens(layouts).reshape(-1, 16), (layouts == FRUIT).ravel() * 1.0)


def test_detector_scores_an_unseen_material_as_background():
    scores = fit_detector().score_tokens(make_tokens(np.array([FRUIT, TABLE, DISH]), seed=1))
    assert_allclose(scores, [1, 0, 0], atol=0.05)


def test_normalization_raises_a_weak_object_but_not_an_empty_image():
    scores = np.stack([0.3 * (make_layout(FRUIT) == FRUIT), np.full((12, 12), 0.05)])
    assert_array_equal(normalize_scores(scores) > 0.5, scores == 0.3)


def test_nuisance_projection_shrinks_only_the_observed_directions():
    differences = np.random.default_rng(0).normal(size=(4, 10)) * (np.arange(10) < 2)
    factors = fit_detector().fit_nuisance(differences).nuisance_factors
    gains = 1 - (factors.T @ factors).diagonal()
    assert gains[:2].max() < 0.6
    assert_allclose(gains[2:], 1, atol=1e-6)


def test_arrays_round_trip_and_determine_the_digest():
    model = fit_detector()
    assert ObjectModel.from_arrays(model.to_arrays()).digest == model.digest
    assert model.fit_nuisance(np.eye(3)).digest != model.digest
    assert ObjectModel.from_arrays({"features": np.eye(3)}) is None


def test_change_selects_the_sprout_and_not_its_dish_in_either_direction():
    layouts = np.stack([make_layout(DISH), make_layout(DISH, SPROUT)])
    tokens = make_tokens(layouts)
    for frames in (tokens, tokens[::-1]):
        change = SeriesChange.measure([frames])
        assert change.is_local
        assert not change.is_of_salient_object()
        scores = object_discovery.score_by_prototype(tokens, change.compute_prototype())
        assert_array_equal(scores > 0.5, layouts == SPROUT)


def test_change_of_a_whole_fruit_belongs_to_the_fruit_and_not_to_its_mold():
    tokens = make_tokens(np.stack([make_layout(FRUIT), make_layout(ROTTEN_FRUIT, MOLD)]))
    assert SeriesChange.measure([tokens]).is_of_salient_object()


def test_intrusion_at_the_border_is_not_a_significant_change():
    layouts = np.stack([make_layout(DISH)] * 2)
    layouts[1, 2:8, 0] = SPROUT
    assert not SeriesChange.measure([make_tokens(layouts)]).is_significant


def test_lab_conversion_matches_published_values():
    white_and_red = torch.tensor([[1.0, 1, 1], [1, 0, 0]])[..., None, None]
    actual = color.convert_to_lab(white_and_red).squeeze()
    assert_allclose(actual, [[100, 0, 0], [53.24, 80.09, 67.2]], atol=0.1)


def test_refined_mask_follows_a_line_thinner_than_a_patch():
    images = torch.full((1, 3, 168, 168), 0.3)
    images[0, 1, 28:140, 75:79] = 0.8
    patch_scores = torch.zeros(1, 12, 12)
    patch_scores[0, 2:10, 5] = 1
    mask = object_pooling.refine_masks(images, patch_scores)[0] > 0.5
    assert_array_equal(mask, images[0, 1] > 0.5)


def test_background_statistics_ignore_the_object_and_skip_covered_corners():
    images = torch.rand(1, 3, 168, 168, generator=torch.Generator().manual_seed(0))
    images = images.repeat(2, 1, 1, 1)
    images[1, :, :140, :140] = 0
    patch_scores = torch.zeros(2, 12, 12)
    patch_scores[1, :10, :10] = 1
    statistics = object_pooling.describe_background(images, patch_scores).view(2, 4, 5)
    assert statistics[1, 0].isnan().all()
    assert_array_equal(statistics[1, 1:], statistics[0, 1:])


@pytest.mark.parametrize("seed", range(3))
def test_moved_mask_stays_on_the_moved_object(seed):
    mask = np.zeros((168, 168), np.float32)
    mask[40:90, 70:100] = 1
    pixels = np.where(mask[..., None], [200, 30, 90], 255).astype(np.uint8)
    image, moved_mask = augmentation.move_object(pixels, mask, np.random.default_rng(seed))
    assert np.abs(moved_mask - mask).mean() > 0.01
    assert_array_equal(np.median(np.asarray(image)[moved_mask == 1], axis=0), [200, 30, 90])
