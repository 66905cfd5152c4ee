"""The sections on an evaluation of whole memory systems: its controls, judge, spend and errata."""

from collections.abc import Iterator

import pandas as pd

from ... import schema
from ...analysis.choice.options import CHOOSABLE_CONTROL
from ...analysis.records import as_float, records
from ...display import units, words
from ...display.api import compare
from ...display.escaping import shortened
from ...display.labels import counted
from ...errors import MemobenchError
from .. import outputs
from ..data import ReportData
from ..outputs import Output, caption, heading

_CONTROLS = {
    "no memory": "The reader has no context, and can only guess.",
    CHOOSABLE_CONTROL: "A plain keyword search over the turns, which a memory system should beat.",
    "gold evidence": "The reader has the turns that hold the answer, as after perfect retrieval.",
    "full context": "The reader has the whole conversation, with no budget.",
}
_INGEST_USAGE = (schema.LLM_CALLS, schema.INPUT_TOKENS, schema.OUTPUT_TOKENS)
_UNKNOWN = "unknown"


def controls(data: ReportData) -> Iterator[Output]:
    if not data.controls or data.quality is None:
        return
    yield heading("Controls")
    yield caption("The controls get the same questions, and the same reader and judge, as the candidates.")
    scores = {row[schema.CANDIDATE]: row for row in records(data.summary_of(schema.EVALUATE_QUESTION))}
    yield outputs.bullets(
        f"{name}: {data.quality} {words.estimate_text(scores.get(name, {}), data.quality)}."
        + f" {_CONTROLS.get(name, '')}".rstrip()
        for name in data.controls
    )
    floor = next((name for name in (CHOOSABLE_CONTROL, "no memory") if name in data.controls), None)
    rivals = data.questions[~data.questions[schema.CANDIDATE].isin(set(data.controls) - {floor})]
    if floor and (compared := _verdicts(rivals, floor, data.quality)) is not None:
        yield heading(f"Against {floor}", 3)
        yield outputs.table(compared)


def judge(data: ReportData) -> Iterator[Output]:
    if not data.is_evaluation or not data.has(schema.CORRECT):
        return
    yield heading("The judge")
    if not (test := data.evaluation.get("judge_test")):
        yield outputs.paragraph(
            "The samples hold no test of the judge, so nothing here says how far its labels can be trusted. "
            "mb.testing.check_judge tests one."
        )
        return
    outcome = "passed" if test.get("passed") else "failed"
    yield outputs.paragraph(f"The judge {outcome} its test on planted answers, whose right label is known.")
    rates = [as_float(test.get(f"{kind}_accepted")) for kind in ("right", "wrong")]
    yield outputs.figures(
        {"Planted answers": ["right", "wrong"]},
        {
            "Judged": [f"{test.get(kind, 0):,}" for kind in ("right", "wrong")],
            "Accepted": [*map(units.format_share, rates)],
            "Should be": ["90% or more", "10% or less"],
        },
    )
    if failed := test.get("failed"):
        yield caption(f"The judge gave no label to {counted(failed, 'planted answer')}.")


def spend(data: ReportData) -> Iterator[Output]:
    if not data.is_evaluation or not any(
        map(data.has, (schema.COST_USD, schema.JUDGE_COST_USD, schema.CONTEXT_TOKENS))
    ):
        return
    yield heading("Spend")
    yield caption(
        "What these results cost in all, whichever call paid for them. Answering is the system's and the "
        "reader's cost. Judging is the evaluation's own, and counts against no candidate."
    )
    names = data.values(schema.CANDIDATE)
    ingests = data.samples[data.samples[schema.CASE].eq(schema.EVALUATE_INGEST)]
    totals = {
        "Ingest time": (ingests, schema.DURATION_MS),
        **{f"Ingest {units.metric_label(name)}": (ingests, name) for name in _INGEST_USAGE if data.has(name)},
        "Ingest cost": (ingests, schema.COST_USD),
        "Answering": (data.questions, schema.COST_USD),
        "Judging": (data.questions, schema.JUDGE_COST_USD),
    }
    cells = {
        title: [_total(rows.loc[rows[schema.CANDIDATE].eq(name), measure], measure) for name in names]
        for title, (rows, measure) in totals.items()
        if len(rows) and measure in rows
    }
    yield outputs.figures({"Candidate": names}, cells)
    if paid := data.evaluation.get("spend_usd"):
        amounts = (
            f"{part} {_UNKNOWN if usd is None else units.format_value(schema.COST_USD, usd)}"
            for part, usd in paid.items()
        )
        reused = ", ".join(
            f"{stage} {count:,}" for stage, count in data.evaluation.get("reused", {}).items() if count
        )
        yield caption(
            f"The last call paid: {', '.join(amounts)}."
            + (f" Results that it reused: {reused}." if reused else "")
        )
    if unmetered := data.evaluation.get("unmetered"):
        yield caption(
            f"With no usage(), whatever these spend themselves is not counted: {', '.join(unmetered)}."
        )


