"""Run the named benchmarks and then the audit, say how long each took, and fail if any missed a target."""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


def run(name, command):
    started = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    took = time.perf_counter() - started
    print(f"\n## {name}, in {took:.0f} s\n\n{done.stdout}", end="", flush=True)
    return name, took, done.returncode


def benchmark(name):
    return run(name, [sys.executable, FOLDER / f"{name}.py"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("alone", nargs="*", help="these have the machine to themselves")
    parser.add_argument("--side-by-side", nargs="*", default=[], help="two of these run at once")
    parser.add_argument("--no-audit", action="store_true")
    arguments = parser.parse_args()
    results = [*map(benchmark, arguments.alone)]
    if not arguments.no_audit:
        results.append(run("audit", [FOLDER.parent / "scripts" / "audit"]))
    with ThreadPoolExecutor(2) as pool:
        results += pool.map(benchmark, arguments.side_by_side)
    print("\n| benchmark | seconds | passed |\n|---|---:|---|")
    for name, took, status in results:
        print(f"| {name} | {took:.0f} | {'NO' if status else 'yes'} |")
    sys.exit(any(status for *_, status in results))
