"""From an executed notebook to the HTML page and the Markdown file. Neither shows code."""

import base64
import mimetypes
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources
from itertools import cycle, groupby
from pathlib import Path
from urllib.parse import unquote

import jinja2
from bs4 import BeautifulSoup, Tag
from markdown_it import MarkdownIt

from ..display import escaping
from ..display.units import MISSING
from ..version import __version__
from .notebook import MARK, MOBILE, SVG, Notebook, fenced, tags

HIDDEN = "remove-cell"
_IMAGES = {SVG: "svg", "image/png": "png", "image/jpeg": "jpg"}
_CHARTS = re.compile(r"^<!-- charts: ([\w .-]*) -->$", re.MULTILINE)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_PHONE = "screen and (max-width: 600px)"
# A table that needs more than the page's width shows each row as a card. With no script to measure it,
# its width is estimated, generously, and rounded up to one of these.
_WIDTHS = (*range(300, 950, 25), 10_000)
_CHARACTER, _PADDING = (7.6, 14)  # pixels
_WRAPPED_NAME = 17  # characters
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_AGAIN = "To make this report again, run this in its folder:"

Attachments = Mapping[str, Mapping[str, str]]  # by name and media type, in base64


@dataclass(frozen=True)
class Part:
    html: str
    markdown: str
    chart: tuple[str, bytes] | None = None  # a file's name and content


def parts_of(notebook: Notebook, folder: Path) -> list[Part]:
    return list(_parts(notebook, folder))


def html(parts: Sequence[Part], command: str) -> str:
    """Return one page that needs no other file."""
    body = BeautifulSoup("\n".join(part.html for part in parts), "html.parser")
    for element in body(["script", "link", "iframe", "object", "embed", "base", "meta"]):
        element.decompose()
    for table in body.select(".memobench-table table"):
        _prepare_cards(table)
    contents: dict[str, str] = {}
    for heading in body("h2"):
        anchor = _unused(_slug(heading.get_text()), contents)
        contents[anchor] = heading.get_text()
        # A link into a folded section's content opens it.
        (_as_title(heading, body) or heading)["id"] = anchor
    # An opening that has only sentences is followed by the first section, open.
    if (first := body.select_one("details.section")) and not first.find_previous(["table", "figure"]):
        first["open"] = ""
    layout = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page: jinja2.Template = jinja2.Template(layout, autoescape=True, keep_trailing_newline=True)
    return page.render(
        title=body.h1.get_text() if body.h1 else "Benchmark report",
        contents=contents,
        body=str(body),
        again=_AGAIN,
        command=command,
        phone=_PHONE,
        widths=[width for width in _WIDTHS if body.select_one(f".needs-{width}")],
        version=__version__,
    )


def markdown(parts: Sequence[Part], command: str) -> str:
    charts = " ".join(part.chart[0] for part in parts if part.chart)
    ending = ["---", _AGAIN, fenced(command, "sh"), f"<!-- charts: {charts} -->"]
    return "\n\n".join([*filter(None, (part.markdown.strip() for part in parts)), *ending]) + "\n"


def charts_in(markdown_file: Path) -> list[str]:
    """Return the names of the charts that an earlier report wrote, which no other file is taken for."""
    if not markdown_file.is_file():
        return []
    lists = _CHARTS.findall(markdown_file.read_text(encoding="utf-8", errors="replace"))
    return [name for name in "".join(lists[-1:]).split() if Path(name).suffix[1:] in _IMAGES.values()]


def _parts(notebook: Notebook, folder: Path) -> Iterator[Part]:
    names: dict[str, str] = {}
    for cell in notebook.cells:
        if HIDDEN in tags(cell):
            continue
        if cell.cell_type == "markdown":
            yield Part(_from_markdown(cell.source, folder, cell.get("attachments")), cell.source)
        for section, outputs in groupby(cell.get("outputs", ()), lambda output: _mark(output).get("folded")):
            shown = _shown(outputs, folder, names)
            yield from (
                (Part('<details class="section"><div>', ""), *shown, Part("</div></details>", ""))
                if section
                else shown
            )


def _mark(output: Notebook) -> Mapping[str, str]:
    return dict(output.get("metadata", {}).get(MARK, {}))


