"""What a template calls. Users keep their copies of our templates, so all of this is a promise."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Final

import pandas as pd
from IPython import get_ipython
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import schema
from ..display.api import table as styled
from ..errors import MemobenchError, MemobenchWarning, suggest
from ..gates.baselines import BaselineLike, conform
from ..gates.rules import Tolerance, check_tolerance
from ..gates.thresholds import ThresholdsLike, by_pattern
from ..metrics import parse_lower_is_better
from ..plot.figures import offscreen
from . import inputs, outputs
from .data import ReportData
from .inputs import ConformanceLike, FrameLike
from .notebook import MARK
from .outputs import Output
from .parameters import check_injected
from .sections import (
    behaviours,
    candidates,
    causes,
    evaluation,
    judgements,
    measurements,
    provenance,
    summary,
)

SECTIONS: Final[dict[str, Callable[[ReportData], Iterable[Output]]]] = {
    "verdict": summary.verdict,
    "gate": summary.gate,
    "overview": summary.overview,
    "behaviours": behaviours.behaviours,
    "candidates": candidates.candidates,
    "categories": candidates.categories,
    "controls": evaluation.controls,
    "judge": evaluation.judge,
    "spend": evaluation.spend,
    "causes": causes.causes,
    "errata": evaluation.errata,
    "terms": evaluation.terms,
    "differences": judgements.differences,
    "regressions": judgements.regressions,
    "budgets": judgements.budgets,
    "history": judgements.history,
    "conformance": judgements.conformance,
    "speed": measurements.speed,
    "tail": measurements.tail,
    "timeline": measurements.timeline,
    "quality": measurements.quality,
    "frontier": measurements.frontier,
    "load": measurements.load,
    "resources": measurements.resources,
    "errors": measurements.errors,
    "settings": provenance.settings,
    "provenance": provenance.provenance,
}

# On the page, every other section is folded under its heading.
OPEN: Final = ("verdict", "gate", "overview", "behaviours", "causes")


class Report:
    """The report that a template writes: `samples`, and three ways to add to the page under a cell.

    The arguments are those of `mb.report`, and its templates' parameters.

    >>> report = Report(pd.DataFrame({"case": "search", "duration_ms": [1.0, 2.0, 3.0]}))
    >>> report.section("overview")
    Benchmark
    1 case · 3 calls
    search: median 2.00 ms, p95 2.90 ms, p99 2.98 ms
    """

    def __init__(
        self,
        samples: FrameLike,
        *,
        title: str | None = None,
        baseline: BaselineLike | None = None,
        metric: str | Sequence[str] | None = None,
        tolerance: Tolerance = None,
        strict: bool = False,
        thresholds: ThresholdsLike | None = None,
        history: FrameLike | None = None,
        conformance: ConformanceLike | None = None,
        quality: str | None = None,
        lower_is_better: str | Sequence[str] | None = None,
        at_least: Mapping[str, float] | None = None,
        at_most: Mapping[str, float] | None = None,
        explained: FrameLike | None = None,
        texts: bool = False,
    ) -> None:
        if (shell := get_ipython()) is not None:
            check_injected(shell.user_ns.get("In", ()))
        check_tolerance(tolerance)
        for name, flag in (("strict", strict), ("texts", texts)):
            if not isinstance(flag, bool):
                raise MemobenchError(f"{name} must be True or False, not {flag!r}")
        with _warnings_kept() as self._warnings:
            self.samples = conform(inputs.read_samples(samples))
            self._data = ReportData(
                samples=self.samples if texts else inputs.without_quotations(self.samples),
                title="" if title is None else str(title),
                baseline=None if baseline is None else inputs.read_baseline(baseline, self.samples),
                metric=_names("metric", metric),
                tolerance=tolerance,
                strict=strict,
                thresholds=by_pattern(thresholds),
                history=None if history is None else inputs.read_history(history),
                conformance=None if conformance is None else inputs.read_conformance(conformance),
                choose_by=quality,
                lower_is_better=parse_lower_is_better(
                    _names("lower_is_better", lower_is_better), schema.measure_columns(self.samples)
                ),
                at_least=inputs.read_limits("at_least", at_least),
                at_most=inputs.read_limits("at_most", at_most),
                explained=inputs.read_explained(explained, samples, texts=texts),
                texts=texts,
            )

    def section(self, name: str) -> None:
        """Show a ready-made section under its heading. One with nothing to say shows nothing."""
        if name not in SECTIONS:
            raise MemobenchError(f'unknown section "{name}"; {suggest(name, SECTIONS)}')
        with offscreen(), _warnings_kept() as raised:
            made = list(SECTIONS[name](self._data))
        notes = dict.fromkeys([*self._warnings, *raised])
        self._warnings.clear()
        if name not in OPEN:
            made = [
                replace(one, metadata={MARK: {**one.metadata.get(MARK, {}), "folded": name}}) for one in made
            ]
        _show(*made, *(outputs.paragraph(note, "caution") for note in notes))

    def chart(self, ax: Axes | Figure, name: str) -> None:
        """Show any matplotlib chart, which `mb.report` also saves as an SVG file called after `name`."""
        output = outputs.chart(ax, str(name))
        if ax.figure.canvas.manager is not None:
            import matplotlib.pyplot as plt

            plt.close(ax.figure.figure)  # or the notebook would show it once more
        _show(output)

    def table(self, frame: pd.DataFrame) -> None:
        """Show any frame as `mb.table` does, and as a Markdown table in `report.md`."""
        # `mb.table` takes whatever has durations for samples, a user's own aggregate of them too.
        is_own = isinstance(frame, pd.DataFrame) and schema.CASE not in frame
        _show(outputs.table(frame if is_own else styled(frame).frame))


def _names(parameter: str, given: object) -> list[str] | None:
    names = given.split(",") if isinstance(given, str) else given or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise MemobenchError(f"{parameter} must be a name, or a list of names, not {given!r}")
    # papermill's command line passes a list as its text.
    return [bare for name in names if (bare := name.strip("[]'\" "))] or None


@contextmanager
def _warnings_kept() -> Iterator[list[str]]:
    """Collect our warnings for the page, where the notebook would print them under a path of this machine."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MemobenchWarning)
        yield messages
    for one in caught:
        if issubclass(one.category, MemobenchWarning):
            messages.append(str(one.message))
        else:
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)


def _show(*made: Output) -> None:
    for output in made:
        if get_ipython() is None:
            print(output.data["text/plain"])
        else:
            display(output.data, metadata=output.metadata, raw=True)
