"""What our adapters share: a back end that opens on first use, and is cleaned up after."""

import atexit
import dataclasses
import importlib
import numbers
import os
import tempfile
import threading
import traceback
import uuid
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

from ..errors import MemobenchError, suggest
from ..files.redaction import OWN_ADAPTERS, redact, redact_settings

Live = TypeVar("Live")
Folder = str | os.PathLike[str] | None


class _Connection(Generic[Live]):
    """Holds an open back end. A pickled copy holds nothing, and opens its own."""

    def __init__(self) -> None:
        self.live: Live | None = None
        self._lock = threading.RLock()
        self._cleanup: Callable[[], object] = lambda: None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Connection, ()

    def open(self, opener: Callable[[ExitStack], Live]) -> Live:
        with self._lock:
            if self.live is None:
                with ExitStack() as cleanup:
                    self.live = opener(cleanup)
                    # Scratch data goes even if nobody calls close().
                    self._cleanup = weakref.finalize(self, cleanup.pop_all().close)
            return self.live

    def close(self) -> None:
        with self._lock:
            self.live = None
            self._cleanup()


_CLOSE_BEFORE_EXIT: weakref.WeakSet[_Connection[Any]] = weakref.WeakSet()


def _before_exit() -> None:
    for link in list(_CLOSE_BEFORE_EXIT):
        try:
            link.close()
        except Exception:
            traceback.print_exc()


# atexit is too late. These hooks run last to first, so this one precedes that of concurrent.futures.
importlib.import_module("concurrent.futures.thread")
getattr(threading, "_register_atexit", atexit.register)(_before_exit)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Adapter(Generic[Live]):
    """An adapter's fields are its settings; all that changes is in what `_open` returns."""

    _libraries: ClassVar[Sequence[str]] = ()  # distributions whose versions belong in the stamp
    _link: _Connection[Live] = dataclasses.field(default_factory=_Connection, init=False)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("memobench."):
            OWN_ADAPTERS.add(cls.__name__)

    def _open(self, cleanup: ExitStack) -> Live:
        raise NotImplementedError

    @property
    def _live(self) -> Live:
        live = self._link.live
        return self._link.open(self._open) if live is None else live

    def clear(self) -> None:
        """Start empty and connected, so that no timed call pays for connecting."""
        self._link.close()
        self._link.open(self._open)

    @property
    def close_clears(self) -> bool:
        """Whether `close()` can stand in for `clear()` when no call is coming."""
        return type(self).clear is Adapter.clear

    def close(self) -> None:
        """Remove what was stored and let go of the back end. The next call starts empty."""
        self._link.close()

    def settings(self) -> dict[str, Any]:
        """Return the adapter's name, settings and library versions, with secrets hidden."""
        versions = {
            name: found.version for name in self._libraries for found in metadata.distributions(name=name)
        }
        return {
            "adapter": type(self).__name__,
            **self._given(),
            **({"versions": versions} if versions else {}),
        }

    def _given(self) -> dict[str, Any]:
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}
        # A local path says nothing of speed, and does not belong in a published run.
        if given.get("directory") is not None:
            given["directory"] = Path(given["directory"]).name
        return cast(dict[str, Any], redact_settings(given))

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self._given().items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _close_before_exit(self) -> None:
        """Close while thread pools still take work: an async client needs one to look up a host."""
        _CLOSE_BEFORE_EXIT.add(self._link)

    def _require(self, module: str, extra: str) -> Any:
        try:
            return importlib.import_module(module)
        except ImportError as error:
            raise MemobenchError(
                f"{type(self).__name__} needs {module} ({error}); "
                f'in memobench\'s folder, run: pip install ".[{extra}]"'
            ) from error

    def _unreachable(self, address: object, error: BaseException, *secrets: str | None) -> MemobenchError:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        message = f"{type(self).__name__} cannot use {address} ({cause})"
        return MemobenchError(f"{redact(message, *secrets)}; check the address, and that the server is up")

    def _check_counts(self, *settings: str, least: int = 1) -> None:
        for setting in settings:
            value = getattr(self, setting)
            if value is not None and not (isinstance(value, numbers.Integral) and int(value) >= least):
                raise MemobenchError(
                    f"{type(self).__name__}: {setting} must be a whole number, {least} or more, not {value!r}"
                )
            if value is not None:
                object.__setattr__(self, setting, int(value))  # native libraries refuse numpy's integers

    def _check_choice(self, setting: str, choices: Sequence[str]) -> None:
        if (value := getattr(self, setting)) not in choices:
            raise MemobenchError(
                f'{type(self).__name__}: unknown {setting} "{value}"; {suggest(value, choices)}'
            )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model(Adapter[Live]):
    """An adapter that stores nothing."""

    def clear(self) -> None:
        """Load the model or make the client now, so that no timed call pays for it."""
        self._link.open(self._open)


def scratch_name() -> str:
    """Return a name for a table, collection or folder that nobody else uses."""
    return f"memobench_{uuid.uuid4().hex}"


def scratch_folder(cleanup: ExitStack, directory: Folder = None) -> Path:
    """Return a new folder, inside `directory` or the system's temporary one for `cleanup` to remove."""
    parent = None if directory is None else Path(directory).expanduser().resolve()
    try:
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        made = tempfile.TemporaryDirectory(prefix="memobench_", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise MemobenchError(
            f"{directory}: cannot write ({error.strerror}); choose another directory"
        ) from error
    return Path(cleanup.enter_context(made))
