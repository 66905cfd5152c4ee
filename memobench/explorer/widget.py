"""`mb.explore`: the controls, and keeping the open tab in step with them."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import ipywidgets as widgets
import pandas as pd
from IPython.display import display

from .. import metrics
from ..corpora.corpus import Corpus
from ..display import units
from ..display.escaping import NO_MATH, html, plain
from ..display.styled import paragraphs
from ..errors import MemobenchError, suggest
from ..files.text import PathLike
from .details import question_texts
from .model import KEYS, NO_ROWS, ExplorerModel, Picked, Selection, Source, open_source
from .views import CHOICE, QUERIES, QUESTION, Views, as_html, sentence

LIVE_CLASS = "memobench-explorer"
_SCALES = {"automatic": None, "log": True, "linear": False}
_VIEWS_KEPT = 64
_LONGEST_OPTION = 110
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

    def __init__(self, source: Source) -> None:
        super().__init__(layout={"max_width": "1000px"})
        self.add_class(LIVE_CLASS)
        self._given = source.frame
        self._snapshot = Snapshot()
        self._model: ExplorerModel | None = None
        self._rendered: dict[str, str] = {}
        self._busy = False
        self.code = ""
        self.runs, self.cases, self.candidates = (widgets.SelectMultiple(rows=4) for _ in range(3))
        self.baseline, self.metric = widgets.Dropdown(), widgets.Dropdown()
        self.versus = widgets.Dropdown(description="Versus")
        self.question = widgets.Dropdown(description="Question", layout={"width": "95%"})
        self.at_least, self.at_most = (
            widgets.Text(description=title, placeholder=example, continuous_update=False)
            for title, example in (("At least", "such as ndcg@10=0.5"), ("At most", "such as p95_ms=10"))
        )
        self.scale = widgets.Dropdown(options=list(_SCALES))
        self.outliers = widgets.Dropdown(options=[("in", "keep"), ("out", "drop")])
        self.tabs, self.view, self._code_view = widgets.Tab(), widgets.HTML(), widgets.HTML()
        self._pages: dict[str, widgets.VBox] = {}
        style = widgets.HTML(f"<style>{_STYLE}{self._snapshot.hiding_style}</style>")
        try:
            self._model = ExplorerModel(source)
        except MemobenchError as error:
            self.view.value = sentence(error)
            self.children = [self.view, style]
            self._snapshot.update(self.view.value)
            return
        for control, names in zip(self._pickers, self._model.everything, strict=True):
            _offer(control, names, self._model.run_labels if control is self.runs else None)
            control.value, control.rows = names, min(max(*map(len, self._model.everything), 3), 6)
        self.children = [self._controls(), self.tabs, self._code_view, style]
        self._refresh()
        menus = (self.baseline, self.metric, self.versus, self.question, self.scale, self.outliers)
        for control in (*self._pickers, *menus, self.at_least, self.at_most):
            control.observe(self._refresh, "value")
        self.tabs.observe(self._refresh, "selected_index")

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
            control.layout.width = "200px"
        for title, control in lists.items():
            control.layout.width, control.tooltip = "240px" if title == "Runs" else "160px", title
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
            self._show(self._model)
            self._snapshot.update(self.view.value + self._code_view.value)
        finally:
            self._busy = False

    def _show(self, model: ExplorerModel) -> None:
        if model.facts(self._picked).empty:
            self.view.value = sentence(MemobenchError(NO_ROWS))
            self.code = self._code_view.value = ""
            return
        views = Views(model, self._read_controls(model))
        if (titles := tuple(views.tabs)) != self.tabs.titles:
            self._set_tabs(titles)
        self.code = views.code(self.tab)
        code = f'<code class="{NO_MATH}" style="{_CODE_STYLE}">{html(self.code)}</code>'
        self._code_view.value = code if self.code else ""
        if not self.code or self.code not in self._rendered:
            self.view.value = '<p style="opacity:.6">Working…</p>'
            if len(self._rendered) >= _VIEWS_KEPT:
                del self._rendered[next(iter(self._rendered))]
            try:
                self._rendered[self.code] = as_html(views.tabs[self.tab])
            except Exception as error:  # which Jupyter shows only in its log
                self.view.value = paragraphs([f"This view failed with {type(error).__name__}: {error}"])
                raise
        self.view.value = self._rendered[self.code]

    def _read_controls(self, model: ExplorerModel) -> Selection:
        """Offer the baselines, metrics and questions that the selection has, and return what is chosen."""
        facts = model.facts(picked := self._picked)
        runs, cases, candidates = (list(facts[key].unique()) for key in KEYS)
        # With one run of one candidate, as in most other tools' files, the cases are the rivals.
        rivals = [names for names in (candidates, runs) if len(names) > 1] or [cases] * (len(cases) > 1)
        _offer(self.baseline, [name for names in rivals for name in names], model.run_labels)
        baseline = self.baseline.value
        peers = next((names for names in (candidates, runs) if baseline in names), [])
        _offer(self.versus, [name for name in peers if name != baseline], model.run_labels)

        measures = [name for name in model.measures if model.has(picked, name)]
        statistics = model.statistics(picked)
        usual = "time and quality" if any(map(metrics.is_score, measures)) else "time"
        labels = {"": usual} | {name: units.metric_label(name) for name in measures}
        _offer(self.metric, [*[""] * bool(statistics), *statistics, *measures], labels)
        if self.tab == QUESTION:
            self._offer_questions(model, picked)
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
        )

    def _offer_questions(self, model: ExplorerModel, picked: Picked) -> None:
        try:
            explained = model.explained(None if model.source.evaluation else picked)
        except MemobenchError:  # the tab then says why there are no texts
            _offer(self.question, [])
            return
        labels = {
            item: f"{item}: {text}"[:_LONGEST_OPTION] for item, text in question_texts(explained).items()
        }
        _offer(self.question, [*labels], labels)

    def _set_tabs(self, titles: tuple[str, ...]) -> None:
        was_open = self.tab
        for title in titles:
            if title not in self._pages:
                self._pages[title] = widgets.VBox([*self._controls_of(title), self.view])
        self.tabs.children = [self._pages[title] for title in titles]
        self.tabs.titles = titles
        self.tabs.selected_index = titles.index(was_open) if was_open in titles else 0

    def _controls_of(self, title: str) -> list[Any]:
        if title == CHOICE:
            return [widgets.HBox([self.at_least, self.at_most], layout={"flex_flow": "row wrap"})]
        return {QUERIES: [self.versus], QUESTION: [self.question]}.get(title, [])


def _offer(control: Any, names: Sequence[str], labels: dict[str, str] | None = None) -> None:
    """Give a control these options, keeping its value if that is among them."""
    options = tuple((plain((labels or {}).get(name, name)) or "(no name)", name) for name in names)
    if options != control.options:
        before, control.options = control.value, options
        if isinstance(control, widgets.Dropdown):
            control.value = before if before in names else next(iter(names), None)
    control.disabled = not names


def explore(
    samples: pd.DataFrame | PathLike | Iterable[PathLike], *, corpus: Corpus | PathLike | None = None
) -> Explorer:
    """Return a notebook widget for exploring samples, a results file of any tool, a folder or a list.

    `corpus` gives the texts of retrieval samples. The widget's `selection` is the filtered frame, and its
    `code` the line that draws the open tab.

    >>> explorer = explore(pd.DataFrame({"case": ["get", "put"], "duration_ms": [1.0, 2.0]}))
    >>> explorer.cases.value, explorer.tab = ["put"], "Distribution"
    >>> print(explorer.code)
    _view = samples[samples['case'].isin(['put'])]; mb.plot.distribution(_view)
    """
    return Explorer(open_source(samples, corpus))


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
