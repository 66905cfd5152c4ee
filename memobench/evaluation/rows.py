"""An evaluation's rows, kept up to date as its steps finish."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import count

from .. import schema
from ..candidates.candidate import USAGE as REPORTED
from ..files.journal import Record
from ..models.bills import total
from ..models.client import ModelReply
from ..models.meter import BILLS
from ..models.session import ModelSession
from .answering import Judgement, Refusal
from .participants import Participant
from .plan import Attempt, EvaluationPlan, MemoryBuild
from .samples import Row, failure_columns, question_columns
from .scores import ANSWER_SCORES, f1, gold_words
from .system_calls import OWN_COST, USAGE

_TIMING = (schema.SESSION, schema.MACHINE, schema.CONCURRENCY, schema.START_MS, schema.DURATION_MS)
_READ = (schema.CORRECT, schema.F1, schema.ABSTAINED)  # what is lost with the reader's answer


class EvaluationRows:
    """Holds a row for every question and ingest from the start, so that the denominator never changes."""

    def __init__(self, plan: EvaluationPlan, builds: Sequence[MemoryBuild], session: ModelSession) -> None:
        self._plan, self._builds, self._session = plan, builds, session
        budgets, positions = plan.options.budgets, count()
        self._questions = {
            q.id: (n, question_columns(plan.data, q)) for n, q in enumerate(plan.data.questions)
        }
        # The questions' rows, by build, question and budget, and then the ingests'.
        self._first = {
            build: {q.id: next(positions) * len(budgets) for q in build.conversation.questions}
            for build in builds
        }
        asked = next(positions) * len(budgets)
        self._ingest = {build: asked + number for number, build in enumerate(builds)}
        self._results: list[Row] = [{}] * (asked + len(builds))
        self._traceable: dict[Participant, dict[MemoryBuild, tuple[float, int]]] = {}
        self.refusals: dict[str, dict[str, str]] = {score: {} for score in _READ}  # why, by score and item
        # The controls' zeros are worth showing only beside something else that has a cost.
        candidates = [one.candidate for one in plan.participants if one.candidate and not one.control]
        self._costs = bool(plan.reader) or any(one.usage is not None or one.models for one in candidates)

    def measures(self) -> list[str]:
        plan = self._plan
        rare = (schema.EMBEDDING_TOKENS, schema.MODEL_MS, schema.RETRY_CALLS)
        return [
            *([schema.CORRECT] if plan.judge else []),
            *([*ANSWER_SCORES, schema.TRUNCATED] if plan.reader else []),
            *(schema.EVIDENCE_RECALL, schema.ANSWER_RECALL, schema.CONTEXT_TOKENS, schema.COST_USD),
            *([schema.JUDGE_COST_USD] if plan.judge else []),
            *(name for name in REPORTED if name != schema.COST_USD),
            *(name for name in rare if any(row.get(name) for row in self._results)),
        ]

    def all(self, without: Collection[MemoryBuild] = ()) -> list[Row]:
        questions, ingests, budgets = [], [], self._plan.options.budgets
        blanks = {one: self.blanks(one) for one in self._plan.participants}
        for build in (build for build in self._builds if build not in without):
            shared, blank = self._shared(build), blanks[build.participant]
            for id, first in self._first[build].items():
                number, columns = self._questions[id]
                for position, budget in enumerate(budgets, start=first):
                    row = {**shared, **columns, schema.ITERATION: number, **self._results[position], **blank}
                    questions.append(row | {schema.PARAM_BUDGET: budget} if len(budgets) > 1 else row)
            own: Row = {schema.CASE: schema.EVALUATE_INGEST, schema.ITEM: build.conversation.id}
            own |= {schema.ANSWERABLE: True, schema.HEADLINE: True, schema.DOUBTED: False}
            ingests.append(
                shared | own | {schema.ITERATION: build.position} | self._results[self._ingest[build]]
            )
        return questions + ingests

    def note_traceable(self, build: MemoryBuild, counts: tuple[float, int]) -> None:
        self._traceable.setdefault(build.participant, {})[build] = counts

    def blanks(self, participant: Participant) -> Row:
        """Return what a system cannot have: no evidence_recall if most of its memories lead to no turn."""
        counts = self._traceable.get(participant, {}).values()
        return {schema.EVIDENCE_RECALL: None} if sum(2 * some - all_ for some, all_ in counts) < 0 else {}

    def set_ingest(self, build: MemoryBuild) -> tuple[int, Row]:
        """Bring a build's ingest row up to date, and return its position and results."""
        record = self._plan.record(build.key)
        row = self._of_system(build, record) | {schema.PENDING: record is None}
        if record and "error" in record:
            row |= failure_columns(record["error"][0], record["reason"])
        self._results[self._ingest[build]] = row
        return self._ingest[build], row

    def set_question(self, attempt: Attempt) -> tuple[int, Row]:
        plan, question, answer, judgement = self._plan, attempt.question, attempt.answer, attempt.judgement
        row = self._of_system(attempt.build, attempt.retrieval) | attempt.scores
        row[schema.PENDING] = not (attempt.retrieval or attempt.failure)
        if failure := attempt.failure:
            row |= failure_columns(failure["error"][0], failure["reason"], self._scores_of(attempt))
        elif plan.reader:
            costs = [row.get(schema.COST_USD, 0), answer.cost_usd if isinstance(answer, ModelReply) else None]
            row[schema.COST_USD] = total(costs)
        if isinstance(answer, ModelReply):
            row |= {
                name: score(answer.text, question, plan.data.rules) for name, score in ANSWER_SCORES.items()
            }
            row[schema.TRUNCATED] = float(answer.truncated)
        if isinstance(judgement, Judgement):
            row |= {schema.CORRECT: judgement.score, schema.JUDGE_COST_USD: judgement.cost_usd}
        for refusal, scores in ((answer, _READ), (judgement, [schema.CORRECT])):
            for score in scores if isinstance(refusal, Refusal) else ():
                self.refusals[score][question.id] = refusal.why  # type: ignore[union-attr]
        position = self._first[attempt.build][question.id] + plan.options.budgets.index(attempt.budget)
        self._results[position] = row
        return position, row

    def _scores_of(self, attempt: Attempt) -> list[str]:
        """Return the scores that a question would have had."""
        plan, question = self._plan, attempt.question
        applies = {
            schema.CORRECT: plan.judge,
            schema.F1: plan.reader and f1("", question, plan.data.rules) is not None,
            schema.EVIDENCE_RECALL: attempt.build.conversation.evidence(question),
            schema.ANSWER_RECALL: gold_words(question, plan.data.rules),
        }
        return [name for name, found in applies.items() if found]

    def _shared(self, build: MemoryBuild) -> Row:
        who = build.participant
        stub = (who.candidate and who.candidate.stub) or any(step.client.stub for step in self._plan.models)
        return {
            schema.CANDIDATE: who.name,
            schema.IDENTITY: who.identity[:12],
            schema.CONTROL: who.control,
            schema.PROCESS: build.repeat,
            schema.BLOCK: build.position,
            schema.CLUSTER: self._plan.data.cluster(build.conversation),
            schema.BACKEND: schema.STUB if stub else schema.REAL,
            schema.SESSION: None,
        }

    def _of_system(self, build: MemoryBuild, record: Record | None) -> Row:
        """Return the time and usage of a system's calls, at today's prices."""
        if record is None:
            return {}
        wanted = (*_TIMING, *USAGE) if self._costs or BILLS in record else _TIMING
        row = {name: record[name] for name in wanted if name in record}
        row[schema.RETRY_CALLS] = record.get(schema.RETRY_CALLS, 0)
        if record.get(BILLS) and (candidate := build.participant.candidate):
            costs = [self._session.cost(record[BILLS], candidate.models), record.get(OWN_COST, 0)]
            row[schema.COST_USD] = total(costs)
        return row
