"""Picking one option of each group, and finding how sure that is. `display.choice` puts it into words."""

import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Final

import pandas as pd

from ... import columns, metrics, schema
from ...columns import BETTER, SAME, WORSE
from ...errors import MemobenchError, suggest
from .. import evaluations
from ..comparison import compare_among
from ..limits import AT_LEAST, AT_MOST, Limit, LimitResult
from ..records import Row, as_float, records
from ..rows import SampleTable
from ..series import column_of
from .options import Option, OptionGroup, find_groups

# The part of the error rate that goes to the metric that decides. Time and cost share the rest.
DECIDING_SHARE: Final = 0.8

# For each option's name, its rows of a comparison with one baseline, by metric.
Verdicts = dict[str, dict[str, Row]]


class Basis(Enum):
    """Why the first option of a group is first."""

    BEST = auto()
    CHEAPER = auto()  # than the best, and of the same quality
    FASTER = auto()
    FASTEST = auto()
    # Nothing is chosen.
    NEAREST_MISS = auto()
    UNFINISHED = auto()
    OTHER_TERMS = auto()


class Exclusion(Enum):
    CONTROL = auto()
    FAILS = auto()
    MISSES = auto()
    NO_QUALITY = auto()
    NO_TIME = auto()


@dataclass(frozen=True, eq=False)
class Standing:
    """How one option stands to the limits, and to the chosen option."""

    option: Option
    limits: list[LimitResult]
    exclusion: Exclusion | None
    against_chosen: dict[str, Row] = field(default_factory=dict)  # a comparison's rows, by metric

    def verdict(self, metric: str | None) -> str | None:
        return self.against_chosen.get(metric or "", {}).get(columns.VERDICT)


@dataclass(frozen=True)
class Ranking:
    """The options of one group, best first."""

    group: OptionGroup
    standings: list[Standing]
    basis: Basis
    leader: Option | None = None  # the best in quality, where a cheaper or faster one replaced it
    stopped: Collection[Option] = ()  # those that `until="verdict"` found worse by the score that decides
    progress: tuple[int, int] = (0, 0)  # of an evaluation's answers, how many are there and are due

    @property
    def chosen(self) -> Standing | None:
        is_made = self.basis in (Basis.BEST, Basis.CHEAPER, Basis.FASTER, Basis.FASTEST)
        return self.standings[0] if is_made else None

    @property
    def deciding(self) -> str:
        """The metric that the choice rests on."""
        return (
            self.group.time if self.basis == Basis.FASTEST or not self.group.quality else self.group.quality
        )

    @property
    def open_rivals(self) -> list[Standing]:
        """The rivals that more evidence could make the choice."""
        return [
            rival
            for rival in self.standings[1:]
            if self.chosen
            and rival.exclusion not in (Exclusion.CONTROL, Exclusion.FAILS)
            and all(one.could_be_met for one in rival.limits)
            and rival.verdict(self.deciding) not in (WORSE, SAME)
            and rival.option not in self.stopped
        ]

    @property
    def is_sure(self) -> bool:
        in_doubt = any(limit.in_doubt for limit in self.standings[0].limits)
        is_rough = self.group.quality == schema.ANSWER_RECALL
        return bool(self.chosen) and not (self.open_rivals or in_doubt or is_rough)


def rankings(
    samples: pd.DataFrame,
    quality: str | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    lower_is_better: str | Iterable[str] | None = None,
) -> list[Ranking]:
    """Return the ranking of each group of rivals. The arguments are those of `mb.choose`."""
    samples = schema.conform(samples)
    steady = samples[schema.PHASE].isin([schema.MEASURE, schema.MEMORY])
    table = SampleTable(samples[steady] if 0 < steady.sum() < len(steady) else samples)
    lower = metrics.parse_lower_is_better(lower_is_better, table.measures)
    frame = table.frame
    scores = {name.casefold(): name for name in schema.score_columns(frame) if frame[name].notna().any()}
    if quality is not None and str(quality).casefold() not in scores:
        remedy = suggest(quality, scores.values()) if scores else "they have none, so leave `quality` out"
        raise MemobenchError(f'quality="{quality}" is not a score of these samples; {remedy}')
    floors = [str(key).casefold() for key in at_least] if isinstance(at_least, Mapping) else []
    named = [str(quality).casefold()] if quality is not None else floors
    wanted = next((scores[name] for name in named if name in scores), None)
    groups = find_groups(table, wanted)
    limits = _limits({AT_LEAST: at_least, AT_MOST: at_most}, groups)
    progress = evaluations.progress(frame)
    return [_rank(group, limits, lower, progress, by_default=not (limits or wanted)) for group in groups]


