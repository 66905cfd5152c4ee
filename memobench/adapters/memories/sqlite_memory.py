"""A small, real agent memory on SQLite's FTS5, which needs nothing installed."""

from __future__ import annotations

import copy
import json
import math
import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...errors import MemobenchError
from ...protocols import Document, Hit
from .sqlite_database import Database, Tables, check_tokenizer

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

__all__ = ["SqliteMemory"]

Ranking = dict[int, float]  # row to score, best first

_WORD = re.compile(r"\w+")
_FUSION_OFFSET = 60  # the customary constant of reciprocal rank fusion
_HALF_LIFE_S = 30 * 24 * 3600
_SATURATING_USES = 100
_USER_MARK = "/user:"
_SHORTLIST = 50  # recall weighs at least this many matches by their use


class Link(NamedTuple):
    """One step of a memory's timeline."""

    target: str
    relation: str
    valid_from: datetime


class SqliteMemory:
    """An `AgentMemory`: BM25 search, recall that weighs use, and time-stamped links.

    It lives in memory unless `path` names a file. `tokenizer` is FTS5's, and `clock` returns the seconds
    by which recency is judged. Threads may share an instance. A pickled copy of one in memory starts empty.
    It also finds words in scripts that have no spaces, such as Chinese, or combining marks, such as Hindi.

    >>> memory = SqliteMemory()
    >>> memory.add([Document("a", "The deploy runs on Fridays"), Document("b", "Tea, never coffee")])
    >>> [hit.id for hit in memory.search("when do we deploy?", 5)]
    ['a']
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        tokenizer: str = "porter unicode61",
        namespace: str = "default",
        clock: Callable[[], float] = time.time,
    ) -> None:
        check_tokenizer(tokenizer)
        in_memory = path is None or path == ":memory:"
        self._database = Database(None if in_memory else Path(path or "").absolute(), tokenizer)
        self._namespace = namespace
        self._clock = clock

    def __repr__(self) -> str:
        return f"SqliteMemory(tokenizer={self._database.tokenizer!r}, namespace={self._namespace!r})"

    def __len__(self) -> int:
        with self._database.transaction(self._namespace) as (connection, tables):
            return int(connection.execute(f"SELECT count(*) FROM {tables.memories}").fetchone()[0])

    def __bool__(self) -> bool:
        return True  # an empty memory is still a memory

    def within(self, namespace: str) -> SqliteMemory:
        """Return another namespace of the same database, which sees nothing of this one."""
        other = copy.copy(self)
        other._namespace = namespace
        return other

    def fresh(self) -> SqliteMemory | None:
        """Return a new, empty memory with these settings; None for one in a file, or for a subclass."""
        if self._database.path or type(self) is not SqliteMemory:
            return None
        return SqliteMemory(tokenizer=self._database.tokenizer, namespace=self._namespace, clock=self._clock)

    def add(self, documents: Sequence[Document]) -> None:
        """Store all the documents or none. One with a known id replaces the old, and keeps its uses."""
        now = self._clock()
        with self._database.transaction(self._namespace) as (connection, tables):
            tables.vectors = None
            latest = {str(document.id): document for document in documents}
            changes = [_store(connection, tables, document, now) for document in latest.values()]
            # The index comes last, since each write to another table in between would make FTS5 flush it.
            connection.executemany(
                f"INSERT INTO {tables.index} ({tables.index}, rowid, text) VALUES ('delete', ?, ?)",
                [(row, tables.terms(old_text)) for row, old_text, _ in changes if old_text is not None],
            )
            connection.executemany(
                f"INSERT INTO {tables.index} (rowid, text) VALUES (?, ?)",
                [(row, tables.terms(text)) for row, _, text in changes],
            )

    def search(self, text: str, top_k: int) -> list[Hit]:
        """Return the best matches for any of the words of `text`, by BM25. Nothing is recorded."""
        _check_top_k(top_k)
        with self._database.transaction(self._namespace) as (connection, tables):
            find = f"SELECT id FROM {tables.memories} WHERE row = ?"
            matches = _by_words(connection, tables, text, int(top_k))
            return [Hit(connection.execute(find, (row,)).fetchone()[0], matches[row]) for row in matches]

    def recall(self, text: str, top_k: int, *, embedding: ArrayLike | None = None) -> list[Hit]:
        """Return the best matches, favouring those used often and lately, and record their use.

        With the text's `embedding`, matches by words and by cosine similarity are fused by their ranks.
        """
        _check_top_k(top_k)
        now, shortlist = self._clock(), max(_SHORTLIST, 2 * int(top_k))
        with self._database.transaction(self._namespace) as (connection, tables):
            matches = _by_words(connection, tables, text, shortlist)
            if embedding is not None:
                matches = _fused(matches, _by_vector(connection, tables, embedding, shortlist))
            find = f"SELECT id, uses, used_at FROM {tables.memories} WHERE row = ?"
            hits = []
            for row, relevance in matches.items():
                id, uses, used_at = connection.execute(find, (row,)).fetchone()
                hits.append(Hit(id, relevance * _weight_of_use(uses, now - used_at)))
            hits = sorted(hits, key=lambda hit: -hit.score)[:top_k]
            connection.executemany(
                f"UPDATE {tables.memories} SET uses = uses + 1, used_at = ? WHERE id = ?",
                [(now, hit.id) for hit in hits],
            )
            return hits

    def link(self, source: str, target: str, relation: str, valid_from: datetime) -> None:
        """Record that `source` has led to `target` since `valid_from`. A time without a zone is UTC."""
        if not isinstance(valid_from, datetime):
            raise MemobenchError(f"valid_from must be a datetime, not {type(valid_from).__name__}")
        moment = valid_from.astimezone(UTC) if valid_from.tzinfo else valid_from.replace(tzinfo=UTC)
        with self._database.transaction(self._namespace) as (connection, tables):
            connection.execute(
                f"INSERT OR IGNORE INTO {tables.links} VALUES (?, ?, ?, ?)",
                (source, moment.isoformat(timespec="microseconds"), target, relation),
            )

    def neighbours(self, id: str, depth: int) -> list[Hit]:
        """Return what lies within `depth` outgoing links of `id`, nearest first, scored 1 / hops."""
        hops, frontier = {id: 0}, [id]
        with self._database.transaction(self._namespace) as (connection, tables):
            step = f"SELECT target FROM {tables.links} WHERE source = ? ORDER BY valid_from"
            for source in frontier:  # grows as it is walked: breadth first
                if hops[source] >= depth:
                    break
                for (target,) in connection.execute(step, (source,)):
                    if target not in hops:
                        hops[target] = hops[source] + 1
                        frontier.append(target)
        return [Hit(target, 1 / hops[target]) for target in frontier[1:]]

    def timeline(self, id: str) -> list[Link]:
        """Return the outgoing links of `id`, oldest first, each with `target`, `relation`, `valid_from`."""
        with self._database.transaction(self._namespace) as (connection, tables):
            rows = connection.execute(
                f"SELECT target, relation, valid_from FROM {tables.links} WHERE source = ? ORDER BY 3", (id,)
            )
            return [Link(target, relation, datetime.fromisoformat(since)) for target, relation, since in rows]

    def clear(self) -> None:
        """Forget this namespace's memories and links."""
        with self._database.transaction(self._namespace) as (connection, tables):
            tables.vectors = None
            connection.execute(f"INSERT INTO {tables.index} ({tables.index}) VALUES ('delete-all')")
            connection.execute(f"DELETE FROM {tables.memories}")
            connection.execute(f"DELETE FROM {tables.links}")

    def forget(self, chat_id: str) -> None:
        """Delete the memories whose metadata has this `chat`, and their links. No trace stays on disk."""
        with self._database.transaction(self._namespace) as (connection, tables):
            tables.vectors = None
            gone = connection.execute(
                f"SELECT row, id, text FROM {tables.memories} WHERE json_extract(metadata, '$.chat') = ?",
                (chat_id,),
            ).fetchall()
            for row, id, text in gone:
                connection.execute(f"DELETE FROM {tables.memories} WHERE row = ?", (row,))
                connection.execute(f"DELETE FROM {tables.links} WHERE ? IN (source, target)", (id,))
                connection.execute(
                    f"INSERT INTO {tables.index} ({tables.index}, rowid, text) VALUES ('delete', ?, ?)",
                    (row, tables.terms(text)),
                )
        if gone:
            self._database.purge(self._namespace)

    def for_user(self, name: str) -> SqliteMemory:
        """Return this user's memory, which is a namespace of the same database."""
        return self.within(f"{self._namespace.partition(_USER_MARK)[0]}{_USER_MARK}{name}")

    def reopen(self) -> SqliteMemory:
        """Drop the connection and its caches, and return a memory that opens the same data anew."""
        self._database.reopen()
        return copy.copy(self)

    def close(self) -> None:
        """Release the database. The next call opens it again: empty, unless it has a `path`."""
        self._database.close()

    def settings(self) -> dict[str, Any]:
        """Return what the stamp records of this adapter."""
        return {
            "tokenizer": self._database.tokenizer,
            "namespace": self._namespace,
            "storage": "file" if self._database.path else "memory",
            "sqlite": sqlite3.sqlite_version,
        }


