"""Seeing a run through: case after case, and replicate after replicate.

This module loads no pandas, so that the first workers can start while it is being imported.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import count, islice
from typing import TYPE_CHECKING

from .. import metrics, schema
from ..cases.case import Case, Suite
from ..cases.clock import real_time
from ..errors import MemobenchError, MemobenchWarning
from ..measure import rounds
from ..measure.allocation import RoundAllocator
from ..measure.block import BlockResult, BlockSpec, TimingOptions
from ..measure.local import CaseRunner, LocalCase
from ..measure.replicate import CandidateResult, FailedFast, Replicate
from ..measure.signals import Interrupts
from ..measure.workers.executors import replicates_on
from ..measure.workers.pool import Lineup, WorkerPool
from ..measure.workers.remote import RemoteCase, WorkerSpec
from ..progress import Progress
from .outcome import INTERRUPTED
from .plan import RunPlan
from .settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from .stopping import StoppingRule


@dataclass(eq=False)
class _Group:
    """Cases that take turns."""

    cases: list[Case]
    workers: dict[Case, WorkerSpec]  # by the first case of each state
    done: set[int] = field(default_factory=set)  # the finished replicates
    rule: StoppingRule | None = None

    @property
    def has_rivals(self) -> bool:
        return any(len(rivals) > 1 for rivals in rounds.groups(self.cases))

    def lineup(self, options: TimingOptions) -> Lineup:
        # A fork's first touch of each page is slow, and its resident memory reads low.
        is_warmed = all(rounds.warmup_calls(case, options) and not case.cold for case in self.cases)
        pythons = tuple(spec.python for spec in self.workers.values())
        return Lineup(pythons, forked=is_warmed and "memory" not in options.track)


class Runner:
    def __init__(
        self,
        suites: Sequence[Suite],
        settings: Settings,
        worker_spec: Callable[[Case, TimingOptions], WorkerSpec],
        commits: Mapping[str, str] | None = None,  # of the candidates that are not the working tree's
    ) -> None:
        self._settings, self._options = settings, settings.options
        self._plan = RunPlan(suites, settings, commits or {})

        def workers_of(cases: list[Case]) -> dict[Case, WorkerSpec]:
            return {
                sharing[0]: WorkerSpec.joined(
                    [worker_spec(case, self._options) for case in sharing], self._options
                )
                for sharing in (rounds.by_state(cases) if settings.processes else ())
            }

        self._unfinished = [_Group(cases, workers_of(cases)) for cases in self._plan.groups]
        if settings.max_time and not any(group.has_rivals for group in self._unfinished):
            raise MemobenchError('until="verdict" needs two candidates of one case to compare; add one')
        self._pool = WorkerPool()
        self._interrupts = Interrupts(catch_sigterm=settings.save_to is not None)
        self._warnings: list[str] = []

    def run(self) -> pd.DataFrame:
        with self._interrupts, closing(self._pool), ExitStack() as exits:
            if self._settings.processes and not self._settings.executor:
                self._start_beside_imports()
            from .recording import RunRecording

            self._recording = RunRecording(self._plan, self._settings, exits)
            try:
                self._measure_all()
            except BaseException as error:
                samples = self._finish(error)
                if not isinstance(error, KeyboardInterrupt | FailedFast):
                    raise
                return samples
            return self._finish(None)

    def _finish(self, error: BaseException | None) -> pd.DataFrame:
        with suppress(KeyboardInterrupt), Interrupts.held():
            self._pool.close()
            resumable = error is not None and not isinstance(error, FailedFast)
            looks = {case: one.rule.columns() for one in self._unfinished if one.rule for case in one.cases}
            cut_short = None if error is None else schema.INTERRUPTED
            samples, problems = self._recording.finish(cut_short, looks, resumable=resumable)
            problems += [*self._recording.log.warnings(), *self._warnings, *_generators_behind(samples)]
            pressed = Interrupts.is_pending()
        if pressed or isinstance(error, KeyboardInterrupt):
            for stamp in samples.attrs[schema.STAMPS].values():
                stamp[INTERRUPTED] = True
        if isinstance(error, KeyboardInterrupt):
            resume = "; resume=True measures the rest" if self._settings.save_to else ""
            problems.insert(0, f"the run was interrupted; these are the rows taken so far{resume}")
        for problem in problems:
            warnings.warn(problem, MemobenchWarning, stacklevel=4)
        return samples

    def _measure_all(self) -> None:
        for group in self._unfinished:
            group.done = self._recording.finished_processes(group.cases)
        settings, replicates = self._settings, self._settings.processes or 1
        total = replicates * len(self._unfinished)
        self._unfinished = [group for group in self._unfinished if not self._recording.has_ended(group.cases)]
        deadline = real_time.monotonic() + (settings.max_time or 0)
        done = total - sum(replicates - len(group.done) for group in self._unfinished)
        self._progress = Progress(
            None if settings.max_time else total, wanted=settings.progress, done=max(done, 0), ticking=False
        )
        with closing(self._progress):
            while self._unfinished:
                groups = self._next_groups()
                now = real_time.monotonic()
                until = now + (deadline - now) * len(groups) / len(self._unfinished)
                self._progress.describe(groups[0].cases[0].name)
                running = [self._measure(group, until) for group in groups]
                while running:
                    running = [steps for steps in running if next(steps, False)]

    def _next_groups(self) -> list[_Group]:
        """Return the next group. In workers, a case's other points come with it, a replicate each in turn."""
        first = self._unfinished[0]
        if not self._settings.processes:
            return [first]
        return [group for group in self._unfinished if group.cases[0].name == first.cases[0].name]

    def _measure(self, group: _Group, deadline: float) -> Iterator[bool]:
        """Take all of a group's samples, pausing after each replicate."""
        settings = self._settings
        if settings.max_time and group.has_rivals:
            from .stopping import StoppingRule

            samples_so_far = partial(self._recording.frame, group.cases)
            group.rule = StoppingRule(samples_so_far, settings.processes or 1, deadline, settings.tolerance)
        rule = group.rule
        if settings.processes:
            tolerance = settings.tolerance or metrics.PAIRED_TOLERANCE
            allocator = RoundAllocator(group.cases, tolerance, group.lineup(self._options).interpreters)
            while rule.needs_more(len(group.done)) if rule else self._missing(group):
                if settings.executor:
                    self._replicates_on_executor(group)
                else:
                    self._replicate_in_workers(group, allocator)
                yield True
        else:
            self._replicate(
                group,
                lambda sharing: LocalCase.sharing_state(sharing, self._options),
                lambda replicate: rule is not None and rule.needs_more(replicate.batches),
            )
        self._recording.end({case: rule.columns() if rule else _fixed_ending(case) for case in group.cases})
        self._warnings += rule.warnings if rule else []
        self._unfinished.remove(group)
        if self._unfinished:
            self._recording.save_progress()

    def _missing(self, group: _Group) -> list[int]:
        """Return the replicates that are still to be taken, at least until the next look."""
        wanted = group.rule.due_at if group.rule else self._settings.processes
        return [*islice((one for one in count() if one not in group.done), max(wanted - len(group.done), 0))]

    def _start_beside_imports(self) -> None:
        """Load pandas, and scipy if there will be verdicts, while the first workers start."""
        module = ".stopping" if self._settings.max_time else ".recording"
        with ThreadPoolExecutor(1) as importer:
            loading = importer.submit(import_module, module, __package__)
            self._start_workers(self._unfinished[0], spare_a_core=lambda: not loading.done())

    def _start_workers(self, group: _Group, spare_a_core: Callable[[], bool] = bool) -> None:
        def later() -> Iterator[Lineup]:
            for other in self._unfinished:
                for _ in self._missing(other)[other is group :]:
                    yield other.lineup(self._options)

        self._pool.start(group.lineup(self._options), later(), spare_a_core)

    def _replicate_in_workers(self, group: _Group, allocator: RoundAllocator) -> None:
        def runners_for(sharing: list[Case]) -> list[RemoteCase]:
            first = sharing[0]
            return RemoteCase.sharing_state(sharing, workers[first], group.workers[first], self._options)

        def again(replicate: Replicate) -> bool:
            return bool(group.rule and group.rule.has_time() and allocator.needs_more_rounds(replicate))

        with self._progress.ticking():
            self._start_workers(group)
            workers = dict(zip(group.workers, self._pool.take(group.lineup(self._options)), strict=True))
        allocator.add(self._replicate(group, runners_for, again))

    def _replicate(
        self,
        group: _Group,
        runners_for: Callable[[list[Case]], Sequence[CaseRunner]],
        again: Callable[[Replicate], bool],
    ) -> Replicate:
        settings, process = self._settings, next(one for one in count() if one not in group.done)
        streaming = bool(settings.processes or settings.save_to)
        replicate = Replicate(
            group.cases, self._options, process, self._add_block, streaming=streaming, progress=self._progress
        )
        finished = False
        try:
            replicate.run(runners_for, lambda: again(replicate))
            finished = True
        finally:
            # In one process it counts only once its case has ended, which says how the rounds stopped.
            self._recording.add_replicate(replicate.results, finished=finished and bool(settings.processes))
        group.done.add(process)
        return replicate

    def _replicates_on_executor(self, group: _Group) -> None:
        assert self._settings.executor
        workers = [*group.workers.values()]
        for results in replicates_on(
            self._settings.executor,
            group.cases,
            workers,
            self._options,
            self._missing(group),
            self._add_block,
        ):
            self._recording.add_replicate(results, finished=True)
            group.done.add(results[group.cases[0]].process)
            self._progress.advance(1)

    def _add_block(self, case: Case, result: CandidateResult, spec: BlockSpec, block: BlockResult) -> None:
        self._recording.add_block(case, result, spec, block)
        if self._interrupts.terminated and not block.partial:  # the case may have swallowed the exception
            raise KeyboardInterrupt


def _fixed_ending(case: Case) -> dict[str, str]:
    return {schema.STOPPING: schema.BY_DURATION if case.duration else schema.BY_COUNT}


def _generators_behind(samples: pd.DataFrame) -> Iterator[str]:
    if schema.LAG_MS in samples:
        from ..analysis.caveats import generator_fell_behind
        from ..display.notes import say

        keys = [schema.CASE, schema.CANDIDATE, schema.PHASE, *schema.param_columns(samples)]
        for (name, candidate, *_), rows in samples.groupby(keys, observed=True, dropna=False):
            if note := generator_fell_behind(rows):
                yield f'case "{name}", candidate "{candidate}": {say(note)}'
