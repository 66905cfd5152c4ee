"""basic-memory, through the tools of its MCP server. A piece of a chat is a note, and a user is a project."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

from ....protocols import Chat, Memory, Question
from ....turns import turn_text, written_date
from ..pieces import pieces
from .common import (
    EMBEDDER,
    FIRST_USER,
    SourceLog,
    configure,
    dimensions,
    follow_move,
    gateway,
    safe_name,
    store_folder,
)

_NOTE_BYTES = 4_000  # it returns no more of a note than this


@dataclass(frozen=True)
class BasicMemoryDriver:
    client: Any
    log: SourceLog
    project: str = FIRST_USER

    @classmethod
    async def open(cls, threshold: float = 0) -> Self:
        url, _ = gateway()
        settings = {
            "CONFIG_DIR": store_folder() / "config",
            "HOME": store_folder() / "main",
            "SEMANTIC_SEARCH_ENABLED": "true",
            "SEMANTIC_EMBEDDING_PROVIDER": "openai",
            "SEMANTIC_EMBEDDING_MODEL": EMBEDDER,
            "SEMANTIC_EMBEDDING_API_BASE": url,
            "SEMANTIC_EMBEDDING_DIMENSIONS": dimensions(),
            "SEMANTIC_MIN_SIMILARITY": threshold,
            "INDEX_CHANGES": "false",  # nobody else edits the files, so nothing needs to watch them
            "FORCE_LOCAL": "true",
            "AUTO_UPDATE": "false",
            "NO_PROMOS": 1,
        }
        configure(
            FASTMCP_CHECK_FOR_UPDATES="off",
            LITELLM_LOCAL_MODEL_COST_MAP="True",
            FASTMCP_LOG_LEVEL="WARNING",
            LOGURU_LEVEL="WARNING",
            **{f"BASIC_MEMORY_{name}": value for name, value in settings.items()},
        )
        if before := follow_move(store_folder() / "config" / "memory.db", {"project": ["path"]}):
            config = store_folder() / "config" / "config.json"
            old, new = (json.dumps(str(folder))[1:-1] for folder in (before, store_folder()))
            config.write_text(config.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        import basic_memory.mcp.tools  # noqa: F401 (importing them adds them to the server)
        from basic_memory.mcp.server import mcp
        from fastmcp import Client

        client = await Client(mcp).__aenter__()  # for as long as this process lasts
        return await cls(client, SourceLog()).for_user(FIRST_USER)

    async def remember(self, chat: Chat) -> None:
        for number, piece in enumerate(pieces(chat, _NOTE_BYTES), 1):
            # It embeds each item of a list alone. "- [word]" is its own syntax, so the title has the date.
            content = "\n".join(f"- {turn_text(turn, None)}" for turn in piece)
            title = f"{written_date(chat.time) if chat.time else 'Chat'} {safe_name(chat.id)} {number}"
            note = await self._call(
                "write_note", title=title, content=content, directory="chats", project=self.project
            )
            self.log.add(self.project, note["file_path"], chat, [chat.id])

    async def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        # Hybrid is its default, but for a question with AND, OR or NOT, which it takes for a formula.
        found = await self._call(
            "search_notes", query=question.text, search_type="hybrid", page_size=top_k, project=self.project
        )
        return [
            self.log.memory(self.project, hit["file_path"], text.strip())
            for hit in found["results"]
            if (text := hit.get("matched_chunk") or hit.get("content"))
        ]

    async def flush(self) -> None:
        """Wait, as its server does when it stops, until the notes are written and embedded."""
        from basic_memory.index.local_schedulers import drain_background_tasks
        from basic_memory.index.note_content_materialization import drain_pending_materializations

        await drain_pending_materializations()
        await drain_background_tasks()

    async def forget(self, chat_id: str) -> None:
        for path in self.log.keys(self.project, chat_id):
            await self._call("delete_note", identifier=path, project=self.project)
            self.log.remove(self.project, path)

    async def for_user(self, name: str) -> Self:
        project = safe_name(name)
        folder = store_folder() / "users" / project
        await self._call("create_memory_project", project_name=project, project_path=str(folder))
        return replace(self, project=project)

    async def _call(self, tool: str, **arguments: Any) -> Any:
        reply = await self.client.call_tool(tool, {**arguments, "output_format": "json"})
        result = reply.structured_content["result"]
        if isinstance(result, str):  # it explains a failure in Markdown
            raise RuntimeError(f"{tool}: {result[:500]}")
        return result
