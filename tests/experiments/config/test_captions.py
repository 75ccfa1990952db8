"""A preset's words stay true under typed overrides."""

import pytest

from experiments.config.compose import request_for
from experiments.request import Command


def request(line):
    return request_for(line.split(), Command("run", []))


def test_a_typed_option_shows_in_the_labels_that_it_outdates():
    changed = request("experiment=relu_vs_erf student=erf")
    assert [part.label for part in changed.parts] == ["ReLU (overridden: student=erf)", "erf(h/√2)"]


def test_a_typed_setting_shows_in_the_title():
    changed = request("experiment=relu_vs_erf trainer.lr=0.1 n=50 runs=3")
    assert changed.figure.title.endswith("start (overridden: trainer.lr=0.1, n=50)")
    assert [part.label for part in changed.parts] == ["ReLU", "erf(h/√2)"]


@pytest.mark.parametrize(
    "line", ["n=50", "experiment=plateau runs=3 seed=1", "experiment=plateau n=50 figure.title=A"]
)
def test_other_titles_stay(line):
    assert "overridden" not in request(line).figure.title


def test_one_n_for_all_widths_is_refused(cli):
    assert "n is this figure's x axis" in cli("run experiment=double_descent n=200", fails=True).err


def test_a_key_without_its_group_is_pointed_to_it(cli):
    assert "did you mean trainer.lr?" in cli("run experiment=plateau lr=0.1", fails=True).err
