"""What `mb.evaluate` adds to the calls that it makes, and what it gains by making them at once."""

import argparse
import tempfile
import time
import warnings
from functools import partial

from harness import Figure, at_least, at_most, finish, in_turns, seconds

import memobench as mb
from memobench.turns import turn_text

TOP_K, REPEATS = 50, 4


def bare_loop(data):
    for name, chats in data.conversations.items():
        memory = mb.adapters.SqliteMemory()
        for chat in chats:
            metadata = {"date": chat.time.isoformat()} if chat.time else {}
            memory.add(
                [
                    mb.Document(
                        turn.id, turn_text(turn, chat.time), None, {"speaker": turn.speaker, **metadata}
                    )
                    for turn in chat.turns
                ]
            )
        for question in data.questions:
            if question.conversation == name:
                memory.search(question.text, TOP_K)
        memory.close()


def evaluated(data, control="bm25", **options):
    with tempfile.TemporaryDirectory() as out:
        return mb.evaluate({}, data, controls=[control], top_k=TOP_K, out=out, progress=False, **options)


def overhead(data, rounds):
    added, add = [], mb.adapters.SqliteMemory.add

    def counting(memory, documents):
        added.extend(document.id for document in documents)
        return add(memory, documents)

    mb.adapters.SqliteMemory.add = counting
    try:
        samples = evaluated(data)
    finally:
        mb.adapters.SqliteMemory.add = add
    turns = sum(len(chat.turns) for chats in data.conversations.values() for chat in chats)
    once = len(added) == len(set(added)) == turns
    yield Figure("turns ingested", f"{len(added):,}", f"each of {turns:,} once", once)
    asked = samples[samples["case"] == "evaluate/question"]
    answered, wanted = int((asked["ok"] & asked["duration_ms"].notna()).sum()), len(data.questions)
    yield Figure("questions retrieved for", f"{answered:,}", f"{wanted:,}", answered == wanted)

    _, ours, bare = in_turns(
        lambda: seconds(lambda: evaluated(data)), lambda: seconds(lambda: bare_loop(data)), rounds
    )
    limit = round(max(1.5 * bare, bare + 5), 1)
    yield at_most("bm25 with no reader", ours, limit, " s", f"a bare loop: {bare:.2f} s")


def speed_up(questions):
    def model(prompt):
        time.sleep(0.1)
        return "No information available"

    data = mb.corpora.sample_conversations().select(questions=questions)
    evaluated(data.select(questions=1), reader=model)  # the stemmer's import is no part of either side

    def ratio(control):
        one, many = (
            seconds(partial(evaluated, data, control, reader=model, repeats=REPEATS, concurrency=at_once))
            for at_once in (1, 16)
        )
        return one / many, f"{REPEATS * questions} calls of 100 ms: {one:.1f} s and {many:.1f} s"

    times, detail = ratio("gold evidence")  # which does not search, so the model is all the work
    yield at_least("speed at concurrency=16 over 1", times, 12, detail=detail)
    yield Figure("the same with bm25's indexing and search", "{:.3g}× ({})".format(*ratio("bm25")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", help="the path of locomo10.json")
    parser.add_argument("--conversations", type=int, help="draw this many of LoCoMo's (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--questions", type=int, default=96, help="for the slow model, each asked 4 times")
    arguments = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # three of its questions cite turns that do not exist
        locomo = mb.corpora.conversations(arguments.locomo).select(conversations=arguments.conversations)
    finish(
        figure
        for part in (overhead(locomo, arguments.rounds), speed_up(arguments.questions))
        for figure in part
    )
