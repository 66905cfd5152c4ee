"""Charts stay legible: in the dark, with long or foreign names, and with many labels."""

import warnings
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

import memobench as mb
from memobench.display.escaping import shortened_apart
from memobench.plot import figures
from memobench.plot.colours import IN_THE_DARK, PALETTE
from tests.support import simulate

ALIKE = [
    f"sentence-transformers/paraphrase-multilingual-{size}-v2-quantised-to-int8-on-the-cpu" for size in "SL"
]


def contrast(one, other):
    """The ratio of relative luminances, as WCAG defines it."""
    channels = np.array([to_rgb(one), to_rgb(other)])
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    darker, lighter = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (lighter + 0.05) / (darker + 0.05)


def test_every_candidates_colour_stands_out_on_a_dark_page():
    assert min(contrast(IN_THE_DARK.get(one, one), IN_THE_DARK["#ffffff"]) for one in PALETTE) > 3


@pytest.mark.parametrize("name", ["cdf", "percentiles", "comparison"])
def test_text_is_light_on_the_users_dark_axes(name):
    with mpl.style.context("dark_background"):
        ax = mpl.figure.Figure().subplots()
    getattr(mb.plot, name)(simulate({"a": 1, "b": 2}, calls=2), ax=ax)
    ax.figure.draw_without_rendering()
    texts = [text for text in ax.findobj(mpl.text.Text) if text.get_text() and text.get_visible()]
    assert len(texts) > 5
    for text in texts:
        behind = text.get_bbox_patch().get_facecolor() if text.get_bbox_patch() else "black"
        assert contrast(text.get_color(), behind) > 4.5, text


def test_long_names_that_begin_alike_stay_distinct():
    samples = simulate(dict.fromkeys(ALIKE, 1), calls=1)
    rows = mb.plot.distribution(samples).get_yticklabels()
    entries = mb.plot.cdf(samples).figure.legends[0].get_texts()
    titles = [ax.title for ax in mb.plot.cdf(samples.assign(case=samples["candidate"])).figure.axes]
    for small, large in (rows, entries, titles):
        assert "S-" in small.get_text()
        assert "L-" in large.get_text()


@given(st.lists(st.text("ab-", max_size=40), max_size=6), st.integers(12, 30))
def test_shortened_names_fit_and_differ_where_the_names_do(middles, width):
    names = [f"the-same-beginning-{middle}-and-the-same-end" for middle in middles]
    short = shortened_apart(names, width)
    assert len(set(short)) == len(set(names))
    assert all(len(one) <= width for one in short)


@pytest.mark.parametrize("inches", [8, 4])
def test_the_labels_of_many_steps_never_overlap(inches):
    runs = np.arange(240)
    medians = 1.2 ** (runs // 20 % 3) * np.random.default_rng(0).lognormal(0, 0.01, len(runs))
    days = pd.date_range("2025-01-01", periods=len(runs), tz="UTC")
    history = pd.DataFrame({"captured_at": days, "commit": "4f2a91c", "case": "get", "median_ms": medians})
    ax = mb.plot.history(history)
    ax.figure.set_figwidth(inches)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert len(boxes) >= (11 if inches == 8 else 6)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_picture_warns_of_characters_that_no_font_has_and_an_svg_does_not():
    ax = mb.plot.cdf(pd.DataFrame({"case": "get \U0010fffd", "duration_ms": [1.0, 2.0]}))
    with pytest.warns(mb.MemobenchWarning, match="save it as SVG"):
        figures.render(ax, "png")
    with warnings.catch_warnings(action="error"):
        assert "\U0010fffd" in figures.render(ax).decode()


def test_another_installed_font_draws_what_ours_lacks():
    letters = "\U0001d49c\U0001d49e"  # script capitals, which matplotlib's STIX fonts have
    assert figures._family_with(letters[0]) != figures.FAMILY
    with warnings.catch_warnings(action="error"):
        charts = [mb.plot.cdf(pd.DataFrame({"case": name, "duration_ms": [1.0]})) for name in letters]
        assert len({figures.render(ax, "png") for ax in charts}) == 2


@pytest.mark.parametrize(("log", "values"), [(False, [0.1, 0.9]), (True, [0.01, 3000])])
def test_ticks_of_memory_are_round_in_their_own_unit(log, values):
    ax = mb.plot.cdf(
        pd.DataFrame({"case": "get", "duration_ms": 1, "peak_mb": values}), metric="peak_mb", log=log
    )
    numbers = [label.get_text().split()[0] for label in ax.get_xticklabels()]
    assert len(numbers) >= 3
    assert all(len(number.replace(",", "").strip("0.")) <= 1 for number in numbers)
