"""Time to a verdict, and false alarms, beside pyperf and pytest-benchmark at their default settings.

The tools take turns. Each peer's run is compared with the one before it. pyperf samples for a set time
whatever the noise, so three of its runs are enough to time it.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import against
from harness import Figure, Ratio, at_most, finish, rate

IMPORTS = "from query import database, query, stretched"
OURS = f"""
import memobench as mb
{IMPORTS}

def verdict(factor, seed, **settings):
    cases = [
        mb.Case("query", lambda ctx, by=by: stretched(query, ctx.state, by), candidate=name, setup=database)
        for name, by in (("old", 1), ("new", factor))
    ]
    print(mb.compare(mb.run(cases, processes=4, until="verdict", seed=seed, **settings)).verdict[0])
"""
FINE = "tolerance=0.005, max_time=40"
PYPERF = f"import pyperf\n{IMPORTS}\npyperf.Runner().bench_func('query', stretched, query, database(), 1)"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parent)}


def python(folder, *arguments):
    """Return what a fresh interpreter prints, and how long it took with its start-up."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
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


@contextmanager
def live_kernel(folder):
    """Yield a function that runs code in a Jupyter kernel which has already given one verdict."""
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(cwd=folder, env=ENVIRONMENT, stderr=subprocess.DEVNULL)

    def execute(code):
        messages, started = [], time.perf_counter()
        reply = client.execute_interactive(code, output_hook=messages.append)
        took = time.perf_counter() - started
        if reply["content"]["status"] != "ok":
            sys.exit(reply["content"]["evalue"])
        printed = (each["content"]["text"] for each in messages if each["content"].get("name") == "stdout")
        return "".join(printed).strip(), took

    try:
        execute(f"{OURS}\nverdict(2, 0)")
        yield execute
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def median_s(results):
    return statistics.median(took for _, took in results)


def alarms(results):
    return [verdict in ("better", "worse") for verdict, _ in results]


def seen(results):
    return [verdict == "worse" for verdict, _ in results]


class Pyperf:
    def __init__(self, folder, options):
        Path(folder, "theirs.py").write_text(PYPERF)
        self._folder, self._options = folder, options
        self.runs, self.alarms = [], []

    def run(self):
        before, now = (f"{number}.json" for number in (len(self.runs) - 1, len(self.runs)))
        arguments = ("--quiet", "--inherit-environ=PYTHONPATH", "--output", now, *self._options)
        self.runs.append(python(self._folder, "theirs.py", *arguments))
        if len(self.runs) > 1:
            said, _ = python(self._folder, "-m", "pyperf", "compare_to", before, now)
            self.alarms.append("not significant" not in said.lower())


def figures(folder, in_kernel, trials, fine_trials, pyperf_options):
    def pytest_benchmark():
        return pytest_benchmark_median_s("benchmark(stretched, query, database(), 1)")

    pyperf, repository = Pyperf(folder, pyperf_options), against.make_repository(Path(folder, "repository"))
    unchanged, cold, live, edited, slowed, imports, medians = [], [], [], [], [], [], [pytest_benchmark()]
    for trial in range(trials):
        if trial in (0, trials // 2):
            pyperf.run()
            imports.append(python(folder, "-c", "import pandas, scipy.special"))
        if trial % 2 == 0:
            medians.append(pytest_benchmark())
        cold.append(python(folder, "-c", f"{OURS}\nverdict(1.05, {trial})"))
        live.append(in_kernel(f"verdict(1.05, {trial})"))
        unchanged += [in_kernel(f"verdict(1, {seed})") for seed in (2 * trial, 2 * trial + 1)]
        edited.append(against.trial(repository, 1, trial))
        slowed.append(against.trial(repository, 1.05, trial))
    pyperf.run()

    theirs_s = 2 * median_s(pyperf.runs)
    yield Figure("pyperf's two runs", f"{theirs_s:.1f} s (twice the median of {len(pyperf.runs)})")
    for what, results, times in (
        ("a verdict from a cold start", cold, 20),
        ("a verdict in a live kernel", live, 30),
        ("the whole `against` command", slowed, 10),
    ):
        ratio = Ratio(took / theirs_s for _, took in results)
        detail = f"1/{1 / ratio:.1f}, in {median_s(results):.2f} s"
        yield at_most(f"{what} on +5%, to pyperf's two runs", ratio, 1 / times, detail=detail)
        yield rate("that verdict is right", seen(results), least=90)
    yield Figure("starting Python with pandas and scipy.special", f"{median_s(imports):.2f} s")
    yield rate('false alarms, `until="verdict"`', alarms(unchanged), most=5)
    yield Figure("time to a verdict on unchanged code, in a live kernel", f"{median_s(unchanged):.1f} s")
    yield rate("false alarms, `against` on an edit that changes nothing", alarms(edited), most=5)
    yield Figure("the whole `against` command on that edit", f"{median_s(edited):.1f} s")
    yield rate("false alarms, pyperf's `compare_to`", pyperf.alarms)
    grew = [later > 1.05 * earlier for earlier, later in pairwise(medians)]
    yield rate("false alarms, pytest-benchmark's median up by over 5%", grew)

    pairs = [[in_kernel(f"verdict({by}, {seed}, {FINE})") for by in (1, 1.01)] for seed in range(fine_trials)]
    unchanged, slowed = zip(*pairs, strict=True)
    yield rate(f"+1% seen, with `{FINE}`", seen(slowed), least=90)
    yield rate(f"false alarms, with `{FINE}`", alarms(unchanged), most=5)
    yield Figure("time to those verdicts", f"{median_s(slowed):.1f} and {median_s(unchanged):.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--fine-trials", type=int, default=20)
    parser.add_argument(
        "--tiny", action="store_true", help="one trial, and few values from pyperf: a smoke test"
    )
    given = parser.parse_args()
    settings = (1, 1, ["--processes=2", "--loops=1"]) if given.tiny else (given.trials, given.fine_trials, [])
    with tempfile.TemporaryDirectory() as scratch, live_kernel(scratch) as execute:
        finish(figures(scratch, execute, *settings))
