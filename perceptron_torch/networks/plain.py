"""Whether a module computes what its weights say, which all that reads or sets them assumes."""

from typing import Any

import torch
from torch import Tensor

from .._base import checks
from ..activations import has_hooks
from . import Readout, Student, Teacher
from .perceptron import Perceptron


def require_plain(module: Perceptron | Readout) -> None:
    """Refuse a subclass or a hook that computes something other than g(W·S/√N)."""
    is_ours = type(module) in (Student, Teacher, Readout) and not has_hooks(module)
    if is_ours and not {"field", "forward"} & vars(module).keys():
        return
    modes = {part: part.training for part in module.modules()}
    try:
        with torch.no_grad():
            is_plain = _computes_its_field(module.eval())
    finally:
        for part, mode in modes.items():
            part.training = mode
    if not is_plain:
        raise checks.SettingError(
            f"this {type(module).__name__} changes the field or the output, which its weights "
            "alone do not show: use a plain module, and put the change into its activation"
        )


def _computes_its_field(module: Perceptron | Readout) -> bool:
    runs = getattr(module, "runs", None)
    shape = (8, module.n) if runs is None else (runs, 8, module.n)
    inputs = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(module.weight)
    # A teacher's forward adds noise, so its field alone is compared.
    found = [module.field(inputs), *([] if isinstance(module, Teacher) else [module(inputs)])]
    base: Any = Readout if isinstance(module, Readout) else Perceptron
    expected = base.field(module, inputs), module.activation(base.field(module, inputs))
    return all(
        isinstance(one, Tensor)
        and one.shape == other.shape
        and torch.allclose(one.to(other.dtype), other, rtol=1e-4, atol=1e-6, equal_nan=True)
        for one, other in zip(found, expected, strict=False)
    )