def _store(
    connection: sqlite3.Connection, tables: Tables, document: Document, now: float
) -> tuple[int | None, str | None, str]:
    """Write a memory, but not its index entry. Return its row, the text that it had, and its text."""
    metadata = json.dumps(dict(document.metadata), default=str) if document.metadata else None
    vector = None if document.embedding is None else _unit_vector(document.embedding).tobytes()
    known = connection.execute(
        f"SELECT row, uses, text FROM {tables.memories} WHERE id = ?", (document.id,)
    ).fetchone()
    row, uses, old_text = known or (None, 0, None)
    row = connection.execute(
        f"REPLACE INTO {tables.memories} VALUES (?, ?, ?, ?, ?, ?, ?)",
        (row, document.id, uses, now, document.text, metadata, vector),
    ).lastrowid
    return row, old_text, document.text


def _check_top_k(top_k: int) -> None:
    if top_k < 0:  # which SQLite would take for no limit at all
        raise MemobenchError(f"top_k must be 0 or more, not {top_k}")


def _by_words(connection: sqlite3.Connection, tables: Tables, text: str, limit: int) -> Ranking:
    # Quoted, a word such as NOT or NEAR is searched for and not obeyed.
    query = " OR ".join(f'"{word}"' for word in _WORD.findall(tables.terms(text).lower()))
    if not query:
        return {}
    return dict(
        connection.execute(
            f"SELECT rowid, -bm25({tables.index}) AS score FROM {tables.index}"
            f" WHERE {tables.index} MATCH ? ORDER BY score DESC, rowid LIMIT ?",
            (query, limit),
        )
    )


