import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobench.display import units

MS_IN = {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3}


@pytest.mark.parametrize(
    ("metric", "value", "text"),
    [
        ("median", 0.000042, "42.0 ns"),
        ("p95_ms", 0.9996, "1.00 ms"),
        ("cpu_ms", 123_456, "123 s"),
        ("duration_ms", 0, "0 ms"),
        ("retained_mb", -0.002, "−2.05 kB"),
        ("peak_mb", 2500, "2.44 GB"),
        ("peak_mb", 1024, "1.00 GB"),
        ("peak_mb", 1000, "1,000 MB"),
        ("retained_mb", 2**-20, "1 B"),
        ("payload_bytes", 2048, "2.00 kB"),
        ("build_s", 0.25, "250 ms"),
        ("build_s", 0, "0 s"),
        ("cost_usd", 5.45e-06, "$0.00000545"),
        ("cost_usd", 1234.5, "$1,234.50"),
        ("cost_usd", 0, "$0"),
        ("context_tokens", 1853.4, "1,853"),
        ("llm_calls", 2, "2"),
        ("abstained", 0.125, "12.5%"),
        ("my_score", 5.45e-06, "0.00000545"),
        ("throughput_per_s", 12_345.6, "12,300/s"),
        ("error_rate", 0, "0%"),
        ("error_rate", 1, "100%"),
        ("ndcg@10", 0.66834, "66.8%"),
        ("p@10", 0.09, "9%"),
        ("returned", 10, "10"),
        ("median", None, "–"),
        ("median", math.inf, "∞ s"),
    ],
)
def test_a_value_gets_the_unit_that_fits(metric, value, text):
    assert units.format_value(metric, value) == text


@given(st.floats(1e-6, 1e9))
def test_a_duration_reads_back_to_within_its_rounding(ms):
    number, unit = units.format_duration(ms).split()
    assert float(number.replace(",", "")) * MS_IN[unit] == pytest.approx(ms, rel=0.0051)


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (4, 30, "12 ms (4–30)"),
        (12.1, 12.6, "12.3 ms (12.1–12.6)"),
        (12.33, 12.36, "12.35 ms (12.33–12.36)"),
        (None, None, "12.3 ms"),
    ],
)
def test_a_wider_interval_leaves_fewer_digits(low, high, text):
    assert units.format_estimate("median", 12.3456, low, high) == text


def test_a_ratio_has_a_third_decimal_only_if_its_interval_needs_it():
    assert units.format_ratio(1.198, 1.191, 1.207) == "1.20× (1.19–1.21)"
    assert units.format_ratio(1.002, 1.001, 1.003) == "1.002× (1.001–1.003)"
    assert units.format_ratio(2013.4, 1980, 2037) == "2,010× (1,980–2,040)"
