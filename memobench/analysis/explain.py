"""`mb.explain`: each question, what came back, and why the answer was right or wrong."""

from __future__ import annotations

import json
import math
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd

from .. import metrics, schema
from ..corpora.corpus import Corpus
from ..corpora.loading import load as load_corpus
from ..errors import MemobenchError, MemobenchWarning
from ..files.text import PathLike
from ..storage import evaluation_folder
from ..storage.loading import load
from . import evaluations
from .records import Row, as_float, records, text_of

QUESTION: Final = "question"
EXPECTED: Final = "expected"
EVIDENCE: Final = "evidence"
RETRIEVED: Final = "retrieved"
IS_EVIDENCE: Final = "is_evidence"  # for each retrieved memory, whether it holds some of the evidence
IN_BUDGET: Final = "in_budget"  # how many of the retrieved memories the reader saw
ANSWER: Final = "answer"
STEPS: Final = "steps"  # a check of a behaviour from start to end, as text for a bug report
CAUSE: Final = "cause"
WRONG: Final = "wrong"  # the question has an answer, was scored, and the candidate missed it

RIGHT: Final = "right"
NOT_RETRIEVED: Final = "not retrieved"
CUT: Final = "cut by the budget"
MISREAD: Final = "misread"
FAILED: Final = "failed"
UNKNOWN: Final = "unknown"
NOT_PASSED: Final = "not passed"  # a check of a behaviour
CAUSES: Final = (RIGHT, NOT_RETRIEVED, CUT, MISREAD, NOT_PASSED, FAILED, UNKNOWN)
# What an answer that is neither right nor wrong is counted as.
UNANSWERABLE: Final = "unanswerable"
NOT_SCORED: Final = "not scored"
OUTCOMES: Final = (*CAUSES, UNANSWERABLE, NOT_SCORED)

_FULL: Final = 1 - 1e-9  # a sum of shares can fall a rounding error short of 1
# The scores that tell whether an answer is right, and from what value. Part of a rubric's marks is a miss.
_RIGHT_FROM: Final = {schema.CORRECT: _FULL, schema.F1: 0.5}
_ASKED = (schema.EVALUATE_QUESTION, schema.EVALUATE_BEHAVIOUR)
_KEYS = (schema.CASE, schema.CANDIDATE, schema.ITEM)


def explain(source: PathLike | pd.DataFrame, *, corpus: Corpus | PathLike | None = None) -> pd.DataFrame:
    """Return a row for each candidate and question: the texts, the scores and the `cause`.

    `source` is an evaluation's folder, or retrieval samples (or their file) with their `corpus`. The cause
    is "right", "not retrieved", "cut by the budget", "misread", "failed" or "unknown", and "not passed" for a
    check of a behaviour, whose `steps` can go into a bug report.

    `wrong` marks the misses: it leaves out questions that were never scored, and those
    that nothing in the conversation answers.

    >>> import memobench as mb
    >>> corpus = mb.corpora.sample()
    >>> samples = mb.run(mb.workloads.retrieval(mb.adapters.SqliteMemory(), corpus))
    >>> sorted(set(explain(samples, corpus=corpus)["cause"]))
    ['not retrieved', 'right']
    """
    if isinstance(source, str | os.PathLike) and evaluation_folder.is_evaluation(Path(source)):
        return _of_evaluation(Path(source))
    samples = schema.conform(source if isinstance(source, pd.DataFrame) else load(source))
    if samples[schema.CASE].isin(_ASKED).any():
        raise MemobenchError("an evaluation's samples hold no texts; give the folder that was its out=")
    if corpus is None:
        raise MemobenchError("samples hold ids and no texts; pass the corpus that they were taken on")
    return _of_retrieval(samples, as_corpus(corpus))


def causes(samples: pd.DataFrame) -> pd.DataFrame:
    """Return `explain` without the texts, as far as an evaluation's samples alone can tell it.

    Evidence that the budget cut counts as "not retrieved" here.
    """
    return pd.DataFrame([keys | _evaluation_cause(row, {}) for keys, row in _asked(samples)])


def outcomes(explained: pd.DataFrame) -> pd.Series[str]:
    """Return each row's cause, or else why it is neither right nor wrong."""
    cause = explained[CAUSE].astype(str)
    # What an earlier release stored has no such column.
    is_wrong = explained[WRONG] if WRONG in explained else cause.ne(UNKNOWN)
    return cause.where(
        is_wrong | cause.eq(RIGHT), cause.eq(MISREAD).map({True: UNANSWERABLE, False: NOT_SCORED})
    )