def _by_vector(connection: sqlite3.Connection, tables: Tables, embedding: ArrayLike, limit: int) -> Ranking:
    import numpy as np

    query = _unit_vector(embedding)
    if tables.vectors is None:
        tables.vectors = _read_vectors(connection, tables)
    rows, matrix = tables.vectors
    if not rows:
        return {}
    if matrix.shape[1] != len(query):
        raise MemobenchError(
            f"the query has {len(query)} dimensions and the memories have {matrix.shape[1]}; use one embedder"
        )
    similarities = matrix @ query
    nearest = np.argpartition(-similarities, min(limit, len(rows)) - 1)[:limit]
    nearest = nearest[np.lexsort((nearest, -similarities[nearest]))]
    return {rows[position]: float(similarities[position]) for position in nearest}


def _fused(*rankings: Ranking) -> Ranking:
    scores: Ranking = defaultdict(float)
    for ranking in rankings:
        for rank, row in enumerate(ranking, 1):
            scores[row] += 1 / (_FUSION_OFFSET + rank)
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def _weight_of_use(uses: int, idle_s: float) -> float:
    """Return a factor from 1 to 1.5: use settles close calls, and never lifts a poor match far."""
    frequency = min(math.log1p(uses) / math.log1p(_SATURATING_USES), 1)
    recency = math.exp2(-max(idle_s, 0) / _HALF_LIFE_S)
    return 1 + 0.3 * frequency + 0.2 * recency


def _unit_vector(embedding: ArrayLike) -> NDArray[Any]:
    import numpy as np

    vector = np.asarray(embedding, dtype="<f4").ravel()
    return np.asarray(vector / (np.linalg.norm(vector) or 1), dtype="<f4")


def _read_vectors(connection: sqlite3.Connection, tables: Tables) -> tuple[list[int], NDArray[Any]]:
    import numpy as np

    rows, values, sizes = [], bytearray(), set()
    for row, blob in connection.execute(
        f"SELECT row, embedding FROM {tables.memories} WHERE embedding NOTNULL"
    ):
        rows.append(row)
        values += blob
        sizes.add(len(blob))
    if len(sizes) > 1:
        raise MemobenchError("the memories' embeddings differ in their dimensions; use one embedder")
    return rows, np.frombuffer(values, dtype="<f4").reshape(len(rows) or 1, -1 if rows else 0)
