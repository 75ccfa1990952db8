"""The keys of a config and their types. Their defaults are in conf/config.yaml."""

from dataclasses import dataclass, field, fields
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING

from ..request import FigureSpec

GROUPS = ("teacher", "student", "trainer", "rule", "selection", "inputs")


@dataclass
class CurveSpec:
    label: str = MISSING
    overrides: list[str] = field(default_factory=list)


@dataclass
class Config:
    # A group's keys are the arguments of its `_target_`, which checks them.
    teacher: Any = MISSING
    student: Any = MISSING
    trainer: Any = MISSING
    rule: Any = MISSING
    selection: Any = MISSING
    inputs: Any = MISSING
    n: int = MISSING
    runs: int = MISSING
    alphas: Any = MISSING
    seed: int = MISSING
    device: str = MISSING
    dtype: str = MISSING
    test_examples: int = MISSING
    memory_gb: float = MISSING
    save_weights: bool = MISSING
    out: str = MISSING
    overwrite: bool = MISSING
    replace_before: int = 0
    figure: FigureSpec = field(default_factory=FigureSpec)
    curves: list[CurveSpec] = field(default_factory=list)


KEYS = tuple(key.name for key in fields(Config))
ConfigStore.instance().store(name="schema", node=Config)
