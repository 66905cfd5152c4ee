"""A sound memory system, others that are as sound in other ways, and many that each have one fault."""

import asyncio
import base64
import copy
import gzip
import json
import os
import re
import sqlite3
import threading
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from memobench.adapters.memories.keywords import searchable


@cache
def words(text):
    return frozenset(re.findall(r"\w+", searchable(text).lower()))


class Sound:
    """Keeps each distinct turn in a file, and ranks by shared words, the newer first among equals."""

    def __init__(self):
        self.path = Path(os.environ["MEMOBENCH_STORE"], "memories.json")
        self.user, self.lock, self.rows = "", threading.RLock(), self.load()

    def load(self):
        return json.loads(self.path.read_text()) if self.path.exists() else []

    def flush(self):
        self.path.write_text(json.dumps(self.rows))

    def remember(self, chat):
        with self.lock:
            known = {row["text"] for row in self.rows if self.is_duplicate_scope(row)}
            self.rows += [row for row in self.rows_of(chat) if row["text"] not in known]

    def is_duplicate_scope(self, row):
        return row["user"] == self.user

    def rows_of(self, chat):
        common = {"user": self.user, "chat": chat.id, "day": self.day_of(chat)}
        return [{**common, "role": turn.role, "text": turn.text} for turn in chat.turns]

    def day_of(self, chat):
        return f"{chat.time:%Y-%m-%d}"

    def visible(self):
        return [row for row in self.rows if row["user"] == self.user]

    def words(self, text):
        return words(text)

    def ranked(self, rows, question):
        asked = self.words(question.text)
        return sorted(rows, key=lambda row: len(asked & self.words(row["text"])))[::-1]

    def retrieve(self, question, top_k):
        return [self.shown(row) for row in self.ranked(self.visible(), question)[:top_k]]

    def shown(self, row):
        return f"{row['day']}: {row['text']}"

    def forget(self, chat_id):
        self.rows[:] = [row for row in self.rows if not self.goes(row, chat_id)]

    def goes(self, row, chat_id):
        return row["chat"] == chat_id

    def for_user(self, name):
        other = copy.copy(self)
        other.user = name
        return other

    def reopen(self):
        return type(self)()


class Async(Sound):
    async def remember(self, chat):
        await asyncio.sleep(0)
        super().remember(chat)

    async def retrieve(self, question, top_k):
        return super().retrieve(question, top_k)

    async def forget(self, chat_id):
        super().forget(chat_id)

    async def for_user(self, name):
        return super().for_user(name)

    async def reopen(self):
        return super().reopen()


class Rewording(Sound):
    """Drops the replies, and gives back lower-case keywords, with the date in words."""

    def rows_of(self, chat):
        return [row for row in super().rows_of(chat) if row["role"] == "user"]

    def shown(self, row):
        day = datetime.fromisoformat(row["day"])
        keywords = " ".join(sorted(re.findall("[A-Za-z]{4,}", row["text"])))
        return f"user said {keywords} on {day:%b %d, %Y}".lower()


class OneText(Sound):
    """Returns a single memory, with each date as a heading."""

    def shown(self, row):
        return f"## {row['day']}\n- {row['text']}"

    def retrieve(self, question, top_k):
        return ["\n".join(super().retrieve(question, top_k))]


class Compressed(Sound):
    def load(self):
        return json.loads(gzip.decompress(self.path.read_bytes())) if self.path.exists() else []

    def flush(self):
        self.path.write_bytes(gzip.compress(json.dumps(self.rows).encode(), 1))


class ThreadBound(Sound):
    def __init__(self):
        super().__init__()
        self.connection = sqlite3.connect(":memory:")

    def remember(self, chat):
        self.connection.execute("SELECT 1")
        super().remember(chat)

    def retrieve(self, question, top_k):
        self.connection.execute("SELECT 1")
        return super().retrieve(question, top_k)

    def close(self):
        self.connection.close()

    def reopen(self):
        self.close()
        return super().reopen()


class SavesOnlyWhenReopened(Sound):
    def flush(self):
        pass

    def reopen(self):
        super().flush()
        return super().reopen()


class Empty(Sound):
    def retrieve(self, question, top_k):
        return []


BROKEN = {}  # each class, and the behaviours that it fails


def breaks(*behaviours):
    def note(store):
        BROKEN[store] = set(behaviours)
        return store

    return note


@breaks("update")
class OldestFirst(Sound):
    def ranked(self, rows, question):
        return super().ranked(rows[::-1], question)


@breaks("update", "forget", "erase")
class StaleCache(Sound):
    def __init__(self):
        super().__init__()
        self.answers = {}

    def retrieve(self, question, top_k):
        return self.answers.setdefault((self.user, question.text), super().retrieve(question, top_k))


@breaks("coexist")
class OneFactForEachTopic(Sound):
    def retrieve(self, question, top_k):
        topic = set(re.findall(r"\w+", question.text.removesuffix(" I have?"))[-2:])
        ranked = self.ranked(self.visible(), question)
        replaced = [row for row in ranked if topic <= words(row["text"]) and len(row["text"]) < 200][1:]
        return [self.shown(row) for row in ranked if row not in replaced][:top_k]


@breaks("dates")
class DatedToday(Sound):
    def day_of(self, chat):
        return f"{datetime.now():%Y-%m-%d}"


@breaks("dates")
class DatedADayLate(Sound):
    def day_of(self, chat):
        return f"{chat.time + timedelta(1):%Y-%m-%d}"


@breaks("dates")
class DatedByTheLastChat(Sound):
    def shown(self, row):
        return f"{self.rows[-1]['day']}: {row['text']}"


