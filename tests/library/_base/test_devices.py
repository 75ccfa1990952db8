"""`python -m pytest -m cuda` runs the checks that need a GPU."""

import dataclasses

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from perceptron_torch import Readout, Student, Teacher, trainers
from perceptron_torch.activations import Linear, PiecewiseLinear, Sign, Tanh
from perceptron_torch.examples import Correlated, PowerLaw, RandomFeatures
from perceptron_torch.simulation.driver import simulate
from tests.helpers import SIGNS, WAYS, assert_same_values, job_of, problem, small_curve

# Among ±1 queries with equal fields, rounding picks one, and each device rounds in its own way.
WITH_TIES = ("hebb", "relaxation")


@pytest.mark.cuda
@pytest.mark.parametrize("way", [way for way in WAYS if way not in WITH_TIES])
def test_cuda_agrees_with_the_cpu(way):
    assert_same_values(small_curve(way, device="cuda"), small_curve(way), tolerance=1e-6)


@pytest.mark.cuda
@pytest.mark.parametrize("way", WITH_TIES)
def test_queries_on_cuda_agree_with_the_cpu_in_the_mean(way):
    on_gpu, on_cpu = (small_curve(way, runs=2000, device=device) for device in ("cuda", "cpu"))
    for metric in on_cpu.metrics:
        gaps = on_gpu.values(metric) - on_cpu.values(metric)
        assert (abs(gaps.mean(0)) <= 4 * gaps.std(0) / len(gaps) ** 0.5 + 1e-9).all(), metric


@pytest.mark.cuda
@pytest.mark.parametrize(
    "trainer", [trainers.Pseudoinverse(), trainers.EarlyStopping(0.1), trainers.Online()]
)
def test_fit_on_cuda_agrees_with_the_cpu(trainer, rng):
    student, inputs, targets = problem(rng, Sign(), Linear(), n=20, count=50)
    on_gpu = Student(20, device="cuda", dtype=torch.float64)
    trainer.fit(student, inputs, targets)
    trainer.fit(on_gpu, inputs.cuda(), targets.cuda())
    torch.testing.assert_close(on_gpu.weight.cpu(), student.weight)


def test_modules_keep_to_their_device_with_fake_tensors():
    with FakeTensorMode(), torch.no_grad():
        inputs = torch.empty(3, 4, device="meta")
        modules = Student(4, Tanh(), device="meta"), Readout(4, 2, bias=True, device="meta")
        for module in (*modules, Teacher(4, Sign(), flip=0.1, output_noise=0.1, device="meta")):
            assert module(inputs).device.type == "meta"


PRETEND = torch.device("cpu", 7)


class PretendDevice(TorchFunctionMode):
    """Marks the tensors that would be on a GPU, and objects wherever CUDA would.

    Fake tensors hold no values, so they cannot follow a loop that stops on one; these do.
    """

    def __init__(self):
        super().__init__()
        self.waits = 0
        self.uploaded = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        marks = [getattr(tensor, "is_away", False) for tensor in tensors]
        if function == torch.Tensor.device.__get__:
            return PRETEND if marks[0] else torch.device("cpu")
        devices = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        is_away = devices[0] == PRETEND if devices else any(marks)
        if name in ("to", "cpu"):
            is_away = name == "to" and (is_away if devices else marks[-1])
            if is_away and not marks[0]:
                self.uploaded.append(tensors[0])
        elif name in ("__getitem__", "__setitem__"):
            assert marks[0] or not any(marks), "a host tensor is indexed from the device"
        elif any(marks) and name != "copy_":
            # Only plain arithmetic takes a scalar from the host.
            takes_scalars = name.strip("_") in ("add", "sub", "mul", "div")
            on_host = [
                t
                for t, mark in zip(tensors, marks, strict=True)
                if not mark and (t.ndim or not takes_scalars)
            ]
            assert not on_host, f"{name} mixes devices"
            assert name not in ("numpy", "__array__"), "a device tensor is read without .cpu()"
        if any(marks) and name in (
            "item",
            "new_tensor",
            "tolist",
            "cpu",
            "nonzero",
            "__bool__",
            "__int__",
            "__float__",
        ):
            self.waits += 1
        result = function(*args, **kwargs)
        if name in ("to", "cpu") and is_away != marks[0]:
            result = result.clone()
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, torch.Tensor) and name != "copy_":
                tensor.is_away = is_away
        return result


def on_pretend_device(teacher, student, trainer, alphas, **options):
    job = job_of(teacher, student, trainer, alphas, n=16, engine="eager", **options)  # as on a GPU
    job.method.context = dataclasses.replace(job.context, device=PRETEND)
    with PretendDevice() as device:
        simulate(job.method, range(3))
    return device


def test_the_pretend_device_objects():
    with PretendDevice(), pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(2).to(PRETEND) + torch.ones(2)


@pytest.mark.parametrize("way", WAYS)
def test_no_trainer_mixes_devices(way):
    *setting, options = WAYS[way]
    assert on_pretend_device(*setting, [0.5, 1, 2], **options).uploaded


@pytest.mark.parametrize(
    "way", ["expected_stability", "measured", "hebb", "relaxation", "chain", "iterated"]
)
@pytest.mark.slow
def test_online_steps_never_wait_for_the_device(way):
    *setting, options = WAYS[way]
    short, long = (on_pretend_device(*setting, [alpha], **options) for alpha in (5, 15))
    assert short.waits == long.waits
    assert len(long.uploaded) - len(short.uploaded) < 10 * 16 / 32  # less than once a block


@pytest.mark.parametrize(
    ("student", "solver", "most"),
    [(Tanh(), "autograd", 1), (PiecewiseLinear(), "auto", 1), (Tanh(), "auto", 2)],
)
def test_descent_waits_once_a_block_and_once_more_to_check_its_strides(student, solver, most):
    ways = (trainers.Adaline(max_steps=steps, solver=solver) for steps in (40, 40 + 96))
    short, long = (on_pretend_device(Tanh(5), student, way, [2]).waits for way in ways)
    assert 96 / 32 <= long - short <= most * 96 / 32


def test_newton_steps_do_not_mix_devices():
    assert on_pretend_device(Tanh(), Tanh(), trainers.Adaline(), [0.5, 2]).uploaded


def test_signs_travel_as_packed_bits():
    uploaded = on_pretend_device(*SIGNS, trainers.Online(), [20]).uploaded
    assert {tensor.dtype for tensor in uploaded if tensor.ndim == 3} == {torch.uint8}


STRUCTURED = [PowerLaw(), Correlated(torch.eye(16) + 0.5), RandomFeatures(5)]


@pytest.mark.parametrize("inputs", STRUCTURED, ids=str)
@pytest.mark.parametrize("trainer", [trainers.Ridge(), trainers.EarlyStopping()])
def test_structured_inputs_mix_no_devices(trainer, inputs):
    assert on_pretend_device(Tanh(), Linear(), trainer, [0.5, 2], inputs=inputs).uploaded


@pytest.mark.cuda
@pytest.mark.parametrize("inputs", STRUCTURED, ids=str)
def test_structured_inputs_on_cuda_agree_with_the_cpu(inputs):
    options = {"n": 16, "inputs": inputs}
    on_gpu, on_cpu = (small_curve("ridge", device=d, **options) for d in ("cuda", "cpu"))
    assert_same_values(on_gpu, on_cpu, tolerance=1e-6)
