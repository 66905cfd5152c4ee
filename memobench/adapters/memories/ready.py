"""The ready systems: what each installs and is given. Their drivers run in processes of their own."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from ...errors import MemobenchError, StartError
from ...protocols import ChatModel, Embedder, Memory, Question
from ..isolated.environment import anchored
from ..isolated.system import IsolatedSystem, Recipe
from .library_memory import check_embedder, check_model, check_threshold

_DRIVERS = f"{__package__}.drivers"


@dataclass(frozen=True, eq=False, repr=False)
class ReadySystem(IsolatedSystem):
    """A library in an environment of its own, whose calls to the model and the embedder pass the gateway.

    `version` is the library's, by default the one that was tested. `python` is the interpreter that the
    environment is made from. `requires` adds packages to it, and `env` sets the library's own variables.
    """

    _package: ClassVar[str]
    _tested: ClassVar[str]
    _driver: ClassVar[str]
    _also_requires: ClassVar[Sequence[str]] = ()
    _needs_model: ClassVar[bool] = True
    embedder: Embedder
    _: KW_ONLY
    version: str | None = None
    python: str | os.PathLike[str] | None = None
    requires: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        who = type(self).__name__
        check_embedder(who, self.embedder)
        check_threshold(who, getattr(self, "threshold", 0))
        if (model := getattr(self, "model", None)) is not None or self._needs_model:
            check_model(who, model)
        if self.version is None:
            object.__setattr__(self, "version", self._tested)
        if not (isinstance(self.version, str) and re.fullmatch(r"\d[\w.!+-]*", self.version)):
            raise MemobenchError(
                f'{who}: version is one release of {self._package}, such as "{self._tested}", '
                f"not {self.version!r}"
            )
        if isinstance(self.requires, str):
            object.__setattr__(self, "requires", [self.requires])
        if self.python is not None:
            object.__setattr__(self, "python", anchored(str(self.python)))
        object.__setattr__(self, "env", {str(name): str(value) for name, value in (self.env or {}).items()})

    def retrieve(self, question: Question, top_k: int) -> list[Memory | str]:
        """Return at most `top_k` memories, best first."""
        return super().retrieve(question, top_k) if top_k > 0 and question.text.strip() else []

    def _offers(self) -> Sequence[str]:
        return [*super()._offers(), "reopen"]  # each driver goes on with the store that it finds

    def _given(self) -> dict[str, Any]:
        return super()._given() | {"env": sorted(self.env) or None, "requires": [*self.requires] or None}

    def _secrets(self) -> list[str]:
        return [*self.env.values()]

    def _recipe(self) -> Recipe:
        return self._with()

    def _with(self, requires: Sequence[str] = (), **fields: Any) -> Recipe:
        return Recipe(
            factory=f"{_DRIVERS}.{self._driver}.open",
            requires=[f"{self._package}=={self.version}", *self._also_requires, *requires, *self.requires],
            python=self.python,
            env=dict(self.env),
            **fields,
        )


@dataclass(frozen=True, eq=False, repr=False)
class GraphitiMemory(ReadySystem):
    """Graphiti, which keeps facts in a graph together with the times at which they held.

    `store` is "falkordb" or "kuzu". The default is FalkorDB Lite, which Graphiti's makers advise, where it
    installs without a compiler: on Python 3.12 or later, and macOS or a Linux with glibc 2.38. Elsewhere it
    is Kuzu, which they have deprecated. `threshold` is the least similarity of a hit; Graphiti's own is 0.6.

    >>> import memobench as mb
    >>> GraphitiMemory(mb.testing.FakeEmbedder(), mb.adapters.OpenAIChat("gpt-4o-mini")).version
    '0.31.2'
    """

    _package, _tested, _driver = "graphiti-core", "0.31.2", "graphiti_driver:GraphitiDriver"
    _also_requires = ("httpx<1", "openai<4")  # it imports httpx, and does not ask for it
    model: ChatModel
    _: KW_ONLY
    store: str | None = None
    threshold: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.store is not None:
            self._check_choice("store", ("falkordb", "kuzu"))

    def _recipe(self) -> Recipe:
        arguments = {"store": self.store, "threshold": self.threshold}
        kuzu, falkordb = "kuzu==0.11.3", ["falkordblite==0.11.0", "redis<9"]
        if self.store == "falkordb":
            return self._with(falkordb, arguments=arguments, least_python=(3, 12))
        if self.store == "kuzu" or not has_falkordb_wheels():
            return self._with([kuzu], arguments=arguments)
        either = [
            f'{kuzu}; python_version < "3.12"',
            *(f'{each}; python_version >= "3.12"' for each in falkordb),
        ]
        return self._with(either, arguments=arguments)


def has_falkordb_wheels() -> bool:
    library, release = platform.libc_ver()
    return platform.system() == "Darwin" or (
        library == "glibc" and [*map(int, release.split(".")[:2])] >= [2, 38]
    )


@dataclass(frozen=True, eq=False, repr=False)
class CogneeMemory(ReadySystem):
    """Cognee, which keeps passages and a graph of what they mention, in its default embedded stores."""

    _package, _tested, _driver = "cognee", "1.6.6", "cognee_driver:CogneeDriver"
    model: ChatModel


@dataclass(frozen=True, eq=False, repr=False)
class HindsightMemory(ReadySystem):
    """Hindsight, which keeps facts and what it observes in them, on a PostgreSQL server with pgvector.

    `dsn` is the server's address, by default that of the PG* variables. Each build makes its own database
    there, and drops it afterwards. `threshold` is the least similarity of a hit; Hindsight's own is 0.3.

    >>> import memobench as mb
    >>> model = mb.adapters.OpenAIChat("gpt-4o-mini")
    >>> HindsightMemory(mb.testing.FakeEmbedder(), model, "postgresql://ann:hunter2@db:5432/notes")
    HindsightMemory(...dsn='postgresql://db:5432'...)
    """

    _package, _tested, _driver = "hindsight-api-slim", "1.1.0", "hindsight_driver:HindsightDriver"
    _also_requires = ("openai<3",)  # with 3 it stops at the start, on a timeout of the wrong type
    model: ChatModel
    dsn: str = ""
    _: KW_ONLY
    threshold: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.dsn, str):
            raise MemobenchError('HindsightMemory: dsn is text, such as "postgresql://USER@HOST/DATABASE"')

    def _recipe(self) -> Recipe:
        return self._with(arguments={"threshold": self.threshold}, data_in_store=False)

    def _given(self) -> dict[str, Any]:
        address = re.fullmatch(r"(postgres(?:ql)?://)(?:.*@)?([\w.-]+(?::\d+)?)(?:[/?][^@]*)?", self.dsn)
        ambiguous = "?" in self.dsn.rpartition("@")[0]  # what follows the @ may be the rest of a password
        shown = address[1] + address[2] if address and not ambiguous else self.dsn and "***"
        return super()._given() | {"dsn": shown}

    def _provision(self, python: Path, cleanup: ExitStack) -> dict[str, str]:
        keeper = subprocess.Popen(
            [python, "-I", Path(__file__).with_name("drivers") / "hindsight_database.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # so that it outlasts a signal to ours, long enough to drop the database
        )
        cleanup.enter_context(keeper)
        assert keeper.stdin
        assert keeper.stdout
        keeper.stdin.write(json.dumps(self.dsn).encode() + b"\n")
        keeper.stdin.flush()
        answer = json.loads(keeper.stdout.readline() or '{"error": "could not make its database"}')
        if "error" in answer:
            raise StartError(f"HindsightMemory {answer['error']}")
        password = {"PGPASSWORD": answer["password"]} if answer["password"] else {}
        return {"HINDSIGHT_API_DATABASE_URL": answer["url"], **password}


@dataclass(frozen=True, eq=False, repr=False)
class LangMemMemory(ReadySystem):
    """LangMem's memory manager, which writes and revises short memories, in LangGraph's SQLite store."""

    _package, _tested, _driver = "langmem", "0.0.30", "langmem_driver:LangMemDriver"
    _also_requires = ("langgraph-checkpoint-sqlite==3.2.0", "orjson<4", "pysqlite3==0.6.2")
    model: ChatModel


@dataclass(frozen=True, eq=False, repr=False)
class MemPalaceMemory(ReadySystem):
    """MemPalace, which keeps each turn word for word in Chroma, and calls no model."""

    _package, _tested, _driver = "mempalace", "3.11.0", "mempalace_driver:MemPalaceDriver"
    _needs_model = False


@dataclass(frozen=True, eq=False, repr=False)
class BasicMemory(ReadySystem):
    """basic-memory, which keeps each chat as a Markdown note, and calls no model.

    It needs Python 3.12 or later, in a build that can load SQLite extensions, such as conda-forge's.
    `threshold` is the least similarity of a hit; basic-memory's own is 0.55.
    """

    _package, _tested, _driver = "basic-memory", "0.24.1", "basic_memory_driver:BasicMemoryDriver"
    _needs_model = False
    _: KW_ONLY
    threshold: float = 0

    def _recipe(self) -> Recipe:
        return self._with(
            arguments={"threshold": self.threshold}, least_python=(3, 12), sqlite_extensions=True
        )


@dataclass(frozen=True, eq=False, repr=False)
class IsolatedMem0(ReadySystem):
    """What `Mem0Memory` gives when it is asked for a `version` or a `python`."""

    _package, _tested, _driver = "mem0ai", "2.2.1", "mem0_driver:Mem0Driver"
    _needs_model = False
    model: ChatModel | None = None
    _: KW_ONLY
    threshold: float = 0

    def _recipe(self) -> Recipe:
        return self._with(arguments={"extracts": self.model is not None, "threshold": self.threshold})
