"""The estimates behind one row of a comparison."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from .. import columns, metrics, schema
from ..metrics import Metric
from ..stats import location
from ..stats.bootstrap import Sample, interval, positive_interval
from ..stats.estimate import Estimate, Floats
from ..stats.ranks import mann_whitney
from .designs import FEWEST_SEPARATE_UNITS, Design, in_shared_units
from .queries import PairedQueries, QueryValues, all_or_nothing, bounds_of, query_mean
from .rows import Rows

# Where a graded score changes on a query, it is taken to change by this share of the mean score.
_GRADED_STEP = 1 / 3


@dataclass(frozen=True)
class Evidence:
    design: str
    level: str = schema.ITERATION
    units: int = 0
    baseline_value: Estimate = field(default_factory=Estimate)
    value: Estimate = field(default_factory=Estimate)
    ratio: Estimate = field(default_factory=Estimate)  # missing unless both sides are amounts above 0
    difference: Estimate = field(default_factory=Estimate)
    change: Estimate = field(default_factory=Estimate)  # as a share of the baseline; the verdict rests on it
    p_value: float = math.nan
    mannwhitney_p: float = math.nan
    effect: float = math.nan
    probe_change: Estimate | None = None  # the change in the times divided by the probe's
    queries: PairedQueries | None = None
    unseen_change: float = 0.0  # what could hide in queries that were not asked, as a share of the baseline
    step: float = 0.0  # the size of one query's change, as a share of the baseline


def of_amounts(design: Design, metric: Metric, alpha: float, passes: tuple[float, float]) -> Evidence:
    """Compare times, memory or rates, by their ratio. `passes` scales each side's calls, for a total."""
    own, other = (
        side.sample(metric.column, design.level, scale)
        for side, scale in zip((design.rows, design.baseline), passes, strict=True)
    )
    if design.paired and metric.share == 0.5:
        log_ratio = _from_medians(design, metric, own, other, alpha)
    elif design.paired and design.name == columns.PROCESSES and metric.name == metrics.TOTAL:
        log_ratio = location.mean(
            _log_ratios(own.of_each_unit(None), other.of_each_unit(None), metric), alpha
        )
    else:
        log_ratio = _from_resamples(design, metric, own, other, alpha)
    mannwhitney_p, effect = mann_whitney(own.of_each_unit(metric.share), other.of_each_unit(metric.share))
    p_value = log_ratio.p_value
    if design.level == schema.ITERATION and design.name != columns.SEPARATE:
        # Where the sides do not overlap, ranks cannot tell how far apart they are.
        p_value = float(np.fmin(mannwhitney_p, p_value)) if abs(effect) == 1 else mannwhitney_p

    value, baseline_value = (positive_interval(side, metric.share, alpha) for side in (own, other))
    ratio, change = _exp(log_ratio), _change(log_ratio)
    difference = change.scaled(baseline_value.value)
    if min(value.value, baseline_value.value) < metric.resolution:
        ratio, difference = Estimate(), _plain_difference(design, metric, own, other, alpha)
    with_probe = design.name == columns.SEPARATE and metric.is_time
    return Evidence(
        design.name,
        design.level,
        min(own.all_units, other.all_units),
        baseline_value.within(*bounds_of(metric.measure, other.values)),
        value.within(*bounds_of(metric.measure, own.values)),
        ratio,
        difference,
        change,
        p_value,
        mannwhitney_p,
        effect,
        _probe_change(design, metric, alpha, passes) if with_probe else None,
    )


def _from_medians(design: Design, metric: Metric, own: Sample, other: Sample, alpha: float) -> Estimate:
    if design.name == columns.INTERLEAVED:
        return location.shift(_log_ratios(own.of_each_unit(0.5), other.of_each_unit(0.5), metric), alpha)
    rounds = in_shared_units(design.rows, design.baseline, schema.BLOCK)
    if rounds[0].count(schema.PROCESS) < own.all_units:  # some processes share no round
        return location.mean(_log_ratios(own.of_each_unit(0.5), other.of_each_unit(0.5), metric), alpha)
    own_medians, other_medians = (
        side.sample(metric.column, schema.BLOCK).of_each_unit(0.5) for side in rounds
    )
    process_of_round = rounds[0].process_of_each_block()
    by_process = Sample(_log_ratios(own_medians, other_medians, metric), process_of_round)
    return location.mean(by_process.of_each_unit(0.5), alpha)


