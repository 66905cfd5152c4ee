"""What an evaluation consists of, and how far the journal and the cache say that each part has come."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from .. import schema
from ..corpora.corpus import Query
from ..files.journal import Record
from ..models.client import ModelReply
from .answering import Judgement, ModelStep, Refusal
from .context import ReaderContext
from .controls import FULL_CONTEXT, GOLD_EVIDENCE
from .data import Conversation, EvaluationData, digest
from .evidence import BuildMemories, Recalled
from .journal import ANSWER, INGEST, JUDGE, RETRIEVE, StageJournal
from .kept_store import STORES, KeptStore
from .options import EvaluationOptions
from .participants import Participant
from .recall import Job, RecallJob
from .scores import answer_recall, evidence_recall, gold_words
from .system_calls import error_fields
from .words import Words, words_for

_FOREIGN = error_fields(
    "OtherConversation",
    "retrieve: a memory came from another conversation; give each new system an empty store",
)


@dataclass(frozen=True, eq=False)
class MemoryBuild:
    """The unit of work: one participant's memory of one conversation, in one repeat."""

    participant: Participant
    conversation: Conversation
    position: int  # of the conversation
    repeat: int
    generation: str

    @cached_property
    def key(self) -> str:
        who, conversation = self.participant, self.conversation
        return digest(
            INGEST, who.name, who.identity, self.generation, conversation.id, conversation.key, self.repeat
        )


@dataclass(slots=True)
class Attempt:
    """One question of one build, at one budget. A step that is not finished is None."""

    build: MemoryBuild
    question: Query
    budget: int
    retrieval: Record | None
    failure: Record | None = None  # the record that holds the system's error
    memories: Sequence[Recalled] = ()
    context: ReaderContext | None = None
    scores: dict[str, float | None] = field(default_factory=dict)  # those that need no reader
    unbudgeted: dict[str, float | None] = field(default_factory=dict)  # the recalls, with no budget
    evidence_ranks: Sequence[int] = ()
    answer: ModelReply | Refusal | None = None
    judgement: Judgement | Refusal | None = None


