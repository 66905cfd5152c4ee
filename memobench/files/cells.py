"""Numbers, truth values, dates and parameters, as people and spreadsheets write them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

_BLANK = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "<na>")
TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "ok", "pass", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["vero", "verdadeiro", "waar", "prawda", "истина", "ja", "oui", "sí", "да", "是"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "fail", "falsch", "faux", "falso"], False),
    **dict.fromkeys(["onwaar", "fałsz", "ложь", "nein", "non", "нет", "否"], False),
}
_SPACE_IN_NUMBER = "[ \u00a0\u202f'’]"
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?(e[-+]?\d{1,2})?", re.IGNORECASE)
_EITHER_MARK = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_NUMBER_WITH = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][-+]?\d+)?"
    for mark, other in (".,", ",.")
}


class CellError(ValueError):
    """A cell cannot be read. `row` is its label in the column."""

    def __init__(self, cells: pd.Series[str], wrong: pd.Series[bool], problem: str) -> None:
        self.row = wrong.idxmax()
        super().__init__(f'"{cells.name}" is "{cells.loc[wrong.index[wrong]].iloc[0][:60]}", {problem}')


def is_blank(cells: pd.Series[str]) -> pd.Series[bool]:
    return cells.str.lower().isin(_BLANK)


def _digits(cells: pd.Series[str]) -> pd.Series[str]:
    """Return the cells that are not blank, without spaces between thousands or the column's own unit."""
    unit = str(cells.name).rpartition("_")[2]
    filled = cells[~is_blank(cells)].str.replace(_SPACE_IN_NUMBER, "", regex=True).str.replace("−", "-")
    return filled.str.lower().str.removesuffix(unit) if unit in ("ms", "mb") else filled


def share_of_numbers(cells: pd.Series[str]) -> float:
    digits = _digits(cells).str.removesuffix("%")
    return float(digits.str.fullmatch("|".join(_NUMBER_WITH.values())).mean()) if len(digits) else 1.0


def decimal_mark(columns: Iterable[pd.Series[str]], separator: str) -> str:
    """Return the decimal mark of a file's columns of numbers. A file that could mean either is refused."""
    unclear = []
    for cells in columns:
        digits = _digits(cells).str.removesuffix("%")
        point, comma = (digits.str.fullmatch(_NUMBER_WITH[mark]) for mark in ".,")
        if (point != comma).any():
            return "." if point[point != comma].iloc[0] else ","
        if (either := digits.str.fullmatch(_EITHER_MARK)).any():
            unclear.append((cells, digits, either))
    usual = "," if separator == ";" else "."
    for cells, digits, either in unclear:
        mark = "." if "." in digits[either].iloc[0] else ","
        # Thousands stand among smaller, whole numbers, and are the likely use of a quoted comma.
        if mark != usual and (digits.str.fullmatch(r"[-+]?\d{1,3}").any() or mark == separator):
            raise CellError(cells, either, f'where "{mark}" may mark decimals or thousands; write 1234.5')
        return mark
    return usual


def numbers(cells: pd.Series[str], mark: str) -> pd.Series[float]:
    digits = _digits(cells)
    percent = digits.str.endswith("%") & (not str(cells.name).endswith(("_ms", "_mb")))
    digits = digits.mask(percent, digits.str.removesuffix("%"))
    if not (valid := digits.str.fullmatch(_NUMBER_WITH[mark])).all():
        raise CellError(cells, ~valid, f"which is not a number like 1{mark}5; correct it")
    digits = digits.str.replace("," if mark == "." else ".", "", regex=False).str.replace(",", ".")
    # numpy rounds correctly, so a number comes back exactly as it was written.
    values = pd.Series(digits.to_numpy(object).astype(np.float64), index=digits.index)
    return values.mask(percent, values / 100).reindex(cells.index)


def truths(cells: pd.Series[str]) -> pd.Series[Any]:
    values = cells.str.lower().map(TRUTHS)
    if (wrong := values.isna() & ~is_blank(cells)).any():
        raise CellError(cells, wrong, "which is neither true nor false; write true or false")
    return values.astype("boolean")


def dates(cells: pd.Series[str]) -> pd.Series[Any]:
    """Return times in UTC. Day and month are in whichever order fits every cell."""
    filled = cells.mask(is_blank(cells))
    read = pd.to_datetime(filled, utc=True, format="ISO8601", errors="coerce")
    others = filled[read.isna()].dropna()
    if others.empty:
        return read
    remedy = "write it like 2026-01-31 14:05"
    month_first, day_first = (
        pd.to_datetime(others, utc=True, format="mixed", dayfirst=order, errors="coerce")
        for order in (False, True)
    )
    if month_first.isna().any():
        raise CellError(cells, month_first.isna(), f"which is not a date; {remedy}")
    leading = others.str.extract(r"^(\d{1,4})([-./])(\d{1,2})\D")
    first, second = leading[0].astype(float), leading[2].astype(float)
    year_first = first > 31
    if (first.between(13, 31) | (leading[1].eq(".") & ~year_first)).any():
        month_first = day_first.mask(year_first, month_first)
    elif not (second > 12).any() and (differ := (month_first != day_first) & ~year_first).any():
        raise CellError(cells, differ, f"where day and month could be either way round; {remedy}")
    return (
        month_first.reindex(cells.index).fillna(read)
        if read.notna().any()
        else month_first.reindex(cells.index)
    )


def parameter_numbers(cells: pd.Series[str], mark: str) -> pd.Series[Any] | None:
    """Return a parameter's cells as numbers, unless that would lose something: "007", "none", "1.10"."""
    distinct = cells[cells.ne("")].drop_duplicates()
    if distinct.empty or distinct.str.contains(r"^'|^0\d|\d{16}|%").any():
        return None
    try:
        values = numbers(distinct, mark)
    except CellError:
        return None
    if values.nunique() < len(distinct):
        return None
    read = cells.map(dict(zip(distinct, values, strict=True))).astype("float64")
    return read.astype("int64") if (read.abs().lt(2**53) & (read % 1 == 0)).all() else read


def typed_parameters(texts: Iterable[str]) -> Mapping[str, Any]:
    """Return each text's value: a number or a truth value where it is plainly one, and else the text."""
    values = {text: parameter(text) for text in texts}
    # "1.1" and "1.10" are two versions, not one number.
    return values if len(set(values.values())) == len(values) else {text: text or None for text in values}


def parameter(text: str) -> Any:
    if number := _PLAIN_NUMBER.fullmatch(text):
        return float(text) if any(number.groups()) else int(text)
    return {"true": True, "false": False, "": None}.get(text.lower(), text)
