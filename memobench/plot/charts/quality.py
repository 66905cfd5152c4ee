"""Each score's mean, with its interval."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from ... import metrics, schema
from ...analysis.records import estimate, is_summary, records, scores_in
from ...display import names, units
from ...errors import MemobenchError, suggest
from .. import scales
from ..canvas import beside, chart
from ..colours import GRID
from ..series import in_rows, split, without_warmup

_SCORE = "score"
_KEY = "Bar: the mean score. Line: its 95% interval."


def quality(
    samples: pd.DataFrame, *, metric: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the mean of each score, or of those in `metric`, with its interval. Return the Axes.

    It takes a summary too.

    >>> quality(pd.DataFrame({"case": "search", "duration_ms": 1.0, "ndcg@10": [0.5, 0.7, 1.0]})).get_title()
    'search'
    """
    from ...display.api import summarize

    if is_summary(samples):
        return draw_quality(samples, chosen_scores(samples, metric), samples, ax)
    samples = schema.conform(samples)
    scores = chosen_scores(samples, metric)
    return draw_quality(summarize(samples), scores, samples, ax)


def chosen_scores(samples: pd.DataFrame, metric: str | Sequence[str] | None) -> list[str]:
    known = scores_in(samples)
    if not known:
        stub = schema.BACKEND in samples and samples[schema.BACKEND].eq(schema.STUB).any()
        remedy = "a stub's quality is never shown" if stub else "give the case a `score`, as mb.workloads do"
        raise MemobenchError(f"the samples have no scores; {remedy}")
    wanted = [metric] if isinstance(metric, str) else list(metric or known)
    for name in wanted:
        if name not in known:
            raise MemobenchError(f'the samples have no score "{name}"; {suggest(name, known)}')
    return wanted


def draw_quality(
    summary: pd.DataFrame, scores: Sequence[str], source: pd.DataFrame, ax: Axes | None = None
) -> Axes:
    """Draw a summary's scores, with the colours and the stamp of the samples that it came from."""
    summary = without_warmup(summary.dropna(subset=list(scores), how="all"))
    results = records(summary)
    panels = {
        title: [
            replace(series, keys={**series.keys, _SCORE: score}, label=_label(series.label, score, scores))
            for score in scores
            for series in members
            if not pd.isna(results[series.rows[0]][score])
        ]
        for title, members in in_rows(split(summary)).items()
    }
    xlabel = f"{names.score_label(scores[0]) if len(scores) == 1 else 'score'}{_direction(scores)}"
    with chart(source, ax, panels, xlabel=xlabel, key=_KEY, row_height=0.31) as canvas:
        for panel, members in canvas.panels:
            shown = []
            for row, series in enumerate(members):
                score = series.keys[_SCORE]
                mean, low, high = estimate(results[series.rows[0]], score)
                panel.barh(row, mean, 0.62, color=canvas.colour(series), alpha=0.45)
                panel.plot(
                    [low, mean, high],
                    [row] * 3,
                    "o-",
                    color=canvas.colour(series),
                    markevery=[1],
                    markersize=4.5,
                )
                beside(panel, row, units.format_estimate(score, mean, low, high))
                if row and members[row - 1].keys[_SCORE] != score:
                    panel.axhline(row - 0.5, color=GRID, linewidth=1)
                shown += [mean, low, high]
            tops = [metrics.describe(score).bounds[1] for score in scores]
            scale = scores[0] if all(units.is_percentage(score, 0) for score in scores) else _SCORE
            scales.fit(panel, "x", scale, [*shown, *tops], log=False, from_zero=True, room=0.01)
    return canvas.ax


def _direction(scores: Sequence[str]) -> str:
    """Say which way is better only where that is declared."""
    return "" if any(metrics.describe(name).assumed for name in scores) else " (higher is better)"


def _label(series: str, score: str, scores: Sequence[str]) -> str:
    return ", ".join(filter(None, (series, names.score_label(score) if len(scores) > 1 else "")))
