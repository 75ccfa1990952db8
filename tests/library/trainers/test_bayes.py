"""The iterated rule, and message passing as its yardstick."""

import math

import numpy as np
import pytest
import scipy.stats
from torch.testing import assert_close

from perceptron_torch import learning_curve
from perceptron_torch.results.averages import mean_and_error
from perceptron_torch.trainers import Iterated, MessagePassing
from tests.helpers import SIGNS, assert_agrees, design, problem, theory


@pytest.mark.parametrize(("n", "flip"), [(100, 0), (200, 0), (100, 0.1)])
@pytest.mark.slow
def test_message_passing_reaches_the_bayes_curve(n, flip):
    assert_agrees(
        learning_curve(*SIGNS, MessagePassing(flip), alphas=[1, 5], n=n, runs=100, flip=flip)
    )


def test_message_passing_ignores_the_scale_of_the_inputs(rng):
    student, inputs, labels = problem(rng, *SIGNS, n=30, count=90)
    MessagePassing().fit(student, inputs, labels)
    expected = student.weight.clone()
    MessagePassing().fit(student, 10 * inputs, labels)
    assert_close(student.weight, expected)


def test_iterated_sweeps_equal_a_plain_loop(rng):
    student, inputs, labels = problem(rng, *SIGNS, n=10, count=20)
    Iterated(sweeps=4).fit(student, inputs, labels)
    overlap = theory(*SIGNS, Iterated(), 2, "Bayes")["overlap"]
    width, weight = math.sqrt(1 - overlap**2) / overlap, np.zeros(10)
    for example in np.tile((design(inputs) * labels[:, None]).numpy(), (4, 1)):
        z = weight @ example / (width * math.sqrt(np.mean(weight**2))) if weight.any() else 0
        weight += width * scipy.stats.norm.pdf(z) / scipy.stats.norm.cdf(z) * example
    assert_close(student.weight.detach().numpy(), weight)


@pytest.mark.parametrize(("overlap", "gap"), [("bayes", -3.3e-3), ("measured", -4.2e-3)])
@pytest.mark.slow
def test_the_iterated_rule_falls_short_of_bayes(overlap, gap):
    """The first gap is the replica value; the second was measured with 400 runs, to ±0.3e-3."""
    options = {"alphas": 1, "n": 149, "runs": 150}
    iterated = learning_curve(*SIGNS, Iterated(overlap=overlap), **options)
    bayes = learning_curve(*SIGNS, MessagePassing(), **options)
    mean, error = mean_and_error(iterated.values("overlap") - bayes.values("overlap"))
    assert abs(mean - gap) < 4 * np.hypot(error, 0.3e-3 * (overlap == "measured"))
    assert mean + 3 * error < -1e-3  # the paper's claim
    assert {row["verdict"] for row in iterated.rows()} == {"no theory"}


def test_a_run_stops_when_its_learning_error_stops_falling():
    options = {"alphas": 3, "n": 30, "runs": 10}
    full = learning_curve(*SIGNS, Iterated(20), **options)
    stopped = learning_curve(*SIGNS, Iterated(20, stop="learning_error"), **options)
    wrong, errors = (
        full.arrays[f"trace/sweep/{m}"][:, 0] for m in ("misclassified", "classification_error")
    )
    last = (np.diff(wrong) >= 0).argmax(1) + 1
    assert np.array_equal(stopped.values("stopping_step")[:, 0], last + 1)
    assert_close(stopped.values("classification_error")[:, 0], errors[np.arange(10), last])
    assert_close(full.values("learning_error"), 2 * full.values("misclassified"))
