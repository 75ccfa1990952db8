"""Distributions of the inputs S."""

from .correlated import Correlated, PowerLaw
from .features import Features, RandomFeatures
from .gaussian import Gaussian
from .ising import Ising

__all__ = ["Correlated", "Features", "Gaussian", "Ising", "PowerLaw", "RandomFeatures"]
