"""Finding the words that SQLite's tokenizers miss.

They split at spaces, punctuation and combining marks. So a Chinese sentence is one word to them, and a Hindi
word falls apart into its consonants. Text in such scripts is rewritten before it is indexed or searched for.
All other text is left as it is.
"""

import re
import unicodedata
from itertools import pairwise

_Ranges = tuple[tuple[int, int], ...]

_HAN_AND_HANGUL = ((0x3005, 0x3007), (0x3400, 0x9FFF), (0xAC00, 0xD7A3), (0x20000, 0x323AF))
_KANA_THAI_LAO_BURMESE_KHMER = ((0x3041, 0x30FF), (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF))
_HEBREW_AND_ARABIC = ((0x0590, 0x08FF),)
_INDIC_AND_TIBETAN = ((0x0900, 0x0DFF), (0x0F00, 0x0FFF))


def _characters(ranges: _Ranges, categories: str) -> str:
    """Return the characters of these ranges that are letters ("L") or marks ("M")."""
    every = (chr(code) for first, last in ranges for code in range(first, last + 1))
    return "".join(one for one in every if unicodedata.category(one)[0] in categories)


_SYLLABLES = "".join(f"{chr(first)}-{chr(last)}" for first, last in _HAN_AND_HANGUL)
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
_UNSPACED = re.compile(f"[{_SYLLABLES}{_characters(_KANA_THAI_LAO_BURMESE_KHMER, 'LM')}]+")
_LETTER_WITH_MARKS = re.compile(f".[{_characters(_KANA_THAI_LAO_BURMESE_KHMER, 'M')}]*")
_MARKED = re.compile(f"(?:[{_characters(_HEBREW_AND_ARABIC + _INDIC_AND_TIBETAN, 'LM')}][\u200c\u200d]?)+")
_OTHER_FORMS = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc\uff10-\uff9f]+")  # joined, full-width, half-width
# Writers put these in or leave them out at will: vowel points, the stretching stroke, joiners, the hamza.
_OPTIONAL = str.maketrans("أإآٱ", "ا" * 4, _characters(_HEBREW_AND_ARABIC, "M") + "\u0640\u200c\u200d")  # noqa: RUF001
_ARABIC_ARTICLE = re.compile("^(?:[وبكف]?ال|لل)(?=..)")


def searchable(text: str) -> str:
    """Return `text` with a term that any tokenizer keeps whole for each word of those scripts.

    Where a script has no spaces, the terms are pairs of letters, and also single Chinese and Korean ones.

    >>> searchable("Tea, never café"), len(searchable("喜欢茶").split())
    ('Tea, never café', 5)
    """
    if text.isascii():
        return text
    text = _OTHER_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = _UNSPACED.sub(_pairs, unicodedata.normalize("NFC", text))
    return _MARKED.sub(lambda word: _terms([_ARABIC_ARTICLE.sub("", word[0].translate(_OPTIONAL))]), text)


def _pairs(run: re.Match[str]) -> str:
    letters = _LETTER_WITH_MARKS.findall(run[0])
    alone = letters if len(letters) == 1 else _SYLLABLE.findall(run[0])
    return _terms([*alone, *map("".join, pairwise(letters))])


def _terms(words: list[str]) -> str:
    # The closing digit keeps the English stemmer from cutting off a last "e" or "ed".
    return f" {' '.join(f'{word.encode().hex()}0' for word in words if word)} "
