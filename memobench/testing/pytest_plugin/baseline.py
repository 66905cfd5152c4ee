"""One baseline for a whole pytest run, of which each test sees its own part."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Final

import pandas as pd

from ... import schema
from ...analysis.records import Row, records
from ...analysis.series import key_columns, key_of, series
from ...gates import baselines
from ...gates.baselines import check_renamed, without_test_params
from ...gates.findings import Findings

RECORD_ONE: Final = "record one with --memobench-update"


def read_baseline(path: Path) -> pd.DataFrame:
    return baselines.conform(baselines.read(path, RECORD_ONE))


def part_for(baseline: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame | None:
    """Return the baseline's rows for one test's samples, so that other tests' cases do not count as gone."""
    rows = baseline[baseline[schema.CASE].isin(samples[schema.CASE].unique())]
    rows = without_test_params(rows, samples)
    for column in schema.param_columns(rows):
        if column in samples:
            rows = rows[rows[column].isin(samples[column].unique()) | rows[column].isna()]
        rows = rows.drop(columns=column) if rows[column].isna().all() else rows
    return None if rows.empty else rows


def unmatched(baseline: pd.DataFrame, samples: pd.DataFrame, not_run: Collection[str]) -> Findings:
    """Return what is new and gone over all tests, with a failure for what was probably only renamed.

    `not_run` are the cases of tests that exist and measured nothing this time.
    """
    found = Findings()
    keys = baseline[[*key_columns(baseline), schema.PHASE]].drop_duplicates()
    ours = series(samples)
    theirs = records(without_test_params(keys, samples).drop(columns=schema.PHASE).drop_duplicates())
    our_keys, their_keys = ({_without_candidate(row) for row in side} for side in (ours, theirs))
    new = [row for row in ours if _without_candidate(row) not in their_keys]
    gone = [
        row for row in theirs if _without_candidate(row) not in our_keys and row[schema.CASE] not in not_run
    ]
    check_renamed(new, gone, found, RECORD_ONE)
    return found


def _without_candidate(row: Row) -> object:
    """Each test's own gate has matched the candidates of its cases."""
    return key_of(row)._replace(candidate="")
