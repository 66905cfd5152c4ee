"""Testing a judge on answers whose labels are known."""

from __future__ import annotations

import random
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from .. import schema
from ..corpora.chats import Conversations
from ..corpora.corpus import Corpus, Query
from ..errors import MemobenchError, MemobenchWarning
from ..models.budget import JUDGE
from ..models.session import ModelSession
from ..protocols import ChatModel
from .answer_tables import checked_table, labels_of, texts_of
from .answering import Judgement, ModelStep, Refusal
from .data import EvaluationData, as_data
from .options import EvaluationOptions
from .prompts import RUBRIC_CATEGORY, Prompts
from .scores import abstains, word_f1
from .tasks import StageTask, TaskQueue
from .words import unicode_words

MOST_WRONG_ACCEPTED, LEAST_RIGHT_ACCEPTED = 0.10, 0.90
_QUESTIONS = 12
_YES_OR_NO = ("yes", "no", "likely", "probably")


class PlantedAnswer(NamedTuple):
    question: Query
    kind: str
    answer: str
    correct: bool


@dataclass(frozen=True)
class JudgeCheck:
    """How a judge did. A rate is None if it judged no such answer, and then the judge has not passed."""

    right: int  # how many right answers it judged
    wrong: int
    right_accepted: float | None
    wrong_accepted: float | None
    failed: int  # calls that gave no label
    answers: pd.DataFrame = field(repr=False, compare=False)  # each answer, with `correct` and `accepted`

    @property
    def passed(self) -> bool:
        if self.right_accepted is None or self.wrong_accepted is None:
            return False
        return self.right_accepted >= LEAST_RIGHT_ACCEPTED and self.wrong_accepted <= MOST_WRONG_ACCEPTED

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        rates = [
            f"no {kind} answer was judged"
            if rate is None
            else f"it accepted {rate:.0%} of {count} {kind} answers"
            for kind, count, rate in (
                ("wrong", self.wrong, self.wrong_accepted),
                ("right", self.right, self.right_accepted),
            )
        ]
        failures = [f"{self.failed} calls gave no label"] if self.failed else []
        return f"the judge {'passed' if self.passed else 'failed'} its test: {', '.join(rates + failures)}"

    def for_stamp(self) -> dict[str, Any]:
        names = ("right", "wrong", "right_accepted", "wrong_accepted", "failed", "passed")
        return {name: getattr(self, name) for name in names}

    def warning(self) -> str:
        return (
            f"{self}. A sound one accepts at most {MOST_WRONG_ACCEPTED:.0%} and at least "
            f"{LEAST_RIGHT_ACCEPTED:.0%}, so its labels are shown but decide nothing; "
            "use a stronger model or another prompt"
        )


class JudgeTest:
    """The planted answers of one judge, and its labels for them so far."""

    def __init__(self, planted: Sequence[PlantedAnswer], judge: ModelStep) -> None:
        self._planted, self._judge = planted, judge
        self._prompts = [judge.prompts.judge(one.question, one.answer)[0] for one in planted]
        self._labels: list[Judgement | Refusal | None] = [None] * len(planted)
        self.size, self.warned = len(set(self._prompts)), False
        for number in range(len(planted)):
            self._ask(number, pay=False)

    def pending(self) -> set[str]:
        """Return the prompts that are still to be judged."""
        return {prompt for prompt, label in zip(self._prompts, self._labels, strict=True) if label is None}

    def tasks(self) -> list[StageTask]:
        unlabelled = (number for number, label in enumerate(self._labels) if label is None)
        return [StageTask(partial(self._ask, number, pay=True)) for number in unlabelled]

    def failed(self) -> bool:
        return not self.pending() and not self.result()

    def result(self) -> JudgeCheck:
        labels = [int(label.score > 0) if isinstance(label, Judgement) else None for label in self._labels]
        pairs = [*zip(self._planted, labels, strict=True)]
        right, wrong = (
            [label for one, label in pairs if one.correct == truth and label is not None]
            for truth in (True, False)
        )
        answers = pd.DataFrame(
            [(one.question.text, one.question.answer, *one[1:], label) for one, label in pairs],
            columns=["question", "expected", "kind", "answer", "correct", "accepted"],
        ).astype({"accepted": "boolean"})
        rates = (fmean(judged) if judged else None for judged in (right, wrong))
        return JudgeCheck(len(right), len(wrong), next(rates), next(rates), labels.count(None), answers)

    def _ask(self, number: int, *, pay: bool) -> None:
        planted = self._planted[number]
        self._labels[number] = self._judge.judge(planted.question, planted.answer, 0, pay=pay)


