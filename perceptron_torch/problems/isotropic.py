"""One perceptron learns another from white inputs: the problem of both papers."""

import numpy as np
import torch

from .._base import Array, Purpose, Streams
from .._base.quantities import Metric
from ..examples import Gaussian, Ising
from ..examples.base import White
from ..theory import finite_size
from .planted import Planted

_PROBED_ENTRIES = 100_000  # they tell a Gaussian's kurtosis to ±0.02


class Isotropic(Planted):
    """The teacher is uniform on the sphere, and R and D are those of the weights themselves."""

    inputs: White

    def bias(self, metric: Metric, predicted: Array, alphas: Array) -> Array:
        return finite_size.self_averaging_bias(metric, predicted, self.n)

    def caveats(self, alphas: Array, keeps_examples: bool) -> dict[str, Array]:
        caveats = super().caveats(alphas, keeps_examples)
        if type(self.inputs) in (Ising, Gaussian):
            return caveats
        is_heavy = np.full(len(alphas), not finite_size.has_light_tails(self._input_kurtosis()))
        return {
            "the margin does not cover inputs with tails heavier than Gaussian": is_heavy
        } | caveats

    def _input_kurtosis(self) -> float:
        streams = Streams(0, range(1), torch.device("cpu"), torch.float64)
        count = 1 + _PROBED_ENTRIES // self.n
        squares = self.inputs.next_inputs(streams, Purpose.INPUTS, count, self.n).square()
        return float(squares.square().mean() / squares.mean().square())
