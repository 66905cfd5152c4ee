"""Small systems for another process. They import nothing that a bare environment lacks."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time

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
            with open(os.environ["CALLS"], "a") as file:  # noqa: PTH123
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
