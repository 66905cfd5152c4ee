"""What the drivers share: the gateway, the store's folder, safe names, and a record of sources."""

import hashlib
import json
import os
import re
import sqlite3
import threading
import urllib.request
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from ....protocols import Chat, Memory, Turn
from ....turns import dated, turn_text

# The gateway ignores the name in a request. Libraries do not: for this one they send a plain request.
MODEL = "gpt-4o-mini"
EMBEDDER = "memobench"
FIRST_USER = "memobench"


def gateway() -> tuple[str, str]:
    """Return the gateway's address, and this build's key."""
    return os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]


def store_folder() -> Path:
    return Path(os.environ["MEMOBENCH_STORE"])


def follow_move(database: Path, columns: Mapping[str, Sequence[str]]) -> str | None:
    """Mend the paths in these columns of a SQLite file if the store is a copy, and return where it was."""
    note, now = store_folder() / "folder.txt", str(store_folder())
    before = note.read_text(encoding="utf-8") if note.exists() else now
    if before != now and database.exists():
        with closing(sqlite3.connect(database)) as connection, connection:
            for table, names in columns.items():
                for name in names:
                    connection.execute(f"UPDATE {table} SET {name} = replace({name}, ?, ?)", (before, now))
    note.write_text(now, encoding="utf-8")
    return None if before == now else before


def configure(**variables: object) -> None:
    """Set a library's variables, except those that the user gave in `env`."""
    for name, value in variables.items():
        os.environ.setdefault(name, str(value))


def dimensions() -> int:
    """Return the length of the embedder's vectors, which stores must be told before the first one."""
    url, key = gateway()
    request = urllib.request.Request(
        f"{url.rstrip('/')}/embeddings",
        json.dumps({"model": EMBEDDER, "input": ["memory"]}).encode(),
        {"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return len(json.load(reply)["data"][0]["embedding"])


def safe_name(name: str) -> str:
    """Return a name that every system takes as an id or a file's name. No two names share one.

    >>> safe_name("ann_2"), safe_name("../Ann")
    ('ann_2', 'ann-...')
    """
    if re.fullmatch(r"[a-z][a-z0-9_]{0,38}[a-z0-9]", name):
        return name
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:16]
    return f"{re.sub('[^a-z0-9]', '', name.lower())[:20] or 'x'}-{digest}"


def transcript(turns: Iterable[Turn], time: datetime | None) -> str:
    return "\n".join(turn_text(turn, time) for turn in turns)


def messages(turns: Iterable[Turn], time: datetime | None) -> list[dict[str, str]]:
    return [
        {"role": "assistant" if turn.role == "assistant" else "user", "content": turn_text(turn, time)}
        for turn in turns
    ]


def as_utc(time: datetime) -> datetime:
    """Return the same reading of the clock in UTC, so that a system's day is the day in the text."""
    return time.replace(tzinfo=UTC)


class SourceLog:
    """The chats that each of a system's records came from, for systems that cannot hold that themselves.

    It is a file beside the system's data, with ids and dates and no text.
    """

    def __init__(self) -> None:
        self._path = store_folder() / "sources.jsonl"
        self._lock = threading.Lock()
        self._records: dict[tuple[str, str], dict[str, tuple[str | None, list[str]]]] = {}
        if self._path.exists():
            for line in self._path.read_text(encoding="ascii").splitlines():
                self._apply(*json.loads(line))

    @property
    def is_used(self) -> bool:
        return self._path.exists()

    def add(self, user: str, key: str, chat: Chat, sources: Sequence[str]) -> None:
        self._write(user, key, chat.id, chat.time.isoformat() if chat.time else None, list(sources))

    def remove(self, user: str, key: str) -> None:
        self._write(user, key, None, None, [])

    def keys(self, user: str, chat_id: str) -> list[str]:
        """Return the keys of the records that a chat wrote or changed."""
        with self._lock:
            return [
                key for (owner, key), chats in self._records.items() if owner == user and chat_id in chats
            ]

    def memory(self, user: str, key: str, text: str) -> Memory:
        """Return a record's text with its sources, and with the date of its last chat in front."""
        with self._lock:
            chats = list(self._records.get((user, key), {}).values())
        time = datetime.fromisoformat(last) if chats and (last := chats[-1][0]) else None
        text = text if text.startswith(dated("", time)) else dated(text, time)
        return Memory(text, tuple(dict.fromkeys(source for _, sources in chats for source in sources)))

    def _write(self, user: str, key: str, chat_id: str | None, time: str | None, sources: list[str]) -> None:
        with self._lock, self._path.open("a", encoding="ascii") as file:
            file.write(json.dumps([user, key, chat_id, time, sources]) + "\n")
            self._apply(user, key, chat_id, time, sources)

    def _apply(self, user: str, key: str, chat_id: str | None, time: str | None, sources: list[str]) -> None:
        if chat_id is None:
            self._records.pop((user, key), None)
        else:
            self._records.setdefault((user, key), {}).setdefault(chat_id, (time, []))[1].extend(sources)
