"""What a run did, reused, spent and left undone: for its stamp, and as warnings."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .. import schema
from ..candidates.identity import name_of
from ..models.budget import Budget
from .journal import ANSWER, INGEST, JUDGE, RETRIEVE, STAGES
from .plan import EvaluationPlan

_NOUNS = {INGEST: "ingest", RETRIEVE: "retrieval", ANSWER: "answer", JUDGE: "judgement"}


@dataclass
class EvaluationOutcome:
    plan: EvaluationPlan
    budget: Budget
    made: Counter[str] = field(default_factory=Counter)  # by stage
    reused: Counter[str] = field(default_factory=Counter)
    reused_from: dict[str, None] = field(default_factory=dict)  # the names, in order
    missing: int = 0  # questions, and the judge's planted ones, that still lack a step
    # Why, by the candidate's name.
    left_out: dict[str, str] = field(default_factory=dict)
    given_up: dict[str, str] = field(default_factory=dict)
    outages: dict[str, str] = field(default_factory=dict)
    first_error: dict[str, str] = field(default_factory=dict)
    without_evidence: list[str] = field(default_factory=list)
    saved: float = 0  # the share of the questions that `until="verdict"` did not ask
    stopped: str | None = "killed"  # until the last write says otherwise
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def count(self, stage: str) -> None:
        with self._lock:
            self.made[stage] += 1

    @property
    def stopping(self) -> str:
        if not self.stopped:
            return schema.BY_COUNT
        return schema.INTERRUPTED if self.stopped == "interrupt" else schema.UNFINISHED

    def spend_text(self) -> str:
        budget = self.budget
        known = None not in budget.by_payer.values()
        if budget.cap_usd is not None:
            return f"${budget.total_usd:.4f} of ${budget.cap_usd:g} spent"
        return f"{'' if known else 'at least '}${budget.total_usd:.4f} spent" if budget.total_usd > 0 else ""

    def for_stamp(self, samples: pd.DataFrame) -> dict[str, Any]:
        plan, options = self.plan, self.plan.options
        systems = {one.name: one.candidate for one in plan.participants if one.candidate and not one.control}
        return {
            "reader": plan.reader.client.for_stamp() if plan.reader else None,
            "judge": plan.judge.client.for_stamp() if plan.judge else None,
            "prompts": {step.client.role: step.prompts.sha256(step.client.role) for step in plan.models},
            "context_tokens": options.budgets[0] if len(options.budgets) == 1 else [*options.budgets],
            "top_k": options.top_k,
            "count_tokens": name_of(options.count_tokens),
            "max_cost_usd": options.max_cost_usd,
            "controls": [one.name for one in plan.participants if one.control],
            "spend_usd": dict(self.budget.by_payer),
            "unmetered": [name for name, one in systems.items() if one.usage is None and not one.metered],
            "made": {stage: self.made[stage] for stage in STAGES},
            "reused": {stage: self.reused[stage] for stage in STAGES},
            "missing": self.missing,
            "stopped": self.stopped,
            "saved": self.saved,
            "truncated": _truncated(samples),
            # An installer's or a system's log may hold anything, so only the warning quotes it.
            "left_out": dict.fromkeys(self.left_out, "it could not be installed or started"),
            "given_up": self.given_up,
            "without_evidence": self.without_evidence,
        }

    def reuse_text(self, folder: object) -> str | None:
        nouns = _NOUNS | {INGEST: "store", RETRIEVE: "check"} if self.plan.data.scenarios else _NOUNS
        counts = [f"{n:,} {nouns[stage]}{'s' * (n != 1)}" for stage in STAGES if (n := self.reused[stage])]
        names = ", ".join(f'"{name}"' for name in self.reused_from)
        said = f"Reusing from {folder} the work of {names}: {', '.join(counts)}."
        return f"{said} fresh=[names] runs it again." if counts else None

    def warnings(self, samples: pd.DataFrame, kept_in: Path | None) -> Iterator[str]:
        """Yield what weakens the result. `kept_in` is the journal's folder, if the user named none."""
        for name, why in self.left_out.items():
            yield f'"{name}" is left out, since it did not start: {why}'
        for name, why in self.given_up.items():
            yield f'"{name}" was given up, since {why}; fresh=["{name}"] tries it again'
        for name, why in self.outages.items():
            yield f'an outage stopped "{name}", which is nobody\'s score ({why})'
        questions = samples[samples[schema.CASE].ne(schema.EVALUATE_INGEST)]
        noun = "checks" if self.plan.data.scenarios else "questions"
        for name, why in self.first_error.items():
            own = questions[schema.OK][questions[schema.CANDIDATE].eq(name)]
            yield f'"{name}" failed on {(~own).sum():,} of {len(own):,} {noun}, which score 0 ({why})'
        for name in () if self.plan.reader else self.without_evidence:
            yield (
                f'"{name}" has no evidence_recall, since its memories neither name their turns nor hold '
                "their text; it is compared on answer_recall. Give it sources, or add a reader"
            )
        if truncated := _truncated(samples):
            yield f"{truncated:,} answers reached the reader's length limit, and are scored as they stand"
        yield from (step.outage_text() for step in self.plan.models if step.outages)
        if self.stopped:
            cause, again = "the run is unfinished", "make the same call again"
            if self.stopped == "interrupt":
                cause = "the run was interrupted"
            elif self.stopped == "cap":
                cause = f"the run stopped unfinished at max_cost_usd ({self.spend_text()})"
            if kept_in:
                again = f'call it again with out="{kept_in}"'
            if self.stopped == "cap" and self.budget.total_usd <= 0:
                again = f"the cap is less than one call may cost, so raise it and {again}"
            elif self.stopped == "cap":
                again = f"the next step could have passed the cap, so raise it or simply {again}"
            elif self.stopped == "outage":
                again = f"check the model's server, key and name, and {again}"
            yield f"{cause}: {self.missing:,} of {len(questions):,} rows lack a result; {again} to go on"


def dropped_warnings(
    refusals: Mapping[str, Mapping[str, str]], unreliable: Mapping[str, str]
) -> Iterator[str]:
    """Yield which questions the reader or the judge could not take, given why by score and item."""
    by_reader = refusals.get(schema.F1, {})
    by_judge = {item: why for item, why in refusals[schema.CORRECT].items() if item not in by_reader}
    for role, lost in (("reader", by_reader), ("judge", by_judge)):
        if lost:
            items = ", ".join(f'"{item}"' for item in [*lost][:3]) + ", ..." * (len(lost) > 3)
            why = next(iter(lost.values()))
            yield f"the {role} cannot take {len(lost):,} questions, now dropped for all: {items} ({why})"
    for score in (score for score, why in unreliable.items() if why != "judge failed"):
        yield f"over a tenth of the questions are dropped, so {score} decides nothing"


def _truncated(samples: pd.DataFrame) -> int:
    return int(samples[schema.TRUNCATED].sum()) if schema.TRUNCATED in samples else 0
