"""The pytest plugin: its options, its marker and the `memobench` fixture.

Every pytest run on the machine imports this module, so the rest is imported only for `--memobench`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .fixture import Bench

_SESSION = "memobench-session"
_SKIP_REASON = "a benchmark: run it with --memobench"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("memobench", "benchmarks of time and memory (memobench)").addoption
    add("--memobench", action="store_true", help="Run the tests that use the memobench fixture or marker.")
    add("--memobench-baseline", metavar="PATH", help="Compare with this baseline file, or folder of them.")
    add("--memobench-update", action="store_true", help="Run them, and record the baseline anew.")
    add("--memobench-against", metavar="REF", help="Run them, and compare with the code at this git ref.")
    add("--memobench-metric", action="append", metavar="NAME", help="What to compare; repeatable.")
    add("--memobench-tolerance", type=tolerance, metavar="SHARE", help="As 0.15 or 15%%.")
    add("--memobench-strict", action="store_true", default=None, help='Fail on "inconclusive" too.')
    add("--memobench-processes", type=int, metavar="N", help="Repeat each scenario in N fresh processes.")
    add("--memobench-save", metavar="FILE", help="Save all the samples to this file.")
    add("--memobench-report", metavar="DIR", help="Write the report into this folder.")
    add(
        "--memobench-keep", metavar="DIR", help="Keep each test's samples, gate and artifacts in this folder."
    )
    add("--memobench-verbose", action="store_true", help="Show each test's gate, and progress (with -s).")
    parser.addini("memobench_baseline", "The baseline file or folder, from pytest's rootdir.")


def tolerance(text: str) -> float:
    from ...gates.thresholds import parse_share

    try:
        return parse_share(text)
    except ValueError as error:
        raise pytest.UsageError(f"--memobench-tolerance: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "memobench(thresholds=None, **limits): a benchmark, skipped without --memobench. Takes the keywords "
        "of mb.Thresholds, and metric, tolerance, strict, outliers and lower_is_better.",
    )
    if any(config.getoption(name) for name in ("memobench", "memobench_update", "memobench_against")):
        from ...errors import MemobenchError
        from .session import PluginSession

        try:
            config.pluginmanager.register(PluginSession(config), _SESSION)
        except MemobenchError as error:
            raise pytest.UsageError(f"memobench: {error}") from None


def pytest_itemcollected(item: pytest.Item) -> None:
    if "memobench" in getattr(item, "fixturenames", ()):
        item.add_marker("memobench")  # so that `-m memobench` selects it
    if item.get_closest_marker("memobench") and not item.config.pluginmanager.has_plugin(_SESSION):
        item.add_marker(pytest.mark.skip(reason=_SKIP_REASON))


@pytest.fixture
def memobench(request: pytest.FixtureRequest) -> Bench:
    """Run a scenario, hold it to the marker's thresholds and the baseline, and return its samples."""
    session = request.config.pluginmanager.get_plugin(_SESSION)
    if session is None:
        pytest.skip(_SKIP_REASON)
    from .fixture import Bench

    test = request.node
    return Bench(session.folder_of(test.nodeid), test, session, session.records.setdefault(test.nodeid, []))
