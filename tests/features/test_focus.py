"""Finding the object of a collection, and the features that are pooled over it."""

import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image

from gfdl import GFDL, UserError, load_collection
from gfdl.features import extractor, focus
from gfdl.features.backbones import BACKBONES
from gfdl.features.embedding import embed_collection, embed_images
from gfdl.features.object_model import ObjectPoint
from gfdl.features.object_scores import estimate_masks, score_patches
from tests.factories import encode_image, write_directory

BACKBONE = BACKBONES["dinov2"]


def write_series(directory, frames):
    """Write `frames` as daily photos, and return their collection."""
    files = {
        f"frame_2026-03-{day:02}.png": encode_image(frame, "PNG")
        for day, frame in enumerate(frames, 1)
    }
    return load_collection(write_directory(directory, files))


def load_banana(data, index):
    """Return a 168 px photo of `bananas`, whose background is pure white, and its alpha."""
    image = Image.open(sorted((data / "bananas").glob("*.jpg"))[index]).resize((168, 168))
    return image, Image.fromarray(np.asarray(image).min(axis=2) < 200)


def load_scene(data):
    return Image.open(min((data / "phenocam").glob("*.jpg"))).resize((168, 168))


def compute_iou(first, second):
    return np.sum(first & second) / np.sum(first | second)


