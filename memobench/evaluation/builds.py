"""Running each build, here or on an executor, so that the same call again always makes progress."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .. import schema
from ..candidates.candidate import Candidate
from ..errors import MemobenchError, StartError
from ..files.journal import Record
from ..models.budget import SYSTEMS, RunStopped
from ..models.remote import RemoteCalls, WorkLostError
from ..models.session import ModelSession
from .evidence import to_store
from .journal import INGEST, RETRIEVE
from .outcome import EvaluationOutcome
from .participants import Participant
from .plan import EvaluationPlan, MemoryBuild
from .recall import GIVE_UP_AFTER, GIVEN_UP, Deliver, Job
from .samples import Provenance
from .system_calls import ModelOutage, SystemCalls, error_fields

_MOST_DEATHS = 5  # of the process during one build, wherever in it they come


@dataclass(frozen=True)
class SystemRun:
    """A job with all that it takes to make its calls, which can be sent to another machine."""

    job: Job
    candidate: Candidate | None
    repeat: Any
    timeout: float | None
    origin: float  # when the run began, by the wall clock, which machines share

    def run(self, session: ModelSession, deliver: Deliver, announce: Callable[[str], object]) -> Record:
        """Return how far the calls came, and what stopped them."""
        meter = session.meter(self.repeat)
        calls = SystemCalls(self.candidate, meter, self.timeout, self.origin, announce)
        ending: Record = {}
        try:
            self.job.run(calls, deliver)
        except RunStopped:
            ending = {"stopped": True}
        except ModelOutage as error:
            ending = {"outage": str(error)}
        except StartError as error:
            ending = {"not started": str(error)}
        return ending | {"calls": calls.made, schema.COST_USD: calls.spent_usd}

    def run_elsewhere(self, lent: Any, identity: str) -> tuple[Record, list[Any], float | None]:
        results: list[Any] = []
        with lent.open() as session, session.identities.watching(identity):
            session.check(self.candidate.models if self.candidate else ())
            ending = self.run(session, lambda *one: results.append(one), str)
        return ending, results, session.budget.by_payer[SYSTEMS]


class BuildRunner:
    """Runs builds into the journal, which also notes where a crash or the cap ended one."""

    def __init__(
        self,
        plan: EvaluationPlan,
        session: ModelSession,
        remote: RemoteCalls | None,
        provenance: Provenance,
        outcome: EvaluationOutcome,
    ) -> None:
        self._plan, self._session, self._remote, self._outcome = plan, session, remote, outcome
        self._provenance, self._journal = provenance, plan.journal
        self._started: set[Participant] = set()
        self._hung: Counter[Participant] = Counter()  # builds in a row
        self._given_up: dict[Participant, Record] = {}

    def check_ready(self, who: Participant) -> None:
        """Raise if a key, extra or server is missing. A system that fails to install is only left out."""
        assert who.candidate
        session = self._session
        try:
            with session.identities.watching(who.identity), session.meter(0).active(), suppress(RunStopped):
                who.candidate.check_ready(self._plan.options.timeout)
        except StartError as error:
            self._outcome.left_out[who.name] = str(error)

    def note_finished(self, build: MemoryBuild) -> None:
        self._started.add(build.participant)

    def troubled(self, builds: Iterable[MemoryBuild]) -> list[MemoryBuild]:
        """Return the builds that a crash or the cap has ended, which run first and alone.

        A system that keeps ending the process is given up, and a cap that would buy nothing is refused.
        """
        found = []
        for build in builds:
            name, last = build.participant.name, self._journal.get(f"last {build.key}") or {}
            deaths, call = last.get("deaths", []), last.get("call")
            if call and last["alone"] and (call in deaths or len(deaths) + 1 >= _MOST_DEATHS):
                why = f"the process ended {len(deaths) + 1} times while it ran, last in {call}"
                self._give_up(build.participant, why, {})
            cap = self._session.budget.cap_usd
            if cap is not None and cap <= last.get("too_little_usd", -1):
                raise MemobenchError(
                    f'max_cost_usd={cap:g} does not cover one ingest of "{name}", and would pay again for a '
                    f'part of "{build.conversation.id}" that cannot be kept; raise it, or leave "{name}" out'
                )
            found += [build] if call or "too_little_usd" in last else []
        return found

    def run(self, build: MemoryBuild, *, alone: bool, step: Callable[[], object]) -> None:
        """Ingest and retrieve what a build lacks. `step` is called after each retrieval."""
        plan, who, keys = self._plan, build.participant, self._plan.unretrieved(build)
        if not keys or who.name in self._outcome.left_out:
            return None
        if who in self._given_up:
            return self._journal.add(build.key, INGEST, self._given_up[who])
        records: list[Record] = []

        def deliver(item: str | None, record: Record) -> None:
            ends = {name: record.get(name) for name in ("timeout", "crashed")}
            records.append({"item": item, "ok": "error" not in record, **ends})
            self._started.add(who)
            self._store(build, keys[item] if item is not None else None, record)
            if item is not None:
                step()

        job, was_kept = plan.job(build, keys), plan.may_reopen(build)
        origin = self._provenance.started_at.timestamp()
        run = SystemRun(job, who.candidate, [build.repeat, build.generation], plan.options.timeout, origin)
        last, budget = self._journal.get(f"last {build.key}") or {}, self._session.budget
        had_usd = (budget.cap_usd or 0) - budget.total_usd
        ending = (
            self._elsewhere(run, who, deliver) if self._remote else self._here(run, build, deliver, alone)
        )
        if was_kept and records and records[0]["item"] is None:  # its copy was no good
            self._outcome.reused[INGEST] -= 1
        asked = [record for record in records if record["item"] is not None]
        if ending.get("stopped") and budget.capped and ending[schema.COST_USD] and not asked:
            # The cache keeps what passed through `models`, so that is stuck only if it got no further.
            stuck = not (who.candidate and who.candidate.metered) or ending["calls"] <= last.get("calls", -1)
            too_little = (had_usd if alone else ending[schema.COST_USD]) if stuck else -1
            self._journal.add(
                f"last {build.key}", "last", {"too_little_usd": too_little, "calls": ending["calls"]}
            )
        late = [record["timeout"] for record in records if record["timeout"]]
        lost = late or any(record["crashed"] for record in records)
        self._hung[who] = self._hung[who] + 1 if lost and not any(one["ok"] for one in asked) else 0
        if self._hung[who] >= GIVE_UP_AFTER:
            what = "passed its timeout" if late else "crashed"
            fields = {"timeout": late[0]} if late else {}
            self._give_up(who, f"it {what} in {GIVE_UP_AFTER} builds in a row", fields)
        return self._note_ending(build, ending)

    def _note_ending(self, build: MemoryBuild, ending: Record) -> None:
        who = build.participant
        if ending.get("stopped"):
            raise RunStopped
        if "outage" in ending:
            self._outcome.outages.setdefault(who.name, ending["outage"])
        if "not started" in ending and who in self._started:
            self._store(build, None, error_fields("StartError", "it did not start", ending["not started"]))
        elif "not started" in ending:
            self._outcome.left_out[who.name] = ending["not started"]

    def _give_up(self, who: Participant, why: str, fields: Record) -> None:
        self._outcome.given_up[who.name] = why
        self._given_up[who] = error_fields(GIVEN_UP, f"not run, since {why}") | {"why": why, **fields}

    def _store(self, build: MemoryBuild, key: str | None, record: Record) -> None:
        options = self._plan.options
        record = record | {schema.SESSION: self._provenance.run, schema.CONCURRENCY: options.concurrency}
        if "memories" in record:
            budget, counter = options.budgets[-1], options.count_tokens
            record |= to_store(record["memories"], budget, build.conversation, self._journal, counter)
        self._journal.add(key or build.key, RETRIEVE if key else INGEST, record)
        self._outcome.count(RETRIEVE if key else INGEST)

    def _here(self, run: SystemRun, build: MemoryBuild, deliver: Deliver, alone: bool) -> Record:
        who, key = build.participant, f"last {build.key}"
        if who.control:
            return run.run(self._session, deliver, str)
        last = self._journal.get(key) or {}
        deaths = [*last.get("deaths", []), *filter(None, [last.get("call")])]

        def announce(call: str) -> None:
            if not (who.candidate and who.candidate.isolated):  # which cannot end this process
                self._journal.add(key, "last", {"call": call, "alone": alone, "deaths": deaths})

        try:
            with self._session.identities.watching(who.identity):
                return run.run(self._session, deliver, announce)
        finally:
            self._journal.add(key, "last", {})

    def _elsewhere(self, run: SystemRun, who: Participant, deliver: Deliver) -> Record:
        assert self._remote
        budget, candidate = self._session.budget, who.candidate
        # Another machine cannot ask before each call, so a system that may spend is lent all that is left.
        spends = candidate is not None and (bool(candidate.models) or not candidate.metered)
        with budget.reserve(SYSTEMS, None if spends else 0) as reservation:
            lent = self._session.for_worker(None if budget.cap_usd is None else reservation.held_usd)
            packed = self._remote.pack(run, f'candidate "{who.name}"')
            try:
                ending, results, reservation.cost_usd = self._remote.call(
                    SystemRun.run_elsewhere, packed, lent, who.identity
                )
            except WorkLostError as error:
                reservation.cost_usd = None if spends else 0
                return {"outage": f"the executor lost its work ({error})"}
        for result in results:
            deliver(*result)
        if ending.get("stopped"):
            budget.stop(capped=True)
        return dict(ending)
