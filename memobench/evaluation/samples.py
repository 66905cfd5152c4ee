"""Turning rows into the samples table, with its stamp."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from operator import methodcaller
from typing import Any

import pandas as pd

from .. import schema
from ..corpora.corpus import Query
from ..files.redaction import redact_settings
from ..measure import stamp
from ..metrics import is_score
from .data import EvaluationData

Row = dict[str, Any]
SUITE = "evaluate"
_LABEL_DTYPES = {
    **dict.fromkeys((schema.SESSION, schema.CLUSTER, schema.CATEGORY, schema.LABELS), "category"),
    **dict.fromkeys((schema.TERMS, schema.IDENTITY), "category"),
    **dict.fromkeys((schema.CONTROL, schema.ANSWERABLE, schema.HEADLINE, schema.DOUBTED), "bool"),
    schema.PENDING: "bool",
    schema.PARAM_BUDGET: "float64",
}
_MOST_DROPPED = 0.1  # of the questions, past which a score decides nothing


def question_columns(data: EvaluationData, question: Query) -> Row:
    return {
        schema.CASE: schema.EVALUATE_QUESTION,
        schema.ITEM: question.id,
        schema.CATEGORY: question.category,
        schema.ANSWERABLE: question.answerable,
        schema.HEADLINE: data.in_headline(question),
        schema.DOUBTED: question.doubted,
    }


def failure_columns(kind: str, reason: str, scores: Iterable[str] = ()) -> Row:
    failure = {schema.OK: False, schema.ERROR_TYPE: kind, schema.ERROR_MESSAGE: reason}
    return failure | dict.fromkeys(scores, 0.0)


def drop_questions(samples: pd.DataFrame, lost: Mapping[str, Collection[str]], judge_failed: bool) -> Row:
    """Blank, for every candidate, each score's `lost` questions. Return what the stamp says of that."""
    asked = samples[schema.CASE].eq(schema.EVALUATE_QUESTION)
    unreliable = {schema.CORRECT: "judge failed"} if judge_failed else {}
    dropped = pd.Series(False, index=samples.index)
    for score, items in lost.items():
        if items and score in samples:
            rows = asked & samples[schema.ITEM].isin(items)
            samples[score], dropped = samples[score].mask(rows), dropped | rows
            if is_score(score) and len(items) > _MOST_DROPPED * samples.loc[asked, schema.ITEM].nunique():
                unreliable.setdefault(score, "too many dropped")
    if dropped.any():
        samples[schema.DROPPED] = dropped
    if unreliable:
        samples[schema.UNRELIABLE] = _column([",".join(unreliable)] * len(samples), "category")
    return {"dropped": sorted(set().union(*lost.values())), "unreliable": unreliable}


class Provenance:
    """The run that one call of `evaluate` or `grade` makes."""

    def __init__(self, data: EvaluationData, terms: str | None = None) -> None:
        self.terms = terms
        self.started_at = datetime.now(UTC)
        self.run = f"{self.started_at:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self._data, self._environment = data, stamp.environment()
        self._thread_pools = cache(stamp.thread_pools)

    def source(self) -> list[Any]:
        """Return what the rows say of the code that made them."""
        return [self._environment[name] for name in ("commit", "dirty", "version", "shared_ci")]

    def samples(self, rows: Sequence[Row], measures: Sequence[str], stopping: str) -> pd.DataFrame:
        commit, dirty = self._environment["commit"], self._environment["dirty"]
        defaults = {
            schema.RUN: self.run,
            schema.SUITE: SUITE,
            schema.PHASE: schema.MEASURE,
            schema.CONCURRENCY: 1,
            schema.OK: True,
            schema.OWN_STATE: True,
            schema.STOPPING: stopping,
            schema.STARTED_AT: self.started_at,
            schema.MACHINE: stamp.machine(),
            schema.COMMIT: f"{commit}-dirty" if commit and dirty else commit,
            schema.VERSION: self._environment["version"],
            schema.DATASET: self._data.sha256,
            schema.BACKEND: schema.REAL,
            schema.SHARED_CI: self._environment["shared_ci"],
            **({schema.LABELS: self._data.labels} if self._data.labels else {}),
            **({schema.TERMS: self.terms} if self.terms else {}),
        }
        varying = set().union(*rows)
        labels = {name: dtype for name, dtype in _LABEL_DTYPES.items() if name in varying or name in defaults}
        dtypes = {**schema.DTYPES, **labels, **dict.fromkeys(measures, "float64")}
        columns = {
            name: _column([*map(methodcaller("get", name, defaults.get(name)), rows)], dtype)
            if name in varying
            else _column([defaults.get(name)], dtype).repeat(len(rows))
            for name, dtype in dtypes.items()
        }
        return pd.DataFrame(columns, copy=False)

    def stamp(
        self, settings: Mapping[str, Any], cases: Sequence[Mapping[str, Any]], evaluation: Mapping[str, Any]
    ) -> dict[str, Any]:
        long_stamp = {
            "suite": SUITE,
            "description": "",
            "started_at": self.started_at.isoformat(),
            "completed_at": datetime.now(UTC).isoformat(),
            **self._environment,
            "threads": self._thread_pools(),
            "settings": settings,
            "cases": [{"params": {}, "description": "", "tags": [], **case} for case in cases],
            "evaluation": {"data": self._data.for_stamp(), **evaluation},
        }
        return {self.run: redact_settings(long_stamp)}


def _column(values: list[Any], dtype: str) -> Any:
    if dtype != "category":
        return pd.Series(values, dtype=dtype).array
    in_order = pd.Index([value for value in dict.fromkeys(values) if value is not None], dtype=str)
    return pd.Categorical(values, categories=in_order)
