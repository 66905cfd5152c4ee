"""A tolerance as it is typed on a command line."""

from ..errors import MemobenchError


def parse_share(text: str) -> float:
    """Return a share written as 0.15 or as 15%.

    >>> parse_share("15%"), parse_share("0.15")
    (0.15, 0.15)
    """
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        raise MemobenchError(f'"{text}" is not a share; write it as 0.15 or 15%') from None
    if text.endswith("%"):
        return number / 100
    if number > 1:  # a "10" meant as 10% would let nearly everything pass
        raise MemobenchError(f'"{text}" is ambiguous; write {number:g}% or {number * 100:g}%')
    return number
