"""Documents, the judged queries that go with them, and the checksum of both."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import MemobenchError
from ..protocols import Document

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True, slots=True)
class Query:
    """One question, with the grade of each document that was judged for it; above 0 is relevant."""

    id: str
    text: str
    _: KW_ONLY
    grades: Mapping[str, int] = field(default_factory=dict, hash=False)
    embedding: ArrayLike | None = field(default=None, repr=False, compare=False)
    category: str | None = None
    conversation: str | None = None  # it is asked only of the documents whose id starts "<conversation>/"


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents and judged queries, as `load`, `sample` and `synthetic` return them.

    >>> corpus = Corpus("tea", [Document("d1", "likes tea")], [Query("q1", "drink?", grades={"d1": 1})])
    >>> corpus, corpus.qrels
    (Corpus('tea', 1 documents, 1 queries), {'q1': {'d1': 1}})
    """

    name: str
    documents: Sequence[Document]
    queries: Sequence[Query]

    def __post_init__(self) -> None:
        for name, kind in (("documents", Document), ("queries", Query)):
            entries = tuple(getattr(self, name))
            check_entries(entries, kind, f'corpus "{self.name}"')
            object.__setattr__(self, name, entries)

    def __repr__(self) -> str:
        return f"Corpus({self.name!r}, {len(self.documents):,} documents, {len(self.queries):,} queries)"

    @cached_property
    def sha256(self) -> str:
        """The checksum of the content, whatever file or folder it came from."""
        return checksum(self.documents, self.queries)

    @property
    def qrels(self) -> dict[str, dict[str, int]]:
        """The judgements, as query id to document id to grade: the form that ir_measures takes."""
        return {query.id: dict(query.grades) for query in self.queries}


def check_entries(entries: Iterable[object], kind: type[Document | Query], where: str) -> None:
    """Refuse anything but entries of one kind whose ids are distinct text."""
    seen = set()
    for entry in entries:
        if not isinstance(entry, kind):
            public = "mb.Document" if kind is Document else "mb.corpora.Query"
            raise MemobenchError(f"{where}: got a {type(entry).__name__}; wrap it in {public}(id, text)")
        if not isinstance(entry.id, str):
            raise MemobenchError(f"{where}: the id {entry.id!r} is not text; pass str(id)")
        if entry.id in seen:
            raise MemobenchError(f'{where}: the id "{entry.id}" stands twice; give each its own')
        seen.add(entry.id)


def conversations(corpus: Corpus) -> dict[str | None, list[Document]]:
    """Return the documents that are searched together: those of each conversation, or all under None."""
    parts: dict[str | None, list[Document]] = {query.conversation: [] for query in corpus.queries}
    if set(parts) <= {None}:
        return {None: list(corpus.documents)}
    for document in corpus.documents:
        if (conversation := document.id.partition("/")[0]) in parts:
            parts[conversation].append(document)
    for query in corpus.queries:
        if not parts[query.conversation]:
            raise MemobenchError(
                f'corpus "{corpus.name}": no document belongs to the conversation of query "{query.id}" '
                f'({query.conversation!r}); start their ids with "<conversation>/"'
            )
    return parts


def checksum(documents: Iterable[Document], queries: Iterable[Query] = ()) -> str:
    """Return the SHA-256 of the entries in order. Saved results carry it, so its recipe never changes."""
    digest = hashlib.sha256()
    encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode

    def add(fields: list[object], embedding: ArrayLike | None) -> None:
        vector = b"" if embedding is None else _vector_bytes(embedding)
        digest.update(encode([*fields, len(vector)]).encode())
        digest.update(vector)

    for document in documents:
        add([document.id, document.text, dict(document.metadata)], document.embedding)
    for query in queries:
        add([query.id, query.text, dict(query.grades), query.category, query.conversation], query.embedding)
    return digest.hexdigest()


def _vector_bytes(embedding: ArrayLike) -> bytes:
    import numpy as np  # a worker that searches text alone starts without it

    return np.asarray(embedding, dtype="<f4").tobytes()
