"""Which series is compared with which."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from .. import columns, schema
from ..errors import MemobenchError, suggest
from .rows import Key, Rows, SampleTable
from .runs import latest_version, oldest_first, other_terms

_COMPARED_PHASES = (schema.MEASURE, schema.COLD, schema.MEMORY)
ALL_CASES = "benchmarks"  # the name of the one case that `cases_as_candidates` leaves


@dataclass(frozen=True)
class Pair:
    labels: dict[str, Any]  # the case, candidate, baseline, phase and parameters
    rows: Rows
    baseline: Rows
    side_by_side: bool  # the two could have taken turns
    superseded: tuple[str, ...] = ()  # the candidates whose runs of an earlier version are left out

    @classmethod
    def of(cls, labels: dict[str, Any], *sides: Rows, side_by_side: bool) -> "Pair":
        rows, baseline = latest = [latest_version(side, any_commit=not side_by_side) for side in sides]
        shortened = (side for side, whole in zip(latest, sides, strict=True) if len(side) < len(whole))
        names = {name for side in shortened for name in side.distinct(schema.CANDIDATE)}
        return cls(labels, rows, baseline, side_by_side, tuple(sorted(names)))

    @property
    def is_scored_evaluation(self) -> bool:
        """Tell whether a failed call has scored 0 already, and so must not count against a side again."""
        return self.rows.is_evaluation() and not self.fills_store

    @cached_property
    def other_terms(self) -> list[str]:
        return other_terms(*self.sides) if self.rows.is_evaluation() else []

    @property
    def sides(self) -> tuple[Rows, Rows]:
        return self.rows, self.baseline

    @cached_property
    def fills_store(self) -> bool:
        return self.rows.fills_store()

    @cached_property
    def in_one_process(self) -> bool:
        if not self.side_by_side:
            return False
        both = self.rows + self.baseline
        return both.count(schema.PROCESS) == 1 and len(both.distinct(schema.SESSION)) < 2


def pairs(table: SampleTable, baseline: object) -> list[Pair]:
    if isinstance(baseline, pd.DataFrame):
        return _with_frame(table, baseline)
    candidates, runs = [key[0] for key in table.split([schema.CANDIDATE])], oldest_first(table)
    if baseline is None and len(candidates) == 1 and len(runs) > 1:
        baseline = runs[0]
    if baseline is None or str(baseline) in candidates:
        return _at_least_one(
            _rivals(table, None if baseline is None else str(baseline)),
            "no case has a second candidate to compare; add one, or give an earlier run as the baseline",
        )
    if str(baseline) in runs:
        return _at_least_one(
            _other_runs(table, str(baseline)),
            f'no other run has a case and candidate in common with run "{baseline}"; load both together',
        )
    known = [*candidates, *(runs if len(runs) > 1 else [])]
    if len(candidates) == 1:
        by_case = SampleTable(cases_as_candidates(table.frame))
        cases = [key[0] for key in by_case.split([schema.CANDIDATE])]
        if len(cases) > 1 and str(baseline) in cases:
            return pairs(by_case, baseline)
        known += cases if len(cases) > 1 else []
    raise MemobenchError(f'unknown baseline "{baseline}"; {suggest(baseline, known)}')


def cases_as_candidates(samples: pd.DataFrame) -> pd.DataFrame:
    """Return one candidate's samples with its cases as the candidates of one case, as timed separately.

    Parameters that all cases share stay parameters. Others go into the name, where it needs them.

    >>> samples = pd.DataFrame({"case": ["grep", "find", "find"], "param_n": [1, 1, 2], "duration_ms": 1.0})
    >>> cases_as_candidates(samples)["candidate"].tolist()
    ['grep', 'find (n=1)', 'find (n=2)']
    """
    table = SampleTable(samples)
    series = table.split([schema.CASE, *table.params])
    points: dict[str, set[Key]] = {}
    for case, *values in series:
        points.setdefault(case, set()).add(tuple(values))
    shared = len(points) > 1 and len({frozenset(grid) for grid in points.values()}) == 1
    names: dict[str, int] = {}
    codes = np.empty(len(table.frame), np.int32)
    for (case, *values), rows in series.items():
        settings = ", ".join(
            f"{name.removeprefix(schema.PARAM_PREFIX)}={value:{'g' if isinstance(value, float) else ''}}"
            for name, value in zip(table.params, values, strict=True)
            if value is not None
        )
        name = f"{case} ({settings})" if settings and not shared and len(points[case]) > 1 else case
        codes[rows.where] = names.setdefault(name, len(names))
    frame = table.frame.drop(columns=[] if shared else table.params)
    frame[schema.CASE] = pd.Categorical.from_codes(np.zeros_like(codes), pd.Index([ALL_CASES]))
    frame[schema.CANDIDATE] = pd.Categorical.from_codes(codes, pd.Index([*names]))
    frame[schema.SESSION] = codes
    frame.attrs = samples.attrs
    return frame


def _at_least_one(found: Iterator[Pair], otherwise: str) -> list[Pair]:
    if listed := [*found]:
        return listed
    raise MemobenchError(otherwise)


def _with_frame(table: SampleTable, baseline: pd.DataFrame) -> list[Pair]:
    if schema.DURATION_MS not in baseline and columns.P95_MS in baseline:
        raise MemobenchError("the baseline holds summaries, not samples; mb.check can hold a run to those")
    earlier = SampleTable(baseline)
    runs = Rows(earlier, slice(0, len(earlier.frame))).distinct(schema.RUN)
    params = [*dict.fromkeys([*table.params, *earlier.params])]
    label = (runs.pop() if len(runs) == 1 else "") or "earlier"
    return _at_least_one(
        _earlier_selves(_series(table, params), _series(earlier, params), params, label),
        "the baseline has no case and candidate in common with the samples; check the file",
    )


def _series(table: SampleTable, params: Sequence[str], *more: str) -> dict[Key, Rows]:
    groups = table.split([schema.CASE, schema.CANDIDATE, schema.PHASE, *params, *more])
    return {key: made for key, rows in groups.items() if key[2] in _COMPARED_PHASES and (made := rows.made())}


def _labels(key: Key, params: Sequence[str], baseline: str) -> dict[str, Any]:
    case, candidate, phase, *values = key
    named = {schema.CASE: case, schema.CANDIDATE: candidate, columns.BASELINE: baseline, schema.PHASE: phase}
    return named | dict(zip(params, values, strict=True))


def _rivals(table: SampleTable, baseline: str | None) -> Iterator[Pair]:
    series = _series(table, table.params)
    first_of: dict[Key, str] = {}
    for key, rows in series.items():
        case, candidate, *rest = key
        against = baseline or first_of.setdefault((case, *rest), candidate)
        if candidate != against and (baseline_rows := series.get((case, against, *rest))):
            yield Pair.of(_labels(key, table.params, against), rows, baseline_rows, side_by_side=True)


def _other_runs(table: SampleTable, run: str) -> Iterator[Pair]:
    earlier: dict[Key, Rows] = {}
    later: dict[Key, list[Rows]] = {}
    for (*key, its_run), rows in _series(table, table.params, schema.RUN).items():
        if its_run == run:
            earlier[tuple(key)] = rows
        else:
            later.setdefault(tuple(key), []).append(rows)
    return _earlier_selves(
        {key: reduce(add, runs) for key, runs in later.items()}, earlier, table.params, run
    )


def _earlier_selves(
    later: dict[Key, Rows], earlier: dict[Key, Rows], params: Sequence[str], label: str
) -> Iterator[Pair]:
    for key, rows in later.items():
        if key in earlier:
            yield Pair.of(_labels(key, params, label), rows, earlier[key], side_by_side=False)
