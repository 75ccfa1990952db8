import pytest
import torch
from torch.testing import assert_close

from perceptron_torch import SettingError, Student
from perceptron_torch.activations import Linear, Sign, Tanh
from perceptron_torch.metrics import learning_error
from perceptron_torch.rules import ExpectedStability
from perceptron_torch.trainers import EarlyStopping, Online
from perceptron_torch.training import ExpectedStabilityLoss, StoppingCriterion
from tests.helpers import problem


def test_the_criterion_stops_an_ordinary_loop_where_the_trainer_stops(rng):
    student, inputs, targets = problem(rng, Tanh(5), Linear(), n=20, count=80)
    fit = EarlyStopping(0.01, step_size=0.1).fit(student, inputs, targets)

    own, steps = Student.from_weight(torch.zeros(20, dtype=torch.float64)), 0
    optimizer = torch.optim.SGD(own.parameters(), lr=0.1 * 80 / 9)  # η·P, with (1 + √α)² = 9
    stop = StoppingCriterion.for_linear(0.01, inputs, targets)
    while not stop(loss := learning_error(own, inputs, targets)):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        steps += 1
    assert steps == fit.steps
    assert_close(own.weight, student.weight)
    with pytest.raises(SettingError, match="learning rate"):
        stop(float("nan"))


@pytest.mark.parametrize("flip", [0, 0.1])
def test_sgd_on_the_loss_is_the_rule(flip, rng):
    student, inputs, labels = problem(rng, Sign(), Sign(), n=20, count=200)
    Online(ExpectedStability(flip=flip)).fit(student, inputs, labels)

    own = Student.from_weight(torch.zeros(20, dtype=torch.float64))
    loss, optimizer = ExpectedStabilityLoss(own, flip), torch.optim.SGD(own.parameters(), lr=1)
    for example, label in zip(inputs, labels, strict=True):
        optimizer.zero_grad()
        loss(own.field(example), label).backward()
        optimizer.step()
    assert_close(own.weight, student.weight)


@pytest.mark.parametrize("flip", [0, 0.1])
def test_the_losss_gradient_belongs_to_its_value(flip):
    fields = torch.tensor([-30.0, -1, 0, 2, 40], dtype=torch.float64, requires_grad=True)
    loss = ExpectedStabilityLoss(0.7, flip, reduction="none")
    assert torch.autograd.gradcheck(loss, (fields, torch.ones(5)))


def test_the_loss_refuses_other_labels():
    with pytest.raises(SettingError, match="2 \\* labels - 1"):
        ExpectedStabilityLoss()(torch.zeros(2), torch.tensor([0, 1]))
    with pytest.raises(SettingError, match="shape"):
        ExpectedStabilityLoss()(torch.zeros(2, 1), torch.ones(2))
