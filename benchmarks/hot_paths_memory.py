"""The memory that the hot paths take at a million rows."""

import argparse

from harness import Figure, at_most, finish
from hot_paths import command, nearest_to_budget


def figures(rows):
    results, peak_gb, elapsed = command("--scale", str(rows))
    yield at_most(f"hot paths, {rows:,} rows: peak memory", peak_gb, 2, " GB", f"{elapsed:.0f} s in all")
    yield Figure(*nearest_to_budget(results, f"{rows:,} rows")[:2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    finish(figures(parser.parse_args().rows))
