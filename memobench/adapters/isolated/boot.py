"""Starts an isolated system's process. It is run as a script, maybe where memobench is not installed."""

import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[2]
_PUBLIC = {
    "protocols": "Chat Document Hit Memory MemorySystem Question Reply Retriever Turn",
    "errors": "MemobenchError MemobenchWarning",
    "turns": "turn_text",
    "version": "__version__",
}


class _BareFolders:
    """Finds memobench's folders without running their `__init__`, which needs other packages."""

    @staticmethod
    def find_spec(name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        package, *parts = name.split(".")
        if package != "memobench" or not (folder := _PACKAGE.joinpath(*parts)).is_dir():
            return None
        spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        return spec


def _public(name: str) -> Any:
    for module, names in _PUBLIC.items():
        if name in names.split():
            return getattr(importlib.import_module(f"memobench.{module}"), name)
    offered = ", ".join(f"mb.{one}" for one in ("Memory", "Chat", "Turn", "Question", "turn_text"))
    raise AttributeError(f"mb.{name} is not there in a system's own environment, which has {offered}")


def main() -> None:
    # Libraries print, and some take over the standard streams, so requests get descriptors of their own.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    start = json.loads(requests.readline())
    if start["own_environment"]:
        sys.meta_path.insert(0, _BareFolders)
        vars(importlib.import_module("memobench"))["__getattr__"] = _public
        sys.path[:0] = [one for one in start["path"] if one not in sys.path]
    else:
        sys.path[:] = start["path"]
    importlib.import_module("memobench.adapters.isolated.child").serve(start, requests, replies)


if __name__ == "__main__":
    main()
