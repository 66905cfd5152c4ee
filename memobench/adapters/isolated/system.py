"""A memory system in a new process for each build, behind the gateway to its models."""

import dataclasses
import functools
import inspect
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Self

from ...candidates.identity import name_of, settings_of
from ...candidates.kinds import has_method, is_stub
from ...candidates.origins import sources_of
from ...errors import MemobenchError, StartError, SystemCrashError
from ...protocols import Chat, ChatModel, Embedder, Memory, Question
from ..lifecycle import Adapter, scratch_folder
from . import shipping
from .environment import LEAST_PYTHON, PythonEnvironment, anchored, basic_variables
from .process import SystemProcess

_LEAST_START_S = 30  # importing a library can take longer than any one call should
_LONGEST_START_S = 600
_LONGEST_CLOSE_S = 10
_SHORTEST_SECRET = 6
_STORE, _CHATS = "store", "chats.jsonl"
_ONLY_IF_OFFERED = ("forget", "for_user", "reopen")


@dataclass(frozen=True)
class Recipe:
    """How a system is made. `factory` is a class, a function or "module:name", and is given `arguments`."""

    factory: Any
    arguments: Mapping[str, Any] = field(default_factory=dict)
    requires: Sequence[str] = ()
    python: str | os.PathLike[str] | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    least_python: tuple[int, int] = LEAST_PYTHON
    sqlite_extensions: bool = False
    data_in_store: bool = True  # all that it remembers is under MEMOBENCH_STORE

    @property
    def environment(self) -> PythonEnvironment:
        python = None if self.python is None else anchored(str(self.python))
        return PythonEnvironment(self.requires, python, self.least_python, self.sqlite_extensions)


class _RunningSystem:
    """One build: its folder and its gateway key, which last while its process is killed and started again."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup.enter_context(ExitStack())
        self.folder = scratch_folder(self.cleanup).resolve()
        for name in (_STORE, "home", "tmp"):
            (self.folder / name).mkdir()
        self.launch: Callable[[], SystemProcess] | None = None
        self.process: SystemProcess | None = None
        self.described: dict[str, Any] = {}  # what the system offers, once it has started
        self.start_s: float = _LONGEST_START_S
        self.is_used = False
        self.starting = threading.RLock()
        cleanup.callback(self.close)

    def start(self, who: str, *, empty: bool) -> None:
        assert self.launch
        if self.process:
            self.process.kill()
        process = self.process = self.launch()
        try:
            described = process.call((), "describe", seconds=self.start_s)
            if empty:
                process.call((), "clear", seconds=self.start_s)
        except BaseException as error:
            process.kill()
            if isinstance(error, SystemCrashError):
                raise StartError(f"{who} did not start: {error}") from None
            if not isinstance(error, Exception):
                raise
            remedy = "; add the package to requires=" * isinstance(error, ModuleNotFoundError)
            raise StartError(
                f"{who} did not start ({type(error).__name__}: {str(error)[:400]}){remedy}. "
                f"The end of its log:\n{process.log_end()}"
            ) from None
        self.described = described

    def call(self, users: Sequence[str], method: str, *arguments: object) -> Any:
        assert self.process
        self.is_used |= method not in ("settings", "usage")
        return self.process.call(users, method, *arguments)

    def close(self) -> None:
        if self.process:
            try:
                with suppress(Exception):
                    if self.process.is_idle:
                        self.process.call((), "close", seconds=_LONGEST_CLOSE_S)
            finally:
                self.process.kill()


class _Calls:
    """The methods of a system in another process."""

    _users: tuple[str, ...] = ()

    def _running(self) -> _RunningSystem:
        raise NotImplementedError

    def _offers(self) -> Sequence[str]:
        raise NotImplementedError

    def remember(self, chat: Chat) -> None:
        """Take in one chat."""
        self._running().call(self._users, "remember", chat)

    def retrieve(self, question: Question, top_k: int) -> list[Memory | str]:
        """Return at most `top_k` memories, best first."""
        memories: list[Memory | str] = self._running().call(self._users, "retrieve", question, top_k)
        return memories

    def flush(self) -> None:
        """Return once all that was remembered can be found."""
        if "flush" in self._offers():
            self._running().call(self._users, "flush")

    def __getattr__(self, name: str) -> Any:
        if name not in _ONLY_IF_OFFERED or name not in self._offers():
            raise AttributeError(f"{type(self).__name__} has no {name}")
        return getattr(self, f"_{name}")

    def _forget(self, chat_id: str) -> None:
        self._running().call(self._users, "forget", chat_id)

    def _for_user(self, name: str) -> "_OtherUser":
        users = (*self._users, name)
        return _OtherUser(self, users, self._running().call(users, "describe")["offers"])

    def _reopen(self) -> Self:
        """Kill the process, and start another on the same store."""
        self._running().start("the system", empty=False)
        return self


class _OtherUser(_Calls):
    """What `for_user()` returned in the system's process."""

    def __init__(self, system: _Calls, users: tuple[str, ...], offers: Sequence[str]) -> None:
        self._system, self._users, self._offered = system, users, offers

    def _running(self) -> _RunningSystem:
        return self._system._running()

    def _offers(self) -> Sequence[str]:
        return self._offered


