"""A hash of all that an object can reach in memory, leaving out what an earlier run changed there.

Data is hashed where it is found. Functions and classes refer to each other freely, so data only names them,
and each is hashed once, in the order in which they were met. A variable or an attribute is a *place*. When a
run ends, each place that it changed is noted, and counts as unchanged for as long as it keeps that value.
"""

import copyreg
import dataclasses
import dis
import enum
import functools
import hashlib
import itertools
import os
import re
import sys
import types
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from . import origins
from .origins import OURS, USER, class_origin, digest, namespace_origin, version_of

INCIDENTAL = ("price", "timeout", "api_key")  # of our own model adapters: they cannot change a reply
_MOST_OBJECTS = 2_000_000
_PLAIN = frozenset({str, bytes, int, float, bool, complex, type(None), type(...), range})
_FILE_NAME = re.compile(r"[^\n\0]{0,400}(\.[A-Za-z]\w{0,11}|/[\w.-]*)")
# These hold nothing that decides a result. Each is a top-level module, or a class in one.
_INERT = frozenset(
    {"_thread", "threading", "asyncio", "_asyncio", "concurrent", "multiprocessing", "selectors", "select"}
    | {"socket", "_socket", "ssl", "_ssl", "logging", "loguru", "structlog", "tqdm", "rich", "ipykernel"}
    | {"IPython", "_pytest", "_abc", "os._Environ", "weakref.WeakKeyDictionary", "_weakrefset"}
    | {"builtins.object", "builtins.getset_descriptor", "builtins.member_descriptor", "builtins.traceback"}
)
_CLASS_DATA = ("__doc__", "__pydantic_fields__", "__private_attributes__")
_METHODS = (types.FunctionType, staticmethod, classmethod, property, functools.partialmethod)
_BUILT_IN = (types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)


class _Hashed(NamedTuple):
    text: str
    # The functions, classes and modules that it names, what may be files' names, and what is unidentified.
    links: tuple[Any, ...] = ()


class _Unidentified(NamedTuple):
    thing: object


class _RunChange(NamedTuple):
    after: str
    before: _Hashed | None  # None if the run added the place
    owner: object  # keeps the id its own; weak if it can be, so that a large model can be freed


_CHANGES: dict[tuple[int, str], _RunChange] = {}
_TENSORS: dict[int, tuple[object, str]] = {}


