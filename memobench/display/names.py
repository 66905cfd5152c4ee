"""The plain names of scores and controls, and scores as percentages."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from .. import metrics, schema
from . import units
from .units import format_percent


class ScoreWords(NamedTuple):
    name: str
    meaning: str  # follows "<name> is"
    result: str = ""  # follows a candidate's name, with {} for the percentage


_SCORES: Final = {
    schema.CORRECT: ScoreWords(
        "correct answers",
        "the share of the reader's answers that the judge accepted",
        "answered {} of the questions correctly",
    ),
    schema.F1: ScoreWords(
        "answer match", "how far the words of the reader's answer and of the right answer agree"
    ),
    schema.EVIDENCE_RECALL: ScoreWords(
        "evidence found",
        "the share of the turns that hold an answer which came back within the budget",
        "found {} of the evidence",
    ),
    schema.ANSWER_RECALL: ScoreWords(
        "answer words found",
        "the share of the right answer's words that came back within the budget",
        "found {} of the answers' words",
    ),
    schema.PASSED: ScoreWords(
        "checks passed",
        "a share of the checks that a system offers, but a choice goes by how many it passed in all",
        "passed {} of the checks",
    ),
}
# Scores of a ranked list. {k} is the number after the "@".
_RANKED: Final = {
    "ndcg": ScoreWords("ranking quality", "how near the top {k} results come to the best possible order"),
    "knn_recall": ScoreWords(
        "neighbours found",
        "the share of the {k} true nearest neighbours that came back",
        "found {} of the true neighbours",
    ),
    "recall": ScoreWords("documents found", "the share of the relevant documents that are in the top {k}"),
    "mrr": ScoreWords("first hit", "one over the rank of the first relevant result in the top {k}"),
}
_CONTROLS: Final = {"bm25": "plain keyword search (bm25)"}
CONTROL_MEANINGS: Final = {
    "bm25": "plain keyword search",
    "no memory": "an empty context",
    "gold evidence": "a perfect memory",
    "full context": "the whole conversation",
}


def _words(score: str) -> ScoreWords:
    stem, _, k = score.partition("@")
    if k and (ranked := _RANKED.get(stem)):
        return ranked._replace(meaning=ranked.meaning.format(k=k))
    return _SCORES.get(score, ScoreWords(score, ""))


def score_name(score: str) -> str:
    """Return a score's name for a sentence. One that has no plain name keeps its own.

    >>> score_name("evidence_recall"), score_name("mine")
    ('evidence found', 'mine')
    """
    return _words(score).name


def score_heading(score: str) -> str:
    name = score_name(score)
    return name if name == score else name.capitalize()


def score_label(score: str) -> str:
    """Return a score's name where it may stand beside its kin, as "ndcg@5" does beside "ndcg@10".

    >>> score_label("evidence_recall"), score_label("ndcg@10")
    ('evidence found', 'ranking quality (ndcg@10)')
    """
    name = score_name(score)
    return name if name == score or "@" not in score else f"{name} ({score})"


def score_meaning(score: str) -> str:
    """Return a sentence that says what a score is, or nothing for a score of the user's own."""
    meaning = _words(score).meaning
    return f'"{score_heading(score)}" ({score}) is {meaning}.' if meaning else ""


def score_result(score: str, figure: str) -> str:
    """Return what a candidate did, as in "found 73% of the evidence"."""
    return (
        _words(score).result or "scored {} in " + score_name(score).replace("{", "{{").replace("}", "}}")
    ).format(figure)


def candidate_name(name: str, is_control: bool) -> str:
    """Return a candidate's name for a reader who did not enter it."""
    return _CONTROLS.get(name, name) if is_control else name


def format_scores(score: str, estimates: Sequence[tuple[float, float, float]]) -> list[tuple[str, str]]:
    """Return rivals' scores in the same digits: each figure alone, and its interval, which may be empty."""
    if metrics.describe(score).bounds != (0, 1) or any(
        not -0.0 <= one[0] <= 1 for one in estimates if one[0] == one[0]
    ):
        texts = [units.format_estimate(score, *one) for one in estimates]
    else:
        decimals = units.percent_decimals(*estimates[0])
        texts = [format_percent(*one, max(decimals, units.percent_decimals(one[0]))) for one in estimates]
    return [
        (figure, f" ({rest}" if rest else "") for figure, _, rest in (text.partition(" (") for text in texts)
    ]
