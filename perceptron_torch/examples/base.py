"""What a distribution of inputs provides."""

from typing import Any

import torch
from torch import Tensor

from .._base import Purpose, Streams, checks


class Inputs:
    """A distribution of inputs, drawn in two ways: for a user, and for the runs of a curve."""

    is_binary = False  # whether every entry is +1 or −1

    def sample(
        self,
        *shape: int,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        """Fresh inputs.

        Args:
            shape: Of the result, such as P, N or runs, P, N.
            generator: The source of randomness, on any device; by default torch's global one.
            device: Where the result lives.
            dtype: Of the result; by default torch's.
        """
        home = device if generator is None else generator.device  # it works only on its own
        dtype = dtype or torch.get_default_dtype()
        return self._draw(shape, dtype, generator=generator, device=home).to(device, dtype)

    def _draw(self, shape: tuple[int, ...], dtype: torch.dtype, **where: Any) -> Tensor:
        """`where` is the generator and the device."""
        raise NotImplementedError

    def next_inputs(
        self, streams: Streams, purpose: Purpose, count: int, n: int, into: Tensor | None = None
    ) -> Tensor:
        """The next inputs [runs, count, n] of each run's stream. They may reuse `into`'s memory.

        Two draws of one example must equal one draw of two.

        Args:
            streams: Their `take(purpose, sampler, count)` calls `sampler(rng, size)` for each run.
            purpose: Which stream: that of the training inputs, or of the test inputs.
            count: How many examples.
            n: The number of inputs N.
            into: A tensor whose memory is free to use.
        """
        raise NotImplementedError


class White(Inputs):
    """Independent entries of mean 0 and variance 1, whose fields are Gaussian as N → ∞.

    A new kind writes `sample` and `next_inputs`. The margins allow for tails no heavier than a
    Gaussian's, so sparse or heavy-tailed inputs get no verdict.
    """


def is_as_its_class_draws(inputs: Inputs) -> bool:
    """False where `sample` was replaced, which the faster ways of a curve would bypass."""
    base = next(kind for kind in type(inputs).__mro__ if _is_complete(kind))
    return not checks.overrides(inputs, base, "sample")


def _is_complete(kind: type) -> bool:
    """Whether the class knows how a curve draws from it."""
    return "next_inputs" in vars(kind) or kind.__module__.startswith(__package__)
