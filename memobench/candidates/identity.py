"""What a candidate or a model is known by, so that work is reused only where it would come out the same.

A key stands for one fingerprint of what the thing reaches in memory, and one state of each input that it was
seen to read. Inputs show only while it runs, so a folder keeps a log of them.
"""

import ast
import dis
import functools
import inspect
import json
import os
import re
import textwrap
import threading
import uuid
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any

from ..cases.event_loop import resolve
from ..errors import MemobenchError
from ..files.atomic import cannot_write
from ..files.redaction import publishable, redact_settings
from . import inputs
from .fingerprint import INCIDENTAL, Fingerprint
from .origins import OURS, USER, class_origin, digest

LOG_NAME = "identities.jsonl"
_ANY = "any"  # the state of an input that a run was changing when it was last heard of
# What each function has read in this process. It may have kept that, and then does not read it again.
_READ_BY: weakref.WeakKeyDictionary[CodeType, dict[str, str | None]] = weakref.WeakKeyDictionary()


def name_of(thing: object) -> str:
    if isinstance(thing, functools.partial):
        return name_of(thing.func)
    return str(getattr(thing, "__name__", type(thing).__name__))


def given_settings(thing: object, who: str) -> Mapping[str, Any]:
    """Return `thing.settings()` as it is, or nothing if it has no such method."""
    owner = thing.__self__ if inspect.ismethod(thing) else thing
    method = getattr(owner, "settings", None)
    settings = resolve(method()) if callable(method) and not inspect.isclass(owner) else None
    if not isinstance(settings, Mapping | None):
        raise MemobenchError(f"{who}: settings() returned {type(settings).__name__}; return a dict")
    return settings or {}


def settings_of(thing: object, who: str) -> dict[str, Any]:
    """Return `thing.settings()` as plain data that is safe to publish."""
    return publishable(given_settings(thing, who))


def outline(thing: object) -> str:
    """Return a hash of a thing's name, settings and own code, which is the same on any machine."""
    return digest(_outline(getattr(thing, "known_by", [thing])[0], 0))


def _outline(thing: Any, depth: int) -> object:
    if isinstance(thing, str | int | float | None):
        return redact_settings(thing)
    if depth > 4 or not (callable(thing) or hasattr(thing, "settings") or not depth):
        return None
    inner = functools.partial(_outline, depth=depth + 1)
    if isinstance(thing, functools.partial):
        return [*map(inner, (thing.func, *thing.args)), {k: inner(v) for k, v in thing.keywords.items()}]
    if inspect.ismethod(thing):
        return [thing.__name__, inner(thing.__self__)]
    if inspect.isfunction(function := inspect.unwrap(thing)):
        return [_source(function), *map(inner, _constants_of(function))]
    kind = thing if inspect.isclass(thing) else type(thing)
    own = [vars(base).values() for base in kind.__mro__ if class_origin(base) == USER]
    methods = [_source(one) for members in own for one in members if inspect.isfunction(one)]
    settings = redact_settings(given_settings(thing, name_of(thing)))
    return [kind.__name__, methods, _deciding(settings, class_origin(kind) == OURS)]


def _source(function: Any) -> object:
    if function.__name__ != "<lambda>":  # whose source is its whole line
        with suppress(OSError, TypeError, SyntaxError):
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    code = function.__code__
    if code.co_filename == "<string>" and function.__name__.startswith("__"):  # a dataclass wrote it
        return None
    return [sorted(code.co_names), [one for one in code.co_consts if isinstance(one, str | int | float)]]


def _constants_of(function: Any) -> Iterator[object]:
    """Yield a function's defaults, and what it only reads of the enclosing scope."""
    code = function.__code__
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            yield None if name in assigned else cell.cell_contents


def _deciding(settings: Any, is_ours: bool) -> object:
    if isinstance(settings, dict):
        left_out = (*INCIDENTAL, "versions", "device") if is_ours else ()
        return {k: _deciding(v, is_ours) for k, v in sorted(settings.items()) if k not in left_out}
    return re.sub(r"//(localhost|127\.0\.0\.1):\d+", "//localhost", str(settings))


