import itertools
import math
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from perceptron_torch import (
    Prediction,
    SettingError,
    learning_curve,
    metrics,
    overlay,
    predicted_curve,
)
from perceptron_torch.activations import Linear, Tanh
from perceptron_torch.trainers import Online, Pseudoinverse, Ridge, Trainer
from tests.helpers import (
    SIGNS,
    STORED,
    WAYS,
    assert_agrees,
    assert_same_values,
    job_of,
    small_curve,
    source_of,
)


def curve_of(trainer=None, **options):
    options = {"alphas": [0.5, 2], "runs": 4} | options
    return learning_curve(Tanh(2), Linear(), trainer or Pseudoinverse(), **options)


@pytest.mark.parametrize("way", WAYS)
def test_a_run_depends_on_nothing_but_its_seed_and_number(way):
    before = torch.get_rng_state()
    whole = small_curve(way)
    assert torch.equal(before, torch.get_rng_state())

    assert_same_values(small_curve(way, runs=1), whole, runs=slice(1))
    # A smooth loss starts from the load before. Each W is certified to 1e-6, and so Q to 2e-6.
    tolerance = 4e-6 if way == "logistic" else 1e-7
    assert_same_values(small_curve(way, alphas=3), whole, loads=slice(1, 2), tolerance=tolerance)
    assert_same_values(small_curve(way, alphas=0.6), whole, loads=slice(1))
    R = "R" if "R" in whole.metrics else "R_1_1"
    assert not np.allclose(small_curve(way, seed=1).values(R), whole.values(R))


@pytest.mark.slow
@given(st.sampled_from(list(WAYS)), st.integers(0, 2**40), st.floats(1, 4))
def test_any_memory_budget_gives_the_same_results(way, seed, room):
    with pytest.raises(SettingError, match="memory_gb") as refusal:
        small_curve(way, memory_gb=1e-9)
    least = float(str(refusal.value).split("need ")[1].split()[0])
    tight = small_curve(way, seed=seed, memory_gb=1.01 * room * least)
    assert_same_values(tight, small_curve(way, seed=seed))


@pytest.mark.parametrize("way", ["pseudoinverse", "restricted", "early_stopping", "gibbs"])
def test_chunks_in_threads_give_the_same_results(way):
    alone = small_curve(way, runs=25)
    torch.set_num_threads(3)
    try:
        together = small_curve(way, runs=25)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
    for key, values in alone.arrays.items():
        np.testing.assert_allclose(together.arrays[key], values, atol=1e-9)


def test_chunks_shrink_with_the_budget():
    setting = Tanh(), Linear(), Pseudoinverse(), [4]
    tight, roomy = (job_of(*setting, runs=100, memory_gb=gb).plan for gb in (0.01, 2))
    assert tight.runs_at_once == 1 < roomy.runs_at_once


def test_seeds_and_runs_share_no_stream():
    seeds = [0, 1, 2, 2**32, 2**32 + 1]
    weights = [source_of(range(4), seed=s).teacher_weight for s in seeds]
    assert len(torch.cat(weights)[:, 0].unique()) == 20


def test_every_input_is_an_unbiased_sign():
    inputs = source_of(range(2), n=131).draw(4000)
    assert inputs.unique().tolist() == [-1, 1]
    assert inputs.mean(1).abs().max() < 4.5 / math.sqrt(4000)  # 262 means, so 4.5 deviations


@pytest.mark.parametrize(
    ("alphas", "counts"),
    [
        (0.29, [29]),
        ([2, 0.5, 2, 0.501], [50, 200]),
        (np.array([0.1, 0.2]), [10, 20]),
        ("0.1..0.4/4", [10, 20, 30, 40]),
        ("0.01..1/3/log", [1, 10, 100]),
    ],
)
def test_loads(alphas, counts):
    assert curve_of(alphas=alphas).alphas.tolist() == [count / 100 for count in counts]


def test_a_load_without_examples_is_skipped_with_a_note():
    curve = curve_of(alphas=[0, 0.001, 2])
    assert curve.alphas.tolist() == [2]
    assert "Skipped α = 0, 0.001" in curve.notes[0]


@pytest.mark.parametrize(
    "bad",
    [
        *(
            {"alphas": a}
            for a in (
                [],
                -1,
                math.nan,
                math.inf,
                0.001,
                "1:2",
                "0..1/3/log",
                "1..2/9999",
                None,
                1e8,
            )
        ),
        *({"n": 0}, {"n": 2.5}, {"runs": 0}, {"runs": 10**7}, {"seed": -1}, {"flip": 1.5}),
        *({"output_noise": -1}, {"inputs": "uniform"}, {"dtype": torch.float16}, {"device": "gpu"}),
        *({"device": "cuda:99"}, {"memory_gb": 0}, {"test_examples": -1}),
    ],
    ids=str,
)
def test_bad_settings_are_refused_by_name(bad):
    with pytest.raises(SettingError, match=f"^{next(iter(bad))}="):
        curve_of(**bad)


@pytest.mark.parametrize(
    "teacher", [Tanh, nn.Softmax(0), torch.log, "tanh", lambda h: h.float(), math.tanh, torch.relu_]
)
def test_an_activation_must_be_an_elementwise_function(teacher):
    with pytest.raises(SettingError, match=r"use an (elementwise function|instance)"):
        learning_curve(teacher, Linear(), Pseudoinverse(), alphas=1)


