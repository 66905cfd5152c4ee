"""Finding the three files of the BEIR layout in a folder or a zip."""

from collections.abc import Iterable
from pathlib import Path

from ...errors import MemobenchError, suggest
from ...files.text import File

LAYOUT = "corpus.jsonl, queries.jsonl and qrels/test.tsv"
_SUFFIXES = ("jsonl", "tsv", "csv", "json", "txt", "trec", "qrels", "")


def visible(folder: File) -> list[File]:
    entries: Iterable[File] = folder.iterdir()
    return sorted((entry for entry in entries if not entry.name.startswith((".", "__"))), key=str)


def find_root(folder: File) -> File | None:
    """Return the folder that holds the documents: this one, or the only one inside it, as in BEIR's zips."""
    if "corpus" in _tables(folder):
        return folder
    entries = visible(folder)
    if not isinstance(folder, Path):  # listing a folder of a zip goes through all of the zip's names
        holders = {name.lower().partition("/corpus")[0] for name in folder.root.namelist()}
        entries = [entry for entry in entries if f"{folder.at}{entry.name}".lower() in holders]
    inner = [entry for entry in entries if entry.is_dir() and "corpus" in _tables(entry)]
    if len(inner) > 1:
        raise MemobenchError(f"{folder}: holds several corpora; pass the folder of one, such as {inner[0]}")
    return inner[0] if inner else None


def find_table(root: File, name: str) -> File:
    if found := _tables(root).get(name):
        return found
    raise MemobenchError(f"{root}: has no {name}.jsonl; a BEIR corpus has {LAYOUT}")


def has_qrels(root: File) -> bool:
    return any(entry.name.lower().partition(".")[0] == "qrels" for entry in visible(root))


def find_qrels(root: File, split: str | None) -> File:
    """Return the judgements of `split`; by default those of "test", or the only ones there are."""
    folders = [entry for entry in visible(root) if entry.is_dir() and entry.name.lower() == "qrels"]
    splits = _tables(folders[0]) if folders else {}
    if not splits and split is None and (beside := _tables(root).get("qrels")):
        return beside
    if not splits:
        raise MemobenchError(f"{root}: has no qrels/{split or 'test'}.tsv; a BEIR corpus has {LAYOUT}")
    wanted = split or ("test" if len(splits) > 1 else next(iter(splits)))
    if wanted.lower() not in splits:
        raise MemobenchError(f'{folders[0]}: has no split "{wanted}"; {suggest(wanted, splits)}')
    return splits[wanted.lower()]


def _tables(folder: File) -> dict[str, File]:
    """Return the folder's tables by their name without a suffix; of two, the more usual format."""
    parts = [
        (entry.name.lower().removesuffix(".gz").partition("."), entry)
        for entry in visible(folder)
        if entry.is_file()
    ]
    return {
        stem: entry for wanted in _SUFFIXES[::-1] for (stem, _, suffix), entry in parts if suffix == wanted
    }
