"""gemini-cli's baselines of time and of memory: one figure of each kind for a scenario."""

from typing import Any

import pandas as pd

from ... import columns, schema
from ...errors import MemobenchError, suggest
from ...files.text import PathLike
from ...files.validation import Amount, shaped
from ..frames import summary_from

TOOL = "gemini-cli"
_KIND = "gemini-cli baseline"
# Each field's column, and how many of the field's units make one of ours.
_FIELDS = {
    "wallClockMs": (columns.MEDIAN_MS, 1),
    "cpuTotalUs": (schema.CPU_MS, 1000),
    "heapUsedMB": (schema.MEMORY_MB, 1),
    "heapUsedBytes": (schema.MEMORY_MB, schema.BYTES_PER_MB),
    "rssMB": (schema.RSS_MB, 1),
    "rssBytes": (schema.RSS_MB, schema.BYTES_PER_MB),
}
MARKS = tuple(_FIELDS)


def read(data: dict[str, Any], path: PathLike) -> pd.DataFrame:
    rows = []
    for name, raw in shaped(data["scenarios"], dict[str, Any], f"{path}, scenarios", _KIND).items():
        place = f'{path}, scenario "{name}"'
        scenario = shaped(raw, dict[str, Any], place, _KIND)
        row: dict[str, Any] = {
            column: shaped(scenario[key], Amount, f"{place}, {key}", _KIND) / units
            for key, (column, units) in _FIELDS.items()
            if key in scenario
        }
        if columns.MEDIAN_MS not in row and schema.MEMORY_MB not in row:
            unknown = next((key for key in scenario if key not in _FIELDS), "")
            raise MemobenchError(f"{place}: no wall time or heap size; {suggest(unknown, _FIELDS)}")
        rows.append({schema.CASE: name, columns.P50_MS: row.get(columns.MEDIAN_MS), **row})
    return summary_from(rows, path, TOOL)
