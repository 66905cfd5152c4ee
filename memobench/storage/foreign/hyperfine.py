"""What hyperfine exports, as JSON (versions 1 and 2) or as CSV. Every time is a process of its own."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from msgspec import Struct, field

from ... import columns, schema
from ...errors import MemobenchError
from ...files.cells import CellError, decimal_mark, numbers, typed_parameters
from ...files.delimited import TableStart, possible_starts, read_cells
from ...files.text import PathLike
from ...files.validation import MS_PER_SECOND, Amount, Name, shaped
from ..csv_file import refuse_totals
from ..frames import MS_PER_UNIT, params, samples_from, summary_from

TOOL = "hyperfine"
_STATISTICS = {
    "mean": columns.MEAN_MS,
    "median": columns.MEDIAN_MS,
    "min": columns.MIN_MS,
    "max": columns.MAX_MS,
}
_COMMAND, _UNIT, _PARAMETER = ("command", "unit", "parameter_")


class _Quantity(Struct):
    value: Amount


class _Measurement(Struct):
    time_wall_clock: _Quantity
    memory_peak_resident: _Quantity | None = None
    exit_code: int | None = 0


class _Parameter(Struct):
    value: str


class _Command(Struct):
    command: Name
    name: Name | None = None
    parameters: dict[str, str | _Parameter] = field(default_factory=dict)
    # Version 1 has a list for each quantity, and version 2 a list of measurements.
    times: list[Amount] = field(default_factory=list)
    exit_codes: list[int | None] | None = None
    memory_usage_byte: list[Amount] | None = None
    measurements: list[_Measurement] = field(default_factory=list)


class _Export(Struct):
    results: list[_Command]


def read(data: dict[str, Any], path: PathLike) -> pd.DataFrame:
    commands = shaped(data, _Export, path, "hyperfine export").results
    settings = [
        {name: value if isinstance(value, str) else value.value for name, value in each.parameters.items()}
        for each in commands
    ]
    parts = []
    processes = 0
    largest_so_far = 0.0
    for command, keys in zip(
        commands, _series_keys([each.name or each.command for each in commands], settings), strict=True
    ):
        if measured := command.measurements:
            times = [each.time_wall_clock.value for each in measured]
            codes = [each.exit_code for each in measured]
            sizes = [each.memory_peak_resident.value if each.memory_peak_resident else 0 for each in measured]
        else:
            times = command.times
            codes = [0] * len(times) if command.exit_codes is None else command.exit_codes
            sizes = command.memory_usage_byte or []
        # Version 1 reports the largest of all its children so far, which may be an earlier command.
        peaks = [size if size > largest_so_far else None for size in sizes]
        largest_so_far = max([largest_so_far, *sizes])
        part = {
            **keys,
            # Counted through the file: no two commands share a process, so none may look paired.
            schema.PROCESS: list(range(processes, processes + len(times))),
            schema.ITERATION: list(range(len(times))),
            schema.DURATION_MS: [seconds * MS_PER_SECOND for seconds in times],
            schema.CONCURRENCY: 1,
            schema.OK: [code == 0 for code in codes],
            schema.ERROR_TYPE: [None if code == 0 else "CalledProcessError" for code in codes],
            schema.ERROR_MESSAGE: [_failure(code) for code in codes],
        }
        if any(peaks):
            part[schema.PEAK_MB] = [size and size / schema.BYTES_PER_MB for size in peaks]
        parts.append(part)
        processes += len(times)
    return samples_from(parts, path, TOOL)


def _series_keys(commands: Iterable[str], settings: Sequence[Mapping[str, str]]) -> list[dict[str, Any]]:
    """Return each command's case and parameters. A command that was given twice is numbered."""
    names = {name for setting in settings for name in setting}
    typed = {name: typed_parameters(setting.get(name, "") for setting in settings) for name in names}
    seen: Counter[object] = Counter()
    keys = []
    for command, setting in zip(commands, settings, strict=True):
        identity = (command, *setting.items())
        seen[identity] += 1
        keys.append(
            {
                schema.CASE: command + (f" #{seen[identity]}" if seen[identity] > 1 else ""),
                **params({name: typed[name][text] for name, text in setting.items()}),
            }
        )
    return keys


def _failure(code: int | None) -> str | None:
    if code is None:
        return "ended by a signal"
    return f"exit status {code}" if code else None


def find_csv_header(text: str) -> TableStart | None:
    for start in possible_starts(text):
        names = {*_names(start)}
        if {_COMMAND, "stddev", *_STATISTICS} <= names and schema.DURATION_MS not in names:
            return start
    return None


def read_csv(text: str, header: TableStart, path: PathLike) -> pd.DataFrame:
    """Read what --export-csv writes: a row of statistics for each command, and no samples."""
    cells = read_cells(text, path, header, "mean", _names(header))
    refuse_totals(cells, path, _COMMAND)
    try:
        mark = decimal_mark((cells[name] for name in _STATISTICS), header.separator)
        scale = _scale(cells)
        times = {column: numbers(cells[name], mark) * scale for name, column in _STATISTICS.items()}
        for name, column in _STATISTICS.items():
            if (wrong := ~times[column].between(0, 1e18)).any():
                raise CellError(cells[name], wrong, "which no command can take; correct it")
        if (unnamed := cells[_COMMAND].eq("")).any():
            raise CellError(cells[_COMMAND], unnamed, "but every row needs one; fill it in or delete the row")
    except CellError as error:
        raise MemobenchError(f"{path}, row {error.row}: {error}") from error
    settings = [
        {str(name).removeprefix(_PARAMETER): text for name, text in row.items() if _PARAMETER in str(name)}
        for row in cells.to_dict("records")
    ]
    figures = pd.DataFrame(times | {columns.P50_MS: times[columns.MEDIAN_MS]}).to_dict("records")
    rows = zip(_series_keys(cells[_COMMAND], settings), figures, strict=True)
    return summary_from([{**keys, **row} for keys, row in rows], path, TOOL)  # type: ignore[dict-item]


def _names(start: TableStart) -> list[str]:
    # Version 2 puts the quantity before each statistic.
    return [cell.lower().removeprefix("time_wall_clock_") for cell in start.cells]


def _scale(cells: pd.DataFrame) -> "pd.Series[float] | float":
    """Return the milliseconds in one unit. Version 1 has no column for it, and always writes seconds."""
    if _UNIT not in cells:
        return MS_PER_UNIT["s"]
    scale = cells[_UNIT].str.lower().map(MS_PER_UNIT)
    if scale.isna().any():
        raise CellError(cells[_UNIT], scale.isna(), f"not one of {', '.join(MS_PER_UNIT)}; export it again")
    return scale
