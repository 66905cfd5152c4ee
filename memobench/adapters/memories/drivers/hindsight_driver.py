"""Hindsight's engine, in a scratch database. A chat is a document, and a user is a bank."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from ....protocols import Chat, Memory, Question
from ....turns import dated
from ..pieces import pieces
from .common import EMBEDDER, FIRST_USER, MODEL, as_utc, configure, gateway, safe_name, transcript

_TOKENS_PER_FACT = 200  # its recall takes a number of tokens, and not of facts


@dataclass(frozen=True)
class HindsightDriver:
    engine: Any
    context: Any
    bank: str = FIRST_USER

    @classmethod
    async def open(cls, threshold: float = 0) -> Self:
        url, key = gateway()
        settings = {
            "LLM_PROVIDER": "openai",
            "LLM_MODEL": MODEL,
            "LLM_BASE_URL": url,
            "LLM_API_KEY": key,
            "SKIP_LLM_VERIFICATION": "true",
            "EMBEDDINGS_PROVIDER": "openai",
            "EMBEDDINGS_OPENAI_MODEL": EMBEDDER,
            "EMBEDDINGS_OPENAI_BASE_URL": url,
            "EMBEDDINGS_OPENAI_API_KEY": key,
            "RERANKER_PROVIDER": "rrf",  # its default reranker is a model that it downloads
            "SEMANTIC_MIN_SIMILARITY": threshold,
            "DB_POOL_MIN_SIZE": 1,
            "DB_POOL_MAX_SIZE": 10,  # so that eight builds fit in PostgreSQL's 100 connections
            "OTEL_TRACES_ENABLED": "false",
        }
        configure(
            LITELLM_LOCAL_MODEL_COST_MAP="True",
            **{f"HINDSIGHT_API_{name}": value for name, value in settings.items()},
        )
        from hindsight_api import MemoryEngine, RequestContext
        from hindsight_api.engine.task_backend import SyncTaskBackend

        # Its back end for embedded use: the work that a server leaves to a worker ends before a call returns.
        engine = MemoryEngine(task_backend=SyncTaskBackend())
        await engine.initialize()
        return await cls(engine, RequestContext()).for_user(FIRST_USER)

    async def remember(self, chat: Chat) -> None:
        # Its makers advise one document for a whole chat, which it cuts into chunks itself.
        if text := "\n".join(transcript(piece, chat.time) for piece in pieces(chat)):
            content = {
                "content": text.replace("\0", " "),  # which PostgreSQL refuses
                "context": "a conversation",
                "event_date": chat.time and as_utc(chat.time),
                "document_id": chat.id,
            }
            await self.engine.retain_batch_async(self.bank, [content], request_context=self.context)

    async def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        from hindsight_api.engine.memory_engine import Budget

        found = await self.engine.recall_async(
            self.bank,
            question.text,
            budget=Budget.MID,
            max_tokens=top_k * _TOKENS_PER_FACT,
            question_date=question.time and as_utc(question.time),
            request_context=self.context,
        )
        return [_memory(fact) for fact in found.results[:top_k]]

    async def forget(self, chat_id: str) -> None:
        await self.engine.delete_document(chat_id, self.bank, request_context=self.context)

    async def for_user(self, name: str) -> Self:
        await self.engine.ensure_bank_profile(safe_name(name), request_context=self.context)
        return replace(self, bank=safe_name(name))


def _memory(fact: Any) -> Memory:
    said = datetime.fromisoformat(fact.mentioned_at) if fact.mentioned_at else None
    return Memory(dated(fact.text, said), (fact.document_id,) if fact.document_id else ())
