"""What an adapter must offer. The protocols are structural: a class fits without importing them.

Every method may be sync or async, and is called with positional arguments. Any adapter may also have
`close()`, `clear()`, `flush()` (returns once all is searchable), `settings()` (recorded in the stamp) and
`stub = True`.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

T = TypeVar("T")
MaybeAwaitable: TypeAlias = T | Awaitable[T]


@dataclass(frozen=True, slots=True)
class Document:
    """One thing to remember."""

    id: str
    text: str
    embedding: ArrayLike | None = field(default=None, repr=False, compare=False)
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)


class Hit(NamedTuple):
    """One answer to a search; a higher score is a better match."""

    id: str
    score: float


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of a chat. `role` is "user" or "assistant"."""

    id: str
    speaker: str
    role: str
    text: str


@dataclass(frozen=True, slots=True)
class Chat:
    """One session of a conversation. `time` is None where the data gives no readable date."""

    id: str
    time: datetime | None
    turns: Sequence[Turn]


@dataclass(frozen=True, slots=True)
class Question:
    """All that a memory system is told of a question: its text, and when it was asked."""

    text: str
    time: datetime | None = None


@dataclass(frozen=True, slots=True)
class Memory:
    """What a system recalls, with the ids of the turns or chats that it came from."""

    text: str
    sources: Sequence[str] = ()


class Reply(str):
    """A model's reply, with what it cost. A count or a cost that is not known is None.

    `truncated` says that the reply reached the model's length limit.

    >>> reply = Reply("Paris", input_tokens=12, output_tokens=1)
    >>> reply.upper(), reply.input_tokens, reply.cost_usd
    ('PARIS', 12, None)
    """

    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    truncated: bool

    def __new__(
        cls,
        text: str,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost_usd: float | None = None,
        truncated: bool = False,
    ) -> Self:
        reply = super().__new__(cls, text)
        reply.input_tokens, reply.output_tokens = input_tokens, output_tokens
        reply.cost_usd, reply.truncated = cost_usd, truncated
        return reply


# A model is a function from a prompt to a reply. For cost caps and dry runs it may also have `max_tokens`,
# its longest reply, and `cost(input_tokens, output_tokens)`, in US dollars or None if it has no price.
ChatModel: TypeAlias = Callable[[str], MaybeAwaitable[str]]

# Best first. A plain id or an (id, score) pair is taken as a hit too.
Hits: TypeAlias = Iterable[Hit | tuple[str, float] | str]


@runtime_checkable
class Embedder(Protocol):
    """Turns texts into vectors, one for each, in order.

    One that treats queries differently also has `embed_queries(texts)`; `embed` is then for documents.
    """

    def embed(self, texts: Sequence[str]) -> MaybeAwaitable[ArrayLike]: ...


@runtime_checkable
class Reranker(Protocol):
    """Orders documents by how well they answer a query."""

    def rerank(self, query: str, documents: Sequence[Document], top_k: int) -> MaybeAwaitable[Hits]: ...


@runtime_checkable
class RecallStore(Protocol):
    """Finds documents by cosine similarity, among those whose metadata equals the filter's.

    `upsert` replaces a document of the same id. Optional: `delete(ids)`; `sizes()`, a dict of `disk_mb` and
    `index_mb`; `tune(**settings)`, which changes how the built index is searched; and `metric`, which is
    "cosine", "l2" (a score is then minus the distance) or "ip".
    """

    def upsert(self, documents: Sequence[Document]) -> MaybeAwaitable[None]: ...

    def query(
        self, embedding: ArrayLike, top_k: int, filter: Mapping[str, Any] | None = None
    ) -> MaybeAwaitable[Hits]: ...


@runtime_checkable
class MemoryStore(Protocol):
    """Keeps text under a path."""

    def write(self, path: str, text: str) -> MaybeAwaitable[None]: ...

    def read(self, path: str) -> MaybeAwaitable[str]: ...


