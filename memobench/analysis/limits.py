"""A floor or a ceiling on a statistic. It means the same to `check` and to `choose`."""

import math
from collections.abc import Iterable
from typing import Final, NamedTuple

from .. import schema
from ..errors import MemobenchError
from .notes import Code, Note
from .records import estimate
from .series import Statistics, why_invalid

AT_MOST: Final = "at most"
AT_LEAST: Final = "at least"


class Limit(NamedTuple):
    """An inclusive limit on a column of the summary, or on the share of a behaviour's checks that pass."""

    metric: str
    rule: str
    value: float

    def column(self, one: Statistics) -> str:
        column = one.column(self.metric)
        is_whole = one.key.case == schema.EVALUATE_QUESTION and schema.WHOLE_COST_USD in one.row
        return schema.WHOLE_COST_USD if column == schema.COST_USD and is_whole else column

    def allows(self, value: float) -> bool:
        beyond = exceeds(value, self.value) if self.rule == AT_MOST else exceeds(self.value, value)
        return not (beyond or math.isnan(value))

    def apply(self, one: Statistics) -> "LimitResult":
        column = self.column(one)
        if problem := why_invalid(one, column):
            return LimitResult(self, column, problem=problem)
        value, low, high = estimate(one.row, column)
        if self.rule == AT_MOST and self.allows(value) and not self.allows(worst := one.worst_value(column)):
            return LimitResult(self, column, worst, problem=Note(Code.TIMED_OUT))
        return LimitResult(self, column, value, low, high)


class LimitResult(NamedTuple):
    limit: Limit
    column: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    problem: Note | None = None  # why the series' own figure does not count

    @property
    def met(self) -> bool:
        return self.limit.allows(self.value)

    @property
    def could_be_met(self) -> bool:
        """Tell whether more evidence could show the limit to be met."""
        is_lacking = self.problem is not None and self.problem.code == Code.NOT_OFFERED
        return self.met or self.in_doubt or (math.isnan(self.value) and not is_lacking)

    @property
    def in_doubt(self) -> bool:
        """Tell whether the interval lies on both sides of the limit."""
        return any(self.limit.allows(end) != self.met for end in (self.low, self.high) if not math.isnan(end))


def exceeds(value: float, limit: float) -> bool:
    """Tell whether `value` is past an inclusive limit by more than the rounding of floats."""
    return value > limit and not math.isclose(value, limit, rel_tol=1e-12)


def parse_limits(entries: Iterable[str]) -> dict[str, float] | None:
    """Return limits as they are typed, or None where there are none.

    >>> parse_limits(["ndcg@10 = 0.5"])
    {'ndcg@10': 0.5}
    """
    limits = {}
    for entry in entries:
        name, _, value = map(str.strip, entry.rpartition("="))
        try:
            limits[name] = float(value)
        except ValueError:
            name = ""
        if not name:
            raise MemobenchError(f'"{entry.strip()}" is not of the form NAME=NUMBER, as in p95_ms=10')
    return limits or None