class Fingerprint:
    """The hash of `thing`, as `value`; None if part of it cannot be identified.

    With `since`, all that differs from that fingerprint is noted as a run's doing. With `exact`, nothing is.
    """

    def __init__(self, thing: object, *, since: "Fingerprint | None" = None, exact: bool = False) -> None:
        self.thing = thing
        self.names: set[str] = set()  # strings that may name a file
        self.code: set[types.CodeType] = set()  # the user's
        self._since, self._exact = since, exact
        self._places: dict[tuple[int, str], _Hashed | None] = {}
        self._owners: dict[int, object] = {}
        self._seen: dict[int, tuple[object, _Hashed]] = {}
        self._words: set[str] = set()  # strings that name a loaded module
        self._imports_by_name = False
        try:
            with warnings.catch_warnings(action="ignore"):
                self.value = self._whole()
        except (RecursionError, OverflowError):
            self.value = None
        self._since = None
        self._seen.clear()

    def _whole(self) -> str | None:
        order: dict[int, int] = {}
        queue: list[Any] = []
        lines, is_known = [], True

        def add(hashed: _Hashed) -> None:
            nonlocal is_known
            numbers = []
            for link in hashed.links:
                if isinstance(link, str):
                    self.names.add(link)
                elif isinstance(link, _Unidentified):
                    is_known = False
                else:
                    if id(link) not in order:
                        order[id(link)] = len(queue)
                        queue.append(link)
                    numbers.append(order[id(link)])
            lines.append((hashed.text, numbers))

        add(self._hash(self.thing))
        for definition in queue:  # which grows
            add(self._definition(definition))
            if self._imports_by_name and definition is queue[-1]:
                for module in map(sys.modules.get, sorted(self._words - {"__main__"})):
                    if module and id(module) not in order and namespace_origin(vars(module)) == USER:
                        add(self._hash(module))
        return digest(sys.version_info[:2], lines) if is_known else None

    def _namespace(self, owner: object, values: Mapping[str, Any]) -> _Hashed:
        """Hash the places of one owner."""
        self._owners[id(owner)] = owner
        found = {name: self._place(owner, name, self._hash(values[name])) for name in sorted(values)}
        kept = {name: hashed for name, hashed in found.items() if hashed}
        return _joined([*kept], kept.values())

    def _place(self, owner: object, name: str, now: _Hashed) -> _Hashed | None:
        place, since = (id(owner), name), self._since
        counted: _Hashed | None = now
        if not self._exact and (change := _CHANGES.get(place)) and change.after == now.text:
            counted = change.before
        if since and id(owner) in since._owners and (place in since._places or not isinstance(owner, dict)):
            before = since._places.get(place)
            if (before and before.text) != (counted and counted.text):
                _CHANGES[place] = _RunChange(
                    now.text, before, _held(owner, lambda _: _CHANGES.pop(place, None))
                )
            counted = before
        self._places[place] = counted
        return counted

    def _hash(self, thing: Any) -> _Hashed:
        kind = type(thing)
        if kind in _PLAIN:
            text = hex(thing) if kind is int else repr(thing)
            return _Hashed(text if len(text) < 64 else digest(text), self._file_names([thing]))
        if id(thing) not in self._seen:
            if len(self._seen) > _MOST_OBJECTS:
                raise OverflowError
            self._seen[id(thing)] = thing, _Hashed("itself")
            try:
                hashed = self._data(thing, kind)
            except (RecursionError, OverflowError):
                raise
            except Exception:
                hashed = _Hashed(f"{kind.__name__} {id(thing)}", (_Unidentified(thing),))
            self._seen[id(thing)] = thing, hashed
        return self._seen[id(thing)][1]

    def _file_names(self, values: Iterable[Any]) -> tuple[str, ...]:
        texts = [one for one in values if type(one) is str and len(one) < 400]
        self._words.update(filter(sys.modules.__contains__, texts))
        return tuple(filter(_FILE_NAME.fullmatch, texts))

    def _all(self, label: object, things: Iterable[Any]) -> _Hashed:
        things = list(things)
        if _PLAIN.issuperset(map(type, things)):
            return _Hashed(digest(label, things), self._file_names(things) if len(things) < 1000 else ())
        return _joined(label, [self._hash(one) for one in things])

    def _data(self, thing: Any, kind: type) -> _Hashed:
        if kind is types.FunctionType:
            return _Hashed(
                _code_of(thing.__code__).text if _is_users(thing) else thing.__qualname__, (thing,)
            )
        if issubclass(kind, type | types.ModuleType):
            return _Hashed(kind.__name__, (thing,))
        if kind in (list, tuple):
            return self._all(kind.__name__, thing)
        if kind in (dict, types.MappingProxyType):
            return self._all("dict", itertools.chain.from_iterable(list(thing.items())))
        if kind in (set, frozenset):
            return _joined("set", sorted(map(self._hash, list(thing)), key=lambda one: one.text))
        if isinstance(thing, PurePath):
            return _Hashed(digest("path", str(thing)), (str(thing),))
        if (parts := _parts_of(thing, kind)) is not None:
            return self._all(kind.__name__, parts)
        if (content := _buffer_of(thing)) is not None:
            return _Hashed(content)
        return self._instance(thing, kind)

    def _instance(self, thing: Any, kind: type) -> _Hashed:
        is_python = all(map(_is_written_in_python, kind.__mro__[:-1]))
        is_library = class_origin(kind) not in (USER, OURS)
        if not is_python or (is_library and _pickles_itself(kind)):
            try:
                return _joined("reduced", [self._hash(kind), self._all("", _reduced(thing))])
            except Exception:
                if not is_python and not any(map(_is_inert, kind.__mro__[:-1])):
                    raise
        attributes = dict(getattr(thing, "__dict__", {}))
        for name in (name for base in kind.__mro__ for name in _slots_of(base)):
            with suppress(AttributeError):
                attributes[name] = object.__getattribute__(thing, name)
        declared: list[object] = []
        if ours := [base for base in kind.__mro__ if class_origin(base) == OURS]:
            for name in _not_deciding(ours[0]):
                attributes.pop(name, None)
            if _is_hosted(kind):  # no library here decides what a service replies
                patches = [one for base in ours for one in vars(base).values() if _is_patch(one)]
                return _joined(kind.__name__, [self._namespace(thing, attributes), self._hash(patches)])
            declared += map(version_of, getattr(kind, "_libraries", ()))
            if hasattr(kind, "_also_known_by"):
                declared.append(thing._also_known_by())
        return _joined("object", [self._hash(kind), self._namespace(thing, attributes), self._hash(declared)])

    def _definition(self, thing: Any) -> _Hashed:
        if isinstance(thing, type):
            return self._class(thing)
        if isinstance(thing, types.FunctionType):
            return self._function(thing)
        if namespace_origin(vars(thing)) == USER:
            return self._globals(vars(thing))
        return self._module(thing, frozenset())

    def _globals(self, namespace: dict[str, Any]) -> _Hashed:
        history = re.compile(r"__.*__|_+|_i+|_i?\d+|_[iod]h|In|Out")  # a notebook's
        return self._namespace(namespace, {k: v for k, v in namespace.items() if not history.fullmatch(k)})

    def _class(self, kind: type) -> _Hashed:
        members = dict(vars(kind))
        if class_origin(kind) == USER:
            members = {name: value for name, value in members.items() if _defines_class(kind, name, value)}
            label = [kind.__name__, version_of(kind.__module__), _variables_read_by(kind)]
        else:
            members = {name: value for name, value in members.items() if _is_patch(value)}
            label = [kind.__qualname__, version_of(kind.__module__)]
        return _joined(label, [self._namespace(kind, members), self._all("", [type(kind), *kind.__bases__])])

    def _function(self, function: types.FunctionType) -> _Hashed:
        scope, is_users = function.__globals__, _is_users(function)
        label = version_of(scope.get("__name__"))
        if (
            not is_users
            and _is_importable(function)
            and not _is_patch(getattr(function, "__wrapped__", None))
        ):
            return _Hashed(digest(function.__module__, function.__qualname__, label))
        code = _code_of(function.__code__)
        own = {"defaults": function.__defaults__, "keywords": function.__kwdefaults__, **vars(function)}
        parts = [self._namespace(function, own)]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                parts.append(self._variables(cell, {"": cell.cell_contents}, code))
        if not is_users:
            return _joined(label, parts)
        self.code.update(code.nested)
        self._imports_by_name |= not code.names.isdisjoint(("import_module", "__import__", "modules"))
        if not code.globals.isdisjoint(("globals", "eval", "exec")):
            parts.append(self._globals(scope))
        used = {name: scope[name] for name in code.globals if name in scope and name != "__name__"}
        parts.append(self._variables(scope, used, code))
        parts += [self._hash(scope[name]) for name in sorted(code.passed_on) if _is_module(scope.get(name))]
        for name, level in code.imports:
            parts.append(
                self._imported(origins.absolute_name(name, level, scope.get("__package__") or ""), code)
            )
        return _joined(label, [*parts, _Hashed(code.text, self._file_names(code.strings))])

    def _variables(self, owner: object, values: Mapping[str, Any], code: "_Bytecode") -> _Hashed:
        """Hash the variables that `code` uses. Of a module, only what it names counts."""
        modules = [self._module(values[k], code.names) for k in sorted(values) if _is_module(values[k])]
        others = {name: value for name, value in values.items() if not _is_module(value)}
        return _joined("", [self._namespace(owner, others), *modules])

    def _module(self, module: Any, names: frozenset[str], above: tuple[Any, ...] = ()) -> _Hashed:
        scope = vars(module)
        named = {name: scope[name] for name in names if name in scope}
        inner = {name: one for name, one in named.items() if _is_module(one) and one not in (module, *above)}
        below = [self._module(inner[name], names, (module, *above)) for name in sorted(inner)]
        if namespace_origin(scope) == USER:
            if not names.isdisjoint(("getattr", "vars", "__dict__")) or "__getattr__" in scope:
                below.append(self._hash(module))
            values = {name: value for name, value in named.items() if not _is_module(value)}
        else:
            # A library's own settings, and what the user has put in the place of its code.
            values = {name: value for name, value in list(scope.items()) if _is_patch(value)}
            values |= {k: v for k, v in named.items() if type(v) in _PLAIN or v is sys.argv or _is_fake(v)}
            patched = (one for one in named.values() if isinstance(one, type))
            below += [self._hash(one) for one in patched if any(map(_is_patch, vars(one).values()))]
            below = [one for one in below if one.text]
            if above and not values and not below:  # it may not even be loaded in the next process
                return _Hashed("")
        return _joined(
            [module.__name__, version_of(module.__name__)], [self._namespace(scope, values), *below]
        )

    def _imported(self, name: str, code: "_Bytecode") -> _Hashed:
        """Hash a module that a function imports when it is called."""
        module, package = sys.modules.get(name), name.partition(".")[0]
        if module is None or namespace_origin(vars(module)) != USER:
            patches = [one for one in list(vars(module).values()) if _is_patch(one)] if module else []
            return self._all(origins.sources_of([name, *(f"{name}.{one}" for one in code.names)]), patches)
        waiting = [f"{name}.{one}" for one in code.names - set(vars(module)) if hasattr(module, "__path__")]
        modules = [self._module(one, code.names) for one in (module, sys.modules.get(package, module))]
        return _joined(origins.sources_of(filter(origins.find_module, waiting)), modules)


