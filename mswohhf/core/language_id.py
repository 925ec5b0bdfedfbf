"""Language identification of text, from the unigram frequencies in wordfreq."""

import math
import re
import unicodedata
from collections import Counter

from mswohhf.core.errors import NotEnglishError

# The languages of wordfreq that use the Latin alphabet.
_LANGUAGE_NAMES = {
    "es": "Spanish", "fr": "French", "de": "German", "it": "Italian", "pt": "Portuguese",
    "nl": "Dutch", "sv": "Swedish", "da": "Danish", "nb": "Norwegian", "fi": "Finnish",
    "pl": "Polish", "cs": "Czech", "sk": "Slovak", "sl": "Slovenian", "sh": "Serbo-Croatian",
    "ro": "Romanian", "hu": "Hungarian", "tr": "Turkish", "ca": "Catalan", "lt": "Lithuanian",
    "lv": "Latvian", "is": "Icelandic", "id": "Indonesian", "fil": "Filipino", "vi": "Vietnamese",
}  # fmt: skip
# Relative frequencies of words.
_MIN_COMMON_FREQUENCY = 1e-5
_MIN_LOANWORD_FREQUENCY = 1e-6
_UNLISTED_FREQUENCY = 5e-8
_MIN_COMMON_ENGLISH_RATIO = 0.8
"""Text with this fraction of common English words is accepted without further comparison."""
# Every language borrows words and names, so each word's log-likelihood ratio is clipped.
_MAX_WORD_NATS = 6.0
_MAX_LOANWORD_NATS = 4.0
_REJECTION_THRESHOLD_NATS = 5.0


def check_english(text: str) -> None:
    """Raise `NotEnglishError` if `text` is in another language."""
    if language := detect_non_english_language(text):
        raise NotEnglishError("text", language)


def detect_non_english_language(text: str) -> str | None:
    """Identify the language of `text` if it is clearly not English.

    Returns:
        The language's English name, or "another language" for a non-Latin script. None for
        English, and for anything that could be: a name, a typo or a recognizer's non-word.
    """
    from wordfreq import get_frequency_dict

    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    visible = "".join(character for character in folded if unicodedata.category(character) != "Cf")
    english_frequencies = get_frequency_dict("en", "small")
    word_counts: Counter[str] = Counter()
    for word in re.findall(r"[^\W\d_]+(?:'[^\W\d_]+)?", visible):
        # wordfreq lists "c'mon" and "isn't" as one word, but "c'est" as two.
        word_counts.update([word] if word in english_frequencies else word.split("'"))
    non_latin_count = sum(
        count * _estimate_non_latin_word_count(word) for word, count in word_counts.items()
    )
    if 2 * non_latin_count > word_counts.total():
        return "another language"
    common_count = sum(
        count
        for word, count in word_counts.items()
        if english_frequencies.get(word, 0) >= _MIN_COMMON_FREQUENCY
    )
    if common_count >= _MIN_COMMON_ENGLISH_RATIO * word_counts.total():
        return None  # This avoids loading the other languages' lists, which is slow.
    log_likelihood_ratio, language_code = max(
        (_compute_log_likelihood_ratio(word_counts, code), code) for code in _LANGUAGE_NAMES
    )
    if log_likelihood_ratio >= _REJECTION_THRESHOLD_NATS:
        return _LANGUAGE_NAMES[language_code]
    return None


def _compute_log_likelihood_ratio(word_counts: Counter[str], language_code: str) -> float:
    """Return the log-likelihood ratio of a language to English for the words, in nats."""
    from wordfreq import get_frequency_dict

    english_frequencies = get_frequency_dict("en", "large")
    frequencies = get_frequency_dict(language_code, "small")
    total_nats = 0.0
    for word, count in word_counts.items():
        english_frequency = english_frequencies.get(word, 0)
        nats = math.log(
            frequencies.get(word, _UNLISTED_FREQUENCY) / max(english_frequency, _UNLISTED_FREQUENCY)
        )
        is_loanword = english_frequency >= _MIN_LOANWORD_FREQUENCY
        max_nats = _MAX_LOANWORD_NATS if is_loanword else _MAX_WORD_NATS
        total_nats += count * max(-_MAX_WORD_NATS, min(nats, max_nats))
    return total_nats


def _estimate_non_latin_word_count(letters: str) -> float:
    """Estimate the number of words in a run of letters, or return 0 if the script is Latin."""
    if unicodedata.name(letters[0], "").startswith("LATIN"):
        return 0
    # Chinese and Japanese have no spaces, and about three characters for each word.
    return max(1, len(letters) / 3) if unicodedata.east_asian_width(letters[0]) == "W" else 1