def cause_counts(explained: pd.DataFrame) -> pd.DataFrame:
    """Return how often each outcome occurs, with a row for each case and candidate."""
    keys = [name for name in (schema.CASE, schema.CANDIDATE, schema.RUN) if name in explained]
    keys += schema.param_columns(explained)
    groups = explained[keys].assign(outcome=outcomes(explained)).groupby(keys, sort=False, dropna=False)
    counts = groups["outcome"].value_counts().unstack(fill_value=0, sort=False)
    return counts[[name for name in OUTCOMES if name in counts]].rename_axis(columns=None).reset_index()


def _asked(samples: pd.DataFrame) -> Iterator[tuple[dict[str, Any], Row]]:
    """Yield each question and check of an evaluation, with the columns that name it."""
    asked = evaluations.completed(schema.conform(samples))
    asked = asked[asked[schema.CASE].isin(_ASKED)]
    names = [schema.CASE] * (asked[schema.CASE].nunique() > 1)
    names += [schema.CANDIDATE, schema.ITEM, schema.PROCESS, schema.CATEGORY]
    names += [name for name in schema.param_columns(asked) if asked[name].notna().any()]
    for row in records(asked):
        yield {name: row.get(name) for name in names}, row


def _of_evaluation(folder: Path) -> pd.DataFrame:
    samples = evaluation_folder.read_samples(folder)
    details: Mapping[Any, Row] = evaluation_folder.read_details(folder, samples)
    measures = _measures(samples[samples[schema.CASE].isin(_ASKED)])
    rows = []
    for keys, row in _asked(samples):
        budget = [int(row[schema.PARAM_BUDGET])] if text_of(row, schema.PARAM_BUDGET) else []
        texts = details.get((row[schema.CANDIDATE], row[schema.ITEM], row[schema.PROCESS], *budget), {})
        memories, evidence = texts.get("retrieved") or [], {*(texts.get("evidence") or ())}
        rows.append(
            keys
            | {
                QUESTION: texts.get("question"),
                EXPECTED: texts.get("expected"),
                EVIDENCE: texts.get("evidence_text") or [],
                RETRIEVED: [memory["text"] for memory in memories],
                IS_EVIDENCE: [_is_evidence(memory, evidence) for memory in memories],
                IN_BUDGET: texts.get("in_budget"),
                ANSWER: texts.get("answer"),
                **({STEPS: texts[STEPS]} if STEPS in texts else {}),
                **{name: row[name] for name in measures},
                schema.ERROR_MESSAGE: texts.get("error") or row.get(schema.ERROR_MESSAGE),
                **_evaluation_cause(row, texts),
            }
        )
    return pd.DataFrame(rows)


def _is_evidence(memory: Row, evidence: set[str]) -> bool:
    """Return what the scoring found or, in a folder of version 1, what the memory's sources say."""
    return bool(memory.get(IS_EVIDENCE, not evidence.isdisjoint(memory.get("sources") or ())))


def _evaluation_cause(row: Row, texts: Row) -> dict[str, Any]:
    def found(cause: str, *, wrong: bool = True) -> dict[str, Any]:
        return {CAUSE: cause, WRONG: wrong and cause != RIGHT}

    if any(as_float(row.get(flag)) == 1 for flag in (schema.PENDING, schema.DROPPED)):
        return found(UNKNOWN, wrong=False)
    if not row[schema.OK]:
        return found(FAILED)
    if row[schema.CASE] == schema.EVALUATE_BEHAVIOUR:
        passed = as_float(row.get(schema.PASSED))
        return (
            found(UNKNOWN, wrong=False) if math.isnan(passed) else found(RIGHT if passed == 1 else NOT_PASSED)
        )

    # A system that names no sources is traced by the answer's words.
    if text_of(row, schema.EVIDENCE_RECALL):
        recall, before_budget = row[schema.EVIDENCE_RECALL], texts.get("retrieved_recall")
    else:
        recall, before_budget = as_float(row.get(schema.ANSWER_RECALL)), texts.get("retrieved_answer_recall")
    # An answer that the judge has yet to label is not settled by its F1.
    unreliable = evaluations.unreliable_scores([text_of(row, schema.UNRELIABLE)])
    read_by = next((name for name in _RIGHT_FROM if name in row and name not in unreliable), None)
    score = as_float(row[read_by]) if read_by else recall
    if math.isnan(score):
        return found(UNKNOWN, wrong=False)
    if score >= _RIGHT_FROM.get(read_by or "", _FULL):
        return found(RIGHT)
    if as_float(row.get(schema.ANSWERABLE)) == 0:
        return found(MISREAD if read_by else UNKNOWN, wrong=False)
    if math.isnan(recall):
        return found(UNKNOWN)
    # If any of the evidence never came back, no larger budget would have helped.
    return found(MISREAD if recall >= _FULL else CUT if (before_budget or 0) >= _FULL else NOT_RETRIEVED)


