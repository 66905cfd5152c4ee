"""Kill saved runs at random moments, and see what is left and whether it resumes to a whole run.

Every call writes a random ticket to a file of its own run, and returns it as a column. That file, which
memobench knows nothing of, says which calls were made.
"""

import argparse
import contextlib
import itertools
import multiprocessing
import os
import random
import signal
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

from harness import Figure, finish, rate

import memobench as mb
from memobench.measure.rounds import ROUNDS

CASES, CANDIDATES = ("first", "second"), ("a", "b")
BLOCK_CALLS = 2
ROW = ["case", "candidate", "process", "iteration"]
PATIENCE_S = 300


class Outcome(NamedTuple):
    lost_a_block: bool
    passed_a_gate: bool
    outlived_the_signal: bool
    resumed_wrongly: bool


def measure(folder, processes, *, resume=False):
    tickets = str(folder / "tickets")

    def case(name, candidate):
        def ticket(_, ctx):
            number = random.SystemRandom().getrandbits(48)
            with Path(tickets).open("a") as file:
                file.write(f"{name}/{candidate}/{os.getpid()}/{ctx.iteration // BLOCK_CALLS} {number}\n")
            return {"ticket": number}

        return mb.Case(name, lambda: time.sleep(0.0002), candidate=candidate, score=ticket)

    return mb.run(
        [*itertools.starmap(case, itertools.product(CASES, CANDIDATES))],
        iterations=ROUNDS * BLOCK_CALLS,
        warmup=0,
        processes=processes,
        progress=False,
        save_to=folder / "run.parquet",
        resume=resume,
    )


def calls_made(folder):
    """Return each call's block and ticket, in order."""
    return [line.split() for line in (folder / "tickets").read_text().split("\n")[:-1]]


def kill(folder, processes, number, after_calls, delay_s):
    """Return the exit code of a run that gets the signal a little after so many calls."""
    (folder / "tickets").touch()
    child = multiprocessing.get_context("fork").Process(target=measure, args=(folder, processes))
    child.start()
    while child.is_alive() and len(calls_made(folder)) < after_calls:
        time.sleep(0.002)
    time.sleep(delay_s)
    if child.is_alive():
        os.kill(child.pid, number)
    child.join(PATIENCE_S)
    exit_code = child.exitcode
    child.kill()
    return exit_code


def trial(folder, processes, number, chance):
    """Return what went wrong, or None if the run had finished before the signal came."""
    whole = {*itertools.product(CASES, CANDIDATES, range(processes or 1), range(ROUNDS * BLOCK_CALLS))}
    # From the second block on, so that there is a finished one to lose.
    after_calls = chance.randint(BLOCK_CALLS + 1, len(whole))
    exit_code = kill(folder, processes, number, after_calls, chance.uniform(0, 0.003))
    made = calls_made(folder)
    left = mb.load(folder / "run.parquet")
    if len(left) == len(whole) and set(left["stopping"]) == {"count"}:
        return None

    finished = {int(ticket) for block, ticket in made if block != made[-1][0]}
    # A replicate is over for certain once another has begun.
    replicates = left.sort_values("start_ms").groupby(["case", "process"], observed=True, sort=False)
    to_keep = {ticket for _, rows in [*replicates][:-1] for ticket in rows["ticket"]}
    measure(folder, processes, resume=True)
    resumed = mb.load(folder / "run.parquet")
    is_whole = sorted(resumed[ROW].itertuples(index=False, name=None)) == sorted(whole)
    is_kept = resumed["ticket"].is_unique and to_keep <= set(resumed["ticket"])
    return Outcome(
        lost_a_block=not finished <= set(left["ticket"]),
        passed_a_gate=mb.check(left).ok,
        outlived_the_signal=exit_code != -number,
        resumed_wrongly=not (is_whole and is_kept and mb.check(resumed).ok),
    )


def figures(runs, seed):
    chance, too_late = random.Random(seed), 0
    kinds = [*itertools.product((0, 2), (signal.SIGTERM, signal.SIGKILL))]
    for processes, number in kinds:
        outcomes = []
        while len(outcomes) < max(runs // len(kinds), 1):
            # Outside the checkout, where a commit meanwhile would rightly rule out resuming.
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                outcome = trial(Path(folder), processes, number, chance)
            outcomes += [outcome] if outcome else []
            too_late += outcome is None
        for fault, seen in zip(Outcome._fields, zip(*outcomes, strict=True), strict=True):
            yield rate(f"{number.name}, processes={processes}: {fault.replace('_', ' ')}", seen, most=0)
    yield Figure("runs that had finished before the signal, and were drawn again", str(too_late))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", mb.MemobenchWarning)
    finish(figures(arguments.runs, arguments.seed))
