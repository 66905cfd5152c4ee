"""Telling that a folder already holds just what a call would give, so that nothing is scored again."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from .. import schema
from ..candidates.identity import settings_of
from ..files.journal import Record
from ..models.session import ModelSession
from ..storage.evaluation_folder import DETAILS, SAMPLES, read_samples
from .context import utf8_bytes_over_4
from .data import digest
from .journal import STAGES
from .plan import EvaluationPlan
from .samples import Provenance

FINISHED = "finished"


@dataclass(frozen=True)
class FinishedRun:
    """The journal's note on the last call that finished. `signature` hashes all that its samples rest on."""

    plan: EvaluationPlan
    folder: Path
    signature: str

    @classmethod
    def of(
        cls, plan: EvaluationPlan, folder: Path, provenance: Provenance, session: ModelSession
    ) -> FinishedRun:
        options, generation = plan.options, plan.journal.generation
        people = [(one.name, one.control, one.identity) for one in plan.participants]
        people += [(step.client.role, False, step.client.identity) for step in plan.models]
        # An identity leaves out a model's price, and the data's checksum its errata.
        priced = [model for one in plan.participants if one.candidate for model in one.candidate.models]
        priced += [step.client.model for step in plan.models]
        counter = options.count_tokens
        signature = digest(
            [(*one, generation(one[0], one[2])) for one in people],
            [settings_of(model, "a model") for model in priced],
            [question.id for question in plan.data.questions if question.doubted],
            (provenance.terms, provenance.source(), plan.data.for_stamp()),
            (options.top_k, options.repeats, options.timeout, options.seed, options.until),
            counter is utf8_bytes_over_4 or session.identities.key(counter),
        )
        return cls(plan, folder, signature)

    def stored(self) -> tuple[pd.DataFrame, Record] | None:
        """Return the folder's samples, stamped as wholly reused, and what their call said of them."""
        record = self.plan.journal.get(FINISHED)
        if not record or record["signature"] != self.signature:
            return None
        if not all((self.folder / name).is_file() for name in (SAMPLES, DETAILS)):
            return None
        samples = read_samples(self.folder)
        if (stamp := schema.stamps(samples).get(record["run"])) is None:  # a later call was stopped
            return None
        facts = stamp["evaluation"]
        facts["reused"] = {stage: facts["made"][stage] + facts["reused"][stage] for stage in STAGES}
        facts["made"], facts["spend_usd"] = dict.fromkeys(STAGES, 0), dict.fromkeys(facts["spend_usd"], 0.0)
        return samples, record | {"reused": facts["reused"]}

    def note(self, run: str, warnings: list[str]) -> None:
        self.plan.journal.add(
            FINISHED, FINISHED, {"signature": self.signature, "run": run, "warnings": warnings}
        )
