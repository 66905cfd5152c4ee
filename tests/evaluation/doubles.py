"""Small conversations, and systems and models that count their calls."""

import re
import threading
from collections import Counter
from datetime import datetime

import memobench as mb
from memobench.corpora import Conversations, Query
from memobench.protocols import Chat, Memory, Reply, Turn

FACTS = {"colour": "teal", "city": "Oslo", "pet": "ferret", "job": "baker"}
CALLS = Counter()
_counting = threading.Lock()


def count(stage):
    with _counting:
        CALLS[stage] += 1
        return CALLS[stage]


def conversations(number=2, **fields):
    """Each has two chats of two turns, and a question for each turn."""
    chats, questions = {}, []
    for name in (f"person{n}" for n in range(number)):
        again = " again," * len(chats)  # or equal prompts would share one reply
        turns = [Turn(f"answer_{topic}", name, "user", f"My {topic} is {it}.") for topic, it in FACTS.items()]
        chats[name] = [
            Chat(f"answer_chat{n}", datetime(2024, 5, n + 1), turns[2 * n : 2 * n + 2]) for n in (0, 1)
        ]
        questions += [
            Query(
                f"{name}/{topic}",
                f"Which{again} {topic}?",
                grades={f"answer_{topic}": 1},
                answer=it,
                category="recall",
                conversation=name,
            )
            for topic, it in FACTS.items()
        ]
    return Conversations("facts", chats, questions, **fields)


class Notebook:
    """Recalls the turns that hold the question's last word."""

    def __init__(self):
        self.memories = []

    def remember(self, chat):
        count("remember")
        self.memories += [Memory(turn.text, [turn.id]) for turn in chat.turns]

    def retrieve(self, question, top_k):
        count("retrieve")
        return [memory for memory in self.memories if question.text.split()[-1][:-1] in memory.text]


class Everything(Notebook):
    def retrieve(self, question, top_k):
        count("retrieve")
        return self.memories


def tagged(prompt, tag):
    return re.search(rf"<{tag}>\n(.*?)\n</{tag}>", prompt, re.DOTALL)[1]


def reader(prompt):
    count("read")
    found = re.search(
        rf"My {tagged(prompt, 'question').split()[-1][:-1]} is (\w+)", tagged(prompt, "memories")
    )
    return found[1] if found else "No information available"


def judge(prompt):
    count("judge")
    return "CORRECT" if tagged(prompt, "expected") == tagged(prompt, "answer") else "WRONG"


class Priced:
    """A model whose every call costs a cent."""

    max_tokens = 10

    def __init__(self, model):
        self.model = model

    def cost(self, input_tokens, output_tokens):
        return 0.01

    def __call__(self, prompt):
        return Reply(self.model(prompt), input_tokens=5, output_tokens=1, cost_usd=0.01)


def evaluate(candidates=None, data=None, **options):
    """Evaluate without controls, counting the calls from nought."""
    CALLS.clear()
    candidates = {"notebook": Notebook} if candidates is None else candidates
    return mb.evaluate(candidates, data or conversations(), **{"controls": (), "progress": False} | options)


def questions(samples, candidate=None):
    rows = samples[samples["case"] == "evaluate/question"]
    return rows[rows["candidate"] == candidate] if candidate else rows


def stamp(samples):
    return next(iter(samples.attrs["runs"].values()))["evaluation"]
