"""The words of a text, as F1 and `answer_recall` compare them."""

import re
import string
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

import regex
import snowballstemmer

from .data import LOCOMO

Words = Callable[[str], list[str]]

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_DROPPED = ("a", "an", "the", "and")
_DROPPED_WORDS = re.compile(rf"\b(?:{'|'.join(_DROPPED)})\b")

# Scripts that put no space between words, or none before their particles. Each character is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = regex.compile(
    rf"""
      (?=[\p{{L}}\p{{N}}])[{_UNSPACED}]\p{{M}}*
    | (?:(?<![\w.,)%-]|\d\s)-|(?<=[{_UNSPACED}])-)?(?:(?<!\w|\.)\.)?\d+(?:[.,:/]\d+)*   # -5, .5, 1.5, 9:30
    | \p{{L}}(?:\.\p{{L}})+(?!\w)                                                       # u.s
    | (?!\p{{M}}){_LETTER}+(?:(?:'|(?<=\d)\.(?=\d)){_LETTER}+)*(?:[+\#]+(?![\w+\#]))?   # don't, v1.5, c++
    | [\p{{Sc}}\p{{So}}%<>≤≥]
    """,
    regex.VERBOSE | regex.VERSION1,
)
_SAME = str.maketrans({"’": "'", "−": "-", "\u200c": None, "\u200d": None, "\xad": None})
_SIGNED_PRICE = regex.compile(r"(?<!\w)-(\p{Sc})(?=\d)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")


def words_for(rules: str | None) -> Words:
    return locomo_words if rules == LOCOMO else unicode_words


def locomo_words(text: str) -> list[str]:
    """Return the words as LoCoMo's authors define them."""
    return [*map(_stem, _DROPPED_WORDS.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())]


def unicode_words(text: str) -> list[str]:
    """Return the words in any script, with numbers and their signs whole.

    >>> unicode_words("Ann’s dogs ran -1,250.5 m in C++"), unicode_words("«北京»。")
    (['ann', 'dog', 'ran', '-1250.5', 'm', 'in', 'c++'], ['北', '京'])
    """
    folded = unicodedata.normalize("NFKC", text).casefold().translate(_SAME)
    found = _WORD.findall(_SIGNED_PRICE.sub(r"\1-", folded))
    return [*map(_plain, [word for word in found if word not in _DROPPED] or found)]


@lru_cache(maxsize=2**17)
def _plain(word: str) -> str:
    if word[0].isalpha():
        word = word.removesuffix("'s").replace("'", "")
        word = word.replace(".", "") if word.replace(".", "").isalpha() else word
        return snowballstemmer.stemmer("english").stemWord(word) if word.isascii() else word
    word = "".join(str(unicodedata.decimal(character, character)) for character in word)
    if _THOUSANDS.fullmatch(word):
        return word.replace(",", "")
    return re.sub(r"^(-?)\.", r"\g<1>0.", word)


@lru_cache(maxsize=2**17)
def _stem(word: str) -> str:
    return _stemmer()(word)


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem import PorterStemmer  # LoCoMo's own. It takes a second to import

    return PorterStemmer().stem  # type: ignore[no-any-return]