def _verdicts(group: OptionGroup, baseline: Option, deciding: str, lower: Collection[str]) -> Verdicts:
    """Return how each rival compares with an option that was picked after seeing the data."""
    wanted = {group.quality: group.quality, group.time: schema.DURATION_MS, group.cost: group.cost}
    found: Verdicts = {}
    # The controls that cannot be chosen are tested apart, so that they take no power from the choice.
    for of_controls in (False, True):
        rivals = [one for one in group.options if one is not baseline and one.is_reference == of_controls]
        names = [
            name
            for name, column in wanted.items()
            if name and column and baseline.has(column) and any(rival.has(column) for rival in rivals)
        ]
        weights = {name: DECIDING_SHARE if name == deciding else (1 - DECIDING_SHARE) / 2 for name in names}
        # Any of the k(k-1)/2 pairs could have been the one tested, and `compare` corrects for k-1 of them.
        shares = {name: one / sum(weights.values()) * 2 / (len(rivals) + 1) for name, one in weights.items()}
        samples = pd.concat([one.samples for one in (baseline, *rivals)], ignore_index=True)
        for row in records(compare_among(samples, baseline.name, shares, lower)) if shares else ():
            found.setdefault(row[schema.CANDIDATE], {})[row[columns.METRIC]] = row
    return found


def _limits(given: Mapping[str, Any], groups: Sequence[OptionGroup]) -> list[Limit]:
    known = {key.casefold(): key for group in groups for one in group.options for key in one.limit_keys()}
    known |= {name: name for name in (schema.DURATION_MS, metrics.TIME) if columns.MEDIAN_MS in known}
    limits = []
    for rule, named in given.items():
        argument = rule.replace(" ", "_")
        if named is not None and not isinstance(named, Mapping):
            raise MemobenchError(f'{argument} must be a dict, such as {{"p95_ms": 10}}, not {named!r}')
        for key, value in (named or {}).items():
            if (spelled := known.get(column_of(str(key).casefold()))) is None:
                raise MemobenchError(
                    f'{argument} names "{key}", which the samples do not have; {suggest(key, known.values())}'
                )
            if isinstance(value, bool) or not isinstance(value, numbers.Real) or math.isnan(value):
                raise MemobenchError(f'{argument}["{key}"] must be a number, not {value!r}')
            limits.append(Limit(spelled, rule, float(value)))
    return limits


def _rank(
    group: OptionGroup,
    limits: Sequence[Limit],
    lower: Collection[str],
    progress: tuple[int, int],
    *,
    by_default: bool,
) -> Ranking:
    by_time = not group.quality or any(_is_floor_on_quality(limit, group, lower) for limit in limits)
    standings = {option: _standing(option, group, limits, by_time) for option in group.options}
    figures = {option: _figures(option, group, lower) for option in group.options}
    stopped = group.stopped_early
    order = sorted(
        group.options, key=lambda one: (figures[one][2], *figures[one]) if by_time else figures[one]
    )
    order.sort(
        key=lambda option: (
            option.is_reference,
            bool(standings[option].exclusion),
            option in stopped and not by_time,
        )
    )
    eligible = [option for option in order if standings[option].exclusion is None]

    if group.is_unfinished or group.other_terms:
        basis = Basis.UNFINISHED if group.is_unfinished else Basis.OTHER_TERMS
        return Ranking(group, [standings[option] for option in order], basis, progress=progress)
    if not eligible:
        return Ranking(group, sorted(map(standings.__getitem__, order), key=_distance), Basis.NEAREST_MISS)

    deciding = group.time if by_time or not group.quality else group.quality
    best, against = _best(group, eligible, deciding, lower)
    basis, chosen = Basis.FASTEST if by_time else Basis.BEST, best
    if not by_time and (other := _replacement(group, best, eligible, figures, against)):
        basis, chosen = (
            Basis.CHEAPER if _verdict(against, other, group.cost) == BETTER else Basis.FASTER,
            other,
        )
        against = _verdicts(group, chosen, deciding, lower)
    for option, standing in standings.items():
        standing.against_chosen.update(against.get(option.name, {}))
    order.sort(key=lambda option: option is not chosen)
    leader = None if chosen is best else best
    return Ranking(
        group, [standings[option] for option in order], basis, leader, stopped if by_default else ()
    )


def _is_floor_on_quality(limit: Limit, group: OptionGroup, lower: Collection[str]) -> bool:
    """A behaviour, or the score of another case, only rules options out."""
    measure = metrics.describe(limit.metric, lower)
    is_floor = measure.is_score and (limit.rule == AT_LEAST) != measure.lower_is_better
    return is_floor and any(option.has(limit.metric) for option in group.options)


