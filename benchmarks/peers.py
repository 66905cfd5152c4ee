"""Time to a verdict, and false alarms, beside pyperf and pytest-benchmark at their default settings.

Each peer's run is compared with the one before it, so n trials take n + 1 runs.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from harness import Figure, at_most, finish, rate

IMPORTS = "from query import database, query, stretched"
OURS = f"""
import sys
import memobench as mb
{IMPORTS}
cases = [
    mb.Case("query", lambda ctx, by=by: stretched(query, ctx.state, by), candidate=name, setup=database)
    for name, by in (("old", 1), ("new", float(sys.argv[1])))
]
print(mb.compare(mb.run(cases, processes=4, until="verdict", max_time=10, seed=int(sys.argv[2]))).verdict[0])
"""
PYPERF = f"import pyperf\n{IMPORTS}\npyperf.Runner().bench_func('query', stretched, query, database(), 1)"


def python(folder, *arguments):
    """Return what a fresh interpreter prints, and how long it took with its start-up."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parent)}
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout.strip(), time.perf_counter() - started


def pytest_benchmark_median_s(statement):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_it.py").write_text(f"{IMPORTS}\ndef test_it(benchmark):\n    {statement}\n")
        only_the_peer = ("--disable-plugin-autoload", "-p", "pytest_benchmark.plugin")
        python(folder, "-m", "pytest", *only_the_peer, "--benchmark-json=out.json")
        return json.loads(Path(folder, "out.json").read_text())["benchmarks"][0]["stats"]["median"]


def figures(folder, trials):
    Path(folder, "ours.py").write_text(OURS)
    Path(folder, "theirs.py").write_text(PYPERF)
    run_pyperf = ("theirs.py", "--quiet", "--inherit-environ=PYTHONPATH", "--output")
    pyperf_s = [python(folder, *run_pyperf, "0.json")[1]]
    medians = [pytest_benchmark_median_s("benchmark(stretched, query, database(), 1)")]
    unchanged, slowed, pyperf_alarms, imports_s = [], [], [], []
    # The tools take turns, so that they all meet the same machine.
    for trial in range(trials):
        unchanged.append(python(folder, "ours.py", "1", str(trial)))
        medians.append(pytest_benchmark_median_s("benchmark(stretched, query, database(), 1)"))
        if trial % 5 < 2:
            slowed.append(python(folder, "ours.py", "1.05", str(trial)))
        if trial % 10 == 0:
            imports_s.append(python(folder, "-c", "import pandas, scipy.stats")[1])
            files = [f"{number}.json" for number in (len(pyperf_s) - 1, len(pyperf_s))]
            pyperf_s.append(python(folder, *run_pyperf, files[1])[1])
            pyperf_alarms.append(
                "not significant" not in python(folder, "-m", "pyperf", "compare_to", *files)[0].lower()
            )

    ours_s, theirs_s = statistics.median(took for _, took in slowed), 2 * statistics.median(pyperf_s)
    detail = f"{ours_s:.1f} and {theirs_s:.1f} s"
    yield at_most("time to a verdict on +5%, to pyperf's two runs", ours_s / theirs_s, 0.1, detail=detail)
    yield Figure("of that, starting Python with pandas and scipy", f"{statistics.median(imports_s):.1f} s")
    yield rate("that verdict is right", [verdict == "worse" for verdict, _ in slowed], least=90)
    yield rate(
        'false alarms, `until="verdict"`',
        [verdict in ("better", "worse") for verdict, _ in unchanged],
        most=5,
    )
    yield rate("false alarms, pyperf's `compare_to`", pyperf_alarms)
    grew = [later > 1.05 * earlier for earlier, later in pairwise(medians)]
    yield rate("false alarms, pytest-benchmark's median up by over 5%", grew)
    yield Figure(
        "time to a verdict on unchanged code", f"{statistics.median(took for _, took in unchanged):.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=100)
    with tempfile.TemporaryDirectory() as scratch:
        finish(figures(scratch, parser.parse_args().trials))