@pytest.fixture(scope="module")
def banana_model(data, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GFDL_HOME", str(tmp_path_factory.mktemp("home")))
        return focus.resolve_focus(load_collection(data / "bananas"), "dinov2").object_model


def test_model_finds_its_object_in_clutter_at_both_resolutions(data, banana_model):
    banana, alpha = load_banana(data, 4)
    images = [Image.composite(banana, load_scene(data), alpha)]
    assert score_patches(images, BACKBONE, banana_model).shape == (1, 24, 24)
    for size in (168, 336):
        (mask,) = estimate_masks(images, BACKBONE, banana_model, size)
        assert compute_iou(mask, np.asarray(alpha)) > 0.6


def test_ripening_moves_object_features_more_than_a_new_background(data, banana_model):
    banana, alpha = load_banana(data, 0)
    images = [banana, Image.composite(banana, load_scene(data), alpha), load_banana(data, 12)[0]]

    def compute_distance_ratio(object_model):
        original, moved, ripened = embed_images(images, BACKBONE, object_model)
        return np.linalg.norm(moved - original) / np.linalg.norm(ripened - original)

    assert compute_distance_ratio(banana_model) < 0.7
    assert compute_distance_ratio(None) > 1


def test_size_alone_separates_states(data, banana_model):
    images, states = [], []
    for index in range(5, 165, 27):
        for side in (90, 160):
            image = Image.new("RGB", (168, 168), "white")
            image.paste(load_banana(data, index)[0].resize((side, side)), ((168 - side) // 2,) * 2)
            images.append(image)
            states.append(side)
    features = embed_images(images, BACKBONE, banana_model)
    assert GFDL().fit(features[:8], states[:8]).predict(features[8:]).tolist() == states[8:]


def test_differentiable_features_match_inference_and_have_gradients(data, banana_model):
    banana, _ = load_banana(data, 4)
    batch = torch.tensor(np.asarray(banana) / np.float32(255)).permute(2, 0, 1)[None]
    batch.requires_grad_()
    features = extractor.load_extractor(BACKBONE).extract_differentiable(batch, banana_model)
    expected = embed_images([banana], BACKBONE, banana_model)
    assert np.linalg.norm(features.detach().numpy() - expected) < 0.05 * np.linalg.norm(expected)
    features[0, ::3].sum().backward()
    assert batch.grad.isfinite().all()
    assert batch.grad.any()


def test_mask_selects_one_of_two_objects(data, banana_model):
    green, brown = (load_banana(data, index)[0] for index in (0, 19))
    pair = Image.new("RGB", (168, 336))
    pair.paste(green)
    pair.paste(brown, (0, 168))
    mask = np.asarray(pair).min(axis=2) < 200
    mask[168:] = False
    selected = embed_images([pair], BACKBONE, banana_model, mask)
    distances = np.linalg.norm(
        embed_images([green, brown], BACKBONE, banana_model) - selected, axis=1
    )
    assert distances[0] < 0.7 * distances[1]


@pytest.mark.parametrize("name", ["architecture", "phenocam"])
def test_auto_keeps_the_whole_photo_for_scenes(data, name):
    result = focus.resolve_focus(load_collection(data / name), "dinov2")
    assert result.object_model is None
    assert not result.is_static


def test_object_of_a_series_is_what_changes(data, monkeypatch):
    photos = load_collection(data / "tray" / "img")
    result = focus.resolve_focus(photos, "dinov2")
    (mask,) = estimate_masks([photos.image(40)], BACKBONE, result.object_model)
    expected = np.asarray(Image.open(sorted((data / "tray" / "mask").iterdir())[40]).convert("L"))
    assert compute_iou(mask, expected > 0) > 0.6
    assert not result.is_static

    expected_features = embed_images(
        [photos.image(0, BACKBONE.size)], BACKBONE, result.object_model
    )
    monkeypatch.delattr(extractor, "load_extractor")
    features = embed_collection(photos.take([0]), "dinov2", object_model=result.object_model)
    assert np.linalg.norm(features - expected_features) < 0.02 * np.linalg.norm(features)
    monkeypatch.delattr(focus, "_learn_focus")
    assert focus.resolve_focus(photos, "dinov2").object_model.digest == result.object_model.digest


def test_point_selects_the_object(data, tmp_path):
    for path in sorted((data / "tray" / "img").iterdir())[::9]:
        shutil.copy(path, tmp_path)
    photos = load_collection(tmp_path)
    point = ObjectPoint(photos.ids[0], x=0.1, y=0.28)  # On the color card.
    object_model = focus.resolve_focus(photos, "dinov2", point=point).object_model
    (scores,) = score_patches([photos.image(5)], BACKBONE, object_model, 168)
    assert scores[2:5, :2].mean() > 0.5
    assert scores[:, 3:].mean() < 0.1


@pytest.fixture
def without_fitting(monkeypatch):
    monkeypatch.setattr("gfdl.features.object_learning.fit_object_model", lambda *_: None)
    monkeypatch.setattr("gfdl.features.object_learning.pool_sample", lambda *_: None)


def test_series_of_a_color_card_is_static(data, tmp_path, without_fitting):
    paths = sorted((data / "tray" / "img").iterdir())[::6]
    frames = [Image.open(path).crop((15, 85, 150, 275)) for path in paths]
    assert focus.resolve_focus(write_series(tmp_path, frames), "dinov2").is_static


@pytest.mark.parametrize("is_ripening", [False, True])
def test_changing_background_is_static_unless_the_object_changes(
    data, tmp_path, without_fitting, is_ripening
):
    banana, alpha = load_banana(data, 4)
    frames = []
    for step in range(6):
        browned = Image.blend(banana, Image.new("RGB", (168, 168), "#402010"), 0.05 * step)
        background = Image.new("RGB", (168, 168), (220 - 30 * step, 220 - 20 * step, 220))
        frames.append(Image.composite(browned if is_ripening else banana, background, alpha))
    assert focus.resolve_focus(write_series(tmp_path, frames), "dinov2").is_static != is_ripening


def test_cache_never_mixes_precisions(tmp_path, monkeypatch):
    photos = load_collection(write_directory(tmp_path, ["a/1.jpg", "a/2.jpg"]))
    monkeypatch.setattr(extractor, "select_device", lambda: ("cpu", torch.float16))
    monkeypatch.setattr(extractor, "load_extractor", lambda _: make_constant_extractor(16))
    embed_collection(photos.take([0]), "dinov2")
    monkeypatch.setattr(extractor, "select_device", lambda: ("cpu", torch.float32))
    monkeypatch.setattr(extractor, "load_extractor", lambda _: make_constant_extractor(32))
    assert_allclose(embed_collection(photos, "dinov2"), [[32], [32]])


def make_constant_extractor(value):
    def extract_features(images):
        return np.array([[value] for _ in images])

    extract_features.batch_size = 1
    return extract_features


@pytest.mark.parametrize(
    ("backbone", "focus_name", "x", "error", "message"),
    [
        ("dinov2", "all", None, ValueError, "focus must be one of .*; got 'all'"),
        ("resnet18", "object", None, UserError, "needs a DINOv2 backbone"),
        ("dinov2", "photo", 0.5, UserError, "object_point needs focus"),
        ("dinov2", "auto", 12, UserError, "from 0 to 1; got 12"),
    ],
)
def test_invalid_focus_is_refused(tmp_path, backbone, focus_name, x, error, message):
    photos = load_collection(write_directory(tmp_path, ["a/1.jpg"]))
    point = ObjectPoint(photos.ids[0], x, 0.5) if x else None
    with pytest.raises(error, match=message):
        focus.resolve_focus(photos, backbone, focus_name, point)
