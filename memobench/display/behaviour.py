"""The table of systems by behaviours, and a check's steps as they would go into a bug report."""

import math
from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten
from typing import Any, Final

import pandas as pd

from .. import columns, schema
from ..analysis.records import Row, estimate, records, text_of
from .escaping import plain
from .grid import Column, Layout, side_by_side
from .units import format_percent

MEANINGS: Final = {
    "update": "a changed fact comes back above the old one",
    "coexist": "two like facts both come back",
    "dates": "a fact comes back with its day",
    "repeats": "repetition does not crowd out a fact",
    "languages": "facts in five other languages come back",
    "growth": "a fact comes back from a large store",
    "concurrent": "writes made at once are all kept",
    "forget": "a forgotten fact never comes back",
    "erase": "a forgotten fact is gone from the files",
    "isolation": "users get only their own facts",
    "restart": "facts are there after reopening",
}
NOT_OFFERED: Final = "not offered"
KEY: Final = "Each figure is the share of a behaviour's checks that passed, with its 95% interval."
_NOT_OFFERED_MEANS = f'"{NOT_OFFERED}" is never a pass. mb.explain says what the system lacks.'
_REASONS = {
    "missing": '"{value}" did not come back.',
    "past budget": '"{value}" came back only past the budget.',
    "present": '"{value}" came back, and must not.',
    "outranked": 'The old value "{detail}" came back above the new one, "{value}".',
    "undated": '"{value}" came back without its date, {detail}.',
    "garbled": '"{value}" came back in garbled text.',
    "in files": '"{value}" is still in the file {detail}.',
    "error": "{value}() raised {detail}.",
    "no method": "Not offered: the system has no {value}().",
    "not implemented": "Not offered: {value}() raised NotImplementedError.",
    "one thread": "Not offered: the system's SQLite connection can be used from one thread only.",
    "left over": 'Not tested: "{value}" was in the file {detail} before it was said; empty MEMOBENCH_STORE.',
    "not in files": 'Not offered: "{value}" was never seen in the files under MEMOBENCH_STORE.',
}
_LONGEST_QUOTE = 120


def behaviours_in(summary: pd.DataFrame) -> list[str]:
    return [name for name in schema.BEHAVIOURS if schema.passed_column(name) in summary]


def behaviour_rows(summary: pd.DataFrame) -> dict[str, Row]:
    """Return a summary's rows of behaviour, by their system's name and whatever else tells them apart."""
    rows = records(summary[summary[schema.CASE].eq(schema.EVALUATE_BEHAVIOUR)])
    names = [schema.CANDIDATE, schema.RUN, *schema.param_columns(summary)]
    apart = [name for name in names[1:] if len({text_of(row, name) for row in rows}) > 1]
    return {", ".join(text_of(row, name) for name in (names[0], *apart)): row for row in rows}


def result_text(row: Row, behaviour: str) -> str:
    found = estimate(row, schema.passed_column(behaviour))
    if math.isnan(found[0]):
        unknown = text_of(row, schema.STOPPING) or text_of(row, schema.BACKEND) == schema.STUB
        return "no result" if unknown else NOT_OFFERED
    return format_percent(*found)


def behaviour_layout(summary: pd.DataFrame) -> Layout:
    """Return the table: a row for each behaviour and a column for each system, under what each one fails."""
    behaviours, rows = behaviours_in(summary), behaviour_rows(summary)
    systems = []
    for name, row in rows.items():
        cells = [result_text(row, behaviour) for behaviour in behaviours]
        failing = {result_text(row, behaviour): columns.WORSE for behaviour in _failed(row, behaviours)}
        systems.append(Column(plain(name), cells, numeric=True, badges=failing))
    keys = [Column("Behaviour", behaviours)]
    meanings = Column("Passes if", [MEANINGS[behaviour] for behaviour in behaviours])
    notes = [KEY, *[_NOT_OFFERED_MEANS] * any(NOT_OFFERED in system.cells for system in systems)]
    grids = [[*keys, meanings, *systems]] if len(systems) <= 2 else side_by_side(keys, systems)
    return Layout(grids, notes, [plain(" ".join(_finding(*each, behaviours) for each in rows.items()))])


def _failed(row: Row, behaviours: Sequence[str]) -> list[str]:
    return [behaviour for behaviour in behaviours if estimate(row, schema.passed_column(behaviour))[0] < 1]


def _finding(name: str, row: Row, behaviours: Sequence[str]) -> str:
    if failed := _failed(row, behaviours):
        return f"{name} fails checks of {_listed(failed)}."
    unscored = [one for one in behaviours if math.isnan(estimate(row, schema.passed_column(one))[0])]
    if text_of(row, schema.STOPPING):
        return f"{name} has failed no check so far, but the run is unfinished."
    if len(unscored) == len(behaviours):
        return f"{name} has no result."
    if unscored:
        return f"{name} does not offer {_listed(unscored, 'or')}, and passes every other check."
    return f"{name} passes every check."


def _listed(names: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def check_text(check: Mapping[str, Any], error: str | None = None) -> str:
    """Return a check's steps, what came back at the last of them, and how it ended."""
    lines, steps = [], check["steps"]
    for number, step in enumerate(steps):
        first, *more = _step_lines(step, with_memories=number == len(steps) - 1)
        lines += [f"{number + 1}. {first}", *(f"     {line}" for line in more)]
    if not (why := check["why"]):
        return "\n".join([*lines, "Passed."])
    ending = f"{'Failed: ' * (check['passed'] is False)}{_REASONS[why['code']].format(**why)}"
    return "\n".join([*lines, ending, *([shorten(error, 400, placeholder=" …")] if error else [])])


def _step_lines(step: Mapping[str, Any], *, with_memories: bool) -> Iterator[str]:
    user = f'for_user("{step["user"]}").' if step.get("user") else ""
    match step["step"]:
        case "remember":
            chats = f"{step['chats']} chat{'s' * (step['chats'] != 1)}{' at once' * step['at_once']}"
            yield f"{user}remember() {chats}, {step['turns']} turns{', among them:' * bool(step['said'])}"
            for said in step["said"]:
                times = f" ({said['times']} times)" * (said["times"] > 1)
                quote = shorten(said["text"], _LONGEST_QUOTE, placeholder=" …")
                yield f'{said["chat"]}, {said["day"]}: "{quote}"{times}'
        case "retrieve":
            yield f'{user}retrieve("{step["question"]}"){_outcome(step) if "found" in step else ""}'
            yield from (f"#{rank} {text}" for rank, text in step.get("memories", ()) if with_memories)
        case "forget":
            yield f'forget("{step["chat"]}")'
        case "reopen":
            yield "reopen()"
        case _:
            yield f'search the files for "{step["value"]}": {step["file"] or "in none"}'


def _outcome(step: Mapping[str, Any]) -> str:
    count = f"{step['returned']} memor{'y' if step['returned'] == 1 else 'ies'}"
    budget = f" ({step['in_budget']} within the budget)" * (step["in_budget"] < step["returned"])
    return f" gave {count}{budget}{', with ' + _listed(step['found']) if step['found'] else ''}"
