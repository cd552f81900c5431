"""Time from files to features, versus a standard timm pipeline. Both include loading the model."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from unittest.mock import patch

import av
import pandas as pd
import timm
import torch
from timm.data import create_transform
from torch.utils.data import DataLoader
from torch.utils.mkldnn import to_mkldnn
from torchvision.datasets import ImageFolder

from benchmarks.common import (
    TableRow,
    compare_timings,
    embed_as_trained,
    load_embedded,
    measure_seconds,
    print_table,
    use_empty_home,
)
from benchmarks.inputs import write_large_photos, write_long_video, write_random_crops
from gfdl import load_collection, train
from gfdl.features import extractor
from gfdl.features.backbones import BACKBONES
from gfdl.progress import CPU_COUNT
from scripts import browser_driver

EMBED_SCRIPT = "import sys, gfdl; gfdl.embed(gfdl.load_collection(sys.argv[1]))"


@cache
@torch.inference_mode()
def is_onednn_faster() -> bool:
    """Return whether oneDNN runs a linear layer faster than torch's default kernels."""
    layer = torch.nn.Linear(384, 1536)
    tokens = torch.randn(16, 261, 384)
    onednn_seconds = min(repeat(partial(to_mkldnn(layer), tokens), number=3))
    default_seconds = min(repeat(partial(layer, tokens), number=3))
    return onednn_seconds < default_seconds


@torch.inference_mode()
def run_baseline(directory: Path, worker_count: int) -> None:
    """Embed `directory` in float32 with timm and a DataLoader of `worker_count` workers.

    Linear layers use oneDNN if it is faster.
    """
    device, _ = extractor.select_device()
    model = timm.create_model(BACKBONES["dinov2"].weights, pretrained=True, img_size=224)
    dataset = ImageFolder(directory, create_transform(224, crop_pct=1, interpolation="bicubic"))
    model.eval().to(device)
    if device == "cpu" and is_onednn_faster():
        for name, layer in list(model.named_modules()):
            if isinstance(layer, torch.nn.Linear):
                model.set_submodule(name, to_mkldnn(layer))
    for batch, _ in DataLoader(dataset, batch_size=16, num_workers=worker_count):
        model(batch.to(device)).cpu()


def measure_gfdl(input_path: Path) -> tuple[float, float]:
    """Return the seconds to load and embed `input_path`, with a cold and with a warm cache."""

    def embed_input() -> None:
        embed_as_trained(load_collection(input_path))

    extractor._loaded.cache_clear()
    with use_empty_home():
        cold_seconds = measure_seconds(embed_input)
        warm_seconds = measure_seconds(embed_input)
    return cold_seconds, warm_seconds


def compare_embedding(label: str, directory: Path) -> dict[str, TableRow]:
    """Time both pipelines on `directory`. The keys of the returned rows start with `label`."""
    seconds_by_worker_count = {
        worker_count: measure_seconds(partial(run_baseline, directory, worker_count))
        for worker_count in (0, CPU_COUNT)
    }
    best_worker_count = min(seconds_by_worker_count, key=seconds_by_worker_count.__getitem__)
    baseline_seconds = seconds_by_worker_count[best_worker_count]
    baseline_name = f"the usual recipe, `num_workers={best_worker_count}`"
    cold_seconds, warm_seconds = measure_gfdl(directory)
    rows = {label: compare_timings(baseline_name, cold_seconds, baseline_seconds)}

    _, precision = extractor.select_device()
    if precision in (torch.bfloat16, torch.float16):
        with patch.object(extractor, "select_device", extractor.select_cpu_fallback):
            fallback_seconds, _ = measure_gfdl(directory)
        fallback_row = compare_timings(baseline_name, fallback_seconds, baseline_seconds)
        rows[f"{label}, without bfloat16"] = fallback_row
    rows[f"{label}, reopened"] = compare_timings("our first run", warm_seconds, cold_seconds)
    return rows


def compare_video_embedding(work_directory: Path) -> TableRow:
    """Time both pipelines on a video written to `work_directory`.

    The baseline decodes every frame, and embeds the same 300.
    """
    video_path = write_long_video(work_directory / "long.mp4")
    frame_directory = work_directory / "frames" / "all"
    frame_directory.mkdir(parents=True)

    def extract_frames() -> None:
        with av.open(video_path) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for index, frame in enumerate(container.decode(video=0)):
                if index % 12 == 0:
                    frame.to_image().save(frame_directory / f"{index}.bmp")

    baseline_seconds = measure_seconds(extract_frames)
    baseline_seconds += measure_seconds(partial(run_baseline, frame_directory.parent, 0))
    gfdl_seconds, _ = measure_gfdl(video_path)
    return compare_timings("PyAV, then the usual recipe", gfdl_seconds, baseline_seconds)


def measure_command(*command: str | Path) -> float:
    """Return the seconds that `command` takes as a subprocess, with an empty cache."""
    with use_empty_home():
        return measure_seconds(partial(subprocess.run, command, check=True, capture_output=True))


def compare_prediction(work_directory: Path) -> TableRow:
    """Time `gfdl predict` versus embedding alone, on 1,000 crops written to `work_directory`."""
    photo_directory = write_random_crops(work_directory / "new", 1000)
    model_path = work_directory / "model.gfdl"
    photos, _ = load_embedded("cooking")
    train(photos).save(model_path)
    predict_seconds = measure_command(browser_driver.GFDL, "predict", model_path, photo_directory)
    embed_seconds = measure_command(sys.executable, "-c", EMBED_SCRIPT, photo_directory)
    return compare_timings("reading them alone", predict_seconds, embed_seconds)


def main() -> None:
    """Print the durations for small photos, large photos, a video and `gfdl predict`."""
    kernel_name = "oneDNN" if is_onednn_faster() else "torch's default kernels"
    print("The usual recipe runs on", kernel_name)
    with TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        small_photo_directory = write_random_crops(work_directory / "small", 500)
        rows = compare_embedding("500 small photos", small_photo_directory)
        large_photo_directory = write_large_photos(work_directory / "large", 100)
        rows |= compare_embedding("100 photos of 12 MP", large_photo_directory)
        rows["A 2-minute 1080p video"] = compare_video_embedding(work_directory)
        rows["`gfdl predict`, 1,000 photos"] = compare_prediction(work_directory)
    print_table("Folder to features", pd.DataFrame(rows).T, digits=2)


if __name__ == "__main__":
    main()
