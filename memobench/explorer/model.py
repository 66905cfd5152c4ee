"""The results under exploration: what the controls select of them, with cached analyses."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import columns, schema
from ..analysis import evaluations
from ..analysis.explain import causes, explain
from ..analysis.records import figures_in, is_summary, records
from ..cases.suites import BARE_NAME
from ..display.api import compare, summarize
from ..display.causes import CandidateCauses, by_candidate
from ..display.choice import is_reference
from ..errors import MemobenchError
from ..plot.series import Outliers, split
from ..storage.frames import STATISTICS, TOOL, distinct
from ..storage.header import run_starts
from ..storage.loading import FILES
from .details import explain_runs
from .source import Source

KEYS = (schema.RUN, schema.CASE, schema.CANDIDATE)
NO_ROWS = "no rows match this selection; choose other runs, cases or candidates"
ASKED = (schema.EVALUATE_QUESTION, schema.EVALUATE_BEHAVIOUR)
VIEW = "_view"  # the one variable that the shown code assigns
_STATISTICS = {
    "median": columns.MEDIAN_MS,
    "mean": columns.MEAN_MS,
    "p95": columns.P95_MS,
    "p99": columns.P99_MS,
}

Picked = tuple[tuple[str, ...], ...]  # the chosen values of each of KEYS


@dataclass(frozen=True)
class Selection:
    """What the explorer's controls say."""

    picked: Picked
    baseline: str | None = None
    metric: str | None = None
    log: bool | None = None
    outliers: Outliers = "keep"
    versus: str | None = None
    question: str | None = None
    at_least: str = ""
    at_most: str = ""
    first: str | None = None  # the candidate whose answer to the question comes first


