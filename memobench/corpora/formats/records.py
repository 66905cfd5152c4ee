"""The records in a DataFrame, a list, a dict, or a file: JSON, Parquet, TREC topics or separated cells."""

from __future__ import annotations

import html
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeAlias

from ...errors import MemobenchError
from ...files.text import File, array_entries, parse_json, read_bytes, to_text, too_large
from .. import formats
from .fields import JUDGEMENTS, TableKind, is_blank, is_list, listed
from .separated import separated_rows

Row: TypeAlias = tuple[str, Any]  # its place, and its fields

_REMARKS = ("```", "#", "//")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")  # not splitlines(): JSON text may hold U+2028 and the like
_TOPIC = re.compile(r"<(?:top|topic)(\s[^<>]*)?>", re.IGNORECASE)
_TOPIC_FIELD = re.compile(r"<(\w+)(?:\s[^<>]*)?>((?:[^<]|<(?![/\w]))*+)")
_TOPIC_NUMBER = re.compile(r"""\b(?:number|id)\s*=\s*["']([^"']*)""", re.IGNORECASE)
_TOPIC_LABEL = re.compile(r"^(?:number|topic|description)\s*:\s*", re.IGNORECASE)


@dataclass
class Records:
    """A table's rows, read once and in order, or else one dict."""

    where: str
    rows: Iterator[Row]
    first: Any  # the first row's fields, or the dict
    is_dict: bool = False

    def values(self) -> Iterator[Any]:
        return (row for _, row in self.rows)

    def head(self, count: int) -> list[Any]:
        """Return the first rows' fields, and leave those rows to be read."""
        rows = list(islice(self.rows, count))
        self.rows = chain(rows, self.rows)
        return [row for _, row in rows]


def open_records(source: Any, *specs: TableKind, where: str | None = None) -> Records:
    """Return the records of `source`. A file of separated cells must be a table of one of `specs`."""
    where = where or specs[0].what
    if isinstance(source, Records):
        return source
    if isinstance(source, File):
        return _from_file(source, specs)
    if hasattr(source, "columns") and hasattr(source, "isna"):
        return of_rows(where, _frame_rows(source, where))
    if isinstance(source, Mapping):
        return Records(where, iter([(where, source)]), source, is_dict=True)
    if isinstance(source, list | tuple):
        return of_rows(where, ((f"{where}, entry {at}", row) for at, row in enumerate(source)))
    raise MemobenchError(f"{where} must be a DataFrame, a dict or a path, not {type(source).__name__}")


def read_rows(source: Any, spec: TableKind) -> Iterator[tuple[str, dict[Any, Any]]]:
    """Yield the rows that are not empty, with the fields that `spec` knows under its own names."""
    return ((place, fields_of(row, spec, place)) for place, row in given_rows(source, spec))


def given_rows(source: Any, spec: TableKind) -> Iterator[tuple[str, dict[Any, Any]]]:
    """Yield the rows that are not empty, under the user's own names."""
    records = open_records(source, spec)
    for place, row in _dict_rows(records, spec) if records.is_dict else records.rows:
        if isinstance(row, str) and spec.required == ("text",):
            row = {"text": row}
        row = row.model_dump() if hasattr(row, "model_dump") else row  # such as LangSmith's examples
        if not isinstance(row, dict):
            raise MemobenchError(f"{place}: expected an object with {listed(spec.required)}; correct it")
        yield place, row


def fields_of(row: Mapping[Any, Any], spec: TableKind, place: str) -> dict[Any, Any]:
    fields = spec.fields(row)
    if missing := [name for name in spec.required if name not in fields]:
        raise MemobenchError(
            f"{place}: no {listed(missing)} among {listed(list(row)[:12], ', ')}; "
            f"{spec.what} need {listed(spec.required)}, so add that field or name it with columns="
        )
    return fields


def of_rows(where: str, rows: Iterable[Row]) -> Records:
    filled = (row for row in rows if not _is_empty(row[1]))
    first = next(filled, None)
    return Records(where, chain([first] if first else [], filled), first and first[1])


def _is_empty(row: object) -> bool:
    return isinstance(row, dict) and all(map(is_blank, row.values()))


def _dict_rows(records: Records, spec: TableKind) -> Iterator[Row]:
    """Yield the rows of a dict by id, as BEIR's loader returns and as ranx and pytrec_eval take."""
    lists = [value for value in records.first.values() if is_list(value)]
    if len(lists) == 1 and len(lists[0]) and all(isinstance(row, dict) for row in lists[0]):
        # Such as {"version": 1, "data": [...]}. A user who is named there is every row's.
        user = {k: v for k, v in spec.fields(records.first).items() if k == "user_id" and k in spec.names}
        yield from ((place, user | row) for place, row in open_records(lists[0], where=records.where).rows)
        return
    for id, value in records.first.items():
        place = f'{records.where}, entry "{id}"'
        if spec.what != JUDGEMENTS.what:
            yield place, {"id": id, **(value if isinstance(value, Mapping) else {"text": value})}
        elif isinstance(value, Mapping) or is_list(value):
            grades = value if isinstance(value, Mapping) else dict.fromkeys(map(str, value), 1)
            yield from ((place, {"query_id": id, "doc_id": k, "grade": v}) for k, v in grades.items())
        else:
            raise MemobenchError(f"{place}: must be a dict of document id to grade, or a list of ids")


