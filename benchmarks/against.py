"""`memobench against` on a real scratch repository: an edit that changes nothing, and one that costs 5%."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Figure, finish, rate

STORE = """
from query import database, query, stretched

def search(connection):  # {remark}
    stretched(query, connection, {factor})
"""
BENCH = """
import memobench as mb
import store

suite = mb.Suite("store", [mb.Case("search", lambda ctx: store.search(ctx.state), setup=store.database)])
"""


def make_repository(root):
    (root / "src").mkdir()
    shutil.copy(Path(__file__).with_name("query.py"), root / "src")
    (root / "src/store.py").write_text(STORE.format(remark="as committed", factor=1))
    (root / "bench.py").write_text(BENCH)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Add the store"]):
        subprocess.run([*git, *command], cwd=root, check=True, capture_output=True)


def trial(root, factor, seed):
    """Return the verdict, the exit status and the seconds taken."""
    (root / "src/store.py").write_text(STORE.format(remark=f"edit {seed}", factor=factor))
    command = [sys.executable, "-m", "memobench", "against", "bench.py", "--format=json", f"--seed={seed}"]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=root, stdout=subprocess.PIPE)
    return json.loads(done.stdout)[0]["verdict"], done.returncode, time.perf_counter() - started


def figures(root, trials):
    make_repository(root)
    unchanged, slowed = zip(
        *((trial(root, 1, seed), trial(root, 1.05, seed)) for seed in range(trials)), strict=True
    )
    alarms = [verdict in ("better", "worse") for verdict, *_ in unchanged]
    yield rate("an edit that changes nothing, called better or worse", alarms, most=5)
    yield rate(
        "an uncommitted 5% slowdown, caught with exit 1",
        [one[:2] == ("worse", 1) for one in slowed],
        least=90,
    )
    yield Figure("the whole command", f"{statistics.median(took for *_, took in slowed):.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    with tempfile.TemporaryDirectory() as scratch:
        finish(figures(Path(scratch), parser.parse_args().trials))
