"""The entry points, and the `Curve` that they return."""

from . import old_pickles
from .curve import Curve

__all__ = ["Curve"]

old_pickles.register()
