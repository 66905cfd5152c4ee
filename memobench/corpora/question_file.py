"""The file of generated questions, which the user may correct and `load` reads as a golden set."""

import csv
import io
import json
import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

from .. import schema
from ..errors import MemobenchError
from .corpus import Query
from .formats.fields import QUERIES
from .formats.queries import FORMAT, FORMAT_FIELD, GUARD
from .formats.records import read_rows

SUFFIXES = (".jsonl", ".json", ".csv", ".tsv")
_REQUEST = "request"  # a digest of the data, the model, the number and the seed that gave the questions


def check_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise MemobenchError(f"{path}: questions are saved as {', '.join(SUFFIXES)}; end the name in one")


def came_from(path: Path, requests: Container[str]) -> bool:
    return any(str(row.get(_REQUEST)).lower() in requests for _, row in read_rows(path, QUERIES))


def as_text(questions: Sequence[Query], request: str, suffix: str) -> str:
    rows = [
        {
            "id": question.id,
            "question": question.text,
            "answer": question.answer,
            "evidence": list(question.evidence),
            **({"conversation": question.conversation} if question.conversation else {}),
            "labels": schema.MODEL_LABELLED,
            _REQUEST: request,
            FORMAT_FIELD: FORMAT,
        }
        for question in questions
    ]
    if suffix == ".json":
        return json.dumps(rows, ensure_ascii=False, indent=2) + "\n"
    if suffix == ".jsonl":
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    text = io.StringIO("\ufeff")  # by which a spreadsheet knows UTF-8
    text.seek(1)
    writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t", lineterminator="\n")
    writer.writerows([list(rows[0]), *([*map(_cell, row.values())] for row in rows)])
    return text.getvalue()


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return re.sub(r"^(?=[=+\-@])", GUARD, text)