def errata(data: ReportData) -> Iterator[Output]:
    if (found := without_doubted(data)) is None:
        return
    sentence, changes = found
    yield heading("Doubted questions")
    yield outputs.paragraph(sentence)
    if changes:
        yield outputs.bullets(changes)
    undoubted = data.undoubted
    assert undoubted is not None
    assert data.quality is not None
    sides = {
        "All questions": data.summary_of(schema.EVALUATE_QUESTION),
        "Without the doubted": undoubted.summary_of(schema.EVALUATE_QUESTION),
    }
    names = data.values(schema.CANDIDATE)
    cells = {}
    for title, summary in sides.items():
        rows = {row[schema.CANDIDATE]: row for row in records(summary)}
        cells[f"{title}: {data.quality}"] = [
            words.estimate_text(rows.get(name, {}), data.quality) for name in names
        ]
    yield outputs.figures({"Candidate": names}, cells)


def without_doubted(data: ReportData) -> tuple[str, list[str]] | None:
    """Return whether the choice and the verdicts hold without the doubted questions, and what changes."""
    if (undoubted := data.undoubted) is None or data.quality is None:
        return None
    changes = []
    if (chosen := undoubted.chosen) != data.chosen:
        changes.append(
            f"The choice is {', '.join(chosen) or 'none'}, not {', '.join(data.chosen) or 'none'}."
        )
    before, after = data.quality_verdicts, undoubted.quality_verdicts
    for (candidate, baseline, score), verdict in before.items():
        if (now := after.get((candidate, baseline, score), "no verdict")) != verdict:
            changes.append(f"{candidate} against {baseline}, in {score}: {verdict} becomes {now}.")
    doubted = data.questions.loc[data.questions[schema.DOUBTED].eq(True), schema.ITEM].nunique()
    outcome = "these results change" if changes else "the choice and every verdict on quality hold"
    if not changes and not before:
        outcome = "there is still no verdict on quality"
    return (
        f"Without the {counted(doubted, 'question')} whose gold answer the errata doubt, {outcome}.",
        changes,
    )


def terms(data: ReportData) -> Iterator[Output]:
    """Yield what every candidate had in common."""
    if not (stamp := data.evaluation):
        return
    source = stamp.get("data") or {}
    sizes = [
        counted(source[f"{noun}s"], noun) for noun in ("conversation", "question") if f"{noun}s" in source
    ]
    facts = {
        "Data": ", ".join(filter(None, (source.get("name"), *sizes))),
        "Reader": (stamp.get("reader") or {}).get("name"),
        "Judge": (stamp.get("judge") or {}).get("name"),
        "Context budget": f"{stamp['context_tokens']:,} tokens" if stamp.get("context_tokens") else None,
        "Tokens counted by": stamp.get("count_tokens"),
        "Memories asked for": stamp.get("top_k"),
        "Prompts": ", ".join(f"{role} {digest[:12]}" for role, digest in stamp.get("prompts", {}).items()),
    }
    yield heading("Equal terms")
    yield outputs.facts((name, shortened(value, 200)) for name, value in facts.items() if value)


def _verdicts(questions: pd.DataFrame, baseline: str, score: str) -> pd.DataFrame | None:
    try:
        return compare(questions, baseline, metric=score)
    except MemobenchError:  # no other candidate has been scored
        return None


def _total(values: "pd.Series[float]", measure: str) -> str:
    """Return a sum, in which an unknown amount never counts as 0."""
    if values.isna().all():
        return _UNKNOWN
    return ("at least " if values.hasnans else "") + units.format_value(measure, values.sum())
