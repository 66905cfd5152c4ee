"""The footnote that says where a chart's samples come from."""

from collections.abc import Callable

import pandas as pd

from .. import schema
from ..analysis.records import records
from ..display.escaping import shortened

SHARED_CI = "shared CI runner: absolute times are illustrative"


def footnote(frame: pd.DataFrame) -> str:
    """Return the stamp in one line, from the frame's columns or else from its long stamps.

    >>> footnote(pd.DataFrame({"machine": ["Linux x86_64"], "backend": "stub", "commit": "4f2a91c07e-dirty"}))
    'Linux x86_64 · stub back end · commit 4f2a91c-dirty'
    """
    if schema.MACHINE not in frame and (stamps := schema.stamps(frame)):
        frame = pd.DataFrame(stamps.values())
        if {"os", "architecture", "cpu_count", "cpu_model"} <= set(frame.columns):
            frame[schema.MACHINE] = [
                "{os} {architecture}, {cpu_count} × {cpu_model}".format_map(stamp) for stamp in records(frame)
            ]

    def part(column: str, template: str, plural: str, brief: Callable[[str], str] = str) -> str:
        values = _values(frame, column)
        if len(values) > 2:
            return f"{len(values)} {plural}"
        return (
            template.format(" and ".join(shortened(brief(value), 90) for value in values)) if values else ""
        )

    parts = [
        part(schema.MACHINE, "{}", "machines"),
        part(schema.BACKEND, "{} back end", "kinds of back end"),
        part(schema.VERSION, "memobench {}", "versions of memobench"),
        part(schema.COMMIT, "commit {}", "commits", short_commit),
        part(schema.DATASET, "data set {}", "data sets", lambda digest: digest[:12]),
        part(schema.LABELS, "{} questions", "kinds of labels"),
        SHARED_CI if {"True", "true", "1", "1.0"} & set(_values(frame, schema.SHARED_CI)) else "",
    ]
    return " · ".join(filter(None, parts))


def short_commit(commit: str) -> str:
    return commit[:7] + ("-dirty" if commit.endswith("-dirty") else "")


def _values(frame: pd.DataFrame, column: str) -> list[str]:
    values = frame[column].unique() if column in frame else ()
    return [str(value) for value in values if not pd.isna(value) and str(value)]
