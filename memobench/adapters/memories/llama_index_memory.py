"""LlamaIndex's vector index as a memory system."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from ...protocols import Chat, Embedder, Memory
from .library_memory import LibraryMemory, embed_documents, embed_query
from .pieces import turn_memories

_LARGEST_BATCH = 2048  # LlamaIndex's limit; its default of 10 would override the embedder's own batching


def _embedding_model(embedder: Embedder) -> Any:
    from llama_index.core.embeddings import BaseEmbedding

    class LlamaIndexEmbedding(BaseEmbedding):  # type: ignore[misc]
        def _get_text_embeddings(self, texts: list[str]) -> list[list[float]]:
            return embed_documents(embedder, texts)

        def _get_text_embedding(self, text: str) -> list[float]:
            return embed_documents(embedder, [text])[0]

        def _get_query_embedding(self, query: str) -> list[float]:
            return embed_query(embedder, query)

        async def _aget_query_embedding(self, query: str) -> list[float]:
            return embed_query(embedder, query)

    return LlamaIndexEmbedding(embed_batch_size=_LARGEST_BATCH)


@dataclass(frozen=True, eq=False, repr=False)
class LlamaIndexMemory(LibraryMemory[Any]):
    """A MemorySystem that keeps each turn, with its date and speaker, in a LlamaIndex `VectorStoreIndex`.

    >>> import memobench as mb
    >>> LlamaIndexMemory(mb.testing.FakeEmbedder(8)).usage()["llm_calls"]
    0
    """

    _libraries = ("llama-index-core",)

    def _open(self, cleanup: ExitStack) -> Any:
        core = self._require("llama_index.core", "llama-index")
        self._dimensions()
        # Without embed_model it would call OpenAI.
        return core.VectorStoreIndex([], embed_model=_embedding_model(self.embedder))

    def remember(self, chat: Chat) -> None:
        index = self._live
        from llama_index.core.schema import TextNode

        index.insert_nodes(
            [
                TextNode(
                    text=memory.text,
                    metadata={"sources": list(memory.sources)},
                    excluded_embed_metadata_keys=["sources"],
                )
                for memory in turn_memories(chat)
            ]
        )

    def _search(self, text: str, top_k: int) -> list[Memory]:
        found = self._live.as_retriever(similarity_top_k=top_k).retrieve(text)
        return [Memory(each.node.text, tuple(each.node.metadata["sources"])) for each in found]
