"""Reading config files, ours and a user's."""

from pathlib import Path
from typing import Any

from hydra._internal.core_plugins import file_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult

from ..errors import UsageError
from . import limits

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the configs inside the package; a clone holds them beside it.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


class FileConfigSource(file_config_source.FileConfigSource):
    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        if path.is_file():
            limits.check_file(path)
        result = super().load_config(config_path)
        if config_path.startswith("experiment/"):
            # A preset sets top-level keys, also if a byte-order mark hides its header from Hydra.
            result.header["package"] = "_global_"
            if not result.config:
                raise HydraException(f"{config_path} is empty: give it the keys that it should set")
        return result


def refuse_hidden_options(context: Any) -> None:
    """Hydra would silently take our file in place of a user's of the same name."""
    for source in context.runtime.config_sources:
        if source.provider == "command-line" and not CONF_DIR.samefile(source.path):
            for group, option in context.runtime.choices.items():
                name = f"{group}/{option}.yaml"
                if Path(source.path, name).is_file() and (CONF_DIR / name).is_file():
                    raise UsageError(
                        f"{source.path}/{name} has a built-in option's name: rename it"
                    )


SourcesRegistry.instance().types["file"] = FileConfigSource
