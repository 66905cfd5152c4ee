"""`mb.evaluate`."""

from __future__ import annotations

import os
import shutil
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from ..candidates.identity import outline
from ..corpora.behaviours.steps import Scenarios
from ..corpora.chats import Conversations
from ..corpora.corpus import Corpus
from ..errors import MemobenchError, MemobenchWarning, suggest
from ..files.cache import cache_folder
from ..files.journal import Journal
from ..models.budget import JUDGE, READER
from ..models.remote import RemoteCalls
from ..models.session import ModelSession
from ..protocols import ChatModel
from ..storage.evaluation_folder import JOURNAL
from .answering import ModelStep
from .behaviour.plan import BehaviourPlan, check_terms
from .behaviour.store_folder import trial_folder
from .context import utf8_bytes_over_4
from .data import EvaluationData, as_data, digest, require_answers
from .estimate import estimate
from .folder import checked_folder
from .journal import StageJournal
from .judge_check import JudgeTest, planted_answers
from .options import MAX_CONCURRENCY, EvaluationOptions
from .participants import participants_of
from .plan import EvaluationPlan
from .prompts import Prompts
from .runner import EvaluationRunner
from .samples import Provenance
from .scores import gold_answers


def evaluate(
    candidates: Mapping[str, Any] | Any,
    data: Conversations | Corpus | Scenarios,
    *,
    reader: ChatModel | None = None,
    judge: ChatModel | None = None,
    out: str | os.PathLike[str] | None = None,
    context_tokens: int | Sequence[int] = 2000,
    top_k: int = 50,
    count_tokens: Callable[[str], int] | None = None,
    controls: Iterable[str] | None = None,
    repeats: int = 1,
    until: Literal["verdict"] | None = None,
    concurrency: int = 1,
    executor: Any = None,
    timeout: float | None = 600,
    max_cost_usd: float | None = None,
    dry_run: bool = False,
    fresh: Iterable[str] = (),
    seed: int = 0,
    progress: bool | None = None,
    reader_prompt: str | None = None,
    judge_prompt: str | None = None,
) -> pd.DataFrame:
    """Evaluate memory systems on equal terms, and return the samples: a row for each question and ingest.

    `candidates` maps names to memory systems or Retrievers, as classes, factories or instances. Each
    ingests a conversation and retrieves `top_k` memories for each question. `reader` answers from as many
    as fit in `context_tokens`, and `judge` labels the answer. With no reader, only the context is scored.
    A list of `context_tokens` retrieves once, and scores each budget. With `mb.corpora.scenarios()` as
    the data, there is a row for each check of a behaviour, and no reader or judge.

    - `out` is a folder that keeps each finished stage, so that a later call does only what is new.
      `fresh` names the candidates, or "reader" or "judge", to run again regardless.
    - `controls` takes any of "no memory", "bm25", "gold evidence" (the default three) and "full context".
    - `repeats` builds each memory several times. `timeout` is the seconds that one call may take.
    - `until="verdict"` stops a candidate once it is surely worse than another, and ends when one is left.
    - `concurrency` calls run at once, on `executor` (such as a Dask client) if one is given.
    - `max_cost_usd` stops this call, unfinished, before it spends more. `dry_run` makes no call, and
      returns the calls, tokens and cost to come instead of samples.
    - `reader_prompt` and `judge_prompt` replace our templates.

    >>> import memobench as mb
    >>> samples = evaluate({"mine": mb.adapters.SqliteMemory}, mb.corpora.sample_conversations())
    >>> recall = samples.groupby("candidate", observed=True)["evidence_recall"].mean()
    >>> recall[["no memory", "gold evidence"]].tolist()
    [0.0, 1.0]
    """
    counter = utf8_bytes_over_4 if count_tokens is None else count_tokens
    options = EvaluationOptions(
        context_tokens, top_k, counter, repeats, concurrency, timeout, max_cost_usd, seed, until
    )
    remote = None if executor is None else RemoteCalls(executor)
    if remote and options.concurrency == 1:
        options = replace(options, concurrency=min(remote.slots, MAX_CONCURRENCY))
    named_folder = None if out is None else checked_folder(out)
    held = as_data(data)
    if held.scenarios:
        check_terms(options, reader, judge)
    else:
        _check_stages(held, reader, judge)
    prompts = Prompts.checked(reader_prompt, judge_prompt, held.rules)
    models = {role: model for role, model in ((READER, reader), (JUDGE, judge)) if model is not None}
    with trial_folder(held):
        participants = participants_of(candidates, controls, held, options, install=not dry_run)
    again = _fresh_names(fresh, [*models, *(one.name for one in participants)])
    provenance, unnamed = Provenance(held), cache_folder().absolute() / "evaluations"
    folder = named_folder or unnamed / provenance.run
    # Replies outlast a folder that the user did not name, and are still there if it is named to go on.
    replies = None if folder.parent == unnamed else folder
    limits: dict[str, Any] = {"max_cost_usd": options.max_cost_usd, "timeout": options.timeout}
    with ModelSession(replies, **limits, remote=remote, read_only=dry_run) as session, trial_folder(held):
        clients = {role: session.client(role, model) for role, model in models.items()}
        participants = [one.identified(session) for one in participants]
        identities = [(role, client.identity) for role, client in clients.items()]
        identities += [(one.name, one.identity) for one in participants]
        terms = {role: [outline(model), prompts.sha256(role)] for role, model in models.items()}
        provenance.terms = digest(held.sha256, options.budgets, outline(counter), terms)[:12]

        def planned() -> tuple[EvaluationPlan, JudgeTest | None]:
            journal = StageJournal(folder / JOURNAL)
            journal.restart([named for named in identities if named[0] in again], provenance.run)
            steps = {
                role: ModelStep(c, prompts, journal.generation(role, c.identity))
                for role, c in clients.items()
            }
            kind = BehaviourPlan if held.scenarios else EvaluationPlan
            plan = kind(held, participants, steps.get(READER), steps.get(JUDGE), options, journal, folder)
            planted = planted_answers(held, options.seed) if plan.judge else []
            return plan, JudgeTest(planted, plan.judge) if plan.judge and planted else None

        if dry_run:
            return estimate(*planned())
        stopped: str | None = "killed"
        try:
            with Journal(folder / JOURNAL) as journal:
                runner = EvaluationRunner(*planned(), session, remote, provenance, folder)
                samples, said = runner.run(journal, progress, is_named=named_folder is not None)
                stopped = runner.outcome.stopped
        finally:
            if not named_folder and not (stopped and (folder / JOURNAL).exists()):
                shutil.rmtree(folder, ignore_errors=True)
    for message in said:
        warnings.warn(message, MemobenchWarning, stacklevel=2)
    if stopped == "interrupt":
        raise KeyboardInterrupt  # or a loop would go on to pay for its next evaluation
    return samples


def _check_stages(data: EvaluationData, reader: object, judge: object) -> None:
    if reader is not None:
        require_answers(data, data.questions, "add one, mark it unanswerable, or leave out the reader")
    elif judge is not None:
        raise MemobenchError("a judge needs answers to judge; pass a reader too, or leave out the judge")
    elif not any(question.evidence or gold_answers(question, data.rules) for question in data.questions):
        raise MemobenchError(
            f"{data.name}: no question has evidence or an answer, so there is nothing to score; add either"
        )


def _fresh_names(fresh: Iterable[str], known: Sequence[str]) -> list[str]:
    if not isinstance(fresh, Iterable):
        raise MemobenchError(f'fresh must be a list of names, such as ["mine"], not {fresh!r}')
    names = [fresh] if isinstance(fresh, str) else [*fresh]
    for name in names:
        if name not in known:
            raise MemobenchError(
                f'fresh names "{name}", which is no candidate or model; {suggest(name, known)}'
            )
    return names
