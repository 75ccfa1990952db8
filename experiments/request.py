"""From Hydra's config to plain data: which curves are wanted, and where. Imports no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from .errors import UsageError, unknown
from .schema import CONF_DIR, GROUPS, KEYS, FigureSpec

# The keys that decide the results. The others only say where and how they are computed.
SETTINGS = (*GROUPS, "n", "runs", "alphas", "seed", "dtype", "test_examples", "save_weights")
_AXES = ("load", "effective_load", "step", "sweep", "stability")

Settings = dict[str, Any]


@dataclass(frozen=True)
class Wanted:
    """One curve."""

    label: str
    settings: Settings
    overrides: list[str]  # as typed and as listed by the preset


@dataclass(frozen=True)
class Request:
    curves: list[Wanted]
    is_figure: bool  # a list of labelled curves, each in a folder of its own
    figure: FigureSpec
    overrides: list[str]
    out: Path
    overwrite: bool
    device: str
    memory_gb: float
    is_in_sweep: bool

    @classmethod
    def of(cls, config: DictConfig, context: Any, overrides: list[str] | None = None) -> "Request":
        """`context` is Hydra's own config. Typed overrides win over those of a preset's curves."""
        overrides = list(context.overrides.task) if overrides is None else overrides
        check(config, context)
        curves = [Wanted("", _settings(config), overrides)] if not config.curves else []
        for index, listed in enumerate(config.curves):
            combined = [*listed.overrides, *overrides]
            own = hydra.compose(context.job.config_name, combined)
            check(own, context)
            curves.append(Wanted(own.curves[index].label, _settings(own), combined))
        figure = OmegaConf.to_object(config.figure)
        assert isinstance(figure, FigureSpec)
        where = out_of(config), config.overwrite, config.device, config.memory_gb
        return cls(
            curves, bool(config.curves), figure, overrides, *where, context.mode == RunMode.MULTIRUN
        )


def out_of(config: DictConfig) -> Path:
    if not config.out.strip():
        raise UsageError("out= is empty: name a folder, or leave the key out")
    return Path(config.out).expanduser()


def check(config: DictConfig, context: Any) -> None:
    """What Hydra lets through: keys added with +, and a user's file that ours would hide."""
    for key in map(str, config):
        if key not in (*KEYS, "hydra"):
            raise UsageError(unknown(f"key {key}={config[key]}", key, KEYS))
    for key in KEYS:
        if key not in config:
            raise UsageError(f"{key} is missing: give it a value, and do not delete it with ~")
    for key in map(str, config.figure):
        if key not in FigureSpec.__annotations__:
            raise UsageError(unknown(f"key figure.{key}", key, FigureSpec.__annotations__))
    if config.figure.x not in _AXES:
        raise UsageError(unknown(f"axis figure.x={config.figure.x}", config.figure.x, _AXES))
    limits = config.figure.y_range
    if limits is not None and not (len(limits) == 2 and -1e300 < limits[0] < limits[1] < 1e300):
        raise UsageError(f"figure.y_range={limits} is not allowed: use [low,high]")
    for source in context.runtime.config_sources:
        for group, option in context.runtime.choices.items():
            name = f"{group}/{option}.yaml"
            is_hidden = (Path(source.path) / name).is_file() and (CONF_DIR / name).is_file()
            if (
                source.provider == "command-line"
                and is_hidden
                and not CONF_DIR.samefile(source.path)
            ):
                raise UsageError(f"{source.path}/{name} has a built-in option's name: rename it")


def _settings(config: DictConfig) -> Settings:
    wanted = OmegaConf.masked_copy(config, list(SETTINGS))
    wanted._set_parent(config)  # so that ${...} can still name any key
    settings = OmegaConf.to_container(wanted, resolve=True, throw_on_missing=True)
    assert isinstance(settings, dict)
    for group in GROUPS:
        if not isinstance(settings[group], dict) or "_target_" not in settings[group]:
            raise UsageError(
                f"{group} reads as {settings[group]!r}, not as keys with a _target_: choose it as "
                f"{group}=OPTION or, in a preset, as '- override /{group}: OPTION' under defaults"
            )
    return {key: settings[key] for key in SETTINGS}
