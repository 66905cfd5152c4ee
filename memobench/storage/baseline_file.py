"""The baseline file: a run cut down to what a verdict needs, as JSON for git, with a line for each block."""

import json
import platform
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from .. import metrics, schema
from ..errors import MemobenchError
from ..files.atomic import write_text
from ..files.locking import locked
from ..files.text import PathLike, read_json
from ..files.validation import MS_PER_SECOND, Amount, Count, Name, shaped
from .frames import Calls, params, samples_from
from .plain import constant_and_varying, hashable, params_of, split
from .versions import BASELINE, MARK

MAX_CALLS = 2000
# Multiples of this, modulo 1, spread evenly however many are taken.
_GOLDEN = (5**0.5 - 1) / 2
# These say nothing to a later comparison, and an error's message may hold a path or a user's text.
_LEFT_OUT = (
    schema.START_MS,
    schema.ITERATION,
    schema.CASE_WALL_MS,
    schema.ERROR_MESSAGE,
    schema.ALLOCATED_AT,
    schema.HITS,
)
_DIGITS = 5


class _StoredSeries(msgspec.Struct, forbid_unknown_fields=True):
    case: Name
    candidate: str
    phase: str
    params: dict[str, Any]
    calls: Count
    failures: Count
    kept: Count
    throughput_per_s: Amount | None
    columns: dict[str, Any]
    blocks: list[dict[str, Any]]


class _Times(msgspec.Struct):
    duration_ms: list[Amount | None]


class _File(msgspec.Struct):
    series: list[_StoredSeries]


def platform_file(folder: PathLike) -> Path:
    """Return the path of this platform's baseline in a folder, such as `linux-x86_64.json`."""
    return Path(folder) / _file_name(f"{platform.system()} {platform.machine()}")


def _file_name(system_and_architecture: str) -> str:
    name = "-".join(re.findall(r"\w+", system_and_architecture.lower()))
    return f"{name.replace('darwin', 'macos')}.json"


def write_baseline(
    samples: pd.DataFrame, path: PathLike, throughput_of: Callable[[pd.DataFrame], float | None]
) -> Path:
    """Write the samples as a baseline, and return the file's path.

    A folder gets a file for the platform that took the samples. What the file already holds of other
    cases, candidates or parameters is kept. `throughput_of` gives a whole series' calls a second, which
    the calls that are kept no longer show.
    """
    samples = schema.conform(samples)
    target = Path(path)
    if target.is_dir() or not (target.suffix or target.exists()):
        target = _file_for(samples, target)
    measured = (series for series in split(samples) if series[schema.PHASE].iloc[0] != schema.WARMUP)
    fresh = [_series(series, throughput_of(series)) for series in measured]
    if not fresh:
        raise MemobenchError("the samples hold only warm-up calls; a baseline needs measured ones")
    with locked(target):
        # Each series keeps its place in the file, so that the diff shows only what was run.
        merged = _by_identity(_existing(target)) | _by_identity(fresh)
        write_text(target, _as_text([series for same in merged.values() for series in same]))
    return target


def _by_identity(all_series: list[_StoredSeries]) -> dict[tuple[str, str, str], list[_StoredSeries]]:
    found = defaultdict(list)
    for series in all_series:
        found[series.case, series.candidate, json.dumps(series.params, sort_keys=True)].append(series)
    return found


def _file_for(samples: pd.DataFrame, folder: Path) -> Path:
    machines = samples[schema.MACHINE].dropna().unique() if schema.MACHINE in samples else []
    platforms = (
        re.match(r"(?:Linux|Darwin|macOS|Windows|\w+BSD) \w+(?=,|$)", str(name)) for name in machines
    )
    names = sorted({_file_name(found[0]) for found in platforms if found})
    if len(names) > 1:
        raise MemobenchError(f"the samples belong in {' and '.join(names)}; update one platform at a time")
    return folder / names[0] if names else platform_file(folder)


def _existing(path: Path) -> list[_StoredSeries]:
    if not path.exists() or not path.stat().st_size:
        return []
    data = read_json(path)
    header = data.get(MARK) if isinstance(data, dict) else None
    if not isinstance(header, dict) or header.get("format") != BASELINE.name:
        raise MemobenchError(f"{path}: not a memobench baseline, so it is left as it is; choose another path")
    return _parse(data, path)


def _series(series: pd.DataFrame, throughput_per_s: float | None) -> _StoredSeries:
    kept = downsample(series)
    wanted = [name for name in kept if name in schema.RESERVED or name in schema.measure_columns(kept)]
    constant, varying = constant_and_varying(kept[[name for name in wanted if name not in _LEFT_OUT]])
    for name, values in varying.items():
        if name.endswith(("_ms", "_mb", "_per_s")):
            varying[name] = [_rounded(value) for value in values]
    return _StoredSeries(
        case=constant.pop(schema.CASE),
        candidate=constant.pop(schema.CANDIDATE),
        phase=constant.pop(schema.PHASE),
        params=params_of(series.iloc[0].to_dict()),
        calls=len(series),
        failures=int((~series[schema.OK]).sum()),
        kept=len(kept),
        throughput_per_s=_rounded(throughput_per_s),
        columns=constant,
        blocks=list(_blocks(varying)),
    )


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.{_DIGITS}g}")


