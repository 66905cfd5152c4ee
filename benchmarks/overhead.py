"""What the runner itself adds, beside bare loops and pytest-benchmark."""

import asyncio
import statistics
import subprocess
import sys
import time
from time import perf_counter_ns

import numpy as np
from harness import at_least, at_most, between, finish, in_turns, seconds
from peers import pytest_benchmark_median_s
from query import database, query

import memobench as mb

MILLION = 1_000_000


def empty():
    pass


def bare_loop(work, calls):
    times = []
    for _ in range(calls):
        started = perf_counter_ns()
        work()
        times.append(perf_counter_ns() - started)
    return times


def measure(what, **settings):
    return mb.run(what, progress=False, **settings)


def reading_ns():
    return measure(empty, iterations=50_000)["duration_ms"].median() * 1e6


def tail_shape(times):
    return np.quantile(times, 0.95) / np.median(times)


async def bare_pool(calls, workers):
    indices = iter(range(calls))

    async def work():
        for _ in indices:
            await asyncio.sleep(0)

    await asyncio.gather(*(work() for _ in range(workers)))


def python(*arguments):
    return lambda: seconds(
        lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    )


def figures():
    measure(empty)
    ratio, ours, bare = in_turns(reading_ns, lambda: statistics.median(bare_loop(empty, 50_000)), rounds=15)
    yield at_most(
        "an empty call's reading, to a bare loop's", ratio, 1.2, detail=f"{ours:.0f} and {bare:.0f} ns"
    )

    pedantic = "benchmark.pedantic(lambda: None, rounds=50_000, iterations=1)"
    ratio, ours, theirs = in_turns(reading_ns, lambda: pytest_benchmark_median_s(pedantic) * 1e9, rounds=5)
    detail = f"{ours:.0f} and {theirs:.0f} ns"
    yield at_most("the same, to pytest-benchmark's at one call a round", ratio, 1, detail=detail)

    ratio, ours, bare = in_turns(
        lambda: seconds(lambda: measure(empty, iterations=MILLION)),
        lambda: seconds(lambda: bare_loop(empty, MILLION)),
    )
    yield at_most(
        "1,000,000 empty calls, frame included, to a bare loop",
        ratio,
        1.5,
        detail=f"{ours:.2f} and {bare:.2f} s",
    )

    calls, yielding = 200_000, mb.Case("yield", lambda: asyncio.sleep(0), concurrency=64)
    ratio, ours, bare = in_turns(
        lambda: calls / seconds(lambda: measure(yielding, iterations=calls)),
        lambda: calls / seconds(lambda: asyncio.run(bare_pool(calls, 64))),
    )
    detail = f"{ours:,.0f} and {bare:,.0f}"
    yield at_least("async calls a second at concurrency 64, to a bare pool's", ratio, 0.7, detail=detail)

    first, second = database(), database()
    in_rounds = {"first": lambda: query(first), "second": lambda: query(second)}
    ratio, ours, bare = in_turns(
        lambda: tail_shape(measure(in_rounds).query("candidate == 'first'")["duration_ms"]),
        lambda: tail_shape(bare_loop(in_rounds["first"], 220)[20:]),
        rounds=41,
    )
    detail = f"{ours:.2f} and {bare:.2f}"
    yield between("the query's p95 over its median, to a plain loop's", ratio, 0.85, 1.15, detail=detail)

    for kind, sleep in (("sync", time.sleep), ("async", asyncio.sleep)):
        samples = measure(mb.Case("sleep", lambda sleep=sleep: sleep(0.01), concurrency=4))
        throughput = mb.summarize(samples)["throughput_per_s"][0]
        yield between(f"four concurrent 10 ms sleeps, {kind}", throughput, 360, 400, " a second")

    for name, arguments in (
        ("import memobench", ("-c", "import memobench")),
        ("memobench --help", ("-m", "memobench", "--help")),
    ):
        ratio, ours, theirs = in_turns(python(*arguments), python("-c", "import pandas"))
        yield at_most(
            f"`{name}`, to `import pandas`", ratio, 0.5, detail=f"{ours * 1e3:.0f} and {theirs * 1e3:.0f} ms"
        )


if __name__ == "__main__":
    finish(figures())
