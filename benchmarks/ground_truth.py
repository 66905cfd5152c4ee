"""The memory that `recall` needs for exact answers on 100,000 × 384 vectors and 1,000 queries."""

import resource
import sys

from harness import Figure, at_most, finish, seconds

import memobench as mb


def figures():
    corpus = mb.corpora.synthetic(100_000, 384, queries=1000)

    def build():
        mb.workloads.recall(mb.adapters.NumpyStore, corpus)

    first, again = seconds(build), seconds(build)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    yield at_most("peak memory of the whole process, corpus included", peak_bytes / 1e6, 1000, " MB")
    yield Figure("building the workload", f"{first:.1f} s")
    yield Figure("building it again, as each point of a sweep does", f"{again:.1f} s")


if __name__ == "__main__":
    finish(figures())
