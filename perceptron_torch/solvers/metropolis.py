"""Samples of exp(−β·½|y − XW|²) on the sphere |W|² = N·Q."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._base import progress

SMALLEST_EIGENVALUE = 1e-13  # relative to the largest; below it, a mode is rounding

Normals = Callable[[], Tensor]  # each call gives fresh standard normals [runs, N]


@dataclass(frozen=True)
class Sampler:
    """A Gaussian draw, exact as N → ∞, and then Metropolis sweeps, which are exact at any N."""

    beta: float
    Q: float
    sweeps: int

    def sample(self, X: Tensor, y: Tensor, normals: Normals) -> Tensor:
        """W [runs, N], for X [runs, P, N] and y [runs, P].

        In the eigenbasis of XᵀX the modes decouple: P·E_L = Σ(½s·w² − b·w) + const.
        """
        s, basis = torch.linalg.eigh(X.mT @ X)
        is_real = s > SMALLEST_EIGENVALUE * s[:, -1:]
        s, b = s * is_real, (y.unsqueeze(1) @ X @ basis).squeeze(1) * is_real
        noise = (normals().unsqueeze(1) @ basis).squeeze(1)
        w = self._gaussian_draw(s, b, noise)
        if self.beta < math.inf:
            w = self._metropolis(w, s, b, noise, is_real, normals)
        return (basis @ w.unsqueeze(-1)).squeeze(-1)

    def _metropolis(
        self, w: Tensor, s: Tensor, b: Tensor, noise: Tensor, is_real: Tensor, normals: Normals
    ) -> Tensor:
        """Sweep the modes. The result does not depend on the basis that LAPACK happened to pick.

        Each real mode is signed by its noise. The null modes share one energy, so only their joint
        length matters: the sweeps see it in a fresh direction, and it then returns to the noise's.
        """
        is_null = ~is_real

        def null_length(modes: Tensor) -> Tensor:
            return (modes * is_null).norm(dim=1, keepdim=True).clamp(min=1e-300)

        def with_null_part(modes: Tensor, direction: Tensor) -> Tensor:
            return torch.where(
                is_real, modes, direction * null_length(modes) / null_length(direction)
            )

        sign = torch.where(noise < 0, -1, 1)
        w, b = with_null_part(sign * w, normals()), sign * b
        pairings = np.random.default_rng(0)
        for sweep in progress.counted(range(self.sweeps)):
            if sweep % 10 == 0:  # mirror single modes, which crosses barriers that rotations cannot
                is_mirrored = torch.special.ndtr(normals()) < torch.sigmoid(-2 * self.beta * b * w)
                w = torch.where(is_mirrored, -w, w)
            order = torch.from_numpy(pairings.permutation(w.shape[1])).to(w.device)
            self._rotate_pairs(w, s, b, order, normals())
        return with_null_part(sign * w, noise)

    def _gaussian_draw(self, s: Tensor, b: Tensor, z: Tensor) -> Tensor:
        """w = b/(s + λ) + z/√(β(s + λ)), with the λ that puts this very draw on the sphere."""
        radius2 = s.shape[1] * self.Q
        above_lowest, thermal = s - s[:, :1], z / math.sqrt(self.beta)

        def draw(log_gap: Tensor) -> Tensor:
            stiffness = above_lowest + log_gap.exp()
            return b / stiffness + thermal * stiffness.rsqrt()

        low, high = torch.full_like(s[:, :1], -80), torch.full_like(s[:, :1], 80)
        for _ in range(60):
            middle = (low + high) / 2
            inside = draw(middle).square().sum(1, keepdim=True) <= radius2
            low, high = torch.where(inside, low, middle), torch.where(inside, middle, high)
        w = draw(high)
        # At β = ∞ no λ may reach the sphere: the rest of the norm then goes to the softest modes.
        soft = z * (above_lowest == 0)
        missing = (radius2 - w.square().sum(1, keepdim=True)).clamp(min=0) * (low == -80)
        return w + soft * (missing / soft.square().sum(1, keepdim=True)).sqrt()

    def _rotate_pairs(self, w: Tensor, s: Tensor, b: Tensor, order: Tensor, z: Tensor) -> None:
        """One Metropolis step for each disjoint pair of modes: a rotation, which keeps the norm."""
        half = len(order) // 2
        pairs = order[: 2 * half].view(2, half)
        u, v = w[:, pairs].unbind(1)
        stiff, pull = s[:, pairs], b[:, pairs]
        radius = torch.hypot(u, v)
        # Depends on the radius alone, which the move keeps, so the proposal is symmetric.
        curvature = radius * (radius * stiff.diff(dim=1).squeeze(1).abs() + pull.norm(dim=1))
        angle = 2 * z[:, :half] * (1 + self.beta * curvature).rsqrt()
        cos, sin = angle.cos(), angle.sin()
        old, new = torch.stack([u, v], 1), torch.stack([cos * u - sin * v, sin * u + cos * v], 1)
        rise = ((new - old) * (stiff * (new + old) / 2 - pull)).sum(1)
        accept = torch.special.log_ndtr(z[:, half : 2 * half]) < -self.beta * rise
        w[:, pairs] = torch.where(accept.unsqueeze(1), new, old)
