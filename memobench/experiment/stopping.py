"""Deciding, between batches of samples, whether `until="verdict"` needs another."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from .. import columns, metrics, schema
from ..analysis.comparison import compare
from ..cases.clock import real_time
from ..stats.significance import next_look


class StoppingRule:
    """The samples are examined after the first batches, and then each time that they have grown by half.

    A batch is a replicate, or in one process a set of rounds. `samples_so_far` adds the given columns.
    """

    def __init__(
        self,
        samples_so_far: Callable[[Mapping[str, Any]], pd.DataFrame],
        first: int,
        deadline: float,
        tolerance: float | None = None,
    ) -> None:
        self._samples_so_far, self._deadline, self._tolerance = samples_so_far, deadline, tolerance
        self._look = 1  # the one that comes next, or the one at which the run ended
        self._stopping = schema.BY_DURATION
        self.due_at = first
        self.warnings: list[str] = []

    def columns(self) -> dict[str, Any]:
        """Return what `compare` needs in order to give the verdict that this rule saw."""
        tolerance = {} if self._tolerance is None else {schema.TOLERANCE: float(self._tolerance)}
        return {schema.STOPPING: self._stopping, schema.LOOKS: self._look, **tolerance}

    def has_time(self) -> bool:
        return real_time.monotonic() < self._deadline

    def needs_more(self, batches: int) -> bool:
        while batches > self.due_at:  # a resumed run has spent these looks already
            self._advance()
        if batches == self.due_at:
            if self._is_settled() or not self.has_time():
                return False
            self._advance()
        # The first batches are always taken. Samples cut off between looks are judged as the next look.
        return self._look == 1 or self.has_time()

    def _advance(self) -> None:
        self._look += 1
        self.due_at = next_look(self.due_at)

    def _is_settled(self) -> bool:
        samples = self._samples_so_far(self.columns())
        is_timed = samples[schema.PHASE] == schema.MEASURE
        timed = samples if is_timed.all() else samples[is_timed]
        if not timed[schema.OK].all():
            keys = [schema.CASE, schema.CANDIDATE, *schema.param_columns(timed)]
            series = timed.groupby(keys, observed=True, dropna=False)
            self.warnings = [_never_worked(rows.iloc[0]) for _, rows in series if not rows[schema.OK].any()]
        if self.warnings:
            self._stopping = schema.BY_VERDICT
            return True
        # Scores are not waited for: the queries only repeat.
        verdicts = compare(timed, metric=metrics.TIME, tolerance=self._tolerance)[columns.VERDICT]
        if is_decided := bool((verdicts != columns.INCONCLUSIVE).all()):
            self._stopping = schema.BY_VERDICT
        return is_decided


def _never_worked(row: "pd.Series[Any]") -> str:
    return (
        f'case "{row[schema.CASE]}" stopped before a verdict, since candidate "{row[schema.CANDIDATE]}" '
        f"has never worked ({row[schema.ERROR_TYPE]}: {row[schema.ERROR_MESSAGE]}); fix that first"
    )
