"""`mb.explore`: the controls, and keeping the open tab in step with them."""

import uuid
from collections.abc import Iterable
from typing import Any

import ipywidgets as widgets
import pandas as pd
from IPython import get_ipython
from IPython.display import display

from .. import metrics, schema
from ..corpora.corpus import Corpus
from ..display import names, units
from ..display.escaping import NO_MATH, html
from ..display.styled import paragraphs
from ..errors import MemobenchError, suggest
from ..files.text import PathLike
from .menus import QuestionMenus, offer
from .model import NO_ROWS, ExplorerModel, Picked, Selection
from .source import Source, open_source
from .views import CHOICE, QUERIES, QUESTION, Views, as_html, sentence

LIVE_CLASS = "memobench-explorer"
_SCALES = {"automatic": None, "log": True, "linear": False}
_VIEWS_KEPT = 64
_NOTHING_HERE = "This tab has nothing to show for this selection. Choose more runs, cases or candidates."
_READ_AGAIN = "The evaluation has changed since the explorer was opened, so it has been read again."
_CODE_STYLE = (
    "display:block;padding:6px 10px;line-height:1.5;white-space:pre-wrap;overflow-wrap:anywhere;"
    "user-select:all;font-size:12px;background:rgba(128,128,128,.1);border-radius:4px"
)
# Tabs are as wide as their titles, where JupyterLab would cut them all to one width.
_STYLE = """
.memobench-explorer .lm-TabBar-content { flex-wrap: wrap; }
.memobench-explorer .jupyter-widget-tab > .lm-TabBar .lm-TabBar-tab { flex: 0 0 auto !important; }
"""


