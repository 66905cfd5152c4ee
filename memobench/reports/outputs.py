"""The outputs that make up a report. Each shows itself in a notebook, as HTML and as Markdown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, Final

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..columns import INCONCLUSIVE, WORSE
from ..display import escaping
from ..display.escaping import NO_MATH
from ..display.grid import Column, Layout, side_by_side
from ..display.styled import VERDICT_COLOURS, Table, badge, layout_html
from ..display.tables import layout_markdown
from ..errors import MemobenchError
from ..plot.colours import adaptive
from ..plot.figures import ChartAxes, render
from .mobile import mobile_svg
from .notebook import MARK, MOBILE, SVG, fenced

_MOST_TO_DRAW_TWICE = 150_000  # characters of SVG; past this a second copy would bloat the page
_KINDS = ("text/html", "text/markdown", "text/plain")
_PAGE_CHARACTERS = 115  # in a row of a table
MOST_ROWS: Final = 300


@dataclass(frozen=True)
class Output:
    data: dict[str, str]  # by media type
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SummaryLine:
    """One line of a conclusion. Its tone is a verdict, which gives the line its colour."""

    text: str
    tone: str = INCONCLUSIVE


def _output(html: str, markdown: str, text: str) -> Output:
    return Output(dict(zip(_KINDS, (html, markdown, text), strict=True)))


def heading(text: str, level: int = 2) -> Output:
    html = f'<h{level} class="{NO_MATH}">{escaping.html(text)}</h{level}>'
    return _output(html, f"{'#' * level} {escaping.markdown(text)}", escaping.plain(text))


def paragraph(text: str, kind: str = "") -> Output:
    """Return a paragraph. The page has a style for the kinds "caption", "byline", "limits" and "caution"."""
    markdown = ("> " if kind == "caution" else "") + escaping.markdown(text)
    return _output(f'<p class="{kind} {NO_MATH}">{escaping.html(text)}</p>', markdown, escaping.plain(text))


def caption(text: str) -> Output:
    return paragraph(text, "caption")


def bullets(lines: Iterable[str]) -> Output:
    items = list(lines)
    return _output(
        f'<ul class="{NO_MATH}">{"".join(f"<li>{escaping.html(item)}</li>" for item in items)}</ul>',
        "\n".join(f"- {escaping.markdown(item)}" for item in items),
        "\n".join(map(escaping.plain, items)),
    )


def outline(first: str, *under: str) -> Output:
    """Return a line, with a list under it."""
    return joined([paragraph(first), *[bullets(under)] * bool(under)])


def joined(parts: Sequence[Output], *, html: str | None = None) -> Output:
    """Return several outputs as one. `html` takes their place on the page."""
    as_html, markdown, text = ([part.data[kind] for part in parts] for kind in _KINDS)
    return _output("".join(as_html) if html is None else html, "\n\n".join(markdown), "\n".join(text))


def folded(title: str, parts: Sequence[Output]) -> Output:
    """Return outputs that the page shows only after a click on their title."""
    inner = joined(parts).data["text/html"]
    return joined(parts, html=f"<details><summary>{escaping.html(title)}</summary>{inner}</details>")


def decision(answer: str, reason: str, tone: str) -> Output:
    """Return the answer that a report opens with, in bold, and then its reason."""
    style = f"margin:0 0 10px;padding:10px 14px;border-left:6px solid {VERDICT_COLOURS[tone]}"
    content = f"<strong>{escaping.html(answer)}</strong> {escaping.html(reason)}"
    html = f'<p class="decision {NO_MATH}" style="{style}">{content}</p>'
    markdown = f"**{escaping.markdown(answer)}** {escaping.markdown(reason)}"
    return _output(html, markdown.strip(), escaping.plain(f"{answer} {reason}").strip())


def findings(found: Iterable[SummaryLine], kind: str = "") -> Output:
    items = list(found)
    # Inline, so that the conclusion stands out in the notebook too.
    style = "list-style:none;margin:0 0 6px;padding:7px 12px;border-left:4px solid"
    html = "".join(
        f'<li style="{style} {VERDICT_COLOURS[item.tone]}">{escaping.html(item.text)}</li>' for item in items
    )
    plain = bullets(item.text for item in items)
    return Output(
        plain.data | {"text/html": f'<ul class="findings {kind} {NO_MATH}" style="padding:0">{html}</ul>'}
    )


def facts(pairs: Iterable[tuple[str, str]]) -> Output:
    items = list(pairs)
    html = "".join(f"<dt>{escaping.html(name)}</dt><dd>{escaping.html(text)}</dd>" for name, text in items)
    plain = bullets(f"{name}: {text}" for name, text in items)
    return Output(plain.data | {"text/html": f'<dl class="{NO_MATH}">{html}</dl>'})


def command(line: str) -> Output:
    return _output(f'<pre class="command">{escape(line)}</pre>', fenced(line, "sh"), line)


def table(frame: pd.DataFrame, *, alarming: Iterable[str] = ()) -> Output:
    """Return a table, in which a cell that holds just one of the `alarming` words stands out."""
    shown = Table(frame.head(MOST_ROWS))
    html, markdown = shown.to_html(), shown.to_markdown()
    for word in alarming:
        html = html.replace(f">{word}</td>", f">{badge(word, WORSE)}</td>")
    for note in rows_left_out(len(frame)):
        more = caption(note).data
        html, markdown = html + more["text/html"], f"{markdown}\n\n{more['text/markdown']}"
    return _output(html, markdown, "<table>")


def figures(keys: Mapping[str, Sequence[str]], numbers: Mapping[str, Sequence[str]]) -> Output:
    """Return a table of cells that are text already, in several grids if `numbers` are too many for one."""
    left = [Column(name, cells[:MOST_ROWS]) for name, cells in keys.items()]
    right = [Column(name, cells[:MOST_ROWS], numeric=True) for name, cells in numbers.items()]
    shown = Layout(side_by_side(left, right, _PAGE_CHARACTERS), rows_left_out(len(next(iter(keys.values())))))
    return layout(shown)


def layout(shown: Layout) -> Output:
    return _output(layout_html(shown), layout_markdown(shown), "<table>")


def rows_left_out(rows: int) -> list[str]:
    return [f"These are the first {MOST_ROWS} of {rows:,} rows."] if rows > MOST_ROWS else []


def chart(ax: Axes | Figure, name: str) -> Output:
    svg = render(ax).decode()
    is_ours = any(isinstance(panel, ChartAxes) for panel in ax.figure.figure.axes)
    return Output({SVG: adaptive(svg) if is_ours else svg, "text/plain": "<chart>"}, {MARK: {"name": name}})


def chart_or_reason(name: str, draw: Callable[[], Axes], explanation: str = "") -> Iterator[Output]:
    """Yield a chart under its explanation, or a sentence on why these samples do not give it."""
    try:
        ax = draw()
    except MemobenchError as error:
        yield caption(f"There is no {name} chart: {error}")
    else:
        output = chart(ax, name)
        if len(output.data[SVG]) < _MOST_TO_DRAW_TWICE and (mobile := mobile_svg(ax.figure.figure)):
            output.data[MOBILE] = adaptive(mobile.decode())
        yield from [caption(explanation), output] if explanation else [output]
