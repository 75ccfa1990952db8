"""From a setting to a curve: the library's two entry points."""

import contextlib
import copy
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from . import _checks, _simulation, overlays  # noqa: F401  (importing overlays registers them)
from ._loads import Loads, example_counts, parse_loads
from ._simulation import Chunk, Progress
from .activations import Activation, Function, Sign, as_module
from .curves import Curve, Outline, or_none
from .examples import Gaussian, Ising
from .predictions import THEORY, Theory, has_overlay, predict
from .rules import Rule
from .setting import Setting
from .trainers import Online
from .trainers.base import Trainer, traced_counts


def learning_curve(
    teacher: Activation,
    student: Activation,
    trainer: Trainer,
    *,
    alphas: Loads,
    n: int = 100,
    runs: int = 200,
    seed: int = 0,
    inputs: Ising | Gaussian | str = "ising",
    output_noise: float = 0.0,
    flip: float = 0.0,
    test_examples: int = 0,
    save_weights: bool = False,
    device: torch.device | str = "cpu",
    dtype: torch.dtype | str = torch.float64,
    memory_gb: float = 2.0,
) -> Curve:
    """Simulate `runs` students of `n` inputs at each load α = P/N, each with its own teacher.

    `teacher` and `student` are activations. Under one `seed`, all trainers see the same teachers
    and examples. The theory is computed when the curve is first asked for it.

    >>> from perceptron_torch.activations import Linear, Tanh
    >>> from perceptron_torch.trainers import Pseudoinverse
    >>> curve = learning_curve(Tanh(gain=5), Linear(), Pseudoinverse(), alphas=[0.5, 2])
    >>> [row["verdict"] for row in curve.rows() if row["metric"] == "generalization_error"]
    ['agrees', 'agrees']
    """
    job = Job.of(
        teacher,
        student,
        trainer,
        alphas,
        n=n,
        seed=seed,
        inputs=inputs,
        output_noise=output_noise,
        flip=flip,
        test_examples=test_examples,
        save_weights=save_weights,
        device=device,
        dtype=dtype,
    )
    how = job.plan(runs, memory_gb)
    arrays = _simulation.gather(job.simulate([range(runs)], how), runs)
    return Curve(job.outline, arrays, job.theory(), (job.setting.teacher, job.setting.student))


def predicted_curve(
    teacher: Activation,
    student: Activation,
    trainer: Trainer,
    *,
    alphas: Loads,
    output_noise: float = 0.0,
    flip: float = 0.0,
) -> list[dict[str, Any]]:
    """The N → ∞ curve alone, as rows of `alpha`, `metric`, `curve` and `value`.

    `curve` is "theory", or the name of a reference that only approximates or bounds the trainer.
    """
    loads = np.array(parse_loads(alphas))
    if not 0 < loads[0] <= loads[-1] <= 1e6:
        _checks.refuse("alphas", alphas, "loads above 0, up to a million")
    job = Job.of(
        teacher,
        student,
        trainer,
        max(loads[-1], 1e-3),
        n=1000,
        inputs="gaussian",
        output_noise=output_noise,
        flip=flip,
        _is_simulated=False,
    )
    theory = predict(job.setting, job.trainer_type, loads, points=0)
    if not theory.lines:
        raise _checks.SettingError(" ".join(theory.notes))
    return predicted_rows(theory, loads)


def predicted_rows(theory: Theory, alphas: np.ndarray) -> list[dict[str, Any]]:
    return [
        {"alpha": float(alpha), "metric": metric, "curve": name, "value": or_none(value)}
        for name in sorted(theory.lines, key=lambda name: name != THEORY)
        for metric in theory.lines[name]
        for alpha, value in zip(alphas, theory.at(alphas, metric, name), strict=True)
    ]


