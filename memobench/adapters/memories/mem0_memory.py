"""mem0's open-source library as a memory system."""

import atexit
import copy
import functools
import importlib.util
import logging
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, InitVar, dataclass, field
from pathlib import Path
from typing import Any, Self

from ...errors import MemobenchError
from ...models import calls
from ...models.replies import check_answered, is_blank
from ...protocols import Chat, ChatModel, Embedder, Memory, Question
from ..lifecycle import Model, scratch_folder
from .drivers.common import FIRST_USER, safe_name
from .drivers.mem0_driver import CheckedMem0Model, Mem0Driver, close_mem0, open_mem0
from .library_memory import LibraryMemory, check_model, check_threshold, embed_documents, embed_query
from .ready import IsolatedMem0

_importing = threading.Lock()


@dataclass
class _Mem0Embedder:
    """Our embedder, with the methods that mem0 calls."""

    embedder: Embedder

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self.embed_batch([text], memory_action)[0]

    def embed_batch(self, texts: Sequence[str], memory_action: str | None = "add") -> list[list[float]]:
        if memory_action == "search":
            return [embed_query(self.embedder, text) for text in texts]
        return embed_documents(self.embedder, texts) if texts else []


@dataclass
class _Mem0Model:
    """Our model, with the method that mem0 calls. It keeps the replies, which hold the usage."""

    model: Any
    replies: list[str] = field(default_factory=list)

    def generate_response(self, messages: Sequence[Mapping[str, str]], **fields: Any) -> str:
        answer = calls.chat(self.model, {**fields, "messages": list(messages)})
        self.replies.append(reply := calls.with_usage(answer))
        if not is_blank(answer.body):  # which costs one chat, as any reply does that mem0 cannot read
            check_answered(answer.body, "mem0's model", answer.bills)
        return reply


