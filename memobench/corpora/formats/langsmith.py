"""Sheets that keep each question under `inputs` and its answer under `outputs`, as LangSmith's do."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .answers import answer_key, gold_rank, object_in, said_by
from .fields import TableKind, fold, is_blank, is_nested
from .messages import ASSISTANT, USER
from .records import Row

# An object, or its keys as columns: `inputs.question` in a DataFrame, and `input_question` in a CSV file.
_COLUMN = re.compile(r"(reference[ _]?outputs?|reference|inputs?|outputs?)(?:[._](.+))?", re.IGNORECASE)
_OF_A_RUN = ("runtype", "executiontime", "referenceexampleid", "traceid")
_WHEN_STORED = ("createdat", "modifiedat")  # which is not when the question was asked


class _Example(NamedTuple):
    inputs: dict[Any, Any]
    outputs: dict[Any, Any]
    reference: dict[Any, Any]
    rest: dict[Any, Any]


def flattened(rows: list[Row], spec: TableKind) -> list[Row]:
    """Return such a sheet as a plain one, and any other as it is."""
    first = rows[0][1]
    question = object_in(spec.fields(first).get("text"))
    if not (question is None or is_nested(question)) or not _example(first).inputs:
        return rows
    examples = [(place, _example(row)) for place, row in rows]
    # In an experiment's results, `outputs` is what the system said.
    is_run = any(fold(column) in _OF_A_RUN or str(column).startswith("feedback.") for column in first)
    is_run = is_run or any(one.reference or any(map(gold_rank, one.rest)) for _, one in examples)
    expected = [(place, one.reference if is_run else one.outputs) for place, one in examples]
    keys = list(dict.fromkeys(key for _, row in expected for key in row))
    others = spec.names.keys() - {"answer", "text"}
    free = [key for key, name in zip(keys, spec.field_names(keys), strict=True) if name not in others]
    if "answer" in spec.given:
        gold = column = next((key for key in free if fold(key) == spec.given["answer"]), None)
    else:
        gold, column = answer_key(free, expected), "expected_output"
    plain = []
    for (place, example), (_, outputs) in zip(examples, expected, strict=True):
        row = example.rest | {key: value for key, value in outputs.items() if key not in free}
        answer = {} if gold is None else {column: said_by(ASSISTANT, outputs.get(gold), place)}
        plain.append((place, row | _question(example.inputs, spec, place) | answer))
    return plain


def _question(inputs: dict[Any, Any], spec: TableKind, place: str) -> dict[Any, Any]:
    fields = {key: value for key, value in spec.fields(inputs).items() if not gold_rank(key)}
    free = [key for key in fields if key not in spec.names]
    if "text" not in fields and (len(free) == 1 or "messages" in free):
        fields["text"] = fields.pop("messages" if "messages" in free else free[0])
    return fields | ({"text": said_by(USER, fields["text"], place)} if "text" in fields else {})


def _example(row: Mapping[Any, Any]) -> _Example:
    example = _Example({}, {}, {}, {})
    for column, value in row.items():
        if match := _COLUMN.fullmatch(str(column).strip()):
            part = {"i": example.inputs, "o": example.outputs, "r": example.reference}[match[1][0].lower()]
            given = {match[2]: value} if match[2] else object_in(value)
            part.update(given if isinstance(given, Mapping) else {} if is_blank(given) else {"text": given})
        elif fold(column) == "metadata" and isinstance(metadata := object_in(value), Mapping):
            kept = ("category", "conversation", "conversationid", "userid", "answerable")
            example.rest.update((key, one) for key, one in metadata.items() if fold(key) in kept)
        elif fold(column) not in _WHEN_STORED:
            example.rest[re.sub(r"^metadata[._]", "", str(column))] = value
    return example
