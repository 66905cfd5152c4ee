"""Scores and usage by query, with the two things that they vary over: queries and builds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .. import schema
from ..metrics import Measure
from ..stats import location
from ..stats.bootstrap import Sample
from ..stats.estimate import Estimate, Floats, Labels
from ..stats.location import Variance
from .rows import Rows


@dataclass(frozen=True)
class QueryValues:
    """A value for each of some rows that name their query."""

    rows: Rows
    values: Floats

    @classmethod
    def of(cls, rows: Rows, values: Floats) -> "QueryValues":
        named = rows.codes(schema.ITEM) >= 0
        return cls(rows.only(named), values[named])

    @cached_property
    def _queries(self) -> tuple[Labels, "pd.Index[str]"]:
        """Return each row's query as a position among the queries' ids."""
        positions, codes = pd.factorize(self.rows.codes(schema.ITEM))
        items = self.rows.table.codes(schema.ITEM)[1]
        # Two spellings of one id can meet in a joined frame.
        merged, ids = pd.factorize(pd.Index([_id(items[code]) for code in codes.tolist()], dtype=object))
        return merged[positions], ids

    @property
    def ids(self) -> "pd.Index[str]":
        return self._queries[1]

    @cached_property
    def means(self) -> Floats:
        """Return each query's mean. Asking a query again tells nothing new about queries."""
        query = self._queries[0]
        return np.asarray(np.bincount(query, self.values) / np.bincount(query), dtype=float)

    def only(self, ids: "pd.Index[str]") -> "QueryValues":
        if len(ids) == len(self.ids):
            return self
        kept = self.ids.isin(ids)[self._queries[0]]
        return QueryValues(self.rows.only(kept), self.values[kept])

    @property
    def declares_clusters(self) -> bool:
        return schema.CLUSTER in self.rows.table.frame

    def clusters(self) -> Labels:
        """Return a label for each query's cluster. A query in none is a cluster of its own."""
        if not self.declares_clusters:  # older files name it in the id: <conversation>/<position>
            return pd.factorize(np.array([id.rpartition("/")[0] or id for id in self.ids], dtype=object))[0]
        declared = np.empty(len(self.ids), np.int64)
        declared[self._queries[0]] = self.rows.codes(schema.CLUSTER)
        return pd.factorize(np.where(declared >= 0, declared, -1 - np.arange(len(declared))))[0]

    @property
    def builds(self) -> int:
        return self.rows.count(schema.PROCESS)

    def between_builds(self) -> list[Variance]:
        """Return the variance that comes from each build being different, if there were several."""
        if self.builds < 2:
            return []
        offsets = Sample(self.values - self.means[self._queries[0]], self.rows.units(schema.PROCESS))
        return [location.variance_of_mean(_rounded(offsets.of_each_unit(None)))]


def _id(item: object) -> str:
    # A trip through CSV turns the id "7" into 7, or into 7.0 where other rows have none.
    return str(int(item)) if isinstance(item, float) and item.is_integer() else str(item)


def _rounded(differences: Floats) -> Floats:
    """Keep equal scores that were summed in another order from passing for a steady difference."""
    return differences.round(12)


def _between_queries(means: Floats, clusters: Labels) -> Variance:
    # One cluster leaves nothing to compare it with, so its queries are the units.
    return location.variance_of_mean(means, clusters if clusters.any() else None)


@dataclass(frozen=True)
class PairedQueries:
    """Two sides on the queries that both have."""

    own: QueryValues
    other: QueryValues
    unmatched: int

    @classmethod
    def of(cls, own: QueryValues, other: QueryValues) -> "PairedQueries | None":
        if not len(shared := own.ids.intersection(other.ids)):
            return None
        return cls(own.only(shared), other.only(shared), len(own.ids) + len(other.ids) - 2 * len(shared))

    @cached_property
    def other_means(self) -> Floats:
        return self.other.means[self.other.ids.get_indexer(self.own.ids)]

    @cached_property
    def clusters(self) -> Labels:
        if self.other.declares_clusters and not self.own.declares_clusters:
            return self.other.clusters()[self.other.ids.get_indexer(self.own.ids)]
        return self.own.clusters()

    @cached_property
    def variances(self) -> list[Variance]:
        """Return the parts of the difference's variance: the queries' first, then each side's builds'."""
        between_queries = _between_queries(_rounded(self.own.means - self.other_means), self.clusters)
        return [between_queries, *self.own.between_builds(), *self.other.between_builds()]

    def difference(self, alpha: float, *, cautious: bool = False) -> Estimate:
        """Return the mean difference. If `cautious`, it is no surer than if the queries were independent.

        A few clusters can agree exactly by chance, and a run that may stop early would stop on that.
        """
        differences = _rounded(self.own.means - self.other_means)
        found = location.combined(float(differences.mean()), self.variances, alpha)
        unclustered = location.mean(differences, alpha) if cautious else found
        return unclustered if unclustered.p_value > found.p_value else found


def query_mean(queries: QueryValues, alpha: float) -> Estimate:
    """Return the mean over queries, with an interval over queries and builds."""
    parts = [_between_queries(queries.means, queries.clusters()), *queries.between_builds()]
    return location.combined(float(queries.means.mean()), parts, alpha)


def all_or_nothing(measure: Measure, values: Floats) -> bool:
    """Tell whether a score is 0 or 1 on each query, so that any change in one is a whole one."""
    return measure.is_score and not measure.graded and bool(((values == 0) | (values == 1)).all())


def bounds_of(measure: Measure, values: Floats) -> tuple[float, float]:
    """Return a measure's range. That of an undeclared score is read off its values."""
    if len(values) and measure.is_score and measure.bounds[0] < 0 <= values.min():
        return (0.0, 1.0 if values.max() <= 1 else np.inf)
    declared = not len(values) or (measure.bounds[0] <= values.min() and values.max() <= measure.bounds[1])
    return measure.bounds if declared else (-np.inf, np.inf)


def row_mean(rows: Rows, column: str, measure: Measure, alpha: float) -> Estimate:
    """Return the mean of a column over rows that all have it, with an interval inside the measure's range."""
    values = rows.numbers(column)
    if not len(values):
        return Estimate()
    queries = QueryValues.of(rows, values)
    found = query_mean(queries, alpha) if len(queries.ids) else location.mean(values, alpha)
    value = float(values.mean())
    reach = found.high - found.value
    if reach == 0 and all_or_nothing(measure, values):
        # All right, or all wrong: Student's interval has no width, so take Clopper and Pearson's.
        reach = 1 - (alpha / 2) ** (1 / (len(queries.ids) or len(values)))
    return Estimate(value, value - reach, value + reach).within(*bounds_of(measure, values))
