"""Tables behind the figures: the queries that differ most, one question, the errors, a run's origin."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from .. import columns, metrics, schema
from ..analysis.explain import QUESTION, explain
from ..analysis.records import case_label
from ..corpora.corpus import Corpus
from ..display import units
from ..display.question import QuestionView
from ..errors import MemobenchError, suggest
from ..files.text import PathLike

FIELD = "field"
_PROVENANCE = (
    schema.SUITE,
    schema.STARTED_AT,
    schema.MACHINE,
    schema.COMMIT,
    schema.VERSION,
    schema.DATASET,
    schema.BACKEND,
    schema.SHARED_CI,
    schema.STOPPING,
)


def largest_differences(
    samples: pd.DataFrame,
    baseline: str,
    candidate: str,
    *,
    metric: str | None = None,
    top: int = 10,
    questions: Corpus | pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return the `top` items on which the scores of two candidates, or of two runs, differ most.

    `metric` is any measure, by default the first score. An item's calls are averaged; ties are left out.
    `questions`, a corpus or what `mb.explain` returned, adds each question's text.

    >>> calls = {"candidate": ["a", "a", "b", "b"], "item": ["q1", "q2"] * 2, "mrr": [1, 0.5, 0.25, 1]}
    >>> largest_differences(pd.DataFrame({"case": "search", "duration_ms": 1, **calls}), "a", "b")
         case item  baseline_value  value  difference
    0  search   q1             1.0   0.25       -0.75
    1  search   q2             0.5   1.00        0.50
    """
    samples = schema.conform(samples)
    by_run = baseline not in {*samples[schema.CANDIDATE].unique()} and samples[schema.RUN].eq(baseline).any()
    side = schema.RUN if by_run else schema.CANDIDATE
    names = list(samples[side].unique())
    for name in (baseline, candidate):
        if name not in names:
            raise MemobenchError(f'the samples have no {side} "{name}"; {suggest(name, names)}')
    scores = [name for name in schema.score_columns(samples) if samples[name].notna().any()]
    if schema.ITEM not in samples or not (metric := metric or next(iter(scores), None)):
        raise MemobenchError("the samples have no scores by item; give the case `items` and a `score`")
    if metric not in (measures := [schema.DURATION_MS, *schema.measure_columns(samples)]):
        raise MemobenchError(f'the samples have no measure "{metric}"; {suggest(metric, measures)}')

    counted = samples[schema.PHASE].eq(schema.MEASURE) & samples[schema.ITEM].notna()
    counted &= samples[metric].notna() & (samples[schema.OK] | metrics.is_score(metric))
    keys = [schema.CASE, *schema.param_columns(samples), schema.ITEM, schema.CATEGORY, schema.DATASET]
    keys = [key for key in (*[schema.CANDIDATE] * bool(by_run), *keys) if key in samples]
    sides = [
        samples.loc[counted & samples[side].eq(name), [*keys, metric]]
        .groupby(keys, observed=True, dropna=False, sort=False)[metric]
        .mean()
        .reset_index(name=column)
        for name, column in ((baseline, columns.BASELINE_VALUE), (candidate, columns.VALUE))
    ]
    paired = sides[0].merge(sides[1], on=keys).drop(columns=schema.DATASET, errors="ignore")
    if paired.empty:
        raise MemobenchError(f'"{baseline}" and "{candidate}" have {metric} on no item in common')
    paired = paired.dropna(axis=1, how="all")
    paired[columns.DIFFERENCE] = paired[columns.VALUE] - paired[columns.BASELINE_VALUE]
    size = paired[columns.DIFFERENCE].abs().round(12)
    paired = paired.loc[size[size > 0].nlargest(top).sort_values(ascending=False, kind="stable").index]
    if questions is not None:
        texts = paired[schema.ITEM].astype(str).map(question_texts(questions))
        paired.insert(list(paired).index(schema.ITEM) + 1, QUESTION, texts)
    return paired.reset_index(drop=True)


def question_texts(questions: Corpus | pd.DataFrame) -> dict[str, str]:
    """Return each question's text by its id, from a corpus or from what `mb.explain` returned."""
    if isinstance(questions, pd.DataFrame):
        asked = questions.dropna(subset=QUESTION)
        return dict(zip(asked[schema.ITEM], asked[QUESTION], strict=True))
    return {query.id: query.text for query in questions.queries}


