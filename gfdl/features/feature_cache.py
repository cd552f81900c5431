"""The keys and cache entries of features. Cache keys include the numeric precision."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from gfdl.features.backbones import get_feature_key
from gfdl.features.object_model import POOLING_VERSION, ObjectModel
from gfdl.io.cache import Cache, open_cache

_CACHE_DTYPE = "<f4"  # Little-endian float32.
_PRECISION_KIND = "precision"
_PRECISION_KEY = "last"


def get_recipe_key(backbone: str, object_model: ObjectModel | None = None) -> str:
    """Return the key of features from `backbone`, a name, pooled with `object_model` if any."""
    key = get_feature_key(backbone)
    return f"{key}/object{POOLING_VERSION}/{object_model.digest}" if object_model else key


def get_cache_kind(backbone: str, precision: str, object_model: ObjectModel | None = None) -> str:
    """Return the cache kind of those features at `precision`, such as "float32"."""
    return f"{get_recipe_key(backbone, object_model)}/{precision}"


def read_vectors(kind: str, digests: Iterable[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield (digest, vector) for those of `digests` that are cached as `kind`."""
    with open_cache(kind) as cache:
        for digest, entry in cache.get(digests):
            yield digest, np.frombuffer(entry, _CACHE_DTYPE)


def write_vectors(cache: Cache, vectors: Mapping[str, np.ndarray]) -> None:
    """Put `vectors`, by digest, into `cache`."""
    cache.put({digest: vector.astype(_CACHE_DTYPE).tobytes() for digest, vector in vectors.items()})


def read_last_precision() -> str:
    """Return the last result of `detect_precision`, or "". It saves a cache hit importing torch."""
    with open_cache(_PRECISION_KIND) as cache:
        return dict(cache.get([_PRECISION_KEY])).get(_PRECISION_KEY, b"").decode()


def detect_precision() -> str:
    """Return the name of the precision in which this process runs backbones, and record it."""
    from gfdl.features import extractor  # Imports torch.

    precision = str(extractor.select_device()[1]).removeprefix("torch.")
    with open_cache(_PRECISION_KIND) as cache:
        cache.put({_PRECISION_KEY: precision.encode()})
    return precision
