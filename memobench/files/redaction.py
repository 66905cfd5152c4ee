"""Keeping keys, passwords and the home folder out of all that is stored or shown."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

HIDDEN = "***"
# Shorter values, such as "1" or "true", would blank out ordinary words.
_SHORTEST_SECRET = 8
_LONGEST_MESSAGE = 500
_LONGEST_REDACTED = 5_000  # far past the cut, so that the cut never hides a secret from redaction

_KEY = r"(?:api|access|account|private|secret|subscription)[-_]?keys?"
# "token" must end the name, so that `tokenizer` and `max_tokens` stay readable.
_NAME = rf"(?:pass(?:words?|wd|phrase)|secrets?|credentials?|authorization|token|{_KEY})"
_SURELY_SECRET_NAME = rf"(?i){_NAME}$"
_SECRET_NAME = rf"(?i)(?:{_NAME}|(?:^|[-_])(?:key|pwd?|pass|pin|auth|cookie))(?:[-_]id)?$"
_HARMLESS_NAME = (
    r"(?i)(?:^|[-_])(?:adapter|algorithm|analyzer|backend|class|device|distance|dtype|effort|embedder|engine"
    r"|format|index|kind|language|level|library|llm|method|metric|mode|model|order|precision|provider"
    r"|quantization|ranking|region|reranker|retriever|revision|sort|stemmer|store|strategy|tier|tokenizer"
    r"|type|variant|version)s?(?:[-_]name)?$"
)
# What follows a flag, unless it is a path or a package; a value in a query; and a long id in an address.
_FREE_TEXT = (
    r"""(\s--?[\w-]+[ =])(?![-@/~.{])(?:'[^']*'|\S+)|([?&][\w-]+=)[^\s&]+"""
    r"|(://[^\s/]+(?:/[\w.-]{1,15})*/)(?=[a-z-]{0,64}[A-Z\d])[\w=-]{16,}\S*"
)
OWN_ADAPTERS: set[str] = set()  # the names of our adapters, whose fields we know

_VALUE = r"""(?:"[^"]{0,4096}"|'[^']{0,4096}'|\{[^{}]{0,256}\}(?=;)|[^\s,;&)}]+)"""
_NOT_A_WORD = r"(?=[a-z]{0,64}[\d._~+/=-]\S)[\w.~+/=-]{8,}"
_HAS_DIGIT = r"(?=[\w.~+/=*-]{0,64}\d)[\w.~+/=*-]{8,}"
# Each pattern keeps its first group and hides the rest. Look-aheads are bounded, so the time is linear.
# `re` compiles them on first use, which a worker without errors seldom needs.
_SHAPES = (
    r"(-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----)[^-]+",
    # A URL's password, which may hold a slash unless it looks like a port; or a token as its user.
    r"(://[^\s:/@]{0,256}:)(?:(?!\d{1,5}[/?#])[^\s,'\"]{1,512}|[^\s/]{1,512})(?=@)",
    r"(\b[\w.-]{1,64}:)[^\s:/@]{1,256}(?=@(?:tcp\(|unix\(|[\w.-]{1,256}[:/]\w))",  # a DSN without a scheme
    r"""((?:auth|login|credentials)["']?\s?[=:(]\s?[(\[]?["'][^"']{0,256}["'],\s?(?=["']))""" + _VALUE,
    rf"""(["'][\w-]{{0,64}}{_NAME}["'],\s?(?=["'])){_VALUE}(?=[)\]])""",  # a header as a pair
    r"(https?://)[^\s:/@]{8,512}(?=@|:\*\*\*@)",
    r"((?:^|\s)(?:-u|--user)[ =]['\"]?[^\s:]{1,256}:)[^\s'\"]+",
    r"""(authorization["']?\s?[:=]\s?["']?(?:bearer|basic|token|digest|api-?key|key)\s+)[^\s,;"']+""",
    rf"(\b(?:bearer|basic)\s+){_NOT_A_WORD}",
    r"(\bcookie: )[^\s=]{1,256}=[^\n'\"]+",
    rf"""((?:{_NAME}|\bpwd|_pass|_pw|(?-i:[A-Z\d]_KEY))["']?(?:\s?=\s?|:\s?(?=["']|\S{{6}})))"""
    rf"(?!(?:bearer|basic|token|digest|api-?key|key) \*\*\*){_VALUE}",
    rf"""(\b(?:api key|access key|token|password)(?: (?:provided|given|is))?:? ["']?){_HAS_DIGIT}""",
    rf"(--[\w-]{{0,32}}{_NAME}\s+){_VALUE}",
    rf"(--(?:[\w-]{{0,32}}-)?(?:key|auth|pwd)[\s=])(?=\S{{8}}){_VALUE}",
    r"([?&;](?:key|sig|signature|x-amz-signature)=)[^\s&]+",
    # Keys that their issuers mark with a prefix, and JSON web tokens.
    r"(\b)(?-i:(?:sk-|[sr]k_live_|hf_|gh[pousr]_|github_pat_|glpat-|xox[abpr]-|gsk_|pcsk_|lsv2_|xai-|m0-)"
    r"(?=[\w-]{0,64}[A-Z\d]|[a-z]{16})[\w-]{12,})",
    r"(\b)(?-i:A[KS]IA[A-Z\d]{16}\b|AIza[\w-]{30,}|eyJ[\w-]{8,512}\.eyJ[\w.-]+)",
)