@dataclass(frozen=True)
class Job:
    """A checked setting with its loads: what `learning_curve` and the command line both run."""

    setting: Setting
    trainer_type: type
    outline: Outline

    @classmethod
    def of(
        cls, teacher: Activation, student: Activation, trainer: Any, alphas: Any, **options: Any
    ) -> "Job":
        if isinstance(trainer, Rule):
            _checks.refuse("trainer", trainer, "Online(rule), the trainer that applies a rule")
        if isinstance(trainer, type) or not callable(getattr(trainer, "fit", None)):
            _checks.refuse(
                "trainer", trainer, "an object with a fit method, such as Pseudoinverse()"
            )
        # A copy, since the theory is computed later and must describe what was simulated.
        is_ours = isinstance(trainer, Trainer) and not {"fit", "update", "reset"} & set(
            vars(trainer)
        )
        own = copy.deepcopy(trainer) if is_ours else _Foreign(trainer)
        setting = Setting(as_module(teacher), as_module(student), own, **options)
        counts, notes = example_counts(parse_loads(alphas), setting.n)
        notes += own._check(setting, counts)
        if own._teacher_informed:
            notes.append("Teacher-informed: this trainer uses knowledge that a student lacks.")
        outline = Outline(
            n=int(setting.n),
            counts=counts,
            traced_counts=traced_counts(counts),
            lead="classification_error"
            if type(setting.student) is Sign
            else "generalization_error",
            teacher_informed=own._teacher_informed,
            output_noise=setting.output_noise,
            flip=setting.flip,
            notes=notes,
        )
        was_changed = isinstance(trainer, Trainer) and not is_ours
        return cls(setting, _Foreign if was_changed else type(trainer), outline)

    @property
    def corrections(self) -> list[str]:
        """What makes this setting's values differ from those that the first release stored."""
        trainer = self.setting.trainer
        is_online = isinstance(trainer, Online)
        applies = {
            "classification_error counts the real mistakes": self.setting._classes is not None,
            "the selection's own choose is used": is_online and trainer.selection._is_users,
            "the trainer's own update and reset are used": is_online
            and _checks.overrides(trainer, Online, "update", "reset")
            and not _checks.overrides(trainer, Online, "fit"),
        }
        return [correction for correction, holds in applies.items() if holds]

    def plan(self, runs: int, memory_gb: float, workers: int = 1) -> _simulation.Plan:
        return _simulation.plan(self.setting, self.outline.counts, runs, memory_gb, workers)

    def theory(self) -> Theory | Callable[[], Theory]:
        """On demand, but at once for a user's code, which may read a variable that changes."""
        setting = self.setting
        parts = [getattr(setting.trainer, name, None) for name in ("rule", "selection")]
        kinds = [
            type(part) for part in (setting.teacher, setting.student, *parts) if part is not None
        ]
        is_ours = all(_is_ours(kind) for kind in (self.trainer_type, *kinds))
        if not is_ours and has_overlay(self.trainer_type):
            # A theory that fails must not cost the simulation; it fails again when asked for.
            with contextlib.suppress(Exception):
                return self.predict()
        if isinstance(setting.trainer, _Foreign):
            setting.trainer = _Foreign(copy.copy(setting.trainer._trainer))
        return self.predict

    def simulate(
        self, missing: Iterable[range], how: _simulation.Plan, progress: Progress = lambda _: None
    ) -> Generator[tuple[range, Chunk], None, None]:
        return _simulation.simulate_all(self.setting, self.outline.counts, missing, how, progress)

    def predict(self) -> Theory:
        alphas = np.array(self.outline.counts) / self.setting.n
        return predict(self.setting, self.trainer_type, alphas)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith(f"{__package__}.") and kind is not Function


class _Foreign(Trainer):
    """Any object with a `fit` method, as a trainer that shows that object's attributes."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer

    def fit(self, student: Any, inputs: Any, targets: Any) -> Any:
        return self._trainer.fit(student, inputs, targets)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._trainer, name)

    def __repr__(self) -> str:
        return repr(self._trainer)
