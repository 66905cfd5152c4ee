"""`mb.choose`, and the one way to show a choice: its sentence, one table and at most three notes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, NamedTuple

import pandas as pd

from .. import columns, metrics, schema
from ..analysis.choice.options import CHOOSABLE_CONTROL
from ..analysis.choice.ranking import Ranking, rankings
from ..analysis.records import Row, as_float, case_label, estimate, records, text_of
from . import choice_words, names, units
from .escaping import plain
from .grid import WIDTH, Column, Layout, side_by_side

GROUP: Final = "group"
OPTION: Final = "option"  # the candidate's name, with its settings where it has several entries
CHOSEN: Final = "chosen"
MEETS: Final = "meets"
SURE: Final = "sure"
QUALITY_METRIC, QUALITY, QUALITY_VERDICT = ("quality_metric", "quality", "quality_verdict")
TIME_METRIC, TIME_MS, TIME_VERDICT = ("time_metric", "time_ms", "time_verdict")
COST_METRIC, COST, COST_VERDICT = ("cost_metric", "cost", "cost_verdict")
# The two parts of an evaluated system's cost: of one question, and of one conversation.
QUESTION_COST_USD, INGEST_COST_USD = ("question_cost_usd", "ingest_cost_usd")
STATUS: Final = "status"
REASON: Final = "reason"
# The first row of a group holds its reason in parts too.
ANSWER, GROUNDS, REMARKS = ("answer", "grounds", "remarks")

# The column that holds each of the three figures, and the one that names its metric.
FIGURES: Final = {QUALITY: QUALITY_METRIC, TIME_MS: TIME_METRIC, COST: COST_METRIC}
_HEADINGS: Final = {
    metrics.MEDIAN: "Median time",
    QUESTION_COST_USD: "One question",
    INGEST_COST_USD: "One ingest",
    columns.ERROR_RATE: "Failed",
}


class Decision(NamedTuple):
    """One group's choice. Nothing in it is escaped for HTML or Markdown yet."""

    case: str  # empty where there is only one group
    headline: str  # "Choose mine."
    grounds: str  # the figures, and how sure the choice is
    notes: Sequence[str]  # at most three
    rows: list[Row]  # those of `mb.choose`, best first

    @property
    def tone(self) -> str:
        """The verdict whose colour suits it."""
        first = self.rows[0]
        return columns.BETTER if first[SURE] else columns.INCONCLUSIVE if first[CHOSEN] else columns.WORSE

    def layout(self, most_rows: int | None = None) -> Layout:
        return Layout([_grid(self.rows[:most_rows], self.case)], self.notes, [self.headline, self.grounds])