def redact(text: str, *secrets: str | None) -> str:
    """Return `text` without the given secrets, the environment's, or anything shaped like one.

    >>> redact("cannot reach postgresql://ann:hunter2@db/notes with api_key=abc123")
    'cannot reach postgresql://ann:***@db/notes with api_key=***'
    """
    known = filter(None, (*secrets, *secrets_in(os.environ)))
    for secret in sorted(known, key=len, reverse=True):  # one may be part of another
        text = text.replace(secret, HIDDEN)
    for pattern in _SHAPES:
        text = re.sub(pattern, rf"\g<1>{HIDDEN}", text, flags=re.IGNORECASE)
    return text


def secrets_in(variables: Mapping[str, Any]) -> list[str]:
    """Return the values, among environment variables or headers, whose names mark them as secret.

    >>> secrets_in({"MY_TOKEN": "0123456789", "LANG": "en_GB.UTF-8"})
    ['0123456789']
    """
    return [
        value
        for name in variables
        if name != "PWD" and re.search(_SECRET_NAME, name)
        if len(value := str(variables[name])) >= _SHORTEST_SECRET
    ]


def redact_param(name: str, value: str) -> str:
    """Return a parameter's text as it may be stored. It names a series, so a mere `key` stays readable.

    >>> redact_param("api_key", "0123456789"), redact_param("key", "user:12345")
    ('***', 'user:12345')
    """
    is_secret = len(value) >= _SHORTEST_SECRET and re.search(_SURELY_SECRET_NAME, name)
    return HIDDEN if is_secret else _without_home(redact(value))


def redact_settings(value: object) -> object:
    """Return `value` as plain JSON data for a stamp, with every secret hidden and `~` for the home folder."""
    if isinstance(value, Mapping):
        return {
            str(name): HIDDEN if re.search(_SECRET_NAME, str(name)) and inner else redact_settings(inner)
            for name, inner in value.items()
        }
    if isinstance(value, list | tuple):
        if len(value) == 2 and isinstance(value[0], str) and re.search(_SURELY_SECRET_NAME, value[0]):
            return [value[0], HIDDEN]
        return [redact_settings(inner) for inner in value]
    if value is None or isinstance(value, bool | int | float):
        return value
    return _without_home(redact(str(value)))


def publishable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return an adapter's settings with all text hidden that is not known to be harmless.

    Numbers are kept, as is text under a name that says it is a choice, and the scheme and host of an address.

    >>> publishable({"depth": 3, "model": "gpt-4o", "db": "hunter2", "url": "bolt://ann:hunter2@db:7687/x"})
    {'depth': 3, 'model': 'gpt-4o', 'db': '***', 'url': 'bolt://db:7687'}
    """
    return cast(dict[str, Any], _harmless(redact_settings(settings), "", False))


def _harmless(value: object, name: str, is_declared: bool) -> object:
    if isinstance(value, dict):
        is_ours = str(value.get("adapter")) in OWN_ADAPTERS or name == "versions"
        return {redact(key): _harmless(inner, key, is_ours) for key, inner in value.items()}
    if isinstance(value, list):
        return [_harmless(inner, name, is_declared) for inner in value]
    if not isinstance(value, str) or not value:
        return value
    if is_declared:  # but an address or a command that one of our adapters was given can hold anything
        return re.sub(_FREE_TEXT, lambda found: f"{found[1] or found[2] or found[3]}{HIDDEN}", value)
    if address := re.fullmatch(r"([a-z][\w+]*://)(?:.*@)?([\w.-]+(?::\d+)?)(?:[/?#][^@]*)?", value):
        return address[1] + address[2]
    is_choice = re.search(_HARMLESS_NAME, name) and re.fullmatch(r"[\w.:/+<> -]{1,100}", value)
    return value if is_choice else HIDDEN


def _without_home(text: str) -> str:
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises where a user has no home)
    if home not in text or not Path(home).name:
        return text
    return re.sub(rf"(?<![\w.~-]){re.escape(home)}(?![\w-]|\.\w)", "~", text)


def describe(error: BaseException, during: str = "") -> tuple[str, str]:
    """Return an error as a row holds it: its type, and a short message without secrets."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return _failure(type(error).__name__, during, str(error)[:_LONGEST_REDACTED])


@lru_cache(maxsize=256)
def _failure(kind: str, during: str, message: str) -> tuple[str, str]:
    message = redact(message.encode(errors="backslashreplace").decode())[:_LONGEST_MESSAGE]
    return kind, f"{during}: {message}" if during else message
