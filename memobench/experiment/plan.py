"""What a run is to do, as plain data: its journal's header, and how another journal's differs."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from .. import schema
from ..cases.case import Case, Suite, case_spec
from ..files.redaction import redact, redact_settings
from ..measure import rounds, stamp
from .settings import Settings

_NOT_COMPARED = ("name", "candidate", "params", "description", "tags")


class RunPlan:
    """`commits` names those of the candidates that are not the working tree's."""

    def __init__(self, suites: Sequence[Suite], settings: Settings, commits: Mapping[str, str]) -> None:
        self._settings, self._commits = settings, commits
        # A file may hold a case twice: in its own suite, and in a sum of suites.
        suite_of = {case: suite.name for suite in reversed(suites) for case in suite}
        given = [*dict.fromkeys(case for suite in suites for case in suite)]
        name = " + ".join(dict.fromkeys(suite_of[case] for case in given))
        self._suite = Suite(name, given, "\n".join(suite.description for suite in suites).strip())
        self._suite_of = {case: suite_of[was] for case, was in zip(self._suite, given, strict=True)}
        self.groups = rounds.interleaved_groups(self._suite)
        self.positions = {case: at for at, case in enumerate(case for group in self.groups for case in group)}

    def header(self) -> dict[str, Any]:
        environment, started_at = stamp.environment(), datetime.now(UTC)
        commit = environment["commit"]
        columns = {
            schema.RUN: f"{started_at:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}",
            schema.STARTED_AT: started_at.isoformat(),
            schema.MACHINE: stamp.machine(),
            schema.COMMIT: f"{commit}-dirty" if commit and environment["dirty"] else commit,
            schema.VERSION: environment["version"],
            schema.SHARED_CI: environment["shared_ci"],
        }
        long_stamp = {
            "suite": self._suite.name,
            "description": redact_settings(self._suite.description),
            "started_at": started_at.isoformat(),
            **environment,
            "settings": self._settings.for_stamp(),
            "cases": [*map(_case_stamp, self.positions)],
        }
        cases = [self._entry(case, at) for at, group in enumerate(self.groups) for case in group]
        return {"columns": columns, "stamp": long_stamp, "cases": cases}

    def _entry(self, case: Case, group: int) -> dict[str, Any]:
        spec = case_spec(case)
        columns = {
            schema.SUITE: self._suite_of[case],
            schema.CASE: case.name,
            schema.CANDIDATE: case.candidate,
            schema.OWN_STATE: case.setup is not None,
            schema.DATASET: case.dataset and redact(str(case.dataset)),
            **{schema.PARAM_PREFIX + name: value for name, value in spec["params"].items()},
        }
        if spec["labels"]:
            columns[schema.LABELS] = spec["labels"]
        if case.candidate in self._commits:
            columns[schema.COMMIT] = self._commits[case.candidate]
        ids = [*map(str, case.items or ())]
        by_item: dict[str, Any] = {schema.ITEM: ids} if ids else {}
        if ids and spec["categories"]:
            by_item[schema.CATEGORY] = [*map(spec["categories"].get, ids)]
        if ids:  # without the column, as in older files, the analysis reads clusters from the ids
            by_item[schema.CLUSTER] = [*map(spec["clusters"].get, ids)]
        settings = {name: _digest(value) for name, value in spec.items() if name not in _NOT_COMPARED}
        return {"group": group, "columns": columns, "by_item": by_item, "settings": settings}


def _digest(value: object) -> object:
    """Return a setting as it is if it is a plain number, and else a checksum: it may be long or secret."""
    if not value or isinstance(value, int | float):
        return value or None
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:12]


def _case_stamp(case: Case) -> dict[str, Any]:
    return {
        "name": case.name,
        "candidate": case.candidate,
        "params": case_spec(case)["params"],
        "description": redact_settings(case.description),
        "tags": redact_settings([*case.tags]),
    }


def differences(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """Yield how the run of one header differs from that of another, in ways that rule out joining them."""
    for name in (schema.VERSION, schema.COMMIT, schema.MACHINE):
        yield from _changed(f"the {name}", earlier["columns"][name], now["columns"][name])
    settings = earlier["stamp"]["settings"], now["stamp"]["settings"]
    for name in sorted({*settings[0], *settings[1]} - {"max_time"}):
        yield from _changed(name, settings[0].get(name), settings[1].get(name))
    were, are = ({_label(case["columns"]): case for case in header["cases"]} for header in (earlier, now))
    yield from (f"{label} is gone" for label in were if label not in are)
    yield from (f"{label} is new" for label in are if label not in were)
    if were.keys() == are.keys() and [*were] != [*are]:
        yield "the cases are in another order"
    for label in (label for label in are if label in were):
        for name, value in are[label]["settings"].items():
            if (was := were[label]["settings"].get(name)) != value:
                is_digest = isinstance(value, str) or isinstance(was, str)
                yield (
                    f"{label} has other {name}"
                    if is_digest
                    else f"{name} of {label} was {was}, and is {value}"
                )
        yield from _changed(
            f"the commit of {label}", *(side[label]["columns"].get(schema.COMMIT) for side in (were, are))
        )


def _changed(what: str, was: object, now: object) -> Iterator[str]:
    if was != now:
        yield f"{what} was {was}, and is {now}"


def _label(columns: Mapping[str, Any]) -> str:
    params = "".join(
        f", {name.removeprefix(schema.PARAM_PREFIX)}={value}"
        for name, value in columns.items()
        if name.startswith(schema.PARAM_PREFIX)
    )
    return f'case "{columns[schema.CASE]}" (candidate "{columns[schema.CANDIDATE]}"{params})'
