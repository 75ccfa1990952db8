"""A soft committee machine learns online: first a plateau, then the escape from it.

On the plateau both hidden units point between the teacher's two. They escape by specialising.
"""

import math

import torch
from matplotlib import pyplot
from torch import Tensor, nn

from perceptron_torch import Student, Teacher
from perceptron_torch.activations import Erf
from perceptron_torch.examples import Gaussian
from perceptron_torch.metrics import overlap

N, LAST_ALPHA, RATE = 50, 240, 1.0


class Committee(nn.Module):
    """The sum of its perceptrons."""

    def __init__(self, units: list[Student] | list[Teacher]) -> None:
        super().__init__()
        self.units = nn.ModuleList(units)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.stack([unit(inputs) for unit in self.units]).sum(0)


generator, activation = torch.Generator().manual_seed(0), Erf(gain=1 / math.sqrt(2))
directions = torch.linalg.qr(torch.randn(N, 2, generator=generator)).Q.T
teachers = [Teacher.from_weight(math.sqrt(N) * row, activation) for row in directions]
start = 1e-3 * torch.randn(2, N, generator=generator)
students = [Student.from_weight(row, activation) for row in start]
teacher, student = Committee(teachers), Committee(students)
optimizer = torch.optim.SGD(student.parameters(), lr=RATE)
test_inputs = Gaussian().sample(4000, N, generator=generator)

errors, overlaps = [], []
for _ in range(LAST_ALPHA):
    inputs = Gaussian().sample(N, N, generator=generator)
    for example, label in zip(inputs, teacher(inputs), strict=True):
        optimizer.zero_grad()
        ((label - student(example)) ** 2 / 2).backward()
        optimizer.step()
    with torch.no_grad():
        errors.append((teacher(test_inputs) - student(test_inputs)).square().mean().item() / 2)
        overlaps.append([overlap(t, s).item() for s in students for t in teachers])
print(f"error at α = 20, 60 and {LAST_ALPHA}: {errors[19]:.3g} {errors[59]:.3g} {errors[-1]:.3g}")

alphas = range(1, LAST_ALPHA + 1)
figure, (top, bottom) = pyplot.subplots(2, sharex=True, figsize=(6.4, 6), layout="constrained")
top.plot(alphas, errors)
top.set(ylabel="generalization error $E_G$", ylim=(0, 0.1))
bottom.plot(alphas, overlaps, label=[f"student {s}, teacher {t}" for s in "12" for t in "12"])
bottom.set(xlabel="load α = P/N", ylabel="overlap ρ")
bottom.legend()
figure.savefig("committee_machine.png", dpi=150)
