"""Documents, queries, judgements or messages in CSV, TSV or TREC's qrels, with a header or without."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...errors import MemobenchError
from ...files.delimited import TableStart, possible_starts, split_rows
from .fields import JUDGEMENTS, QUERIES, TableKind, fold, listed

_SEPARATORS = "\t,;| "
_INPUTS = re.compile(r"inputs|inputs?[._][\w.]+", re.IGNORECASE)


def separated_rows(
    text: str, file: object, specs: Sequence[TableKind]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place and cells. Only the first of `specs` may lack a header."""
    starts = [TableStart(s.line, s.separator, _trimmed(s.cells)) for s in possible_starts(text, _SEPARATORS)]
    start, spec, has_header = _find_start(starts, specs, file)
    columns = start.cells if has_header else list(spec.headerless[len(start.cells)])
    if twice := [name for name, uses in Counter(filter(None, columns)).items() if uses > 1]:
        raise MemobenchError(f'{file}, line {start.line}: the column "{twice[0]}" appears twice; rename one')
    # Text in a bare "id<TAB>text" file, as MS MARCO's, has quotes that close nothing.
    quoted = has_header or _is_judgements(spec)
    for line, cells in split_rows(re.sub("\r\n?", "\n", text), file, start, quoted=quoted, strict=True):
        place, filled = f"{file}, line {line}", _trimmed(cells)
        if not filled or filled[: len(columns)] == columns or _is_remark(filled, spec):
            continue
        if len(filled) > len(columns) or (not has_header and len(cells) < len(columns)):
            raise MemobenchError(
                f"{place}: {len(filled)} fields where {len(columns)} are expected "
                f"({listed(columns, ', ')}); correct the line, or quote a field that holds the separator"
            )
        yield place, dict(itertools.zip_longest(columns, filled, fillvalue=""))


def _is_judgements(spec: TableKind) -> bool:
    return spec.what == JUDGEMENTS.what


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_remark(cells: list[str], spec: TableKind) -> bool:
    """Tell a comment or a Markdown fence from a row, whose first field may be a text that starts alike."""
    return (len(cells) == 1 or _is_judgements(spec)) and bool(re.match(r"#(\s|$)|```", cells[0]))


def _find_start(
    starts: list[TableStart], specs: Sequence[TableKind], file: object
) -> tuple[TableStart, TableKind, bool]:
    """Return where the table starts, which kind it is, and whether that line is a header."""
    # LangSmith names its columns after the user's own keys.
    of_inputs = [s for s in starts if s.separator != " " and any(map(_INPUTS.fullmatch, s.cells))]
    headers = [
        (start, spec)
        for start in starts
        for spec in specs
        if (start.separator != " " or _is_judgements(spec)) and spec.fits(start.cells)
    ]
    # One known name alone may be a title, or a cell of a table that has no header.
    for start, spec in headers:
        if len(spec.names.keys() & set(spec.field_names(start.cells))) > 1:
            return start, spec, True
    if of_inputs and not headers and specs[0].what == QUERIES.what:
        return max(of_inputs, key=lambda start: (-start.line, len(start.cells))), specs[0], True
    bare = [start for start in starts if _is_bare_row(start, specs[0])]
    if headers and (not bare or headers[0][0].line <= bare[0].line):
        return *max(headers, key=lambda pair: (-pair[0].line, len(pair[0].cells))), True
    spec = specs[0]
    if bare and not _is_judgements(spec) and _looks_like_header(bare[0].cells, bare[1:], spec):
        raise MemobenchError(
            f"{file}, line {bare[0].line}: {listed(bare[0].cells)} look like a header with unknown names; "
            f'name them with columns={{"{bare[0].cells[0]}": "id", "{bare[0].cells[1]}": "text"}}, or, if '
            'they are data, add the header "id", a tab, "text"'
        )
    if bare:
        return bare[0], spec, False
    widest = max((s for s in starts if s.separator != " "), key=lambda s: len(s.cells)).cells
    forms = "".join(f', or lines of the form "{" ".join(fields)}"' for fields in spec.headerless.values())
    raise MemobenchError(
        f"{file}: found no {' or '.join(one.what for one in specs)} in lines such as "
        f"{listed((cell[:40] for cell in widest[:8]), ', ')}; give it a header that names "
        f"{listed(spec.required)} (columns= maps other names){forms}"
    )


def _is_bare_row(start: TableStart, spec: TableKind) -> bool:
    cells = start.cells
    if len(cells) not in spec.headerless or _is_remark(cells, spec):
        return False
    if not _is_judgements(spec):
        return start.separator == "\t"
    return bool(re.fullmatch(r"[-+]?\d+([.,]\d+)?", cells[-1])) and not re.search(r"\s", cells[0])


def _looks_like_header(cells: list[str], below: list[TableStart], spec: TableKind) -> bool:
    """Tell whether a line of two cells is two names, unlike the ids and texts below it."""
    if any(re.search(r"\d", cell) or len(cell.split()) > 2 for cell in cells):
        return False
    known = any(fold(cell) in usual for cell in cells for usual in spec.names.values())
    numbered = [re.search(r"\d", row.cells[0]) for row in below]
    longer = [len(row.cells[1].split()) > len(cells[1].split()) for row in below]
    return known or bool(below and (all(numbered) or all(longer)))
