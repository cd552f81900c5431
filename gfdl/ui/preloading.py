"""Loads feature extractors and SAM in the background, ahead of the first synthesized view."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from threading import Timer

from gfdl.errors import UserError
from gfdl.features.backbones import BACKBONES, PATCH_BACKBONE
from gfdl.features.weights import SEGMENTER_WEIGHTS

_DELAY_SECONDS = 2  # Lets the calling page render first.


@cache
def preload_backbone(backbone_name: str) -> None:
    """Load the extractors for `backbone_name` once, if their weights are already downloaded."""
    timer = Timer(_DELAY_SECONDS, _load_extractors, [backbone_name])
    timer.daemon = True
    timer.start()


def _load_extractors(backbone_name: str) -> None:
    if backbone_name not in BACKBONES:
        return
    backbones = [PATCH_BACKBONE, BACKBONES[backbone_name]]
    if not all(backbone.find_cached_weights() for backbone in backbones):
        return
    import_module("gfdl.animation.feature_inversion")
    from gfdl.features.extractor import load_extractor

    with suppress(UserError):
        for backbone in backbones:
            load_extractor(backbone)
        if SEGMENTER_WEIGHTS.find_cached():
            import_module("gfdl.features.segmenter").load_segmenter_model()
