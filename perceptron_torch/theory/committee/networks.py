"""What `metrics` gives for two committees."""

from functools import partial

import torch
from torch import Tensor, nn

from ..._base import PiecewiseSmooth, SettingError, as_numpy, in_float64
from ..._base.checks import overrides
from ..._base.devices import like
from ...activations import Erf, Linear, ReLU, derivative, frozen_copy, has_hooks
from ...networks import Committee
from . import error
from .units import Unit

_FORMS: dict[type, str] = {Erf: "erf", ReLU: "relu", Linear: "linear"}


def as_unit(activation: nn.Module) -> Unit:
    output = PiecewiseSmooth.of(activation)
    slope = PiecewiseSmooth.of(partial(derivative, activation))
    if form := _FORMS.get(type(activation)):
        return Unit(output, slope, form, activation.gain)  # type: ignore[arg-type]
    return Unit(output, slope)


def order_parameters(teacher: Committee, student: Committee) -> tuple[Tensor, Tensor]:
    """Q = WWᵀ/N [..., K, K] and R = WW*ᵀ/N [..., K, M]."""
    return _products(student.weight, student.weight), _products(student.weight, teacher.weight)


def generalization_error(teacher: Committee, student: Committee) -> Tensor:
    """½⟨(y* − y)²⟩ over Gaussian fields, for any weights in both layers."""
    (taught, u, g_teacher), (W, v, g) = _parts(teacher), _parts(student)
    Q, R, T = (as_numpy(_products(*pair)) for pair in ((W, W), (W, taught), (taught, taught)))
    errors = error.generalization_error(g_teacher, g, Q, R, as_numpy(v), as_numpy(u), T)
    return like(torch.as_tensor(errors), student.weight)


def _products(rows: Tensor, others: Tensor) -> Tensor:
    dtype = torch.promote_types(rows.dtype, others.dtype)
    return rows.to(dtype) @ others.to(dtype).mT / rows.shape[-1]


def _parts(committee: Committee) -> tuple[Tensor, Tensor, Unit]:
    if overrides(committee, Committee, "field", "forward") or has_hooks(committee):
        raise SettingError(
            f"this {type(committee).__name__} has a forward, a field or a hook of its own, which "
            "its weights do not show: use estimated_error"
        )
    W, v = (in_float64(layer.detach()) for layer in (committee.weight, committee.output_weight))
    return W, v, as_unit(frozen_copy(committee.activation))
