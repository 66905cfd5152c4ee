"""The explorer's menus, and the way from a count of causes to its questions."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets

from .. import schema
from ..analysis.explain import QUESTION
from ..display.causes import CandidateCauses, meanings
from ..display.escaping import plain, shortened, shortened_apart
from ..display.styled import paragraphs
from .details import question_texts
from .model import ExplorerModel, Picked

Cause = tuple[str, str]  # whose it is, and the cause

_LONGEST_NAME = 40
_LONGEST_QUESTION = 140
_CLICK = "Click a cause to see its questions, and a question to see what came back."
_NO_TEXTS = (
    'Samples hold no texts, and here "not retrieved" includes what the budget cut off. '
    "To read the questions, give mb.explore the evaluation's folder."
)
_WRAPPING = {"flex_flow": "row wrap", "align_items": "center"}


def offer(control: Any, names: Sequence[str], labels: dict[str, str] | None = None) -> None:
    """Give a control these options, and the width to show them whole."""
    texts = shortened_apart([(labels or {}).get(name, name) or "(no name)" for name in names], _LONGEST_NAME)
    margin = "50px" if isinstance(control, widgets.SelectMultiple) else "130px"  # which holds the title
    control.layout.width = f"calc({max([12, *map(len, texts)])}ch + {margin})"
    _set_options(control, [*zip(texts, names, strict=True)])


def _set_options(control: Any, options: Sequence[tuple[str, Any]]) -> None:
    """Keep the control's value if that is among the new options, and else take the first."""
    before, values = control.value, [value for _, value in options]
    if tuple(options) != control.options:
        control.options = tuple(options)
    if not isinstance(control, widgets.SelectMultiple):
        control.value = before if before in values else next(iter(values), None)
    control.disabled = not options


class QuestionMenus:
    """A button for each cause of each candidate's misses, and the menus that narrow the questions."""

    def __init__(self, on_click: Callable[[Cause], None]) -> None:
        self._on_click = on_click
        self._found: list[CandidateCauses] = []
        self.counts = widgets.VBox(layout={"margin": "0 0 12px 0"})
        self.cause = widgets.Dropdown(description="Cause", layout={"width": "55%", "min_width": "300px"})
        self.search = widgets.Text(description="Search", placeholder="words of a question, or its id")
        self.question = widgets.Select(description="Question", rows=7, layout={"width": "98%"})
        self.box = widgets.VBox([widgets.HBox([self.cause, self.search], layout=_WRAPPING), self.question])

    @property
    def candidate(self) -> str | None:
        """The candidate whose cause is chosen."""
        name = self.cause.value[0] if self.cause.value else None
        return next((one.candidate for one in self._found if one.name == name), None)

    def update(self, model: ExplorerModel, picked: Picked) -> None:
        found = model.causes(picked)
        if found is not self._found or not self.counts.children:
            self._found = found
            # A control that cannot be chosen misses by design.
            missing = [one for one in found if one.misses and one.candidate not in model.references]
            hint = _CLICK if model.folders(picked) or not model.is_evaluation(picked) else _NO_TEXTS
            self.counts.children = self._count_rows(missing, hint) if missing else []
        rows_of = {(one.name, cause): rows for one in found for cause, rows in one.rows.items()}
        causes = [
            (f"{plain(name)}: {cause} ({len(rows):,})", (name, cause))
            for (name, cause), rows in rows_of.items()
        ]
        _set_options(self.cause, [("any", ()), *causes] if found else [])

        texts: dict[str, str] = {}
        if found and QUESTION in (explained := model.explained(picked)):
            texts = question_texts(rows_of.get(self.cause.value, explained)[[schema.ITEM, QUESTION]])
        words = self.search.value.casefold().split()
        labels = {item: f"{item}: {text}" for item, text in texts.items()}
        matching = [item for item, label in labels.items() if all(word in label.casefold() for word in words)]
        _set_options(self.question, [(shortened(labels[item], _LONGEST_QUESTION), item) for item in matching])

    def _count_rows(self, missing: Sequence[CandidateCauses], hint: str) -> list[Any]:
        meaning = {cause.lower(): text for cause, text in meanings(missing)}
        rows = [widgets.HTML("<b>What went wrong</b>" + paragraphs([hint], small=True))]
        labels = shortened_apart([one.name for one in missing], _LONGEST_NAME)
        for one, label in zip(missing, labels, strict=True):
            cells = [widgets.HTML(paragraphs([label]), layout={"width": f"{max(map(len, labels)) + 2}ch"})]
            for cause, questions in one.misses.items():
                count = f"{len(questions):,} {cause}"
                cells.append(
                    widgets.Button(description=count, tooltip=meaning[cause], layout={"width": "auto"})
                )
                cells[-1].on_click(lambda _, chosen=(one.name, cause): self._on_click(chosen))
            rows.append(widgets.HBox(cells, layout=_WRAPPING))
        return rows