class ExplorerModel:
    def __init__(self, source: Source) -> None:
        self.source = source
        given = source.frame
        self.has_samples = not is_summary(given)
        if self.has_samples:
            self.frame = schema.conform(given)
            self.measures = schema.measure_columns(self.frame)
            timed = [schema.DURATION_MS]
        else:
            with_keys = schema.conform(given.assign(**{schema.DURATION_MS: np.nan}))
            self.frame = with_keys.drop(columns=[schema.DURATION_MS, schema.OK])
            self.measures = [
                name for name in figures_in(given) if name not in (*STATISTICS, columns.OUTLIERS)
            ]
            timed = [*_STATISTICS.values()]
        self._parts = split(self.frame, [*KEYS, schema.PHASE, *schema.param_columns(self.frame)])
        # A row for each part, so that the controls never have to look at the samples again.
        self._facts = self.frame.iloc[[part.rows[0] for part in self._parts]].reset_index(drop=True)
        watched = (*self.measures, *timed, schema.ITEM, schema.HITS)
        flags = {name: self.frame[name].notna().to_numpy() for name in watched if name in given}
        if self.has_samples:
            flags[schema.ERROR_TYPE] = ~self.frame[schema.OK].to_numpy()
        self._has = {
            name: np.array([flag[part.rows].any() for part in self._parts]) for name, flag in flags.items()
        }
        self.everything: Picked = tuple(tuple(self._facts[key].unique()) for key in KEYS)
        self.run_labels = _run_labels(self._facts, given.attrs.get(FILES, {}))
        controls = records(self._facts[evaluations.flagged(self._facts, schema.CONTROL)])
        self.references = {row[schema.CANDIDATE] for row in controls if is_reference(row)}
        self.selected = lru_cache(2)(self._selected)
        self.comparison = lru_cache(32)(self._comparison)
        self.explained = lru_cache(2)(self._explained)
        self.causes = lru_cache(2)(self._causes)
        self._texts = lru_cache(2)(lambda folders: explain_runs(dict(folders)))
        self._whole_summary = lru_cache(2)(lambda outliers: summarize(self.frame, outliers=outliers))

    def facts(self, picked: Picked) -> pd.DataFrame:
        """Return one row of each selected run, case, candidate, phase and parameter."""
        return self._facts[_matching(self._facts, picked)]

    def has(self, picked: Picked, column: str) -> bool:
        """Tell whether any selected row has a value in a column of figures, an item, hits, or an error."""
        return column in self._has and bool(self._has[column][_matching(self._facts, picked)].any())

    def statistics(self, picked: Picked) -> list[str]:
        """Return the statistics of time that the selection can give."""
        if self.has_samples:
            return [*_STATISTICS] * self.has(picked, schema.DURATION_MS)
        return [name for name, column in _STATISTICS.items() if self.has(picked, column)]

    def rivals(self, picked: Picked) -> list[list[str]]:
        """Return the groups of names that can be compared: candidates, runs or else cases."""
        facts = self.facts(picked)
        runs, cases, candidates = (list(facts[key].unique()) for key in KEYS)
        candidates.sort(key=self.references.__contains__)
        if found := [names for names in (candidates, runs) if len(names) > 1]:
            return found
        # Other tools have no candidates, so their cases are the rivals. A workload's are different jobs.
        is_ours = {schema.SUITE, schema.VERSION} <= {*facts.dropna(axis=1, how="all")}
        is_workload = is_ours and facts[schema.SUITE].ne(BARE_NAME).any()
        is_unnamed = self.everything[2] == (schema.DEFAULT_CANDIDATE,) and not is_workload
        return [cases] if len(cases) > 1 and (is_unnamed or TOOL in self.source.frame.attrs) else []

    def is_evaluation(self, picked: Picked) -> bool:
        return bool(self.facts(picked)[schema.CASE].isin(ASKED).any())

    def folders(self, picked: Picked) -> dict[str, str]:
        """Return the folder of each selected evaluation, by its run's label."""
        known = self.source.evaluations
        return {self.run_labels.get(run, run): known[run] for run in picked[0] if run in known}

    def mask(self, picked: Picked) -> NDArray[np.bool_]:
        chosen = np.zeros(len(self.frame), dtype=bool)
        for position in self.facts(picked).index:
            chosen[self._parts[position].rows] = True
        return chosen

    def labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a frame whose runs go by their file and date."""
        if not self.run_labels or schema.RUN not in frame:
            return frame
        return frame.assign(**{schema.RUN: frame[schema.RUN].map(self.run_labels)})

    def _selected(self, picked: Picked) -> pd.DataFrame:
        if self.facts(picked).empty:
            raise MemobenchError(NO_ROWS)
        return self.labelled(self.frame if picked == self.everything else self.frame[self.mask(picked)])

    def summary(self, picked: Picked, outliers: Outliers = "keep") -> pd.DataFrame:
        """Return the selection's summary. Its rows do not depend on one another, so they are made once."""
        if not self.has_samples:
            return self.labelled(self.source.frame[self.mask(picked)])
        whole = self._whole_summary(outliers)
        return self.labelled(whole[_matching(whole, picked)])

    def _comparison(self, picked: Picked, baseline: str, metric: str | None) -> pd.DataFrame:
        return compare(self.selected(picked), baseline, metric=metric)

    def _explained(self, picked: Picked) -> pd.DataFrame:
        """Return `mb.explain` of the selection. An evaluation's samples alone give no texts."""
        if folders := self.folders(picked):
            whole = self._texts(tuple(folders.items()))
            return whole[whole[schema.CANDIDATE].isin(picked[2])]
        if self.is_evaluation(picked):
            return causes(self.selected(picked))
        return explain(self.selected(picked), corpus=self.source.corpus)

    def _causes(self, picked: Picked) -> list[CandidateCauses]:
        if not (self.is_evaluation(picked) or self.has(picked, schema.HITS)):
            return []
        try:
            return by_candidate(self.explained(picked))
        except MemobenchError:  # the Question tab says why there are no texts
            return []

    def code(self, picked: Picked, *, labelled: bool = True) -> tuple[str, str]:
        """Return the statements, if any, that make the selection, and the name that then holds it."""
        steps, name = [], self.source.code
        if not name.isidentifier():
            steps, name = [name], VIEW
        tests = [
            f"{name}[{key!r}]{self._as_text(key)}.isin({list(chosen)!r})"
            for key, chosen, possible in zip(KEYS, picked, self.everything, strict=True)
            if chosen != possible and key in self.source.frame
        ]
        if tests:
            steps, name = [*steps, f"{name}[{' & '.join(tests)}]"], VIEW
        if labelled and self.run_labels:
            labels = {run: self.run_labels[run] for run in picked[0]}
            runs = f"{name}['run']{self._as_text(schema.RUN)}.map({labels!r})"
            steps, name = [*steps, f"{name}.assign(run={runs})"], VIEW
        return "".join(f"{VIEW} = {step}; " for step in steps), name

    def _as_text(self, key: str) -> str:
        values = self.source.frame[key].dropna().head(1)
        return "" if all(isinstance(value, str) for value in values) else ".astype(str)"


def _run_labels(facts: pd.DataFrame, files: dict[str, str]) -> dict[str, str]:
    """Return each run's file name and date, where the runs came from several files."""
    runs = facts.assign(**{schema.STARTED_AT: run_starts(facts)}).drop_duplicates(schema.RUN)
    if len(runs) < 2 or not files:
        return {}
    labels = {}
    for row in records(runs):
        run, started = row[schema.RUN], row[schema.STARTED_AT]
        labels[run] = str(files.get(run, run)) + ("" if pd.isna(started) else f", {started:%Y-%m-%d %H:%M}")
    names = distinct([*labels.values()], [f"{label}, {run}" for run, label in labels.items()])
    return dict(zip(labels, names, strict=True))


def _matching(frame: pd.DataFrame, picked: Picked) -> NDArray[np.bool_]:
    tests = [
        frame[key].isin(chosen).to_numpy() for key, chosen in zip(KEYS, picked, strict=True) if key in frame
    ]
    matches: NDArray[np.bool_] = np.logical_and.reduce(tests)
    return matches
