import math

import pytest
import torch

from perceptron_torch import SettingError, Student, learning_curve
from perceptron_torch.activations import Linear, Tanh
from perceptron_torch.trainers import Gibbs
from tests.helpers import assert_agrees


@pytest.mark.parametrize(("n", "runs"), [(100, 200), (200, 80)])
@pytest.mark.parametrize("trainer", [Gibbs(5, 1), Gibbs(50, 1.5), Gibbs(math.inf, 1)])
@pytest.mark.slow
def test_samples_follow_the_replica_solution(n, runs, trainer):
    curve = learning_curve(Tanh(5), Linear(), trainer, alphas=[0.3, 2], n=n, runs=runs)
    assert_agrees(curve)
    assert curve.values("Q") == pytest.approx(trainer.Q)


@pytest.mark.parametrize("count", [1, 4])
def test_samples_are_exact_in_three_dimensions(count, rng):
    """Against uniform points on the sphere, weighted by exp(−βP·E_L)."""
    runs, beta, gain = 4000, 2.0, 1.5
    inputs, targets = torch.randn(count, 3, generator=rng), torch.randn(count, generator=rng)
    student = Student(3, Linear(gain), runs=runs)
    Gibbs(beta, Q=2).fit(student, inputs.expand(runs, -1, -1), targets.expand(runs, -1), rng)

    points = math.sqrt(6) * torch.nn.functional.normalize(torch.randn(10**6, 3, generator=rng))
    energy = (targets - gain * points @ inputs.T / math.sqrt(3)).square().sum(1) / 2
    for power in (1, 2):
        expected, samples = torch.softmax(-beta * energy, 0) @ points**power, student.weight**power
        assert ((samples.mean(0) - expected).abs() < 4 * samples.std(0) / math.sqrt(runs)).all()


def test_only_a_linear_student():
    with pytest.raises(SettingError, match="use student=Linear"):
        learning_curve(Tanh(), Tanh(), Gibbs(), alphas=1)
