"""Seeing an evaluation through: the steps that are left, in order, each on disk as it finishes."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from .. import schema
from ..errors import MemobenchError, MemobenchWarning
from ..files.journal import Journal
from ..models.remote import RemoteCalls
from ..models.session import ModelSession
from ..progress import Progress
from .behaviour.plan import BehaviourPlan, CheckRows
from .builds import BuildRunner
from .finished import FinishedRun
from .folder import EARLIER, EvaluationFolder
from .journal import ANSWER, INGEST, JUDGE, RETRIEVE
from .judge_check import JudgeTest
from .outcome import EvaluationOutcome, dropped_warnings
from .plan import Attempt, EvaluationPlan, MemoryBuild
from .recall import GIVEN_UP
from .rows import EvaluationRows
from .samples import Provenance, drop_questions
from .stopping import EarlyStopping
from .tasks import StageTask, TaskQueue


class EvaluationRunner:
    def __init__(
        self,
        plan: EvaluationPlan,
        test: JudgeTest | None,
        session: ModelSession,
        remote: RemoteCalls | None,
        provenance: Provenance,
        folder: Path,
    ) -> None:
        self._plan, self._test, self._session, self._remote = plan, test, session, remote
        self._provenance, self._builds = provenance, plan.builds()
        self.outcome = EvaluationOutcome(plan, session.budget)
        rows = CheckRows if isinstance(plan, BehaviourPlan) else EvaluationRows
        self._rows = rows(plan, self._builds, session)
        self._folder = EvaluationFolder(folder, provenance.run, by_budget=len(plan.options.budgets) > 1)
        self._systems = BuildRunner(plan, session, remote, provenance, self.outcome)
        self._left: dict[MemoryBuild, dict[int, list[str]]] = {}  # the steps that each row still needs
        self._troubled: list[MemoryBuild] = []
        sizes = [len(one.questions) for one in plan.data.conversations] if plan.options.until else []
        self._stopping = EarlyStopping(sizes, (one.name for one in plan.participants), plan.options.seed)
        self._lock = threading.RLock()
        self._bar = Progress(0, wanted=False)
        self._closed = False
        self.warnings: list[str] = []

    def run(
        self, journal: Journal, progress: bool | None, *, is_named: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the samples, which are also saved, and the warnings. `outcome.stopped` tells of Ctrl-C."""
        plan, outcome, folder = self._plan, self.outcome, self._folder.path
        finished = FinishedRun.of(plan, folder, self._provenance, self._session)
        if stored := finished.stored():
            samples, record = stored
            outcome.reused.update(record["reused"])
            outcome.reused_from, outcome.stopped = dict.fromkeys(one.name for one in plan.participants), None
        else:
            self._prepare()
        if progress is not False and (reused := outcome.reuse_text(folder.name)):
            print(reused, file=sys.stderr)
        if stored:
            return samples, record["warnings"]
        samples = self._finish(journal, progress)
        said = [*self.warnings, *outcome.warnings(samples, None if is_named else folder)]
        # One that did not start, or a prompt that was too long for the server, is tried by the next call.
        if not (outcome.stopped or outcome.left_out or self._session.unkept_failures):
            with suppress(MemobenchError):  # a full disk, of which there is a warning already
                finished.note(self._provenance.run, said)
                plan.journal.write_to(journal)
                plan.journal.write_to(None)
        return samples, said

    def _prepare(self) -> None:
        """Take in what is already done, and pay for nothing."""
        if outdated := self._plan.journal.outdated:
            self._folder.keep_earlier_results()
            warnings.warn(
                f"{self._folder.path}: an earlier release wrote this folder, and could not tell when a "
                f"candidate had changed. Its {outdated:,} steps cannot be reused, so this call pays for them "
                f'again. Nothing is deleted: its results stay in "{EARLIER}"',
                MemobenchWarning,
                stacklevel=4,
            )
        with self._folder.new_details():
            for build in self._builds:
                self._note_reuse(build, self._refresh(build))
            self._look()
            self._troubled = self._systems.troubled(self._needing(RETRIEVE))
            self._check_ready()

    def _finish(self, journal: Journal, progress: bool | None) -> pd.DataFrame:
        plan, outcome = self._plan, self.outcome
        plan.journal.write_to(journal)
        interrupted = False
        try:
            if self._left or (self._test and self._test.pending()):
                self._folder.begin(self._samples(without=()))  # the progress log refers to rows by position
                total = len(plan.data.questions) * len(plan.participants) * plan.options.repeats
                total *= len(plan.options.budgets) * len(plan.stages)
                left = sum(len(stages) for rows in self._left.values() for stages in rows.values())
                self._bar = Progress(total, wanted=progress, done=total - left)
                self._work()
        except KeyboardInterrupt:
            interrupted = True
        finally:
            with self._lock:  # a call that was left behind may yet return, and must write nothing
                self._closed = True
                self._bar.close()
                outcome.stopped = self._why_stopped(interrupted)
                if not outcome.stopped:
                    identities = [(step.client.role, step.client.identity) for step in plan.models]
                    plan.journal.finish(
                        [*identities, *((one.name, one.identity) for one in plan.participants)]
                    )
                plan.journal.write_to(None)
                samples = self._samples(self._skipped())
                try:
                    self._folder.write(samples)
                except MemobenchError as error:
                    self.warnings.append(f"the samples are not saved: {error}")
        if interrupted:
            outcome.stopped = "interrupt"
        return samples

    def _work(self) -> None:
        concurrency, stop = self._plan.options.concurrency, self._session.budget.stop
        if self._test and self._test.pending():
            self._bar.describe("testing the judge")
            TaskQueue(self._test.tasks(), stop).run(concurrency)
            # Said at once, while the user can still stop the run.
            if self._test.failed():
                warnings.warn(self._test.result().warning(), MemobenchWarning, stacklevel=5)
                self._test.warned = True
        looks = None
        self._look()
        while looks != self._stopping.looks:  # a wave that is left unfinished gets no look
            looks, due = self._stopping.looks, [*filter(self._is_due, self._left)]
            for build in (build for build in self._troubled if build in due):
                self._run_builds([build], alone=True)
            self._run_builds([build for build in due if build not in self._troubled], alone=concurrency == 1)
            self._look()

    def _is_due(self, build: MemoryBuild) -> bool:
        name = build.participant.name
        return name not in self.outcome.left_out and self._stopping.is_due(name, build.position)

    def _look(self) -> None:
        """Take each look of `until="verdict"` whose wave is finished, and forget the work that it spares."""
        stopping, is_judge_untested = self._stopping, self._test and self._test.pending()
        while stopping.has_looks_left and not is_judge_untested and not any(map(self._is_due, self._left)):
            stopping.look(self._samples([build for build in self._builds if not self._is_due(build)]))
            for build in self._skipped().intersection(self._left):
                self._bar.advance(sum(map(len, self._left.pop(build).values())))

    def _run_builds(self, builds: Sequence[MemoryBuild], *, alone: bool) -> None:
        def task(build: MemoryBuild) -> StageTask:
            candidate = build.participant.candidate
            turns_on = id(candidate.source) if candidate and candidate.shared else None
            return StageTask(partial(self._recall, build, alone), turns_on)

        tasks = map(task, self._plan.in_running_order(builds))
        TaskQueue(tasks, self._session.budget.stop).run(self._plan.options.concurrency)

    def _recall(self, build: MemoryBuild, alone: bool) -> Iterator[StageTask]:
        plan = self._plan
        self._describe(build)
        try:
            self._systems.run(build, alone=alone, step=partial(self._bar.advance, len(plan.options.budgets)))
        finally:
            attempts = self._refresh(build)
        for attempt in attempts:
            if attempt.context and plan.stages_left(attempt):
                yield StageTask(partial(self._answer_and_judge, attempt))

    def _answer_and_judge(self, attempt: Attempt) -> None:
        for stage in self._plan.stages_left(attempt):
            self._plan.advance(attempt, pay=True, until=stage)
            if stage in self._plan.stages_left(attempt):
                return
            with self._lock:
                if not self._closed:
                    self._update(attempt.build, [attempt])
                    self._folder.log_answer(attempt)
            self.outcome.count(stage)
            self._bar.advance(1)
            self._describe(attempt.build)

    def _describe(self, build: MemoryBuild) -> None:
        parts = (build.participant.name, build.conversation.id, self.outcome.spend_text())
        self._bar.describe(", ".join(filter(None, parts)))

    def _refresh(self, build: MemoryBuild) -> list[Attempt]:
        attempts, traceable = self._plan.attempts(build)
        with self._lock:
            if not self._closed and isinstance(self._rows, CheckRows):
                self._update(build, attempts)
                self._folder.log_checks(attempts, self._rows.details)
            elif not self._closed:
                self._rows.note_traceable(build, traceable)
                self._folder.log_rows([self._rows.set_ingest(build)], {})
                self._update(build, attempts)
                self._folder.log_retrievals(
                    build, attempts, traceable=not self._rows.blanks(build.participant)
                )
        return attempts

    def _update(self, build: MemoryBuild, attempts: Sequence[Attempt]) -> None:
        rows, left = [*map(self._rows.set_question, attempts)], self._left.setdefault(build, {})
        for (position, _), attempt in zip(rows, attempts, strict=True):
            if stages := self._plan.stages_left(attempt):
                left[position] = stages
            else:
                left.pop(position, None)
            if attempt.failure:
                name, (kind, message) = build.participant.name, attempt.failure["error"]
                self.outcome.first_error.setdefault(name, f"{kind} in {message}")
                if kind == GIVEN_UP and not attempt.retrieval:
                    self.outcome.given_up.setdefault(name, attempt.failure["why"])
        if not left:
            del self._left[build]
        self._folder.log_rows(rows, self._rows.blanks(build.participant))

    def _note_reuse(self, build: MemoryBuild, attempts: Sequence[Attempt]) -> None:
        reused, first = self.outcome.reused, self._plan.options.budgets[0]
        done = {
            INGEST: all(one.retrieval or one.failure for one in attempts) or self._plan.may_reopen(build),
            RETRIEVE: sum(attempt.budget == first and bool(attempt.retrieval) for attempt in attempts),
            ANSWER: sum(bool(attempt.answer) for attempt in attempts),
            JUDGE: sum(bool(attempt.judgement) for attempt in attempts),
        }
        reused.update({stage: int(count) for stage, count in done.items()})
        if any(done.values()):
            self._systems.note_finished(build)
            self.outcome.reused_from[build.participant.name] = None

    def _needing(self, stage: str) -> list[MemoryBuild]:
        return [build for build, rows in self._left.items() if any(stage in left for left in rows.values())]

    def _check_ready(self) -> None:
        """Name a missing key, extra or server before anything is paid for."""
        plan = self._plan
        for who in {build.participant: None for build in self._needing(RETRIEVE)}:
            if self._remote:
                self._remote.pack(who.candidate, f'candidate "{who.name}"')
            if who.candidate and not who.control and who.name not in self.outcome.given_up:
                self._systems.check_ready(who)
        if plan.reader and self._needing(ANSWER):
            plan.reader.client.check_ready()
        if plan.judge and (self._needing(JUDGE) or (self._test and self._test.pending())):
            plan.judge.client.check_ready()

    def _skipped(self) -> set[MemoryBuild]:
        return {
            build
            for build in self._builds
            if (name := build.participant.name) in self.outcome.left_out
            or not self._stopping.is_wanted(name, build.position)
        }

    def _missing(self) -> int:
        skipped = self._skipped()
        return sum(len(rows) for build, rows in self._left.items() if build not in skipped)

    def _why_stopped(self, interrupted: bool) -> str | None:
        if not self._missing() and not (self._test and self._test.pending()):
            return None
        return "interrupt" if interrupted else "cap" if self._session.budget.capped else "outage"

    def _samples(self, without: Collection[MemoryBuild]) -> pd.DataFrame:
        plan, outcome, test = self._plan, self.outcome, self._test
        present = [one for one in plan.participants if one.name not in outcome.left_out]
        if not present:
            raise MemobenchError(
                "; ".join(f'"{name}" did not start: {why}' for name, why in outcome.left_out.items())
            )
        outcome.missing = self._missing()
        if any(question.evidence for question in plan.data.questions):
            outcome.without_evidence = [one.name for one in present if self._rows.blanks(one)]
        samples = self._provenance.samples(
            self._rows.all({*without}), self._rows.measures(), outcome.stopping
        )
        # The folder may hold more than this run has come to, which must not sway a look.
        asked = {*samples[schema.ITEM].unique()}
        refusals = {
            score: {item: why for item, why in lost.items() if item in asked}
            for score, lost in self._rows.refusals.items()
        }
        lost = drop_questions(samples, refusals, judge_failed=bool(test and test.failed()))
        self.warnings = [*dropped_warnings(refusals, lost["unreliable"])]
        self.warnings += [test.result().warning()] if test and test.failed() and not test.warned else []
        if plan.options.until and not outcome.stopped:
            samples = self._with_looks(samples)
        settings = {
            name: getattr(plan.options, name)
            for name in ("repeats", "concurrency", "timeout", "seed", "until")
        }
        settings["executor"] = self._remote.name if self._remote else None
        cases = [
            {"name": case, "candidate": one.name, "settings": one.settings}
            for case in samples[schema.CASE].cat.categories
            for one in present
        ]
        judged = {"judge_test": test.result().for_stamp() if test and not test.pending() else None}
        samples.attrs[schema.STAMPS] = self._provenance.stamp(
            settings, cases, outcome.for_stamp(samples) | lost | judged
        )
        return samples

    def _with_looks(self, samples: pd.DataFrame) -> pd.DataFrame:
        started = [build for build in self._builds if build.participant.name not in self.outcome.left_out]
        spared = self._skipped().intersection(started)
        saved, whole = (
            sum(len(build.conversation.questions) for build in part) for part in (spared, started)
        )
        self.outcome.saved = saved / whole
        if not self._stopping.has_tested:
            self.warnings.append(
                'until="verdict" could not stop early. It needs two candidates that can be chosen, more than '
                "three conversations, and a reliable score other than answer_recall"
            )
        return self._stopping.marked(samples)
