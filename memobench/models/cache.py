"""The request cache: a SQLite file of what models have answered, by the hash of each request."""

import hashlib
import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import MemobenchError
from ..files.atomic import cannot_write
from ..files.locking import locked

FILE_NAME = "replies.sqlite"
VERSION = 1
_BUSY_S = 120
_lock = threading.Lock()  # one for all caches, so that a fork can wait for them all
_caches: "weakref.WeakSet[RequestCache]" = weakref.WeakSet()


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


class RequestCache:
    """Several threads and processes may share one, and a kill loses no entry. The first entry makes the file.

    >>> cache = RequestCache(Path("replies.sqlite"))
    >>> cache.put("key", {"text": "Paris"})
    >>> cache.get("key")
    ({'text': 'Paris'}, None)
    >>> cache.close()
    """

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path, self._read_only = path.absolute(), read_only
        self._connection: sqlite3.Connection | None = None
        self._closed = False

    def get(self, key: str) -> tuple[dict[str, Any], bytes | None] | None:
        """Return an entry, and its vectors if it has any."""
        if self._connection is None and not self.path.exists():
            return None
        with self._connected() as connection:
            row = connection.execute("SELECT entry, vectors FROM replies WHERE key = ?", (key,)).fetchone()
        return row and (json.loads(row[0]), row[1])

    def put(self, key: str, entry: dict[str, Any], vectors: bytes | None = None) -> None:
        with self._connected() as connection:
            connection.execute("REPLACE INTO replies VALUES (?, ?, ?)", (key, json.dumps(entry), vectors))

    def check_writable(self) -> None:
        """Open the file, so that nothing is paid for that could not be kept."""
        with self._connected():
            pass

    def close(self) -> None:
        with _lock:
            self._closed = True
            self._disconnect()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with _lock:
            try:
                if self._connection is None:
                    self._connection = self._connect()
                    _caches.add(self)
                yield self._connection
            except sqlite3.OperationalError as error:
                raise cannot_write(self.path, OSError(str(error))) from error
            except sqlite3.DatabaseError as error:
                raise MemobenchError(
                    f"{self.path}: the cache of replies is damaged ({error}); restore it, or move it away "
                    "and pay for the replies again"
                ) from error
            finally:
                if self._closed:  # a reply that came after its run had ended is still kept
                    self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self) -> sqlite3.Connection:
        def connect(query: str) -> sqlite3.Connection:
            address = f"{self.path.as_uri()}?{query}"
            return sqlite3.connect(
                address, timeout=_BUSY_S, uri=True, isolation_level=None, check_same_thread=False
            )

        if self._read_only:  # a plain reader would leave a log beside the file
            connection = connect("mode=ro" if Path(f"{self.path}-wal").exists() else "immutable=1")
            if not self._version(connection):
                connection.execute("CREATE TEMP TABLE replies (key, entry, vectors)")
            return connection
        with locked(self.path):  # SQLite does not wait its turn to change the journal's mode
            connection = connect("mode=rwc")
            if not self._version(connection):
                connection.executescript(
                    "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS replies "
                    "(key TEXT PRIMARY KEY, entry TEXT NOT NULL, vectors BLOB); "
                    f"PRAGMA user_version = {VERSION}"
                )
            connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            connection.close()
            raise MemobenchError(f"{self.path}: was written by a later release of memobench; upgrade")
        return version


def _before_fork() -> None:
    """A child that inherits an open SQLite file damages it, even through a connection of its own."""
    _lock.acquire()
    for cache in _caches:
        cache._disconnect()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release)
