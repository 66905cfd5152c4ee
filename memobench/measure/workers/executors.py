"""Sending whole replicates to an executor, so that a replicate's candidates always meet on one machine."""

import concurrent.futures
import pickle
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

import cloudpickle

from ...cases.case import Case, case_spec, from_spec
from ...cases.clock import real_time
from ...files.redaction import describe
from .. import rounds
from ..block import BlockResult, BlockSpec, TimingOptions
from ..replicate import BlockSink, CandidateResult, FailedFast, Replicate
from ..stamp import machine
from .pool import Lineup, WorkerPool
from .remote import RemoteCase, WorkerSpec

# An executor's worker may have several threads, and two timings at once would disturb each other.
_one_task_at_a_time = threading.Lock()


@dataclass
class _TaskResult:
    results: list[CandidateResult] = field(default_factory=list)
    blocks: list[tuple[int, BlockSpec, BlockResult]] = field(default_factory=list)  # with the case's position


def replicates_on(
    executor: concurrent.futures.Executor,
    cases: Sequence[Case],
    workers: Sequence[WorkerSpec],
    options: TimingOptions,
    processes: Iterable[int],
    sink: BlockSink,
) -> Iterator[dict[Case, CandidateResult]]:
    """Yield each replicate once, after giving its blocks to `sink`; one that is lost becomes failed rows.

    `workers` has an entry for each of `rounds.by_state(cases)`.
    """
    task = cloudpickle.dumps(([case_spec(case) for case in cases], workers, options))
    own_offset_ns = _offset_from_wall_clock(options)
    futures = {_submit(executor, task, process): process for process in processes}
    try:
        for future in concurrent.futures.as_completed(futures):
            try:
                done = future.result()
            except (Exception, concurrent.futures.CancelledError) as error:
                if not options.capture_errors:
                    raise
                done = _lost(cases, options, futures[future], error)
            for result in done.results:
                result.clock_offset_ns -= own_offset_ns if result.machine else 0
            for position, spec, block in done.blocks:
                sink(cases[position], done.results[position], spec, block)
            if options.fail_fast and any(block.has_recorded_failure() for *_, block in done.blocks):
                raise FailedFast
            yield dict(zip(cases, done.results, strict=True))
    finally:
        for future in futures:
            future.cancel()


def _submit(
    executor: concurrent.futures.Executor, task: bytes, process: int
) -> concurrent.futures.Future[_TaskResult]:
    try:
        return executor.submit(_run_task, task, process)
    except RuntimeError as error:  # a pool that has lost a worker takes nothing more
        refused: concurrent.futures.Future[_TaskResult] = concurrent.futures.Future()
        refused.set_exception(error)
        return refused


def _run_task(task: bytes, process: int) -> _TaskResult:
    specs, workers, options = pickle.loads(task)
    cases, done = [*map(from_spec, specs)], _TaskResult()
    worker_of = {sharing[0]: spec for sharing, spec in zip(rounds.by_state(cases), workers, strict=True)}

    def keep(case: Case, _: CandidateResult, spec: BlockSpec, block: BlockResult) -> None:
        if not block.partial:
            done.blocks.append((cases.index(case), spec, block))

    replicate = Replicate(cases, options, process, keep)
    with _one_task_at_a_time, closing(WorkerPool()) as pool, suppress(FailedFast):
        started = pool.take(Lineup((None,) * len(workers)))
        replicate.run(
            lambda sharing: RemoteCase.sharing_state(sharing, started.pop(), worker_of[sharing[0]], options)
        )
    for result in replicate.results.values():
        result.machine, result.clock_offset_ns = machine(), _offset_from_wall_clock(options)
        done.results.append(result)
    return done


def _offset_from_wall_clock(options: TimingOptions) -> int:
    """Machines' clocks count from different moments; the wall clock is what they share."""
    return 0 if options.own_clock else real_time.time_ns() - options.clock()


def _lost(cases: Sequence[Case], options: TimingOptions, process: int, error: BaseException) -> _TaskResult:
    done, failure = _TaskResult(), describe(error, "the executor lost the replicate")
    for position, case in enumerate(cases):
        spec = BlockSpec(rounds.planned_calls(case, options))
        done.results.append(CandidateResult(process, stub=case.stub))
        done.blocks.append((position, spec, BlockResult.failed(spec, failure)))
    return done
