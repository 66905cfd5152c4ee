"""The database under a SqliteMemory: one connection, opened on first use, and each namespace's tables."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import MemobenchError
from .keywords import searchable

LAYOUT_VERSION = 2  # version 1 indexed every text as it was


@dataclass
class Tables:
    """One namespace. Each has its own text index, so that its words never weigh on another's ranking."""

    memories: str
    index: str
    links: str
    terms: Callable[[str], str]  # what the index is given for a text
    vectors: Any = None  # row ids and unit vectors, read when a hybrid recall first needs them


class Database:
    """One connection, used under a lock. A pickled copy has none, and so opens its own."""

    def __init__(self, path: Path | None, tokenizer: str) -> None:
        self.path = path
        self.tokenizer = tokenizer
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._tables: dict[str, Tables] = {}
        self._scratch: Path | None = None

    def __reduce__(self) -> tuple[type[Database], tuple[Path | None, str]]:
        return Database, (self.path, self.tokenizer)

    @contextmanager
    def transaction(self, namespace: str) -> Iterator[tuple[sqlite3.Connection, Tables]]:
        with self._lock:
            connection = self._connection or self._connect()
            tables = self._tables.get(namespace) or self._prepare(connection, namespace)
            with connection:
                yield connection, tables

    def purge(self, namespace: str) -> None:
        """Rewrite what still holds deleted text: the index, the file's free pages, and its log."""
        with self.transaction(namespace) as (connection, tables):
            if self.path or self._scratch:
                _reindex(connection, tables)
                connection.commit()
                connection.execute("VACUUM")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def reopen(self) -> None:
        with self._lock:
            if self._connection and not (self.path or self._scratch):
                # A database in memory ends with its connection, so it moves to a file first.
                folder = tempfile.mkdtemp(prefix="memobench-")
                self._remove_scratch = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
                self._scratch = Path(folder, "memory.db")
                with closing(sqlite3.connect(self._scratch)) as copy:
                    self._connection.backup(copy)
            self._disconnect()

    def close(self) -> None:
        with self._lock:
            self._disconnect()
            if self._scratch:
                self._remove_scratch()
                self._scratch = None

    def _connect(self) -> sqlite3.Connection:
        try:
            connection = sqlite3.connect(self.path or self._scratch or ":memory:", check_same_thread=False)
            self._close_connection = weakref.finalize(self, connection.close)
            # A scratch file is thrown away, so it need not wait for the disk.
            connection.execute(f"PRAGMA synchronous = {'NORMAL' if self.path else 'OFF'}")
            if self.path:
                connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            raise MemobenchError(f"{self.path}: cannot open it ({error}); choose another path") from error
        self._connection = connection
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._close_connection()
        self._connection = None
        self._tables.clear()

    def _prepare(self, connection: sqlite3.Connection, namespace: str) -> Tables:
        with connection:
            connection.execute(
                "CREATE TABLE IF NOT EXISTS memobench_namespaces"
                " (number INTEGER PRIMARY KEY, name TEXT UNIQUE, tokenizer TEXT, version INTEGER)"
            )
            connection.execute(
                "INSERT OR IGNORE INTO memobench_namespaces VALUES (NULL, ?, ?, ?)",
                (namespace, self.tokenizer, LAYOUT_VERSION),
            )
            number, tokenizer, version = connection.execute(
                "SELECT number, tokenizer, version FROM memobench_namespaces WHERE name = ?", (namespace,)
            ).fetchone()
            if version > LAYOUT_VERSION:
                raise MemobenchError(f"{self.path}: a newer memobench wrote this database; upgrade to use it")
            if tokenizer != self.tokenizer:
                raise MemobenchError(
                    f'{self.path}: namespace "{namespace}" is indexed with the tokenizer "{tokenizer}"; '
                    "use that tokenizer, another namespace or another file"
                )
            memories, index, links = (f"memobench_{kind}_{number}" for kind in ("memories", "index", "links"))
            tables = Tables(memories, index, links, str if "trigram" in tokenizer else searchable)
            for statement in _definitions(tables, self.tokenizer):
                connection.execute(statement)
            if version < LAYOUT_VERSION:
                _reindex(connection, tables)
                connection.execute(
                    "UPDATE memobench_namespaces SET version = ? WHERE number = ?", (LAYOUT_VERSION, number)
                )
        self._tables[namespace] = tables
        return tables


def check_tokenizer(tokenizer: str) -> None:
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute(f"CREATE VIRTUAL TABLE trial USING fts5(text, tokenize={_literal(tokenizer)})")
        except sqlite3.Error as error:
            raise MemobenchError(
                f'SQLite cannot make a text index with the tokenizer "{tokenizer}" ({error}); '
                'choose one such as "porter unicode61", "unicode61" or "trigram"'
            ) from error


def _reindex(connection: sqlite3.Connection, tables: Tables) -> None:
    connection.execute(f"INSERT INTO {tables.index} ({tables.index}) VALUES ('delete-all')")
    texts = connection.execute(f"SELECT row, text FROM {tables.memories}")
    connection.executemany(
        f"INSERT INTO {tables.index} (rowid, text) VALUES (?, ?)",
        ((row, tables.terms(text)) for row, text in texts),
    )


def _definitions(tables: Tables, tokenizer: str) -> tuple[str, ...]:
    return (
        f"CREATE TABLE IF NOT EXISTS {tables.memories} (row INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,"
        " uses INTEGER NOT NULL DEFAULT 0, used_at REAL NOT NULL, text TEXT NOT NULL, metadata TEXT,"
        " embedding BLOB)",
        f"CREATE VIRTUAL TABLE IF NOT EXISTS {tables.index} USING fts5"
        f"(text, content='', tokenize={_literal(tokenizer)})",
        f"CREATE TABLE IF NOT EXISTS {tables.links} (source TEXT, valid_from TEXT, target TEXT,"
        " relation TEXT, PRIMARY KEY (source, valid_from, target, relation)) WITHOUT ROWID",
    )


def _literal(text: str) -> str:
    """Return `text` quoted for the one place where SQLite takes no parameter: a table's definition."""
    return "'" + str(text).replace("'", "''") + "'"
