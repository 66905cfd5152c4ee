"""Which candidates of an evaluation are surely worse than another, at a look before its end."""

from collections.abc import Collection
from itertools import permutations

import pandas as pd

from ... import metrics, schema
from ...stats.significance import share_of_early_look
from ..comparison import ALPHA
from ..queries import PairedQueries, QueryValues
from ..rows import Rows, SampleTable
from .options import is_reference, shared_quality
from .ranking import DECIDING_SHARE


def contention(samples: pd.DataFrame, running: Collection[str], look: int) -> dict[str, bool]:
    """Tell of each running rival whether it could yet be chosen. Return nothing if no score can settle that.

    The test is never laxer than that of `mb.choose`, which therefore confirms it. With several budgets, a
    candidate stays while any of its budgets does.
    """
    if (asked := samples[samples[schema.CASE].eq(schema.EVALUATE_QUESTION)]).empty:
        return {}
    table = SampleTable(asked)
    split = table.split([schema.CANDIDATE, schema.PARAM_BUDGET])
    options = {key: rows for key, rows in split.items() if not is_reference(rows)}
    score = shared_quality([*options.values()], [*filter(metrics.is_score, table.measures)])
    if score in (None, schema.ANSWER_RECALL) or any(score in rows.unreliable() for rows in options.values()):
        return {}
    pairs = max(len(options) * (len(options) - 1) / 2, 1)
    alpha = ALPHA * DECIDING_SHARE * share_of_early_look(look) / pairs
    scores = {key: _values(rows, score) for key, rows in options.items() if key[0] in running}
    beaten = {
        one
        for one, other in permutations(scores, 2)
        if one[0] != other[0] and _is_worse(scores[one], scores[other], alpha)
    }
    left = {key[0] for key in scores if key not in beaten}
    return {name: name in left for name, _ in scores}


def _values(rows: Rows, score: str) -> QueryValues:
    scored = rows.having(score)
    return QueryValues.of(scored, scored.numbers(score))


def _is_worse(one: QueryValues, other: QueryValues, alpha: float) -> bool:
    if not (queries := PairedQueries.of(one, other)):
        return False
    rival = queries.other_means.mean()
    is_behind = rival - queries.own.means.mean() > metrics.PAIRED_TOLERANCE * abs(rival)
    return bool(is_behind and queries.difference(alpha, cautious=True).p_value < alpha)