@contextmanager
def own_changes(things: Iterable[object]) -> Iterator[None]:
    """Count what the block changes in `things` as a run's doing, which makes no new candidate."""
    before = Fingerprint(list(things))
    try:
        with inputs.listening(_note_site):
            yield
    finally:
        Fingerprint(before.thing, since=before)


def _note_site(action: str, name: str, site: CodeType | None) -> None:
    if site and action == inputs.READ:
        _READ_BY.setdefault(site, {})[name] = inputs.state_of(name)
    elif action != inputs.READ:
        for read in list(_READ_BY.values()):
            read.pop(name, None)


@dataclass
class _Known:
    """What the log holds on one key."""

    fingerprints: set[str] = field(default_factory=set)
    states: dict[str, set[str | None]] = field(default_factory=dict)  # those that each input may be in
    sites: set[str] = field(default_factory=set)  # the functions that were seen to read
    # By function, what it read for another key. It may have kept that, and used it for this one too.
    kept: dict[str, dict[str, str | None]] = field(default_factory=dict)

    def take(self, record: Mapping[str, Any]) -> None:
        name, state = record.get("input", ""), record.get("state")
        if "fingerprint" in record:
            self.fingerprints.add(record["fingerprint"])
        elif "kept_by" in record:
            self.kept.setdefault(record["kept_by"], {})[name] = state
        elif record.get("final"):
            self.states[name] = self.states.get(name, set()) - {_ANY} | {state}
        elif state == _ANY or name not in self.states:
            self.states.setdefault(name, set()).add(state)
        elif not self.states[name] & {state, _ANY}:  # it was edited in mid-run, so no state fits all the work
            self.states[name] = set()
        self.sites.add(record.get("site", ""))

    def holds(self, named: set[str], in_memory: Mapping[str, Mapping[str, str | None]]) -> bool:
        now = functools.cache(inputs.state_of)
        kept = [(site, *one) for site in self.kept.keys() - self.sites for one in self.kept[site].items()]
        rewritten = {name for name, states in self.states.items() if len(states) > 1 or _ANY in states}
        return (
            named <= self.states.keys()
            and all(_ANY in states or now(name) in states for name, states in self.states.items())
            and all(
                name in rewritten or state in (now(name), in_memory.get(site, {}).get(name, _ANY))
                for site, name, state in kept
            )
        )