def _frame_rows(frame: Any, where: str) -> Iterator[Row]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return ((f"{where}, row {position}", record) for position, record in enumerate(records))


def _from_file(file: File, specs: tuple[TableKind, ...]) -> Records:
    data, where = read_bytes(file, formats.MAX_BYTES), str(file)
    if data.startswith(b"PAR1"):
        return of_rows(where, _frame_rows(_parquet(data, file), where))
    if (entries := array_entries(data, file)) is not None:
        return _of_entries(where, entries)
    text = to_text(data, file)
    del data
    if "\0" in text:
        raise MemobenchError(f"{file}: not a text file (it holds zero bytes); save it as CSV or JSON")
    lines = (
        (number, line[0])
        for number, line in enumerate(_LINE.finditer(text), 1)
        if line[0].strip() and not line[0].startswith(_REMARKS)
    )
    first = next(lines, (1, ""))
    name = file.name.lower().removesuffix(".gz")
    starts_as_json = re.match(r'\s*(\{|\[\s*([\[\]{"]|$))', first[1])
    if name.endswith((".json", ".jsonl", ".ndjson")) or starts_as_json:
        second = next(lines, None)
        whole_first = second and re.fullmatch(r"\s*(\{.*\}|\[.*\])\s*", first[1])
        if whole_first or (name.endswith(".jsonl") and not re.match(r"\s*(\[|\{\s*$)", first[1])):
            rows = chain([first], [second] if second else [], lines)
            return of_rows(where, (_json_line(line, number, file) for number, line in rows))
        if starts_as_json:
            return _of_json(parse_json(text, file, strict=False), where, specs)
    if re.search(r"^\s{0,40}<(?:top|topics?)[\s>]", text[:2000], re.IGNORECASE | re.MULTILINE):
        return of_rows(where, _trec_topics(text, file))
    return of_rows(where, separated_rows(text, file, specs))


def _json_line(line: str, number: int, file: File) -> Row:
    return f"{file}, line {number}", parse_json(line.rstrip(), file, first_line=number, strict=False)


def _of_entries(where: str, entries: Iterable[Any]) -> Records:
    return of_rows(where, ((f"{where}, entry {at}", entry) for at, entry in enumerate(entries, 1)))


def _of_json(data: Any, where: str, specs: tuple[TableKind, ...]) -> Records:
    if isinstance(data, list):
        return _of_entries(where, data)
    for spec in specs:
        fields = spec.fields(data)
        if spec.fits(data) and not any(isinstance(fields[name], dict | list) for name in spec.required):
            return _of_entries(where, [data])  # JSON Lines of one line
    return _of_entries(where, [data]) if "inputs" in data else open_records(data, where=where)


def _parquet(data: bytes, file: File) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        opened = pq.ParquetFile(io.BytesIO(data))
        groups = map(opened.metadata.row_group, range(opened.num_row_groups))
        if sum(group.total_byte_size for group in groups) <= formats.MAX_BYTES:
            return opened.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise MemobenchError(f"{file}: the Parquet file is damaged or cut off; write it again") from error
    raise too_large(file, formats.MAX_BYTES)


def parquet_columns(file: File) -> list[str]:
    """Return the names of a file's columns, and none unless it is sound Parquet."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as stream:
                if stream.read(4) == b"PAR1":
                    import pyarrow.parquet as pq

                    return list(pq.read_schema(stream).names)
    return []


def parquet_rows(file: File, columns: Iterable[str]) -> Iterator[Row]:
    """Yield some columns of a Parquet file, with one row in memory at a time. For rows of many megabytes."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with file.open("rb") as stream:
            opened = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            wanted, size = [name for name in columns if name in opened.schema_arrow.names], 0
            for at, batch in enumerate(opened.iter_batches(1, columns=wanted, use_threads=False)):
                if (size := size + batch.nbytes) > formats.MAX_BYTES:
                    raise too_large(file, formats.MAX_BYTES)
                yield f"{file}, row {at}", batch.to_pylist()[0]
    except (pa.ArrowException, OSError) as error:
        raise MemobenchError(f"{file}: the Parquet file is damaged or cut off; write it again") from error


def _trec_topics(text: str, file: object) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each topic's number and its title, or its description where it has none, from SGML or XML."""
    _, *parts = _TOPIC.split(text)
    for position, (attributes, body) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        fields = {
            name.lower(): _TOPIC_LABEL.sub("", " ".join(html.unescape(value).split()))
            for name, value in _TOPIC_FIELD.findall(body)
        }
        number = match[1] if (match := _TOPIC_NUMBER.search(attributes or "")) else fields.get("num", "")
        title = next(filter(None, map(fields.get, ("title", "query", "desc", "description"))), None)
        place = f"{file}, topic {position}"
        if not number or not title:
            raise MemobenchError(f"{place}: a topic needs <num> and <title>; correct it")
        # Topic 051 is 51 in the judgements.
        yield place, {"id": re.sub(r"^0+(?=\d+$)", "", number), "text": title}
