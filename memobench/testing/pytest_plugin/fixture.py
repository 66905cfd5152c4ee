"""What the `memobench` fixture gives a test: it runs a scenario, gates it, and leaves a record."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pytest

from ...analysis.saving import save
from ...cases.case import Case, Suite, group_key
from ...display.escaping import plain
from ...display.gate import check_against, checked
from ...errors import MemobenchError, suggest
from ...experiment.against.api import ref_of, waits_for_verdict
from ...experiment.api import run
from ...experiment.outcome import ensure_not_interrupted
from ...files.atomic import write_text
from ...gates.rules import GateRules, as_names
from ...gates.thresholds import DEFAULT, Thresholds, by_pattern, overlaid, parse_limits
from ...metrics import MEDIAN, TIME
from .against import measure_against
from .baseline import RECORD_ONE, part_for
from .session import GATING, PluginSession

_OF_RUN = tuple(inspect.signature(run).parameters)[1:]
_OF_CASE = tuple(entry.name for entry in fields(Case) if entry.name not in ("name", "run"))


@dataclass
class Bench:
    """Call it with a scenario. `artifacts` is a folder of the test's own, which `--memobench-keep` keeps."""

    artifacts: Path
    _test: pytest.Function
    _session: PluginSession
    _records: list[dict[str, Any]] = field(default_factory=list)

    def __call__(self, scenario: object, *, name: str | None = None, **settings: Any) -> pd.DataFrame:
        """Return the samples of a function, a dict of them, a Case or a Suite; a failed gate fails the test.

        The settings are those of `mb.run` and, for functions, of `mb.Case`.
        """
        __tracebackhide__ = True
        try:
            samples, failures = self._measure(scenario, name, settings)
        except MemobenchError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if failures:
            pytest.fail(failures, pytrace=False)
        return samples

    def _measure(
        self, scenario: object, name: str | None, settings: dict[str, Any]
    ) -> tuple[pd.DataFrame, str]:
        options = self._session.options
        thresholds, gating = self._marked()
        rules = _rules(**options.comparing | gating)
        suite = self._suite(scenario, name, settings)
        running = {key: settings[key] for key in _OF_RUN if key in settings}
        running.setdefault("progress", options.verbose)
        if options.processes is not None:
            running["processes"] = options.processes
        if options.against:
            if waits_for_verdict(running):
                running.setdefault("tolerance", rules.share(TIME, MEDIAN))
            both_sides = measure_against(suite, options.against, self._test, running)
            samples, everything = both_sides.working_tree, both_sides.samples
        else:
            samples = everything = run(suite, **running)
        if everything.empty:
            raise KeyboardInterrupt  # before the first call

        number = len(self._records) + 1
        record: dict[str, Any] = {
            "samples": str(save(everything, self.artifacts / f"samples-{number}.parquet"))
        }
        self._records.append(record)
        ensure_not_interrupted(
            everything
        )  # the runner kept the rows so far, and pytest has yet to hear of it

        if options.against:
            rules = replace(rules, ref=ref_of(everything), aliases=both_sides.aliases)
            result = check_against(everything, thresholds, rules)
        elif (whole := self._session.baseline) is not None and (part := part_for(whole, samples)) is not None:
            result = checked(samples, thresholds, part, rules)
        else:
            result = checked(samples, thresholds, None, GateRules(outliers=rules.outliers))
            if whole is not None:
                result = replace(result, new=[*dict.fromkeys(case.name for case in suite)])
        write_text(self.artifacts / f"gate-{number}.json", result.to_json())
        record |= {"gate": json.loads(result.to_json()), "text": str(result)}
        # The failures come first, since pytest's short summary shows only the first line.
        return samples, "" if result.ok else "\n".join(
            [*result.failure_lines(), *map(plain, result.remarks())]
        )

    def _marked(self) -> tuple[dict[str, Thresholds], dict[str, Any]]:
        """Return the markers' thresholds and settings: the test's over its class's over its module's."""
        thresholds: dict[str, Thresholds] = {}
        gating: dict[str, Any] = {}
        for marker in reversed(list(self._test.iter_markers("memobench"))):
            limits = {key: value for key, value in marker.kwargs.items() if key not in GATING}
            gating |= {key: value for key, value in marker.kwargs.items() if key in GATING}
            given = [
                self._test.path.parent / one if isinstance(one, str | Path) else one for one in marker.args
            ]
            named = {DEFAULT: parse_limits(limits, self._test.nodeid, "in the memobench marker")}
            for layer in (*map(by_pattern, given), named):
                for pattern, over in layer.items():
                    thresholds[pattern] = overlaid(thresholds.get(pattern, Thresholds()), over)
        return thresholds, gating

    def _suite(self, scenario: object, name: str | None, settings: Mapping[str, Any]) -> Suite:
        of_case = {key: value for key, value in settings.items() if key not in _OF_RUN}
        for key in of_case.keys() - _OF_CASE:
            raise MemobenchError(f'memobench() has no setting "{key}"; {suggest(key, (*_OF_RUN, *_OF_CASE))}')
        if isinstance(scenario, Case | Suite | list | tuple):
            for key in of_case:
                raise MemobenchError(
                    f'"{key}" is a setting of each Case; give it to the Case or the workload'
                )
            cases = Suite("pytest", scenario).cases  # type: ignore[arg-type]
            cases = [replace(case, name=f"{name}/{case.name}") if name else case for case in cases]
        else:
            functions: Mapping[str, Any] = (
                scenario if isinstance(scenario, Mapping) else {of_case.pop("candidate", DEFAULT): scenario}
            )
            name = name or self._session.case_name(self._test.nodeid)
            cases = [Case(name, function, candidate=key, **of_case) for key, function in functions.items()]
        suite = Suite("pytest", cases)
        for case in suite:
            measured = (group_key(case), case.candidate)
            owner, bench = self._session.owners.get(measured, (self._test.nodeid, None))
            if owner != self._test.nodeid or bench is self:  # a test that is run again is no clash
                raise MemobenchError(f'{owner} has already measured a case "{case.name}"; pass another name=')
            self._session.owners[measured] = self._test.nodeid, self
        return suite


def _rules(metric: Any = None, lower_is_better: Any = None, **settings: Any) -> GateRules:
    return GateRules(
        named=as_names(metric), lower_is_better=as_names(lower_is_better), remedy=RECORD_ONE, **settings
    )