def _standing(option: Option, group: OptionGroup, limits: Sequence[Limit], by_time: bool) -> Standing:
    results = [option.under(limit) for limit in limits]
    allowed = [one.value for one in limits if one.metric == columns.ERROR_RATE and one.rule == AT_MOST]
    # An evaluation's failures have scored 0 already.
    most_failures = max(allowed, default=float(group.is_evaluation and bool(group.quality)))
    is_timed = any(each.has(schema.DURATION_MS) for each in group.options)
    exclusions = {
        Exclusion.CONTROL: option.is_reference,
        Exclusion.FAILS: option.error_rate > most_failures or option.error_rate == 1,
        Exclusion.MISSES: not all(result.met for result in results),
        Exclusion.NO_QUALITY: group.quality
        and (not option.figures.has(group.quality) or group.quality in option.figures.unreliable),
        Exclusion.NO_TIME: by_time and is_timed and not option.figures.has(group.time_column),
    }
    return Standing(option, results, next((why for why, holds in exclusions.items() if holds), None))


def _figures(option: Option, group: OptionGroup, lower: Collection[str]) -> tuple[float, ...]:
    """Return quality, cost and time so that less is better, and unknown is worst."""
    quality = _sign(group.quality, lower) * option.estimate(group.quality)[0] * _offered(option, group)
    figures = (quality, option.estimate(group.cost)[0], option.estimate(group.time_column)[0])
    return tuple(math.inf if math.isnan(figure) else figure for figure in figures)


def _offered(option: Option, group: OptionGroup) -> float:
    """Return the share of the checks that a system could take, so that offering fewer gains it nothing."""
    return len(option.rows.having(schema.PASSED)) / len(option.rows) if group.quality == schema.PASSED else 1


def _sign(metric: str | None, lower: Collection[str]) -> int:
    return 1 if metric and metrics.describe(metric, lower).lower_is_better else -1


def _best(
    group: OptionGroup, eligible: Sequence[Option], deciding: str, lower: Collection[str]
) -> tuple[Option, Verdicts]:
    """Return the first option, unless another is ahead of it on the inputs that both had."""
    tried = [eligible[0]]
    while True:
        against = _verdicts(group, tried[-1], deciding, lower)
        ahead = (one for one in eligible if one not in tried and _verdict(against, one, deciding) == BETTER)
        if (rival := next(ahead, None)) is None:
            return tried[-1], against
        tried.append(rival)


def _distance(standing: Standing) -> tuple[bool, bool, float]:
    """Return how far an option is from being chosen, with each miss as a share of its limit."""
    missed = (one for one in standing.limits if not one.met)
    total = sum(abs(one.value - one.limit.value) / (abs(one.limit.value) or 1) for one in missed)
    total += as_float(standing.option.error_rate)
    why = standing.exclusion
    return why == Exclusion.CONTROL, why == Exclusion.FAILS, math.inf if math.isnan(total) else total


def _verdict(against: Verdicts, option: Option, metric: str | None) -> str | None:
    return against.get(option.name, {}).get(metric or "", {}).get(columns.VERDICT)


def _replacement(
    group: OptionGroup,
    best: Option,
    eligible: Sequence[Option],
    figures: Mapping[Option, tuple[float, ...]],
    against: Verdicts,
) -> Option | None:
    """Return the cheapest, or else the fastest, of the options whose quality is the same as the best's."""
    alike = [
        rival
        for rival in eligible
        if _verdict(against, rival, group.quality) == SAME
        and _offered(rival, group) >= _offered(best, group)
        and (_has_known_cost(rival) or not _has_known_cost(best))
        and not any(_dominates(figures[other], figures[rival]) for other in eligible)
    ]
    if cheaper := [rival for rival in alike if _verdict(against, rival, group.cost) == BETTER]:
        return min(cheaper, key=lambda rival: figures[rival][1])
    faster = [
        rival
        for rival in alike
        if _verdict(against, rival, group.time) == BETTER and _verdict(against, rival, group.cost) != WORSE
    ]
    return min(faster, key=lambda rival: figures[rival][2], default=None)


def _has_known_cost(option: Option) -> bool:
    figures = option.figures
    return figures.has(Limit(schema.COST_USD, AT_MOST, 0).column(figures))


def _dominates(one: Sequence[float], other: Sequence[float]) -> bool:
    return one != other and all(ours <= theirs for ours, theirs in zip(one, other, strict=True))
