"""MemPalace, through the tools of its MCP server. A turn is a drawer, and a user is a wing."""

import json
import sys
import threading
from dataclasses import dataclass, replace
from typing import Any, Self

from ....protocols import Chat, Memory, Question
from ..pieces import turn_memories
from .common import EMBEDDER, FIRST_USER, SourceLog, configure, dimensions, gateway, safe_name, store_folder

_one_at_a_time = threading.Lock()  # as its server takes requests


@dataclass(frozen=True)
class MemPalaceDriver:
    server: Any
    log: SourceLog
    user: str = FIRST_USER

    @classmethod
    def open(cls) -> Self:
        url, key = gateway()
        configure(
            MEMPALACE_PALACE_PATH=store_folder() / "palace",
            MEMPALACE_CONFIG_DIR=store_folder() / "config",
            MEMPALACE_EMBEDDING_MODEL="openai-compat",
            MEMPALACE_EMBEDDING_API_URL=url,
            MEMPALACE_EMBEDDING_API_KEY=key,
            MEMPALACE_EMBEDDING_API_MODEL=EMBEDDER,
            ANONYMIZED_TELEMETRY="False",
        )
        dimensions()  # so that a local embedder loads now, and not within the time limit of its first write
        del sys.argv[1:]  # it would read them as its own
        from mempalace import mcp_server

        return cls(mcp_server, SourceLog())

    def remember(self, chat: Chat) -> None:
        for turn in turn_memories(chat):
            content = turn.text.replace("\0", " ")  # which it refuses
            added = self._call(
                "add_drawer", wing=self.user, room="chats", content=content, source_file=self._file(chat.id)
            )
            self.log.add(self.user, added["drawer_id"], chat, turn.sources)

    def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        if not self.log.is_used:
            return []  # until the first drawer there is no palace, and a search is an error
        found = self._call("search", query=question.text, limit=top_k, wing=self.user)["results"]
        return [
            self.log.memory(self.user, hit["drawer_id"].rsplit("_chunk_", 1)[0], hit["text"]) for hit in found
        ]

    def forget(self, chat_id: str) -> None:
        if keys := self.log.keys(self.user, chat_id):
            self._call("delete_by_source", source_file=self._file(chat_id), dry_run=False)
        for key in keys:
            self.log.remove(self.user, key)

    def for_user(self, name: str) -> Self:
        return replace(self, user=safe_name(name))

    def _file(self, chat_id: str) -> str:
        return f"{self.user}.{safe_name(chat_id)}"

    def _call(self, tool: str, **arguments: Any) -> Any:
        params = {"name": f"mempalace_{tool}", "arguments": arguments}
        with _one_at_a_time:
            reply = self.server.handle_request({"id": 1, "method": "tools/call", "params": params})
        result = reply if "error" in reply else json.loads(reply["result"]["content"][0]["text"])
        if result.get("error"):
            raise RuntimeError(f"mempalace_{tool}: {result['error']}")
        return result
