"""Averages over one example, before and after the student has learnt it.

Learning an example moves its field from ω to the h with ω = h + Vℓ′(h). That map is explicit from h
to ω, so the averages run along the graph of ℓ′ and never invert it. At a kink the graph is
vertical: h stands still, while ℓ′ runs through the jump.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.polynomial import legendre

from ..._base import Array
from ..convexity.section import BESIDE, ScalarLoss, sides_of, spread_out
from ..convexity.shapes import LossStructure, OfResidual
from ..labels import Labels
from .examples import AnyTeacher, FieldDistribution, SignTeacher, deviations

_NODES, _WEIGHTS = legendre.leggauss(12)
_SHARES = (1 + _NODES) / 2
# From values at the nodes to the derivative of their interpolant, times the weights.
_RISES = _WEIGHTS * np.linalg.solve(
    legendre.legvander(_NODES, 11).T, legendre.legval(_NODES, legendre.legder(np.eye(12)))
)
_NUMBERS_AT_ONCE = 50_000


class Graph(NamedTuple):
    """Nodes [M, K] on the graph of ℓ′, for M labels."""

    labels: Array  # [M, 1]
    fields: Array  # h
    slopes: Array  # ℓ′(h)
    mass: Array  # the probability that each node stands for
    is_on_kink: Array
    stiffness: float  # ⟨∂ℓ′/∂ω⟩
    alignment: float  # −⟨xℓ′⟩

    def mean(self, values: Array) -> float:
        return float(np.vdot(self.mass, values))


class OutputChannel:
    """For one loss and one kind of label. A higher `level` integrates more finely."""

    def __init__(
        self, shape: LossStructure, labels: Labels, is_sign_teacher: bool, level: int = 0
    ) -> None:
        self.shape, self.level, self._made_of = shape, level, (labels, is_sign_teacher)
        blurs = isinstance(shape, OfResidual) and labels.output_noise > 0
        self.law: FieldDistribution = (
            SignTeacher(labels, level)
            if is_sign_teacher and not blurs
            else AnyTeacher(labels, level, isinstance(shape, OfResidual))
        )
        self.has_true_labels, self.is_noiseless = not blurs, not labels.output_noise
        self._y = torch.tensor(self.law.labels)

    @cached_property
    def finer(self) -> "OutputChannel":
        return OutputChannel(self.shape, *self._made_of, self.level + 1)

    def graph(self, R: float, D: float, V: float) -> Graph:
        h_edges, g_edges = self._panel_edges(np.array(R), np.array(D), V)
        low = h_edges[:, :-1, None]
        width = np.diff(h_edges)[..., None]
        rise = np.diff(g_edges)[..., None]
        is_on_kink = self._is_on_kink(low + width / 2)
        h = low + width * _SHARES
        g = np.where(is_on_kink, g_edges[:, :-1, None] + rise * _SHARES, self._slope(h))
        dg = (g - g[..., :1]) @ _RISES
        d_omega = width * _WEIGHTS / 2 + V * dg
        h, g, dg, d_omega, is_on_kink = (
            np.broadcast_to(a, h.shape).reshape(len(h), -1) for a in (h, g, dg, d_omega, is_on_kink)
        )
        density, times_x = self.law.densities(h + V * g, np.array(R), np.array(D))
        stiffness, alignment = np.vdot(density, dg), -np.vdot(times_x * d_omega, g)
        labels = self.law.labels[:, None]
        return Graph(
            labels, h, g, density * d_omega, is_on_kink, float(stiffness), float(alignment)
        )

    def loss_at(self, fields: Array) -> Array:
        """ℓ for fields [..., M, K]."""
        return self.shape.loss.value(torch.from_numpy(fields), self._y[:, None]).numpy()

    def test_loss(self, R: Array, D: Array) -> Array:
        """⟨ℓ(ω, y)⟩ on new examples, labelled with the same noise, for R and D of one shape."""
        is_steep = any(section.is_steep for section in self.shape.sections)
        breakpoints = self._fields(
            lambda section: np.append(section.kinks, section.breakpoints[: 0 if is_steep else None])
        )
        reach, losses = deviations(self.level, is_steep), []
        at_once = max(
            1, _NUMBERS_AT_ONCE // (12 * len(breakpoints) * (len(reach) + breakpoints.shape[1]))
        )
        for start in range(0, R.size, at_once):
            r, d = (
                a.ravel()[start : start + at_once, None, None]
                for a in (R, np.maximum(D, 1e-20 * (R**2 + 1e-200)))
            )
            edges = self.law.edges(r, d, reach)
            inner = np.clip(breakpoints, edges.min(-1, keepdims=True), edges.max(-1, keepdims=True))
            edges = np.sort(np.concatenate([edges, inner], -1))
            width = np.diff(edges)[..., None]
            omega = (edges[..., :-1, None] + width * _SHARES).reshape(*edges.shape[:2], -1)
            mass = self.law.densities(omega, r, d)[0] * (width * _WEIGHTS / 2).reshape(omega.shape)
            with np.errstate(invalid="ignore", over="ignore"):
                losses.append(np.where(mass > 0, mass * self.loss_at(omega), 0).sum((1, 2)))
        return np.concatenate(losses).reshape(R.shape)

    def _panel_edges(self, R: Array, D: Array, V: float) -> tuple[Array, Array]:
        """Points (h, ℓ′) [M, E]: the loss's bends, and roughly where the density has its edges."""
        (h, g), (h_bends, g_bends) = self._table, self._bends
        omega, wanted = h + V * g, self.law.edges(R, D, deviations(self.level))
        cell = torch.searchsorted(torch.from_numpy(omega), torch.from_numpy(wanted)).numpy()
        cell, row = np.clip(cell, 1, h.shape[1] - 1), np.arange(len(h))[:, None]
        span = np.maximum(omega[row, cell] - omega[row, cell - 1], 1e-300)
        share = np.clip(wanted - omega[row, cell - 1], 0, span) / span
        h, g = ((1 - share) * a[row, cell - 1] + share * a[row, cell] for a in (h, g))
        h_bends = np.clip(h_bends, h.min(1, keepdims=True), h.max(1, keepdims=True))
        g_bends = np.clip(g_bends, g.min(1, keepdims=True), g.max(1, keepdims=True))
        # Both rise along the graph, so each can be sorted by itself.
        h, g = np.sort(np.hstack([h, h_bends])), np.sort(np.hstack([g, g_bends]))
        is_needed = np.append(True, (np.diff(h) + np.diff(g)).any(0))
        return h[:, is_needed], g[:, is_needed]

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Points (h, ℓ′) [M, T] along the whole graph."""
        grid = spread_out(2 * int(np.clip(100_000 / len(self._y), 100, 1000)))

        def knots(section: ScalarLoss) -> Array:
            inside = np.clip(grid, section.fields[0], section.fields[-1])
            return np.concatenate([inside, section.breakpoints, *sides_of(section.kinks)])

        return self._points(self._fields(knots))

    @cached_property
    def _bends(self) -> tuple[Array, Array]:
        """With h = 0, where the student's class changes."""
        fields = self._fields(
            lambda section: np.concatenate([section.breakpoints, *sides_of(section.kinks)])
        )
        return self._points(np.hstack([fields, np.full((len(fields), 1), 3 * BESIDE)]))

    @cached_property
    def _kink_sides(self) -> tuple[Array, Array]:
        one = self._fields(lambda section: sides_of(section.kinks)[0])
        other = self._fields(lambda section: sides_of(section.kinks)[1])
        return np.minimum(one, other)[:, None, None], np.maximum(one, other)[:, None, None]

    def _is_on_kink(self, h: Array) -> Array:
        before, after = self._kink_sides
        return np.any((before <= h[..., None]) & (h[..., None] <= after) & (before < after), -1)

    def _fields(self, points: Callable[[ScalarLoss], Array]) -> Array:
        return self.shape.fields(points, self._y).numpy()

    def _points(self, fields: Array) -> tuple[Array, Array]:
        fields = np.sort(fields)
        slopes = np.fmax.accumulate(np.clip(self._slope(fields), -1e100, 1e100), axis=1)
        return fields, np.nan_to_num(slopes, nan=-1e100)

    def _slope(self, h: Array) -> Array:
        y = self._y.view(-1, *[1] * (h.ndim - 1))
        return self.shape.loss.slope(torch.from_numpy(h), y).numpy()
