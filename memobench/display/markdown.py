"""The Markdown report, in the shape of MemoFS's benchmark kit, for a pull request or a CI step summary."""

import math
from typing import Any

import pandas as pd

from .. import columns, schema
from ..analysis.summary import summarize_quickly
from ..storage.header import period, title
from ..storage.plain import params_of
from . import escaping

_MISSING = "n/a"
_TIMES = {"Mean": columns.MEAN_MS, "P50": columns.P50_MS, "P95": columns.P95_MS, "P99": columns.P99_MS}
_PROVENANCE = {"Machine": schema.MACHINE, "Commit": schema.COMMIT, "Data set": schema.DATASET}


def to_markdown(samples: pd.DataFrame) -> str:
    """Return a heading, the run's times, and a table with a row for each case and candidate.

    >>> samples = pd.DataFrame({"suite": "notes", "case": "search", "duration_ms": [1.0, 2.0, 6.0]})
    >>> print(to_markdown(samples))
    # Benchmark: notes
    ...
    | Case | Iterations | Success | Error rate | Mean | P50 | P95 | P99 | Throughput/sec |
    |---|---:|---:|---:|---:|---:|---:|---:|---:|
    | search | 3 | 3 | 0.00% | 3.00ms | 2.00ms | 5.60ms | 5.92ms | ... |
    """
    samples = schema.conform(samples)
    stamps = schema.stamps(samples)
    started, completed, total_ms = period(samples, stamps)
    descriptions = {stamps.get(run, {}).get("description"): None for run in samples[schema.RUN].unique()}
    times = (
        f"- Started: {started or _MISSING}\n- Completed: {completed or _MISSING}\n"
        f"- Total duration: {_number(total_ms, 'ms')}"
    )
    paragraphs = [
        f"# Benchmark: {escaping.markdown(title(samples))}",
        *(escaping.markdown(text) for text in descriptions if text),
        times,
        _table(samples),
        _provenance(samples),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _table(samples: pd.DataFrame) -> str:
    summary = summarize_quickly(samples)
    labels = {"Case": summary[schema.CASE].tolist()}
    for name in (schema.CANDIDATE, schema.RUN, schema.PHASE):
        if name in summary and summary[name].nunique() > 1:
            labels[name.capitalize()] = summary[name].tolist()
    params = [params_of(row) for row in summary.to_dict("records")]
    if any(params):
        labels["Parameters"] = [", ".join(f"{key}={value}" for key, value in row.items()) for row in params]
    figures = {
        "Iterations": [f"{count:.0f}" for count in summary[columns.COUNT]],
        "Success": [f"{count:.0f}" for count in summary[columns.SUCCESSES]],
        "Error rate": [_number(100 * rate, "%", digits=1) for rate in summary[columns.ERROR_RATE]],
        **{head: [_number(value, "ms") for value in summary[name]] for head, name in _TIMES.items()},
        "Throughput/sec": [_number(value) for value in summary[columns.THROUGHPUT]],
    }
    for name in schema.measure_columns(samples):
        if name in summary and summary[name].notna().any():
            figures[escaping.markdown(name)] = [_number(value) for value in summary[name]]
    cells = [*([escaping.markdown(text) for text in column] for column in labels.values()), *figures.values()]
    head, *rows = (f"| {' | '.join(row)} |" for row in [(*labels, *figures), *zip(*cells, strict=True)])
    return "\n".join([head, "|" + "---|" * len(labels) + "---:|" * len(figures), *rows])


def _number(value: Any, unit: str = "", digits: int = 3) -> str:
    """Return the kit's two decimals, and more where they would show a fast call as 0.00."""
    if pd.isna(value) or math.isinf(value):
        return _MISSING
    decimals = max(2, digits - 1 - math.floor(math.log10(abs(value)))) if value else 2
    return f"{value:.{min(decimals, 9)}f}{unit}"


def _provenance(samples: pd.DataFrame) -> str:
    sentences = [
        f"{label}: {'; '.join(map(escaping.markdown, values))}."
        for label, name in _PROVENANCE.items()
        if name in samples and len(values := samples[name].dropna().unique())
    ]
    if schema.BACKEND in samples and samples[schema.BACKEND].eq(schema.STUB).any():
        sentences.append("A stub took part: its times are real, and it has no quality to show.")
    if schema.SHARED_CI in samples and samples[schema.SHARED_CI].eq(True).any():
        sentences.append("Timed on a shared CI runner, where times are noisy.")
    if schema.STOPPING in samples and samples[schema.STOPPING].isin(schema.CUT_SHORT).any():
        sentences.append("The run was interrupted, or has results still missing.")
    return " ".join(sentences)
