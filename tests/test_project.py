"""The architecture, the public names and the examples."""

import ast
import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A module may import only from its own layer and the ones before it.
LAYERS = {
    "perceptron_torch": [
        "_checks _loads _quadrature _devices _arrays _seeding _streams _pace quantities _rounding"
        " _purity _divergence",
        "losses convexity",
        "theory averages finite_committees finite_size verdict sizing",
        "_columns activations perceptron committee examples metrics _inversion rules selection"
        " _profiles _weights _rule_checks _committee_metrics",
        "problems",
        "solvers procedures setting",
        "_fitting _batches _coordinates",
        "trainers",
        "predictions training",
        "overlays scatter rows curves views",
        "simulation",
        "jobs data _old_pickles __init__",
    ],
    "experiments": [
        "errors shell start_up request",
        "config",
        "store",
        "pages",
        "commands",
        "cli __init__ __main__",
    ],
}
# Where each of these may be imported, if anywhere.
HOMES = {
    "experiments": "experiments",
    "hydra": "experiments/config",
    "omegaconf": "experiments/config",
    "tensorboard": "experiments/pages",
    "matplotlib": "experiments/pages perceptron_torch/views perceptron_torch/curves.py",
    "numba": "perceptron_torch/solvers/compiled",
    "sklearn": "nowhere",
}
PUBLIC = {
    "perceptron_torch": (
        "Committee Curve Prediction Readout Setting SettingError Student Teacher data_curve "
        "learning_curve overlay plot predicted_curve upgrade_state_dict"
    ),
    "perceptron_torch.activations": "Erf Linear PiecewiseLinear ReLU Sign Tanh",
    "perceptron_torch.examples": "Correlated Features Gaussian Ising PowerLaw RandomFeatures",
    "perceptron_torch.losses": "Absolute Exponential Hinge Huber Logistic Squared SquaredHinge",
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
        "Adaline Backprop EarlyStopping EmpiricalRisk Fit Gibbs Iterated MaximalStability "
        "MessagePassing Online Pseudoinverse Restricted Ridge Trainer"
    ),
    "perceptron_torch.training": "ExpectedStabilityLoss StoppingCriterion",
    "experiments": "load plot",
}
INTERNAL_METHODS = "next_inputs", "make_query", "spectrum", "function", "directions"


def imports(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def layer(package, name):
    return next(index for index, names in enumerate(LAYERS[package]) if name in names.split())


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_one_way(package):
    for path in (ROOT / package).rglob("*.py"):
        own = layer(package, path.relative_to(ROOT).parts[1].removesuffix(".py"))
        for parts in imports(path):
            assert parts[0] != package or layer(package, parts[1]) <= own, (path, parts)
            for name in HOMES.keys() & parts:
                assert any(path.is_relative_to(ROOT / home) for home in HOMES[name].split()), path


def test_the_architecture_names_only_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    names = re.findall(r"`([\w/]+(?:\.py|/))`", page)
    homes = ROOT, *(ROOT / package for package in LAYERS)
    assert len(names) > 30
    assert [n for n in names if not any((home / n).exists() for home in homes)] == []


def public_callables(module):
    for name in PUBLIC[module].split():
        value = getattr(importlib.import_module(module), name)
        if name not in ("Curve", "SettingError"):  # users do not construct these
            yield value, getattr(value, "__mro__", [value])
        for method in dir(value) if inspect.isclass(value) else ():
            owners = [base for base in value.__mro__ if method in vars(base)]
            is_ours = owners and owners[0].__module__.startswith("perceptron_torch")
            is_named = method == "__call__" or not method.startswith("_")
            if is_ours and is_named and method not in INTERNAL_METHODS:
                bound = getattr(value, method)
                if inspect.isfunction(bound) or inspect.ismethod(bound):
                    yield bound, [getattr(base, method) for base in owners]


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_argument_is_explained(module):
    """In its own docstring, or in that of the method or class that it inherits from."""
    for function, sources in public_callables(module):
        text = "\n".join(source.__doc__ or "" for source in sources)
        names = set(inspect.signature(function).parameters) - {"self"}
        assert {name for name in names if f"    {name}: " not in text} == set(), function


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_argument_has_a_row_in_the_reference(module):
    pages = (ROOT / "docs" / f"{name}.md" for name in ("api", "configuration", "two-layer"))
    text = "".join(page.read_text("utf-8") for page in pages)
    tables = re.findall(r"^\|.*\| (?:Meaning|Effect) \|\n((?:\|.*\n)+)", text, re.MULTILINE)
    first_cells = re.findall(r"^\|([^|]*)", "".join(tables), re.MULTILINE)
    explained = {"self", *re.findall(r"`(\w+)`", "".join(first_cells))}
    for function, _ in public_callables(module):
        assert set(inspect.signature(function).parameters) <= explained, function


def test_the_examples_in_docstrings_run():
    modules = pkgutil.walk_packages([str(ROOT / "perceptron_torch")], "perceptron_torch.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted > 0 for result in results) >= 12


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


@pytest.mark.slow
def test_example_of_own_activation_and_rule(example):
    assert example("own_activation_and_rule") == [[12, 12]] * 3


@pytest.mark.slow
def test_example_of_the_committee_machine(example):
    ((early, late, final),) = example("committee_machine")
    assert 0.5 < late / early < 2
    assert final < late / 100


@pytest.mark.slow
def test_example_of_the_digits(example):
    (before, peak, after), stopped = example("digits_readout")
    assert peak > 2 * max(before, after)
    assert stopped == sorted(stopped, reverse=True)


@pytest.mark.slow
def test_example_of_a_networks_features(example):
    lines = example("network_features")
    assert len(lines) == 2
    assert all(simulated == pytest.approx(predicted, rel=0.05) for simulated, predicted in lines)
