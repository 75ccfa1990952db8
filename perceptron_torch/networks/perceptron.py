"""The networks. All share one normalisation: the field is h = W·S/√N."""

import copy
import math
from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from .._base import checks
from .._base.weights import field_of, matching, normal_like, on_sphere, require_input_shape
from ..activations import Activation, Linear, as_module, has_hooks

MAX_SIZE = 10**7
# An entry of a readout's state dict, without which it could pass for an `nn.Linear`'s.
_MARK = "divides_by_sqrt_n"


class Perceptron(nn.Module):
    """What teachers and students share: y = g(W·S/√N), without a bias."""

    weight: Tensor

    def __init__(self, n: int, activation: Activation | None, runs: int | None) -> None:
        super().__init__()
        checks.whole("n", n, 1, MAX_SIZE)
        if runs is not None:
            checks.whole("runs", runs, 1, MAX_SIZE)
        self.n, self.runs = n, runs
        self.activation = Linear() if activation is None else as_module(activation)

    @classmethod
    def from_weight(cls, weight: Tensor, activation: Activation | None = None) -> Self:
        """A perceptron with given weights. Draws no global randomness.

        Args:
            weight: [N] or [runs, N]; it is copied.
            activation: g; by default the identity.
        """
        runs = len(weight) if weight.ndim > 1 else None
        options = {"generator": torch.Generator(), "dtype": weight.dtype, "device": weight.device}
        perceptron = cls(weight.shape[-1], activation, runs=runs, **options)
        with torch.no_grad():
            perceptron.weight.copy_(weight)
        return perceptron

    def field(self, inputs: Tensor) -> Tensor:
        """h = W·S/√N.

        Args:
            inputs: [..., N], which gives [...]; with `runs`, [runs, P, N], which gives [runs, P].
        """
        require_input_shape(inputs, self.n, self.runs)
        # A power of two near √N goes first: that is exact, and keeps 16-bit sums from overflowing.
        shift = 2 ** round(math.log2(self.n) / 2)
        return field_of(self.weight / shift, inputs, math.sqrt(self.n) / shift)

    def forward(self, inputs: Tensor) -> Tensor:
        """g(h).

        Args:
            inputs: As for `field`.
        """
        return self.activation(self.field(inputs))

    def to_linear(self) -> nn.Linear:
        """The `nn.Linear(N, 1)` that computes the field; `activation` gives the output from it."""
        if self.runs is not None:
            raise checks.SettingError(
                f"this perceptron holds {self.runs} runs: pick one with from_weight(weight[run])"
            )
        return _as_linear(self.weight.unsqueeze(0), None)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """Draw new weights.

        Args:
            generator: By default torch's global one.
        """
        raise NotImplementedError

    def extra_repr(self) -> str:
        return f"n={self.n}" + ("" if self.runs is None else f", runs={self.runs}")

    def _empty_weight(self, device: torch.device | str | None, dtype: torch.dtype | None) -> Tensor:
        shape = (self.n,) if self.runs is None else (self.runs, self.n)
        return torch.empty(shape, device=device, dtype=dtype)


