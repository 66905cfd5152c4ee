"""The end of a pytest run: the closing table, the updated baseline, the saved samples and the report."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ... import schema
from ...analysis.saving import save
from ...display.api import summarize
from ...display.escaping import plain
from ...display.gate import failure_line, failures, record_baseline
from ...display.labels import listed
from ...display.tables import text_table
from ...errors import MemobenchError
from ...storage.loading import load
from .baseline import unmatched

if TYPE_CHECKING:
    from .session import PluginOptions


@dataclass(frozen=True)
class ScenarioResult:
    """One call of the fixture. It has no gate if it was cut short."""

    test: str
    passed: bool
    samples: str  # a file
    gate: dict[str, Any] = field(default_factory=dict)
    text: str = ""


@dataclass
class TerminalSummary:
    outcomes: Sequence[ScenarioResult]
    options: PluginOptions
    baseline: pd.DataFrame | None
    not_run: Collection[str]  # the cases of tests that were collected, and measured nothing
    paragraphs: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # any of these fails the run
    unwritten: list[str] = field(default_factory=list)  # why an output that was asked for is missing

    def finish(self, *, whole: bool) -> None:
        """Gather the tests' results, and write the outputs. `whole` is false if pytest stopped early."""
        options = self.options
        if not self.outcomes:
            self.paragraphs.append("No scenario was measured.")
            if options.against or self.baseline is not None:
                self.problems.append("nothing was compared; select a test that calls the memobench fixture")
            if options.save or options.update or options.report:
                self.unwritten.append("nothing was written, as there are no samples")
            return
        frames = [load(outcome.samples) for outcome in self.outcomes]
        samples = _as_one_run(frames)
        self.paragraphs.append(text_table(summarize(samples)))
        self._compare(samples)
        if not whole:  # so that no gate passes on the tests that happened to come first
            samples[schema.STOPPING] = pd.Series(schema.INTERRUPTED, index=samples.index, dtype="category")
        if path := options.save:
            self._write("Samples saved to", lambda: save(samples, path))
        if options.update and (target := options.baseline):
            self._update(frames, target)
        if folder := options.report:
            self._write("Report written to", lambda: self._report(samples, folder))
        if options.keep:
            self.paragraphs.append(f"Artifacts kept in {options.keep}")

    def _compare(self, samples: pd.DataFrame) -> None:
        def gathered(part: str) -> list[Any]:
            return [entry for outcome in self.outcomes for entry in outcome.gate.get(part) or ()]

        if self.options.verbose:
            self.paragraphs += [f"{plain(one.test)}\n{one.text}" for one in self.outcomes if one.text]
        if rows := gathered("comparison"):
            self.paragraphs.append(text_table(pd.DataFrame(rows).fillna(float("nan")).infer_objects()))
        lists = {"New, and so not compared": gathered("new"), "Gone since the baseline": gathered("gone")}
        if self.baseline is not None:
            measured = set(samples[schema.CASE].unique())
            self.problems += map(failure_line, failures(unmatched(self.baseline, samples, self.not_run)))
            absent = [case for case in self.baseline[schema.CASE].unique() if case not in measured]
            lists["In the baseline, but not in this run"] = absent
            if not rows and all(outcome.passed for outcome in self.outcomes):
                self.problems.append(
                    f"{self.options.baseline} has no case in common with this run, so nothing was gated; "
                    "bring it up to date with --memobench-update"
                )
        remarks = [f"{label}: {listed(cases, 20)}." for label, cases in lists.items() if cases]
        if remarks := [*remarks, *dict.fromkeys(gathered("notes"))]:
            self.paragraphs.append("\n".join(map(plain, remarks)))

    def _update(self, frames: list[pd.DataFrame], path: Path) -> None:
        passed = [frame for frame, outcome in zip(frames, self.outcomes, strict=True) if outcome.passed]
        if passed:
            # Each test has already held its failed calls to its own limit.
            self._write(
                "Baseline updated:", lambda: record_baseline(_as_one_run(passed), path, allow_failures=True)
            )
        if failed := [*dict.fromkeys(outcome.test for outcome in self.outcomes if not outcome.passed)]:
            self.paragraphs.append(plain(f"Left out of the baseline, as they failed: {listed(failed)}."))

    def _report(self, samples: pd.DataFrame, folder: Path) -> Path:
        from ...reports.render import report

        if self.baseline is None:
            return report(samples, folder)
        return report(samples, folder, template="release", baseline=self.baseline)

    def _write(self, done: str, write: Callable[[], Path]) -> None:
        """Write one output. If that fails, the others are still written."""
        try:
            self.paragraphs.append(f"{done} {write()}")
        except MemobenchError as error:
            self.unwritten.append(str(error))


def _as_one_run(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the tests' samples under the first one's id and stamp, as one line of a history needs them."""
    samples = schema.concat(frames)
    stamps = list(schema.stamps(samples).values())
    run, started = samples[schema.RUN].iloc[0], samples[schema.STARTED_AT].min()
    samples[schema.START_MS] += (samples[schema.STARTED_AT] - started) / pd.Timedelta(milliseconds=1)
    samples[schema.STARTED_AT] = started
    samples[schema.RUN] = pd.Series(run, index=samples.index, dtype="category")
    cases = [case for stamp in stamps for case in stamp["cases"]]
    completed = max((stamp["completed_at"] for stamp in stamps if "completed_at" in stamp), default=None)
    samples.attrs[schema.STAMPS] = {run: stamps[0] | {"cases": cases, "completed_at": completed}}
    return samples