@runtime_checkable
class Retriever(Protocol):
    """Finds documents from text."""

    def add(self, documents: Sequence[Document]) -> MaybeAwaitable[None]: ...

    def search(self, text: str, top_k: int) -> MaybeAwaitable[Hits]: ...


@runtime_checkable
class GraphStore(Protocol):
    """Keeps directed, time-stamped links between memories."""

    def link(self, source: str, target: str, relation: str, valid_from: datetime) -> MaybeAwaitable[None]: ...

    def neighbours(self, id: str, depth: int) -> MaybeAwaitable[Hits]:
        """Return the memories within `depth` outgoing links of `id`, each once, without `id` itself."""

    def timeline(self, id: str) -> MaybeAwaitable[Iterable[Any]]:
        """Return the outgoing links of `id`, oldest first: their targets' ids, or records with a `target`."""


@runtime_checkable
class AgentMemory(Retriever, GraphStore, Protocol):
    """A Retriever and a GraphStore whose `recall` also weighs, and records, use."""

    def recall(self, text: str, top_k: int) -> MaybeAwaitable[Hits]: ...


@runtime_checkable
class MemorySystem(Protocol):
    """Remembers one conversation, and recalls what bears on a question.

    `flush()`, which returns once all is searchable, and `usage()`, the running totals of `llm_calls`,
    `input_tokens`, `output_tokens` and `cost_usd`, are optional. So is `fresh()`, which returns a new, empty
    system with the same settings, and lets one instance serve several conversations at once.
    """

    def remember(self, chat: Chat) -> MaybeAwaitable[None]:
        """Take in one chat. Chats come in time order."""

    def retrieve(self, question: Question, top_k: int) -> MaybeAwaitable[Iterable[Memory | str]]:
        """Return at most `top_k` memories, best first."""


def embed_queries(embedder: Embedder, texts: Sequence[str]) -> MaybeAwaitable[ArrayLike]:
    """Return the vectors of queries: from the embedder's `embed_queries` if it has one, else from `embed`."""
    return getattr(embedder, "embed_queries", embedder.embed)(texts)


def as_vectors(answer: Any, count: int) -> NDArray[np.float32]:
    """Return an embedder's answer as a matrix; raise ValueError unless it is `count` finite vectors."""
    import numpy as np

    try:
        vectors = np.asarray(list(answer) if hasattr(answer, "__next__") else answer, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError("embed() returned vectors of mixed dimension, or not of numbers") from error
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size:
        raise ValueError(
            f"embed() returned the shape {vectors.shape} for {count} texts, not a vector for each"
        )
    if not np.isfinite(vectors).all():
        raise ValueError("embed() returned a vector with NaN or infinity in it")
    return vectors


def hit_ids(hits: object) -> list[str]:
    """Return the ids in an adapter's answer, in order; raise TypeError if it is not a list of hits.

    >>> hit_ids([Hit("a", 0.9), ("b", 0.5), "c"])
    ['a', 'b', 'c']
    """
    if isinstance(hits, str | bytes | Mapping) or not isinstance(hits, Iterable):
        raise TypeError(f"expected a list of hits, got {type(hits).__name__}")
    return [hit[0] if type(hit) is Hit and type(hit[0]) is str else _hit_id(hit) for hit in hits]


def _hit_id(hit: object) -> str:
    found = hit[0] if isinstance(hit, tuple | list) and len(hit) == 2 else getattr(hit, "id", hit)
    if isinstance(found, str) or hasattr(found, "__index__"):
        return str(found)
    raise TypeError(f"a hit is an id, an (id, score) pair or a Hit, not {type(hit).__name__}")


def missing_methods(adapter: object, protocol: type) -> list[str]:
    """Return the names of the protocol's methods that `adapter` lacks.

    >>> missing_methods(object(), Retriever)
    ['add', 'search']
    """
    wanted = (name for name in dir(protocol) if not name.startswith("_"))
    return [name for name in wanted if not callable(getattr(adapter, name, None))]
