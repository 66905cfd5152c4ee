"""Telling a file's kind from its content, and handing it to its reader."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import MemobenchError
from ..files.text import NotResultsError, PathLike, parse_json, read_text, unreadable
from . import baseline_file, csv_file, history, parquet
from .foreign import (
    ai_memory,
    asv,
    criterion,
    gemini_cli,
    go_test,
    google_benchmark,
    hyperfine,
    memofs,
    pyperf,
    pytest_benchmark,
)
from .frames import checked
from .versions import BASELINE, HISTORY, MARK, REPORT

_Reader = Callable[[dict[str, Any], PathLike], pd.DataFrame]

_OURS: dict[str, _Reader] = {
    BASELINE.name: baseline_file.read,
    REPORT.name: memofs.read,
    HISTORY.name: ai_memory.read,
}
# A tool's list of results, and the fields of which its first entry has at least one. Many tools have a
# "results" or a "benchmarks", so the list's name alone would call their sound files damaged.
_BY_FIRST_ENTRY: tuple[tuple[str, tuple[str, ...], _Reader], ...] = (
    ("cases", ("iterations",), memofs.read),
    ("suites", ("result",), memofs.read),
    ("scenarios", gemini_cli.MARKS, gemini_cli.read),
    ("benchmarks", ("runs",), pyperf.read),
    ("benchmarks", ("run_type", "real_time"), google_benchmark.read),
    ("benchmarks", ("fullname",), pytest_benchmark.read),
    ("results", ("times", "exit_codes", "measurements"), hyperfine.read),
    ("results", ("measured_p95_ms", "operation"), ai_memory.read),
)
_BY_FIELDS: tuple[tuple[set[str], _Reader], ...] = (
    ({"commit_hash", "results", "params"}, asv.read),
    ({"iters", "times"}, criterion.read_sample),
    ({"mean", "median", "median_abs_dev", "std_dev"}, criterion.read_estimates),
)
_ZIP_MAGIC, _EXCEL_97_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# With a comment or a code fence above it, it is still meant as JSON, and the parser will name that line.
_JSON_START = re.compile(r'\s*+(?:(?://|#|```).*+\s*+){0,20}(?:\{|\[\s*(?:[\[\]{"\d]|$))')
# An object on one line, and then another: no single JSON document begins so.
_JSON_LINES = re.compile(r"\s*+\{[^\r\n]*\}[ \t]*+[\r\n]\s*+\{")
_UNKNOWN = (
    "an unknown format, not a results file of memobench, MemoFS's kit, ai-memory, gemini-cli, "
    "pytest-benchmark, pyperf, hyperfine, Google Benchmark, go test, criterion or asv; "
    "check the path, or give a table of its times to mb.load with duration= and unit="
)


def read(path: PathLike) -> pd.DataFrame:
    """Return a file's samples or, where it holds none, its summary."""
    if is_parquet(path):
        samples = parquet.read(path)
        checked(samples, path)
        return samples
    text = read_text(path)
    if not is_json(text):
        if header := hyperfine.find_csv_header(text):
            return hyperfine.read_csv(text, header, path)
        return go_test.read(text, path) if go_test.matches(text) else csv_file.read(text, path)
    if history.has_lines(text):
        return ai_memory.summary(history.parse(text, path)[-1], path)
    records = json_records(text, path)
    data = records[0][1]
    if isinstance(data, dict) and data.get("reason") in ("benchmark-complete", "group-complete"):
        return criterion.read_messages(records, path)
    if len(records) > 1 or not isinstance(data, dict):
        raise NotResultsError(f"{path}: {_UNKNOWN}")
    try:
        return _reader(data, path)(data, path)
    except RecursionError as error:
        raise MemobenchError(f"{path}: a value is nested too deeply; write the file again") from error


def is_parquet(path: PathLike) -> bool:
    """Tell Parquet from text, and refuse the archives that are neither."""
    try:
        with Path(path).open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise unreadable(path, error) from error
    if magic in (_ZIP_MAGIC, _EXCEL_97_MAGIC):
        raise NotResultsError(f"{path}: this is a workbook or a zip archive; save it as CSV, or unpack it")
    return magic == parquet.MAGIC


def is_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def json_records(text: str, path: PathLike) -> list[tuple[str, Any]]:
    """Return the place and data of each line of JSON Lines, or of the one JSON document."""
    if not _JSON_LINES.match(text):
        return [(str(path), parse_json(text, path))]
    return [
        (f"{path}, line {number}", parse_json(line, path, first_line=number))
        for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1)
        if line.strip()
    ]


def _reader(fields: dict[str, Any], path: PathLike) -> _Reader:
    if isinstance(header := fields.get(MARK), dict):
        if (name := str(header.get("format"))) not in _OURS:
            raise MemobenchError(f'{path}: "{name}" is not a format of results that this release reads')
        return _OURS[name]
    for needed, reader in _BY_FIELDS:
        if needed <= fields.keys():
            return reader
    for name, marks, reader in _BY_FIRST_ENTRY:
        entries = fields.get(name)
        if isinstance(entries, list | dict):
            if not entries:
                raise NotResultsError(f"{path}: the file holds no results; run the benchmark again")
            first = next(iter(entries.values() if isinstance(entries, dict) else entries))
            # In any letter case, so that a field that was mistyped is named by the reader.
            if isinstance(first, dict) and {*map(str.lower, first)} & {*map(str.lower, marks)}:
                return reader
    if "default" in fields:
        raise NotResultsError(
            f"{path}: this holds thresholds, not results; give it to mb.check as thresholds"
        )
    raise NotResultsError(f"{path}: {_UNKNOWN}")
