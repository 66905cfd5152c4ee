import io

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import memobench as mb
from memobench.display import escaping
from memobench.display.tables import WIDTH, markdown_table, text_table
from tests.support import simulate

HOSTILE = "<b>a|b</b> $x$"
to_html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def parsed(html):
    return BeautifulSoup(html, "html.parser")


@pytest.fixture(scope="module")
def samples():
    scores = dict.fromkeys(("ndcg@10", "mrr@10", "p@10", "recall@10"), 0.68241)
    return simulate({"porter": 0.12, HOSTILE: 0.06}, case="retrieval/search", calls=2, **scores)


@pytest.mark.parametrize("analyse", [mb.summarize, mb.compare])
def test_names_stay_text_in_markdown_and_html(samples, analyse):
    frame = analyse(samples)
    for page in (parsed(to_html(markdown_table(frame))), parsed(mb.table(frame).to_html())):
        assert HOSTILE in [cell.get_text() for cell in page.select("td")]
        assert not page.select("b")
    assert r"\$x\$" in markdown_table(frame)  # which GitHub and Jupyter would take for a formula


@given(st.text("ab1 _*`[]()<>|$~&#!\\-+.=;", min_size=1).filter(lambda text: text == text.strip()))
def test_escaped_markdown_shows_exactly_the_text(text):
    page = parsed(to_html(escaping.markdown(text)))
    assert [tag.name for tag in page.find_all()] == ["p"]
    assert page.p.get_text() == text


def test_control_characters_cannot_reach_the_terminal():
    assert "\x1b" not in text_table(pd.DataFrame({"a\x1b[2J": ["b\x1b[31m"]}))


@pytest.mark.parametrize("analyse", [mb.summarize, mb.compare])
def test_text_fits_a_terminal_even_with_long_names(samples, analyse):
    text = text_table(analyse(samples.assign(case="a rather long name of a case " * 3)))
    assert max(map(len, text.splitlines())) <= WIDTH


def test_a_summary_has_units_and_scores_and_each_note_once(samples):
    summary = mb.summarize(samples)
    before = summary.copy()
    text = text_table(summary)
    assert "µs" in text
    assert text.count("68.2%") == 8
    assert text.count("too few calls for a p99") == 1
    pd.testing.assert_frame_equal(summary, before)


def test_a_verdict_is_a_word_as_well_as_a_colour(samples):
    badges = parsed(mb.table(mb.compare(samples, metric="median")).to_html()).select(
        "span[style*=background]"
    )
    assert [badge.get_text() for badge in badges] == ["better"]


def test_a_limit_missed_by_a_hair_does_not_read_as_the_limit():
    result = mb.check(
        pd.DataFrame({"case": "get", "duration_ms": [1.0004] * 200}), mb.Thresholds(max_p95_ms=1)
    )
    text = str(mb.table(result))
    assert "1.0004 ms" in text
    assert "failed" in text


def test_a_gate_that_passed_says_so(samples):
    assert str(mb.table(mb.check(samples, mb.Thresholds(max_p95_ms=10)))) == "Every gate passed."


def test_samples_are_summarized_and_other_frames_shown_as_they_are(samples):
    assert str(mb.table(samples)) == text_table(mb.summarize(samples))
    other = pd.DataFrame({"id": ["007"], "share": [1 / 3], "gap": [None]})
    assert text_table(other).splitlines()[-1].split() == ["007", "0.3333", "–"]


def test_no_rows_is_a_sentence_and_no_frame_an_error():
    assert text_table(pd.DataFrame()) == str(mb.table(pd.DataFrame())) == "There are no rows to show."
    with pytest.raises(mb.MemobenchError, match="expected a frame"):
        mb.table([1, 2])


def test_no_table_shows_an_exponent():
    frame = pd.DataFrame({"growth_mb": [5.45e-06], "slope": 5.45e-06, "cost_usd": 5.45e-06, "p_value": 1e-30})
    assert text_table(frame).splitlines()[-1].split() == ["5.71", "B", "0.00000545", "$0.00000545", "<0.001"]


@pytest.mark.parametrize(("ratio", "explained"), [(1.5, False), (1.4, True)])
def test_a_ratio_that_is_not_the_quotient_beside_it_says_why(samples, ratio, explained):
    compared = mb.compare(samples, metric="median").assign(baseline_value=2.0, value=3.0, ratio=ratio)
    assert ("typical ratio within a round" in text_table(compared)) == explained


def test_a_summary_without_times_shows_what_it_has():
    summary = mb.summarize(
        pd.DataFrame({"case": "get", "duration_ms": float("nan"), "memory_mb": [2.0, 2.0]})
    )
    headings, _, row, *_ = text_table(summary).splitlines()
    assert (headings.split()[:3], row.split()[:4]) == (
        ["Case", "Calls", "Memory"],
        ["get", "2", "2.00", "MB"],
    )


def test_output_is_spelled_out_in_an_encoding_that_lacks_its_characters(monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(f"sys.{name}", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\n"))
    escaping.print_in_any_encoding()
    print("−0.5 ≤ 3 µs 记", file=pipe, flush=True)
    assert pipe.buffer.getvalue().decode("cp1252") == "-0.5 <= 3 µs \\u8bb0\n"
