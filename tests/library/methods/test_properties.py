"""What must hold for every trainer."""

import itertools
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from perceptron_torch import SettingError, Student, learning_curve, rules, trainers
from perceptron_torch.activations import Erf, Linear, PiecewiseLinear, Sign, Tanh
from perceptron_torch.selection import Orthogonal, Pool, Random
from perceptron_torch.simulation import driver
from tests.helpers import SIGNS, problem

FITS = [
    (Tanh(), Tanh(2), trainers.Pseudoinverse()),
    (Tanh(), Linear(), trainers.Ridge(0.3)),
    (Tanh(), PiecewiseLinear(), trainers.Restricted(0.85)),
    (Tanh(), Erf(), trainers.Adaline(tolerance=1e-2)),
    (Sign(), Linear(), trainers.EarlyStopping(0.05, step_size=0.3)),
    (*SIGNS, trainers.Online()),
    (*SIGNS, trainers.Online(rules.Hebb())),
    (*SIGNS, trainers.Iterated(3)),
    (*SIGNS, trainers.MessagePassing(flip=0.1)),
]
CASES = st.integers(0, 2**31), st.integers(8, 12), st.integers(1, 30)


def fitted(trainer, activation, inputs, targets):
    student = Student.from_weight(torch.ones_like(inputs[..., 0, :]), activation)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        trainer.fit(student, inputs, targets)
    return student.weight


@pytest.mark.slow
@pytest.mark.parametrize(("teacher", "student", "trainer"), FITS)
@given(*CASES)
def test_permuted_inputs_and_single_runs_give_the_same_weights(
    teacher, student, trainer, seed, n, count
):
    rng = torch.Generator().manual_seed(seed)
    _, inputs, targets = problem(rng, teacher, student, n, count, runs=2)
    weights, order = fitted(trainer, student, inputs, targets), torch.randperm(n, generator=rng)
    assert_close(fitted(trainer, student, inputs[..., order], targets), weights[:, order])
    assert_close(fitted(trainer, student, inputs[1], targets[1]), weights[1])


BATCH = [
    *(
        trainers.Pseudoinverse(),
        trainers.Ridge("optimal"),
        trainers.Restricted(),
        trainers.Gibbs(sweeps=2),
    ),
    *(trainers.Adaline(max_steps=3), trainers.EarlyStopping(max_steps=3)),
    *(trainers.Iterated(2), trainers.MessagePassing(max_steps=20)),
]
RULES = [getattr(rules, name)() for name in rules.__all__ if name not in ("Rule", "State")]
ONLINE = [trainers.Online(r, s) for r in RULES for s in (Random(), Orthogonal(), Pool(2))]
ACTIVATIONS = [Linear(), Sign(), Tanh(), PiecewiseLinear(), Erf()]


@pytest.mark.parametrize("trainer", BATCH + ONLINE, ids=lambda trainer: str(trainer)[:70])
@pytest.mark.slow
def test_every_combination_runs_or_is_refused_before_any_work(trainer, monkeypatch):
    simulate, started, ran = driver.simulate, [], 0
    monkeypatch.setattr(driver, "simulate", lambda *a: started.append(1) or simulate(*a))
    for teacher, student, inputs, n in itertools.product(
        ACTIVATIONS, ACTIVATIONS, ["ising", "gaussian"], [1, 2, 3]
    ):
        started.clear()
        try:
            curve = learning_curve(
                teacher, student, trainer, alphas=[1, 2], n=n, runs=1, inputs=inputs
            )
        except SettingError as error:
            refusal = str(error)
        else:
            ran += 1
            assert all(np.isfinite(curve.values(metric)).all() for metric in curve.metrics)
            assert all((curve.values(m) >= 0).all() for m in curve.metrics if "error" in m)
            continue
        assert not started
        assert "\n" not in refusal
        assert " use " in refusal
    assert ran
