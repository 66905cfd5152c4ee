import asyncio
import sys
from functools import partial

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import memobench as mb
from memobench.explorer import views


@pytest.fixture
def shell(clock, monkeypatch, tmp_path):
    """An IPython in which `take(ms)` takes that long, on the clock that the magic's runs read."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr(mb, "run", partial(mb.run, clock=clock))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.user_ns.update(take=clock.advance, asyncio=asyncio)
    shell.run_line_magic("load_ext", "memobench")
    yield shell
    InteractiveShell.clear_instance()


@pytest.fixture
def quick(monkeypatch):
    """Leave the charts out, for tests of the controls."""
    whole = views.as_html
    monkeypatch.setattr(
        "memobench.explorer.widget.as_html",
        lambda shown: whole([item for item in shown if not item.is_chart]),
    )
