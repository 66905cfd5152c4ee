"""mem0's open-source library as a memory system."""

import atexit
import functools
import importlib.util
import json
import logging
import os
import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any

from ...errors import MemobenchError, MemobenchWarning
from ...models import calls
from ...models.replies import check_answered, is_blank
from ...protocols import Chat, ChatModel, Embedder, Memory
from ...turns import dated, turn_memories, turn_text
from ..lifecycle import Model, scratch_folder
from .library_memory import LibraryMemory, embed_documents, embed_query

_USER = "user"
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


@dataclass(frozen=True, eq=False, repr=False)
class Mem0Memory(LibraryMemory[Any]):
    """A MemorySystem on mem0 and its local Qdrant, in a scratch folder, with telemetry off.

    With no `model` it stores each turn as it is. With one, mem0 extracts facts in one call for each chat,
    and `usage()` counts those calls. `threshold` is the least similarity of a hit; mem0's own is 0.1.

    >>> import memobench as mb
    >>> Mem0Memory(mb.testing.FakeEmbedder(8)).settings()["extracts"]
    False
    """

    _libraries = ("mem0ai", "qdrant-client")
    model: ChatModel | None = None
    _: KW_ONLY
    threshold: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None and (isinstance(self.model, type) or not callable(self.model)):
            raise MemobenchError(
                "Mem0Memory: model is a function from a prompt to a reply, such as "
                f'mb.adapters.OpenAIChat("gpt-4o-mini"), not {self.model!r}'
            )
        if not 0 <= self.threshold <= 1:
            raise MemobenchError(f"Mem0Memory: threshold is from 0 to 1, not {self.threshold!r}")

    def settings(self) -> dict[str, Any]:
        """Return the settings, and whether mem0's keyword search and entity matching are installed."""
        return super().settings() | {
            "extracts": self.model is not None,
            "bm25": _is_installed("fastembed"),
            "entities": _is_installed("spacy"),
        }

    def _open(self, cleanup: ExitStack) -> Any:
        mem0 = self._import()
        if isinstance(self.model, Model):
            self.model.clear()
        folder = scratch_folder(cleanup)
        # mem0 builds only the clients that it knows. These two are replaced before any use.
        placeholder = {"provider": "openai", "config": {"api_key": "unused"}}
        qdrant = {"path": str(folder / "qdrant"), "embedding_model_dims": self._dimensions()}
        memory = mem0.Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
                "llm": placeholder,
                "embedder": placeholder,
            }
        )
        cleanup.callback(memory.vector_store.client.close)
        cleanup.callback(memory.close)
        memory.llm.client.close()
        memory.embedding_model.client.close()
        memory.llm, memory.embedding_model = _Mem0Model(self.model), _Mem0Embedder(self.embedder)
        memory.search("memory", filters={"user_id": _USER})  # its first search loads BM25 and spaCy
        if _is_installed("fastembed") and not getattr(memory.vector_store, "_bm25_encoder", True):
            raise MemobenchError(
                "mem0 could not load fastembed's BM25 model, and would search without keywords; "
                "let it download Qdrant/bm25, or uninstall fastembed"
            )
        return memory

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

    def remember(self, chat: Chat) -> None:
        memory = self._live
        # The library refuses `timestamp=`, so the date goes in the text and in the metadata.
        created: dict[str, Any] = {"created_at": chat.time.isoformat()} if chat.time else {}
        if self.model is None:
            for each in turn_memories(chat):
                metadata = {"sources": list(each.sources), **created}
                memory.add(each.text, user_id=_USER, metadata=metadata, infer=False)
            return
        messages = [
            {
                "role": "assistant" if turn.role == "assistant" else "user",
                "content": turn_text(turn, chat.time),
            }
            for turn in chat.turns
            if turn.text.strip()
        ]
        if not messages:
            return
        # Its prompt resolves "yesterday" against an observation date, which it takes to be today.
        note = chat.time and f"The Observation Date of the new messages is {chat.time:%Y-%m-%d}, not today."
        metadata = {"sources": [chat.id], "chat_time": created.get("created_at"), **created}
        added = memory.add(messages, user_id=_USER, metadata=metadata, prompt=note)["results"]
        if not added and not _is_readable(memory.llm.replies[-1]):
            cut = getattr(memory.llm.replies[-1], "truncated", False)
            warnings.warn(
                "mem0 could not read its model's reply, and stored nothing of that chat; "
                + ("raise the model's max_tokens" if cut else "choose a model that can write JSON"),
                MemobenchWarning,
                stacklevel=2,
            )

    def _search(self, text: str, top_k: int) -> list[Memory]:
        found = self._live.search(text, top_k=top_k, filters={"user_id": _USER}, threshold=self.threshold)
        return [_memory(each) for each in found["results"]]

    def usage(self) -> dict[str, float | None]:
        """Return the totals of the model's calls, with None for what it does not report."""
        if self.model is None:
            return super().usage()
        replies = [] if self._link.live is None else list(self._live.llm.replies)
        totals: dict[str, float | None] = {"llm_calls": len(replies)}
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            values = [getattr(reply, name, None) for reply in replies]
            totals[name] = None if None in values else sum(filter(None, values))
        if not replies:
            totals["cost_usd"] = self.model.cost(0, 0) if hasattr(self.model, "cost") else None
        return totals


def _memory(found: Mapping[str, Any]) -> Memory:
    """Return a hit as a Memory. An extracted fact gets its chat's date, which a stored turn already has."""
    time = found["metadata"].get("chat_time")
    text = dated(found["memory"], datetime.fromisoformat(time) if time else None)
    return Memory(text, tuple(found["metadata"]["sources"]))


def _is_readable(reply: str) -> bool:
    """Tell a reply with no new facts from one that mem0 could not parse: both store nothing, silently."""
    from mem0.memory.utils import extract_json, remove_code_blocks

    with suppress(ValueError, TypeError, KeyError):
        return all(
            each["text"]
            for each in json.loads(extract_json(remove_code_blocks(reply)), strict=False)["memory"]
        )
    return False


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
