"""The minimum-norm minimiser of |t − XW|² + λ|W|²: the textbook way, and for whole curves."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..._base import progress
from .cholesky import backward, factorise, forward
from .equilibrated import SVD_ROUNDING

# Singular values below so many epsilons of the largest are rounding.
_CUTOFF = 4


def solve(X: Tensor, t: Tensor, precision: torch.dtype, penalty: float = 0.0) -> Tensor:
    """W [..., N, K] for X [..., P, N] of equal units and t [..., P, K], by singular values.

    `precision` is the dtype that X was rounded to.
    """
    if penalty == 0:
        cutoff = max(_CUTOFF * torch.finfo(precision).eps, SVD_ROUNDING)
        return torch.linalg.pinv(X, atol=X.new_zeros(()), rtol=X.new_tensor(cutoff)) @ t
    U, s, Vh = torch.linalg.svd(X, full_matrices=False)
    shrink = s / (s**2 + penalty) * (s > SVD_ROUNDING * s[..., :1])
    return Vh.mT @ (shrink.unsqueeze(-1) * (U.mT @ t))


def solve_each(
    X: Tensor,
    t: Tensor,
    counts: list[int],
    precision: torch.dtype,
    penalty: float = 0.0,
    kept: Tensor | None = None,
) -> Tensor:
    """W [runs, loads, N] from the first `counts` rows of X [runs, P, N], one SVD per load.

    Rows that are not `kept` [runs, P] do not count.
    """
    if kept is not None:
        X = X * kept.unsqueeze(-1)
    loads = progress.counted(counts, [count * min(count, X.shape[2]) for count in counts])
    fits = [solve(X[:, :count], t[:, :count, None], precision, penalty) for count in loads]
    return torch.cat(fits, dim=-1).mT


def solve_nested(
    X: Tensor,
    t: Tensor,
    counts: list[int],
    precision: torch.dtype,
    penalty: float = 0.0,
    kept: Tensor | None = None,
) -> Tensor:
    """As `solve_each`, by Cholesky factors that the loads share. Unsound fits go to `solve`."""
    runs, _, n = X.shape
    if kept is None:
        rows = torch.tensor(counts, device=X.device).expand(runs, -1)
        first = slice(None), slice(min(counts[-1], n - 1))
        X_first, t_first = X[first], t[first]
    else:
        X = X * kept.unsqueeze(-1)
        rows = kept.cumsum(1)[:, [count - 1 for count in counts]]
        order = torch.argsort(~kept, dim=1, stable=True)[:, : n - 1]
        X_first, t_first = X.take_along_dim(order.unsqueeze(-1), 1), t.take_along_dim(order, 1)

    few = rows < n
    weights, sound = _fewer_rows_than_columns(X_first, t_first, rows * few, penalty)
    sound = sound.unsqueeze(1).repeat(1, len(counts))
    progress.report(min(n / counts[-1], 1))

    spare_rows = (rows.amin(0) - n).tolist()
    loads = (~few).any(0).nonzero().flatten().tolist()
    groups = _groups(loads, counts, spare_rows, n)
    for group, weight, is_sound in _more_rows_than_columns(X, t, counts, groups, penalty):
        weights[:, group] = torch.where(few[:, group, None], weights[:, group], weight)
        sound[:, group] = torch.where(few[:, group], sound[:, group], is_sound.unsqueeze(1))
        progress.report(counts[group.stop - 1] / counts[-1])

    for load in progress.counted((~sound).any(0).nonzero().flatten().tolist()):
        redo, count = ~sound[:, load], counts[load]
        weight = solve(X[redo, :count], t[redo, :count, None], precision, penalty)
        weights[redo, load] = weight.squeeze(-1)
    return weights


def _fewer_rows_than_columns(
    X: Tensor, t: Tensor, rows: Tensor, penalty: float
) -> tuple[Tensor, Tensor]:
    """W = Xᵀ(XXᵀ + λ)⁻¹t on the first `rows` [runs, loads] rows, and which runs are sound.

    The leading blocks of a Cholesky factor are the factors of all smaller loads. So one forward
    solve serves every load, and one backward solve too, once each load's tail is zeroed.
    """
    most = rows.amax(1, keepdim=True)
    size = max(int(most.max()), min(X.shape[1], 1))
    position = torch.arange(size, device=X.device)
    is_used = position < most
    X, t = X[:, :size] * is_used.unsqueeze(-1), t[:, :size, None]
    gram = X @ X.mT
    gram.diagonal(dim1=1, dim2=2).add_(~is_used).add_(penalty)
    factor, sound = factorise(gram)
    halfway = forward(factor, t) * (position[:, None] < rows.unsqueeze(1))
    return backward(factor, halfway).mT @ X, sound


def _groups(loads: list[int], counts: list[int], spare_rows: list[int], n: int) -> list[slice]:
    """Neighbouring loads that add few rows to the first, which must be well clear of singular."""
    groups: list[slice] = []
    for load in loads:
        first = groups[-1].start if groups else None
        if first is not None and counts[load] - counts[first] <= min(n, 2 * spare_rows[first]):
            groups[-1] = slice(first, load + 1)
        else:
            groups.append(slice(load, load + 1))
    return groups


def _more_rows_than_columns(
    X: Tensor, t: Tensor, counts: list[int], groups: list[slice], penalty: float
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """W = (XᵀX + λ)⁻¹Xᵀt [runs, loads, N] for each group of loads, and which runs are sound.

    Only a group's first load is factored, as LLᵀ. In the coordinates LᵀW, its further rows are a
    ridge problem of penalty 1 with few rows, so they too share one factor.
    """
    if not groups:
        return
    runs, _, n = X.shape
    gram = torch.diag_embed(X.new_full((runs, n), penalty))  # XᵀX + λ of the rows so far
    correlation, done = X.new_zeros(runs, n, 1), 0  # Xᵀt
    for group in groups:
        first, last = counts[group.start], counts[group.stop - 1]
        new = X[:, done:first]
        gram.baddbmm_(new.mT, new)
        correlation.baddbmm_(new.mT, t[:, done:first, None])
        done = first
        factor, sound = factorise(gram)
        halfway = forward(factor, correlation)
        if last > first:
            Z = forward(factor, X[:, first:last].mT).mT
            rest = t[:, first:last] - (halfway.mT @ Z.mT).squeeze(1)
            rows = torch.tensor(counts[group], device=X.device).expand(runs, -1) - first
            change, is_sound = _fewer_rows_than_columns(Z, rest, rows, 1.0)
            halfway, sound = halfway + change.mT, sound & is_sound
        yield group, backward(factor, halfway).mT, sound


SOLVERS = {"auto": solve_nested, "pinv": solve_each}
