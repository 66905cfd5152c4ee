"""The progress bar, in a terminal or in a notebook's cell."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_TICK_S = 0.5


class Progress:
    """A bar that shows at once, and is gone when it is closed. Any thread may use it.

    `total` is None where the end is not known, and `done` is what a resumed run has finished already. With
    `wanted=None` it shows only to someone who is watching. A thread keeps its clock running, unless
    `ticking` is False: that thread would disturb a call that is timed in microseconds.
    """

    def __init__(
        self, total: float | None, *, wanted: bool | None, done: float = 0, ticking: bool = True
    ) -> None:
        is_watched = in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
        self._bar = _make_bar(total, done) if (is_watched if wanted is None else wanted) else None
        self._drawing = threading.RLock()
        self._ticker: tuple[threading.Thread, threading.Event] | None = None
        if ticking:
            self._start_ticking()

    def describe(self, text: str) -> None:
        """Say what is being done now."""
        with self._drawing:
            if (bar := self._bar) is not None:
                bar.set_description_str(" ".join(text.split()), refresh=not bar.desc)
                bar.update(0)

    def advance(self, steps: float) -> None:
        with self._drawing:
            if (bar := self._bar) is not None:
                bar.update(min(steps, bar.total - bar.n) if bar.total else steps)

    @contextmanager
    def ticking(self) -> Iterator[None]:
        """Keep the clock running meanwhile, on a bar that was made with `ticking=False`."""
        self._start_ticking()
        try:
            yield
        finally:
            self._stop_ticking()

    def close(self) -> None:
        try:
            self._stop_ticking()
        finally:
            with self._drawing:
                bar, self._bar = self._bar, None
                if bar is not None:
                    bar.close()

    def _start_ticking(self) -> None:
        def tick(stopped: threading.Event) -> None:
            while not stopped.wait(_TICK_S):
                self.advance(0)

        if self._bar is not None and not self._ticker:
            stopped = threading.Event()
            thread = threading.Thread(target=tick, args=[stopped], name="memobench-progress", daemon=True)
            thread.start()
            self._ticker = thread, stopped

    def _stop_ticking(self) -> None:
        if self._ticker:
            (thread, stopped), self._ticker = self._ticker, None
            stopped.set()
            thread.join()


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _make_bar(total: float | None, done: float) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # tqdm's own thread would wake during timed calls

    Bar.set_lock(threading.RLock())  # its usual lock starts a process on some systems
    cell: dict[str, Any] = {"file": _CellOutput(), "ascii": False, "position": 0} if in_notebook() else {}
    layout = "{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining} {desc}" if total else "{elapsed} {desc}"
    return Bar(
        total=total or None,
        initial=done,
        bar_format=layout,
        leave=False,
        smoothing=0,
        miniters=0,
        mininterval=_TICK_S / 2,
        **cell,
    )


class _CellOutput:
    """One line of a cell's output, which each write replaces. A widget would break in a saved notebook."""

    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        self._handle.update({"text/plain": text.strip()}, raw=True)
