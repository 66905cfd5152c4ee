"""What holds for all charts alike."""

import io
import subprocess
import sys
from functools import partial
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.plot import figures
from memobench.plot.colours import PALETTE, series_styles
from tests.support import ROOT, simulate

HOSTILE = "<b>a|b</b> $x$"
CHARTS = {name: getattr(mb.plot, name) for name in mb.plot.__all__ if name != "save"}
CHARTS["scaling"] = partial(mb.plot.scaling, by="rate")


def words_in(ax):
    return [text.text for text in ElementTree.fromstring(figures.render(ax)).findall(".//{*}text")]


@pytest.fixture(scope="module")
def awkward():
    """Twelve candidates from 1 µs to 1 s, with hostile and long names, a single call, and only failures."""
    medians = {HOSTILE: 0.001, "long " * 30: 1000, "broken": 1, "single": 3}
    medians |= {f"_{number}": 2.0**number for number in range(8)}
    measures = {"case": HOSTILE, "recall": 0.9, "peak_mb": 1.0, "retained_mb": 0.0, "shared_ci": True}
    frame = pd.concat(simulate(medians, blocks=6, calls=2, param_rate=rate, **measures) for rate in (10, 20))
    frame["ok"] = frame["candidate"] != "broken"
    return frame[(frame["candidate"] != "single") | (frame["iteration"] == 0)]


@pytest.mark.parametrize("name", CHARTS)
def test_awkward_samples_stay_legible_and_stamped(name, awkward):
    frame = awkward if name in ("scaling", "load") else awkward[awkward["param_rate"] == 10]
    if name == "history":
        stamp = frame[["machine", "shared_ci"]].iloc[0].to_dict()
        frame = mb.summarize(frame).assign(captured_at="2026-01-01", **stamp)
    if name == "behaviours":
        frame = frame.assign(case="evaluate/behaviour", category="update", passed=frame["ok"].astype(float))
    ax = CHARTS[name](frame)
    words = words_in(ax)
    assert " ".join(words).count(HOSTILE) >= 1 + (name != "behaviours")  # as a candidate, and as the case
    assert "Simulated CPU" in " ".join(words)
    assert "absolute times are illustrative" in " ".join(words)
    drawn = ax.figure.get_tightbbox()
    assert (drawn.min >= -0.02).all()
    assert (drawn.max <= ax.figure.get_size_inches() + 0.02).all()
    assert ax.bbox.width > 150
    for axis in (ax.xaxis, ax.yaxis):
        boxes = [label.get_window_extent() for label in axis.get_ticklabels() if label.get_text()]
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("name", CHARTS)
@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame({"case": [], "duration_ms": []}), pd.DataFrame({"x": [1]}), None],
    ids=["empty", "other", "none"],
)
def test_bad_input_gets_one_message(name, frame):
    with pytest.raises(mb.MemobenchError, match=r"no rows|column|expected"):
        CHARTS[name](frame)


@pytest.mark.parametrize("name", ["distribution", "cdf", "tail", "percentiles", "timeline"])
def test_one_bare_sample_draws_on_the_axes_given(name):
    ax = mpl.figure.Figure().subplots()
    assert CHARTS[name](pd.DataFrame({"case": ["get"], "duration_ms": [1.5]}), ax=ax) is ax
    assert ax.has_data()
    assert any("ms" in text for text in words_in(ax))


def test_several_cases_share_the_place_of_the_axes_given():
    left, right = mpl.figure.Figure().subplots(1, 2)
    samples = pd.concat(simulate({"a": 1}, case=case) for case in ("get", "put"))
    assert mb.plot.cdf(samples, ax=right) is right
    panels = [panel for panel in right.figure.axes if panel is not left]
    assert [panel.get_title() for panel in panels] == ["get", "put"]
    assert all(panel.get_position().x0 > left.get_position().x1 for panel in panels)


def test_too_many_series_are_cut_with_a_warning(monkeypatch):
    monkeypatch.setattr("memobench.plot.canvas.MOST_SERIES", 2)
    with pytest.warns(mb.MemobenchWarning, match="first 2 of 3"):
        ax = mb.plot.distribution(simulate({"a": 1, "b": 2, "c": 3}))
    assert any("first 2 of 3" in text for text in words_in(ax))


def test_a_candidate_keeps_its_colour_after_filtering_csv_and_comparing():
    samples = simulate({f"store {number}": 1 + number for number in range(12)}, calls=1)
    colours = {name: look.colour for name, look in series_styles(samples).items()}
    assert sorted(colours.values()) == sorted(PALETTE)
    assert series_styles(pd.read_csv(io.StringIO(samples[::-1].to_csv()))) == series_styles(samples)
    assert series_styles(mb.compare(samples, "store 5")) == series_styles(samples)
    some = samples[samples["candidate"].isin(["store 9", "store 4"])]
    drawn = {line.get_label(): line.get_color() for line in mb.plot.cdf(some).lines}
    assert drawn == {name: colours[name] for name in ("store 4", "store 9")}


@pytest.mark.slow
def test_the_same_samples_give_the_same_bytes_in_another_process(tmp_path):
    samples = pd.concat(simulate({"old": 2, "new": 1}, case=case) for case in ("get", "put"))
    samples.to_pickle(tmp_path / "samples")
    script = (
        "import sys, pandas, memobench as mb; samples = pandas.read_pickle(sys.argv[1] + '/samples')\n"
        "for name in ('distribution', 'cdf'):\n"
        "    mb.plot.save(getattr(mb.plot, name)(samples), f'{sys.argv[1]}/{name}.svg')"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, cwd=ROOT)
    mb.plot.tail(simulate({"drawn earlier": 1}))
    with mpl.style.context("dark_background"):
        for name in ("cdf", "distribution"):
            ax = CHARTS[name](samples)
            assert figures.render(ax) == figures.render(ax) == (tmp_path / f"{name}.svg").read_bytes()


def test_drawing_leaves_the_settings_and_pyplot_as_they_were(tmp_path):
    plt.get_backend()
    before = dict(mpl.rcParams), plt.get_fignums()
    mb.plot.save(mb.plot.cdf(simulate({"a": 1})), tmp_path / "chart.svg")
    assert (dict(mpl.rcParams), plt.get_fignums()) == before


def test_windows_do_not_pile_up_and_the_users_own_stay_open(monkeypatch):
    monkeypatch.setattr(figures, "_has_screen", lambda: True)
    own = plt.figure()
    try:
        newest = [figures.new_figure(1, 1) for _ in range(40)][-1]
        assert len(plt.get_fignums()) < 20
        assert {own.number, newest.number} <= set(plt.get_fignums())
    finally:
        plt.close("all")


@pytest.mark.slow
def test_the_suffix_chooses_the_format(tmp_path):
    ax = mb.plot.cdf(simulate({"a": 1}))
    assert mb.plot.save(ax, tmp_path / "new" / "chart.PNG").read_bytes().startswith(b"\x89PNG")
    assert mb.plot.save(ax.figure, tmp_path / "chart.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(mb.MemobenchError, match=r"\.svg, \.png or \.pdf"):
        mb.plot.save(ax, tmp_path / "chart.docx")


@pytest.mark.parametrize("name", ["distribution", "cdf", "timeline"])
def test_many_calls_make_a_small_svg(name):
    samples = simulate({"old": 2, "new": 1}, calls=2500)
    samples["ok"] = np.arange(len(samples)) % 7 > 0
    assert len(figures.render(CHARTS[name](samples))) < 300_000