def _shown(outputs: Iterable[Notebook], folder: Path, names: dict[str, str]) -> Iterator[Part]:
    for output in outputs:
        data = output.get("data", {})
        if kind := next(filter(data.__contains__, _IMAGES), None):
            yield _chart(output, kind, names)
        elif "text/html" in data:
            yield _rich(data["text/html"], data.get("text/markdown"))
        elif "text/markdown" in data:
            yield Part(_from_markdown(data["text/markdown"], folder), data["text/markdown"])
        elif "application/vnd.jupyter.widget-view+json" in data or output.get("name") == "stderr":
            continue  # progress bars and warnings stay in the notebook
        elif text := _COLOUR_CODE.sub("", data.get("text/plain") or output.get("text", "")).rstrip():
            yield Part(f"<pre>{escape(text)}</pre>", fenced(text, "text"))


def _rich(markup: str, as_markdown: str | None) -> Part:
    if as_markdown is not None:
        return Part(markup, as_markdown)
    bare = BeautifulSoup(markup, "html.parser")
    for element in bare(["script", "style"]):
        element.decompose()
    # In Markdown a blank line would end the HTML.
    return Part(f'<div class="wide">{markup}</div>', re.sub(r"\n\s*\n", "\n", f"<div>{bare}</div>"))


def _chart(output: Notebook, kind: str, names: dict[str, str]) -> Part:
    title = _mark(output).get("name", "chart")
    stem = _unused(_slug(title), names)
    names[stem] = title
    content = output.data[kind].encode() if _IMAGES[kind] == "svg" else base64.b64decode(output.data[kind])
    name = f"{stem}.{_IMAGES[kind]}"
    # An image, since the ids and styles of inline SVG would leak into the page.
    image = f'<img src="{_inline(kind, content)}" alt="{escaping.html(title)}">'
    if mobile := output.data.get(MOBILE):
        source = f'<source media="{_PHONE}" srcset="{_inline(SVG, mobile.encode())}">'
        image = f"<picture>{source}{image}</picture>"
    return Part(f"<figure>{image}</figure>", f"![{escaping.markdown(title)}]({name})", (name, content))


def _inline(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _as_title(heading: Tag, body: BeautifulSoup) -> Tag | None:
    """Make a folded section's heading the line that opens it, and return the section's content."""
    if (section := heading.find_parent("details", class_="section")) is None or section.find(
        "summary", recursive=False
    ):
        return None
    section.insert(0, heading.wrap(body.new_tag("summary")))
    return section.select_one(":scope > div")


def _prepare_cards(table: Tag) -> None:
    """Give a table the width that it needs, and each cell its heading, so that a row can show as a card."""
    headings = [cell.get_text() for cell in table.select("th")]
    widest = [max(map(len, heading.split()), default=0) + 1 for heading in headings]
    for cell, column in zip(table.select("td"), cycle(range(len(headings)))):
        cell["data-label"] = headings[column]
        if cell.get_text() in ("", MISSING):
            cell["class"] = "blank"
        length = max(map(len, cell.strings), default=0)
        if "min-width" in cell["style"]:  # a long name, which wraps anywhere
            length = _WRAPPED_NAME
        elif not column:  # a short one wraps between words
            length = max(map(len, cell.get_text().split()), default=0)
        widest[column] = max(widest[column], length + 2 * ("border-radius" in str(cell)))
    needed = sum(length * _CHARACTER + _PADDING for length in widest)
    table["class"] = f"needs-{next((width for width in _WIDTHS if width >= needed), _WIDTHS[-1])}"


def _from_markdown(source: str, folder: Path, attachments: Attachments | None = None) -> str:
    page = BeautifulSoup(_MARKDOWN.render(source), "html.parser")
    for image in page("img", src=True):
        image["src"] = _embedded(str(image["src"]), folder, attachments or {})
    return f'<div class="wide">{page}</div>'


def _embedded(address: str, folder: Path, attachments: Attachments) -> str:
    """Return a cell's attachment, or an image in the report's folder, as data. Other addresses stay."""
    name = unquote(address)
    for kind, encoded in attachments.get(name.removeprefix("attachment:"), {}).items():
        return f"data:{kind};base64,{encoded}"
    kind = mimetypes.guess_type(name)[0] or ""
    is_file = kind.startswith("image/") and os.path.isfile(folder / name)  # noqa: PTH113
    return _inline(kind, (folder / name).read_bytes()) if is_file else address


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.casefold()))[:60] or "part"


def _unused(name: str, taken: dict[str, str]) -> str:
    numbered = (f"{name}-{number}" for number in range(2, len(taken) + 2))
    return next(one for one in (name, *numbered) if one not in taken)
