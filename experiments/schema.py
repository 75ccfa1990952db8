"""The keys of a config and their types. Their defaults are in conf/config.yaml."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins import file_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import MISSING

_HERE = Path(__file__).parent
# A wheel holds the configs inside the package; a clone holds them beside it.
CONF_DIR = _HERE / "conf" if (_HERE / "conf").is_dir() else _HERE.parent / "conf"
GROUPS = ("teacher", "student", "trainer", "rule", "selection", "inputs")


@dataclass
class FigureSpec:
    """How curve.png is drawn."""

    title: str = ""
    x: str = "load"  # or effective_load, step, sweep, stability
    y: list[str] = field(default_factory=list)  # metrics; by default the leading one
    complement: bool = False  # draw 1 − y
    change: bool = False  # draw |y − the y before it|, along steps or sweeps
    log_x: bool = False
    log_y: bool | None = None  # by default, where y spans decades
    y_range: list[float] | None = None
    from_paper: str = ""
    our_choice: str = ""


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
    figure: FigureSpec = field(default_factory=FigureSpec)
    curves: list[CurveSpec] = field(default_factory=list)


class FileConfigSource(file_config_source.FileConfigSource):
    """A preset sets top-level keys, also where Hydra misses its header behind a byte-order mark."""

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path)
        if config_path.startswith("experiment/"):
            result.header["package"] = "_global_"
            if not result.config:
                raise HydraException(f"{config_path} is empty: give it the keys that it should set")
        return result


SourcesRegistry.instance().types["file"] = FileConfigSource
KEYS = tuple(key.name for key in fields(Config))
ConfigStore.instance().store(name="schema", node=Config)
