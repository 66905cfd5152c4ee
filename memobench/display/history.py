"""A history in words: each series over time, and where one began to change."""

import json

import numpy as np
import pandas as pd

from .. import columns, schema
from ..analysis.history import AFTER, BEFORE, CAPTURED_AT, KIND, STEP, changes, each_series, metric_column
from ..analysis.records import Row, case_label, records, text_of, without_constant_params
from ..stats.changepoints import MIN_RUNS
from ..storage.plain import plain
from . import escaping, tables, units

_BARS = "▁▂▃▄▅▆▇█"
_TREND_WIDTH = 30
_LEAST_SPAN = 0.2  # of the highest value, so that noise does not fill the bars' height


def render(history: pd.DataFrame, metric: str, output_format: str) -> str:
    column = metric_column(history, metric)
    if output_format == "json":
        found = records(changes(history, metric=metric))
        return json.dumps(plain({"metric": column, "changes": found, "history": records(history)}), indent=2)

    series = list(each_series(history, column))
    overview = pd.DataFrame([_overview(runs, column) for runs in series])
    if not _several_machines(history):
        overview = overview.drop(columns="Machine")
    if history[schema.CANDIDATE].eq(schema.DEFAULT_CANDIDATE).all():
        overview = overview.drop(columns="Candidate")

    lines = findings(history, metric)
    if history[schema.SHARED_CI].eq(True).any():
        lines.append("Some runs were timed on a shared CI runner, where times are noisy.")
    if output_format == "markdown":
        return "\n".join([tables.markdown_table(overview), "", *(f"- {escaping.markdown(x)}" for x in lines)])
    return "\n".join([tables.text_table(overview), "", *map(escaping.plain, lines)])


def findings(history: pd.DataFrame, metric: str) -> list[str]:
    """Return a sentence for each step or creep. A series that is too short to tell is never called steady."""
    column = metric_column(history, metric)
    found = records(without_constant_params(changes(history, metric=metric)))
    lines = [_finding(change, column, _several_machines(history)) for change in found]
    lengths = [*map(len, each_series(history, column))]
    short = sum(length < MIN_RUNS for length in lengths)
    if not found and short < len(lengths):
        where = f", in the series that have {MIN_RUNS} runs or more" if short else ""
        lines.append(f"No step or creep in {units.metric_label(column)}{where}.")
    if short:
        lines.append(
            f"There are too few runs to tell whether {short} of {len(lengths)} series changed: "
            f"finding a change takes {MIN_RUNS} runs."
        )
    return lines


def _several_machines(history: pd.DataFrame) -> bool:
    return schema.MACHINE in history and history[schema.MACHINE].nunique(dropna=False) > 1


def _overview(runs: pd.DataFrame, column: str) -> dict[str, object]:
    first, latest = records(runs.iloc[[0, -1]])
    label = units.metric_label(column)
    return {
        "Case": case_label(latest),
        "Candidate": latest[schema.CANDIDATE],
        "Machine": text_of(latest, schema.MACHINE) or "unknown",
        "Runs": len(runs),
        f"First {label}": units.format_value(column, first[column]),
        "Latest": units.format_value(column, latest[column]),
        "Trend": _trend(runs[column]),
    }


def _trend(values: "pd.Series[float]") -> str:
    stretches = np.array_split(values.to_numpy(), min(len(values), _TREND_WIDTH))
    levels = np.array([np.median(stretch) for stretch in stretches])
    span = max(np.ptp(levels), _LEAST_SPAN * np.abs(levels).max()) or 1
    return "".join(_BARS[round((level - levels.min()) / span * (len(_BARS) - 1))] for level in levels)


def _finding(change: Row, column: str, several_machines: bool) -> str:
    series = case_label(change)
    if text_of(change, schema.CANDIDATE) not in ("", schema.DEFAULT_CANDIDATE):
        series += f" [{change[schema.CANDIDATE]}]"
    if several_machines:
        series += f" on {text_of(change, schema.MACHINE) or 'an unknown machine'}"
    before, after = (units.format_value(column, change[name]) for name in (BEFORE, AFTER))
    share: str = "" if pd.isna(change[columns.RATIO]) else f" ({change[columns.RATIO] - 1:+.0%})"
    digest, dash, dirty = text_of(change, schema.COMMIT).partition("-")
    day: str = (
        "an unknown day" if pd.isna(change[CAPTURED_AT]) else f"{change[CAPTURED_AT]:%Y-%m-%d %H:%M} UTC"
    )
    place = f"commit {digest[:12]}{dash}{dirty} ({day})" if digest else day
    verb, when = ("stepped", "at") if change[KIND] == STEP else ("crept", "beginning near")
    return f"{series}: {units.metric_label(column)} {verb} from {before} to {after}{share} {when} {place}."
