import threading
from contextlib import closing

import nbformat
import pytest
from nbclient import NotebookClient

import memobench as mb
from memobench import progress
from memobench.progress import Progress


def is_ticking():
    return any(thread.name == "memobench-progress" for thread in threading.enumerate())


def test_the_bar_shows_at_once_where_a_resumed_run_stands_and_what_it_is_doing(capsys):
    with closing(Progress(8, wanted=True, done=6)) as bar:
        assert " 75%|" in capsys.readouterr().err
        bar.describe("ingest: mem0")
        assert "ingest: mem0" in capsys.readouterr().err


def test_the_bar_is_drawn_again_while_nothing_advances(monkeypatch):
    lines, redrawn = [], threading.Event()

    class Terminal:
        def isatty(self):
            return True

        def write(self, text):
            lines.append(text)
            if len(lines) > 3:
                redrawn.set()

    monkeypatch.setattr(progress, "_TICK_S", 0.001)
    monkeypatch.setattr("sys.stderr", Terminal())
    with closing(Progress(8, wanted=None)):
        assert redrawn.wait(60)
    assert not is_ticking()


def test_nothing_is_shown_if_nobody_is_watching(capsys):
    with closing(Progress(8, wanted=None)) as bar:
        bar.describe("search")
        bar.advance(1)
        assert not is_ticking()
    assert capsys.readouterr().err == ""


def test_a_run_ticks_during_setup_and_has_no_thread_of_its_own_while_it_times():
    before = set(threading.enumerate())
    case = mb.Case(
        "c",
        lambda: len(set(threading.enumerate()) - before),
        setup=is_ticking,
        score=lambda threads, ctx: {"threads": threads, "ticked": ctx.state},
        cold=1,
    )
    samples = mb.run(case, iterations=3, progress=True)
    assert samples[["threads", "ticked"]].values.tolist() == [[0, 1]] * 4


def test_a_resumed_run_starts_its_bar_at_what_was_finished(tmp_path, capsys):
    def interrupt():
        raise KeyboardInterrupt

    def run(last, **settings):
        cases = [*(mb.Case(name, dict) for name in "abc"), mb.Case("d", last)]
        mb.run(cases, iterations=2, save_to=tmp_path / "run.parquet", resume=True, **settings)

    with pytest.warns(mb.MemobenchWarning, match="interrupted"):
        run(interrupt)
    run(dict, progress=True)
    assert capsys.readouterr().err.startswith("\r 75%|")


@pytest.mark.slow
def test_a_notebook_shows_the_bar_and_keeps_nothing_of_it():
    shown = []

    class Watching(NotebookClient):
        def process_message(self, message, *arguments):
            shown.append(message["content"].get("data", {}).get("text/plain", ""))
            return super().process_message(message, *arguments)

    cell = nbformat.v4.new_code_cell("import memobench as mb\nsamples = mb.run(mb.Case('<b>search', dict))")
    notebook = Watching(nbformat.v4.new_notebook(cells=[cell])).execute()
    assert any(line.startswith("0%|") and line.endswith("<b>search") for line in shown)
    assert [output.data for output in notebook.cells[0].outputs] == [{"text/plain": ""}]
    assert "widgets" not in notebook.metadata
