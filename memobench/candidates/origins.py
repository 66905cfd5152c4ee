"""Whose a piece of code is: Python's, a library's, ours or the user's. Only the user's is read in full."""

import ast
import functools
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ..version import __version__

PYTHON, LIBRARY, OURS, USER = "python", "library", "ours", "user"
_PACKAGE = Path(__file__).parent.parent
_STANDARD = (Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_path("platstdlib")))


def digest(*parts: object) -> str:
    """Return a hash of plain data, which is the same in every process."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@functools.lru_cache(maxsize=8192)
def file_origin(filename: str) -> str:
    path = Path(filename)
    if path.is_relative_to(_PACKAGE):
        return OURS
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return LIBRARY
    return PYTHON if filename.startswith("<frozen") or any(map(path.is_relative_to, _STANDARD)) else USER


def namespace_origin(namespace: Mapping[str, Any]) -> str:
    """Return whose a module is, given its globals."""
    if namespace.get("__name__") == "__main__":  # a tool that runs the user's code lends it this name
        return USER
    if isinstance(filename := namespace.get("__file__"), str):
        return file_origin(filename)
    if folders := list(namespace.get("__path__") or ()):
        return file_origin(folders[0])
    package = str(namespace.get("__name__")).partition(".")[0]
    if package in sys.stdlib_module_names:
        return PYTHON
    filename = getattr(sys.modules.get(package), "__file__", None)  # a part of a compiled library
    return file_origin(filename) if filename else USER


def class_origin(kind: type) -> str:
    module = sys.modules.get(str(kind.__module__))
    if not kind.__flags__ & (1 << 9):  # no heap type, so it is written in C
        return PYTHON if str(kind.__module__).partition(".")[0] in sys.stdlib_module_names else LIBRARY
    origin = namespace_origin(vars(module)) if module else USER
    # A class that a helper made, such as make_dataclass, claims the helper's module.
    is_made = kind.__module__ in ("types", "abc") and not hasattr(module, kind.__name__)
    return USER if is_made else origin


def version_of(module: object) -> str:
    """Return the version of the library that a module belongs to, or nothing."""
    package = str(module).partition(".")[0]
    if package in sys.stdlib_module_names or package == "__main__":
        return ""
    return __version__ if package == "memobench" else _installed(package)


@functools.cache
def _installed(package: str) -> str:
    found = [*metadata.distributions(name=package)] if package else []
    if not found and (spec := find_module(package)) and spec_origin(spec) == LIBRARY:
        found = [metadata.distribution(name) for name in sorted(set(_distributions().get(package, ())))]
        if not found:
            return digest(*(path.read_bytes() for path in _files_of(spec)))
    # What was installed from a folder or a repository can change under one version.
    return " ".join(
        digest(one.read_text("RECORD")) if one.read_text("direct_url.json") else one.version for one in found
    )


_distributions = functools.cache(metadata.packages_distributions)


def find_module(name: str) -> ModuleSpec | None:
    """Find a module without importing it or its parents."""
    parent = name.rpartition(".")[0]
    above = find_module(parent) if parent else None
    if not name or (parent and not (above and above.submodule_search_locations)):
        return None
    for finder in sys.meta_path:
        with suppress(Exception):
            if spec := finder.find_spec(name, above.submodule_search_locations if above else None):
                return spec
    return None


def spec_origin(spec: ModuleSpec) -> str:
    place = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)
    return file_origin(place) if place else PYTHON


def _files_of(spec: ModuleSpec) -> list[Path]:
    return [Path(spec.origin)] if spec.has_location and spec.origin else []


def sources_of(modules: Iterable[str]) -> dict[str, str]:
    """Return a hash of each module that is not loaded, and of what it imports; of a library, its version."""
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        if not (name := waiting.pop()) or name in found:
            continue
        top = find_module(package := name.partition(".")[0])
        if top is None or spec_origin(top) != USER:
            found[package] = version_of(package)
        elif spec := find_module(name):
            text = b"".join(path.read_bytes() for path in _files_of(spec))
            found[name] = digest(text)
            waiting += [name.rpartition(".")[0], *_imported_by(text, spec.parent or "")]
    return dict(sorted(found.items()))


def _imported_by(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = absolute_name(node.module or "", node.level, package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def absolute_name(module: str, level: int, package: str) -> str:
    return ".".join(filter(None, [package.rsplit(".", level - 1)[0], module])) if level else module