def test_rows_of_a_single_run():
    rows = curve_of(runs=1).rows()
    assert list(rows[0])[:7] == ["alpha", "metric", "mean", "sem", "median", "theory", "verdict"]
    assert {(row["sem"], row["verdict"]) for row in rows} == {(None, "inconclusive")}


def test_the_standard_error_is_that_of_the_mean():
    curve = curve_of()
    values, row = curve.values("generalization_error")[:, 0], curve.rows()[0]
    assert (row["mean"], row["sem"]) == pytest.approx((values.mean(), values.std(ddof=1) / 2))


def test_a_sign_student_leads_with_its_classification_error():
    curve = learning_curve(*SIGNS, Online(), alphas=1, runs=2)
    assert curve.metrics[0] == "classification_error"
    assert "learning_error" not in curve.metrics


def test_the_test_error_estimates_the_clean_error():
    curve = curve_of(test_examples=2000, runs=30, output_noise=0.5, inputs="gaussian")
    gap = curve.values("test_error") - curve.values("generalization_error")
    assert (abs(gap.mean(0)) < 4 * gap.std(0) / math.sqrt(30)).all()


def test_trained_students_come_out():
    curve = pickle.loads(pickle.dumps(curve_of(save_weights=True, output_noise=0.2)))
    for (load, alpha), run in itertools.product(enumerate(curve.alphas), [0, 3]):
        error = metrics.generalization_error(curve.teacher(run), curve.student(alpha, run))
        assert error.item() == pytest.approx(curve.values("generalization_error")[run, load])
    assert curve.teacher().output_noise == 0.2
    with pytest.raises(SettingError, match="one of the curve's loads"):
        curve.student(1)
    with pytest.raises(SettingError, match="save_weights"):
        curve_of().student(2)


@pytest.mark.parametrize("teacher", [nn.ReLU(), torch.sin, nn.GELU()])
def test_any_teacher_gets_its_theory(teacher):
    assert_agrees(learning_curve(teacher, Linear(), Pseudoinverse(), alphas=[0.4, 3], runs=300))


def test_a_student_may_bring_its_inverse():
    def leaky(field):
        return torch.where(field > 0, field, 0.5 * field)

    with pytest.raises(SettingError, match="leaky has no inverse"):
        learning_curve(Tanh(), leaky, Pseudoinverse(), alphas=1)
    leaky.inverse = lambda output: torch.where(output > 0, output, 2 * output)
    assert_agrees(
        learning_curve(Tanh(), leaky, Pseudoinverse(), alphas=[0.3, 3], output_noise=0.3, runs=300)
    )


@pytest.mark.parametrize("base", [object, Trainer, Ridge])
def test_one_fit_gives_a_curve_and_one_registration_its_theory(base):
    class Correlator(base):
        scale = 2.0

        def fit(self, student, inputs, targets):
            student.weight.data = self.scale * (targets[..., None] * inputs).sum(1) / student.n**0.5

    without = learning_curve(*SIGNS, Correlator(), alphas=[1, 3])
    assert {row["verdict"] for row in without.rows()} == {"no theory"}
    assert "none is registered for Correlator" in without.notes[0]

    @overlay(Correlator)
    def predict(setting, alphas):
        R, scale = alphas * math.sqrt(2 / math.pi), setting.trainer.scale
        return Prediction(setting.metrics(Q=scale**2 * (alphas + R**2), R=scale * R))

    assert_agrees(learning_curve(*SIGNS, Correlator(), alphas=[1, 3]))


def test_a_fit_from_a_mixin_is_not_bypassed():
    class Idle:
        def fit(self, student, inputs, targets):
            pass

    class Mixed(Idle, Ridge):
        pass

    assert not curve_of(Mixed()).values("Q").any()


def test_a_fit_that_only_returns_its_weights_is_told_so():
    class Returning:
        def fit(self, student, inputs, targets):
            return inputs.sum(1)

    with pytest.raises(SettingError, match=r"set student\.weight"):
        curve_of(Returning())


def test_a_users_random_trainer_is_seeded_and_leaves_the_global_generator_alone():
    class Guess:
        def fit(self, student, inputs, targets):
            student.reset_parameters()

    before = torch.get_rng_state()
    assert_same_values(curve_of(Guess()), curve_of(Guess()))
    assert torch.equal(before, torch.get_rng_state())


def test_predicted_curve_says_why_it_has_nothing():
    with pytest.raises(SettingError, match="none is registered"):
        predicted_curve(Tanh(), Linear(), Trainer(), alphas=1)


def test_curves_that_the_first_release_pickled_open():
    """Two have their theory still to compute. Never regenerate the file."""
    pairs = pickle.loads((STORED / "0b69fa2/curves.pickle").read_bytes())
    assert len(pairs) == 3
    for curve, rows in pairs:
        released = [{column: row[column] for column in rows[0]} for row in curve.rows()]
        now, then = released[-1].pop("margin"), rows[-1].pop("margin")
        assert now > then or now == pytest.approx(then)  # E_L's allowance has grown
        assert released == [pytest.approx(row) for row in rows]
        assert curve.student(2).n == 6
