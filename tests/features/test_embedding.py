import threading

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.preprocessing import normalize

from gfdl import UserError, embed, load_collection
from gfdl.features import extractor, quantization
from gfdl.features.backbones import BACKBONES, get_feature_key
from gfdl.features.embedding import embed_collection, embed_images
from gfdl.features.weights import PretrainedWeights
from gfdl.workspace import repository
from tests.factories import make_sample_files, write_directory, write_zip


def compute_row_cosines(first, second):
    return np.sum(normalize(first) * normalize(second), axis=1)


def create_cpu_extractor(precision):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extractor, "select_device", lambda: ("cpu", precision))
        return extractor.FeatureExtractor(BACKBONES["dinov2"])


def test_features_are_cached_by_content_and_by_backbone(tmp_path, monkeypatch):
    files = make_sample_files({"unripe": 5, "rotten": 5})
    photos = load_collection(write_directory(tmp_path / "first", files))
    features = embed(photos)
    assert features.shape == (10, 2304)
    assert embed(photos, "resnet18").shape == (10, 512)

    monkeypatch.delattr(extractor, "load_extractor")
    renamed_files = {f"z/{9 - row}.jpg": files[path] for row, path in enumerate(photos.table.path)}
    renamed_photos = load_collection(write_zip(tmp_path / "z", renamed_files))
    assert_array_equal(embed(renamed_photos), features[::-1])


def test_feature_keys_match_those_stored_on_disk():
    assert {name: get_feature_key(name) for name in [*BACKBONES, "own"]} == {
        "dinov2": "vit_small_patch14_reg4_dinov2.lvd142m/168/tokens/srgb/whole(4, 6, 8)",
        "dinov2-base": "vit_base_patch14_reg4_dinov2.lvd142m/168/tokens/srgb/whole(5, 7, 9)",
        "resnet18": "resnet18.a1_in1k/224/mean/srgb/whole()",
        "dinov2-centre": "vit_small_patch14_reg4_dinov2.lvd142m/224/tokens/srgb",
        "resnet18-centre": "resnet18.a1_in1k/224/mean/srgb",
        "own": "own",
    }


@pytest.mark.parametrize("backbone", ["dinov2-centre", "resnet18-centre", "unknown"])
def test_embed_rejects_backbones_that_are_not_selectable(backbone, tmp_path):
    photos = load_collection(write_directory(tmp_path, ["a/1.jpg"]))
    with pytest.raises(ValueError, match=f"backbone must be one of .*; got '{backbone}'"):
        embed(photos, backbone)


def test_embed_collection_accepts_a_center_crop_backbone(tmp_path):
    photos = load_collection(write_directory(tmp_path, ["a/1.jpg"]))
    assert embed_collection(photos, "resnet18-centre").shape == (1, 512)


@pytest.mark.parametrize("backbone", ["dinov2", "resnet18"])
def test_features_depend_on_the_edges_of_a_wide_image(backbone):
    photos = repository.open_sample().snapshot.photos
    images = []
    for state in ("unripe", "unripe", "sliced"):
        image = Image.new("RGB", (1000, 300), "white")
        image.paste(photos.image(photos.get_state_rows(state)[0]).resize((300, 300)))
        images.append(image)
    reference, identical, different = embed_images(images, BACKBONES[backbone])
    assert np.linalg.norm(reference - different) > 1 + np.linalg.norm(reference - identical)


def test_interrupted_embedding_resumes_from_cached_batches(tmp_path):
    photos = load_collection(write_directory(tmp_path, make_sample_files({"ripe": 70})))
    totals = []

    def cancel_after_first_batch(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embed(photos, "resnet18", progress=cancel_after_first_batch)
    embed(photos, "resnet18", progress=lambda stage, done, total: totals.append(total))
    assert totals[-1] < 70


def test_stored_sample_features_match_float32_extraction():
    float_extractor = create_cpu_extractor(torch.float32)
    sample = repository.open_sample().snapshot
    rows = range(0, 400, 50)
    stored = sample.results.run.features
    with extractor.use_worker_threads():
        images = [sample.photos.image(row) for row in rows]
        if object_model := sample.results.predictor.object_model:
            actual, _ = float_extractor.extract_object_features(images, object_model)
        else:
            actual = float_extractor(images)
    center = stored.mean(axis=0)  # Without centering, any two photos have a cosine near 1.
    assert compute_row_cosines(actual - center, stored[rows] - center).min() > 0.995


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_half_precision_features_match_float32(precision):
    images = [repository.open_sample().snapshot.photos.image(7)]
    with extractor.use_worker_threads():
        actual = create_cpu_extractor(precision)(images)
        expected = create_cpu_extractor(torch.float32)(images)
    assert compute_row_cosines(actual, expected) > 0.999


@pytest.mark.skipif(not quantization.is_available(), reason="The CPU has no VNNI instructions.")
def test_int8_features_match_float32_and_are_independent_of_the_batch(data):
    photos = load_collection(data / "avocado")
    images = [photos.image(row) for row in range(0, len(photos.table), 80)]
    float_extractor = create_cpu_extractor(torch.float32)
    int8_extractor = create_cpu_extractor(torch.int8)
    with extractor.use_worker_threads():
        expected = float_extractor(images)
        batched = int8_extractor(images)
        unbatched = int8_extractor(images[:1])
    center = expected.mean(axis=0)
    assert 0.99 < compute_row_cosines(batched - center, expected - center).mean() < 1 - 1e-5
    assert compute_row_cosines(unbatched - center, batched[:1] - center) > 0.99


def test_failed_weight_download_raises_user_error_without_retrying(monkeypatch, tmp_path):
    calls = []

    def fail_download(*arguments, **_):
        calls.append(arguments)
        raise OSError("No route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail_download)
    monkeypatch.setattr(PretrainedWeights, "find_cached", lambda _: None)
    with pytest.raises(UserError, match="Connect to the internet"):
        embed(load_collection(write_directory(tmp_path, ["a/1.jpg"])))
    assert len(calls) == 1


def test_weight_download_reports_its_size_and_stops_on_cancellation(monkeypatch):
    stopped_event = threading.Event()
    stages = []

    def download_until_interrupted(*_, tqdm_class):
        progress_bar = tqdm_class(total=90 * 10**6, disable=True)
        with pytest.raises(InterruptedError):
            while True:
                progress_bar.update(1000)
        stopped_event.set()

    def cancel_download(stage, done, total):
        stages.append(stage)
        if done:
            raise KeyboardInterrupt

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_until_interrupted)
    monkeypatch.setattr(PretrainedWeights, "find_cached", lambda _: None)
    with pytest.raises(KeyboardInterrupt):
        BACKBONES["dinov2"].fetch_weights(cancel_download)
    assert stopped_event.wait(timeout=30)
    assert stages[-1].endswith("90 MB")


def test_corrupt_weights_are_deleted_and_fetched_again(monkeypatch, tmp_path):
    corrupt_path = tmp_path / "model.safetensors"
    corrupt_path.write_bytes(b"\xff" * 64)
    monkeypatch.setattr(
        PretrainedWeights, "find_cached", lambda _: corrupt_path.exists() and str(corrupt_path)
    )
    assert extractor.FeatureExtractor(BACKBONES["resnet18"]).batch_size
    assert not corrupt_path.exists()
