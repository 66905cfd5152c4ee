"""`mb.explain`: each question, what came back, and why the answer was right or wrong."""

from __future__ import annotations

import json
import os
import warnings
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
from .records import Row, records

QUESTION: Final = "question"
EXPECTED: Final = "expected"
EVIDENCE: Final = "evidence"
RETRIEVED: Final = "retrieved"
IN_BUDGET: Final = "in_budget"  # how many of the retrieved memories the reader saw
ANSWER: Final = "answer"
CAUSE: Final = "cause"

RIGHT: Final = "right"
NOT_RETRIEVED: Final = "not retrieved"
CUT: Final = "cut by the budget"
MISREAD: Final = "misread"
FAILED: Final = "failed"
UNKNOWN: Final = "unknown"
CAUSES: Final = (RIGHT, NOT_RETRIEVED, CUT, MISREAD, FAILED, UNKNOWN)

RIGHT_F1: Final = 0.5  # with no judge, an answer counts as right from this F1 up
_KEYS = (schema.CASE, schema.CANDIDATE, schema.ITEM)


def explain(source: PathLike | pd.DataFrame, *, corpus: Corpus | PathLike | None = None) -> pd.DataFrame:
    """Return a row for each candidate and question: the texts, the scores and the `cause`.

    `source` is an evaluation's folder, or retrieval samples (or their file) with their `corpus`. The cause
    is "right", "not retrieved", "cut by the budget", "misread", "failed" or "unknown".

    >>> import memobench as mb
    >>> corpus = mb.corpora.sample()
    >>> samples = mb.run(mb.workloads.retrieval(mb.adapters.SqliteMemory(), corpus))
    >>> sorted(set(explain(samples, corpus=corpus)["cause"]))
    ['not retrieved', 'right']
    """
    if isinstance(source, str | os.PathLike) and evaluation_folder.is_evaluation(Path(source)):
        return _of_evaluation(Path(source))
    samples = schema.conform(source if isinstance(source, pd.DataFrame) else load(source))
    if samples[schema.CASE].eq(schema.EVALUATE_QUESTION).any():
        raise MemobenchError("an evaluation's samples hold no texts; give the folder that was its out=")
    if corpus is None:
        raise MemobenchError("samples hold ids and no texts; pass the corpus that they were taken on")
    return _of_retrieval(samples, as_corpus(corpus))


def causes(samples: pd.DataFrame) -> pd.Series[str]:
    """Return the cause of each of an evaluation's rows, as far as the samples alone can tell it.

    Evidence that the budget cut counts as "not retrieved" here.
    """
    questions = samples[samples[schema.CASE] == schema.EVALUATE_QUESTION]
    found = [_evaluation_cause(row, None) for row in records(questions)]
    return pd.Series(found, index=questions.index, name=CAUSE, dtype=str)


def _of_evaluation(folder: Path) -> pd.DataFrame:
    samples = evaluation_folder.read_samples(folder)
    details = evaluation_folder.read_details(folder, samples)
    questions = samples[samples[schema.CASE] == schema.EVALUATE_QUESTION]
    keys = [schema.CANDIDATE, schema.ITEM, schema.PROCESS, schema.CATEGORY]
    measures = _measures(questions)
    rows = []
    for row in records(questions):
        texts = details.get((row[schema.CANDIDATE], row[schema.ITEM], row[schema.PROCESS]), {})
        rows.append(
            {name: row.get(name) for name in keys}
            | {
                QUESTION: texts.get("question"),
                EXPECTED: texts.get("expected"),
                EVIDENCE: texts.get("evidence_text") or [],
                RETRIEVED: [memory["text"] for memory in texts.get("retrieved") or []],
                IN_BUDGET: texts.get("in_budget"),
                ANSWER: texts.get("answer"),
                **{name: row[name] for name in measures},
                schema.ERROR_MESSAGE: row.get(schema.ERROR_MESSAGE),
                CAUSE: _evaluation_cause(row, texts.get("retrieved_recall")),
            }
        )
    return pd.DataFrame(rows)


def _evaluation_cause(row: Row, recall_before_budget: float | None) -> str:
    if not row[schema.OK]:
        return FAILED
    correct, f1, recall = (_known(row, name) for name in (schema.CORRECT, schema.F1, schema.EVIDENCE_RECALL))
    if schema.CORRECT in row or schema.F1 in row:
        # An answer that the judge has yet to label is not settled by its F1.
        score, least = (correct, 1.0) if schema.CORRECT in row else (f1, RIGHT_F1)
        if score is None:
            return UNKNOWN
        if score >= least:
            return RIGHT
        if recall == 1 or not row.get(schema.ANSWERABLE, True):
            return MISREAD
    elif recall == 1:
        return RIGHT
    if recall is None:
        return UNKNOWN
    return CUT if (recall_before_budget or 0) > recall else NOT_RETRIEVED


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
                ANSWER: None,
                **{name: row[name] for name in measures},
                schema.ERROR_MESSAGE: row.get(schema.ERROR_MESSAGE),
                CAUSE: _retrieval_cause(row, measures, relevant, hits),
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
    against_exact = [_known(row, name) for name in measures if name.startswith("knn_recall@")]
    if recalls := [recall for recall in against_exact if recall is not None]:
        return RIGHT if min(recalls) == 1 else NOT_RETRIEVED
    if not relevant:
        return UNKNOWN
    return RIGHT if len({*relevant} & {*hits}) >= max(min(len(relevant), len(hits)), 1) else NOT_RETRIEVED


def _measures(samples: pd.DataFrame) -> list[str]:
    names = schema.measure_columns(samples)
    return [name for name in names if metrics.describe(name).by_item and samples[name].notna().any()]


def _known(row: Row, name: str) -> float | None:
    return None if pd.isna(value := row.get(name)) else float(value)


def as_corpus(given: Corpus | PathLike) -> Corpus:
    if isinstance(given, Corpus):
        return given
    if not isinstance(given, str | os.PathLike):
        raise MemobenchError(f"corpus must be a corpus or its path, not {type(given).__name__}")
    return load_corpus(given)


def cause_counts(explained: pd.DataFrame) -> pd.DataFrame:
    """Return how often each cause occurs, with a row for each case and candidate."""
    keys = [name for name in (schema.CASE, schema.CANDIDATE, schema.RUN) if name in explained]
    groups = explained.groupby([*keys, *schema.param_columns(explained)], sort=False, dropna=False)
    counts = groups[CAUSE].value_counts().unstack(fill_value=0, sort=False)
    return counts[[cause for cause in CAUSES if cause in counts]].rename_axis(columns=None).reset_index()