@dataclass(frozen=True)
class EvaluationPlan:
    data: EvaluationData
    participants: Sequence[Participant]
    reader: ModelStep | None
    judge: ModelStep | None
    options: EvaluationOptions
    journal: StageJournal
    folder: Path

    @property
    def stages(self) -> list[str]:
        """What each question goes through."""
        return [RETRIEVE, *[ANSWER] * bool(self.reader), *[JUDGE] * bool(self.judge)]

    @property
    def models(self) -> list[ModelStep]:
        return [step for step in (self.reader, self.judge) if step]

    @cached_property
    def _words(self) -> Words:
        """The words of what stands between two spaces, which recurs."""
        return lru_cache(maxsize=2**15)(words_for(self.data.rules))

    @cached_property
    def _keys(self) -> dict[MemoryBuild, dict[str, str]]:
        return {}

    def builds(self) -> list[MemoryBuild]:
        """Return the builds in the table's order: by participant, repeat and conversation."""
        return [
            MemoryBuild(one, conversation, position, repeat, self.journal.generation(one.name, one.identity))
            for one in self.participants
            for repeat in range(self.options.repeats)
            for position, conversation in enumerate(self.data.conversations)
        ]

    def in_running_order(self, builds: Sequence[MemoryBuild]) -> list[MemoryBuild]:
        """Candidates take turns by conversation, so load affects all alike, and a stopped run pairs."""
        draw = random.Random(self.options.seed).random
        return sorted(builds, key=lambda build: (build.repeat, build.position, draw()))

    def retrieval_keys(self, build: MemoryBuild) -> dict[str, str]:
        """Return each question's key by its id, which is no part of the key: ids may shift."""
        if build in self._keys:
            return self._keys[build]
        keys, seen = {}, Counter[tuple[object, ...]]()
        for question in build.conversation.questions:
            seen[asked := (question.text, question.time)] += 1
            gold = build.conversation.evidence(question) if build.participant.fixed == GOLD_EVIDENCE else None
            keys[question.id] = digest(RETRIEVE, build.key, asked, seen[asked], self.options.top_k, gold)
        return self._keys.setdefault(build, keys)

    def record(self, key: str) -> Record | None:
        """Return a system's record, unless a longer timeout or a larger budget might give another."""
        record = self.journal.get(key)
        if record is None or record.get("timeout", math.inf) < (self.options.timeout or math.inf):
            return None
        return None if record.get("up_to", math.inf) < self.options.budgets[-1] else record

    def kept_store(self, build: MemoryBuild) -> KeptStore | None:
        candidate = build.participant.candidate
        return KeptStore(self.folder / STORES / build.key) if candidate and candidate.isolated else None

    def may_reopen(self, build: MemoryBuild) -> bool:
        """Tell whether a build's ingest is finished, and a copy of the store that it filled is there."""
        store = self.kept_store(build)
        ingest = store and store.exists() and self.record(build.key)
        return bool(ingest and "error" not in ingest)

    def unretrieved(self, build: MemoryBuild) -> dict[str, str]:
        """Return the keys of the questions that the system has yet to be asked, by their ids."""
        if "error" in (self.record(build.key) or {}):
            return {}
        return {id: key for id, key in self.retrieval_keys(build).items() if not self.record(key)}

    def job(self, build: MemoryBuild, ids: Collection[str]) -> Job:
        questions = [question for question in build.conversation.questions if question.id in ids]
        store = self.kept_store(build), self.may_reopen(build)
        return RecallJob(build.participant.fixed, build.conversation, questions, self.options.top_k, *store)

    def attempts(self, build: MemoryBuild) -> tuple[list[Attempt], tuple[float, int]]:
        """Return a build's questions as they stand, and how many of its memories can be traced to turns."""
        ingest = self.record(build.key)
        failed_ingest = ingest if ingest and "error" in ingest else None
        memories = BuildMemories(
            self.data, build.conversation, self.journal, self.options.count_tokens, self._words
        )
        keys, attempts = self.retrieval_keys(build), []
        full: tuple[list[Recalled], ReaderContext] | None = None
        for question in build.conversation.questions:
            retrieval = self.record(keys[question.id])
            found = memories.read(retrieval.get("memories", ()), retrieval.get("whole")) if retrieval else []
            failure = failed_ingest if not retrieval else retrieval if "error" in retrieval else None
            if memories.foreign and not memories.foreign.isdisjoint(found):
                failure = _FOREIGN
            if retrieval and build.participant.fixed == FULL_CONTEXT and not full:
                everything = memories.read(range(build.conversation.turn_count))
                full = everything, memories.fit(everything, math.inf)
            for budget in self.options.budgets:
                attempt = Attempt(build, question, budget, retrieval, failure, found)
                attempts.append(attempt)
                if retrieval and not failure:
                    whole = found[: retrieval.get("whole")]
                    attempt.memories, attempt.context = full or (found, memories.fit(whole, budget))
                    self._score(attempt, memories)
                    self.advance(attempt, pay=False)
        return attempts, memories.traceable()

    def advance(self, attempt: Attempt, *, pay: bool, until: str = JUDGE) -> None:
        """Fill in the answer and its label."""
        question, repeat = attempt.question, attempt.build.repeat
        if self.reader and attempt.context and not attempt.answer:
            attempt.answer = self.reader.answer(question, attempt.context.text, repeat, pay=pay)
        if self.judge and until == JUDGE and isinstance(attempt.answer, ModelReply) and not attempt.judgement:
            attempt.judgement = self.judge.judge(question, attempt.answer.text, repeat, pay=pay)

    def stages_left(self, attempt: Attempt) -> list[str]:
        if attempt.failure or isinstance(attempt.answer, Refusal):
            return []
        done = {RETRIEVE: attempt.retrieval, ANSWER: attempt.answer, JUDGE: attempt.judgement}
        return [stage for stage in self.stages if not done[stage]]

    def _score(self, attempt: Attempt, memories: BuildMemories) -> None:
        question, found, context = attempt.question, attempt.memories, attempt.context
        assert context
        inside, ranks = memories.within(found, context), memories.evidence_ranks(question, found)
        golds = gold_words(question, self.data.rules)
        attempt.scores = {
            schema.EVIDENCE_RECALL: evidence_recall(
                memories.evidence_ranks(question, inside) if context.cut else ranks, context.memories
            ),
            schema.ANSWER_RECALL: (recall := answer_recall(memories.words(inside), golds)),
            schema.CONTEXT_TOKENS: context.tokens,
        }
        if recall not in (1, None) and (context.cut or len(inside) < len(found)):
            recall = answer_recall(memories.words(found), golds)
        attempt.unbudgeted = {schema.EVIDENCE_RECALL: evidence_recall(ranks), schema.ANSWER_RECALL: recall}
        attempt.evidence_ranks = [rank for rank in ranks if rank is not None]
