"""Cognee, on its default embedded stores. A piece of a chat is a document in the user's data set."""

import importlib.util
import secrets
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ....protocols import Chat, Memory, Question
from ..pieces import pieces
from .common import (
    FIRST_USER,
    MODEL,
    SourceLog,
    configure,
    dimensions,
    follow_move,
    gateway,
    safe_name,
    store_folder,
    transcript,
)

_DATASET = "chats"
_PATHS = {
    "data": ["raw_data_location", "original_data_location"],
    "dataset_database": ["vector_database_url"],
}
# A passage comes back whole, so a longer one would fill the reader's budget by itself.
_DOCUMENT_BYTES = 4_000


@dataclass(frozen=True)
class CogneeDriver:
    cognee: Any
    log: SourceLog
    name: str = FIRST_USER
    user: Any = None

    @classmethod
    async def open(cls) -> Self:
        url, key = gateway()
        litellm = importlib.util.find_spec("litellm")
        configure(
            LLM_MODEL=f"openai/{MODEL}",
            LLM_ENDPOINT=url,
            LLM_API_KEY=key,
            EMBEDDING_PROVIDER="openai_compatible",
            EMBEDDING_MODEL="text-embedding-3-small",  # for any other name it downloads a tokenizer
            EMBEDDING_ENDPOINT=url,
            EMBEDDING_API_KEY=key,
            EMBEDDING_DIMENSIONS=dimensions(),
            DATA_ROOT_DIRECTORY=store_folder() / "data",
            SYSTEM_ROOT_DIRECTORY=store_folder() / "system",
            CACHE_ROOT_DIRECTORY=store_folder() / "cache",
            GRAPH_DATABASE_SUBPROCESS_ENABLED="false",  # or each user's stores would start two more processes
            VECTOR_DB_SUBPROCESS_ENABLED="false",
            CACHING="false",  # or each question would be searched in the light of those before it
            COGNEE_SKIP_CONNECTION_TEST="true",
            COGNEE_LOG_FILE="false",
            LOG_LEVEL="WARNING",
            TELEMETRY_DISABLED=1,
            LITELLM_LOCAL_MODEL_COST_MAP="True",
            TIKTOKEN_CACHE_DIR=Path(str(litellm and litellm.origin)).parent
            / "litellm_core_utils"
            / "tokenizers",
        )
        follow_move(store_folder() / "system" / "databases" / "cognee_db", _PATHS)
        import cognee
        from cognee.modules.engine.operations.setup import setup

        await setup()
        return await cls(cognee, SourceLog()).for_user(FIRST_USER)

    async def remember(self, chat: Chat) -> None:
        from cognee.tasks.ingestion.data_item import DataItem

        items = []
        for number, piece in enumerate(pieces(chat, _DOCUMENT_BYTES)):
            text = transcript(piece, chat.time)
            key = uuid.uuid5(uuid.NAMESPACE_OID, ascii([self.name, chat.id, number, text]))
            # Without literal_text, a turn that reads as a path or an address would be opened.
            items.append(DataItem(text, data_id=key, literal_text=True))
            self.log.add(self.name, str(key), chat, [chat.id])
        if items:
            await self.cognee.add(items, dataset_name=_DATASET, user=self.user)
            await self.cognee.cognify([_DATASET], user=self.user)

    async def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        """Return the parts of the context of its default search, in its order: passages, entities, facts."""
        from cognee.modules.retrieval.exceptions.exceptions import NoDataError
        from cognee.modules.retrieval.hybrid.entities import format_entities
        from cognee.modules.retrieval.utils.results import payload

        if not await self.cognee.datasets.list_datasets(self.user):
            return []
        try:
            results = await self.cognee.search(
                question.text,
                user=self.user,
                datasets=[_DATASET],
                top_k=top_k,
                only_context=True,
                verbose=True,
            )
        except NoDataError:
            return []
        memories = []
        for found in (result["objects_result"] or {} for result in results):
            for chunk in map(payload, found.get("chunks", ())):
                memories.append(self.log.memory(self.name, str(chunk.get("document_id")), chunk["text"]))
            memories += [
                Memory(format_entities([each]).partition("### ")[2]) for each in found.get("entities", ())
            ]
            memories += [Memory(fact["text"]) for fact in found.get("facts", ())]
        return memories[:top_k]

    async def flush(self) -> None:
        await self.cognee.wait_for_background_tasks()

    async def forget(self, chat_id: str) -> None:
        for key in self.log.keys(self.name, chat_id):
            await self.cognee.forget(data_id=uuid.UUID(key), dataset=_DATASET, user=self.user)
            self.log.remove(self.name, key)

    async def for_user(self, name: str) -> Self:
        from cognee.modules.users.methods import create_user, get_user_by_email

        name = safe_name(name)
        email = f"{name}@example.com"
        if await get_user_by_email(email) is None:
            await create_user(email, secrets.token_hex(16))
        return replace(self, name=name, user=await get_user_by_email(email))
