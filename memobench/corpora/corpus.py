"""Documents, the judged queries that go with them, and the checksum of both."""

from __future__ import annotations

import hashlib
import json
import random
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Literal, TypeVar

from ..errors import MemobenchError, MemobenchWarning
from ..protocols import Document

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Query:
    """One question, with the grade of each document that was judged for it; above 0 is relevant."""

    id: str
    text: str
    _: KW_ONLY
    grades: Mapping[str, int] = field(default_factory=dict, hash=False)
    embedding: ArrayLike | None = field(default=None, repr=False, compare=False)
    category: str | None = None
    conversation: str | None = None  # it is asked of this conversation's documents or chats alone
    answer: str | None = None
    alternatives: Sequence[str] = ()  # further gold answers, of which the best match counts
    rubric: Sequence[str] = ()  # the points that the judge scores one by one, in place of the gold answer
    time: datetime | None = None  # when it was asked
    answerable: bool = True  # if not, the right answer is to say so
    doubted: bool = False  # errata say that its answer is wrong
    neighbours: Sequence[str] = field(default=(), repr=False, hash=False)  # the exact ones, nearest first

    @property
    def evidence(self) -> tuple[str, ...]:
        """The ids of the relevant documents, turns or chats."""
        return tuple(id for id, grade in self.grades.items() if grade > 0)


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
    _: KW_ONLY
    labels: str | None = None  # "model-labelled" where a model wrote the questions
    unjudged: Sequence[Query] = ()  # further queries, which are timed but not scored
    min_grade: int = 1  # the least grade that counts as relevant; nDCG uses every grade regardless
    drop_own_id: bool = False  # a hit with its query's id is dropped before scoring, as BEIR does
    metric: Literal["cosine", "l2", "ip"] | None = None  # the distance that the vectors were made for
    hidden: Sequence[str] = ()  # what a retriever must not see: "id", or keys of the metadata

    def __post_init__(self) -> None:
        for name, kind in (("documents", Document), ("queries", Query), ("unjudged", Query)):
            entries = tuple(getattr(self, name))
            check_entries(entries, kind, f'corpus "{self.name}"')
            object.__setattr__(self, name, entries)
        if self.min_grade != 1:
            self._check_min_grade()

    def _check_min_grade(self) -> None:
        check_count(self.min_grade, "min_grade")
        object.__setattr__(self, "min_grade", int(self.min_grade))
        best = max((grade for query in self.queries for grade in query.grades.values()), default=None)
        if best is not None and best < self.min_grade:
            raise MemobenchError(
                f'corpus "{self.name}": no grade reaches min_grade={self.min_grade}, as the highest '
                f"is {best}; lower it"
            )

    def __repr__(self) -> str:
        parts = [repr(self.name), f"{len(self.documents):,} documents", f"{len(self.queries):,} queries"]
        parts += [f"{len(self.unjudged):,} unjudged"] * bool(self.unjudged) + [self.labels or ""]
        return f"Corpus({', '.join(filter(None, parts))})"

    @cached_property
    def sha256(self) -> str:
        """The checksum of the content and of how it is scored, whatever file or folder it came from."""
        content = checksum(self.documents, self.queries)
        scoring = (self.min_grade, self.drop_own_id, self.metric)
        if scoring == (1, False, None):
            return content
        return hashlib.sha256(json.dumps([content, *scoring]).encode()).hexdigest()

    @property
    def qrels(self) -> dict[str, dict[str, int]]:
        """The judgements, as query id to document id to grade: the form that ir_measures takes."""
        return {query.id: dict(query.grades) for query in self.queries}

    def subset(self, documents: int | None = None, *, queries: int | None = None, seed: int = 0) -> Corpus:
        """Return so many queries and documents, drawn by `seed`. The documents judged for them all stay.

        >>> import memobench as mb
        >>> mb.corpora.synthetic(size=1000, dimensions=8).subset(100, queries=20)
        Corpus('synthetic', 100 documents, 20 queries)
        """
        smaller = self
        if queries is not None:
            asked = draw((query.id for query in self.queries), queries, seed, "queries")
            smaller = replace(self, queries=[q for q in self.queries if q.id in asked], unjudged=())
        parts = conversations(smaller)
        ids = [document.id for part in parts.values() for document in part]
        kept = set(ids)
        if documents is not None:
            check_count(documents, "documents")
            kept &= {id for query in smaller.queries for id in query.grades}
            kept |= {part[0].id for part in parts.values() if part and kept.isdisjoint(d.id for d in part)}
            if len(kept) > documents:
                message = (
                    f'corpus "{self.name}": its queries need {len(kept):,} documents, so more than '
                    f"{documents:,} are kept; draw fewer with queries="
                )
                warnings.warn(message, MemobenchWarning, stacklevel=2)
            others = [id for id in shuffled(ids, seed) if id not in kept]
            kept.update(others[: max(documents - len(kept), 0)])
        if len(kept) == len(self.documents):
            return smaller
        return replace(
            smaller,
            documents=[document for document in self.documents if document.id in kept],
            # The exact neighbours were those of the whole.
            queries=[replace(query, neighbours=()) for query in smaller.queries],
        )


def check_count(count: object, what: str) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
        raise MemobenchError(f"{what}={count!r}: pass a whole number of at least 1")


def shuffled(items: Iterable[Item], seed: int) -> list[Item]:
    """Return `items` in a seeded order. Only `random()` is promised to be the same in every Python."""
    if not isinstance(seed, Integral):
        raise MemobenchError(f"seed={seed!r}: pass a whole number")
    generator = random.Random(int(seed))
    return sorted(items, key=lambda _: generator.random())


def draw(ids: Iterable[str], count: int, seed: int, what: str) -> set[str]:
    """Return `count` of the ids, or all that there are. A larger draw holds the smaller one."""
    check_count(count, what)
    return set(shuffled(ids, seed)[:count])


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
            raise MemobenchError(f'{where}: the id "{entry.id}" appears twice; give each its own')
        seen.add(entry.id)


def conversations(corpus: Corpus) -> dict[str | None, list[Document]]:
    """Return the documents that are searched together: those of each conversation, or all under None."""
    queries = (*corpus.queries, *corpus.unjudged)
    parts: dict[str | None, list[Document]] = {query.conversation: [] for query in queries}
    if set(parts) <= {None}:
        return {None: list(corpus.documents)}
    for document in corpus.documents:
        stated = document.metadata.get("conversation")
        conversation = (
            stated if isinstance(stated, str) and stated in parts else document.id.partition("/")[0]
        )
        if conversation in parts:
            parts[conversation].append(document)
    for query in queries:
        if not parts[query.conversation]:
            raise MemobenchError(
                f'corpus "{corpus.name}": no document belongs to the conversation of query "{query.id}" '
                f'({query.conversation!r}); give them a "conversation", or start their ids with '
                '"<conversation>/"'
            )
    return parts


def checksum(documents: Iterable[Document], queries: Iterable[Query] = ()) -> str:
    """Return the SHA-256 of the entries in order. Saved results carry it, so what it covers never changes."""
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
