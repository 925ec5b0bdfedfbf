"""Verbalization of numerals, since the training transcripts write numbers as spoken words.

No library is used: a dependency of num2words has no wheel, and inflect takes most of a second to
import.
"""

import re

_NUMBERS_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_POWERS = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_MAX_CARDINAL_DIGITS = 12
_IRREGULAR_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_SIGNS = {"-": "minus", "+": "plus", "#": "number"}
_SUFFIXES = {"%": "percent", "*": "stars", "+": "plus", "°": "degrees", "k": "thousand"}
_RATING_SCALES = ("5", "10", "20", "100")

# In order: grouped thousands; a decimal, or a list or version such as 1,2,3; a bare fraction.
_AMOUNT_PATTERN = r"(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
NUMERAL_PATTERN = rf"""
    (?P<sign>(?<![^\s(\[:="'])[-+#])? (?P<currency>[$£€])? (?P<amount>{_AMOUNT_PATTERN})
    (?: (?P<separator>\ ?/\ ?|[-:]) (?P<second_amount>{_AMOUNT_PATTERN}) )?
    (?P<suffix> [%$£€°] | [*+](?![*+\w]) | (?:st|nd|rd|th|k|'?s)(?![a-z]) )?
"""
"""A pattern for `re.VERBOSE`, to be matched against lower-case text."""


def verbalize_numeral(match: re.Match[str]) -> str:
    """Convert a match of `NUMERAL_PATTERN` to spoken words, possibly with redundant spaces."""
    amount, second_amount, suffix = match["amount"], match["second_amount"], match["suffix"] or ""
    currency = _CURRENCIES.get(match["currency"] or suffix)
    if second_amount:
        spoken = _verbalize_pair(amount, match["separator"].strip(), second_amount)
    else:
        spoken = _verbalize_amount(amount, allow_year=not currency and suffix not in _SUFFIXES)
    if suffix in ("st", "nd", "rd", "th"):
        leading_words, _, last_word = spoken.rpartition(" ")
        ordinal = _IRREGULAR_ORDINALS.get(last_word) or re.sub("y$", "ie", last_word) + "th"
        spoken = f"{leading_words} {ordinal}"
    elif suffix.endswith("s"):
        spoken = re.sub("y$", "ie", spoken) + "s"
    unit = ""
    if currency:
        unit = currency if spoken == "one" else f"{currency}s"
    return " ".join([_SIGNS.get(match["sign"], ""), spoken, _SUFFIXES.get(suffix, ""), unit])


def _verbalize_pair(first: str, separator: str, second: str) -> str:
    """Verbalize a range ("3-4"), a rating ("9/10"), a time ("5:30") or another pair of amounts."""
    if (first, separator, second) == ("1", "/", "2"):
        return "half"
    if (separator, second) == (":", "00"):
        return _verbalize_amount(first)
    is_rating = (first, second) != ("24", "7") and (
        second in _RATING_SCALES or (len(second) == 1 and first[0] <= second and first < "9")
    )
    if separator == "-":
        connective = "to"
    elif separator == "/" and is_rating:
        connective = "out of"
    else:
        connective = ""
    return f"{_verbalize_amount(first)} {connective} {_verbalize_amount(second)}"


def _verbalize_amount(amount: str, *, allow_year: bool = False) -> str:
    if allow_year and re.fullmatch(r"(1[5-9]|20)[1-9]\d", amount):
        return f"{_verbalize_integer(amount[:2])} {_verbalize_integer(amount[2:])}"
    integer, *other_parts = re.split("[.,]", re.sub(r",(?=\d{3}(?!\d))", "", amount))
    if len(other_parts) > 1:
        return " ".join(map(_verbalize_integer, (integer, *other_parts)))
    # Trailing zeros are not spoken: "10.0/10" is "ten out of ten".
    fraction = "".join(other_parts).rstrip("0")
    spoken = _verbalize_integer(integer or "0")
    return f"{spoken} point {_verbalize_digits(fraction)}" if fraction else spoken


def _verbalize_integer(digits: str) -> str:
    is_identifier = len(digits) > _MAX_CARDINAL_DIGITS or (len(digits) > 2 and digits[0] == "0")
    return _verbalize_digits(digits) if is_identifier else _verbalize_cardinal(int(digits))


def _verbalize_digits(digits: str) -> str:
    return " ".join(_NUMBERS_BELOW_TWENTY[int(digit)] for digit in digits)


def _verbalize_cardinal(number: int) -> str:
    if number < len(_NUMBERS_BELOW_TWENTY):
        return _NUMBERS_BELOW_TWENTY[number]
    if number < 100:
        spoken, remainder = _TENS[number // 10 - 2], number % 10
    else:
        power = next(power for power in _POWERS if power <= number)
        spoken = f"{_verbalize_cardinal(number // power)} {_POWERS[power]}"
        remainder = number % power
    return f"{spoken} {_verbalize_cardinal(remainder)}" if remainder else spoken
