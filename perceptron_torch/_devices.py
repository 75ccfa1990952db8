"""Where to compute: a device that really works, and a place for float64."""

import re
import warnings

import torch
from torch import Tensor

from . import _checks


def resolve(name: torch.device | str) -> torch.device:
    """The device of that name. `auto` is the first GPU on which float64 algebra works."""
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", str(name)):
        _checks.refuse("device", str(name), "auto, cpu, cuda or cuda:K")
    if name == "auto":
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        gpus = (torch.device(f"cuda:{index}" if count > 1 else "cuda") for index in range(count))
        return next((gpu for gpu in gpus if _trouble_with(gpu) is None), torch.device("cpu"))
    device = torch.device(name)
    if device.type == "cuda" and (trouble := _trouble_with(device)):
        raise _checks.SettingError(f'device={name} is not available ({trouble}): use device="cpu"')
    return device


def _trouble_with(gpu: torch.device) -> str | None:
    """PyTorch also lists a card that is too old for its build, or whose driver is."""
    if (gpu.index or 0) >= (count := torch.cuda.device_count()):
        return f"PyTorch sees {count} CUDA devices"
    try:
        with warnings.catch_warnings(action="ignore"):
            matrix = torch.eye(2, dtype=torch.float64, device=gpu)
            torch.linalg.cholesky(matrix @ matrix + 1).sum().item()
    except Exception as error:  # PyTorch raises several kinds, depending on what is missing
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def float64_home(device: torch.device) -> torch.device:
    """The device itself, or the CPU for Apple's MPS, which has no float64."""
    return torch.device("cpu") if device.type == "mps" else device


def in_float64(values: Tensor, near: torch.device | None = None) -> Tensor:
    """A float64 version, on the tensor's own device or on `near` if that has float64."""
    return values.to(float64_home(near or values.device)).double()


def like(values: Tensor, other: Tensor) -> Tensor:
    """In the dtype and on the device of `other`, in the order that MPS accepts."""
    return values.to(other.dtype).to(other.device)
