"""`mb.run`, and the same for a benchmark file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..cases.case import Case, Hook, Suite, group_key
from ..cases.clock import DEFAULT_CLOCK
from ..cases.suites import as_suite, case_in_file
from ..measure.block import TimingOptions
from ..measure.workers.remote import WorkerSpec
from .runner import Runner
from .settings import Settings

if TYPE_CHECKING:
    import pandas as pd


def run(
    what: Suite | Case | Iterable[Case] | Hook | Mapping[str, Hook],
    *,
    iterations: int | None = None,
    warmup: int | None = None,
    processes: int = 0,
    seed: int | None = None,
    fail_fast: bool = False,
    capture_errors: bool = True,
    clock: Callable[[], int] = DEFAULT_CLOCK,
    progress: bool | None = None,
    save_to: str | os.PathLike[str] | None = None,
    executor: Any = None,
    keep_warmup: bool = False,
    track: Iterable[str] = (),
    until: Literal["verdict"] | None = None,
    max_time: float | None = None,
    tolerance: float | None = None,
    resume: bool = False,
) -> pd.DataFrame:
    """Time the candidates in turns, and return the samples: a row for each call.

    `what` is a Suite, a Case, a list of Cases, a function, or a dict of candidate name to function.

    - `iterations` (200) and `warmup` (20) count each candidate's calls; a Case's own numbers win.
    - `processes=N` repeats the experiment in N sets of fresh workers, on `executor` if one is given.
    - `until="verdict"` goes on until every comparison is decided, or `max_time` (60) seconds have passed.
      `tolerance` (0.02) is the share by which times may differ and still be the same.
    - `track` takes any of "cpu", "memory" and "loop_delay".
    - `save_to` is the samples' file. Until it is whole, each block is kept in a journal beside it, from
      which `resume=True` goes on.
    - A failed call is a row. `fail_fast` ends the run there; `capture_errors=False` raises instead.

    >>> samples = run({"loop": lambda: sum(range(100)), "formula": lambda: 99 * 100 // 2})
    >>> samples.groupby("candidate", observed=True).size().to_dict()
    {'loop': 200, 'formula': 200}
    """
    settings = Settings.checked(
        iterations=iterations,
        warmup=warmup,
        processes=processes,
        seed=seed,
        fail_fast=fail_fast,
        capture_errors=capture_errors,
        clock=clock,
        progress=progress,
        save_to=save_to,
        executor=executor,
        keep_warmup=keep_warmup,
        track=track,
        until=until,
        max_time=max_time,
        tolerance=tolerance,
        resume=resume,
    )
    return Runner([as_suite(what)], settings, WorkerSpec.of).run()


def run_suites_of(path: Path, suites: Sequence[Suite], **settings: Any) -> pd.DataFrame:
    """Return the samples of a benchmark file's Suites. Workers load the file for themselves."""
    checked = Settings.checked(**settings)

    def worker_spec(case: Case, options: TimingOptions) -> WorkerSpec:
        if checked.executor:  # another machine may not have the file
            return WorkerSpec.of(case, options)
        return WorkerSpec.loading(
            partial(case_in_file, path.resolve(), group_key(case), case.candidate), options
        )

    return Runner(suites, checked, worker_spec).run()
