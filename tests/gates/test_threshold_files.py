import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobench import MemobenchError, Thresholds
from memobench.gates.thresholds import by_pattern, read_thresholds
from tests.support import shared


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "limits").write_bytes(content.encode(encoding))
        return read_thresholds(tmp_path / "limits")

    return read


def test_a_file_of_the_first_version_still_opens():
    assert read_thresholds(Path(__file__).parent / "data/thresholds-v1.toml") == {
        "default": Thresholds(max_p95_ms=250, max_error_rate=0.01),
        "retrieval/*": Thresholds(
            max_p50_ms=12.5,
            min_throughput_per_s=40,
            at_least={"ndcg@10": 0.65},
            at_most={"peak_mb": 64},
            cold=Thresholds(max_p95_ms=1500),
        ),
    }


def test_the_file_of_memofs_is_read():
    path = shared("peer-results/memofs/thresholds-smoke.json")
    assert read_thresholds(path) == {"default": Thresholds(max_p95_ms=250, max_error_rate=0)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        '{"default": {"maxP95Ms": 5, "minThroughputPerSecond": 2}, "version": "1"}',
        '\r\n{"Default": {"MAX_P95_MS": 5.0, "min-throughput-per-s": 2}}\r\n',
        "# 5 ms, café\r\n[default]\r\nmax_p95_ms = 5\r\nminThroughputPerSecond = 2\r\n",
        "max_p95_ms = 5\nmin_throughput_per_s = 2",
    ],
)
def test_each_way_of_saving_gives_the_same_limits(read, content, encoding):
    assert read(content, encoding) == {"default": Thresholds(max_p95_ms=5, min_throughput_per_s=2)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[default]\nmax_p96_ms = 5", r'unknown key "max_p96_ms" under \[default\]; did you mean "max_p9'),
        ('{"default": {"maxErorRate": 0}}', 'did you mean "max_error_rate"'),
        ("[search]\nmax_p95_ms = -5", r'"max_p95_ms" under \[search\] must be a finite number'),
        ("[default]\nmax_p95_ms = nan", "not NaN"),
        ('{"default": {"maxP95Ms": "5 ms"}}', "without quotes or a unit"),
        ('{"default": {"maxP95Ms": 1, "max_p95_ms": 2}}', "given twice"),
        ("max_p95_ms = 1\n[default]\nmax_p99_ms = 2", "given twice"),
        ("[default]\npeak_mb = 1", '"at_least" or "at_most"'),
        ("[store.read]\nmax_p95_ms = 1", "quote a pattern"),
        ("[default]\nmax_error_rate = 5", r"under \[default\]: .* write 5% as 0.05"),
        ('{"default": {"maxP95', "line 1.*cut off"),
        ("[default]\nmax_p95_ms = 2,5", "line 2"),
        ("version = 2\n[default]\nmax_p95_ms = 1", "upgrade memobench"),
        ('{"results": [{"operation": "x"}]}', "right file"),
        ('[{"maxP95Ms": 1}]', "is a list"),
        ('{"default": {"maxP95Ms": null, "maxErrorRate": 0}}', '"maxP95Ms" .* remove it'),
        ('// limits\n{"default": {"maxP95Ms": 1}}', "line 1.*JSON is not valid"),
        ('{"default": {}}', "sets no limit"),
        ("", "empty"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="deep"),
        pytest.param("#" * 2**21, "limit of 1 MB", id="large"),
    ],
)
def test_a_bad_file_is_named_with_the_place(read, content, message):
    with pytest.raises(MemobenchError, match=f"limits.*{message}"):
        read(content)


KEYS = st.sampled_from(["default", "cold", "at_least", "maxP95Ms", "max_error_rate", "version", "a*"])
DATA = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.dictionaries(KEYS, DATA))
def test_any_data_gives_thresholds_or_a_message(data):
    try:
        patterns = by_pattern(json.loads(json.dumps(data)))
    except MemobenchError:
        return
    assert all(isinstance(limits, Thresholds) for limits in patterns.values())
