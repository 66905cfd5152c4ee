"""Scenarios as an evaluation's work: a store is a build, and its checks take the place of questions."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from ... import schema
from ...candidates.candidate import USAGE as REPORTED
from ...corpora.behaviours.steps import Scenario
from ...display.behaviour import MEANINGS, check_text
from ...errors import MemobenchError
from ...files.journal import Record
from ...protocols import Chat, Question
from ..data import digest
from ..options import EvaluationOptions
from ..plan import Attempt, EvaluationPlan, MemoryBuild
from ..recall import Deliver
from ..rows import EvaluationRows
from ..samples import Row, failure_columns
from ..system_calls import USAGE, SystemCalls, SystemFailure
from .checks import run_checks
from .store import Store
from .store_folder import store_folders

_SCORING_VERSION = 1  # the journal holds verdicts, so a change to how they are reached must raise this


def check_terms(options: EvaluationOptions, reader: object, judge: object) -> None:
    if reader is not None or judge is not None:
        raise MemobenchError("scenarios are scored exactly, and take no reader or judge; leave both out")
    if len(options.budgets) > 1:
        raise MemobenchError("scenarios are scored at one budget; give context_tokens a single number")


class _NoMemory:
    def remember(self, chat: Chat) -> None:
        pass

    def retrieve(self, question: Question, top_k: int) -> list[str]:
        return []


@dataclass(frozen=True)
class ScenarioJob:
    """Takes one store through its whole scenario, and delivers these of its checks."""

    scenario: Scenario
    checks: Collection[str]
    options: EvaluationOptions
    name: str  # the participant's
    is_system: bool
    shared: bool
    # The participants that have left MEMOBENCH_STORE empty, and so need not take turns. None for a control,
    # which keeps no files, and for an isolated system, which has a folder of its own.
    without_folder: set[str] | None

    def run(self, calls: SystemCalls, deliver: Deliver) -> None:
        results, spared = {}, self.without_folder
        with ExitStack() as turn:
            # Some systems write only when they forget or reopen.
            takes_turn = spared is not None and (self.name not in spared or self.scenario.needs)
            folders = turn.enter_context(store_folders(new=not self.shared)) if takes_turn else []
            with calls:
                try:
                    store = Store(
                        calls.open() if self.is_system else _NoMemory(), calls, self.options, folders
                    )
                except SystemFailure:
                    pass
                else:
                    results = run_checks(self.scenario, store)
                    store.release_users("clear" if self.shared else "close")
            if spared is not None and folders and results and self.options.concurrency > 1:
                if any(folders[0].glob("*")):
                    spared.discard(self.name)
                elif not self.scenario.needs:
                    spared.add(self.name)
        deliver(None, calls.take())
        for id in self.checks if results else ():
            deliver(id, results[id])


@dataclass(frozen=True)
class BehaviourPlan(EvaluationPlan):
    _without_folder: set[str] = field(default_factory=set)

    def scenario(self, build: MemoryBuild) -> Scenario:
        assert self.data.scenarios
        return self.data.scenarios.stores[build.position]

    def in_running_order(self, builds: Sequence[MemoryBuild]) -> list[MemoryBuild]:
        """Behaviours take turns too, so that a system that hangs in one is not given up for the others."""
        assert self.data.scenarios
        each = len(self.data.conversations) // len(self.data.scenarios.behaviours)
        return sorted(super().in_running_order(builds), key=lambda one: (one.repeat, one.position % each))

    def retrieval_keys(self, build: MemoryBuild) -> dict[str, str]:
        scenario, options = self.scenario(build), self.options
        counts = [options.count_tokens(turn.text) for chat in scenario.chats[:5] for turn in chat.turns]
        terms = digest(_SCORING_VERSION, build.key, scenario.sha256, options.top_k, options.budgets, counts)
        return {id: digest(terms, id) for id in scenario.checks}

    def job(self, build: MemoryBuild, ids: Collection[str]) -> ScenarioJob:
        who, candidate = build.participant, build.participant.candidate
        apart = who.control or (candidate is not None and hasattr(type(candidate.source), "store_folder"))
        how = (who.name, candidate is not None, bool(candidate and candidate.shared))
        return ScenarioJob(
            self.scenario(build), [*ids], self.options, *how, None if apart else self._without_folder
        )

    def attempts(self, build: MemoryBuild) -> tuple[list[Attempt], tuple[float, int]]:
        store, keys, attempts = self.record(build.key) or {}, self.retrieval_keys(build), []
        for check in build.conversation.questions:
            record = self.record(keys[check.id])
            failure = record or store
            attempts.append(
                Attempt(
                    build, check, self.options.budgets[0], record, failure if "error" in failure else None
                )
            )
        return attempts, (0, 0)


class CheckRows(EvaluationRows):
    """A row for each check. It has an even share of what its store spent, and its last question's time."""

    def measures(self) -> list[str]:
        spent = [name for name in USAGE if any(name in row for row in self._results)]
        spent = [name for name in spent if name in REPORTED or any(row.get(name) for row in self._results)]
        grown = any(schema.SMALL_STORE_MS in row for row in self._results)
        return [schema.PASSED, *[schema.SMALL_STORE_MS] * grown, *spent]

    def all(self, without: Collection[MemoryBuild] = ()) -> list[Row]:
        rows = []
        for build in (build for build in self._builds if build not in without):
            shared = self._shared(build) | {schema.CLUSTER: build.conversation.id}
            for check in build.conversation.questions:
                own: Row = {schema.CASE: schema.EVALUATE_BEHAVIOUR, schema.ITEM: check.id}
                own |= {schema.CATEGORY: check.category, schema.ITERATION: self._questions[check.id][0]}
                rows.append(shared | own | self._results[self._first[build][check.id]])
        return rows

    def set_question(self, attempt: Attempt) -> tuple[int, Row]:
        build, check = attempt.build, attempt.retrieval or {}
        row = self._of_system(build, self._plan.record(build.key)) if check or attempt.failure else {}
        row |= {name: row[name] / len(build.conversation.questions) for name in USAGE if row.get(name)}
        row = {name: row[name] for name in row.keys() - {schema.RETRY_CALLS, schema.START_MS}}  # the store's
        times = check.get("retrieve_ms") or [None]
        row |= {schema.DURATION_MS: times[-1], schema.PENDING: not (check or attempt.failure)}
        row[schema.PASSED] = None if check.get("passed") is None else float(check["passed"])
        if attempt.question.category == "growth" and len(times) > 1:
            row[schema.SMALL_STORE_MS] = times[0]
        if failure := attempt.failure:
            row |= failure_columns(failure["error"][0], failure["reason"], [schema.PASSED])
        position = self._first[build][attempt.question.id]
        self._results[position] = row
        return position, row

    @staticmethod
    def details(attempt: Attempt) -> Record:
        """Return a check's steps, with its last question and what came back."""
        error = attempt.failure["error"][1] if attempt.failure else None
        if not (check := attempt.retrieval):
            return {"steps": f"Failed: {error}" if error else "Not run."}
        asked: dict[str, Any] = next((step for step in check["steps"][::-1] if "question" in step), {})
        return {
            "steps": check_text(check, error),
            "question": asked.get("question"),
            "expected": MEANINGS[str(attempt.question.category)],
            "retrieved": [{"text": text, "sources": []} for _, text in asked.get("memories", ())],
        }
