"""`memobench against` on a real scratch repository, for `peers.py`."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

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
    (root / "src").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("query.py"), root / "src")
    (root / "src/store.py").write_text(STORE.format(remark="as committed", factor=1))
    (root / "bench.py").write_text(BENCH)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Add the store"]):
        subprocess.run([*git, *command], cwd=root, check=True, capture_output=True)
    return root


def trial(root, factor, seed):
    """Return the verdict on an uncommitted edit that takes `factor` times as long, and the seconds taken."""
    (root / "src/store.py").write_text(STORE.format(remark=f"edit {seed}", factor=factor))
    command = [sys.executable, "-m", "memobench", "against", "bench.py", "--format=json", f"--seed={seed}"]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    took, verdict = time.perf_counter() - started, json.loads(done.stdout)[0]["verdict"]
    if verdict == "worse" and done.returncode != 1:
        sys.exit(f"`memobench against` said worse, and exited with {done.returncode}")
    return verdict, took