class Student(Perceptron):
    """A trainable perceptron. Its weights start standard normal, so that Q ≈ 1.

    Args:
        n: The number of inputs N.
        activation: g: any elementwise module or function; by default the identity.
        runs: Hold so many independent students, with weights [runs, N] in place of [N].
        generator: The source of the random weights; by default torch's global one.
        device: Of the weights.
        dtype: Of the weights.

    >>> Student(4, torch.tanh)(torch.ones(7, 4)).shape
    torch.Size([7])
    """

    def __init__(
        self,
        n: int,
        activation: Activation | None = None,
        *,
        runs: int | None = None,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(n, activation, runs)
        self.weight = nn.Parameter(self._empty_weight(device, dtype))
        self.activation = matching(self.activation, self.weight)
        self.reset_parameters(generator)

    @torch.no_grad()
    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        self.weight.copy_(normal_like(self.weight, generator))


class Teacher(Perceptron):
    """A frozen perceptron, uniform on the sphere |W*|² = N.

    The clean label is `teacher.activation(teacher.field(inputs))`.

    Args:
        n: The number of inputs N.
        activation: g*: any elementwise module or function; by default the identity.
        output_noise: The standard deviation of Gaussian noise on each label.
        flip: The chance that a label is negated, before that noise.
        runs: Hold so many independent teachers, with weights [runs, N] in place of [N].
        generator: The source of the random weights; by default torch's global one.
        device: Of the weights.
        dtype: Of the weights.

    >>> teacher = Teacher(100, torch.sign, flip=0.1)
    >>> round(teacher.weight.square().sum().item()), teacher(torch.randn(7, 100)).shape
    (100, torch.Size([7]))
    """

    structure: Any = None  # of the inputs of the curve that it is from, as `Problem.structure`

    def __init__(
        self,
        n: int,
        activation: Activation | None = None,
        *,
        output_noise: float = 0.0,
        flip: float = 0.0,
        runs: int | None = None,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(n, activation, runs)
        checks.label_noise(output_noise, flip)
        self.output_noise, self.flip = output_noise, flip
        self.register_buffer("weight", self._empty_weight(device, dtype))
        if self.activation.state_dict():  # a student may share it, and would then train it
            self.activation = copy.deepcopy(self.activation).requires_grad_(False)
        self.activation = matching(self.activation, self.weight)
        self.reset_parameters(generator)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        self.weight.copy_(on_sphere(normal_like(self.weight, generator)))

    def forward(self, inputs: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Noisy labels.

        Args:
            inputs: As for `field`.
            generator: The source of the noise; by default torch's global one.
        """
        labels = super().forward(inputs)
        if self.flip:
            flipped = torch.special.ndtr(normal_like(labels, generator)) < self.flip
            labels = torch.where(flipped, -labels, labels)
        if self.output_noise:
            labels = labels + self.output_noise * normal_like(labels, generator)
        return labels


class Readout(nn.Module):
    """A head on `n` features: y = g(W·S/√N + b), with W of shape [outputs, N].

    Args:
        n: The number of features N.
        outputs: The number of outputs.
        activation: g; by default the identity.
        bias: Whether there is a b, which starts at 0.
        generator: The source of the random weights; by default torch's global one.
        device: Of the weights.
        dtype: Of the weights.

    >>> Readout(4, outputs=3)(torch.ones(7, 4)).shape
    torch.Size([7, 3])
    """

    def __init__(
        self,
        n: int,
        outputs: int = 1,
        activation: Activation | None = None,
        *,
        bias: bool = False,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        checks.whole("n", n, 1, MAX_SIZE)
        checks.whole("outputs", outputs, 1, MAX_SIZE)
        self.n, self.outputs = n, outputs
        self.weight = nn.Parameter(torch.empty(outputs, n, device=device, dtype=dtype))
        activation = Linear() if activation is None else as_module(activation)
        self.activation = matching(activation, self.weight)
        self.bias = nn.Parameter(self.weight.new_empty(outputs)) if bias else None
        self.register_buffer(_MARK, self.weight.new_ones(()))
        self.reset_parameters(generator)

    @classmethod
    def from_linear(cls, linear: nn.Linear, activation: Activation | None = None) -> Self:
        """A readout whose field is the output of that layer. Draws no global randomness.

        Args:
            linear: Its weights are copied.
            activation: g; by default the identity.
        """
        (outputs, n), like = linear.weight.shape, linear.weight
        options: dict[str, Any] = {"dtype": like.dtype, "device": like.device}
        options |= {"bias": linear.bias is not None, "generator": torch.Generator()}
        readout = cls(n, outputs, activation, **options)
        with torch.no_grad():
            readout.weight.copy_(math.sqrt(n) * linear.weight)
            if readout.bias is not None:
                readout.bias.copy_(linear.bias)
        return readout

    @torch.no_grad()
    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """Draw standard normal weights, and set the bias to 0.

        Args:
            generator: By default torch's global one.
        """
        self.weight.copy_(normal_like(self.weight, generator))
        if self.bias is not None:
            self.bias.zero_()

    def field(self, inputs: Tensor) -> Tensor:
        """h = W·S/√N + b, of shape [..., outputs].

        Args:
            inputs: [..., N].
        """
        return nn.functional.linear(inputs, self.weight / math.sqrt(self.n), self.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        """g(h), of shape [..., outputs].

        Args:
            inputs: [..., N].
        """
        return self.activation(self.field(inputs))

    def to_linear(self) -> nn.Linear:
        """The `nn.Linear` that computes the field; `activation` gives the output from it."""
        return _as_linear(self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"n={self.n}, outputs={self.outputs}, bias={self.bias is not None}"

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        *_, errors = others  # which torch raises also under strict=False
        if prefix + "weight" in state and prefix + _MARK not in state:
            errors.append(
                f"{prefix}weight may be an nn.Linear's, which a Readout would divide by √N: load "
                "it into one, and use Readout.from_linear. If it is a Readout's of version 0.1.0, "
                "load perceptron_torch.upgrade_state_dict(module, state)"
            )
        else:
            super()._load_from_state_dict(state, prefix, *others)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if not hasattr(self, _MARK):  # pickled by version 0.1.0
            self.register_buffer(_MARK, self.weight.new_ones(()))


def readout_of(
    weight: Tensor, bias: Tensor | None, activation: Activation | None = None
) -> Readout:
    """With copies of the weights [K, N] and the bias [K]."""
    like: dict[str, Any] = {"dtype": weight.dtype, "device": weight.device}
    like |= {"bias": bias is not None, "generator": torch.Generator()}
    readout = Readout(weight.shape[1], len(weight), activation, **like)
    readout.load_state_dict(readout.state_dict() | {"weight": weight, "bias": bias}, strict=False)
    return readout


def upgrade_state_dict(module: nn.Module, state: Mapping[str, Any]) -> dict[str, Any]:
    """A state dict of version 0.1.0, with the entry that tells a `Readout` from an `nn.Linear`.

    Args:
        module: The readout, or a network with any number of them, that it was saved from.
        state: As `module.state_dict()` then gave it. It is not changed.
    """
    marks = {key: one for key, one in module.state_dict().items() if key.split(".")[-1] == _MARK}
    upgraded: Any = copy.copy(state)  # with the versions that torch keeps beside the entries
    upgraded.update(marks)
    return upgraded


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


def _as_linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    outputs, n = weight.shape
    linear = nn.Linear(n, outputs, bias=bias is not None, device="meta")
    linear.weight = nn.Parameter(weight.detach() / math.sqrt(n))
    if bias is not None:
        linear.bias = nn.Parameter(bias.detach().clone())
    return linear
