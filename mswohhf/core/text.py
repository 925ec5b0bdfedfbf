"""Text normalization: the mapping from written words to the form that every model receives.

Recognizers differ in case, punctuation, apostrophes and spelling, and typed text contains digits
and emoji. The normalized form is the spoken form. Each written word has exactly one, so a word
index is valid in both sequences, but the form may be a phrase: "1.5" is "one point five".
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import groupby, product
from typing import NamedTuple, Protocol, cast
from weakref import WeakSet

from mswohhf.core.numerals import NUMERAL_PATTERN, verbalize_numeral
from mswohhf.core.symbols import (
    MASKED_WORD_PATTERN,
    STAR_RATING_PATTERN,
    SYMBOL_PATTERN,
    unmask_word,
    verbalize_star_rating,
    verbalize_symbol,
)

MAX_SEGMENT_WORDS = 80
"""The word count that fits in the text encoder's 512 positions at six tokens for each word."""

_CHARACTER_REPLACEMENTS = str.maketrans(
    dict.fromkeys("\u2019\u2018\u02bc\u00b4`", "'")
    | dict.fromkeys("\u2212\u2013\u2010\u2011", "-")
    | {"\u2044": "/", "½": " and a half ", "™": " "}
    | dict.fromkeys(map(chr, range(0x1F3FB, 0x1F400)))  # Emoji skin tone modifiers are deleted.
)
# A run of non-space characters. Spaces around the slash of "9 / 10" do not end it.
_WRITTEN_WORD_REGEX = re.compile(r"(?:\S|(?<=\d) (?=/ ?\d)|(?<=\d/) (?=\d)|(?<=\d /) (?=\d))+")
_ALPHABETIC_PATTERN = r"[^\W\d_]+(?:'[^\W\d_]+)*"
_TOKEN_REGEX = re.compile(
    rf"(?P<stars>{STAR_RATING_PATTERN})|(?P<symbol>{SYMBOL_PATTERN})"
    rf"|(?P<numeral>(?x:{NUMERAL_PATTERN}))|(?P<grade>(?<!\w)[a-c]\++(?!\w))"
    rf"|(?P<masked>{MASKED_WORD_PATTERN})|{_ALPHABETIC_PATTERN}"
)
_SPELLING_VARIANTS = (
    dict.fromkeys(("umm", "uhm"), "um")
    | dict.fromkeys(("uhh", "er"), "uh")
    | {"ok": "okay", "mr": "mister", "grey": "gray", "likeable": "likable", "loveable": "lovable"}
    | {"marvellous": "marvelous", "sceptical": "skeptical", "dialog": "dialogue"}
)
_BRITISH_SPELLING_RULES = [
    (re.compile(british), american)
    for british, american in (
        (r"^((?:un|dis)?(?:fav|hum|col|hon|flav|behavi|neighb|rum|lab|glam|splend))our", r"\1or"),
        (r"^(theat|cent)re(s?)$", r"\1er\2"),
        (r"^(real|recogn|apolog|critic|organ|mesmer|sympath)is(e|es|ed|ing)$", r"\1iz\2"),
    )
]
_ELONGATION_REGEX = re.compile(r"([a-z])\1{2,}")
_MAX_ELONGATION_COUNT = 4


class _ClearableCache(Protocol):
    def cache_clear(self) -> None: ...


WORD_CACHES: WeakSet[_ClearableCache] = WeakSet()
"""Every cache whose keys contain users' words."""


def cache_by_word[Function: Callable[..., object]](function: Function) -> Function:
    """Memoize a function of users' words in an LRU cache that `clear_word_caches` empties."""
    cached_function = lru_cache(maxsize=2**16)(function)
    WORD_CACHES.add(cached_function)
    return cast(Function, cached_function)


def clear_word_caches() -> None:
    """Empty `WORD_CACHES`, so that a server retains no words of a session that has ended."""
    for cache in list(WORD_CACHES):
        cache.cache_clear()


class _SpokenToken(NamedTuple):
    text: str
    is_symbol: bool = False


def split_words(text: str) -> list[str]:
    """Split `text` into words exactly as written, so that joining them by spaces restores it.

    Standalone punctuation is attached to the preceding word, or at the start to the first word.
    """
    words: list[list[str]] = []
    leading_punctuation: list[str] = []
    for written_word in _WRITTEN_WORD_REGEX.findall(text):
        for part in _split_oversized_word(written_word):
            if normalize_word(part):
                words.append([*leading_punctuation, part])
                leading_punctuation = []
            elif words:
                words[-1].append(part)
            else:
                leading_punctuation.append(part)
    return [" ".join(parts) for parts in words]


