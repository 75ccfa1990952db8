"""From a function of tensors to its tape."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from .operations import COPIES, FILLS, PRIMITIVES, QUICK_POWERS, REWRITES, VIEWS
from .tape import NotRecordable, Op, Tape

_LENGTH = 2  # of the arguments: with more than one element, `if` and `float` fail on them
_MOST_INSTRUCTIONS = 1000
_EXACT_TYPES = torch.float64, torch.float32, torch.bool  # a tape rounds to these as torch does


def record(function: Callable[..., Tensor], arity: int) -> Tape:
    """The tape of a pure function of so many float64 tensors, or `NotRecordable`."""
    # A thread of its own has none of the caller's autocast, inference mode or profiler.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_record, function, arity).result()


def _record(function: Callable[..., Tensor], arity: int) -> Tape:
    arguments = [torch.full([_LENGTH], 0.5, dtype=torch.float64) for _ in range(arity)]
    recorder = _Recorder(arguments)
    try:
        with _WithinTorch(), recorder:
            output = function(*arguments)
        result = recorder.row_of(output)
    except Exception as error:
        raise NotRecordable(
            "needs a Python number, such as for `if` or `math`, where the loop has a tensor"
        ) from error
    code = [(op, row, *operands) for (op, *operands), row in recorder.instructions.items()]
    return Tape(np.array(code, np.uint64).reshape(-1, 5), np.array(recorder.start), result)


class _WithinTorch(TorchFunctionMode):
    """What becomes of values that leave torch would be missing from the tape."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function.__name__ in ("numpy", "tolist", "__array__"):
            raise NotRecordable("turns a tensor into a numpy array or a list")
        return function(*args, **kwargs or {})


class _Recorder(TorchDispatchMode):
    """Sees each operation that torch runs, also in a backward pass. Rows are written only once."""

    def __init__(self, arguments: list[Tensor]) -> None:
        super().__init__()
        self.start = [0.0] * len(arguments)
        self.instructions: dict[tuple[int, ...], int] = {}  # operation and operands → result
        self._constants: dict[str, int] = {}
        # A tensor is known by its memory, which is not reused while the tensor is kept here.
        self._tensors = {x.data_ptr(): (x, row) for row, x in enumerate(arguments)}
        self._writable: set[int] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # else the first call imports torch's compiler, which takes seconds

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = operation.overloadpacket.__name__, kwargs or {}
        if name in VIEWS:
            return _elementwise(name, operation(*args, **kwargs))
        if name.endswith("_") and args[0].data_ptr() not in self._writable:
            raise NotRecordable("changes a tensor that it was given")
        name = name.removesuffix("_")
        if name == "sum":  # `derivative` starts from one, but nothing may read its value
            row = -1
        elif name not in FILLS:
            row = self._row_from(name, operation, args, kwargs)
        result = _elementwise(name, operation(*args, **kwargs))
        if name in FILLS:
            row = self._constant(result.flatten()[0].item())
        elif row >= 0:
            row = self._rounded(row, result.dtype, name)
        self._tensors[result.data_ptr()] = result, row
        self._writable.add(result.data_ptr())
        return result

    def row_of(self, operand: Tensor | float) -> int:
        if not isinstance(operand, Tensor):
            return self._constant(operand)
        if operand.data_ptr() not in self._tensors:
            if operand.numel() != 1:
                raise NotRecordable("reads a tensor that it did not compute from its arguments")
            return self._constant(operand.tolist() if operand.ndim == 0 else operand.tolist()[0])
        if (row := self._tensors[operand.data_ptr()][1]) < 0:
            raise NotRecordable("sums over the runs")
        return row

    def _row_from(self, name: str, operation: Any, args: Any, kwargs: Any) -> int:
        """Of an operation's result, found before the operation can overwrite an operand."""
        if name in COPIES:
            dtype = kwargs.get("dtype") or args[0].dtype
            if args[0].dtype != torch.bool and dtype not in _EXACT_TYPES:
                raise NotRecordable(f"converts to {dtype}")
            return self.row_of(args[0])
        if name.startswith("bitwise") and not all(map(_is_boolean, args)):
            raise NotRecordable(f"calls {name} on whole numbers")
        if name == "pow" and isinstance(args[1], int | float) and args[1] in QUICK_POWERS:
            with self:
                return self.row_of(QUICK_POWERS[args[1]](args[0]))
        if name in PRIMITIVES and not kwargs and operation._overloadname != "out":  # noqa: SLF001
            if name in ("add", "sub") and len(args) == 3:
                raise NotRecordable(f"calls {name} with alpha")
            return self._instruction(PRIMITIVES[name], *map(self.row_of, args))
        try:
            with self:
                return self.row_of(REWRITES[name](*args, **kwargs))
        except (KeyError, TypeError):
            keywords = f" with {', '.join(kwargs)}" if name in PRIMITIVES | REWRITES else ""
            shown = "item" if name == "_local_scalar_dense" else name
            raise NotRecordable(f"calls {shown}{keywords}, which a tape lacks") from None

    def _rounded(self, row: int, dtype: torch.dtype, name: str) -> int:
        """As torch stores it: a boolean times a Python float, for one, is a float32."""
        if dtype == torch.float32:
            return self._instruction(Op.TO_FLOAT32, row)
        if dtype not in (*_EXACT_TYPES, torch.int64, torch.int32):
            raise NotRecordable(f"computes in {dtype}")
        if dtype == torch.bool and name in ("add", "_to_copy"):
            return self._instruction(Op.LESS, self._constant(0), self._instruction(Op.ABS, row))
        return row

    def _instruction(self, op: Op, *operands: int) -> int:
        key = op, *(operands * 3)[:3]  # an unused operand repeats a used one
        if key not in self.instructions:
            if len(self.instructions) == _MOST_INSTRUCTIONS:
                raise NotRecordable(f"takes more than {_MOST_INSTRUCTIONS} operations")
            self.instructions[key] = self._new_row(0.0)
        return self.instructions[key]

    def _constant(self, value: Any) -> int:
        key = float(value).hex()  # which tells −0 from 0
        if key not in self._constants:
            self._constants[key] = self._new_row(float(value))
        return self._constants[key]

    def _new_row(self, start: float) -> int:
        self.start.append(start)
        return len(self.start) - 1


def _elementwise(name: str, result: Tensor) -> Tensor:
    if result.shape not in ((), (1,), (_LENGTH,)):
        raise NotRecordable(f"changes a tensor's shape, by {name}")
    return result


def _is_boolean(operand: Tensor | float) -> bool:
    return operand.dtype == torch.bool if isinstance(operand, Tensor) else isinstance(operand, bool)
