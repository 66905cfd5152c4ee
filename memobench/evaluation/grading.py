"""`mb.grade`: our scores and verdicts for answers that another harness made."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import pandas as pd

from .. import schema
from ..candidates.identity import outline
from ..corpora.chats import Conversations
from ..corpora.corpus import Corpus, Query
from ..errors import MemobenchError, MemobenchWarning, suggest
from ..models.budget import JUDGE
from ..models.session import ModelSession
from ..protocols import ChatModel
from ..storage import parquet
from .answer_tables import checked_table, labels_of, texts_of
from .answering import Judgement, ModelStep, Refusal
from .data import EvaluationData, as_data, digest, require_answers
from .folder import checked_folder
from .judge_check import JudgeTest, planted_answers
from .options import EvaluationOptions
from .outcome import dropped_warnings
from .prompts import Prompts
from .samples import Provenance, Row, drop_questions, failure_columns, question_columns
from .scores import ANSWER_SCORES
from .tasks import StageTask, TaskQueue

GRADED = "graded.parquet"
_NO_ANSWER = ("NoAnswer", "the answers hold none for this question")


class _GivenAnswer(NamedTuple):
    text: str | None
    label: int | None


# By candidate and repeat, then by item.
_Answers = Mapping[tuple[str, int], Mapping[str, _GivenAnswer]]


def grade(
    answers: pd.DataFrame,
    data: Conversations | Corpus,
    *,
    judge: ChatModel | None = None,
    judge_prompt: str | None = None,
    out: str | os.PathLike[str] | None = None,
    max_cost_usd: float | None = None,
    concurrency: int = 1,
    timeout: float | None = 600,
    seed: int = 0,
) -> pd.DataFrame:
    """Return samples, without times, for a frame of `candidate`, `item` and `answer`.

    A `correct` column is kept, and `judge` labels the rest. A `process` column tells repeats apart. A
    candidate scores 0 on a question that it did not answer, unless it left out that whole category; to
    grade a part of the questions, pass `data.select(...)`. The judge's replies are kept in the folder
    `out`, with the samples, or else in the cache folder, so the same call again pays only for what is new.

    >>> import memobench as mb
    >>> data = mb.corpora.sample_conversations()
    >>> first = data.questions[0]
    >>> answers = pd.DataFrame({"candidate": ["a", "b"], "item": first.id, "answer": [first.answer, "?"]})
    >>> grade(answers, data.select(questions=[first.id]))["f1"].tolist()
    [1.0, 0.0]
    """
    options = EvaluationOptions(
        concurrency=concurrency, timeout=timeout, max_cost_usd=max_cost_usd, seed=seed
    )
    held, folder = as_data(data), None if out is None else checked_folder(out)
    prompts, given = Prompts.checked(None, judge_prompt, held.rules), _read(answers, held)
    graded = [*_rows(given, held, judged=judge is not None)]
    unlabelled = [each for each in graded if each[0].get(schema.CORRECT, 0) is None]
    provenance, problems, test, stopped = Provenance(held), [*_gaps(given, held)], None, None
    refusals: dict[str, str] = {}
    with ModelSession(folder, max_cost_usd=options.max_cost_usd, timeout=options.timeout) as session:
        step = None if judge is None else ModelStep(session.client(JUDGE, judge), prompts)
        if step and unlabelled:
            step.client.check_ready()
            provenance.terms = digest(held.sha256, outline(judge), prompts.sha256(JUDGE))[:12]
            planted = planted_answers(held, options.seed)
            test = JudgeTest(planted, step) if planted else None
            tasks = [StageTask(partial(_label, step, refusals, *each)) for each in unlabelled]
            try:
                TaskQueue([*(test.tasks() if test else ()), *tasks], session.budget.stop).run(
                    options.concurrency
                )
            except KeyboardInterrupt:
                stopped = "interrupt"
            problems += [step.outage_text()] if step.outages else []
            problems += [test.result().warning()] if test and test.failed() else []

    missing = sum(row[schema.CORRECT] is None and row[schema.ITEM] not in refusals for row, *_ in unlabelled)
    if missing or (test and test.pending()):
        stopped = stopped or ("cap" if session.budget.capped else "outage")
        problems.append(f"{missing:,} answers have no label, so the samples are unfinished; grade them again")
    rows = [row for row, *_ in graded]
    measures = [
        n for n in (schema.CORRECT, *ANSWER_SCORES, schema.JUDGE_COST_USD) if any(n in r for r in rows)
    ]
    samples = provenance.samples(rows, measures, schema.UNFINISHED if stopped else schema.BY_COUNT)
    lost = drop_questions(samples, {schema.CORRECT: refusals}, judge_failed=bool(test and test.failed()))
    evaluation = {
        "judge": step.client.for_stamp() if step and unlabelled else None,
        "prompts": {JUDGE: prompts.sha256(JUDGE)} if step and unlabelled else {},
        "judge_test": test.result().for_stamp() if test and not test.pending() else None,
        "spend_usd": session.budget.by_payer,
        "missing": missing,
        "stopped": stopped,
    }
    names = dict.fromkeys(name for name, _ in given)
    cases = [{"name": schema.EVALUATE_QUESTION, "candidate": name, "settings": {}} for name in names]
    samples.attrs[schema.STAMPS] = provenance.stamp({"seed": options.seed}, cases, evaluation | lost)
    if folder:
        parquet.write(samples, folder / GRADED)
    for problem in (*problems, *dropped_warnings({schema.CORRECT: refusals}, lost["unreliable"])):
        warnings.warn(problem, MemobenchWarning, stacklevel=2)
    if stopped == "interrupt":
        raise KeyboardInterrupt
    return samples


def _label(judge: ModelStep, refusals: dict[str, str], row: Row, question: Query, answer: str) -> None:
    found = judge.judge(question, answer, row[schema.PROCESS], pay=True)
    if isinstance(found, Judgement):
        row |= {schema.CORRECT: found.score, schema.JUDGE_COST_USD: found.cost_usd}
    elif isinstance(found, Refusal):
        refusals[question.id] = found.why


def _read(answers: pd.DataFrame, data: EvaluationData) -> _Answers:
    table = checked_table(answers, schema.CANDIDATE, schema.ITEM, "answer")
    questions = {question.id: question for question in data.questions}
    repeats = texts_of(table[schema.PROCESS]) if schema.PROCESS in table else ["0"] * len(table)
    columns = (*(texts_of(table[name]) for name in (schema.CANDIDATE, schema.ITEM, "answer")), repeats)
    given: dict[tuple[str, int], dict[str, _GivenAnswer]] = {}
    for row, name, item, text, repeat, label in zip(table.index, *columns, labels_of(table), strict=True):
        where, name, item = f"the answers, row {row}", (name or "").strip(), (item or "").strip()
        if not name:
            raise MemobenchError(f'{where}: "candidate" is empty; name who gave the answer')
        if item not in questions:
            raise MemobenchError(f'{where}: {data.name} has no question "{item}"; {suggest(item, questions)}')
        if not (repeat or "").isdecimal():
            raise MemobenchError(f'{where}: "process" is {repeat!r}; number the repeats from 0')
        own = given.setdefault((name, int(repeat)), {})
        if item in own:
            raise MemobenchError(
                f'{where}: "{name}" answers "{item}" twice; drop one, or number repeats in a "process" column'
            )
        own[item] = _GivenAnswer(text, label)
    answered = {item for own in given.values() for item in own}
    require_answers(data, (q for q in data.questions if q.id in answered), "add one, or drop its rows")
    return given


def _rows(given: _Answers, data: EvaluationData, *, judged: bool) -> Iterator[tuple[Row, Query, str]]:
    for (name, repeat), own in given.items():
        categories = {question.category for question in data.questions if question.id in own}
        labelled = judged or any(answer.label is not None for answer in own.values())
        asked = ((n, one, q) for n, one in enumerate(data.conversations) for q in one.questions)
        for number, (position, conversation, question) in enumerate(asked):
            if question.category not in categories:
                continue
            text, label = own.get(question.id, (None, None))
            row = question_columns(data, question) | {
                schema.CANDIDATE: name,
                schema.PROCESS: repeat,
                schema.BLOCK: position,
                schema.ITERATION: number,
                schema.CLUSTER: data.cluster(conversation),
            }
            if text is None and label is None:
                row |= failure_columns(*_NO_ANSWER, [schema.F1, schema.CORRECT] if labelled else [schema.F1])
            else:
                scores = {} if text is None else ANSWER_SCORES
                row |= {name: score(text or "", question, data.rules) for name, score in scores.items()}
                row |= {schema.CORRECT: label} if labelled else {}
            yield row, question, text or ""


def _gaps(given: _Answers, data: EvaluationData) -> Iterator[str]:
    """Yield which answers are lacking, since a harness that drops its errors would look better than it is."""
    category = {question.id: question.category for question in data.questions}
    answered = {category[item] for own in given.values() for item in own}
    lacking: Counter[str] = Counter()
    for (name, _), own in given.items():
        its_categories = {category[item] for item in own}
        lacking[name] += sum(item not in own and kind in its_categories for item, kind in category.items())
        if left_out := sorted(map(str, answered - its_categories)):
            yield f'"{name}" answers no {" or ".join(left_out)} question, so its mean is over fewer questions'
    for name, count in (+lacking).items():
        yield (
            f'"{name}" has no answer to {count:,} questions, each of which scores 0; '
            "to grade only a part of the questions, pass data.select(questions=[...])"
        )