def summary_ratios(summary: pd.DataFrame, baseline: str, *, metric: str = "median") -> pd.DataFrame:
    """Return each row's figure, and its ratio to that of a baseline: a candidate, a run or a case.

    >>> summary_ratios(pd.DataFrame({"case": ["old", "new"], "median_ms": [2.0, 3.0]}), "old")
      case  median_ms ratio to old
    0  old        2.0        1.00×
    1  new        3.0        1.50×
    """
    column = metric if metric in summary else f"{metric}_ms"
    if column not in summary:
        raise MemobenchError(
            f'the summary has no "{metric}"; {suggest(metric, schema.measure_columns(summary))}'
        )
    names = [name for name in (schema.CANDIDATE, schema.RUN, schema.CASE) if name in summary]
    side = next((name for name in names if summary[name].eq(baseline).any()), None)
    if side is None:
        raise MemobenchError(f'unknown baseline "{baseline}"; {suggest(baseline, summary[names].stack())}')
    keys = [*reversed(names), *schema.param_columns(summary)]
    others = [] if side == schema.CASE else [name for name in keys if name != side]
    own = summary[column].where(summary[side] == baseline)
    groups = [summary[name] for name in others] or [pd.Series(0, index=own.index)]
    held_to = own.groupby(groups, dropna=False).transform("first")
    ratios = (summary[column] / held_to.where(held_to > 0)).map(units.format_ratio)
    shown = [name for name in keys if name == schema.CASE or summary[name].nunique(dropna=False) > 1]
    return summary[[*shown, column]].assign(**{f"ratio to {baseline}": ratios})


def error_counts(samples: pd.DataFrame, *, top: int = 50) -> pd.DataFrame:
    """Return the `top` most frequent errors, with their case, candidate and number of failures.

    >>> calls = {"duration_ms": 1, "ok": [False, False], "error_type": "OSError"}
    >>> error_counts(pd.DataFrame({"case": "get", **calls}))
      case candidate error_type  failures
    0  get   default    OSError         2
    """
    samples = schema.conform(samples)
    keys = [schema.CASE, *schema.param_columns(samples), schema.CANDIDATE]
    keys += [name for name in (schema.RUN, schema.PHASE) if samples[name].nunique() > 1]
    keys += [name for name in (schema.ERROR_TYPE, schema.ERROR_MESSAGE) if name in samples]
    counts = (
        samples.loc[~samples[schema.OK], keys].groupby(keys, observed=True, dropna=False, sort=False).size()
    )
    return counts.sort_values(ascending=False, kind="stable").head(top).reset_index(name=columns.FAILURES)


def has_provenance(samples: pd.DataFrame) -> bool:
    return bool(schema.stamps(samples)) or any(
        samples[name].notna().any() for name in _PROVENANCE if name in samples
    )


def provenance(samples: pd.DataFrame) -> pd.DataFrame:
    """Return what is known of each run: a row for each field of the stamp, and a column for each run.

    >>> provenance(pd.DataFrame({"case": "get", "duration_ms": [1.0], "run": "a", "commit": "4f2a91c"}))
        field        a
    0  commit  4f2a91c
    """
    samples = schema.conform(samples)
    present = [name for name in _PROVENANCE if name in samples]
    stamps, runs = schema.stamps(samples), {}
    for run, calls in samples[[schema.RUN, *present]].groupby(schema.RUN, observed=True, sort=False):
        fields = {name: ", ".join(map(str, calls[name].dropna().unique())) for name in present}
        fields |= {name: text for name, text in _fields(stamps.get(str(run), {})) if not fields.get(name)}
        runs[str(run) or "value"] = pd.Series(
            {name: text for name, text in fields.items() if text}, dtype=object
        )
    return pd.concat(runs, axis=1, sort=False).reset_index(names=FIELD, allow_duplicates=True)


def _fields(stamp: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in stamp.items():
        if name != "cases":
            yield name, _text(value)
    for case in stamp.get("cases", ()):
        params = {schema.PARAM_PREFIX + name: value for name, value in case.get("params", {}).items()}
        label = case_label({schema.CASE: case.get("name"), **params})
        yield f"settings of {label}, {case.get('candidate')}", _text(case.get("settings"))


def _text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={_text(inner)}" for name, inner in value.items() if _text(inner))
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=str) if value else ""
    return "" if value is None else str(value)


def explain_runs(folders: Mapping[str, PathLike]) -> pd.DataFrame:
    """Return `mb.explain` of several evaluations, given each run's name and its folder."""
    parts = [explain(folder).assign(**{schema.RUN: run}) for run, folder in folders.items()]
    return pd.concat(parts, ignore_index=True)


def question(explained: pd.DataFrame, item: str, *, candidates: Sequence[str] | None = None) -> QuestionView:
    """Return the view of one question of what `mb.explain` returned, for `candidates` in their order."""
    rows = explained[explained[schema.ITEM] == item]
    if rows.empty:
        raise MemobenchError(
            f'there is no question "{item}"; {suggest(item, explained[schema.ITEM].unique())}'
        )
    if candidates is not None:
        place = rows[schema.CANDIDATE].astype(str).map({name: at for at, name in enumerate(candidates)})
        rows = rows[place.notna()].iloc[place.dropna().argsort(kind="stable")]
    if (asked := rows.dropna(subset=QUESTION)).empty:
        raise MemobenchError(f'none of these candidates has been asked the question "{item}"')
    return QuestionView(asked)