def _joined(label: object, parts: Iterable[_Hashed]) -> _Hashed:
    parts = list(parts)
    links = {id(link): link for part in parts for link in part.links}
    # Two closures of one function differ only in their links, so it matters which part has which.
    at = {id(link): number for number, link in enumerate(filter(callable, links.values()))}
    texts = [(part.text, [at[id(link)] for link in part.links if id(link) in at]) for part in parts]
    return _Hashed(digest(label, texts), tuple(links.values()))


def _held(owner: object, forget: Callable[[Any], object]) -> object:
    try:
        return weakref.ref(owner, forget)
    except TypeError:
        return owner


class _Bytecode(NamedTuple):
    text: str
    nested: tuple[types.CodeType, ...]
    names: frozenset[str]
    globals: frozenset[str]
    passed_on: frozenset[str]  # globals that are used whole, and not for an attribute
    imports: tuple[tuple[str, int], ...]
    strings: tuple[str, ...]


@functools.lru_cache(maxsize=4096)
def _code_of(code: types.CodeType) -> _Bytecode:
    """Return what a function's code does and names, with that of the functions in it, but not its lines."""
    nested = tuple(_nested(code))
    steps = [step for one in nested for step in dis.get_instructions(one) if step.opname != "EXTENDED_ARG"]
    loads = [(step, after) for step, after in itertools.pairwise(steps) if step.opname in _GLOBAL_STEPS]
    constants = [constant for one in nested for constant in one.co_consts]
    shapes = [
        (one.co_code, one.co_names, one.co_varnames, one.co_argcount, one.co_exceptiontable) for one in nested
    ]
    return _Bytecode(
        digest(shapes, [*map(_constant, constants)]),
        nested,
        frozenset(name for one in nested for name in one.co_names),
        frozenset(step.argval for step, _ in loads),
        frozenset(step.argval for step, after in loads if not after.opname.endswith(("_ATTR", "_METHOD"))),
        tuple(
            (step.argval, steps[n - 2].argval) for n, step in enumerate(steps) if step.opname == "IMPORT_NAME"
        ),
        tuple(x for one in constants for x in (one if type(one) is tuple else [one]) if type(x) is str),
    )


