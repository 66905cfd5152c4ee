"""A dry run: the calls, tokens and cost still to come."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from .. import schema
from ..models.client import ModelClient, ModelReply
from .behaviour.plan import BehaviourPlan
from .controls import FULL_CONTEXT, NO_MEMORY
from .journal import ANSWER, INGEST, JUDGE, JUDGE_TEST, RETRIEVE
from .judge_check import JudgeTest
from .plan import Attempt, EvaluationPlan, MemoryBuild

STAGE, CALLS, REUSED = "stage", "calls", "reused"
_USAGE = (schema.INPUT_TOKENS, schema.OUTPUT_TOKENS, schema.COST_USD)
_NOTHING = (0, 0, 0)
_UNKNOWN = (None, None, None)


def estimate(plan: EvaluationPlan, test: JudgeTest | None) -> pd.DataFrame:
    """Return a row for each candidate and stage. A text that is not yet known counts at its longest."""
    calls = [(build.participant.name, *call) for build in plan.builds() for call in _calls(plan, build)]
    if test and plan.judge:
        pending, count = test.pending(), plan.options.count_tokens
        calls.append(("", JUDGE_TEST, 0, test.size - len(pending), *_NOTHING))
        calls += [("", JUDGE_TEST, 1, 0, *_usage(plan.judge.client, count(prompt))) for prompt in pending]
    frame = pd.DataFrame(calls, columns=[schema.CANDIDATE, STAGE, CALLS, REUSED, *_USAGE])
    frame = frame.astype(dict.fromkeys(_USAGE, "float64"))
    groups = frame.groupby([schema.CANDIDATE, STAGE], sort=False)
    unknown = frame.isna().groupby([frame[schema.CANDIDATE], frame[STAGE]], sort=False).any()
    return groups.sum().mask(unknown[[CALLS, REUSED, *_USAGE]]).reset_index()


def _calls(plan: EvaluationPlan, build: MemoryBuild) -> Iterator[tuple[Any, ...]]:
    conversation, count = build.conversation, plan.options.count_tokens
    own = _NOTHING if build.participant.control else _UNKNOWN  # a system's own spending shows only as it runs
    chats, unasked = len(conversation.own_ids) - conversation.turn_count, len(plan.unretrieved(build))
    ingests = unasked and not plan.may_reopen(build)
    yield (INGEST, chats, 0, *own) if ingests else (INGEST, 0, chats, *_NOTHING)
    if isinstance(plan, BehaviourPlan):  # at most: a behaviour that is not offered makes no call
        asks = len(plan.scenario(build).questions)
        yield (RETRIEVE, asks, 0, *own) if unasked else (RETRIEVE, 0, asks, *_NOTHING)
        yield "check", unasked, len(conversation.questions) - unasked, *_NOTHING
        return
    yield RETRIEVE, unasked, len(conversation.questions) - unasked, *(own if unasked else _NOTHING)
    longest = 0 if build.participant.fixed == NO_MEMORY else None
    if build.participant.fixed == FULL_CONTEXT:
        longest = count("\n".join(map(conversation.text, range(conversation.turn_count))))
    for attempt in plan.attempts(build)[0] if plan.reader else ():
        yield from _model_calls(plan, attempt, attempt.budget if longest is None else longest)


def _model_calls(plan: EvaluationPlan, attempt: Attempt, longest_context: int) -> Iterator[tuple[Any, ...]]:
    reader, judge, left, count = plan.reader, plan.judge, plan.stages_left(attempt), plan.options.count_tokens
    assert reader
    if ANSWER in left:
        context = attempt.context.tokens if attempt.context else longest_context
        yield (
            ANSWER,
            1,
            0,
            *_usage(reader.client, count(reader.prompts.reader(attempt.question, "")) + context),
        )
    else:
        yield ANSWER, 0, int(attempt.answer is not None), *_NOTHING
    if judge and JUDGE in left:
        answer = attempt.answer.text if isinstance(attempt.answer, ModelReply) else None
        unknown = (reader.client.max_tokens or 0) if answer is None else 0
        for prompt in judge.prompts.judge(attempt.question, answer or ""):
            yield JUDGE, 1, 0, *_usage(judge.client, count(prompt) + unknown)
    elif judge:
        yield JUDGE, 0, int(attempt.judgement is not None), *_NOTHING


def _usage(model: ModelClient, input_tokens: int) -> tuple[float | None, ...]:
    return input_tokens, model.max_tokens, model.cost(input_tokens, model.max_tokens)
