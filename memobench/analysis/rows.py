"""Reading groups of a samples table as arrays. On millions of rows this is far cheaper than sub-frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import metrics, schema
from ..stats.bootstrap import Sample, first_of_each_stretch
from ..stats.estimate import Floats, Labels
from . import evaluations

# The levels of replication, highest first. Each lies inside the one before.
LEVELS: Final = (schema.RUN, schema.PROCESS, schema.BLOCK, schema.ITERATION)
Key = tuple[Any, ...]


class SampleTable:
    """A checked samples table, whose columns are each converted once."""

    def __init__(self, samples: object) -> None:
        self.frame = evaluations.completed(schema.conform(samples))
        self.stamps = schema.stamps(self.frame)
        self.frame.attrs = {}  # or pandas would copy the stamps with every column taken
        self.params = schema.param_columns(self.frame)
        self.measures = schema.measure_columns(self.frame)
        self._numbers: dict[str, Floats] = {}
        self._codes: dict[str, tuple[Labels, Sequence[Any]]] = {}

    def numbers(self, name: str) -> Floats:
        """Return a column as floats, with NaN where it, or a value, is missing."""
        if name not in self.frame:
            return np.broadcast_to(np.nan, len(self.frame))
        if name not in self._numbers:
            column = self.frame[name]
            if column.dtype != np.float64:
                column = pd.to_numeric(column, errors="coerce").astype("float64")
            self._numbers[name] = column.to_numpy()
        return self._numbers[name]

    def codes(self, name: str) -> tuple[Labels, Sequence[Any]]:
        """Return a column as numbers and the values that they stand for; -1 is a missing value."""
        if name not in self.frame:
            return np.broadcast_to(np.int8(-1), len(self.frame)), []
        if name not in self._codes:
            column = self.frame[name]
            if isinstance(column.array, pd.Categorical):
                self._codes[name] = column.array.codes, column.array.categories.tolist()
            elif column.dtype == bool:
                self._codes[name] = column.to_numpy().view(np.int8), (False, True)
            elif column.dtype in (np.int32, np.int64) and 0 <= column.min() <= (most := column.max()) < 2**20:
                self._codes[name] = column.to_numpy(), range(most + 1)
            else:
                codes, values = pd.factorize(column)
                self._codes[name] = codes, values.tolist()
        return self._codes[name]

    def split(self, names: Sequence[str]) -> dict[Key, Rows]:
        """Return the rows of each combination of values, in the order in which they first appear."""
        columns = [self.codes(name) for name in names]
        changes = np.zeros(len(self.frame), bool)
        changes[0] = True
        for codes, _ in columns:
            changes[1:] |= codes[1:] != codes[:-1]
        # Equal keys come in long stretches, so the stretches are grouped in place of the rows.
        starts = np.flatnonzero(changes)
        group = np.zeros(len(starts), np.int64)
        for codes, values in columns:
            group = pd.factorize(group * (len(values) + 1) + codes[starts])[0]
        sizes = np.diff(starts, append=len(changes))
        count = int(group.max()) + 1
        where: list[Any]
        if count == len(starts):
            firsts, where = (
                starts,
                [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)],
            )
        else:
            by_group = np.repeat(group.astype(np.min_scalar_type(count)), sizes).argsort(kind="stable")
            where = np.split(by_group, np.bincount(group, sizes).cumsum()[:-1].astype(int))
            firsts = np.array([rows[0] for rows in where])
        return {
            tuple(None if codes[first] < 0 else values[codes[first]] for codes, values in columns): Rows(
                self, rows
            )
            for first, rows in zip(firsts, where, strict=True)
        }


@dataclass(frozen=True)
class Rows:
    """Some rows of a table."""

    table: SampleTable
    where: slice | NDArray[np.intp]

    def __len__(self) -> int:
        return int(self.where.stop - self.where.start) if isinstance(self.where, slice) else len(self.where)

    def __add__(self, other: Rows) -> Rows:
        return Rows(self.table, np.r_[self.where, other.where])

    def only(self, wanted: NDArray[np.bool_]) -> Rows:
        if wanted.all():
            return self
        positions = np.flatnonzero(wanted)
        return Rows(
            self.table,
            positions + self.where.start if isinstance(self.where, slice) else self.where[positions],
        )

    def sorted_by(self, name: str) -> Rows:
        return Rows(self.table, np.r_[self.where].astype(np.intp)[self.numbers(name).argsort(kind="stable")])

    def downsampled(self, most: int) -> Rows:
        """Return at most so many of the rows, evenly spread."""
        step = -(-len(self) // most)
        where = self.where
        return Rows(
            self.table,
            np.arange(where.start, where.stop, step) if isinstance(where, slice) else where[::step],
        )

    def numbers(self, name: str) -> Floats:
        return self.table.numbers(name)[self.where]

    def codes(self, name: str) -> Labels:
        return self.table.codes(name)[0][self.where]

    def distinct(self, name: str) -> set[Any]:
        """Return the values of a column that occur, leaving out missing ones."""
        codes, values = self.codes(name), self.table.codes(name)[1]
        if not len(codes) or not len(values):
            return set()
        occurring = codes[:1] if codes.min() == codes.max() else pd.unique(codes)
        return {values[code] for code in occurring if code >= 0}

    def made(self) -> Rows:
        """Return the rows without those that an unfinished evaluation never ran."""
        return self.only(self.numbers(schema.PENDING) != 1) if schema.PENDING in self.table.frame else self

    def unreliable(self) -> set[str]:
        """Return the scores that are shown, but decide nothing."""
        return evaluations.unreliable_scores(self.distinct(schema.UNRELIABLE))

    def succeeded(self) -> NDArray[np.bool_]:
        return self.codes(schema.OK).view(bool)

    def having(self, measure: str) -> Rows:
        """Return the rows that count towards a measure: for a score all that have one, else the successes."""
        if metrics.is_score(measure):
            rows = self.in_headline()
            return rows.only(np.isfinite(rows.numbers(measure)))
        is_spent_anyway = measure == schema.WHOLE_COST_USD
        return self.only(np.isfinite(self.numbers(measure)) & (self.succeeded() | is_spent_anyway))

    def in_headline(self) -> Rows:
        """Return the rows that count towards the headline score; all of them, if none does."""
        if schema.HEADLINE not in self.table.frame:
            return self
        counted = self.numbers(schema.HEADLINE) != 0
        return self.only(counted) if counted.any() else self

    def cut_short(self) -> str | None:
        """Return the `stopping` of a run that did not finish, or None."""
        return min(self.distinct(schema.STOPPING).intersection(schema.CUT_SHORT), default=None)

    def fills_store(self) -> bool:
        has_dataset = bool(self.distinct(schema.DATASET))
        return any(metrics.fills_store(case, has_dataset=has_dataset) for case in self.distinct(schema.CASE))

    def is_evaluation(self) -> bool:
        return not self.distinct(schema.CASE).isdisjoint(evaluations.CASES)

    def pass_length(self) -> float:
        """Return the number of calls in one pass through the inputs: without items, those of one process."""
        return len(self.distinct(schema.ITEM)) or len(self) / max(self.count(schema.PROCESS), 1)

    def has(self, level: str) -> bool:
        return level == schema.ITERATION or bool(len(self) and self.codes(level).min() >= 0)

    def units(self, level: str) -> Labels | None:
        """Return a label for each row's run, process or block; None for calls, which are each their own."""
        if level == schema.ITERATION:
            return None
        names = LEVELS[: LEVELS.index(level) + 1]
        sizes = [len(self.table.codes(name)[1]) + 1 for name in names]
        labels: Any = np.zeros(len(self), np.int32 if np.prod(sizes, dtype=float) < 2**31 else np.int64)
        for name, size in zip(names, sizes, strict=True):
            labels *= size
            labels += self.codes(name)
        return np.asarray(labels)

    def process_of_each_block(self) -> Labels:
        """Return the label of each block's process, in the order of the blocks' labels."""
        blocks = self.units(schema.BLOCK)
        assert blocks is not None
        return distinct_labels(blocks) // (len(self.table.codes(schema.BLOCK)[1]) + 1)

    def sample(self, measure: str, level: str, scale: float = 1) -> Sample:
        values = self.numbers(measure)
        return Sample(values if scale == 1 else values * scale, self.units(level))

    def count(self, level: str) -> int:
        """Return the number of runs, processes, blocks or calls. A run is one process unless it says more."""
        if not len(self) or (level == schema.BLOCK and not self.has(level)):
            return 0
        labels = self.units(level)
        return len(self) if labels is None else len(distinct_labels(labels))


def distinct_labels(labels: Labels) -> Labels:
    return np.unique(labels[first_of_each_stretch(labels)]) if len(labels) else labels