@dataclass
class _Mem0Store:
    """The open library, which `reopen()` replaces for all the users at once."""

    folder: Path
    model: _Mem0Model
    memory: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class Mem0Memory(LibraryMemory[_Mem0Store]):
    """A MemorySystem on mem0 and its local Qdrant, in a scratch folder, with telemetry off.

    With no `model` it stores each turn as it is. With one, mem0 extracts facts in one call for each chat,
    and `usage()` counts those calls. `threshold` is the least similarity of a hit; mem0's own is 0.1.

    It uses the mem0 that is installed here. Given a `version` of mem0 or a `python`, it needs none: it then
    returns a system that runs in an environment of its own, as the other ready systems do.

    >>> import memobench as mb
    >>> Mem0Memory(mb.testing.FakeEmbedder(8)).settings()["extracts"]
    False
    """

    _libraries = ("mem0ai", "qdrant-client")
    model: ChatModel | None = None
    _: KW_ONLY
    threshold: float = 0
    version: InitVar[str | None] = None
    python: InitVar[str | os.PathLike[str] | None] = None
    _user: str = field(default=FIRST_USER, init=False)

    def __new__(
        cls,
        embedder: Any = None,  # a copy or a pickle passes nothing
        model: ChatModel | None = None,
        *_: Any,  # a subclass may take more
        threshold: float = 0,
        version: str | None = None,
        python: str | os.PathLike[str] | None = None,
        **more: Any,
    ) -> Any:
        if version is None and python is None:
            return super().__new__(cls)
        if cls is not Mem0Memory:
            raise MemobenchError(
                f"{cls.__name__} is a class of your own, so it takes no version or python; "
                f'write mb.adapters.Isolated(factory, requires=["mem0ai==VERSION"])'
            )
        return IsolatedMem0(embedder, model, threshold=threshold, version=version, python=python, **more)

    def __post_init__(self, *_: object) -> None:
        super().__post_init__()
        if self.model is not None:
            check_model("Mem0Memory", self.model)
        check_threshold("Mem0Memory", self.threshold)

    def settings(self) -> dict[str, Any]:
        """Return the settings, and whether mem0's keyword search and entity matching are installed."""
        return super().settings() | {
            "extracts": self.model is not None,
            "bm25": _is_installed("fastembed"),
            "entities": _is_installed("spacy"),
        }

    def _open(self, cleanup: ExitStack) -> _Mem0Store:
        self._import()
        if isinstance(self.model, Model):
            self.model.clear()
        store = _Mem0Store(scratch_folder(cleanup), _Mem0Model(self.model))
        cleanup.callback(lambda: close_mem0(store.memory) if store.memory else None)
        self._connect(store)
        return store

    def _connect(self, store: _Mem0Store) -> None:
        # mem0 builds only the clients that it knows. These two are replaced before any use.
        memory = store.memory = open_mem0(self._import(), store.folder, self._dimensions(), api_key="unused")
        memory.llm.client.close()
        memory.embedding_model.client.close()
        memory.llm, memory.embedding_model = CheckedMem0Model(store.model), _Mem0Embedder(self.embedder)
        memory.search("memory", filters={"user_id": FIRST_USER})  # its first search loads BM25 and spaCy
        if _is_installed("fastembed") and not getattr(memory.vector_store, "_bm25_encoder", True):
            raise MemobenchError(
                "mem0 could not load fastembed's BM25 model, and would search without keywords; "
                "let it download Qdrant/bm25, or uninstall fastembed"
            )

    def _import(self) -> Any:
        # mem0 reads both variables once, when it is imported.
        with _importing:
            before = {name: os.environ.get(name) for name in ("MEM0_TELEMETRY", "MEM0_DIR")}
            os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=before["MEM0_DIR"] or _mem0_home())
            try:
                mem0 = self._require("mem0", "mem0")
            finally:
                for name, value in before.items():
                    if value is None:
                        del os.environ[name]
                    else:
                        os.environ[name] = value
        for module in ("mem0.memory.telemetry", "mem0.memory.main"):  # the user may have imported it first
            vars(sys.modules[module])["MEM0_TELEMETRY"] = False
        logging.getLogger("mem0.vector_stores.qdrant").addFilter(_not_in_settings)
        logging.getLogger("mem0.utils.spacy_models").addFilter(_not_in_settings)
        return mem0

    @property
    def _driver(self) -> Mem0Driver:
        return Mem0Driver(self._live.memory, self.model is not None, self.threshold, self._user)

    @property
    def store_folder(self) -> Path:
        """The folder of mem0's files."""
        return self._live.folder

    def remember(self, chat: Chat) -> None:
        """Take in one chat, in pieces if it is too long to embed."""
        self._driver.remember(chat)

    def _search(self, text: str, top_k: int) -> list[Memory]:
        return self._driver.retrieve(Question(text), top_k)

    def forget(self, chat_id: str) -> None:
        """Delete the memories that came from a chat."""
        self._driver.forget(chat_id)

    def for_user(self, name: str) -> Self:
        """Return this store as another user sees it."""
        other = copy.copy(self)
        object.__setattr__(other, "_user", safe_name(name))
        return other

    def reopen(self) -> Self:
        """Close mem0, and open it again on the same files."""
        store = self._live
        close_mem0(store.memory)
        store.memory = None
        self._connect(store)
        return self

    def usage(self) -> dict[str, float | None]:
        """Return the totals of the model's calls, with None for what it does not report."""
        if self.model is None:
            return super().usage()
        replies = [] if self._link.live is None else list(self._live.model.replies)
        totals: dict[str, float | None] = {"llm_calls": len(replies)}
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            values = [getattr(reply, name, None) for reply in replies]
            totals[name] = None if None in values else sum(filter(None, values))
        if not replies:
            totals["cost_usd"] = self.model.cost(0, 0) if hasattr(self.model, "cost") else None
        return totals


def _is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _not_in_settings(record: logging.LogRecord) -> bool:
    """Drop mem0's notices of missing extras, which come once for each conversation."""
    return "not installed" not in record.getMessage()


@functools.cache
def _mem0_home() -> str:
    folder = tempfile.mkdtemp(prefix="memobench_")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
