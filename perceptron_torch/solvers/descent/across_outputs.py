"""What descent needs of a readout's activation that is not elementwise, such as softmax."""

import torch
from torch import Tensor, nn

from ..._base import SettingError
from ...activations import is_built_in, require_gradient

_PROBES, _POWER_STEPS = 256, 20
_SAFETY = 1.5  # since the probes may miss the sharpest spot


class AcrossOutputs(nn.Module):
    """An activation of rows [P, K], applied to fields [..., K, P]."""

    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, fields: Tensor) -> Tensor:
        rows = fields.mT
        return self.activation(rows.flatten(0, -2)).reshape(rows.shape).mT

    def delta(self, fields: Tensor, y: Tensor) -> Tensor:
        """−∂(½|y − g|²)/∂h, also inside `torch.inference_mode`. Zero where autograd has none."""
        with torch.inference_mode(False), torch.enable_grad():
            leaf = fields.detach().clone().requires_grad_()
            error = (self(leaf) - y.clone()).square().sum() / 2
            return -torch.autograd.grad(error, leaf)[0] if error.requires_grad else 0 * fields

    def curvature(self, y: Tensor) -> Tensor:
        """The largest curvature [1] of ½|y − g(h)|² in h, for y [1, K, P], by power iteration."""
        sizes = torch.logspace(-4, 1, _PROBES, dtype=y.dtype, device=y.device)
        h, direction = _normal((2, y.shape[1], _PROBES), y.device).split(1)
        h, y = h * sizes, y[..., torch.arange(_PROBES, device=y.device) * y.shape[2] // _PROBES]
        here, nudge = self.delta(h, y), 1e-6 * sizes
        for _ in range(_POWER_STEPS):
            direction = nn.functional.normalize(direction, dim=1, eps=1e-300)
            direction = (self.delta(h + nudge * direction, y) - here) / nudge
        return _SAFETY * direction.norm(dim=1).amax(1)


def for_descent(activation: nn.Module, outputs: int, device: torch.device) -> nn.Module:
    """A readout's activation as a function of fields [..., K, P], if it has a gradient."""
    rows = _normal((8, outputs), device)
    if is_built_in(activation) or _is_elementwise(activation, rows):
        require_gradient(activation, device)
        return activation
    together = activation(rows)
    if together.shape != rows.shape or not torch.allclose(activation(rows[:3]), together[:3]):
        raise SettingError(
            f"student={activation} mixes examples or changes their shape: use an activation that "
            "maps each row of outputs to one of its length, such as nn.Softmax(-1)"
        )
    across = AcrossOutputs(activation)
    if not across.delta(rows.T, together.T + rows.T).any():
        raise SettingError(f"student={activation} has no gradient to descend: use one that has")
    return across


def _is_elementwise(activation: nn.Module, rows: Tensor) -> bool:
    """Whether it is one function of one number, for every output."""
    try:
        in_rows, in_line = activation(rows), activation(rows.flatten()[1:])
        return in_rows.shape == rows.shape and torch.allclose(in_rows.flatten()[1:], in_line)
    except (IndexError, RuntimeError, ValueError):  # it needs its rows
        return False


def _normal(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Fixed probes, which leave torch's global generator alone."""
    generator = torch.Generator().manual_seed(0)
    return torch.randn(shape, generator=generator, dtype=torch.float64, device="cpu").to(device)
