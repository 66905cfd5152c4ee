"""LangMem's memory manager, on LangGraph's SQLite store."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ....protocols import Chat, Memory, Question
from ..pieces import pieces
from .common import (
    EMBEDDER,
    FIRST_USER,
    MODEL,
    SourceLog,
    configure,
    dimensions,
    messages,
    safe_name,
    store_folder,
)


@dataclass(frozen=True)
class LangMemDriver:
    store: Any
    manager: Any
    log: SourceLog
    user: str = FIRST_USER

    @classmethod
    def open(cls) -> Self:
        configure(LANGSMITH_TRACING="false")
        import pysqlite3  # unlike some Pythons' own sqlite3, it can load the store's vector extension
        from langchain_openai import ChatOpenAI, OpenAIEmbeddings
        from langgraph.store.sqlite import SqliteStore
        from langmem import create_memory_store_manager

        # The check of length would download a tokenizer, and send tokens in place of text.
        embeddings = OpenAIEmbeddings(model=EMBEDDER, check_embedding_ctx_length=False)
        path = str(store_folder() / "store.db")
        connection = pysqlite3.connect(path, check_same_thread=False, isolation_level=None)
        store = SqliteStore(connection, index={"dims": dimensions(), "embed": embeddings})
        store.setup()
        manager = create_memory_store_manager(
            ChatOpenAI(model=MODEL), namespace=("memories", "{user}"), store=store
        )
        return cls(store, manager, SourceLog())

    def remember(self, chat: Chat) -> None:
        config = {"configurable": {"user": self.user}}
        for piece in pieces(chat):
            for written in self.manager.invoke({"messages": messages(piece, chat.time)}, config):
                self.log.add(self.user, written["key"], chat, [chat.id])

    def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        found = self.store.search(("memories", self.user), query=question.text, limit=top_k)
        return [self.log.memory(self.user, item.key, _text(item.value["content"])) for item in found]

    def forget(self, chat_id: str) -> None:
        for key in self.log.keys(self.user, chat_id):
            self.store.delete(("memories", self.user), key)
            self.log.remove(self.user, key)

    def for_user(self, name: str) -> Self:
        return replace(self, user=safe_name(name))


def _text(content: Any) -> str:
    return str(content.get("content", content) if isinstance(content, dict) else content)
