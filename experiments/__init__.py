"""The command line, and `load` and `plot` for notebooks."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .report.figures import plot
    from .store.results import load

__all__ = ["load", "plot"]


def __getattr__(name: str) -> Any:
    # On demand, so that help and config errors answer without importing torch.
    if name not in __all__:
        raise AttributeError(name)
    module = {"load": ".store.results", "plot": ".report.figures"}[name]
    return getattr(importlib.import_module(module, __name__), name)