def _split_oversized_word(word: str) -> list[str]:
    """Bisect `word` until no part normalizes to more than `MAX_SEGMENT_WORDS` words."""
    if normalize_word(word).count(" ") < MAX_SEGMENT_WORDS:
        return [word]
    middle = len(word) // 2
    separator = re.search(r"\W", word[middle:-1][:MAX_SEGMENT_WORDS])
    split_index = middle + (separator.end() if separator else 0)
    return _split_oversized_word(word[:split_index]) + _split_oversized_word(word[split_index:])


@cache_by_word
def normalize_word(word: str) -> str:
    """Convert a written word to its spoken form.

    Returns:
        Lower-case words in American spelling, without accents, punctuation or apostrophes. The
        string is empty if `word` is only punctuation.
    """
    decomposed = unicodedata.normalize("NFKD", word.translate(_CHARACTER_REPLACEMENTS))
    folded = decomposed.translate(_CHARACTER_REPLACEMENTS).casefold()
    # Remove invisible format characters, such as the soft hyphen, and combining marks.
    visible = "".join(
        character
        for character in folded
        if unicodedata.category(character) not in ("Cf", "Mn", "Me")
    )
    spoken_parts: list[str] = []
    for token, repeats in groupby(map(_verbalize_token, _TOKEN_REGEX.finditer(visible))):
        # A repeated emoji is verbalized once.
        spoken_parts += [token.text] if token.is_symbol else [repeat.text for repeat in repeats]
    return " ".join(" ".join(spoken_parts).split())


def _verbalize_token(match: re.Match[str]) -> _SpokenToken:
    text = match[0]
    if match["symbol"]:
        return _SpokenToken(verbalize_symbol(text), is_symbol=True)
    if match["stars"]:
        return _SpokenToken(normalize_word(verbalize_star_rating(text)))
    if match["numeral"]:
        return _SpokenToken(verbalize_numeral(match))
    if match["grade"]:
        return _SpokenToken(f"{text[0]} plus")
    if match["masked"]:
        letter_runs = re.findall("[a-z]+", text.replace("&", " and "))
        return _SpokenToken(unmask_word(text) or " ".join(map(_normalize_spelling, letter_runs)))
    return _SpokenToken(_normalize_spelling(text.replace("'", "")))


def _normalize_spelling(word: str) -> str:
    word = _remove_elongation(word)
    for british, american in _BRITISH_SPELLING_RULES:
        word = british.sub(american, word)
    return _SPELLING_VARIANTS.get(word, word)


def _remove_elongation(word: str) -> str:
    """Map "gooood" to "good" and "baaaad" to "bad", by choosing the most frequent spelling."""
    parts = _ELONGATION_REGEX.split(word)  # The elongated letters are at the odd indices.
    if not 0 < len(parts) // 2 <= _MAX_ELONGATION_COUNT:
        return word
    from wordfreq import get_frequency_dict

    frequencies = get_frequency_dict("en", "small")
    options = [(part * 2, part) if index % 2 else (part,) for index, part in enumerate(parts)]
    best = max(map("".join, product(*options)), key=lambda spelling: frequencies.get(spelling, 0))
    # A single repeated letter, such as "iii" or "www", is not an elongation.
    return best if best in frequencies and len(set(word)) > 1 else word


def normalize_text(text: str) -> list[str]:
    """Return the normalized form of each written word of `text`. A form may be a phrase."""
    return [normalize_word(word) for word in split_words(text)]


def flatten_words(phrases: Iterable[str]) -> list[str]:
    """Split normalized forms, which may be phrases, into one list of single words."""
    return [word for phrase in phrases for word in phrase.split()]


def transfer_case_and_punctuation(original: str, replacement: str) -> str:
    """Give the lower-case `replacement` the case and surrounding punctuation of `original`."""
    prefix, letters, suffix = re.split(r"(\w(?:.*\w)?|$)", original, maxsplit=1, flags=re.S)
    if letters.isupper() and len(letters) > 1:
        replacement = replacement.upper()
    elif letters[:1].isupper():
        replacement = replacement[:1].upper() + replacement[1:]
    return prefix + replacement + suffix


def is_alphabetic_word(word: str) -> bool:
    """Return whether `word` is a single word in letters, and so could be an ASR error."""
    return " " not in normalize_word(word) and bool(
        re.fullmatch(rf"\W*{_ALPHABETIC_PATTERN}\W*", word.translate(_CHARACTER_REPLACEMENTS))
    )