@dataclass(frozen=True, eq=False, repr=False)
class IsolatedSystem(_Calls, Adapter[_RunningSystem]):
    """The base of the systems that run in a process of their own. Its subclasses declare the fields."""

    def _recipe(self) -> Recipe:
        raise NotImplementedError

    def _provision(self, python: Path, cleanup: ExitStack) -> dict[str, str]:
        """Make what one build needs outside its process, and return the variables that name it."""
        return {}

    def __post_init__(self) -> None:
        model, embedder = (self.parts.get(role) for role in ("model", "embedder"))
        if model is not None and (inspect.isclass(model) or not callable(model)):
            raise MemobenchError(
                f"{type(self).__name__}: model is a function from a prompt to a reply, such as "
                f'mb.adapters.OpenAIChat("gpt-4o-mini"), not {name_of(model)}'
            )
        if embedder is not None and (inspect.isclass(embedder) or not has_method(embedder, "embed")):
            raise MemobenchError(
                f"{type(self).__name__}: embedder is an object with a method embed(texts), such as "
                f"mb.adapters.SentenceTransformerEmbedder(), not {name_of(embedder)}"
            )

    @property
    def parts(self) -> dict[str, Any]:
        """The model and the embedder that are behind the gateway."""
        return {
            role: part for role in ("model", "embedder") if (part := getattr(self, role, None)) is not None
        }

    @property
    def metered(self) -> bool:
        return bool(self.parts)

    @property
    def stub(self) -> bool:
        described = self._link.live.described if self._link.live else {}
        return any(map(is_stub, (self._recipe().factory, *self.parts.values()))) or described.get(
            "stub", False
        )

    @property
    def store_folder(self) -> Path | None:
        """The folder that MEMOBENCH_STORE names, or None if the system keeps its data elsewhere."""
        return self._live.folder / _STORE if self._recipe().data_in_store else None

    def fresh(self) -> Self:
        """Return an empty system with the same settings, which will have a process of its own."""
        return dataclasses.replace(self)

    def settings(self) -> dict[str, Any]:
        """Return the settings, with the models' and, once it is installed, the environment's versions."""
        settings = super().settings()
        for role, part in self.parts.items():
            settings[role] = {"adapter": name_of(part), **settings_of(part, f"the {role}")}
        if self._link.live and "settings" in self._link.live.described.get("offers", ()):
            settings["system"] = self._live.call((), "settings")
        versions = self._recipe().environment.versions()
        return settings | ({"versions": versions} if versions else {})

    def install(self) -> None:
        """Make the system's environment, unless it is there. The first call does so too."""
        self._recipe().environment.make(self._name)

    def start(self, timeout: float | None = None, *, store: Path | None = None) -> None:
        """Start an empty system, or one on a copy of a `store` that `save_store` wrote."""
        if store or (self._link.live and self._link.live.is_used):
            self.close()
        with (running := self._live).starting:
            if running.described:
                return
            running.start_s = max(timeout or _LONGEST_START_S, _LEAST_START_S)
            try:
                self.install()
                if store:
                    shutil.copytree(store, running.folder, symlinks=True, dirs_exist_ok=True)
                running.launch = self._launcher(running)
                running.start(self._name, empty=store is None)
            except BaseException:
                self.close()
                raise

    def clear(self) -> None:
        """Start again, empty, in a new process."""
        self.start()

    @property
    def close_clears(self) -> bool:
        return True

    def save_store(self, folder: Path) -> bool:
        """Copy the store to a new folder, if it has files and the system can reopen them. Flush it first."""
        store = self.store_folder
        if not store or "reopen" not in self._offers() or not any(map(Path.is_file, store.rglob("*"))):
            return False
        shutil.copytree(store, folder / _STORE, symlinks=True, ignore=_sockets)
        with suppress(FileNotFoundError):
            shutil.copy(store.with_name(_CHATS), folder)
        return True

    def __getattr__(self, name: str) -> Any:
        # Asking for usage() starts no process, and the gateway's own count needs none.
        if name == "usage" and not self.metered and self._link.live and "usage" in self._offers():
            return lambda: self._running().call((), "usage")
        return super().__getattr__(name)

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _given(self) -> dict[str, Any]:
        return super()._given() | {role: name_of(part) for role, part in self.parts.items()}

    def _also_known_by(self) -> object:
        """The process loads the factory's module from disk, whatever has been loaded here."""
        recipe = self._recipe()
        modules = {shipping.module_of(recipe.factory)} - {"__main__"}
        return recipe.environment.installed(), sources_of(modules), [*recipe.requires], dict(recipe.env)

    def _open(self, cleanup: ExitStack) -> _RunningSystem:
        return _RunningSystem(cleanup)

    def _running(self) -> _RunningSystem:
        if not self._live.described:
            self.start()
        return self._live

    def _offers(self) -> Sequence[str]:
        offers: Sequence[str] = self._running().described["offers"]
        return offers

    def _shipped(self) -> dict[str, Any]:
        recipe = self._recipe()
        facts = recipe.environment.installed()
        is_other_python = bool(facts and tuple(facts["python"][:2]) != sys.version_info[:2])
        return {
            "factory": shipping.pack(recipe.factory, as_source=is_other_python),
            "path": shipping.search_path(recipe.factory, recipe.environment.is_own),
        }

    def _launcher(self, running: _RunningSystem) -> Callable[[], SystemProcess]:
        recipe, folder = self._recipe(), running.folder
        python = recipe.environment.executable
        try:
            shipped = self._shipped()
        except StartError as error:
            raise StartError(f"{self._name} did not start: {error}") from None
        start = shipped | {
            "arguments": recipe.arguments,
            "own_environment": recipe.environment.is_own,
            "folder": str(folder),
            "chats": str(folder / _CHATS),
        }
        given = self._provision(python, running.cleanup)
        secrets = [*given.values(), *self._secrets()]
        if self.parts:
            from ...models.gateway import connect

            gateway = connect(self.parts.get("model"), self.parts.get("embedder"))
            given = given | running.cleanup.enter_context(gateway)
            secrets.append(given["OPENAI_API_KEY"])
        variables = {**basic_variables(python, folder), **recipe.env, **given}
        variables["MEMOBENCH_STORE"] = str(folder / _STORE)
        secrets = [one for one in secrets if len(one) >= _SHORTEST_SECRET]
        return functools.partial(SystemProcess, python, variables, start, secrets)

    def _secrets(self) -> list[str]:
        return []


