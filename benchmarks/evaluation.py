"""What `mb.evaluate` adds to the calls that it makes, and what it gains by making them at once."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

from harness import Figure, Ratio, at_least, at_most, finish, in_turns, seconds

import memobench as mb
from memobench.turns import turn_text

TOP_K, REPEATS = 50, 4
# The peak of the whole process, the interpreter included. A child's ru_maxrss would start at its parent's.
LARGE = """
import re, sys, warnings, memobench as mb
from dataclasses import replace
warnings.simplefilter("ignore")
one = mb.corpora.conversations(sys.argv[1])
chats = {
    f"{name}/{n}": [replace(c, turns=[replace(t, text=f"{t.text} {n}") for t in c.turns]) for c in held]
    for n in range(10) for name, held in one.conversations.items()
}
asked = [
    replace(q, id=f"{q.id}/{n}", conversation=f"{q.conversation}/{n}")
    for n in range(10) for q in one.questions
]
asked += [replace(q, id=f"{q.id}+") for q in asked[: 20_000 - len(asked)]]
asked[0] = replace(asked[0], text=f"{asked[0].text} {sys.argv[3]}")
mb.evaluate({}, replace(one, conversations=chats, questions=asked), out=sys.argv[2], progress=False)
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(f"{len(chats)} conversations, {len(asked):,} questions, three controls;{peak}")
"""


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

    again = []

    def first_time():
        with tempfile.TemporaryDirectory() as out:
            call = partial(mb.evaluate, {}, data, controls=["bm25"], top_k=TOP_K, out=out, progress=False)
            first = seconds(call)
            again.append(seconds(call) / first)
        return first

    ratio, ours, bare = in_turns(first_time, lambda: seconds(lambda: bare_loop(data)), rounds)
    yield at_most(
        "bm25 with no reader, over a bare loop", ratio, 1.2, detail=f"{ours:.2f} s and {bare:.2f} s"
    )
    yield at_most("the same call again, over the first", Ratio(again), 0.1)


def memory(path):
    """Evaluate LoCoMo ten times over, under other names. Then take it up again with a question changed."""
    with tempfile.TemporaryDirectory() as out:
        for step in ("the first call", "resuming"):
            size, peak_kb = subprocess.check_output(
                [sys.executable, "-c", LARGE, path, out, step], text=True
            ).split(";")
            yield at_most(f"peak memory of {step}", int(peak_kb) / 1024, 600, " MB", size)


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
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--questions", type=int, default=96, help="for the slow model, each asked 4 times")
    parser.add_argument("--only", action="append", choices=["overhead", "concurrency", "memory"])
    arguments = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # three of its questions cite turns that do not exist
        locomo = mb.corpora.conversations(arguments.locomo).select(conversations=arguments.conversations)
    parts = {
        "overhead": partial(overhead, locomo, arguments.rounds),
        "concurrency": partial(speed_up, arguments.questions),
        "memory": partial(memory, arguments.locomo),
    }
    finish(figure for name in arguments.only or parts for figure in parts[name]())
