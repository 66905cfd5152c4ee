"""Whether memory keeps growing, from the rows of a memory pass."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import columns, schema
from ..errors import MemobenchError
from ..stats.estimate import Floats
from .notes import Code, Note
from .rows import Rows, SampleTable

LEAKING, GROWTH_MB, SOURCE = ("leaking", "growth_mb", "source")
FILLING, MB_PER_DOCUMENT = ("filling", "mb_per_document")
LEAST_GROWTH_MB = 1.0
# A leak keeps at least this share of the pass's average pace through each of its last two quarters.
_LEAST_PACE = 0.25
_FEWEST_CALLS = 8


def leaks(samples: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each case and candidate, with `leaking` and `growth_mb`, the growth a call.

    Memory leaks if it grew by over 1 MB and went on growing through both of the pass's last two
    quarters, so a cache that fills in the first half does not. For Python objects, `allocated_at`
    names the lines. Growth in calls that add to a store's contents is `filling`, and no leak. `leaking` is
    missing where calls failed, or were too few.

    >>> import memobench as mb
    >>> kept = []
    >>> samples = mb.run(lambda: kept.append(bytes(50_000)), iterations=60, track=["memory"])
    >>> leaks(samples)[["leaking", "source"]]
       leaking  source
    0     True  python
    """
    table = SampleTable(samples)
    names = [schema.CASE, schema.CANDIDATE, *table.params]
    passes: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for (*key, _, _, phase), rows in table.split([*names, schema.RUN, schema.PROCESS, schema.PHASE]).items():
        if phase == schema.MEMORY:
            passes.setdefault(tuple(key), []).append(_one_pass(rows))
    if not passes:
        raise MemobenchError('the samples have no memory pass; run them with track=["memory"]')
    records = []
    for key_values, found in passes.items():
        # With several processes the middle one decides, so that no single allocator does.
        undecided = [one for one in found if one[LEAKING] is None]
        chosen = undecided or sorted(found, key=lambda one: (one[LEAKING], one[GROWTH_MB]))
        records.append(dict(zip(names, key_values, strict=True)) | chosen[len(chosen) // 2])
    verdicts = pd.DataFrame(records)
    return verdicts.astype({LEAKING: "boolean"}) if verdicts[LEAKING].hasnans else verdicts


def is_filling(rows: Rows) -> NDArray[np.bool_]:
    """Tell, for each call of a memory pass in order, whether it changed how much the store holds."""
    stored = rows.numbers(schema.STORED)
    if np.isfinite(stored).sum() < 2:
        return np.full(len(rows), rows.fills_store())
    changed = np.abs(np.diff(stored)) > 0
    return np.concatenate([changed[:1], changed])


def _one_pass(rows: Rows) -> dict[str, Any]:
    failed, calls = int((~rows.succeeded()).sum()), len(rows)
    rows = rows.only(np.isfinite(rows.numbers(schema.RETAINED_MB))).sorted_by(schema.ITERATION)
    resident = rows.numbers(schema.RSS_MB)
    growth = {"python": rows.numbers(schema.RETAINED_MB), "native": np.diff(resident, prepend=resident[:1])}
    filling = is_filling(rows)
    # Only calls that leave the contents as they were can show a leak.
    levels = {name: np.cumsum(of_call[~filling]) for name, of_call in growth.items()}
    enough = (~filling).sum() >= _FEWEST_CALLS
    source = next((name for name, level in levels.items() if enough and _keeps_growing(level)), "")

    leaking: bool | None = bool(source)
    found = [Note(Code.FILLING)] if filling.any() and not source else []
    if failed:
        leaking, source, found = None, "", [Note(Code.PASS_FAILED, failed=failed, calls=calls)]
    elif not enough and not filling.any():
        leaking, found = None, [Note(Code.PASS_TOO_SHORT, fewest=_FEWEST_CALLS)]
    return {
        LEAKING: leaking,
        GROWTH_MB: _late_growth(levels[source or "python"]) if enough and not failed else np.nan,
        schema.RETAINED_MB: float(growth["python"].sum()),
        schema.RSS_MB: float(growth["native"].sum()),
        SOURCE: source,
        schema.ALLOCATED_AT: ", ".join(rows.distinct(schema.ALLOCATED_AT)) if source == "python" else "",
        FILLING: bool(filling.any()),
        MB_PER_DOCUMENT: np.nan if failed else _per_document(rows.numbers(schema.STORED), growth),
        columns.NOTES: tuple(found),
    }


def _per_document(stored: Floats, growth: dict[str, Floats]) -> float:
    """Return the memory that an added document took, by whichever meter saw more."""
    added = np.diff(stored, prepend=np.nan)
    if not (adding := added > 0).any():
        return np.nan
    return float(np.fmax.reduce([of_call[adding].sum() for of_call in growth.values()]) / added[adding].sum())


def _keeps_growing(level: Floats) -> bool:
    growth = level[-1] - level[0]
    half, three_quarters, end = level[[len(level) // 2, len(level) * 3 // 4, -1]]
    slowest = min(three_quarters - half, end - three_quarters)
    return bool(growth > LEAST_GROWTH_MB and slowest > _LEAST_PACE * growth / 4)


def _late_growth(level: Floats) -> float:
    second_half = level[len(level) // 2 :]
    return float((second_half[-1] - second_half[0]) / (len(second_half) - 1))
