"""Scores by query, and which queries are not independent of each other."""

import numpy as np
import pandas as pd

from .. import schema
from ..stats.estimate import Labels
from .rows import Rows

_FEWEST_CONVERSATIONS = 2


def by_query(rows: Rows, score: str) -> "pd.Series[float]":
    """Return each query's mean score, by its id. Asking a query again tells nothing new about queries."""
    codes, items = rows.codes(schema.ITEM), rows.table.codes(schema.ITEM)[1]
    known = codes >= 0
    asked = np.bincount(codes[known])
    sums = np.bincount(codes[known], rows.numbers(score)[known])
    present = np.flatnonzero(asked)
    return pd.Series(
        sums[present] / asked[present], index=[_id(items[code]) for code in present.tolist()], dtype=float
    )


def _id(item: object) -> str:
    # A trip through CSV turns the id "7" into 7, or into 7.0 where other rows have none.
    return str(int(item)) if isinstance(item, float) and item.is_integer() else str(item)


def conversations(items: "pd.Index[str]") -> Labels | None:
    """Return a label for each id of the form `<conversation>/<position>`, if there are several of them."""
    labels, names = pd.factorize(np.array([item.rpartition("/")[0] or item for item in items], dtype=object))
    return labels if _FEWEST_CONVERSATIONS <= len(names) < len(items) else None
