"""Noticing the files, folders and environment variables that the user's code reads while it runs.

An input is named by its absolute path, or by `$NAME`. Python's audit events report files, whichever
library opens them. Variables have no such event, so `os.environ` reports them itself while it is watched.
"""

import functools
import hashlib
import importlib.util
import os
import re
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from .origins import OURS, PYTHON, USER, digest, file_origin, namespace_origin

READ, WRITTEN, APPENDED = "read", "written", "appended"
STORE_VARIABLE = "MEMOBENCH_STORE"  # names an empty folder for a system's data, and so is no input
Listener = Callable[[str, str, CodeType | None], None]  # what was done, to which input, by which function

_LARGEST_HASHED = 32 << 20  # a larger file is known by its size and its time of change
_WEIGHTS = (".safetensors", ".bin", ".gguf", ".onnx", ".pt", ".parquet", ".faiss", ".index")
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts")
_SYSTEM = ("/etc/", "/usr/", "/var/lib/", "/run/", str(Path("~").expanduser() / "_")[:-1] + ".")
# A library reads many variables that change with the terminal. These say which model answers.
_SERVICE_VARIABLE = re.compile(r".*_(BASE_URL|API_BASE|ENDPOINT|HOST|MODEL|MODEL_NAME)")
_EVENTS = frozenset(
    {"open", "sqlite3.connect", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rename", "os.putenv"}
    | {"subprocess.Popen"}
)

_current: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())
_active: list[Listener] = []  # a system's own threads have no context, so all of these hear of them
_made_folders: set[str] = set()
_ENVIRON = os.environ
_busy = threading.local()
_installing = threading.Lock()


def state_of(name: str) -> str | None:
    """Return a hash of an input as it is now, or None if it is absent."""
    if name.startswith("$"):
        value = os.environ.copy().get(name[1:])
        return None if value is None else digest(name, value)
    try:
        status = (path := Path(name)).stat()
        if stat.S_ISDIR(status.st_mode):
            return digest(sorted(one.name for one in path.iterdir() if one.name != "__pycache__"))
        if not stat.S_ISREG(status.st_mode):
            return "special"
        if status.st_size > _LARGEST_HASHED:
            return digest(status.st_size, status.st_mtime_ns)
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    except (OSError, ValueError):
        return None


def absolute(names: Iterable[str]) -> set[str]:
    return {os.path.abspath(os.path.expanduser(name)) for name in names}  # noqa: PTH100, PTH111


def named_files(paths: Iterable[str]) -> set[str]:
    """Return those that are the user's files, and the weights in those that are folders.

    Compiled code reads a file without an event, so one that is merely named counts as read.
    """
    found = set()
    for path in map(Path, set(paths)):
        with suppress(OSError, ValueError):
            if path.is_dir():
                found |= {str(one) for one in path.iterdir() if one.suffix in _WEIGHTS}
            elif path.suffix not in ("", ".log", ".ipynb") and path.is_file() and path.stat().st_size:
                found.add(str(path))
    if found:
        loaded = {vars(one).get("__file__") for one in list(sys.modules.values()) if type(one) is ModuleType}
        found -= absolute(filter(None, loaded))
    return {name for name in found if file_origin(name) == USER and not name.startswith(_SYSTEM)}


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Tell `listener` of what is read and written inside the block."""
    with _installing:
        _install()
    token = _current.set((*_current.get(), listener))
    _active.append(listener)
    try:
        yield
    finally:
        _active.remove(listener)
        _current.reset(token)


@functools.cache
def _install() -> None:
    sys.addaudithook(_on_event)  # it cannot be removed, and is idle while nobody listens
    if type(_ENVIRON) is os._Environ:
        _ENVIRON.__class__ = _WatchedEnviron


def current_listeners() -> tuple[Listener, ...]:
    """Return those who are to hear of what another process reads on this thread's behalf."""
    return _current.get()