@breaks("dates")
class DatesOnTheWrongLines(OneText):
    def shown(self, row):
        days = sorted({row["day"] for row in self.rows})
        return f"{days[days.index(row['day']) - 1]}: {row['text']}"


@breaks("repeats")
class KeepsDuplicates(Sound):
    def is_duplicate_scope(self, row):
        return False


@breaks("languages")
class AsciiWordsOnly(Sound):
    def words(self, text):
        return words(text.encode("ascii", "ignore").decode())


@breaks("languages")
class Mojibake(Sound):
    def shown(self, row):
        return super().shown(row).encode().decode("cp1252", "ignore")


@breaks("growth")
class SearchesOnlyTheLatest(Sound):
    def visible(self):
        return super().visible()[-400:]


@breaks("concurrent")
class LosesUpdates(Sound):
    """A call on another thread reads, waits until a second has read too, and then writes."""

    def __init__(self):
        super().__init__()
        self.thread, self.both_have_read = threading.current_thread(), threading.Barrier(2)

    def remember(self, chat):
        if threading.current_thread() is self.thread:
            super().remember(chat)
            return
        read = list(self.rows)
        self.both_have_read.wait(60)
        self.rows[:] = read + self.rows_of(chat)


@breaks("concurrent")
class LosesAsyncUpdates(Sound):
    async def remember(self, chat):
        read = list(self.rows)
        await asyncio.sleep(0)
        self.rows[:] = read
        super().remember(chat)


@breaks("concurrent")
class LockedWhenBusy(Sound):
    def __init__(self):
        super().__init__()
        self.thread = threading.current_thread()

    def remember(self, chat):
        if threading.current_thread() is not self.thread:
            raise sqlite3.OperationalError("database is locked")
        super().remember(chat)


@breaks("forget", "erase")
class HidesUntilReopened(Sound):
    def __init__(self):
        super().__init__()
        self.hidden = set()

    def forget(self, chat_id):
        self.hidden.add(chat_id)

    def visible(self):
        return [row for row in super().visible() if row["chat"] not in self.hidden]


@breaks("forget", "erase")
class ForgetsEverything(Sound):
    def goes(self, row, chat_id):
        return True


@breaks("forget", "erase")
class ForgetsByPrefix(Sound):
    def goes(self, row, chat_id):
        return row["chat"].startswith(chat_id)


@breaks("forget", "erase")
class KeepsTheReplies(Sound):
    def goes(self, row, chat_id):
        return row["chat"] == chat_id and row["role"] == "user"


@breaks("forget")
class RestoresOnTheNextWrite(Sound):
    bin = ()

    def forget(self, chat_id):
        self.bin = [*self.bin, *(row for row in self.rows if row["chat"] == chat_id)]
        super().forget(chat_id)

    def remember(self, chat):
        self.rows += self.bin
        super().remember(chat)


@breaks("erase")
class KeepsAHistory(Sound):
    def forget(self, chat_id):
        gone = json.dumps([row for row in self.rows if row["chat"] == chat_id])
        (folder := self.path.with_name(".history")).mkdir(exist_ok=True)
        (folder / chat_id).write_bytes(self.encoded(gone))
        super().forget(chat_id)

    def encoded(self, text):
        return base64.b64encode(text.encode())


@breaks("erase")
class LeavesItInTheWriteAheadLog(Sound):
    def __init__(self):
        super().__init__()
        self.database = sqlite3.connect(self.path.with_name("copy.db"), isolation_level=None)
        self.database.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON;"
            "CREATE TABLE IF NOT EXISTS copy (rows)"
        )

    def flush(self):
        super().flush()
        self.database.execute("REPLACE INTO copy (rowid, rows) VALUES (1, ?)", (json.dumps(self.rows),))

    def close(self):
        self.database.close()

    def reopen(self):
        self.close()
        return super().reopen()


@breaks("isolation")
class OneUserSeesAnother(Sound):
    def visible(self):
        return [row for row in self.rows if row["user"] == self.user or (self.user and self.starts(row))]

    def starts(self, row):
        return row["user"].startswith(self.user)


@breaks("isolation")
class DefaultUserSeesAll(Sound):
    def visible(self):
        return super().visible() if self.user else self.rows


@breaks("isolation")
class DuplicatesAcrossUsers(Sound):
    def is_duplicate_scope(self, row):
        return True


@breaks("isolation")
class SwitchesUserForAll(Sound):
    def for_user(self, name):
        self.user = name
        return self


@breaks("isolation")
class SearchesOthersOnAMiss(Sound):
    def retrieve(self, question, top_k):
        asked = words(question.text)
        own, best = (self.ranked(rows, question)[0] for rows in (self.visible(), self.rows))
        topic = {word for word in asked & words(best["text"]) if len(word) > 3} - {"called", "name", "which"}
        missed = not topic & words(own["text"])
        return [*([self.shown(best)] if missed else []), *super().retrieve(question, top_k - 1)]


@breaks("isolation")
class LosesOwnersOnReopening(Sound):
    def load(self):
        return [row | {"user": ""} for row in super().load()]


@breaks("restart")
class LosesTheLastChat(Sound):
    def load(self):
        rows = super().load()
        return [row for row in rows if row["chat"] != rows[-1]["chat"]]


@breaks("restart")
class OverwritesAfterReopening(Sound):
    written = False

    def remember(self, chat):
        if not self.written:
            self.rows.clear()
        self.written = True
        super().remember(chat)

    def for_user(self, name):
        self.written = True
        return super().for_user(name)


@breaks("update", "repeats", "languages", "growth")
class ReturnsEverything(KeepsDuplicates):
    def retrieve(self, question, top_k):
        return [*map(self.shown, self.visible())]