def _blocks(varying: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    levels = [varying[name] for name in (schema.PROCESS, schema.BLOCK) if name in varying]
    rows = defaultdict(list)
    for row in range(len(varying[schema.DURATION_MS])):
        rows[tuple(level[row] for level in levels)].append(row)
    for chosen in rows.values():
        block = {name: [values[row] for row in chosen] for name, values in varying.items()}
        single = {n: v[0] for n, v in block.items() if n != schema.DURATION_MS and len(set(v)) == 1}
        lists = {name: values for name, values in block.items() if name not in single}
        yield {name: value for name, value in single.items() if value is not None} | lists


def _as_text(all_series: list[_StoredSeries]) -> str:
    def line(value: object) -> str:
        return json.dumps(value, separators=(",", ":"))

    entries = []
    for series in all_series:
        fields = msgspec.structs.asdict(series)
        blocks = ",\n".join(f"        {line(block)}" for block in fields.pop("blocks"))
        head = "".join(f'      "{name}": {json.dumps(value)},\n' for name, value in fields.items())
        entries.append(f'    {{\n{head}      "blocks": [\n{blocks}\n      ]\n    }}')
    body = ",\n".join(entries)
    return f'{{\n  "{MARK}": {json.dumps(BASELINE.header())},\n  "series": [\n{body}\n  ]\n}}\n'


def _parse(data: dict[str, Any], path: PathLike) -> list[_StoredSeries]:
    BASELINE.check(data[MARK].get("version"), path)
    return shaped(data, _File, path, "baseline").series


def read(data: dict[str, Any], path: PathLike) -> pd.DataFrame:
    return samples_from((part for series in _parse(data, path) for part in _parts(series, path)), path, MARK)


def _parts(series: _StoredSeries, path: PathLike) -> list[Calls]:
    place = f'{path}, case "{series.case}"'
    shared = {
        **{name: hashable(value) for name, value in series.columns.items()},
        **params(series.params),
        schema.CASE: series.case,
        schema.CANDIDATE: series.candidate,
        schema.PHASE: series.phase,
    }
    parts = []
    for number, block in enumerate(series.blocks):
        times = shaped(block, _Times, f"{place}, blocks[{number}]", "baseline").duration_ms
        parts.append({**shared, **block, schema.DURATION_MS: times})
    if (found := sum(len(part[schema.DURATION_MS]) for part in parts)) != series.kept:
        raise MemobenchError(f"{place}: holds {found} of its {series.kept} calls; update the baseline again")
    if series.throughput_per_s:
        # The wall time that the kept calls would have taken, so that they give the whole run's throughput.
        outcomes = [(part.get(schema.OK, True), len(part[schema.DURATION_MS])) for part in parts]
        successes = sum(
            ok.count(True) if isinstance(ok, list) else calls * bool(ok) for ok, calls in outcomes
        )
        for part in parts:
            part[schema.CASE_WALL_MS] = successes / series.throughput_per_s * MS_PER_SECOND
    return list(parts)


def downsample(series: pd.DataFrame) -> pd.DataFrame:
    """Return about `MAX_CALLS` of the calls, in their order, with the same distribution.

    Within each block the calls are ranked by outcome and time, and every n-th is kept. Each block starts
    at another rank, so that together they keep the tails. Scored items take the place of blocks: each
    keeps as many calls as any other, at least one, and these carry the item's mean scores, for each
    process if these differ between processes. A total needs every call, and an evaluation every question.
    """
    is_evaluation = series[schema.CASE].iloc[0] in (schema.EVALUATE_QUESTION, schema.EVALUATE_BEHAVIOUR)
    if len(series) <= MAX_CALLS or is_evaluation or metrics.filling_cases(series):
        return series
    scores = [name for name in schema.score_columns(series) if series[name].notna().any()]
    by_item = bool(scores) and schema.ITEM in series and bool(series[schema.ITEM].notna().all())
    levels = [name for name in (schema.PROCESS, schema.BLOCK) if name in series]
    keys = _item_keys(series, scores) if by_item else levels
    groups = series.groupby(keys or schema.CASE, observed=True, sort=False, dropna=False)
    group = groups.ngroup().to_numpy()
    sizes = np.bincount(group)
    if by_item:
        shares = np.minimum(max(1, MAX_CALLS // len(sizes)), sizes) / sizes
        series = series.assign(**{name: groups[name].transform("mean") for name in scores})
    else:
        shares = np.full(len(sizes), MAX_CALLS / len(series))

    order = np.lexsort((series[schema.DURATION_MS], series[schema.OK], group))
    group = group[order]
    rank = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[group]
    offset = (0.5 + group * _GOLDEN) % 1
    kept = np.floor((rank + 1) * shares[group] + offset) > np.floor(rank * shares[group] + offset)
    return series.iloc[np.sort(order[kept])]


def _item_keys(series: pd.DataFrame, scores: list[str]) -> list[str]:
    """Each process builds its own store, and a verdict's interval must include how much those differ."""
    keys = [schema.PROCESS, schema.ITEM]
    if schema.PROCESS in series:
        means = series.groupby(keys, observed=True)[scores].mean().round(12)
        if means.groupby(schema.ITEM, observed=True).nunique().gt(1).any(axis=None):
            return keys
    return [schema.ITEM]
