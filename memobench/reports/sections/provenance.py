"""The sections on where the samples come from: each candidate's settings, and the stamp."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ... import schema
from ...explorer import details
from .. import outputs
from ..data import ReportData
from ..outputs import Output, caption, heading

_NO_TIMES = {schema.DURATION_MS: math.nan}
_MOST_RUNS = 6
_MOST_SETTINGS = 60
# The machine's line repeats the first three, and the commit's the fourth. The last has sections of its own.
_SAID_ELSEWHERE = ("architecture", "cpu_model", "cpu_count", "dirty", "command", "evaluation")
_LABELS = {
    "started_at": "Started",
    "completed_at": "Completed",
    "version": "memobench",
    "dataset": "Data set",
    "backend": "Back end",
    "shared_ci": "Shared CI",
    "stopping": "Stopped by",
    "os": "OS",
    "load": "Load average",
    "settings": "Run settings",
}


def settings(data: ReportData) -> Iterator[Output]:
    cases_of: dict[tuple[str, str], dict[str, None]] = {}
    present = set(data.values(schema.CANDIDATE))
    for run in data.values(schema.RUN):
        for case in schema.stamps(data.samples).get(run, {}).get("cases", ()):
            if case.get("settings") and case.get("candidate") in present:
                cases_of.setdefault((case["candidate"], _listed(case["settings"])), {})[case["name"]] = None
    if not cases_of:
        return
    yield heading("Settings")
    candidates = [candidate for candidate, _ in cases_of]
    yield outputs.facts(
        (candidate if candidates.count(candidate) == 1 else f"{candidate} ({', '.join(cases)})", text)
        for (candidate, text), cases in list(cases_of.items())[:_MOST_SETTINGS]
    )
    if len(cases_of) > _MOST_SETTINGS:
        yield caption(f"{len(cases_of) - _MOST_SETTINGS:,} more are in the stamp of samples.parquet.")


def provenance(data: ReportData) -> Iterator[Output]:
    yield heading("Provenance")
    if not details.has_provenance(data.samples):
        yield outputs.paragraph("The samples do not say where, when or from what code they were taken.")
        return
    known = details.provenance(data.samples if data.has_samples else data.samples.assign(**_NO_TIMES))
    runs = list(known.columns[1:])
    if len(runs) > _MOST_RUNS:
        yield caption(f"These are the last {_MOST_RUNS} of {len(runs):,} runs.")
    for position, run in list(enumerate(runs, 1))[-_MOST_RUNS:]:
        fields = dict(zip(known.iloc[:, 0], known.iloc[:, position].fillna(""), strict=True))
        if len(runs) > 1:
            yield heading(f"Run {run}", 3)
        yield outputs.facts(
            (_LABELS.get(name, name.replace("_", " ").capitalize()), _brief(name, text))
            for name, text in fields.items()
            if text and name not in _SAID_ELSEWHERE and not name.startswith("settings of ")
        )
        if line := fields.get("command"):
            yield caption("To measure again:")
            yield outputs.command(line)


def _brief(name: str, text: str) -> str:
    if name in ("started_at", "completed_at") and text.endswith("+00:00") and "," not in text:
        return f"{text[:19].replace('T', ' ')} UTC"
    return {"True": "yes", "False": "no"}.get(text, text[:2000])


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}=({_listed(value)})" if isinstance(value, Mapping) else f"{name}={value}"
        for name, value in values.items()
    )
