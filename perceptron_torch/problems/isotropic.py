"""One perceptron learns another from white inputs: the problem of both papers."""

from .. import finite_size
from .._quadrature import Array
from ..examples.base import White
from ..quantities import Metric
from .planted import Planted


class Isotropic(Planted):
    """The teacher is uniform on the sphere, and R and D are those of the weights themselves."""

    inputs: White

    def bias(self, metric: Metric, predicted: Array, alphas: Array) -> Array:
        return finite_size.self_averaging_bias(metric, predicted, self.n)