class IdentityLog(AbstractContextManager["IdentityLog"]):
    """Gives out keys, and keeps what it learns of them in `folder`. Several processes may share one."""

    def __init__(self, folder: str | os.PathLike[str] | None, read_only: bool = False) -> None:
        self._path = None if folder is None else Path(folder).absolute() / LOG_NAME
        self._writes = not read_only
        self._known: dict[str, _Known] = defaultdict(_Known)
        self._things: list[tuple[str, Fingerprint]] = []
        self._named: dict[str, set[str]] = defaultdict(set)
        self._heard: set[tuple[Any, ...]] = set()
        self._changed: dict[str, str] = {}  # the inputs that this run has written to, and how
        self._lock = threading.RLock()
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in self._path.read_bytes().splitlines() if self._path else ():
                with suppress(ValueError, KeyError, TypeError):  # a line that a kill tore
                    record = json.loads(line)
                    self._known[record["key"]].take(record)

    def key(self, thing: object) -> str:
        """Return the key of a candidate or a model. It is an earlier one only if nothing has changed."""
        with self._lock:
            found = Fingerprint(getattr(thing, "known_by", None) or _with_settings(thing))
            paths = inputs.absolute(found.names)
            named = {one for one in inputs.named_files(paths) if not self._is_output(one)}
            in_memory = {_site(code): _READ_BY[code] for code in found.code if code in _READ_BY}
            earlier = [key for key, known in self._known.items() if found.value in known.fingerprints]
            key = next((one for one in earlier[::-1] if self._known[one].holds(named, in_memory)), None)
            if key is None:
                states = {name: inputs.state_of(name) for name in sorted(named)}
                key = digest(found.value, *states.values())
                if found.value is None or key in self._known:
                    key = uuid.uuid4().hex
                for name, state in states.items():
                    self._note(key, input=name, state=state)
            for site, read in in_memory.items():
                for name, state in read.items():
                    self._note(key, kept_by=site, input=name, state=state)
            if found.value and found.value not in self._known[key].fingerprints:
                self._note(key, fingerprint=found.value)
            self._named[key] |= paths | named
            self._things.append((key, found))
            for name in self._changed:
                self._mark_changing(key, name)
            return key

    def watching(self, key: str) -> AbstractContextManager[None]:
        """Return a context in which all that is read counts as an input of `key`."""
        return inputs.listening(functools.partial(self._hear, key))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            things, self._things = self._things, []
            for key, before in things:
                for now in (Fingerprint(before.thing, since=before), Fingerprint(before.thing, exact=True)):
                    if before.value and now.value and now.value not in self._known[key].fingerprints:
                        self._note(key, fingerprint=now.value)
                # Compiled code, or a file that was already open, writes without an event.
                for name in inputs.named_files(self._named[key]):
                    is_read = (key, inputs.READ, name) in {heard[:3] for heard in self._heard}
                    if not is_read and name not in self._changed and not self._is_output(name):
                        self._settle(key, name)
            for key in {key for key, *_ in (*things, *self._heard)}:
                for name in self._known[key].states.keys() & self._changed.keys():
                    was_read = any(heard[1:3] == (inputs.READ, name) for heard in self._heard)
                    if was_read and self._changed[name] == inputs.WRITTEN:
                        self._settle(key, name)

    def _settle(self, key: str, name: str) -> None:
        states = self._known[key].states.get(name, set())
        is_log = _ANY in states and name not in self._changed
        if not is_log and ((state := inputs.state_of(name)) not in states or _ANY in states):
            self._note(key, input=name, state=state, final=True)

    def _is_output(self, name: str) -> bool:
        return bool(self._path) and Path(name) == self._path.with_name("samples.parquet")  # type: ignore[union-attr]

    def _hear(self, key: str, action: str, name: str, site: CodeType | None) -> None:
        if (key, action, name, site) in self._heard:
            return
        with self._lock:
            self._heard.add((key, action, name, site))
            if action == inputs.READ and name in self._changed:
                if name not in self._known[key].states and self._changed[name] == inputs.APPENDED:
                    self._note(key, input=name, state=_ANY)
                return
            _note_site(action, name, site)
            if action != inputs.READ:
                self._changed[name] = action
                for other in {key, *self._named, *(heard[0] for heard in self._heard)}:
                    self._mark_changing(other, name)
                return
            state = _READ_BY[site][name] if site else inputs.state_of(name)
            self._note(key, input=name, state=state, site=_site(site) if site else "")
            for other, found in self._things:
                if site in found.code and other != key:
                    self._note(other, kept_by=_site(site), input=name, state=state)

    def _mark_changing(self, key: str, name: str) -> None:
        states = self._known[key].states
        is_named = name in self._named.get(key, ()) and not Path(name).is_dir()
        if (name in states or is_named) and _ANY not in states.get(name, ()):
            self._note(key, input=name, state=_ANY)

    def _note(self, key: str, **record: Any) -> None:
        known = self._known[key]
        if (record.get("input"), record.get("state")) in known.kept.get(
            record.get("kept_by", ""), {}
        ).items():
            return
        known.take(record)
        if self._path and self._writes:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                # One write, on a line of its own even after a torn one.
                with self._path.open("ab", buffering=0) as file:
                    file.write(b"\n" + json.dumps({"key": key, **record}).encode())
            except OSError as error:
                raise cannot_write(self._path, error) from error


def _with_settings(thing: object) -> list[object]:
    return [thing, declared_settings(thing, name_of(thing))]


def declared_settings(thing: object, who: str) -> Mapping[str, Any]:
    """Return the settings that the user's own `settings()` gives. Ours only repeat their fields."""
    method = getattr(getattr(thing, "__self__", thing), "settings", None)
    return (
        {} if str(getattr(method, "__module__", "")).startswith("memobench.") else given_settings(thing, who)
    )


def _site(code: CodeType) -> str:
    return digest(code.co_qualname, code.co_code, code.co_names)
