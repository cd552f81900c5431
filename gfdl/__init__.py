"""See how things change state in photos.

Names are imported on first use, so that `import gfdl` is instant.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "GFDL": "gfdl.model.estimator",
    "UserError": "gfdl.errors",
    "discover_states": "gfdl.model.clustering",
    "embed": "gfdl.features.embedding",
    "load_collection": "gfdl.datasets.loading",
    "open_run": "gfdl.api",
    "state_graph": "gfdl.analysis.state_graph",
    "train": "gfdl.api",
}
__all__ = [
    "GFDL",
    "UserError",
    "discover_states",
    "embed",
    "grassmann",
    "load_collection",
    "open_run",
    "state_graph",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "grassmann":
        return import_module("gfdl.grassmann")
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'gfdl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
