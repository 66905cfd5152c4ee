"""What an evaluation's samples mean beyond their cells: the whole cost, and what only a stamp says."""

from collections.abc import Iterable, Mapping
from typing import Any, Final

import numpy as np
import pandas as pd

from .. import schema

Stated = Mapping[str, Any]

CASES: Final = (schema.EVALUATE_QUESTION, schema.EVALUATE_INGEST, schema.EVALUATE_BEHAVIOUR)
JUDGE_FAILED: Final = "judge failed"
_BUILD: Final = (schema.RUN, schema.CANDIDATE, schema.PROCESS, schema.BLOCK)


def completed(samples: pd.DataFrame) -> pd.DataFrame:
    """Return conformed samples with the columns that follow from an evaluation's others, and its stamps.

    These are `whole_cost_usd`, a `passed_` column for each behaviour and, for samples that were stored
    without them, `pending` and `unreliable`.
    """
    if not {*CASES} & {*samples[schema.CASE].cat.categories}:
        return samples
    added: dict[str, Any] = {}
    if (untimed := _never_ran(samples)).any():
        added[schema.PENDING] = untimed | flagged(samples, schema.PENDING)
    failed = [run for run, stamp in schema.stamps(samples).items() if _judge_failed(stamp)]
    if (judged := samples[schema.RUN].isin(failed)).any():
        declared = samples.get(schema.UNRELIABLE, pd.Series(None, samples.index)).astype(object)
        added[schema.UNRELIABLE] = declared.mask(judged & declared.isna(), schema.CORRECT)
    added |= _passed_by_behaviour(samples)
    samples = samples.assign(**added) if added else samples
    if schema.WHOLE_COST_USD in samples or (whole := _whole_cost(samples)) is None:
        return samples
    return samples.assign(**{schema.WHOLE_COST_USD: whole})


def calls_made(samples: pd.DataFrame) -> pd.DataFrame:
    """Return the samples without the rows that an unfinished evaluation never ran."""
    if schema.DURATION_MS not in samples or samples.empty:
        return samples
    pending = flagged(completed(schema.conform(samples)), schema.PENDING).to_numpy()
    return samples[~pending] if pending.any() else samples


def progress(samples: pd.DataFrame) -> tuple[int, int]:
    """Return how many of an evaluation's answers or checks are finished, and how many there are in all."""
    due = samples[samples[schema.CASE].isin([schema.EVALUATE_QUESTION, schema.EVALUATE_BEHAVIOUR])]
    done = ~flagged(due, schema.PENDING)
    if last := next((name for name in (schema.CORRECT, schema.F1) if name in due), None):
        done &= (
            due[last].notna() | flagged(due, schema.DROPPED) | due[schema.CASE].ne(schema.EVALUATE_QUESTION)
        )
    return int(done.sum()), len(due)


def unreliable_scores(cells: Iterable[object]) -> set[str]:
    """Return the scores that some values of the column `unreliable` name."""
    return {score.strip() for cell in cells for score in str(cell).split(",")} - {""}


def flagged(samples: pd.DataFrame, column: str) -> "pd.Series[bool]":
    """Return the rows in which a column is true. A missing cell or column is not."""
    return samples[column].isin([True]) if column in samples else pd.Series(False, samples.index)


def stated(stamp: Mapping[str, Any]) -> Stated:
    """Return the part of a stamp that describes an evaluation, which is empty for any other run."""
    return stamp.get("evaluation") or {}


def _judge_failed(stamp: Mapping[str, Any]) -> bool:
    return (stated(stamp).get("judge_test") or {}).get("passed") is False


def _never_ran(samples: pd.DataFrame) -> "pd.Series[bool]":
    if schema.STOPPING not in samples:
        return flagged(samples, schema.PENDING)
    unstated = samples[schema.PENDING].isna() if schema.PENDING in samples else True
    untimed = samples[schema.DURATION_MS].isna() & samples[schema.OK] & samples[schema.CASE].isin(CASES)
    # Graded answers have no times, but always a score.
    unscored = samples[schema.F1].isna() if schema.F1 in samples else True
    return untimed & unstated & unscored & samples[schema.STOPPING].isin(schema.CUT_SHORT)


def _passed_by_behaviour(samples: pd.DataFrame) -> dict[str, Any]:
    """A behaviour has no score where some of its checks could not be made and none of the others failed."""
    if schema.PASSED not in samples or schema.CATEGORY not in samples:
        return {}
    checks = samples[samples[schema.CASE].eq(schema.EVALUATE_BEHAVIOUR).to_numpy()]
    checks = checks.reset_index(drop=True)
    passed = checks[schema.PASSED].astype(float)
    series = [checks[name] for name in (schema.RUN, schema.CANDIDATE, schema.CATEGORY)]
    untested = (passed.isna() & ~flagged(checks, schema.PENDING)).groupby(series, observed=True, dropna=False)
    failed = passed.eq(0).groupby(series, observed=True, dropna=False)
    scores = np.full(len(samples), np.nan)
    scores[samples[schema.CASE].eq(schema.EVALUATE_BEHAVIOUR)] = passed.mask(
        untested.transform("any") & ~failed.transform("any")
    )
    return {
        schema.passed_column(name): np.where(samples[schema.CATEGORY].isin([name]), scores, np.nan)
        for name in schema.BEHAVIOURS
        if checks[schema.CATEGORY].isin([name]).any()
    }


def _whole_cost(samples: pd.DataFrame) -> Any:
    """Return each question's own cost plus its share of the ingest, or None where ingest adds nothing.

    If any part of a candidate's cost is unknown, all of it is: the mean of the rest could look cheap.
    """
    if not {*_BUILD, schema.COST_USD} <= {*samples.columns}:
        return None
    budgets = [schema.PARAM_BUDGET] if schema.PARAM_BUDGET in samples else []
    rows = samples[[*_BUILD, *budgets, schema.COST_USD]].reset_index(drop=True)
    rows.attrs = {}
    made = ~flagged(samples, schema.PENDING).to_numpy()
    is_question = samples[schema.CASE].eq(schema.EVALUATE_QUESTION).to_numpy()
    is_ingest = samples[schema.CASE].eq(schema.EVALUATE_INGEST).to_numpy()
    if not is_question.any() or not is_ingest.any():
        return None
    own = rows[schema.COST_USD].astype(float)
    build = rows.groupby(list(_BUILD), observed=True, dropna=False).ngroup()
    ingest = own.mask(own.isna() & flagged(samples, schema.CONTROL).to_numpy(), 0)
    ingest = ingest.where(is_ingest).groupby(build).transform("max")
    sharing = pd.Series(is_question).groupby([build, *(rows[name] for name in budgets)], dropna=False)
    whole = (own + ingest / sharing.transform("sum")).where(is_question)

    counted = (
        is_question & made & samples[schema.OK].to_numpy() & ~flagged(samples, schema.DROPPED).to_numpy()
    )
    if schema.STOPPING in samples:  # the reader has yet to see some of these
        counted &= ~(samples[schema.STOPPING].isin(schema.CUT_SHORT).to_numpy() & own.isna())
    candidate = [rows[schema.RUN], rows[schema.CANDIDATE]]
    whole = whole.mask((whole.isna() & counted).groupby(candidate, observed=True).transform("any"))
    return None if whole[counted].equals(own[counted]) else whole.to_numpy()
