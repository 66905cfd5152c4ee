"""How a run is held to its baseline: which metrics, how closely, and in which direction."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, TypeAlias

from .. import metrics, schema
from ..analysis.series import column_of
from ..analysis.summary import Outliers
from ..errors import MemobenchError, suggest
from .thresholds import check_limit

Tolerance: TypeAlias = float | Mapping[str, float] | None

MAX_TOLERANCE: Final = 10
RECORD_ONE: Final = "record one with `memobench baseline update`"
USUAL_TIMES: Final = (metrics.TIME, "p95")
USUAL_RESOURCES: Final = (schema.CPU_MS, schema.PEAK_MB)


@dataclass(frozen=True, kw_only=True)
class GateRules:
    """`mb.check`'s settings, and the few in which a comparison with a git ref differs."""

    named: Sequence[str] = ()  # metrics that the user named, and that both sides must therefore have
    tolerance: Tolerance = None
    strict: bool = False
    outliers: Outliers | None = None
    lower_is_better: Sequence[str] = ()
    # With no metric named: these statistics of time, and these measures wherever they were taken.
    times: Sequence[str] = USUAL_TIMES
    measures: Sequence[str] = USUAL_RESOURCES
    ref: str | None = None  # this candidate is a git ref, which only the limit on failed calls holds for
    aliases: Mapping[str, str] = field(default_factory=dict)  # a case's name as the patterns know it
    remedy: str = RECORD_ONE  # for a series that the baseline lacks

    def __post_init__(self) -> None:
        if self.outliers not in (None, "keep", "drop"):
            raise MemobenchError(
                f'unknown outliers "{self.outliers}"; {suggest(self.outliers, ["keep", "drop"])}'
            )
        check_tolerance(self.tolerance)

    def describe(self, column: str) -> metrics.Measure:
        return metrics.describe(column, self.lower_is_better)

    def share(self, *names: str) -> float | None:
        """Return the tolerance that was given for a metric, under any of its names."""
        if not isinstance(self.tolerance, Mapping):
            return self.tolerance
        wanted = {column_of(name.casefold()) for name in names}
        return next(
            (one for name, one in self.tolerance.items() if column_of(name.casefold()) in wanted), None
        )


def check_tolerance(tolerance: Tolerance) -> None:
    for share in tolerance.values() if isinstance(tolerance, Mapping) else [tolerance]:
        if share is not None:
            check_limit("tolerance", share)
            if share > MAX_TOLERANCE:
                raise MemobenchError(
                    f"tolerance is a share of at most {MAX_TOLERANCE}, not {share}; write 15% as 0.15"
                )


def as_names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())
