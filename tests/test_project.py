"""The architecture, the public names and the examples."""

import ast
import importlib
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LIBRARY = ROOT / "perceptron_torch"
# A module may import only from its own layer and the ones before it.
LAYERS = [
    {"_checks", "_loads", "_quadrature", "verdict", "_devices", "_arrays"},
    {"theory", "solvers"},
    {"activations", "perceptron", "examples", "metrics", "_inversion", "rules", "selection"},
    {"setting", "_source", "predictions"},
    {"trainers"},
    {"training", "overlays", "_simulation", "curves"},
    {"jobs", "__init__"},
]
PUBLIC = {
    "perceptron_torch": (
        "Curve Prediction Readout Setting SettingError Student Teacher learning_curve "
        "overlay predicted_curve"
    ),
    "perceptron_torch.activations": "Erf Linear PiecewiseLinear Sign Tanh",
    "perceptron_torch.examples": "Gaussian Ising",
    "perceptron_torch.metrics": (
        "classification_error estimated_error generalization_error learning_error "
        "order_parameters overlap"
    ),
    "perceptron_torch.rules": (
        "AdaTron Adaline ExpectedStability GradientDescent Hebb OptimalLinear Perceptron "
        "Relaxation Rule State"
    ),
    "perceptron_torch.selection": "Orthogonal Pool Random",
    "perceptron_torch.trainers": (
        "Adaline EarlyStopping Fit Gibbs Iterated MessagePassing Online Pseudoinverse "
        "Restricted Ridge Trainer"
    ),
    "perceptron_torch.training": "ExpectedStabilityLoss StoppingCriterion",
    "experiments": "load plot",
}


def imports(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def layer(name):
    return next(index for index, names in enumerate(LAYERS) if name in names)


def test_imports_point_one_way():
    for path in LIBRARY.rglob("*.py"):
        own = layer(path.relative_to(LIBRARY).parts[0].removesuffix(".py"))
        for package, *rest in imports(path):
            assert package not in (
                "experiments",
                "hydra",
                "omegaconf",
                "tensorboard",
                "matplotlib",
                "sklearn",
            ), path
            assert "tensorboard" not in rest, path
            assert package != "perceptron_torch" or layer(rest[0]) <= own, (path, rest)


@pytest.mark.parametrize("module", PUBLIC)
def test_public_names_stay_and_are_documented(module):
    names, manual = PUBLIC[module].split(), (ROOT / "docs/api.md").read_text("utf-8")
    assert sorted(importlib.import_module(module).__all__) == sorted(names)
    assert [name for name in names if f"`{name}" not in manual] == []


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Runs an example, and gives the last three numbers of each line that it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")

    def run(name):
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        assert Path(f"{name}.png").exists()
        lines = capsys.readouterr().out.splitlines()
        return [[float(x) for x in re.findall(r"\d[\d.e-]*", line)[-3:]] for line in lines]

    return run


def test_example_of_own_activation_and_rule(example):
    assert example("own_activation_and_rule") == [[12, 12]] * 3


def test_example_of_the_committee_machine(example):
    ((early, late, final),) = example("committee_machine")
    assert 0.5 < late / early < 2
    assert final < late / 100


def test_example_of_the_digits(example):
    (before, peak, after), stopped = example("digits_readout")
    assert peak > 2 * max(before, after)
    assert stopped == sorted(stopped, reverse=True)
