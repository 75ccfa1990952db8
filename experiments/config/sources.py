"""Reading config files, ours and a user's."""

from pathlib import Path
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins import file_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult

from . import limits
from .schema import CONF_DIR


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


def _users_first(repository: ConfigRepository, config_path: str, object_type: Any) -> Any:
    """Hydra takes the first folder that has a file, which is ours. A user's option wins."""
    first = _first_source(repository, config_path, object_type)
    if first and Path(first.path) == CONF_DIR and "/" in config_path:
        others = (source for source in repository.sources if source is not first)
        return next((source for source in others if source.is_config(config_path)), first)
    return first


# Hydra has no public way to change how its sources are read or ranked.
SourcesRegistry.instance().types["file"] = FileConfigSource
_first_source = ConfigRepository._find_object_source  # noqa: SLF001
ConfigRepository._find_object_source = _users_first  # type: ignore  # noqa: SLF001
