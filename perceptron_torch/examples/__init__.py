"""Distributions of the inputs S."""

from .gaussian import Gaussian
from .ising import Ising

__all__ = ["Gaussian", "Ising"]
