"""A folder of Markdown or text notes: each file is a document, and its path is its id."""

import os
import re
import unicodedata
from collections.abc import Container, Iterator
from pathlib import Path

from ...errors import MemobenchError
from ...files.text import File, decode, read_bytes, size_of, too_large
from ...protocols import Document
from .. import formats

SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst")
LOG_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".json.gz", ".jsonl.gz")
MAX_FILES = 200_000
PASSAGE_LETTERS = 1500

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)", re.DOTALL)
_DATE_FIELD = re.compile(
    r"""^["']?(?:date|created|created[ _-]?(?:at|on|date|time)|date[ _-]?created|creation[ _-]?date)["']?"""
    r"""[ \t]*+(?:::?|=)[ \t"'\[]*+([^"'\]#\n]+)""",
    re.IGNORECASE | re.MULTILINE,
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_FIRST = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_./ ])(0?[1-9]|1[0-2])\2(3[01]|[12]\d|0?[1-9])(?!\d)"
    r"|(?<![a-z\d])(20\d\d)(0[1-9]|1[0-2])(3[01]|[12]\d|0[1-9])(?:T?\d{4}|T?\d{6})?(?![a-z\d])"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_YEAR_LAST = re.compile(
    rf"(?<![a-z\d])(?:\d\d?([-.])\d\d?\1|{_MONTH}[ -]\d\d?(?:st|nd|rd|th)?,?[ -]|\d\d?[ -]{_MONTH}[ -])"
    r"(?:19|20)\d\d(?!\d)",
    re.IGNORECASE,
)
# Where a passage may end, the best first: before a heading, and after a paragraph, line, sentence or word.
_BREAKS = [re.compile(at) for at in (r"\n(?=#+ )", r"\n\s*\n", r"\n", r"[.!?]\s|[\u3002\uff01\uff1f]", r"\s")]


def files_in(folder: File, besides: Container[Path] = ()) -> dict[str, File]:
    """Return the visible files, at any depth, by their path inside `folder`."""
    found: dict[str, File] = {}
    size = count = 0
    for name, file in walk(folder):
        if not (besides and Path(str(file)).resolve() in besides):
            found[name] = file
            if name.lower().endswith(SUFFIXES + LOG_SUFFIXES):
                size, count = size + size_of(file), count + 1
            if size > formats.MAX_BYTES:
                raise too_large(folder, formats.MAX_BYTES)
            if count > MAX_FILES:
                raise MemobenchError(
                    f"{folder}: more than the limit of {MAX_FILES:,} files; pass a subfolder"
                )
    # macOS stores "é" as two characters, where a golden set has one.
    return {unicodedata.normalize("NFC", name): found[name] for name in sorted(found)}


def walk(folder: File) -> Iterator[tuple[str, File]]:
    if not isinstance(folder, Path):
        names = (
            name.removeprefix(folder.at) for name in folder.root.namelist() if name.startswith(folder.at)
        )
        files = (name for name in names if name and not name.endswith("/"))
        yield from ((name, folder / name) for name in files if not any(map(_hidden, name.split("/"))))
        return
    for parent, folders, entries in os.walk(folder):
        folders[:] = [name for name in folders if not _hidden(name)]
        inside = Path(parent).relative_to(folder)
        paths = (Path(parent, name) for name in entries if not _hidden(name))
        yield from (((inside / path.name).as_posix(), path) for path in paths if path.is_file())


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "node_modules")


def read_note(name: str, file: File) -> Document:
    text = re.sub("\r\n?", "\n", decode(read_bytes(file, formats.MAX_BYTES))).strip()
    if not text or "\0" in text:
        raise MemobenchError(f"{file}: holds no text; check the file")
    date = _date(name, text)
    return Document(name, text, metadata={"date": date} if date else {})


def _date(name: str, text: str) -> str | None:
    """Return the date in a note's front matter, or else in its file's name, or else in its path."""
    front = _FRONT_MATTER.match(text)
    stated = (date.strip() for date in _DATE_FIELD.findall(front[2] if front else ""))
    if date := next((date for date in stated if re.search(r"\d", date)), None):  # not a template's {{date}}
        return str(date)
    for part in (name.rpartition("/")[2], name):
        if match := _ISO_DATE.search(part):
            return match[0]
        if match := _YEAR_FIRST.search(part):
            year, month, day = match.group(1, 3, 4) if match[1] else match.group(5, 6, 7)
            return f"{year}-{month:0>2}-{day:0>2}"
        if match := _YEAR_LAST.search(part.replace("_", "-")):
            return match[0]
    return None


def passages(text: str) -> list[str]:
    """Return a long text in parts that end at its own breaks. Checksums cover them, so the rule stays.

    >>> [len(part) for part in passages("A sentence of the note. " * 100)]
    [1487, 911]
    """
    if len(text) <= PASSAGE_LETTERS:
        return [text]
    parts, start = [], 0
    while len(text) - start > PASSAGE_LETTERS:
        window = (start + PASSAGE_LETTERS // 3, start + PASSAGE_LETTERS)
        ends = ([match.end() for match in at.finditer(text, *window)] for at in _BREAKS)
        end = next(filter(None, ends), window)[-1]
        parts.append(text[start:end].strip())
        start = end
    return list(filter(None, [*parts, text[start:].strip()])) or [""]
