"""Naming a row by its case, parameters and phase."""

import re
from collections.abc import Sequence

from .. import schema
from ..analysis.records import Row, settings_label, text_of


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def candidate_label(row: Row) -> str:
    """Return who was measured, with the parameters that tell a sweep's points apart.

    >>> candidate_label({"case": "query", "candidate": "hnsw", "param_ef": 16})
    'hnsw (ef=16)'
    """
    name, settings = text_of(row, schema.CANDIDATE), settings_label(row)
    if name in ("", schema.DEFAULT_CANDIDATE):
        return settings or text_of(row, schema.CASE)
    return name + (f" ({settings})" if settings else "")


def baseline_label(baseline: str) -> str:
    """Return a comparison's baseline as it reads in a sentence: a candidate's name, or an earlier run."""
    if baseline == "earlier":
        return "the earlier run"
    return f"run {baseline}" if re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{6}", baseline) else baseline
