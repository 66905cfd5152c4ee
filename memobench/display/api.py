"""The public functions that return a table: the analysis with its notes in words, and `mb.table`."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, Protocol, runtime_checkable

import pandas as pd

from .. import schema
from ..analysis.baselines import load_baseline as _load_baseline
from ..analysis.comparison import compare as _compare
from ..analysis.frontier import frontier as _frontier
from ..analysis.leaks import leaks as _leaks
from ..analysis.scaling import scaling as _scaling
from ..analysis.summary import summarize as _summarize
from ..errors import MemobenchError
from .notes import with_words

if TYPE_CHECKING:
    from .styled import Table

_Arguments = ParamSpec("_Arguments")


def _worded(analyse: Callable[_Arguments, pd.DataFrame]) -> Callable[_Arguments, pd.DataFrame]:
    @functools.wraps(analyse, assigned=("__name__", "__qualname__", "__doc__"))
    def worded(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> pd.DataFrame:
        return with_words(analyse(*args, **kwargs))

    return worded


summarize = _worded(_summarize)
compare = _worded(_compare)
frontier = _worded(_frontier)
leaks = _worded(_leaks)
scaling = _worded(_scaling)
load_baseline = _worded(_load_baseline)


@runtime_checkable
class GateResult(Protocol):
    @property
    def failures(self) -> pd.DataFrame: ...


def table(frame: pd.DataFrame | GateResult) -> "Table":
    """Return a summary, a comparison or a gate's result styled for reading. Samples are summarized first.

    The table shows itself in a notebook, prints as text, and has `to_html()` and `to_markdown()`.

    >>> table(pd.DataFrame({"case": ["get"], "count": [200], "median_ms": [0.10432]}))
    Case  Calls  Median
    ----  -----  ------
    get     200  104 µs
    """
    from .styled import Table  # here, since a verdict should not wait for tabulate to load

    if isinstance(frame, pd.DataFrame):
        if schema.DURATION_MS in frame and not frame.empty:
            frame = summarize(frame)
        return Table(frame)
    if isinstance(frame, GateResult):
        return Table(frame.failures, "Every gate passed.")
    raise MemobenchError(
        f"expected a frame or a gate's result, got {type(frame).__name__}; "
        "pass what mb.summarize, mb.compare or mb.check returns"
    )
