"""Searching a store's files for values, however they are encoded there."""

import base64
import bz2
import lzma
import os
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_BLOCK = 16 * 2**20
_OVERLAP = 2**10
_MOST_UNPACKED = 64 * 2**20
_PACKED = re.compile(rb"\x1f\x8b\x08|\x78[\x01\x5e\x9c\xda]|PK\x03\x04|BZh[1-9]1AY|\xfd7zXZ")


def files_holding(folder: Path, values: Iterable[str]) -> dict[str, str]:
    """Return each value that is found, with the first file, within `folder`, whose name or bytes hold it.

    It is found in any letter case, in UTF-8, -16 or -32, in hex or base64, and in gzip, zlib, zip, bz2 or xz.
    """
    spellings = {value: _spellings(value) for value in values}
    found: dict[str, str] = {}
    for path in sorted(Path(root, name) for root, _, names in os.walk(folder) for name in names):
        name = path.relative_to(folder).as_posix()
        for content in _contents(path, name):
            plain = content.replace(b"\0", b"").lower()
            for value in spellings.keys() - found.keys():
                if any(spelling in plain for spelling in spellings[value]):
                    found[value] = name
    return found


def _spellings(value: str) -> set[bytes]:
    # A text index may keep only what a word does not share with the one before it.
    spellings = {value[-8:].lower().encode()}
    for whole in {value.encode(), value.lower().encode(), value.upper().encode()}:
        spellings.add(whole.hex().encode())
        for start in range(3):  # base64 spells bytes in threes, so it matters where the value begins
            threes = whole[start : len(whole) - (len(whole) - start) % 3]
            spellings.add(base64.b64encode(threes).lower())
    return spellings


def _contents(path: Path, name: str) -> Iterator[bytes]:
    yield os.fsencode(name)
    if not path.is_file():  # a socket, a pipe or a broken link
        return
    with suppress(FileNotFoundError), path.open("rb") as file:
        block = b""
        while more := file.read(_BLOCK):
            block = block[-_OVERLAP:] + more
            yield block
            for start in _PACKED.finditer(block):
                with suppress(zlib.error, lzma.LZMAError, OSError, struct.error):
                    yield _unpacked(memoryview(block)[start.start() :])


def _unpacked(data: memoryview) -> bytes:
    magic = bytes(data[:2])
    if magic == b"BZ":
        return bz2.BZ2Decompressor().decompress(data, _MOST_UNPACKED)
    if magic == b"\xfd7":
        return lzma.LZMADecompressor().decompress(data, _MOST_UNPACKED)
    if magic == b"PK":
        name, extra = struct.unpack_from("<HH", data, 26)
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data[30 + name + extra :], _MOST_UNPACKED)
    return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(data, _MOST_UNPACKED)