class Explorer(widgets.VBox):  # type: ignore[misc]
    """What `mb.explore` returns. Code can set its controls too: `explorer.baseline.value = "old"`."""

    def __init__(self, source: Source, tab: str | None = None) -> None:
        super().__init__(layout={"max_width": "1000px"})
        self.add_class(LIVE_CLASS)
        self._given = source.frame
        self._snapshot = Snapshot()
        self._model: ExplorerModel | None = None
        self._rendered: dict[str, str] = {}
        self._chosen: Selection | None = None
        self._busy = False
        self.runs, self.cases, self.candidates = (widgets.SelectMultiple(rows=4) for _ in range(3))
        self.baseline, self.metric = widgets.Dropdown(), widgets.Dropdown()
        self.versus = widgets.Dropdown(description="Versus")
        self._questions = menus = QuestionMenus(self._open_cause)
        self.cause, self.search, self.question = menus.cause, menus.search, menus.question
        self.at_least, self.at_most = (
            widgets.Text(description=title, continuous_update=False) for title in ("At least", "At most")
        )
        self.scale = widgets.Dropdown(options=list(_SCALES))
        self.outliers = widgets.Dropdown(options=[("in", "keep"), ("out", "drop")])
        self.tabs, self.view, self._code_view = widgets.Tab(), widgets.HTML(), widgets.HTML()
        self._pages: dict[str, widgets.VBox] = {}
        self._notice = widgets.HTML()
        style = widgets.HTML(f"<style>{_STYLE}{self._snapshot.hiding_style}</style>")
        try:
            model = ExplorerModel(source)
        except MemobenchError as error:
            self.view.value = sentence(error)
            self.children = [self.view, style]
            self._snapshot.update(self.view.value)
            return
        self._open(model)
        self.tab = tab or self.tab
        self.children = [self._controls(), self._notice, self.tabs, self._code_view, style]
        self._refresh()
        others = (
            self.baseline,
            self.metric,
            self.versus,
            self.scale,
            self.outliers,
            self.at_least,
            self.at_most,
        )
        for control in (*self._pickers, *others, self.cause, self.search, self.question):
            control.observe(self._refresh, "value")
        self.tabs.observe(self._refresh, "selected_index")
        if shell := get_ipython():  # any cell may give a variable in the shown code another value
            shell.events.register("post_run_cell", self._show_code)

    @property
    def code(self) -> str:
        """The line of Python that draws the open tab."""
        return Views(self._model, self._chosen).code(self.tab) if self._model and self._chosen else ""

    @property
    def selection(self) -> pd.DataFrame:
        """The rows of the chosen runs, cases and candidates. Outliers stay in: they are the tail."""
        return self._given[self._model.mask(self._picked)] if self._model else self._given

    @property
    def tab(self) -> str:
        """The title of the open tab."""
        index = self.tabs.selected_index
        return "" if index is None else str(self.tabs.titles[index])

    @tab.setter
    def tab(self, title: str) -> None:
        if title not in self.tabs.titles:
            raise MemobenchError(f'there is no tab "{title}"; {suggest(title, self.tabs.titles)}')
        self.tabs.selected_index = self.tabs.titles.index(title)

    def __repr__(self) -> str:
        return "<memobench explorer: it shows in a running notebook>"

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_(), raw=True)
        self._snapshot.show()

    @property
    def _pickers(self) -> tuple[Any, ...]:
        return self.runs, self.cases, self.candidates

    @property
    def _picked(self) -> Picked:
        return tuple(
            tuple(name for _, name in control.options if name in control.value) for control in self._pickers
        )

    def _open(self, model: ExplorerModel) -> None:
        """Offer all that a model has. What was left out of the one before it stays out."""
        before, self._model, self._given, self._rendered = self._model, model, model.source.frame, {}
        for control, offered in zip(self._pickers, model.everything, strict=True):
            left_out = {name for _, name in control.options}.difference(control.value)
            if control is self.runs and model.source.evaluations and not before:
                left_out = {*offered[:-1]}  # each evaluation has its own terms and its own choice
            offer(control, offered, model.run_labels if control is self.runs else None)
            control.value = [name for name in offered if name not in left_out]
            control.rows = min(max(*map(len, model.everything), 3), 6)
        # The tabs are those of the whole data, so that no control takes the open one away.
        rivals = next(iter(model.rivals(model.everything)), [None, None])
        titles = tuple(Views(model, Selection(model.everything, rivals[0], versus=rivals[1])).tabs)
        if titles != self.tabs.titles:
            was_open = self.tab
            self._pages = {title: self._pages.get(title) or self._page(title) for title in titles}
            self.tabs.children, self.tabs.titles = [*self._pages.values()], titles
            self.tabs.selected_index = titles.index(was_open) if was_open in titles else 0

    def _page(self, title: str) -> Any:
        if title == CHOICE:
            limits = widgets.HBox([self.at_least, self.at_most], layout={"flex_flow": "row wrap"})
            return widgets.VBox([self.view, self._questions.counts, limits])
        return widgets.VBox(
            [*{QUERIES: [self.versus], QUESTION: [self._questions.box]}.get(title, []), self.view]
        )

    def _controls(self) -> Any:
        lists = {"Runs": self.runs, "Cases": self.cases, "Candidates": self.candidates}
        if len(self.runs.options) == 1:
            del lists["Runs"]
        menus = {
            "Baseline": self.baseline,
            "Metric": self.metric,
            "Scale": self.scale,
            "Outliers": self.outliers,
        }
        for title, control in menus.items():
            control.description, control.style.description_width = title, "60px"
            control.layout.min_width = "200px"
        self.scale.layout.width = self.outliers.layout.width = "200px"
        for title, control in lists.items():
            control.tooltip = title
        boxes = [widgets.VBox([widgets.Label(title), control]) for title, control in lists.items()]
        below_titles = {"margin": "32px 0 0 0"}
        boxes.append(widgets.VBox([self.baseline, self.metric], layout=below_titles))
        boxes.append(widgets.VBox([self.scale, self.outliers], layout=below_titles))
        return widgets.HBox(boxes, layout={"flex_flow": "row wrap", "margin": "0 0 8px 0"})

    def _refresh(self, _: object = None) -> None:
        # Offering other options changes a control's value, which would call this again.
        if self._busy or not self._model:
            return
        self._busy = True
        try:
            if (source := self._model.source.current()) is not self._model.source:
                self._open(ExplorerModel(source))
                self._notice.value = paragraphs([_READ_AGAIN], small=True)
            self._show(self._model)
            self._snapshot.update(self.view.value + self._code_view.value)
        finally:
            self._busy = False

    def _open_cause(self, cause: tuple[str, str]) -> None:
        self._busy = True
        self.search.value, self.cause.value, self.question.value, self.tab = "", cause, None, QUESTION
        self._busy = False
        self._refresh()

    def _show(self, model: ExplorerModel) -> None:
        self._chosen = None if model.facts(self._picked).empty else self._read_controls(model)
        self._show_code()
        if self._chosen is None:
            self.view.value = sentence(MemobenchError(NO_ROWS))
            self._questions.counts.children = []
            return
        views = Views(model, self._chosen)
        if not (code := views.code(self.tab)) or code not in self._rendered:
            self.view.value = '<p style="opacity:.6">Working…</p>'
            if len(self._rendered) >= _VIEWS_KEPT:
                del self._rendered[next(iter(self._rendered))]
            try:
                self._rendered[code] = as_html(views.tabs.get(self.tab, [])) or paragraphs([_NOTHING_HERE])
            except Exception as error:  # which Jupyter shows only in its log
                self.view.value = paragraphs([f"This view failed with {type(error).__name__}: {error}"])
                raise
        self.view.value = self._rendered[code]

    def _show_code(self, _: object = None) -> None:
        code = html(self.code)
        self._code_view.value = f'<code class="{NO_MATH}" style="{_CODE_STYLE}">{code}</code>' if code else ""

    def _read_controls(self, model: ExplorerModel) -> Selection:
        """Offer the baselines, metrics and questions that the selection has, and return what is chosen."""
        rivals = model.rivals(picked := self._picked)
        offer(self.baseline, [name for group in rivals for name in group], model.run_labels)
        baseline = self.baseline.value
        peers = next((group for group in rivals if baseline in group and baseline not in picked[1]), [])
        offer(self.versus, [name for name in peers if name != baseline], model.run_labels)

        measures = [name for name in model.measures if model.has(picked, name)]
        statistics, score = model.statistics(picked), metrics.default_quality(measures)
        labels = {name: units.metric_label(names.score_label(name)) for name in measures}
        labels[""] = "time and quality" if score else "time"
        offer(self.metric, [*[""] * bool(statistics), *statistics, *measures], labels)
        ceiling = "context_tokens=1000" if schema.CONTEXT_TOKENS in measures else "p95_ms=10"
        self.at_least.placeholder = f"such as {score}=0.5" if score else "such as throughput_per_s=100"
        self.at_most.placeholder = f"such as {ceiling}"
        if self.tab in (CHOICE, QUESTION):
            self._questions.update(model, picked)
        return Selection(
            picked,
            baseline,
            self.metric.value or None,
            _SCALES[self.scale.value],
            self.outliers.value,
            self.versus.value,
            self.question.value,
            self.at_least.value,
            self.at_most.value,
            self._questions.candidate,
        )