class _WatchedEnviron(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: str) -> Any:
        if _active and name != STORE_VARIABLE:
            frame: Any = sys._getframe(1)
            while frame.f_code.co_name in ("get", "getenv", "__contains__") and _origin(frame) == PYTHON:
                frame = frame.f_back
            origin = _origin(frame)
            if origin == USER or (origin not in (PYTHON, OURS) and _SERVICE_VARIABLE.fullmatch(str(name))):
                _tell([(READ, f"${name}")], frame)
        return super().__getitem__(name)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _active and event in _EVENTS and not getattr(_busy, "now", False):
        with suppress(Exception):  # an audit hook's error would be the user's call's
            frame: Any = sys._getframe(1)
            _tell(_accesses(event, arguments, frame), frame)


def _tell(accesses: Iterable[tuple[str, str]], frame: FrameType) -> None:
    _busy.now = True
    try:
        for action, name in accesses:
            callers = (one.f_code for one in _stack(frame) if _origin(one) == USER)
            site = next((code for code in callers if code.co_name != "<module>"), None)
            for listener in _current.get() or set(_active):
                listener(action, name, site)
    finally:
        _busy.now = False


def _accesses(event: str, arguments: tuple[Any, ...], frame: FrameType) -> Iterator[tuple[str, str]]:
    if isinstance(arguments[0], int):
        return
    given, through, caller = os.fsdecode(arguments[0] or "."), set(), PYTHON
    for one in _stack(frame):
        if (caller := _origin(one)) != PYTHON:
            break
        through.add(str(one.f_globals.get("__name__")).partition(".")[0].removeprefix("_frozen_"))
    if event == "os.putenv":
        yield WRITTEN, f"${given}"
        return
    if event == "subprocess.Popen":
        words = [word for one in arguments[1] for word in os.fsdecode(one).split() if word.endswith(_SCRIPTS)]
        folder = os.fsdecode(arguments[2] or ".")
        scripts = absolute(str(Path(folder, word)) for word in words)
        yield from ((READ, one) for one in scripts if file_origin(one) == USER and not _is_scratch(one))
        return
    if event == "sqlite3.connect":
        given = given.removeprefix("file:").partition("?")[0]
    (name,) = absolute([given])
    if event == "os.mkdir" and not Path(name).exists():
        _made_folders.add(name)
    if caller == OURS or given == ":memory:" or through & {"linecache", "logging", "tempfile"}:
        return
    if through & {"importlib", "importlib_external"}:
        if event != "open" or not name.endswith((".py", ".pyc")):
            return
        name = importlib.util.source_from_cache(name) if "__pycache__" in name else name
    if file_origin(name) != USER or name.startswith(("/proc/", "/sys/", "/dev/")):
        return
    if caller != USER and (name.startswith(_SYSTEM) or name in absolute(sys.path)):
        return
    yield from _actions(event, arguments, name)


def _actions(event: str, arguments: tuple[Any, ...], name: str) -> Iterator[tuple[str, str]]:
    flags = arguments[2] if event == "open" else os.O_RDWR if event == "sqlite3.connect" else os.O_RDONLY
    if event in ("os.mkdir", "os.remove", "os.rename"):
        targets = absolute(map(os.fsdecode, arguments[: 2 if event == "os.rename" else 1]))
        yield from ((WRITTEN, one) for target in targets for one in (target, str(Path(target).parent)))
    elif flags & (os.O_WRONLY | os.O_RDWR):
        if flags & os.O_RDWR and not flags & os.O_TRUNC and not _is_scratch(name):
            yield READ, name
        yield APPENDED if flags & os.O_APPEND else WRITTEN, name
        yield WRITTEN, str(Path(name).parent)
    elif not _is_scratch(name):
        yield READ, name


def note_scratch(folder: str) -> None:
    """Note a folder that was made empty for a system. What it reads there, it wrote itself."""
    _made_folders.add(folder)


def _is_scratch(name: str) -> bool:
    return name in _made_folders or not _made_folders.isdisjoint(map(str, Path(name).parents))


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _origin(frame: FrameType) -> str:
    filename = frame.f_code.co_filename
    is_generated = filename.startswith("<") and not filename.startswith("<frozen")
    return namespace_origin(frame.f_globals) if is_generated else file_origin(filename)
