"""The source files behind a user's `_target_`s, which decide results as much as any key does."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import site
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ..request import Settings

_LIBRARIES = {"perceptron_torch", "experiments", "torch", "hydra", *sys.stdlib_module_names}


def own_targets(node: Any) -> list[str]:
    """Those at any depth that name neither our code nor torch's."""
    if isinstance(node, list):
        return [target for item in node for target in own_targets(item)]
    if not isinstance(node, dict):
        return []
    target = str(node.get("_target_", "torch"))
    if target.startswith("hydra.utils.get_"):
        target = str(node.get("path", target))
    return [target] * (target.partition(".")[0] not in _LIBRARIES) + own_targets([*node.values()])


def digests(settings: Settings) -> dict[str, str]:
    """Group → the SHA-256 of its code, for the groups that have any. It must be imported."""
    found = {}
    for group, node in settings.items():
        names = [name for target in own_targets(node) for name in _with_parents(target)]
        texts = [_text_of(sys.modules[name]) for name in names if name in sys.modules]
        if texts:
            found[group] = hashlib.sha256("".join(texts).encode()).hexdigest()
    return found


@functools.cache  # a process goes on with the code that it first imported
def _text_of(module: Any) -> str:
    """Of it and of all that it imports of the user's own, without comments and layout."""
    texts: dict[str, str] = {}
    waiting = [module.__name__]
    while waiting:
        name = waiting.pop()
        if name not in texts and (spec := _own_source(name, module.__name__)):
            tree = ast.parse(Path(str(spec.origin)).read_bytes())
            texts[name] = ast.unparse(_WithoutDocstrings().visit(tree))
            waiting += _imported(tree, spec.parent or "")
    return "".join(texts[name] for name in sorted(texts))


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _own_source(name: str, target: str) -> ModuleSpec | None:
    """Of a module in the target's package, or of one that is not installed as a library."""
    package = name.partition(".")[0]
    if package in _LIBRARIES:
        return None
    with contextlib.suppress(ImportError, ValueError):  # as for the name of a class
        if package != target.partition(".")[0] and _is_installed(package):
            return None
        spec = importlib.util.find_spec(name)
        return spec if spec and str(spec.origin).endswith(".py") else None
    return None


def _is_installed(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    places = [spec.origin, *(spec.submodule_search_locations or [])] if spec else []
    homes = *site.getsitepackages(), site.getusersitepackages()
    return any(str(place).startswith(homes) for place in places)


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (name for alias in node.names for name in _with_parents(alias.name))
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (name for one in node.names for name in _with_parents(f"{base}.{one.name}"))


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