def _of_retrieval(samples: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    if schema.HITS not in samples:
        raise MemobenchError("these samples kept no hits; run a retrieval or vector workload again")
    searches = samples[schema.CASE].isin(samples.loc[samples[schema.HITS].notna(), schema.CASE].unique())
    samples = samples[searches & samples[schema.PHASE].eq(schema.MEASURE) & samples[schema.ITEM].notna()]
    queries = {query.id: query for query in corpus.queries}
    samples = samples[samples[schema.ITEM].isin(queries) & _taken_on(samples, corpus)]
    if samples.empty:
        raise MemobenchError(f'these samples were not taken on the corpus "{corpus.name}"; pass theirs')
    texts = {document.id: document.text for document in corpus.documents}
    measures = _measures(samples)
    keys = [*_KEYS, *[schema.RUN] * (samples[schema.RUN].nunique() > 1), *schema.param_columns(samples)]
    # A query is asked many times. Its worst call is the one to look at.
    score = metrics.default_quality(measures)
    worst = samples.sort_values([schema.OK, *filter(None, [score])], kind="stable").drop_duplicates(keys)
    order = np.lexsort([pd.factorize(samples[key])[1].get_indexer(worst[key]) for key in reversed(keys)])
    rows = []
    for row in records(worst.iloc[order]):
        query = queries[row[schema.ITEM]]
        relevant = sorted(
            (id for id, grade in query.grades.items() if grade > 0), key=lambda id: -query.grades[id]
        )
        hits: list[str] = [] if pd.isna(row[schema.HITS]) else json.loads(row[schema.HITS])
        rows.append(
            {name: row.get(name) for name in (*keys, schema.CATEGORY)}
            | {
                QUESTION: query.text,
                EXPECTED: relevant,
                EVIDENCE: [texts.get(id, id) for id in relevant],
                schema.HITS: hits,
                RETRIEVED: [texts.get(id, id) for id in hits],
                IS_EVIDENCE: [id in relevant for id in hits],
                ANSWER: None,
                **{name: row[name] for name in measures},
                schema.ERROR_MESSAGE: row.get(schema.ERROR_MESSAGE),
                CAUSE: (cause := _retrieval_cause(row, measures, relevant, hits)),
                WRONG: cause not in (RIGHT, UNKNOWN),
            }
        )
    return pd.DataFrame(rows)


def _taken_on(samples: pd.DataFrame, corpus: Corpus) -> Any:
    if schema.DATASET not in samples or samples.empty:
        return True
    own = samples[schema.DATASET].eq(corpus.sha256)
    if own.any():
        return own
    # Only a warning, since embedding a corpus changes its checksum and not its ids or texts.
    warnings.warn(
        f'the corpus "{corpus.name}" has another checksum than the samples; check that the texts are theirs',
        MemobenchWarning,
        stacklevel=4,
    )
    return True


def _retrieval_cause(row: Row, measures: list[str], relevant: list[str], hits: list[str]) -> str:
    if not row[schema.OK]:
        return FAILED
    # A vector store is held to exact search, and not to the judgements.
    if recalls := [row[name] for name in measures if name.startswith("knn_recall@") and text_of(row, name)]:
        return RIGHT if min(recalls) == 1 else NOT_RETRIEVED
    if not relevant:
        return UNKNOWN
    return RIGHT if len({*relevant} & {*hits}) >= max(min(len(relevant), len(hits)), 1) else NOT_RETRIEVED


def _measures(samples: pd.DataFrame) -> list[str]:
    names = schema.measure_columns(samples)
    return [name for name in names if metrics.describe(name).by_item and samples[name].notna().any()]


def as_corpus(given: Corpus | PathLike) -> Corpus:
    if isinstance(given, Corpus):
        return given
    if not isinstance(given, str | os.PathLike):
        raise MemobenchError(f"corpus must be a corpus or its path, not {type(given).__name__}")
    return load_corpus(given)