def _resampled(design: Design, metric: Metric, own: Sample, other: Sample) -> tuple[Floats, Floats] | None:
    if min(own.units, other.units) < (FEWEST_SEPARATE_UNITS if design.level == schema.ITERATION else 2):
        return None
    return own.resampled(metric.share), other.resampled(metric.share, seed=0 if design.paired else 1)


def _from_resamples(design: Design, metric: Metric, own: Sample, other: Sample, alpha: float) -> Estimate:
    value = float(_log_ratios(own.statistic(metric.share), other.statistic(metric.share), metric))
    if not (resampled := _resampled(design, metric, own, other)):
        return Estimate(value)
    return interval(value, _log_ratios(*resampled, metric), min(own.units, other.units), alpha)


def _plain_difference(design: Design, metric: Metric, own: Sample, other: Sample, alpha: float) -> Estimate:
    value = own.statistic(metric.share) - other.statistic(metric.share)
    if not (resampled := _resampled(design, metric, own, other)):
        return Estimate(value)
    return interval(value, resampled[0] - resampled[1], min(own.units, other.units), alpha)


def _probe_change(
    design: Design, metric: Metric, alpha: float, passes: tuple[float, float]
) -> Estimate | None:
    samples = []
    for side, scale in zip((design.rows, design.baseline), passes, strict=True):
        probed = side.only(side.numbers(schema.PROBE_MS) > 0)
        if len(probed) < len(side) / 2:
            return None
        times = np.maximum(probed.numbers(metric.column), metric.resolution) * scale
        samples.append(Sample(times / probed.numbers(schema.PROBE_MS), probed.units(design.level)))
    unitless = Metric(metric.name, schema.DURATION_MS, metric.share)
    return _change(_from_resamples(design, unitless, samples[0], samples[1], alpha))


def _log_ratios(own: Floats | float, other: Floats | float, metric: Metric) -> Floats:
    return np.asarray(np.log(np.maximum(own, metric.resolution) / np.maximum(other, metric.resolution)))


def _exp(logs: Estimate) -> Estimate:
    with np.errstate(over="ignore"):
        return Estimate(*np.exp(logs[:3]).tolist())


def _change(log_ratio: Estimate) -> Estimate:
    return _exp(log_ratio).shifted(-1)


def of_scores(
    design: Design, rows: Rows, baseline: Rows, metric: Metric, alpha: float, *, cautious: bool
) -> Evidence:
    """Compare scores or usage by their difference: on each query, or else on the design's units."""
    queries = PairedQueries.of(
        *(QueryValues.of(side, side.numbers(metric.column)) for side in (rows, baseline))
    )
    if queries:
        own, other = queries.own.means, queries.other_means
        found = Evidence(columns.PER_QUERY, schema.ITEM, queries=queries)
        value, baseline_value = query_mean(queries.own, alpha), query_mean(queries.other, alpha)
        difference, asked = queries.difference(alpha, cautious=cautious), len(own)
    else:
        own, other = (
            side.sample(metric.column, design.level).of_each_unit(None)
            for side in (design.rows, design.baseline)
        )
        found = Evidence(design.name, design.level)
        value, baseline_value = location.mean(own, alpha), location.mean(other, alpha)
        asked = min(len(design.rows), len(design.baseline))
        if design.paired:
            difference = location.mean((own - other).round(12), alpha)
        else:
            difference = location.difference_of_means(own, other, alpha)

    values = np.concatenate([side.numbers(metric.column) for side in (rows, baseline)])
    step = 1.0 if all_or_nothing(metric.measure, values) else _GRADED_STEP * metric.measure.is_score
    # This share of all queries could differ, and those asked would still miss them with a chance of alpha.
    unseen = (1 - alpha ** (1 / asked)) * step
    size = abs(baseline_value.value)
    if difference.p_value >= alpha and difference.high - difference.value < unseen * size:
        difference = difference._replace(
            low=difference.value - unseen * size, high=difference.value + unseen * size
        )

    low, high = bounds_of(metric.measure, values)
    difference = difference.within(low - high, high - low)
    change = difference.scaled(1 / size) if size else Estimate()
    ratio = Estimate()
    if baseline_value.value > 0 and value.value >= 0:
        ratio = change.shifted(1)._replace(value=value.value / size).within(0, math.inf)
    mannwhitney_p, effect = mann_whitney(own, other)
    return replace(
        found,
        units=min(len(own), len(other)),
        baseline_value=baseline_value.within(low, high),
        value=value.within(low, high),
        ratio=ratio,
        difference=difference,
        change=change,
        p_value=difference.p_value,
        mannwhitney_p=mannwhitney_p,
        effect=effect,
        unseen_change=unseen,
        step=step,
    )
