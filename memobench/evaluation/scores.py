"""The scores that need no judge. Each is a small function of a question and what came back for it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Sequence
from itertools import repeat
from operator import contains
from statistics import fmean

from .. import schema
from ..corpora.corpus import Query
from .data import LOCOMO
from .words import Words, words_for

_LOCOMO_REFUSAL = re.compile("no information available|not mentioned", re.IGNORECASE)
_REFUSAL = re.compile(
    rf"{_LOCOMO_REFUSAL.pattern}|\bno (?:\w+ )?(?:information|mention|record)\b"
    r"|\bi (?:do not|don['’]t) (?:know|have (?:\w+ ){0,2}information)\b"
    r"|\b(?:not enough|insufficient) information\b"
    r"|\b(?:cannot|can['’]t|unable to) (?:be )?(?:answer|determine)"
    r"|^\W*(?:unknown|unanswerable|not (?:known|specified|stated))\W*$",
    re.IGNORECASE,
)


def abstains(answer: str) -> bool:
    """Tell whether an answer says that it does not know.

    >>> abstains("That is not mentioned."), abstains("I don't know"), abstains("In Lisbon")
    (True, True, False)
    """
    return bool(_REFUSAL.search(answer))


def gold_answers(question: Query, rules: str | None) -> list[str]:
    """Return the answers that are right. An unanswerable question has none."""
    golds = [gold for gold in (question.answer, *question.alternatives) if gold and question.answerable]
    explained = rules == LOCOMO and question.category == "open-domain"
    return [gold.partition(";")[0] for gold in golds] if explained else golds


def f1(answer: str, question: Query, rules: str | None) -> float | None:
    """Return the overlap of the answer's words with those of the best gold answer.

    >>> f1("She paints sunsets", Query("q", "Her hobby?", answer="painting"), None)
    0.5
    """
    if not question.answerable:
        return float(bool((_LOCOMO_REFUSAL if rules == LOCOMO else _REFUSAL).search(answer)))
    overlap = _f1_by_parts if rules == LOCOMO and question.category == "multi-hop" else word_f1
    return max(
        (overlap(answer, gold, words_for(rules)) for gold in gold_answers(question, rules)), default=None
    )


def word_f1(answer: str, gold: str, words: Words) -> float:
    given, wanted = Counter(words(answer)), Counter(words(gold))
    shared = (given & wanted).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0


def _f1_by_parts(answer: str, gold: str, words: Words) -> float:
    return fmean(max(word_f1(given, part, words) for given in answer.split(",")) for part in gold.split(","))


def gold_words(question: Query, rules: str | None) -> list[set[str]]:
    return [*filter(None, (set(words_for(rules)(gold)) for gold in gold_answers(question, rules)))]


def answer_recall(context: Sequence[Container[str]], golds: Sequence[set[str]]) -> float | None:
    """Return the share of the best gold answer's words that are among the words of some memory.

    >>> answer_recall([{"she", "paint"}, {"oslo"}], [{"paint", "sunset"}])
    0.5
    """
    found = ([any(map(contains, context, repeat(word))) for word in gold] for gold in golds)
    return max((sum(words) / len(words) for words in found), default=None)


def evidence_recall(ranks: Sequence[int | None], inside: float = math.inf) -> float | None:
    """Return the share of the evidence, given each piece's rank, among the first `inside` memories."""
    return sum(rank is not None and rank < inside for rank in ranks) / len(ranks) if ranks else None


ANSWER_SCORES: dict[str, Callable[[str, Query, str | None], float | None]] = {
    schema.F1: f1,
    schema.ABSTAINED: lambda answer, question, rules: float(abstains(answer)),
}
