"""The lines under a conclusion: verdicts, and what weakens them, such as failures, leaks or stubs."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ... import columns, metrics, schema
from ...analysis.leaks import GROWTH_MB, LEAKING
from ...analysis.records import Row, as_float, case_label, records, text_of, without_constant_params
from ...columns import BETTER, INCONCLUSIVE, SAME, WORSE
from ...display import words
from ...display.labels import counted, listed
from ...display.units import format_share, format_value
from ..data import ReportData
from ..inputs import CHECK, STATUS
from ..outputs import SummaryLine

MOST_LINES = 12
FAILED_STATUSES = ("wrong", "crashed", "hung")
SHARED_CI = "This ran on a shared CI runner, so rely on the ratios: every absolute time is illustrative."
MODEL_LABELLED = (
    "The questions are model-labelled: a model wrote them and their answers, which may hold errors."
)


def row_label(row: Row) -> str:
    """Return whose row this is, as in "query (ef=16), faiss"."""
    names = (text_of(row, schema.CANDIDATE), text_of(row, schema.RUN))
    return ", ".join([case_label(row), *(one for one in names if one not in ("", schema.DEFAULT_CANDIDATE))])


def failed_calls(data: ReportData, besides: Sequence[str] = ()) -> Iterator[SummaryLine]:
    for row in records(without_constant_params(data.summary)):
        if as_float(row.get(columns.FAILURES)) > 0 and row[schema.CASE] not in besides:
            failed = int(row[columns.FAILURES])
            calls = int(row[columns.COUNT])
            share = "every call" if failed == calls else f"{failed:,} of {calls:,} calls"
            yield SummaryLine(f"{row_label(row)}: {share} failed", columns.WORSE)


def others(data: ReportData, *, after_choice: bool = False) -> Iterator[SummaryLine]:
    if (test := data.evaluation.get("judge_test")) and not test.get("passed") and not after_choice:
        right, wrong = (format_share(as_float(test.get(f"{kind}_accepted"))) for kind in ("right", "wrong"))
        yield SummaryLine(
            f"The judge failed its test, accepting {wrong} of the planted wrong answers and {right} of the "
            'right ones. Do not rely on "correct".',
            columns.WORSE,
        )
    if (checks := data.conformance) is not None:
        faults: dict[str, list[str]] = {}
        for row in records(checks[checks[STATUS].isin(FAILED_STATUSES)]):
            faults.setdefault(text_of(row, schema.CANDIDATE) or "The adapter", []).append(str(row[CHECK]))
        for name, failed in faults.items():
            yield SummaryLine(f"{name} fails conformance: {listed(failed, 3)}", columns.WORSE)
    if data.leaks is not None:
        for row in records(without_constant_params(data.leaks)):
            if text_of(row, LEAKING) and row[LEAKING]:
                growth = format_value(GROWTH_MB, row[GROWTH_MB])
                yield SummaryLine(f"{row_label(row)}: leaks {growth} a call", columns.WORSE)


def cautions(data: ReportData, *, after_choice: bool = False) -> Iterator[str]:
    if data.on_shared_ci:
        yield SHARED_CI
    stopping = [] if after_choice and not data.chosen else data.values(schema.STOPPING)  # the choice says why
    if schema.INTERRUPTED in stopping:
        yield "The run was interrupted, so it holds fewer calls than were asked for."
    if schema.UNFINISHED in stopping:
        yield "The run is unfinished, so some results are missing, and the figures may still change."
    if not data.has_samples:
        yield "These results hold only summaries, no samples, so there are no intervals and no verdicts."
    if schema.MODEL_LABELLED in data.values(schema.LABELS):
        yield MODEL_LABELLED
    if data.has_samples and data.has(schema.TRUNCATED) and (cut := int(data.samples[schema.TRUNCATED].sum())):
        yield f"The reader reached its length limit in {counted(cut, 'answer')}, scored as far as written."
    if schema.STUB in data.values(schema.BACKEND):
        stubs = data.candidates_where(schema.BACKEND, schema.STUB)
        names = [name for name in stubs if name != schema.DEFAULT_CANDIDATE]
        which = f"Measured on a stub: {listed(names)}." if names else "This was measured on a stub."
        yield f"{which} A stub's times say nothing of a real back end, and its quality is not shown."


def verdict_lines(comparison: pd.DataFrame) -> list[SummaryLine]:
    """Return a sentence for each pair. A fast wrong answer looks like a win, so those come first."""
    ranked = []
    for sentence, rows in words.findings(comparison):
        verdicts = {row[columns.VERDICT] for row in rows}
        tone = next(one for one in (WORSE, BETTER, INCONCLUSIVE, SAME) if one in verdicts)
        scores = {row[columns.VERDICT] for row in rows if metrics.is_score(row[columns.METRIC])}
        misleading = WORSE in scores and BETTER in verdicts
        rank = (not misleading, not {WORSE, BETTER} & verdicts, not scores)
        ranked.append((rank, SummaryLine(sentence, tone)))
    return [line for _, line in sorted(ranked, key=lambda entry: entry[0])]


def first_lines(lines: Sequence[SummaryLine]) -> list[SummaryLine]:
    lines = [*dict.fromkeys(lines)]
    if len(lines) <= MOST_LINES + 1:
        return lines
    return [*lines[:MOST_LINES], SummaryLine(f"{len(lines) - MOST_LINES:,} more are in the tables below.")]
