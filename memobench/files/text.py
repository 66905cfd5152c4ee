"""Reading a user's text, JSON or TOML file, within limits and with messages that name the place."""

import gzip
import io
import json
import os
import re
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import MemobenchError

PathLike: TypeAlias = str | os.PathLike[str]
File: TypeAlias = Path | zipfile.Path

MAX_BYTES = 512 * 2**20
# zipfile raises RuntimeError for a password and for an unknown compression.
DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)
_GZIP_MAGIC = b"\x1f\x8b"
_TOO_DEEP = "is nested too deeply; check that it is the right file"


class NotResultsError(MemobenchError):
    """A file is empty or of another kind, as opposed to damaged. Among a folder's files it is passed over."""


def unreadable(path: object, error: OSError) -> MemobenchError:
    return MemobenchError(f"{path}: cannot read ({error.strerror or error}); check the path")


def too_large(path: object, limit: int) -> MemobenchError:
    amount = f"{limit / 2**30:g} GB" if limit >= 2**30 else f"{limit // 2**20} MB"
    return MemobenchError(f"{path}: larger than the limit of {amount} unpacked; use a part of it")


def damaged(path: object, error: Exception) -> MemobenchError:
    return MemobenchError(f"{path}: cannot unpack, as it is damaged or cut off ({error}); copy it again")


def read_text(path: PathLike | File, max_bytes: int | None = None) -> str:
    """Return the text of a file, which may be gzipped or inside a zip."""
    return to_text(read_bytes(path, max_bytes), path)


def to_text(data: bytes, path: object) -> str:
    text = decode(data)
    if not text or text.isspace():
        raise NotResultsError(f"{path}: the file is empty; write it again")
    return text


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data), errors="replace")


def encoding_of(data: bytes) -> str:
    """Return the likeliest encoding. A few accents tell none apart, so Windows-1252 wins a near tie."""
    import chardet

    # Long stretches of ASCII say nothing, and would outweigh a few cells of Russian in an English sheet.
    sample = re.sub(rb"([\t-~]{16})[\t-~]+([\t-~]{16})", rb"\1\2", data)
    era, size = chardet.EncodingEra.MODERN_WEB, len(sample) or 1
    found = chardet.detect_all(sample, True, encoding_era=era, max_bytes=size, prefer_superset=True)
    best = max(found, key=lambda one: one["confidence"] + 0.03 * (one["encoding"] == "Windows-1252"))
    return best["encoding"] or "utf-8"


def read_bytes(path: PathLike | File, max_bytes: int | None = None) -> bytes:
    limit = max_bytes or MAX_BYTES
    file = path if isinstance(path, zipfile.Path) else Path(path)
    try:
        size = size_of(file)
        _check_size(size, limit, path)
        with file.open("rb") as stream:
            data = stream.read(size or limit + 1)  # a pipe has no size
        if data.startswith(_GZIP_MAGIC):
            # Counted before it is kept, so that a file past the limit never fills the memory.
            with gzip.open(io.BytesIO(data)) as unpacked:
                _check_size(unpacked.seek(limit + 1), limit, path)
            data = gzip.decompress(data)
    except DAMAGED as error:
        raise damaged(path, error) from error
    except OSError as error:
        raise unreadable(path, error) from error
    _check_size(len(data), limit, path)
    return data


def size_of(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def _check_size(size: int, limit: int, path: object) -> None:
    if size > limit:
        raise too_large(path, limit)


def parse_json(text: str, path: object, *, first_line: int = 1, strict: bool = True) -> Any:
    """Return the data in JSON text. Data sets need `strict=False`, for repeated keys and raw tabs in text."""
    hook = partial(_without_repeats, path=path) if strict else None
    try:
        return json.loads(text, strict=strict, object_pairs_hook=hook)
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated string")
        problem = "is cut off" if cut_off else f"is not valid ({error.msg.removesuffix(' at')})"
        raise MemobenchError(
            f"{path}, line {first_line + error.lineno - 1}, column {error.colno}: the JSON {problem}; "
            "correct it or write it again"
        ) from error
    except RecursionError as error:
        raise MemobenchError(f"{path}: the JSON {_TOO_DEEP}") from error
    except MemobenchError:
        raise
    except ValueError as error:
        raise MemobenchError(f"{path}: the JSON holds a number that is too long; correct it") from error


def array_entries(data: bytes, path: object) -> Iterator[Any] | None:
    """Return the entries of a JSON array, parsed one at a time; or None unless `data` is a sound array.

    A large file is then never in memory as text, which takes four bytes a letter once it holds an emoji.
    """
    import msgspec

    try:
        entries = msgspec.json.decode(data, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        return None
    encoding = encoding_of(data)
    return (parse_json(str(entry, encoding, "replace"), path, strict=False) for entry in entries)


def _without_repeats(pairs: list[tuple[str, Any]], path: object) -> dict[str, Any]:
    """Refuse a repeated key, of which `json` would silently keep the last."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise MemobenchError(f'{path}: the key "{key}" appears twice in one object; keep one')
            seen.add(key)
    return fields


def read_json(path: PathLike) -> Any:
    """Return the data of a JSON file."""
    return parse_json(read_text(path), path)


def read_toml(path: PathLike) -> dict[str, Any]:
    """Return the data of a TOML file."""
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise MemobenchError(f"{path}: the TOML {_TOO_DEEP}") from error
    except ValueError as error:
        raise MemobenchError(f"{path}: not valid TOML: {error}; correct that place") from error
