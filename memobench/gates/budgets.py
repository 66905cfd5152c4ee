"""The p95 budgets of the hot paths. This is their one source; a test holds docs/ci.md to it."""

import sys
from collections.abc import Iterable, Mapping
from typing import Final

from .thresholds import Thresholds

TOLERANCE: Final = 1.10  # an operation passes while its p95 is at most this many times its budget
MACOS_FACTOR: Final = 3

UNSCALED_MS: Final[Mapping[str, float]] = {
    "store_no_embedding": 20,
    "search_fts": 100,
    "recall_hot": 50,
    "kg_query_depth1": 100,
    "kg_query_depth3": 100,
    "kg_query_depth5": 250,
    "kg_timeline": 100,
    "store_with_embedding": 200,
    "recall_cold_hybrid": 200,
}
# By the number of rows. An operation that is not listed keeps its unscaled budget.
SCALED_MS: Final[Mapping[int, Mapping[str, float]]] = {
    10_000: {"store_no_embedding": 120, "search_fts": 60, "recall_hot": 80},
}


def budgets(scale: int | None = None, *, platform: str | None = None) -> dict[str, float]:
    """Return each operation's p95 budget in ms, at `scale` rows, on this or another `sys.platform`.

    >>> budgets(platform="linux")["recall_hot"], budgets(10_000, platform="darwin")["recall_hot"]
    (50.0, 240.0)
    """
    table = dict(UNSCALED_MS)
    if scale:
        table |= SCALED_MS[min((rows for rows in SCALED_MS if rows >= scale), default=max(SCALED_MS))]
    factor = MACOS_FACTOR if (platform or sys.platform) == "darwin" else 1
    return {operation: float(ms * factor) for operation, ms in table.items()}


def budget_thresholds(cases: Iterable[str], *, scale: int | None = None) -> dict[str, Thresholds]:
    """Return the thresholds for `mb.check` that hold the hot paths among `cases` to their budgets.

    >>> list(budget_thresholds(["notes/search_fts", "notes/export"]))
    ['notes/search_fts']
    """
    table = budgets(scale)
    return {
        case: Thresholds(max_p95_ms=round(table[operation] * TOLERANCE, 9))
        for case in dict.fromkeys(cases)
        if (operation := case.rpartition("/")[2]) in table
    }
