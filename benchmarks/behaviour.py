"""How long the scenarios take on SqliteMemory, with default settings and no model."""

import time

from harness import Figure, at_most, finish

import memobench as mb

REFERENCE = ["forget", "isolation", "restart"]


def figures():
    started = time.perf_counter()
    scenarios = mb.corpora.scenarios()
    samples = mb.evaluate({"sqlite": mb.adapters.SqliteMemory}, scenarios, progress=False)
    yield at_most(
        "all scenarios, on SqliteMemory and the bm25 control", time.perf_counter() - started, 30, " s"
    )

    own = samples[samples["candidate"] == "sqlite"]
    yield Figure("checks run", f"{(~own['pending']).sum()}", "220", (~own["pending"]).sum() == 220)
    passed = own.loc[own["category"].isin(REFERENCE), "passed"]
    yield Figure(f"passed in {', '.join(REFERENCE)}", f"{passed.sum():.0f}", "all 60", passed.sum() == 60)
    size = mb.evaluate({}, scenarios, dry_run=True).set_index("stage")["calls"]
    yield Figure("each system's work", f"{size['ingest']} chats, {size['retrieve']} questions")


if __name__ == "__main__":
    finish(figures())
