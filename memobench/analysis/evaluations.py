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
    attrs, samples = samples.attrs, samples.copy(deep=False)
    failed = [run for run, stamp in schema.stamps(samples).items() if _judge_failed(stamp)]
    samples.attrs = {}  # or pandas would copy the stamps with every column taken
    if schema.STOPPING in samples and (cut_short := samples[schema.STOPPING].isin(schema.CUT_SHORT)).any():
        samples[schema.PENDING] = flagged(samples, schema.PENDING) | (cut_short & _has_no_result(samples))
    if failed and (judged := samples[schema.RUN].isin(failed)).any():
        declared = samples.get(schema.UNRELIABLE, pd.Series(None, samples.index)).astype(object)
        samples[schema.UNRELIABLE] = declared.mask(judged & declared.isna(), schema.CORRECT)
    for name, scores in _passed_by_behaviour(samples).items():
        samples[name] = scores
    if schema.WHOLE_COST_USD not in samples and (whole := _whole_cost(samples)) is not None:
        samples[schema.WHOLE_COST_USD] = whole
    samples.attrs = attrs
    return samples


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


def _has_no_result(samples: pd.DataFrame) -> "pd.Series[bool]":
    unstated = samples[schema.PENDING].isna() if schema.PENDING in samples else True
    untimed = samples[schema.DURATION_MS].isna() & samples[schema.OK] & samples[schema.CASE].isin(CASES)
    # Graded answers have no times, but always a score.
    unscored = samples[schema.F1].isna() if schema.F1 in samples else True
    return untimed & unstated & unscored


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
    is_question = samples[schema.CASE].eq(schema.EVALUATE_QUESTION).to_numpy()
    is_ingest = samples[schema.CASE].eq(schema.EVALUATE_INGEST).to_numpy()
    if not is_question.any() or not is_ingest.any():
        return None
    own, ok = samples[schema.COST_USD].to_numpy(float, na_value=np.nan), samples[schema.OK].to_numpy()
    candidate, build = _groups(samples, _BUILD[:2]), _groups(samples, _BUILD)
    ingest = np.full(build.max() + 1, np.nan)
    ingest[build[is_ingest]] = np.where(flagged(samples, schema.CONTROL), np.nan_to_num(own), own)[is_ingest]
    sharing = _groups(samples, (*_BUILD, schema.PARAM_BUDGET))
    share = ingest[build] / np.bincount(sharing, is_question).clip(min=1)[sharing]
    # A question that failed still bears its share, or an ingest that spent and then failed would be free.
    whole = np.where(is_question, np.where(ok, own, np.nan_to_num(own)) + share, np.nan)

    counted = (
        is_question & ok & ~(flagged(samples, schema.PENDING) | flagged(samples, schema.DROPPED)).to_numpy()
    )
    if schema.STOPPING in samples:  # the reader has yet to see some of these
        counted &= ~(samples[schema.STOPPING].isin(schema.CUT_SHORT).to_numpy() & np.isnan(own))
    whole[np.isin(candidate, candidate[counted & np.isnan(whole)])] = np.nan
    adds = (share[is_question] > 0).any() or not np.array_equal(whole[counted], own[counted], equal_nan=True)
    return whole if adds else None


def _groups(samples: pd.DataFrame, keys: Iterable[str]) -> Any:
    return (
        samples.groupby([key for key in keys if key in samples], observed=True, dropna=False)
        .ngroup()
        .to_numpy()
    )
