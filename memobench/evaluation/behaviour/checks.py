"""Taking one store through its scenario, and noting for each check what was done and what came of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...corpora.behaviours.steps import Ask, Forget, Remember, Reopen, Scenario, SearchFiles, Step
from ...files.journal import Record
from .matching import Fault, fault_in, holds
from .store import CallError, NotOfferedError, Store

_SHOWN_MEMORIES = 3
_SHOWN_CHARACTERS = 160


@dataclass
class CheckLog:
    """One check so far. It passes if it reaches the end with no fault, and nothing was `untested`."""

    values: set[str]
    steps: list[dict[str, Any]] = field(default_factory=list)
    fault: Fault | None = None
    untested: Fault | None = None
    error: Record = field(default_factory=dict)
    retrieve_ms: list[float] = field(default_factory=list)

    def note(self, step: dict[str, Any], fault: Fault | None = None) -> None:
        if self.fault is None:  # what follows the first fault would only lengthen a bug report
            self.steps.append(step)
            self.fault = fault

    def record(self) -> dict[str, Any]:
        why = self.fault or self.untested
        return {
            "passed": False if self.fault else None if self.untested else True,
            "why": why and why._asdict(),
            "steps": self.steps,
            "retrieve_ms": self.retrieve_ms,
            **self.error,
        }


def run_checks(scenario: Scenario, store: Store) -> dict[str, dict[str, Any]]:
    """Return each check's record, by its id."""
    run = _ScenarioRun(scenario, store)
    run.play()
    return {id: log.record() for id, log in run.logs.items()}


class _ScenarioRun:
    def __init__(self, scenario: Scenario, store: Store) -> None:
        self._scenario, self._store = scenario, store
        self._days = {chat.time.date() for chat in scenario.chats if chat.time}
        self.logs = {id: CheckLog(set()) for id in scenario.checks}
        for step in scenario.steps:
            if isinstance(step, Ask) and step.check:
                self.logs[step.check].values.update(step.present, step.absent, step.beside)
        self._files_are_readable = True

    def play(self) -> None:
        if (needs := self._scenario.needs) and not self._store.offers(needs):
            return self._leave_untested(Fault("no method", needs))
        sought = [
            value
            for step in self._scenario.steps
            if isinstance(step, SearchFiles)
            for _, value in step.values
        ]
        for value, file in self._store.files_holding(sought).items() if sought else ():
            return self._leave_untested(Fault("left over", value, file))
        errors_count = True
        for step in self._scenario.steps:
            errors_count = step.errors_count if isinstance(step, Reopen) else errors_count
            optional = isinstance(step, Reopen) and step.optional
            if optional and not self._store.offers("reopen"):
                return None
            try:
                self._take(step)
            except NotOfferedError as error:
                return None if optional else self._leave_untested(error.why)
            except CallError as error:
                if not errors_count:
                    return None
                # A failed question spoils its own check. Any other failure leaves the store in doubt.
                goes_on = isinstance(step, Ask) and "timeout" not in error.fields
                for log in self._logs_of(step) if goes_on else self.logs.values():
                    log.error = log.error if log.fault else error.fields
                    log.note(self._outline(step, log), Fault("error", error.method, error.fields["error"][0]))
                if not goes_on:
                    return None
        return None

    def _take(self, step: Step) -> None:
        match step:
            case Ask():
                return self._ask(step)
            case SearchFiles():
                return self._search_files(step)
            case Remember():
                self._store.remember(step.chats, step.user, at_once=step.at_once)
            case Forget():
                self._store.forget(step.chat_id)
            case Reopen():
                self._store.reopen()
        for log in self._logs_of(step):
            log.note(self._outline(step, log))
        return None

    def _ask(self, ask: Ask) -> None:
        found = self._store.retrieve(ask.question, ask.user)
        fault = fault_in(ask, found.memories, found.context, self._days)
        if not self._files_are_readable or (ask.check is None and fault is None):
            return
        values = [*ask.present, *ask.absent, *ask.beside, *filter(None, [ask.outdated])]
        outcome = {
            "returned": len(found.memories),
            "in_budget": len(found.context),
            "found": [value for value in dict.fromkeys(values) if holds("\n".join(found.memories), value)],
            "memories": _excerpts(found.memories, values),
        }
        for log in self._logs_of(ask):
            log.retrieve_ms.append(found.duration_ms)
            if ask.check is None and log.fault is None:
                self._add_what_was_said(log, values)
            log.note(self._outline(ask, log) | outcome, fault)

    def _add_what_was_said(self, log: CheckLog, values: Sequence[str]) -> None:
        """A question that serves all checks shows in their steps only if it fails, and so does its fact."""
        log.values.update(values)
        told = (step for step in self._scenario.steps if isinstance(step, Remember))
        for noted, step in zip((one for one in log.steps if one["step"] == "remember"), told, strict=False):
            noted.update(self._outline(step, log))

    def _search_files(self, step: SearchFiles) -> None:
        files = self._store.files_holding([value for _, value in step.values])
        if not step.erased:
            self._files_are_readable = bool(files)
        for id, value in step.values:
            log, file = self.logs[id], files.get(value)
            if not step.erased and file is None:  # its absence later would then show nothing
                log.untested = Fault("not in files", value)
            fault = Fault("in files", value, file) if file and step.erased else None
            log.note({"step": "search files", "value": value, "file": file}, fault)

    def _leave_untested(self, why: Fault) -> None:
        for log in self.logs.values():
            log.untested = why

    def _logs_of(self, step: Step) -> list[CheckLog]:
        return [self.logs[step.check]] if step.check else [*self.logs.values()]

    def _outline(self, step: Step, log: CheckLog) -> dict[str, Any]:
        """Return the part of a step that concerns one check, as JSON."""
        match step:
            case Remember():
                turns = [(chat, turn) for chat in step.chats for turn in chat.turns if turn.role == "user"]
                times = Counter(turn.text for _, turn in turns)
                said: dict[str, Record] = {}
                for chat, turn in turns:
                    if any(value in turn.text for value in log.values):
                        first = {"chat": chat.id, "day": f"{chat.time:%Y-%m-%d}", "text": turn.text}
                        said.setdefault(turn.text, first | {"times": times[turn.text]})
                counts = {"chats": len(step.chats), "turns": sum(len(chat.turns) for chat in step.chats)}
                how = {"user": step.user, "at_once": step.at_once}
                return {"step": "remember", **counts, **how, "said": [*said.values()]}
            case Ask():
                return {"step": "retrieve", "user": step.user, "question": step.question.text}
            case Forget():
                return {"step": "forget", "chat": step.chat_id}
            case Reopen():
                return {"step": "reopen"}
        return {"step": "search files"}


def _excerpts(memories: Sequence[str], values: Sequence[str]) -> list[tuple[int, str]]:
    """Return the first memories, and the first that holds each value, with their ranks, cut to a line."""
    shown = dict.fromkeys(range(min(len(memories), _SHOWN_MEMORIES)), 0)
    for value in values:
        for place, text in enumerate(memories):
            if holds(text, value):
                shown[place] = shown.get(place) or text.casefold().find(value.casefold())
                break
    return [(place + 1, _around(memories[place], shown[place])) for place in sorted(shown)]


def _around(text: str, position: int) -> str:
    start = max(0, position - _SHOWN_CHARACTERS + 30)
    end = start + _SHOWN_CHARACTERS
    return f"{'…' if start else ''}{' '.join(text[start:end].split())}{'…' if text[end:] else ''}"
