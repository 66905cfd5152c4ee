import pytest
from scipy import stats

from benchmarks.harness import Ratio, at_least, at_most, between


@pytest.mark.parametrize("count", [6, 8, 9, 15, 20, 41])
def test_the_interval_is_the_narrowest_that_holds_the_median_95_times_in_100(count):
    ratio = Ratio(reversed(range(count)))
    assert ratio.high == count - 1 - ratio.low
    assert stats.binom.cdf(ratio.low, count, 0.5) <= 0.025 < stats.binom.cdf(ratio.low + 1, count, 0.5)


def test_a_ratio_misses_only_when_its_whole_interval_is_past_the_target():
    ratio = Ratio([1.4, 1.5, 1.6, 1.7, 1.8])
    for figures in (
        [at_most("", ratio, limit) for limit in (1.7, 1.45, 1.39)],
        [at_least("", ratio, limit) for limit in (1.5, 1.75, 1.81)],
        [between("", ratio, least, 2) for least in (1.5, 1.75, 1.81)],
    ):
        assert [(one.met, one.near) for one in figures] == [(True, False), (True, True), (False, False)]


def test_a_plain_reading_has_no_interval_to_pass_by():
    assert [at_most("", value, 1).met for value in (1, 1.001, float("nan"))] == [True, False, False]