_GLOBAL_STEPS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _constant(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return "code" if isinstance(value, types.CodeType) else value


def _is_module(thing: object) -> bool:
    return issubclass(type(thing), types.ModuleType)


def _is_users(function: types.FunctionType) -> bool:
    filename = function.__code__.co_filename
    is_generated = filename.startswith("<") and not filename.startswith("<frozen")
    return (namespace_origin(function.__globals__) if is_generated else origins.file_origin(filename)) == USER


def _is_patch(value: Any) -> bool:
    """Tell whether a member of a library's module or class is the user's code."""
    kind = type(value)
    if kind in (staticmethod, classmethod, types.MethodType, property, functools.partial):
        return any(_is_patch(getattr(value, name, None)) for name in ("__func__", "fget", "func"))
    if kind is not types.FunctionType or value.__name__ in ("__new__", "__annotate__"):
        return False
    return _is_users(value) or _is_patch(vars(value).get("__wrapped__"))


def _is_fake(value: object) -> bool:
    kind = value if issubclass(type(value), type) else type(value)
    return class_origin(kind) == USER or kind.__module__ == "unittest.mock"  # type: ignore[arg-type]


def _is_importable(function: types.FunctionType) -> bool:
    with suppress(AttributeError, KeyError):
        found = functools.reduce(getattr, function.__qualname__.split("."), sys.modules[function.__module__])
        return found is function and namespace_origin(vars(sys.modules[function.__module__])) != USER  # type: ignore[comparison-overlap]
    return False


def _defines_class(kind: type, name: str, value: object) -> bool:
    if name == "__doc__":  # a dataclass writes its own, with the addresses of its defaults
        return not str(value).startswith(f"{kind.__name__}(")
    if name.startswith("__annotate"):  # type hints, which are a function from Python 3.14
        return False
    return not name.startswith("__") or name in _CLASS_DATA or isinstance(value, _METHODS)


def _variables_read_by(kind: type) -> list[tuple[str, str]]:
    """Return the variables behind a class of pydantic-settings, which reads them by copying them all."""
    config = getattr(kind, "model_config", None)
    if not isinstance(config, dict) or "env_prefix" not in config:
        return []
    fields = tuple(f"{config['env_prefix']}{name}".lower() for name in getattr(kind, "model_fields", ()))
    return sorted(item for item in os.environ.items() if item[0].lower().startswith(fields))


def _is_hosted(kind: type) -> bool:
    return kind.__module__.startswith("memobench.adapters.models.") and hasattr(kind, "api_key")


def _not_deciding(kind: type) -> list[str]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    state = [field.name for field in fields if not field.init]
    return [*state, *(INCIDENTAL if kind.__module__.startswith("memobench.adapters.models.") else ())]


def _is_inert(kind: type) -> bool:
    package = str(kind.__module__).partition(".")[0]
    return package in _INERT or f"{package}.{kind.__name__}" in _INERT


def _parts_of(thing: Any, kind: type) -> list[Any] | None:
    """Return what stands for an object of a kind that needs a rule of its own."""
    if _is_inert(kind) or thing is os.environ:
        return []
    if isinstance(thing, _BUILT_IN):
        owner = getattr(thing, "__self__", None)
        is_shared = owner is getattr(sys.modules.get("random"), "_inst", None)
        return [thing.__qualname__, None if is_shared else owner]
    if kind is types.MethodType:
        is_shared = thing.__self__ is getattr(sys.modules.get("random"), "_inst", None)
        return [thing.__func__, None if is_shared else thing.__self__]
    if kind in (staticmethod, classmethod) or kind.__name__ == "_lru_cache_wrapper":
        return [thing.__wrapped__]
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if isinstance(thing, enum.Enum):
        return [kind, thing.name, thing.value]
    if isinstance(thing, weakref.ref):
        return [thing()]
    if kind is types.CodeType:
        return [_code_of(thing).text]
    if kind is itertools.count:
        return [repr(thing)]
    if kind.__name__ == "ContextVar":
        return [thing.name, thing.get(None)]
    if (
        kind.__module__ in ("_io", "tempfile")
        and hasattr(thing, "writable")
        and not hasattr(thing, "getvalue")
    ):
        return [] if thing.closed or thing.writable() else [PurePath(str(thing.name))]
    if kind.__module__ == "sqlite3" and hasattr(thing, "iterdump"):
        return [*thing.iterdump()]
    if kind.__name__ == "SimpleQueue":
        return [thing.qsize()]
    return None


def _buffer_of(thing: Any) -> str | None:
    """Hash an array or a tensor."""
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy and type(thing) in (numpy.ndarray, numpy.memmap) and not thing.dtype.hasobject:
        content = numpy.ascontiguousarray(thing).reshape(-1).view(numpy.uint8)
        return digest(str(thing.dtype), thing.shape, hashlib.sha256(content).hexdigest())
    if not (torch and isinstance(thing, torch.Tensor)):
        return None
    # A model's weights are too large to hash at every look, and torch counts the writes to them.
    state = None if thing.is_inference() or thing.numel() < 1 << 16 else (thing.data_ptr(), thing._version)
    if not state or _TENSORS.get(id(thing), [None])[0] != state:
        content = thing.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
        if id(thing) not in _TENSORS:
            weakref.finalize(thing, _TENSORS.pop, id(thing), None)
        _TENSORS[id(thing)] = state, digest(str(thing.dtype), tuple(thing.shape), _buffer_of(content))
    return _TENSORS[id(thing)][1]


def _is_written_in_python(kind: type) -> bool:
    members = vars(kind)
    if kind.__module__ == "typing":
        return True
    has_own_layout = isinstance(members.get("__new__"), types.BuiltinFunctionType) or kind.__flags__ & (
        1 << 8
    )
    return not has_own_layout and bool(kind.__dictoffset__ or "__slots__" in members)


def _slots_of(kind: type) -> list[str]:
    return [name for name, member in vars(kind).items() if isinstance(member, types.MemberDescriptorType)]


def _pickles_itself(kind: type) -> bool:
    methods = ("__reduce__", "__reduce_ex__", "__getstate__")
    return any(getattr(kind, name) is not getattr(object, name) for name in methods)


def _reduced(thing: Any) -> list[Any]:
    """Return what pickle would store, which raises for an object whose content cannot be seen."""
    reducer = copyreg.dispatch_table.get(type(thing))
    parts: Any = reducer(thing) if reducer else thing.__reduce_ex__(4)
    if isinstance(parts, str):
        return [parts]
    arguments = [set(thing)] if isinstance(thing, set | frozenset) else parts[1]
    return [parts[0], arguments, *parts[2:3], *(list(items or ()) for items in parts[3:5])]