def explore(
    samples: pd.DataFrame | PathLike | Iterable[PathLike],
    *,
    corpus: Corpus | PathLike | None = None,
    tab: str | None = None,
) -> Explorer:
    """Return a notebook widget for exploring samples, a results file of any tool, a folder or a list.

    It opens on the choice, if there is one, or on `tab`. An evaluation's folder brings its texts with it, and
    `corpus` gives those of retrieval samples. The widget's `selection` is the filtered frame, and its `code`
    the line that draws the open tab.

    >>> explorer = explore(pd.DataFrame({"case": ["get", "put"], "duration_ms": [1.0, 2.0]}))
    >>> explorer.cases.value, explorer.tab = ["put"], "Distribution"
    >>> print(explorer.code)
    _view = samples[samples['case'].isin(['put'])]; mb.plot.distribution(_view)
    """
    return Explorer(open_source(samples, corpus), tab)


class Snapshot:
    """A second output under the widget. The live widget hides it, and it hides the error of a dead one."""

    def __init__(self) -> None:
        self._name = f"memobench-saved-{uuid.uuid4().hex}"
        self._outputs: list[Any] = []
        self._html = ""
        self.hiding_style = f".{self._name}, .jp-OutputArea-child:has(.{self._name}) {{ display: none; }}"

    def show(self) -> None:
        self._outputs.append(display(self._data(), raw=True, display_id=True))

    def update(self, html: str) -> None:
        if html != self._html:
            self._html = html
            for output in filter(None, self._outputs):
                output.update(self._data(), raw=True)

    def _data(self) -> dict[str, str]:
        dead = f".jp-OutputArea-child:has(+ * .{self._name}):not(:has(.{LIVE_CLASS}))"
        note = '<p style="font-size:12px;opacity:.75">The last view. Run this cell again to explore.</p>'
        style = f"<style>{dead} {{ display: none; }}</style>"
        return {
            "text/html": f'<div class="{self._name}">{style}{self._html}{note}</div>',
            "text/plain": "<the explorer's last view>",
        }