def planted_answers(data: EvaluationData, seed: int) -> list[PlantedAnswer]:
    """Return, for a few questions, the gold answer, another question's, a refusal and a vague restatement."""
    questions = [
        # Of a rubric the first item is put to the judge, and to state that item is to meet it.
        replace(question, rubric=question.rubric[:1], answer=question.rubric[0])
        if question.rubric
        else question
        for question in data.questions
        if question.answerable
        and (question.answer or question.rubric)
        and not abstains(question.answer or "")
        and question.category != RUBRIC_CATEGORY  # a rubric is no answer
    ]
    draw = random.Random(seed).random
    questions.sort(key=lambda _: draw())
    planted = []
    for number, question in enumerate(questions[:_QUESTIONS]):
        gold = str(question.answer)
        others = (str(other.answer) for other in questions[number + 1 :] + questions[:number])
        # One that shares a word with the gold answer, or says yes or no, might be right by chance.
        golds = " ".join([gold, *question.alternatives])
        unrelated = (
            one for one in others if not word_f1(one, golds, unicode_words) and not _is_yes_or_no(one)
        )
        wrong = {
            "another question's answer": next(unrelated, None),
            "refusal": "No information available",
            "vague restatement": f"They did talk about this at some point: {question.text.rstrip('? ')}.",
        }
        planted.append(PlantedAnswer(question, "gold answer", gold, True))
        planted += [PlantedAnswer(question, kind, text, False) for kind, text in wrong.items() if text]
    return planted


def check_judge(
    judge: ChatModel,
    data: Conversations | Corpus | pd.DataFrame,
    *,
    judge_prompt: str | None = None,
    concurrency: int = 1,
    timeout: float | None = 600,
    seed: int = 0,
) -> JudgeCheck:
    """Return the shares of right and of wrong answers that a judge accepts, and warn if it is unsound.

    With conversations, answers are planted for a dozen of their questions. A frame gives answers of your
    own, in the columns `question`, `expected`, `answer` and `correct`.

    >>> known = pd.DataFrame(
    ...     {"question": "Where?", "expected": "Oslo", "answer": ["In Oslo", "Rome"], "correct": [1, 0]}
    ... )
    >>> print(check_judge(lambda prompt: "WRONG" if "Rome" in prompt else "CORRECT", known))
    the judge passed its test: it accepted 0% of 1 wrong answers, it accepted 100% of 1 right answers
    """
    options = EvaluationOptions(concurrency=concurrency, timeout=timeout, seed=seed)
    if isinstance(data, pd.DataFrame):
        planted, rules = _known_answers(data), None
    else:
        held = as_data(data)
        planted, rules = planted_answers(held, options.seed), held.rules
        if not planted:
            raise MemobenchError(f"{held.name}: no question has an answer to test the judge with; add some")
    with ModelSession(None, timeout=options.timeout) as session:
        step = ModelStep(session.client(JUDGE, judge), Prompts.checked(None, judge_prompt, rules))
        step.client.check_ready()
        test = JudgeTest(planted, step)
        TaskQueue(test.tasks(), session.budget.stop).run(options.concurrency)
    result = test.result()
    if step.outages:
        warnings.warn(step.outage_text(), MemobenchWarning, stacklevel=2)
    if not result.passed:
        warnings.warn(result.warning(), MemobenchWarning, stacklevel=2)
    return result


def _known_answers(frame: pd.DataFrame) -> list[PlantedAnswer]:
    table = checked_table(frame, "question", "expected", "answer", schema.CORRECT)
    questions, golds, answers = (texts_of(table[name]) for name in ("question", "expected", "answer"))
    columns = (questions, golds, answers, labels_of(table))
    planted = []
    for row, question, expected, answer, label in zip(table.index, *columns, strict=True):
        if label is None or expected is None:
            lacking = schema.CORRECT if label is None else "expected"
            raise MemobenchError(f'the answers, row {row}: "{lacking}" is empty; fill it in, or drop the row')
        query = Query(str(row), question or "", answer=expected)
        planted.append(PlantedAnswer(query, "given", answer or "", bool(label)))
    return planted


def _is_yes_or_no(answer: str) -> bool:
    return answer.lower().replace(",", " ").replace(".", " ").strip().partition(" ")[0] in _YES_OR_NO
