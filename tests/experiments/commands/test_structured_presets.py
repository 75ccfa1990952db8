from pathlib import Path

import numpy as np
import pytest

from experiments import load


def means(curve):
    return curve.values(curve.metrics[0]).mean(0)


@pytest.mark.slow
def test_structured_inputs_run_and_have_a_theory_of_their_own(cli, read_csv, no_figures):
    for inputs in ("power_law inputs.exponent=1", "random_features inputs.activation=relu"):
        setting = f"inputs={inputs} n=20 alphas=3 overwrite=true"
        cli(f"run {setting} runs=3 out=a")
        cli(f"theory {setting} out=b")
        assert load("a").rows()[0]["theory"] == float(read_csv("b/theory.csv")[0]["value"])


@pytest.mark.slow
def test_the_scaling_law_steepens_with_the_teachers_exponent(cli):
    cli("run experiment=scaling_law runs=20 out=a")
    slopes = [np.polyfit(np.log(c.alphas), np.log(means(c)), 1)[0] for c in load("a")]
    assert 0 > slopes[0] > slopes[1] > slopes[2]
    verdicts = {row["verdict"] for row in load("a").rows()}
    assert verdicts == {"agrees", "inconclusive"}


@pytest.mark.slow
def test_double_descent_peaks_where_the_width_is_the_number_of_examples(cli):
    cli("run experiment=double_descent runs=20 out=a")
    results = load("a")
    errors = {
        (settings["trainer"]["_target_"].endswith("Ridge"), settings["n"]): means(curve).item()
        for settings, curve in zip(results.settings, results, strict=True)
    }
    assert {row["examples"] for row in results.rows()} == {100}
    assert errors[False, 100] > 10 * errors[False, 50] > 10 * errors[False, 400]
    assert errors[True, 50] > errors[True, 100] > errors[True, 400]
    assert Path("a/curve.png").exists()
