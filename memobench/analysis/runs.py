"""Which runs may be put together: those of one version of a candidate, and those on the same terms."""

from functools import reduce
from operator import add
from typing import Any, Final

import numpy as np
import pandas as pd

from .. import metrics, schema
from .evaluations import stated
from .queries import PairedQueries, QueryValues
from .rows import Rows, SampleTable

# What an evaluation's stamp says of its terms. It serves where the samples have no `terms` to compare.
_TERMS: Final = ("data", "context_tokens", "reader", "judge", "prompts")
_NOT_BY_CHANCE: Final = 0.001


def oldest_first(table: SampleTable) -> list[str]:
    """Return the runs in order of time or, unless all say when they began, in order of appearance."""
    runs = table.split([schema.RUN])
    names = [key[0] for key in runs]
    if len(runs) == 1 or schema.STARTED_AT not in table.frame:
        return names
    firsts = [table.frame[schema.STARTED_AT].iloc[rows.where].iloc[0] for rows in runs.values()]
    began = pd.to_datetime(pd.Series(firsts), utc=True, errors="coerce", format="ISO8601")
    return names if began.hasnans else [names[position] for position in began.argsort(kind="stable")]


def latest_version(rows: Rows, *, any_commit: bool = False) -> Rows:
    """Return one series' latest run, with those of its earlier runs that measured the same thing.

    `any_commit` is for a side of an earlier against a later, which the user put together as replicates.
    """
    if len(runs := rows.distinct(schema.RUN)) < 2:
        return rows
    codes, names = rows.codes(schema.RUN), list(rows.table.codes(schema.RUN)[1])
    *earlier, last = (rows.only(codes == names.index(run)) for run in oldest_first(rows.table) if run in runs)
    alike = [one for one in earlier if _is_same_version(one, last, any_commit)]
    return rows if len(alike) == len(earlier) else reduce(add, [*alike, last])


def other_terms(*sides: Rows) -> list[str]:
    """Return the terms in which the evaluations behind some rows differ: nothing, if they can be compared."""
    hashes = [side.distinct(schema.TERMS) for side in sides]
    if all(hashes) and len(set().union(*hashes)) == 1:
        return []
    evaluations = [
        evaluation
        for side in sides
        for run in side.distinct(schema.RUN)
        if (evaluation := stated(side.table.stamps.get(run, {})))
    ]
    differing = [
        name for name in _TERMS if any(_term(one, name) != _term(evaluations[0], name) for one in evaluations)
    ]
    return differing or ([schema.TERMS] if len(set().union(*hashes)) > 1 else [])


def _term(evaluation: Any, name: str) -> Any:
    value = evaluation.get(name) or None
    return value.get("sha256") if name == "data" and value else value


def _is_same_version(one: Rows, other: Rows, any_commit: bool) -> bool:
    if other_terms(one, other):
        return False
    identities = one.distinct(schema.IDENTITY), other.distinct(schema.IDENTITY)
    if all(identities):
        return identities[0] == identities[1]
    known = [(_settings(one), _settings(other))]
    known += (
        [] if any_commit else [(sorted(one.distinct(schema.COMMIT)), sorted(other.distinct(schema.COMMIT)))]
    )
    return not any(ours and theirs and ours != theirs for ours, theirs in known) and _score_alike(one, other)


def _settings(rows: Rows) -> list[Any]:
    (run,), cases, candidates = (rows.distinct(name) for name in (schema.RUN, schema.CASE, schema.CANDIDATE))
    return [
        case.get("settings")
        for case in rows.table.stamps.get(run, {}).get("cases", ())
        if case.get("name") in cases and case.get(schema.CANDIDATE) in candidates
    ][:1]


def _score_alike(one: Rows, other: Rows) -> bool:
    """Tell whether two runs' answers could come from one version. An edit leaves no other trace."""
    shared = (name for name in one.table.measures if all(len(side.having(name)) for side in (one, other)))
    if (score := metrics.default_quality(shared)) is None:
        return True
    sides = (side.having(score) for side in (one, other))
    if not (queries := PairedQueries.of(*(QueryValues.of(side, side.numbers(score)) for side in sides))):
        return True
    change = queries.difference(_NOT_BY_CHANCE)
    is_large = abs(change.value) > metrics.SEPARATE_TOLERANCE * np.abs(queries.other_means).mean()
    return not (is_large and change.p_value < _NOT_BY_CHANCE)