def choose(
    samples: pd.DataFrame,
    *,
    quality: str | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    lower_is_better: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Return a row for each candidate, best first, with `chosen` and the `reason`.

    Of those that meet the limits, the best in `quality` is chosen, unless one of the same quality is
    cheaper or faster. With a floor on a score, or with no score at all, the fastest is chosen. A limit
    names a column of `mb.summarize` or a behaviour, and means what it means to `mb.check`.
    `mb.table` shows the result in a sentence and a table.

    >>> import memobench as mb
    >>> samples = mb.run({"loop": lambda: sum(range(5000)), "formula": lambda: 4999 * 5000 // 2})
    >>> choose(samples, at_most={"p95_ms": 1000})[["candidate", "meets", "chosen"]]
      candidate  meets  chosen
    0   formula   True    True
    1      loop   True   False
    """
    found = rankings(samples, quality, at_least, at_most, lower_is_better)
    choice = pd.DataFrame(
        {GROUP: number} | row
        for number, ranking in enumerate(found)
        for row in _rows(ranking, _task([one.labels for one in ranking.group.options]) * (len(found) > 1))
    )
    unused = [name for name in schema.param_columns(choice) if choice[name].isna().all()]
    words = [REASON, ANSWER, GROUNDS, REMARKS]
    choice = choice[[*choice.columns.difference([*unused, *words], sort=False), *words]]
    if stamps := schema.stamps(samples):  # for a chart's footnote
        choice.attrs[schema.STAMPS] = stamps
    return choice


def _task(rivals: Sequence[Row]) -> str:
    """Return the case of some rivals, with the parameters that they all share."""
    first = rivals[0]
    same = [name for name in first if all(text_of(row, name) == text_of(first, name) for row in rivals)]
    return case_label({name: first[name] for name in same})


def _rows(ranking: Ranking, case: str) -> Iterator[dict[str, Any]]:
    group, said = ranking.group, choice_words.words(ranking, case)
    for standing in ranking.standings:
        option, is_first = standing.option, standing is ranking.standings[0]
        row = {name: value for name, value in option.labels.items() if name != schema.DATASET}
        row |= {
            OPTION: option.name,
            CHOSEN: standing is ranking.chosen,
            MEETS: all(limit.met for limit in standing.limits),
            SURE: is_first and ranking.is_sure,
            STATUS: choice_words.status(standing, ranking),
        }
        for column, metric, source in (
            (QUALITY, group.quality, group.quality),
            (TIME_MS, group.time, group.time_column),
            (COST, group.cost, group.cost),
        ):
            row[FIGURES[column]] = metric
            row |= dict(zip((column, *columns.bounds(column)), option.estimate(source), strict=True))
        if group.cost == schema.WHOLE_COST_USD:
            row |= dict(zip((QUESTION_COST_USD, INGEST_COST_USD), option.cost_parts(), strict=True))
        row |= {columns.ERROR_RATE: option.error_rate, schema.CONTROL: option.figures.control}
        row |= option.build_figures()
        shown = {*row, group.quality, group.cost, group.time_column}
        row |= {one.column: one.value for one in standing.limits if one.column not in shown}
        yield row | {
            QUALITY_VERDICT: standing.verdict(group.quality),
            TIME_VERDICT: standing.verdict(group.time),
            COST_VERDICT: standing.verdict(group.cost),
            REASON: said.reason if is_first else choice_words.rival_reason(standing, ranking),
            ANSWER: said.headline if is_first else None,
            GROUNDS: said.grounds if is_first else None,
            REMARKS: "\n".join(said.notes) if is_first else None,
        }


def is_choice(frame: object) -> bool:
    return isinstance(frame, pd.DataFrame) and {GROUP, CHOSEN, MEETS, REASON, ANSWER} <= set(frame.columns)


def decisions(choice: pd.DataFrame) -> list[Decision]:
    """Return each decision in what `mb.choose` returned. Every page and command shows a choice from these."""
    found = []
    for _, rivals in choice.groupby(GROUP, sort=False):
        rows = records(rivals)
        first = next((row for row in rows if text_of(row, ANSWER)), rows[0])
        case = _task(rows) * (choice[GROUP].nunique() > 1)
        notes = text_of(first, REMARKS).splitlines()
        found.append(Decision(case, text_of(first, ANSWER), text_of(first, GROUNDS), notes, rows))
    return found


def choice_layout(choice: pd.DataFrame) -> Layout:
    """Return what `mb.table` shows of a choice."""
    layouts = [decision.layout() for decision in decisions(choice)]
    lead = [line for one in layouts for line in one.lead]
    if len(layouts) > 1:
        lead = ["Each case has its own choice.", *(" ".join(one.lead) for one in layouts)]
    grids = [
        part
        for one in layouts
        for grid in one.grids
        for part in (side_by_side([grid[0]], [*grid[1:]]) if _least_width(grid) > WIDTH else [grid])
    ]
    return Layout(
        grids, [*dict.fromkeys(note for one in layouts for note in one.notes)], [*filter(None, lead)]
    )


def may_have_rivals(samples: pd.DataFrame) -> bool:
    """Tell whether conformed samples could hold a choice: two candidates, or two scored settings."""
    settings = schema.param_columns(samples) if schema.score_columns(samples) else []
    return any(samples[name].nunique() > 1 for name in (schema.CANDIDATE, *settings))


def with_rivals(choice: pd.DataFrame) -> pd.DataFrame:
    """Return a choice without the cases in which there was only one to choose from."""
    return choice[choice[GROUP].duplicated(keep=False)]


def is_reference(row: Row) -> bool:
    """Tell whether a row is of a control that cannot be chosen, whose time and cost mean nothing."""
    return bool(row.get(schema.CONTROL)) and row[schema.CANDIDATE] != CHOOSABLE_CONTROL


def without_reference_costs(comparison: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """Return a comparison in which the controls that cannot be chosen keep only their scores."""
    if schema.CONTROL not in samples:
        return comparison
    rows = records(samples[[schema.CANDIDATE, schema.CONTROL]].dropna().drop_duplicates())
    references = [row[schema.CANDIDATE] for row in rows if is_reference(row)]
    involved = comparison[[schema.CANDIDATE, columns.BASELINE]].isin(references).any(axis=1)
    kept = comparison[~involved | comparison[columns.METRIC].map(metrics.is_score)]
    return kept if len(kept) else comparison


def figures_of(rows: Sequence[Row]) -> dict[str, str]:
    """Return which of quality, time and cost some row has, each with the name of its metric."""
    return {
        column: text_of(rows[0], naming)
        for column, naming in FIGURES.items()
        if any(text_of(row, column) for row in rows)
    }


def _grid(rows: Sequence[Row], title: str) -> list[Column]:
    shown = [Column(plain(title or "Candidate"), [plain(text_of(row, OPTION)) for row in rows])]
    if any(statuses := [text_of(row, STATUS) for row in rows]):
        shown.append(Column("Choice", statuses, badges=choice_words.STATUS_TONES))
    figures = figures_of(rows)
    if has_parts := any(text_of(row, QUESTION_COST_USD) for row in rows):
        figures[COST] = schema.WHOLE_COST_USD
    others = {name: name for name in _others(rows, has_parts=has_parts) if name not in figures.values()}
    return shown + [_column(rows, name, metric) for name, metric in (figures | others).items()]


def _column(rows: Sequence[Row], name: str, metric: str) -> Column:
    estimates = [estimate(row, name) for row in rows]
    heading = _HEADINGS.get(metric) or units.metric_heading(metric)
    if metrics.is_score(metric) and ":" not in metric:
        heading = names.score_heading(metric) if name == QUALITY else metric
        cells = [
            *map(
                "".join,
                names.format_scores(schema.PASSED if metric in schema.BEHAVIOURS else metric, estimates),
            )
        ]
    elif rows[0][schema.CASE] == schema.EVALUATE_QUESTION:
        # Whole systems differ in time and cost by far more than the noise, and their table has more to hold.
        cells = [
            _amount(row, metric, choice_words.figure(metric, one))
            for row, one in zip(rows, estimates, strict=True)
        ]
    else:
        cells = [units.format_estimate(metric, *one) for one in estimates]
    return Column(plain(heading), [*map(plain, cells)], numeric=True)


def _amount(row: Row, metric: str, text: str) -> str:
    is_unknown = text == units.MISSING and metrics.describe(metric).unit == "usd"
    return "unknown" if is_unknown and not is_reference(row) else text


def _others(rows: Sequence[Row], *, has_parts: bool) -> list[str]:
    """Return the further figures that say something: errors, the build, and those that a limit names."""
    hidden = {*FIGURES, GROUP, *(end for name in FIGURES for end in columns.bounds(name))}
    if has_parts:
        hidden |= {columns.BUILD_MS, columns.BUILD_COST_USD}
    at_zero = (columns.ERROR_RATE, columns.BUILD_COST_USD)
    return [
        name
        for name in rows[0]
        if name not in hidden
        and not name.startswith(schema.PARAM_PREFIX)
        and any(isinstance(row[name], float) and not math.isnan(row[name]) for row in rows)
        and (name not in at_zero or any(as_float(row[name]) > 0 for row in rows))
    ]


def _least_width(grid: Sequence[Column]) -> int:
    """Return a grid's width in a terminal, where only its names can wrap."""
    longest_word = max(
        len(word) for cell in (grid[0].heading, *grid[0].cells) for word in [*cell.split(), ""]
    )
    return max(min(longest_word, 32), 9) + sum(column.width + 2 for column in grid[1:])
