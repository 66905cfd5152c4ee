"""Getting a class or a function to another process, which may run another version of Python."""

import ast
import base64
import functools
import importlib
import importlib.util
import io
import linecache
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from ...candidates.origins import USER, file_origin, find_module
from ...errors import StartError

_packing = threading.Lock()  # cloudpickle's list of modules to send whole is the process's


def module_of(factory: Any) -> str:
    if isinstance(factory, functools.partial):
        return module_of(factory.func)
    return factory.partition(":")[0] if isinstance(factory, str) else str(factory.__module__)


def search_path(factory: object, own_environment: bool) -> list[str]:
    """Return where the other process looks for modules. In its own environment, only the user's are added."""
    folders = [str(Path(one).absolute()) for one in sys.path]
    if (spec := find_module(module_of(factory).partition(".")[0])) and spec.has_location:
        folders.append(str(Path(str(spec.origin)).absolute().parents[bool(spec.submodule_search_locations)]))
    elif isinstance(factory, str) and spec is None:
        folders.append(str(Path.cwd()))
    if own_environment:
        return [
            one for one in dict.fromkeys(folders) if file_origin(one) == USER and not one.endswith(".zip")
        ]
    return [*dict.fromkeys([*folders, str(Path(__file__).parents[3])])]


def pack(factory: object, *, as_source: bool) -> dict[str, str]:
    """Return a factory as text. Bytecode fits one version of Python, so another gets it `as_source`."""
    if isinstance(factory, str):
        return {"name": factory}
    import cloudpickle

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, thing: object) -> Any:
            if thing is os.environ:  # a copy would hold the user's keys
                return getattr, (os, "environ")
            if as_source and isinstance(thing, CodeType):
                return _compiled, _place_of(thing)
            return super().reducer_override(thing)

    module, packed = sys.modules.get(name := module_of(factory)), io.BytesIO()
    cannot_be_imported = module is not None and name != "__main__" and find_module(name) is None
    with _packing:
        whole = cannot_be_imported and name not in cloudpickle.list_registry_pickle_by_value()
        if whole:
            cloudpickle.register_pickle_by_value(module)
        try:
            Packer(packed, protocol=5).dump(factory)
        except Exception as error:
            raise StartError(
                f"its class or function cannot be sent to another process ({error}); make connections inside "
                'it, or put it in a file and pass "module:name"'
            ) from error
        finally:
            if whole:
                cloudpickle.unregister_pickle_by_value(module)
    return {"pickle": base64.b64encode(packed.getvalue()).decode(), "cloudpickle": cloudpickle.__file__}


def unpack(packed: dict[str, str]) -> Any:
    if "name" in packed:
        module, _, name = packed["name"].partition(":")
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))
    if importlib.util.find_spec("cloudpickle") is None:  # it is pure Python, so the run's own copy serves
        spec: Any = importlib.util.spec_from_file_location("cloudpickle", packed["cloudpickle"])
        sys.modules["cloudpickle"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["cloudpickle"])
    return pickle.loads(base64.b64decode(packed["pickle"]))


def _place_of(code: CodeType) -> tuple[str, str, str, int, int]:
    """Return the file or cell that holds a function, and where in it the function is."""
    source = "".join(linecache.getlines(code.co_filename))
    place = source, code.co_filename, code.co_name, code.co_firstlineno
    for number, found in enumerate(_defined_at(*place)):
        if (found.co_varnames, set(found.co_names)) == (code.co_varnames, set(code.co_names)):
            return *place, number
    raise ValueError(
        f"it runs on another version of Python, and the source of {code.co_qualname} is not known"
    )


def _compiled(source: str, filename: str, name: str, line: int, number: int) -> CodeType:
    return _defined_at(source, filename, name, line)[number]


def _defined_at(source: str, filename: str, name: str, line: int) -> list[CodeType]:
    def inside(code: CodeType) -> Iterator[CodeType]:
        for one in (constant for constant in code.co_consts if isinstance(constant, CodeType)):
            yield from (one, *inside(one))

    whole = compile(source, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return [code for code in inside(whole) if (code.co_name, code.co_firstlineno) == (name, line)]
