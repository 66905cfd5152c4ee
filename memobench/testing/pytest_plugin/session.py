"""One pytest run with `--memobench`: its options, its baseline, and what happens when it ends."""

from __future__ import annotations

import hashlib
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pytest

from ... import schema
from ...analysis.saving import check_suffix
from ...errors import MemobenchError
from ...experiment.settings import writable
from ...gates.rules import check_tolerance
from ...measure.signals import Interrupts
from .baseline import read_baseline
from .terminal_summary import ScenarioResult, TerminalSummary

_PARALLEL = "parallel timing is unsound, since xdist's workers compete for the machine; run with -n 0"
_NOTHING_MEASURED = "but nothing was measured; take the memobench fixture, and call it with the scenario"
_NOT_WRITTEN = 2  # as for the commands
GATING = (
    "metric",
    "tolerance",
    "strict",
    "outliers",
    "lower_is_better",
)  # a marker's keywords that are no limits


@dataclass(frozen=True)
class PluginOptions:
    baseline: Path | None
    update: bool
    against: str | None
    comparing: dict[str, Any]  # the settings of `mb.check` that need a baseline
    processes: int | None
    save: Path | None
    report: Path | None
    keep: Path | None
    verbose: bool


def read_options(config: pytest.Config) -> PluginOptions:
    def given(name: str) -> Any:
        return config.getoption(f"memobench_{name}")

    def path(name: str) -> Path | None:
        return config.invocation_params.dir / given(name) if given(name) else None

    in_ini = config.getini("memobench_baseline")
    baseline = path("baseline") or (config.rootpath / in_ini if in_ini else None)
    if given("update") and given("against"):
        raise MemobenchError("--memobench-update and --memobench-against exclude each other; give one")
    if given("update") and not baseline:
        raise MemobenchError(
            "--memobench-update needs a file or folder; give --memobench-baseline=PATH, "
            "or set memobench_baseline in pytest's configuration"
        )
    if save := path("save"):
        check_suffix(writable(save))
    comparing = {name: given(name) for name in ("metric", "tolerance", "strict") if given(name) is not None}
    check_tolerance(comparing.get("tolerance"))
    return PluginOptions(
        baseline=baseline,
        update=given("update"),
        against=given("against"),
        comparing=comparing,
        processes=given("processes"),
        save=save,
        report=path("report"),
        keep=path("keep"),
        verbose=given("verbose"),
    )


class PluginSession:
    """A plugin of its own. Tests leave their samples in files, so xdist's controller finds them too."""

    def __init__(self, config: pytest.Config) -> None:
        self.options = options = read_options(config)
        self.owners: dict[object, tuple[str, object]] = {}  # which test measured each case
        self.records: dict[str, list[dict[str, Any]]] = {}
        self._outcomes: list[ScenarioResult] = []
        self._summary: TerminalSummary | None = None
        self._is_worker = hasattr(config, "workerinput")
        self._is_parallel = not self._is_worker and bool(config.getoption("tx", None))
        self._collected: list[str] = []  # the tests that take the fixture, selected or not
        self._uses: Counter[str] = Counter()  # of each name without its file
        self._limited: dict[str, bool] = {}  # each marked class or module, and whether a test of it measured
        stored = self._read_baseline()
        self._recorded = set() if stored is None else set(stored[schema.CASE].unique())
        self.baseline = None if options.update else stored
        if self._is_parallel and options.update:
            raise MemobenchError(f"{_PARALLEL} to update a baseline")
        if options.save and not self._is_worker:
            # SIGTERM then ends the tests as Ctrl-C does, and the process only when the samples are saved.
            signals = ExitStack()
            signals.enter_context(Interrupts(catch_sigterm=True))
            config.add_cleanup(signals.close)
        inherited = getattr(config, "workerinput", {}).get("memobench_folder")
        self._folder = Path(inherited or options.keep or tempfile.mkdtemp(prefix="memobench-"))
        if not (inherited or options.keep):
            config.add_cleanup(lambda: shutil.rmtree(self._folder, ignore_errors=True))

    def case_name(self, nodeid: str) -> str:
        """Return a test's name without its file, unless that would not tell it from another test."""
        short = nodeid.partition("::")[2]
        return nodeid if self._uses[short] > 1 or nodeid in self._recorded else short

    def folder_of(self, nodeid: str) -> Path:
        name = re.sub(r"[^\w-]+", "_", nodeid.rpartition("::")[2], flags=re.ASCII)[:60]
        folder = self._folder / f"{name}-{hashlib.sha256(nodeid.encode()).hexdigest()[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _read_baseline(self) -> pd.DataFrame | None:
        if self.options.against or not self.options.baseline:
            return None
        try:
            return read_baseline(self.options.baseline)
        except MemobenchError:
            if self.options.update:  # it may not exist yet, and the update refuses any other kind of file
                return None
            raise

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if "memobench" in getattr(item, "fixturenames", ()):
            self._collected.append(item.nodeid)
            self._uses[item.nodeid.partition("::")[2]] += 1

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["memobench_folder"] = str(self._folder)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        outcome = yield
        has_fixture = "memobench" in getattr(item, "fixturenames", ())
        if not self.records.get(item.nodeid) and any(
            has_fixture or node is item for node in _limited_by(item)
        ):
            pytest.fail(f"the memobench marker sets limits, {_NOTHING_MEASURED}", pytrace=False)
        return outcome

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.when == "call":
            report.memobench = self.records.pop(item.nodeid, [])
            report.memobench_limited_by = [node.nodeid for node in _limited_by(item)]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        records = getattr(report, "memobench", None)
        for owner in getattr(report, "memobench_limited_by", ()):
            self._limited[owner] = self._limited.get(owner, False) or bool(records) or not report.passed
        if records:
            # Of a test that is run again, the last attempt counts.
            self._outcomes = [outcome for outcome in self._outcomes if outcome.test != report.nodeid]
            self._outcomes += [ScenarioResult(report.nodeid, report.passed, **record) for record in records]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker or session.config.getoption("collectonly"):
            return
        for test, records in self.records.items():  # cut short by Ctrl-C, and so never reported
            self._outcomes += [ScenarioResult(test, False, **record) for record in records]
        measured = {outcome.test for outcome in self._outcomes}
        not_run = {self.case_name(test) for test in self._collected if test not in measured}
        self._summary = summary = TerminalSummary(self._outcomes, self.options, self.baseline, not_run)
        with Interrupts.held():  # a signal during the last writes loses nothing
            summary.finish(whole=session.exitstatus != pytest.ExitCode.INTERRUPTED and not session.shouldfail)
        summary.problems += [
            f"the memobench marker of {owner} sets limits, {_NOTHING_MEASURED}"
            for owner, was_measured in self._limited.items()
            if not was_measured
        ]
        if summary.unwritten and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            session.exitstatus = _NOT_WRITTEN
        elif summary.problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary is None:
            return
        terminalreporter.section("memobench")
        terminalreporter.write_line("\n\n".join(self._summary.paragraphs))
        if self._is_parallel:
            terminalreporter.write_line(f"memobench: {_PARALLEL}", yellow=True, bold=True)
        for problem in (*self._summary.problems, *self._summary.unwritten):
            terminalreporter.write_line(f"memobench: {problem}", red=True)


def _limited_by(item: pytest.Item) -> list[Any]:
    """Return the test, its class and its module, as far as each has a marker that sets limits."""
    markers = item.iter_markers_with_node("memobench")
    return [node for node, marker in markers if marker.args or marker.kwargs.keys() - GATING]
