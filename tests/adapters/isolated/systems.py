"""Small systems for another process. They import nothing that a bare environment lacks."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import memobench as mb


class Durable:
    """Keeps its turns in the store's folder, and notes each call in the file that CALLS names."""

    def __init__(self, user=""):
        self.user, self.database = user, sqlite3.connect("turns.db", isolation_level=None)
        self.database.execute("CREATE TABLE IF NOT EXISTS turns (user, chat, id, text)")

    def remember(self, chat):
        self.note("remember")
        rows = [(self.user, chat.id, turn.id, mb.turn_text(turn, chat.time)) for turn in chat.turns]
        self.database.executemany("INSERT INTO turns VALUES (?, ?, ?, ?)", rows)

    def retrieve(self, question, top_k):
        rows = self.database.execute("SELECT text, id FROM turns WHERE user = ?", [self.user]).fetchall()
        word = question.text.split()[-1].strip("?")
        return (
            mb.Memory(text, [id]) for text, id in sorted(rows, key=lambda row: word not in row[0])[:top_k]
        )

    def forget(self, chat_id):
        self.database.execute("DELETE FROM turns WHERE chat = ?", [chat_id])

    def for_user(self, name):
        return Durable(name)

    def reopen(self):
        self.database.close()
        return Durable(self.user)

    def note(self, call):
        if "CALLS" in os.environ:
            with Path(os.environ["CALLS"]).open("a") as file:
                file.write(f"{call}\n")


class Obedient:
    """Answers a question by evaluating it."""

    def remember(self, chat):
        print("noise")
        os.write(1, b"more noise\n")

    def retrieve(self, question, top_k):
        return [json.dumps(eval(question.text))]


def detach():
    """Start a server as a daemon does, in a session of its own and with no parent, and return its id."""
    daemon = (
        "import os, time\nif pid := os.fork(): print(pid)\nelse: os.setsid(); os.close(1); time.sleep(600)"
    )
    return int(subprocess.check_output([sys.executable, "-S", "-c", daemon]))


class Meeting(Obedient):
    """remember() returns only once three calls are in it."""

    def __init__(self):
        self.barrier = threading.Barrier(3)

    def remember(self, chat):
        self.barrier.wait(60)


class AsyncMeeting:
    def __init__(self):
        self.barrier, self.database = asyncio.Barrier(3), sqlite3.connect(":memory:")

    async def remember(self, chat):
        self.database.execute("SELECT 1")
        await asyncio.wait_for(self.barrier.wait(), 60)

    async def retrieve(self, question, top_k):
        yield str(time.time() > 0).lower()


async def async_meeting():
    return AsyncMeeting()


def broken():
    print("connecting with", os.environ["DB"])
    raise ConnectionError("the database is down")


class DurableRetriever:
    def __init__(self):
        self.inner = Durable()
        self.reopen = DurableRetriever

    def add(self, documents):
        self.inner.remember(mb.Chat("", None, [mb.Turn(one.id, "", "user", one.text) for one in documents]))

    def search(self, text, top_k):
        return [memory.sources[0] for memory in self.inner.retrieve(mb.Question(text), top_k)]


class InMemoryAfterAll(Durable):
    def __init__(self):
        super().__init__()
        self.database.execute("CREATE TEMPORARY TABLE turns (user, chat, id, text)")


class Marking(Durable):
    def retrieve(self, question, top_k):
        with (marks := Path("marks")).open("a") as file:
            file.write(".")
        return [f"asked {marks.stat().st_size}"]


class Crashing(Durable):
    def remember(self, chat):
        if os.environ["ON"] in chat.turns[0].speaker:
            os._exit(1)
        super().remember(chat)


class OnALibrary(Durable):
    def retrieve(self, question, top_k):
        import tiny_ranker

        return super().retrieve(question, tiny_ranker.KEEP)


class Asking(Durable):
    """Asks the model about each turn. It can be made to wait, after its first chat, until a file exists."""

    def remember(self, chat):
        for turn in chat.turns:
            body = {"model": "any", "messages": [{"role": "user", "content": mb.turn_text(turn, None)}]}
            headers = {
                "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}",
                "Content-Type": "application/json",
            }
            address = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
            urllib.request.urlopen(
                urllib.request.Request(address, json.dumps(body).encode(), headers)
            ).close()
        while (go := os.environ.get("WAIT_FOR")) and not Path(go).exists():
            Path(f"{go}.waiting").touch()
            time.sleep(0.05)
        super().remember(chat)
