"""The explorer's tabs: which of them a selection has, and what is on each."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from .. import metrics, plot, schema
from ..analysis.limits import parse_limits
from ..display.api import leaks
from ..display.choice import choose
from ..display.escaping import html
from ..display.question import QuestionView
from ..display.styled import Table, paragraphs
from ..display.words import headline
from ..errors import MemobenchError
from ..plot.charts.comparison import draw_comparison
from ..plot.charts.quality import draw_quality
from ..plot.figures import offscreen, render
from . import details
from .details import question
from .model import ExplorerModel, Selection

CHOICE, QUERIES, QUESTION, PROVENANCE = ("Choice", "Queries", "Question", "Provenance")
_TIMED_RESOURCES = (schema.CPU_MS, schema.LOOP_DELAY_MS, schema.QUEUE_MS)
_MEMORY = (schema.PEAK_MB, schema.RETAINED_MB, schema.RSS_MB, schema.MEMORY_MB)
_LEVELS = (schema.PARAM_PREFIX + "rate", schema.PARAM_PREFIX + schema.CONCURRENCY)
_IMPORT = "from memobench.explorer.details import {}; "


@dataclass(frozen=True)
class ViewItem:
    code: str  # empty for a caption
    make: Callable[[], Axes | Table | QuestionView | list[str]]
    imports: str = ""


class Views:
    """The tabs that have something to show for one selection."""

    def __init__(self, model: ExplorerModel, selection: Selection) -> None:
        self._model, self._selection, self._picked = model, selection, selection.picked
        self._name = model.code(selection.picked)[1]
        self._facts = model.labelled(model.facts(selection.picked))
        measures = [name for name in model.measures if self._has(name)]
        self._scores = [name for name in measures if metrics.is_score(name)]
        self._score = selection.metric if selection.metric in self._scores else None
        # Where nothing was timed, as in a file of memory alone, the first measure takes the place of time.
        statistics = model.statistics(selection.picked)
        self._metric = selection.metric or (None if statistics else next(iter(measures), None))
        self._measure = self._metric if self._metric in measures else None
        self._baseline, self._versus = (
            model.run_labels.get(name, name) if name else None
            for name in (selection.baseline, selection.versus)
        )
        self._outliers = None if selection.outliers == "keep" else selection.outliers
        tabs = self._tabs_of_samples() if model.has_samples else self._tabs_of_summary(statistics)
        self.tabs = {title: items for title, items in tabs.items() if items}

    def code(self, title: str) -> str:
        items = self.tabs[title]
        # A cell shows all of its charts, but a table only if it comes last.
        calls = sorted(
            filter(None, (item.code for item in items)), key=lambda code: "mb.plot" not in code[:7]
        )
        prelude = self._model.code(self._picked, labelled=title != PROVENANCE)[0]
        if title == QUESTION and self._model.source.evaluation:
            prelude = ""
        return "".join(item.imports for item in items) + prelude + "; ".join(calls) if calls else ""

    def _tabs_of_samples(self) -> dict[str, list[ViewItem]]:
        summary = f"mb.table({self._call('mb.summarize', outliers=self._outliers)})"
        return {
            "Summary": [ViewItem(summary, lambda: Table(self._summary())), self._spread("percentiles")],
            CHOICE: self._choice(),
            "Distribution": [self._spread("distribution", outliers=self._outliers)],
            "CDF and tail": [self._spread("cdf", outliers=self._outliers), self._spread("tail")],
            "Timeline": [self._spread("timeline", outliers=self._outliers)],
            "Comparison": self._comparison(),
            "Quality": self._quality(),
            QUERIES: self._queries(),
            QUESTION: self._question(),
            "Resources": self._resources(),
            "Load": [self._chart("load", log=self._selection.log)] * any(map(self._varies, _LEVELS)),
            "Errors": [self._detail(details.error_counts)] * self._has(schema.ERROR_TYPE),
            PROVENANCE: self._provenance(),
        }

    def _tabs_of_summary(self, statistics: list[str]) -> dict[str, list[ViewItem]]:
        summary = [
            ViewItem("", lambda: ["These are summaries. There are no samples, and so no intervals."]),
            ViewItem(f"mb.table({self._name})", lambda: Table(self._summary())),
            self._spread("percentiles"),
        ]
        metric = self._metric or next(iter(statistics), None)
        ratios = [
            ViewItem("", lambda: ["Plain ratios. Without samples there is no verdict."]),
            self._detail(details.summary_ratios, self._baseline, metric=metric),
        ]
        return {"Summary": summary, "Comparison": ratios * bool(self._baseline and metric)}

    def _has(self, column: str) -> bool:
        return self._model.has(self._picked, column)

    def _varies(self, column: str) -> bool:
        return column in self._facts and self._facts[column].nunique() > 1

    def _call(self, function: str, *arguments: object, **settings: Any) -> str:
        given = (f"{name}={value!r}" for name, value in _given(settings).items())
        return f"{function}({', '.join([self._name, *map(repr, arguments), *given])})"

    def _selected(self) -> pd.DataFrame:
        return self._model.selected(self._picked) if self._model.has_samples else self._summary()

    def _summary(self) -> pd.DataFrame:
        return self._model.summary(self._picked, self._selection.outliers)

    def _chart(self, name: str, **settings: Any) -> ViewItem:
        code = self._call(f"mb.plot.{name}", **settings)
        return ViewItem(code, lambda: getattr(plot, name)(self._selected(), **_given(settings)))

    def _spread(self, name: str, **settings: Any) -> ViewItem:
        return self._chart(name, metric=self._measure, log=self._selection.log, **settings)

    def _detail(self, function: Callable[..., pd.DataFrame], *arguments: object, **settings: Any) -> ViewItem:
        return ViewItem(
            f"mb.table({self._call(function.__name__, *arguments, **settings)})",
            lambda: Table(function(self._selected(), *arguments, **_given(settings))),
            _IMPORT.format(function.__name__),
        )

    def _has_rivals(self) -> bool:
        return any(map(self._varies, (schema.CANDIDATE, *schema.param_columns(self._facts))))

    def _choice(self) -> list[ViewItem]:
        if not (self._varies(schema.CANDIDATE) or (self._scores and self._has_rivals())):
            return []
        try:
            floors, ceilings = (
                parse_limits(filter(str.strip, text.split(",")))
                for text in (self._selection.at_least, self._selection.at_most)
            )
        except MemobenchError as error:
            message = str(error)
            return [ViewItem("", lambda: [f"{message}."])]
        settings: dict[str, Any] = {"quality": self._score, "at_least": floors, "at_most": ceilings}
        choice = cache(lambda: choose(self._selected(), **settings))

        code = self._call("mb.choose", **settings)
        chart = ViewItem(f"mb.plot.tradeoff({code})", lambda: plot.tradeoff(choice()))
        table = ViewItem(f"mb.table({code})", lambda: Table(choice()))
        return [table, *[chart] * bool(self._scores)]

    def _comparison(self) -> list[ViewItem]:
        if (baseline := self._baseline) is None:
            return []
        settings = {"baseline": baseline, "metric": self._metric}

        def compared() -> pd.DataFrame:
            return self._model.comparison(self._picked, baseline, self._metric)

        return [
            ViewItem("", lambda: headline(compared())),
            ViewItem(
                self._call("mb.plot.comparison", **settings), lambda: draw_comparison(compared(), self._facts)
            ),
            ViewItem(f"mb.table({self._call('mb.compare', **settings)})", lambda: Table(compared())),
        ]

    def _quality(self) -> list[ViewItem]:
        if not self._scores:
            return []
        scores = [self._score] if self._score else self._scores
        code = self._call("mb.plot.quality", metric=self._score)
        bars = ViewItem(code, lambda: draw_quality(self._model.summary(self._picked), scores, self._facts))
        if not (self._has_rivals() and self._has(schema.DURATION_MS)):
            return [bars]
        latency = self._metric if metrics.is_latency(self._metric or "") else None
        return [bars, self._chart("frontier", quality=self._score, latency=latency, log=self._selection.log)]

    def _explained(self) -> tuple[str, Callable[[], pd.DataFrame]]:
        """Return the code of `mb.explain` for the selection, and a function that gives its result."""
        source = self._model.source
        if source.evaluation:
            return f"mb.explain({source.evaluation!r})", lambda: self._model.explained(None)
        return f"mb.explain({self._name}, corpus={source.corpus_code})", lambda: self._model.explained(
            self._picked
        )

    def _queries(self) -> list[ViewItem]:
        baseline, versus, source = self._baseline, self._versus, self._model.source
        if not (self._scores and baseline and versus and self._has(schema.ITEM)):
            return []
        score = self._score or metrics.default_quality(self._scores)
        caption = f"The queries on which the {score} of {versus} differs most from that of {baseline}."
        code = self._call("largest_differences", baseline, versus, metric=score)
        texts_code, texts = (
            self._explained() if source.evaluation else (source.corpus_code, lambda: source.corpus)
        )
        if texts_code:
            code = f"{code.removesuffix(')')}, questions={texts_code})"

        def table() -> Table:
            found = details.largest_differences(
                self._selected(), baseline, versus, metric=score, questions=texts()
            )
            return Table(found, "The scores are equal on every query.")

        return [
            ViewItem("", lambda: [caption]),
            ViewItem(f"mb.table({code})", table, _IMPORT.format("largest_differences")),
        ]

    def _question(self) -> list[ViewItem]:
        if not (self._has(schema.HITS) or schema.EVALUATE_QUESTION in self._picked[1]):
            return []
        item = self._selection.question or ""
        if not (self._model.source.evaluation or self._model.source.corpus):
            advice = (
                "Samples hold no texts. Give mb.explore the corpus, as corpus=, or an evaluation's folder."
            )
            return [ViewItem("", lambda: [advice])]
        explained_code, explained = self._explained()
        some = [*self._picked[2]] if self._picked[2] != self._model.everything[2] else None
        code = f"question({explained_code}, {item!r}{f', candidates={some!r}' if some else ''})"
        return [
            ViewItem(code, lambda: question(explained(), item, candidates=some), _IMPORT.format("question"))
        ]

    def _provenance(self) -> list[ViewItem]:
        facts, name = self._model.facts(self._picked), self._model.code(self._picked, labelled=False)[1]
        item = ViewItem(
            f"mb.table(provenance({name}))",
            lambda: Table(details.provenance(facts)),
            _IMPORT.format("provenance"),
        )
        return [item] * details.has_provenance(facts)

    def _resources(self) -> list[ViewItem]:
        items = [
            self._chart("distribution", metric=name, log=self._selection.log, outliers=self._outliers)
            for name in _TIMED_RESOURCES
            if self._has(name)
        ]
        if any(map(self._has, _MEMORY)):
            items.append(self._chart("memory"))
        if self._has(schema.RETAINED_MB):
            items.append(
                ViewItem(f"mb.table({self._call('mb.leaks')})", lambda: Table(leaks(self._selected())))
            )
        return items


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def as_html(items: list[ViewItem]) -> str:
    """Return the items as HTML. One that cannot be made gives a sentence, and the others still show."""
    return "".join(dict.fromkeys(map(_item_html, items)))


def sentence(error: MemobenchError) -> str:
    text = str(error)
    return paragraphs([f"{text[0].upper()}{text[1:]}{'' if text.endswith('?') else '.'}"])


def _item_html(item: ViewItem) -> str:
    try:
        with offscreen():
            made = item.make()
    except MemobenchError as error:
        return sentence(error)
    if isinstance(made, Table | QuestionView):
        return made.to_html()
    if isinstance(made, list):
        return f'<div style="font-weight:600;margin-bottom:8px">{paragraphs(made)}</div>'
    # An image, since the ids and styles of inline SVG would leak into the page.
    source = f"data:image/svg+xml;base64,{base64.b64encode(render(made)).decode()}"
    style = "display:block;max-width:100%;margin-bottom:12px"
    return f'<img src="{source}" alt="{html(item.code)}" style="{style}">'
