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
from .model import ExplorerModel, Selection
from .source import package_import

CHOICE, QUERIES, QUESTION, PROVENANCE = ("Choice", "Queries", "Question", "Provenance")
_TIMED_RESOURCES = (schema.CPU_MS, schema.LOOP_DELAY_MS, schema.QUEUE_MS)
_MEMORY = (schema.PEAK_MB, schema.RETAINED_MB, schema.RSS_MB, schema.MEMORY_MB)
_LEVELS = (schema.PARAM_PREFIX + "rate", schema.PARAM_PREFIX + schema.CONCURRENCY)
# By their whole path, since a name such as `question` may be one of the user's variables.
_DETAILS, _IMPORT = "mb.explorer.details", "import memobench.explorer.details; "
_NO_TEXTS = "Samples hold no texts. To read the questions and what came back, give mb.explore {}."
_STRICTER = (
    "Each of these verdicts is on one pair alone. The choice allows for all rivals, so it is stricter."
)


@dataclass(frozen=True)
class ViewItem:
    code: str  # empty for a caption
    make: Callable[[], Axes | Table | QuestionView | list[str] | str]  # a list is a lead, a str a note
    is_chart: bool = False
    needs_import: bool = False


class Views:
    """The tabs that have something to show for one selection, the choice first."""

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
        # A cell shows all of its charts, but a table only if it comes last.
        items = sorted(self.tabs.get(title, ()), key=lambda item: not item.is_chart)
        if not (calls := [item.code for item in items if item.code]):
            return ""
        prelude = self._model.code(self._picked, labelled=title != PROVENANCE)[0]
        if title == QUESTION and self._model.folders(self._picked):
            prelude = ""
        imports = package_import() + _IMPORT * any(item.needs_import for item in items)
        return imports + prelude + "; ".join(calls)

    def _tabs_of_samples(self) -> dict[str, list[ViewItem]]:
        return {
            CHOICE: self._choice(),
            QUESTION: self._question(),
            "Summary": self._figures(),
            "Distribution": [self._spread("distribution", outliers=self._outliers)],
            "CDF and tail": [self._spread("cdf", outliers=self._outliers), self._spread("tail")],
            "Timeline": [self._spread("timeline", outliers=self._outliers)],
            "Comparison": self._comparison(),
            "Quality": self._quality(),
            QUERIES: self._queries(),
            "Resources": self._resources(),
            "Load": [self._chart("load", log=self._selection.log)] * any(map(self._varies, _LEVELS)),
            "Errors": [self._detail(details.error_counts)] * self._has(schema.ERROR_TYPE),
            PROVENANCE: self._provenance(),
        }

    def _figures(self) -> list[ViewItem]:
        summary, log = self._call("mb.summarize", outliers=self._outliers), self._selection.log
        table = ViewItem(f"mb.table({summary})", lambda: Table(self._summary()))
        if not self._outliers or self._measure:
            return [table, self._spread("percentiles")]
        # Drawn from the table, whose median leaves the outliers out.
        code = f"mb.plot.percentiles({summary}{'' if log is None else f', log={log}'})"
        return [table, ViewItem(code, lambda: plot.percentiles(self._summary(), log=log), is_chart=True)]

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
        return ViewItem(
            code, lambda: getattr(plot, name)(self._selected(), **_given(settings)), is_chart=True
        )

    def _spread(self, name: str, **settings: Any) -> ViewItem:
        return self._chart(name, metric=self._measure, log=self._selection.log, **settings)

    def _detail(self, function: Callable[..., pd.DataFrame], *arguments: object, **settings: Any) -> ViewItem:
        return ViewItem(
            f"mb.table({_DETAILS}.{self._call(function.__name__, *arguments, **settings)})",
            lambda: Table(function(self._selected(), *arguments, **_given(settings))),
            needs_import=True,
        )

    def _has_rivals(self) -> bool:
        return any(map(self._varies, (schema.CANDIDATE, *schema.param_columns(self._facts))))

    def _choice(self) -> list[ViewItem]:
        # One candidate that is left of several can still be held to the limits.
        has_rivals = len(self._model.everything[2]) > 1 or (self._scores and self._has_rivals())
        if not (has_rivals or self._model.is_evaluation(self._picked)):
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
        table = ViewItem(f"mb.table({code})", lambda: Table(choice()))
        if self._has(schema.PASSED) and not self._facts[schema.CASE].eq(schema.EVALUATE_QUESTION).any():
            return [table, self._chart("behaviours")]
        log = self._selection.log
        code = f"mb.plot.tradeoff({code}{'' if log is None else f', log={log}'})"
        return [table, ViewItem(code, lambda: plot.tradeoff(choice(), log=log), is_chart=True)]

    def _comparison(self) -> list[ViewItem]:
        if (baseline := self._baseline) is None:
            return []
        settings = {"baseline": baseline, "metric": self._metric}

        def compared() -> pd.DataFrame:
            return self._model.comparison(self._picked, baseline, self._metric)

        return [
            ViewItem("", lambda: headline(compared())),
            ViewItem(
                self._call("mb.plot.comparison", **settings),
                lambda: draw_comparison(compared(), self._facts),
                is_chart=True,
            ),
            ViewItem(f"mb.table({self._call('mb.compare', **settings)})", lambda: Table(compared())),
            *[ViewItem("", lambda: _STRICTER)] * (self._facts[schema.CANDIDATE].nunique() > 2),
        ]

    def _quality(self) -> list[ViewItem]:
        if not self._scores:
            return []
        scores = [self._score] if self._score else self._scores
        code = self._call("mb.plot.quality", metric=self._score)
        bars = ViewItem(
            code, lambda: draw_quality(self._model.summary(self._picked), scores, self._facts), is_chart=True
        )
        if not (self._has_rivals() and self._has(schema.DURATION_MS)):
            return [bars]
        latency = self._metric if metrics.is_latency(self._metric or "") else None
        return [bars, self._chart("frontier", quality=self._score, latency=latency, log=self._selection.log)]

    def _explained_code(self) -> str:
        folders = self._model.folders(self._picked)
        if len(folders) > 1:
            return f"{_DETAILS}.explain_runs({folders!r})"
        if folders:
            return f"mb.explain({next(iter(folders.values()))!r})"
        return f"mb.explain({self._name}, corpus={self._model.source.corpus_code})"

    def _queries(self) -> list[ViewItem]:
        baseline, versus, source = self._baseline, self._versus, self._model.source
        if not (self._scores and baseline and versus and self._has(schema.ITEM)):
            return []
        score = self._score or metrics.default_quality(self._scores)
        caption = f"The queries on which the {score} of {versus} differs most from that of {baseline}."
        code = self._call(f"{_DETAILS}.largest_differences", baseline, versus, metric=score)
        has_folder = bool(self._model.folders(self._picked))
        if texts_code := self._explained_code() if has_folder else source.corpus_code:
            code = f"{code.removesuffix(')')}, questions={texts_code})"

        def table() -> Table:
            texts = self._model.explained(self._picked) if has_folder else source.corpus
            found = details.largest_differences(
                self._selected(), baseline, versus, metric=score, questions=texts
            )
            return Table(found, "The scores are equal on every query.")

        return [ViewItem("", lambda: [caption]), ViewItem(f"mb.table({code})", table, needs_import=True)]

    def _question(self) -> list[ViewItem]:
        model, picked = self._model, self._picked
        if not ((is_evaluation := model.is_evaluation(picked)) or self._has(schema.HITS)):
            return []
        if not (model.folders(picked) if is_evaluation else model.source.corpus):
            remedy = (
                "the folder that was the evaluation's out=" if is_evaluation else "the corpus, as corpus="
            )
            return [ViewItem("", lambda: [_NO_TEXTS.format(remedy)])]
        if (item := self._selection.question) is None:

            def why_none() -> list[str]:
                model.explained(picked)  # which raises if the texts cannot be read
                return ["No question that has been asked matches this cause and these words."]

            return [ViewItem("", why_none)]
        shown = tuple(sorted(picked[2], key=lambda name: name != self._selection.first))
        some = None if shown == model.everything[2] else [*shown]
        code = f"question({self._explained_code()}, {item!r}{f', candidates={some!r}' if some else ''})"
        return [
            ViewItem(
                f"{_DETAILS}.{code}",
                lambda: details.question(model.explained(picked), item, candidates=some),
                needs_import=True,
            )
        ]

    def _provenance(self) -> list[ViewItem]:
        facts, name = self._model.facts(self._picked), self._model.code(self._picked, labelled=False)[1]
        item = ViewItem(
            f"mb.table({_DETAILS}.provenance({name}))",
            lambda: Table(details.provenance(facts)),
            needs_import=True,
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
    if isinstance(made, str):
        return paragraphs([made], small=True)
    if isinstance(made, list):
        return f'<div style="font-weight:600;margin-bottom:8px">{paragraphs(made)}</div>'
    # An image, since the ids and styles of inline SVG would leak into the page.
    source = f"data:image/svg+xml;base64,{base64.b64encode(render(made)).decode()}"
    style = "display:block;max-width:100%;margin-bottom:12px"
    return f'<img src="{source}" alt="{html(item.code)}" style="{style}">'
