"""Which cases take turns, and how their calls are divided into rounds."""

from collections.abc import Iterable, Sequence

from ..cases.case import Case, group_key
from .block import TimingOptions

ROUNDS = 20
# A block's first calls after a switch run up to twice as long as the rest. Past 10 ms a call that hardly
# matters, and extra calls may cost money.
SETTLING_CALLS = 2
LONGEST_SETTLED_NS = 10_000_000
# Callers idle while a block ends, so a block holds at least this many calls for each.
_CALLS_PER_CALLER = 4
# Points of a sweep that take turns are all set up at once, and under `processes` each state is a worker.
MOST_STATES = 32


def groups(cases: Iterable[Case]) -> list[list[Case]]:
    """Return the cases gathered into those that are compared with each other."""
    gathered: dict[object, list[Case]] = {}
    for case in cases:
        gathered.setdefault(group_key(case), []).append(case)
    return [*gathered.values()]


def interleaved_groups(cases: Iterable[Case]) -> list[list[Case]]:
    """Return the cases gathered into those that take turns: rivals, and points of a sweep that allow it."""
    gathered: list[list[Case]] = []
    filling: dict[str, list[Case]] = {}
    for rivals in groups(cases):
        if not all(case.shared_state or (case.take_turns and not is_unbroken(case)) for case in rivals):
            gathered.append(rivals)
        elif (others := filling.get(rivals[0].name)) and len(by_state([*others, *rivals])) <= MOST_STATES:
            others += rivals
        else:
            gathered.append(rivals)
            filling[rivals[0].name] = rivals
    return gathered


def by_state(cases: Iterable[Case]) -> list[list[Case]]:
    """Return the cases gathered into those that must live in one process."""
    gathered: dict[object, list[Case]] = {}
    for case in cases:
        state = (case.candidate, case.shared_state) if case.shared_state else case
        gathered.setdefault(state, []).append(case)
    return [*gathered.values()]


def is_unbroken(case: Case) -> bool:
    """Tell whether the case must run in one piece: a pause would drain its queue or lift its load."""
    return bool(case.rate or case.background)


def is_timed(case: Case) -> bool:
    """Tell whether the clock, and not a count, ends the case."""
    return bool(case.duration and not case.rate)


def warmup_calls(case: Case, options: TimingOptions) -> int:
    return options.warmup if case.warmup is None else case.warmup


def planned_calls(case: Case, options: TimingOptions) -> int:
    """Return the number of measured calls, in whole passes over the case's items."""
    calls = max(round(case.rate * case.duration), 1) if case.rate and case.duration else case.iterations
    return whole_passes(case, calls or options.iterations)


def whole_passes(case: Case, calls: int) -> int:
    return calls + -calls % len(case.items or [None])


def count_rounds(cases: Sequence[Case], options: TimingOptions) -> int:
    def most(case: Case) -> int:
        callers = case.concurrency or 1
        return planned_calls(case, options) // (callers * _CALLS_PER_CALLER if callers > 1 else 1)

    counted = [most(case) for case in cases if not is_timed(case) and not is_unbroken(case)]
    return max(min([ROUNDS, *counted]), 1)


def block_size(case: Case, calls: int, rounds: int, round_: int) -> int:
    """Return a round's share of `calls`, as a multiple of the concurrency in all rounds but the last."""
    callers = case.concurrency or 1
    waves, rest = divmod(calls, callers)
    share = waves * (round_ + 1) // rounds - waves * round_ // rounds
    return share * callers + (rest if round_ == rounds - 1 else 0)
