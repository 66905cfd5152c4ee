"""The hot paths against their budgets, and how seeding grows."""

import json
import os
import subprocess
import sys
import time

from harness import Figure, at_most, finish, in_turns, seconds

from memobench.adapters.memories.sqlite_memory import SqliteMemory
from memobench.awaiting import sync_or_async
from memobench.gates.budgets import TOLERANCE
from memobench.protocols import AgentMemory
from memobench.workloads.hot_path.operations import HotPathState
from memobench.workloads.store_handle import StoreHandle


def command(*options):
    """Return the results of `memobench hot-paths`, its peak resident memory in GB, and its seconds."""
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "memobench", "hot-paths", "--json", *options]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    if not output:
        sys.exit(f"`memobench hot-paths {' '.join(options)}` printed nothing; run it to see why")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return json.loads(output)["results"], peak_gb, time.perf_counter() - started


def nearest_to_budget(results, size):
    def share(result):
        return (result["measured_p95_ms"] or float("inf")) / result["target_p95_ms"]

    worst = max(results, key=share)
    passed = sum(result["status"] == "pass" for result in results)
    measured = f"{share(worst):.2g}× ({worst['operation']}); {passed} of {len(results)} pass"
    return f"hot paths, {size}: highest p95 over its budget", measured, passed == len(results)


def seeding(rows):
    memory = SqliteMemory()
    store = StoreHandle("seeded", memory, AgentMemory, stores=True, is_factory=False)
    store.adapter = memory
    try:
        return seconds(sync_or_async(HotPathState(rows, store).seed))
    finally:
        memory.close()


def figures():
    for size, options in (("500 rows", ()), ("10,000 rows", ("--scale", "10000"))):
        measure, measured, met = nearest_to_budget(command(*options)[0], size)
        yield Figure(measure, measured, f"at most {TOLERANCE:g}×", met)

    ratio, large, small = in_turns(lambda: seeding(100_000), lambda: seeding(10_000), rounds=5)
    yield at_most("seeding 100,000 rows over 10,000", ratio, 13, detail=f"{large:.2f} s, {small:.2f} s")


if __name__ == "__main__":
    finish(figures())
