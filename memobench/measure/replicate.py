"""One replicate of an experiment: the candidates of one case take turns, round after round."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from .. import schema
from ..cases.case import MAX_ITERATIONS, Case
from ..progress import Progress
from . import rounds
from .block import BlockResult, BlockSpec, Failure, TimingOptions
from .local import CaseRunner, Status, WorkerLostError


@dataclass
class CandidateResult:
    """What is known of one candidate in one process, beside its rows."""

    process: int
    settings: Any = field(default_factory=dict)
    stub: bool = False
    teardown_failure: Failure | None = None
    unrecorded_failures: dict[str, str] = field(default_factory=dict)  # an error's type to a message
    recorded_errors: set[str] = field(default_factory=set)
    busy_thread: str | None = None
    cpu_shares: list[float | None] = field(default_factory=list)  # of each timed block
    typical_ns: dict[int, float] = field(default_factory=dict)  # of each round without failures
    timed_ns: int = 0
    machine: str | None = None  # where it is not the one that called `mb.run`
    clock_offset_ns: int = 0


BlockSink = Callable[[Case, CandidateResult, BlockSpec, BlockResult], None]


class CandidateState:
    def __init__(
        self, case: Case, options: TimingOptions, runner: CaseRunner, result: CandidateResult, sink: BlockSink
    ) -> None:
        self.case, self._runner, self._result = case, runner, result
        self._sink = partial(sink, case, result)
        self.warmup = rounds.warmup_calls(case, options)
        self.planned = rounds.planned_calls(case, options)
        self.made = 0
        self.seconds_left = 0.0
        self._warmed = 0
        self._typical_ns = 0.0
        self._failure: Failure | None = None

    def open(self) -> None:
        self._failure = self._ask(self._runner.open).failure

    def close(self) -> None:
        failure = self._ask(self._runner.close).failure
        if not self._failure:
            self._result.teardown_failure = self._result.teardown_failure or failure

    def settling_calls(self) -> int:
        if not self.warmup or self._typical_ns > rounds.LONGEST_SETTLED_NS:
            return 0
        return max(rounds.SETTLING_CALLS, 1 if self.case.rate else self.case.concurrency or 1)

    def run_block(self, spec: BlockSpec, *, streaming: bool) -> BlockResult:
        """Return the block. A candidate that is out of action fails every call that it owes."""
        spec = replace(spec, warmed=self._warmed)
        parts: list[BlockResult] = []

        def keep(part: BlockResult) -> None:
            parts.append(part)
            self._sink(spec, part)

        try:
            blocks = [] if self._failure else self._runner.run_block(spec, keep if streaming else None)
        except WorkerLostError as lost:
            self._failure = lost.failure
        if self._failure:
            blocks = [BlockResult.failed(spec, self._failure, parts)]
        elif blocks[0].interrupted and not len(blocks[0]):
            blocks = [replace(BlockResult.joined(spec.phase, parts), interrupted=True)]
        for block in blocks:
            self._sink(spec, block)
        self._note(spec, blocks[0])
        return blocks[0]

    def _note(self, spec: BlockSpec, block: BlockResult) -> None:
        result = self._result
        for index, (kind, message) in block.failures.items():
            if index < 0:
                result.unrecorded_failures.setdefault(kind, message)
            else:
                result.recorded_errors.add(kind)
        if spec.phase == schema.MEASURE:
            self._warmed += spec.settle
            self.made += max(block.indices[-1] + 1, 0) if len(block) else 0
            self.seconds_left -= block.elapsed_ns / 1e9
            self._typical_ns = block.typical_ns()
            if spec.calls:
                result.timed_ns += block.elapsed_ns
                result.cpu_shares.append(block.cpu_share)
                if self._typical_ns and not block.failures:
                    result.typical_ns[spec.round] = self._typical_ns

    def _ask(self, action: Callable[[], Status]) -> Status:
        try:
            status = action()
        except WorkerLostError as lost:
            return Status(lost.failure)
        self._result.settings = status.settings or self._result.settings
        self._result.stub |= status.stub
        self._result.busy_thread = self._result.busy_thread or status.busy_thread
        return status


class FailedFast(Exception):  # noqa: N818 (it ends the run, and is no error of ours)
    """A call failed under `fail_fast`."""


class Replicate:
    """It gives each block to `sink` as it ends; with `streaming`, also the parts of one that cannot pause."""

    def __init__(
        self,
        cases: Sequence[Case],
        options: TimingOptions,
        process: int,
        sink: BlockSink,
        *,
        streaming: bool = True,
        progress: Progress | None = None,
    ) -> None:
        self.results = {case: CandidateResult(process, stub=case.stub) for case in cases}
        self.batches = 0  # how often the rounds have been taken
        self.setup_ns = 0
        self._cases, self._options, self._process = cases, options, process
        self._sink, self._streaming = sink, streaming
        self._progress = progress or Progress(None, wanted=False)
        self._chance = random.Random(f"{options.seed}/{process}")
        self._candidates: list[CandidateState] = []
        self._next_round = 0

    def run(
        self, runners_for: Callable[[list[Case]], Sequence[CaseRunner]], again: Callable[[], bool] = bool
    ) -> None:
        """Take all the samples; the timed rounds are repeated for as long as `again` says."""
        clock, started = self._options.clock, self._options.clock()
        # All are shut down before any is waited for, so that workers exit side by side.
        with ExitStack() as waiting, ExitStack() as shutting_down:
            runners: dict[Case, CaseRunner] = {}
            for sharing in rounds.by_state(self._cases):
                for case, runner in zip(sharing, runners_for(sharing), strict=True):
                    waiting.callback(runner.wait_for_exit)
                    shutting_down.callback(runner.shut_down)
                    runners[case] = runner
            self._candidates = [
                CandidateState(case, self._options, runners[case], result, self._sink)
                for case, result in self.results.items()
            ]
            self._take_cold_calls()
            # In a fresh order each time, since who allocates first can decide who is faster.
            with self._opened(self._shuffled()):
                for candidate in self._shuffled():
                    if candidate.warmup:
                        self._run_block(candidate, BlockSpec(0, settle=candidate.warmup))
                self.setup_ns = clock() - started
                while not self.batches or again():
                    self._take_rounds()
                    self.batches += 1
            if "memory" in self._options.track:
                self._take_memory_passes()

    def _take_cold_calls(self) -> None:
        for number in range(max(case.cold for case in self._cases)):
            for candidate in self._shuffled():
                if number < candidate.case.cold:
                    with self._opened([candidate]):
                        self._run_block(candidate, BlockSpec(1, schema.COLD, round=number, first=number))

    def _take_rounds(self) -> None:
        count = rounds.count_rounds(self._cases, self._options)
        for candidate in self._candidates:
            candidate.seconds_left = candidate.case.duration or 0
        if not all(map(rounds.is_unbroken, self._cases)):
            for round_ in range(count):
                for candidate in self._shuffled():
                    if not rounds.is_unbroken(candidate.case):
                        self._take_block(candidate, count, round_)
                self._next_round += 1
        for candidate in self._shuffled():
            if rounds.is_unbroken(candidate.case):
                self._take_block(candidate, 1, 0)
                # Its rows are cut into blocks of their own, which must not pass for anyone else's rounds.
                self._next_round += rounds.ROUNDS

    def _take_block(self, candidate: CandidateState, count: int, round_: int) -> None:
        case = candidate.case
        spec = BlockSpec(0, round=self._next_round, first=candidate.made, settle=candidate.settling_calls())
        if not rounds.is_timed(case):
            calls = rounds.block_size(case, candidate.planned, count, round_)
            self._run_block(candidate, replace(spec, calls=calls))
        elif candidate.seconds_left > 0 and candidate.made < MAX_ITERATIONS:
            seconds = candidate.seconds_left / (count - round_)
            self._run_block(candidate, replace(spec, calls=MAX_ITERATIONS - candidate.made, seconds=seconds))
        rest_of_pass = rounds.whole_passes(case, candidate.made) - candidate.made
        if round_ == count - 1 and rest_of_pass:
            self._run_block(candidate, replace(spec, calls=rest_of_pass, first=candidate.made, settle=0))
        self._progress.advance(1 / (count * len(self._candidates)))

    def _take_memory_passes(self) -> None:
        for candidate in self._candidates:
            with self._opened([candidate]):
                self._run_block(
                    candidate, BlockSpec(candidate.planned, schema.MEMORY, settle=candidate.warmup)
                )

    def _run_block(self, candidate: CandidateState, spec: BlockSpec) -> None:
        # The seed leaves out the candidate, so that all of them meet the same Poisson arrivals.
        seed = f"{self._options.seed}/{self._process}/{spec.first}"
        streaming = self._streaming and rounds.is_unbroken(candidate.case)
        block = candidate.run_block(replace(spec, core=self._process, seed=seed), streaming=streaming)
        if block.interrupted:
            raise KeyboardInterrupt
        if self._options.fail_fast and block.has_recorded_failure():
            raise FailedFast

    def _shuffled(self) -> list[CandidateState]:
        return self._chance.sample(self._candidates, len(self._candidates))

    @contextmanager
    def _opened(self, candidates: Sequence[CandidateState]) -> Iterator[None]:
        with ExitStack() as closing:
            with self._progress.ticking():  # a setup may fill a store for minutes
                for candidate in candidates:
                    closing.callback(candidate.close)
                    candidate.open()
            yield
