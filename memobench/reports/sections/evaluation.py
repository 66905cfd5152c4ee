"""The sections on an evaluation of whole memory systems: its controls, judge, spend and errata."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ... import schema
from ...analysis.evaluations import calls_made
from ...analysis.records import as_float, records, text_of, without_constant_params
from ...display import names, units, words
from ...display.escaping import shortened
from ...display.labels import candidate_label, counted
from .. import outputs
from ..data import ReportData
from ..outputs import Output, caption, heading

_INGEST_USAGE = (schema.LLM_CALLS, schema.INPUT_TOKENS, schema.OUTPUT_TOKENS)
_ROLES = ("reader", "judge")
_UNKNOWN = "unknown"


def controls(data: ReportData) -> Iterator[Output]:
    if not data.controls or data.quality is None:
        return
    yield heading("Controls")
    shared = "questions, reader and judge" if data.has(schema.CORRECT) else "questions and reader"
    yield caption(
        "The controls show how hard the questions are. "
        f"They get the same {shared if data.has_reader else 'questions'} as the candidates."
    )
    rows = records(without_constant_params(data.summary_of(schema.EVALUATE_QUESTION)))
    yield outputs.bullets(
        f"{candidate_label(row)} {names.score_result(data.quality, words.estimate_text(row, data.quality))}."
        + (f" This is {meaning}." if (meaning := names.CONTROL_MEANINGS.get(row[schema.CANDIDATE])) else "")
        for row in rows
        if row[schema.CANDIDATE] in data.controls and text_of(row, data.quality)
    )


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
        "What these results cost in all, whichever call paid for them."
        + " Answering is the system's and the reader's cost." * data.has_reader
        + " Judging is the evaluation's own, and counts against no candidate."
        * data.has(schema.JUDGE_COST_USD)
    )
    entered = sorted(data.values(schema.CANDIDATE), key=data.rank)
    made = calls_made(data.samples)
    ingests, asked = (
        made[made[schema.CASE].eq(case)] for case in (schema.EVALUATE_INGEST, schema.EVALUATE_QUESTION)
    )
    if data.has(schema.PARAM_BUDGET):
        yield caption("One retrieval serves every budget, and is counted here once for each.")
    totals = {
        "Ingest time": (ingests, schema.DURATION_MS),
        **{f"Ingest {units.metric_label(name)}": (ingests, name) for name in _INGEST_USAGE if data.has(name)},
        "Ingest cost": (ingests, schema.COST_USD),
        "Answering" if data.has_reader else "Retrieving": (asked, schema.COST_USD),
        "Judging": (asked, schema.JUDGE_COST_USD),
    }
    cells = {
        title: [_total(rows.loc[rows[schema.CANDIDATE].eq(name), measure], measure) for name in entered]
        for title, (rows, measure) in totals.items()
        if len(rows) and measure in rows
    }
    yield outputs.figures({"Candidate": entered}, cells)
    if paid := data.evaluation.get("spend_usd"):
        amounts = (
            f"{part} {_UNKNOWN if usd is None else units.format_value(schema.COST_USD, usd)}"
            for part, usd in paid.items()
            if part not in _ROLES or data.evaluation.get(part)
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
    scores = {
        title: {candidate_label(row): words.estimate_text(row, data.quality) for row in records(summary)}
        for title, summary in sides.items()
    }
    entered = [*scores["All questions"]]
    cells = {title: [found.get(name, units.MISSING) for name in entered] for title, found in scores.items()}
    yield outputs.figures({"Candidate": entered}, cells)


def without_doubted(data: ReportData) -> tuple[str, list[str]] | None:
    """Return whether the choice and the verdicts hold without the doubted questions, and what changes."""
    if (undoubted := data.undoubted) is None or data.quality is None or data.is_unfinished:
        return None
    changes = []
    if (chosen := undoubted.chosen) != data.chosen:
        changes.append(
            f"The choice is {', '.join(chosen) or 'none'}, not {', '.join(data.chosen) or 'none'}."
        )
    before, after = data.quality_verdicts, undoubted.quality_verdicts
    for (candidate, baseline, score), verdict in before.items():
        if (now := after.get((candidate, baseline, score), "no verdict")) != verdict:
            changes.append(
                f"{candidate} against {baseline}, in {names.score_name(score)}: {verdict} becomes {now}."
            )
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
    budgets = np.ravel(stamp.get("context_tokens") or []).tolist()
    facts = {
        "Data": ", ".join(filter(None, (source.get("name"), *sizes))),
        "Reader": (stamp.get("reader") or {}).get("name"),
        "Judge": (stamp.get("judge") or {}).get("name"),
        "Context budget": f"{' or '.join(f'{one:,}' for one in budgets)} tokens" if budgets else None,
        "Tokens counted by": stamp.get("count_tokens"),
        "Memories asked for": stamp.get("top_k"),
        "Prompts": ", ".join(
            f"{role} {digest[:12]}"
            for role, digest in (stamp.get("prompts") or {}).items()
            if stamp.get(role)
        ),
    }
    yield heading("Equal terms")
    yield outputs.facts((name, shortened(value, 200)) for name, value in facts.items() if value)


def _total(values: "pd.Series[float]", measure: str) -> str:
    """Return a sum, in which an unknown amount never counts as 0."""
    if values.empty:
        return units.MISSING
    if values.isna().all():
        return _UNKNOWN
    return ("at least " if values.hasnans else "") + units.format_value(measure, values.sum())