def _sockets(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if (path := Path(folder, name)).is_socket() or path.is_fifo()]


@dataclass(frozen=True, eq=False, repr=False)
class Isolated(IsolatedSystem):
    """Any memory system or Retriever, in a new process for each build. A crash or a hang costs only that one.

    `factory` is a class, a function or "module:name". With `requires` (packages, as pip takes them) or
    `python` (a version or a path), the process has an environment of its own, which uv makes once and keeps.
    It works in the empty folder that MEMOBENCH_STORE names, and gets `env` but none of your keys. With
    `model` or `embedder`, OPENAI_BASE_URL and OPENAI_API_KEY lead to them, and each call is counted, capped
    and cached.

    >>> from memobench import Chat, Question, Turn
    >>> with Isolated("memobench.adapters:SqliteMemory") as memory:
    ...     memory.remember(Chat("c1", None, [Turn("t1", "Ann", "user", "I like green tea.")]))
    ...     memory.retrieve(Question("Which tea?"), 1)
    [Memory(text='Ann: I like green tea.', sources=('t1',))]
    """

    factory: Callable[[], Any] | str
    _: KW_ONLY
    model: ChatModel | None = None
    embedder: Embedder | None = None
    requires: Sequence[str] = ()
    python: str | os.PathLike[str] | None = None
    env: Mapping[str, str] | None = None
    # On an executor's worker, the factory as it was packed where its source is known.
    _packed: dict[str, Any] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        factory = self.factory
        is_named = isinstance(factory, str) and re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", factory)
        if not (
            is_named
            or inspect.isclass(factory)
            or (callable(factory) and not has_method(factory, "retrieve"))
        ):
            given = repr(factory) if isinstance(factory, str) else f"an instance of {name_of(factory)}"
            raise MemobenchError(f'Isolated takes a class, a function or "module:name", not {given}')
        if isinstance(factory, str) and factory.startswith("__main__:"):
            raise MemobenchError(f"Isolated cannot import this script or notebook; pass {factory[9:]} itself")
        requires = [self.requires] if isinstance(self.requires, str | os.PathLike) else self.requires or ()
        if not all(isinstance(one, str | os.PathLike) and str(one).strip() for one in requires):
            raise MemobenchError('Isolated: requires is a list of packages, such as ["langchain==0.3.27"]')
        if not isinstance(self.python, str | os.PathLike | None):
            raise MemobenchError(
                f'Isolated: python is a path, or a version in quotes such as "3.12", not {self.python!r}'
            )
        if not isinstance(self.env, Mapping | None):
            raise MemobenchError('Isolated: env is a dict of variables, such as {"MODE": "fast"}')
        if unset := [name for name, value in (self.env or {}).items() if value is None]:
            raise MemobenchError(f"Isolated: env has no value for {unset[0]}; set it, or leave it out")
        object.__setattr__(self, "requires", tuple(anchored(str(one)) for one in requires))
        object.__setattr__(self, "python", self.python and anchored(str(self.python)))
        object.__setattr__(self, "env", self.env and {str(k): str(v) for k, v in self.env.items()})

    def _recipe(self) -> Recipe:
        return Recipe(self.factory, requires=self.requires, python=self.python, env=self.env or {})

    @property
    def _name(self) -> str:
        return self.factory if isinstance(self.factory, str) else name_of(self.factory)

    def _given(self) -> dict[str, Any]:
        return super()._given() | {"factory": self._name, "env": sorted(self.env) if self.env else None}

    def _secrets(self) -> list[str]:
        return [*(self.env or {}).values()]

    def _shipped(self) -> dict[str, Any]:
        shipped = super()._shipped() if self._packed is None else self._packed
        if self._packed:  # the worker may be another machine, with its own folders
            own = shipping.search_path(self.factory, self._recipe().environment.is_own)
            return shipped | {"path": [*dict.fromkeys([*own, *shipped["path"]])]}
        return shipped

    def fresh(self) -> Self:
        copy = super().fresh()
        object.__setattr__(copy, "_packed", self._packed)
        return copy

    def __getstate__(self) -> dict[str, Any]:
        with suppress(StartError):
            if (environment := self._recipe().environment).installed() or not environment.is_own:
                return vars(self) | {"_packed": self._shipped()}
        return dict(vars(self))
