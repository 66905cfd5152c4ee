"""mem0's open-source library, on its local Qdrant. `Mem0Memory` uses this in its own process too."""

import json
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from ....errors import MemobenchWarning
from ....protocols import Chat, Memory, Question
from ....turns import dated
from ..pieces import pieces, turn_memories
from .common import EMBEDDER, FIRST_USER, MODEL, configure, dimensions, messages, safe_name, store_folder


def open_mem0(mem0: Any, folder: Path, size: int, **client: str) -> Any:
    """Return mem0's Memory on the data in `folder`, with OpenAI clients and vectors of length `size`."""
    qdrant = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": size}
    return mem0.Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": qdrant},
            "history_db_path": str(folder / "history.db"),
            "llm": {"provider": "openai", "config": {"model": MODEL, **client}},
            "embedder": {"provider": "openai", "config": {"model": EMBEDDER, **client}},
        }
    )


def close_mem0(memory: Any) -> None:
    memory.close()
    memory.vector_store.client.close()


@dataclass(frozen=True)
class CheckedMem0Model:
    """Warns of a reply that mem0 cannot read. mem0 would pass over some in silence, and fail on others."""

    model: Any

    def generate_response(self, messages: Sequence[Mapping[str, str]], **fields: Any) -> str:
        from mem0.memory.utils import extract_json, remove_code_blocks

        reply: str = self.model.generate_response(messages, **fields)
        with suppress(ValueError, TypeError, KeyError):
            facts = json.loads(extract_json(remove_code_blocks(reply)), strict=False)["memory"]
            readable = [
                each for each in facts if isinstance(each, dict) and isinstance(each.get("text"), str)
            ]
            if isinstance(facts, list) and readable == facts:
                return reply
            if readable:
                _warn("lost part of that chat", reply)
                return json.dumps({"memory": readable})
        _warn("stored nothing of that chat", reply)
        return '{"memory": []}'


def _warn(lost: str, reply: str) -> None:
    cut = getattr(reply, "truncated", False)
    remedy = "raise the model's max_tokens" if cut else "choose a model that can write JSON"
    warnings.warn(
        f"mem0 could not read its model's reply, and {lost}; {remedy}",
        MemobenchWarning,
        stacklevel=2,
    )


@dataclass(frozen=True)
class Mem0Driver:
    memory: Any
    extracts: bool
    threshold: float
    user: str = FIRST_USER

    @classmethod
    def open(cls, extracts: bool, threshold: float = 0) -> Self:
        configure(MEM0_TELEMETRY="False")
        import mem0

        memory = open_mem0(mem0, store_folder(), dimensions())
        memory.llm = CheckedMem0Model(memory.llm)
        return cls(memory, extracts, threshold)

    def remember(self, chat: Chat) -> None:
        # The library refuses `timestamp=`, so the date goes in the text and in the metadata.
        about: dict[str, Any] = {"chat": chat.id} | (
            {"created_at": chat.time.isoformat()} if chat.time else {}
        )
        if not self.extracts:
            for each in turn_memories(chat):
                metadata = about | {"sources": list(each.sources)}
                self.memory.add(each.text, user_id=self.user, metadata=metadata, infer=False)
            return
        # Its prompt resolves "yesterday" against an observation date, which it takes to be today.
        note = chat.time and f"The Observation Date of the new messages is {chat.time:%Y-%m-%d}, not today."
        metadata = about | {"sources": [chat.id], "chat_time": about.get("created_at")}
        for piece in pieces(chat):  # it embeds all the messages of one call as one text
            self.memory.add(messages(piece, chat.time), user_id=self.user, metadata=metadata, prompt=note)

    def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        found = self.memory.search(
            question.text, top_k=top_k, filters={"user_id": self.user}, threshold=self.threshold
        )
        return [_memory(each) for each in found["results"]]

    def forget(self, chat_id: str) -> None:
        while found := self.memory.get_all(filters={"user_id": self.user, "chat": chat_id})["results"]:
            for each in found:
                self.memory.delete(each["id"])

    def for_user(self, name: str) -> Self:
        return replace(self, user=safe_name(name))


def _memory(found: Mapping[str, Any]) -> Memory:
    """Return a hit as a Memory. An extracted fact gets its chat's date, which a stored turn already has."""
    time = found["metadata"].get("chat_time")
    text = dated(found["memory"], datetime.fromisoformat(time) if time else None)
    return Memory(text, tuple(found["metadata"]["sources"]))
