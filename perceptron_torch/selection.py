"""Which example to ask the teacher about (Kinouchi & Caticha, eqs. 17 to 19)."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.special
import torch
from torch import Tensor

from ._base import Array, checks, normal_density
from ._base.quadrature import ArrayFunction

__all__ = ["Orthogonal", "Pool", "Random"]


class Selection:
    """Makes a query from random inputs. A new one writes `make_query` and `field_density`."""

    @property
    def candidate_count(self) -> int:
        """How many random inputs one query is made from."""
        return 1

    @property
    def field_density(self) -> ArrayFunction | None:
        """Of the query's normalised field u = h/√Q, for the theory; None where u = 0."""
        return normal_density

    def choose(self, weight: Tensor, candidates: Tensor) -> Tensor:
        """The query [..., N] to put to the teacher.

        Args:
            weight: The student's, [..., N].
            candidates: Random inputs [..., K, N]. Only a pool uses more than the first.

        >>> Orthogonal().choose(torch.tensor([1.0, 0.0]), torch.tensor([[0.3, 0.7]]))
        tensor([0.0000, 0.7000])
        """
        is_binary = bool((candidates.abs() == 1).all())
        return self.make_query(weight.detach(), candidates, is_binary)

    def make_query(self, weight: Tensor, candidates: Tensor, is_binary: bool) -> Tensor:
        """As `choose`, told whether the inputs are ±1: looking would wait for the device."""
        return candidates[..., 0, :]


@dataclass
class Random(Selection):
    """Take the examples as they come."""


@dataclass
class Orthogonal(Selection):
    """Ask on the student's decision boundary, h = 0.

    A Gaussian input is projected onto it. A ±1 input stays ±1: some of its signs are flipped,
    which leaves a field of about 300·√Q/N³ at N of a few hundred.
    """

    def make_query(self, weight: Tensor, candidates: Tensor, is_binary: bool) -> Tensor:
        inputs = candidates[..., 0, :]
        if is_binary:
            return _flip_pair(weight, _flip_prefix(weight, inputs))
        power = weight.square().sum(-1, keepdim=True).clamp(min=torch.finfo(weight.dtype).tiny)
        return inputs - weight * ((weight * inputs).sum(-1, keepdim=True) / power)

    @property
    def field_density(self) -> None:
        return None


@dataclass
class Pool(Selection):
    """Ask about the input of least |h| among some random ones. Only labels count in α.

    Args:
        size: How many inputs each query is chosen from.
    """

    size: int = 10

    def __post_init__(self) -> None:
        checks.whole("size", self.size, 1, 1000)

    @property
    def candidate_count(self) -> int:
        return self.size

    def make_query(self, weight: Tensor, candidates: Tensor, is_binary: bool) -> Tensor:
        fields = weight.unsqueeze(-2) @ candidates.mT
        best = fields.abs().argmin(-1, keepdim=True)
        return torch.take_along_dim(candidates, best, dim=-2).squeeze(-2)

    @property
    def field_density(self) -> ArrayFunction:
        def density(u: Array) -> Array:
            others_larger = scipy.special.erfc(np.abs(u) / math.sqrt(2)) ** (self.size - 1)
            return self.size * normal_density(u) * others_larger

        return density


def has_own_choose(selection: Selection) -> bool:
    """Whether `choose` is a user's own, which no shortcut and no theory may stand in for."""
    return checks.overrides(selection, Selection, "choose")


def is_random(selection: Selection) -> bool:
    is_changed = checks.overrides(selection, Selection, "choose", "make_query")
    return isinstance(selection, Random) and not is_changed


def is_built_in(selection: Selection) -> bool:
    kind = type(selection)
    is_changed = checks.overrides(selection, kind, "choose", "make_query")
    return kind in (Random, Orthogonal, Pool) and not is_changed


def knows_its_fields(selection: Selection) -> bool:
    """Whether `field_density` was written for the very queries that this selection makes."""
    own = next(kind for kind in type(selection).__mro__ if "make_query" in vars(kind))
    return "field_density" in vars(own) and not has_own_choose(selection)


def _flip_prefix(weight: Tensor, inputs: Tensor) -> Tensor:
    """Negate the first k signs. As k runs from 0 to N the field runs from h to −h, past 0."""
    sums = torch.nn.functional.pad((weight * inputs).cumsum(-1), (1, 0))
    fields = sums[..., -1:] - 2 * sums[..., :-1]
    k = fields.abs().argmin(-1, keepdim=True)
    return torch.where(torch.arange(inputs.shape[-1], device=k.device) < k, -inputs, inputs)


def _flip_pair(weight: Tensor, inputs: Tensor) -> Tensor:
    """Negate one sign in each half, whose terms add up closest to half the field, if that helps."""
    terms, middle = weight * inputs, inputs.shape[-1] // 2
    if middle == 0:
        return inputs
    half = terms.sum(-1, keepdim=True) / 2
    partners, order = terms[..., :middle].sort(dim=-1, stable=True)
    wanted = half - terms[..., middle:]
    # The nearest partner is the one whose interval between midpoints holds the wanted term.
    nearest = torch.searchsorted((partners[..., 1:] + partners[..., :-1]) / 2, wanted)
    miss, best = (wanted - partners.gather(-1, nearest)).abs_().min(-1, keepdim=True)
    pair = torch.cat([middle + best, order.gather(-1, nearest.gather(-1, best))], dim=-1)
    flipped = inputs.scatter(-1, pair, -inputs.gather(-1, pair))
    return torch.where(miss < half.abs(), flipped, inputs)
