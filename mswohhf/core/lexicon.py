"""The sentiment lexicon and the list of negations, as normalized words."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

NEGATIONS = frozenset(
    "not no never nothing nobody none neither nor cannot cant dont doesnt didnt isnt wasnt arent "
    "werent wont wouldnt couldnt shouldnt hasnt havent hadnt aint".split()
)


@cache
def load_valences() -> dict[str, float]:
    """Load the alphabetic entries of VADER (Hutto and Gilbert, 2014; MIT license).

    Returns:
        The valence of each word, from -4 to 4.
    """
    lines = (files("vaderSentiment") / "vader_lexicon.txt").read_text("utf-8").splitlines()
    entries = (line.split("\t")[:2] for line in lines)
    return {
        word: float(valence)
        for word, valence in entries
        if word.isascii() and word.isalpha() and word.islower()
    }


@cache
def get_sentiment_words() -> frozenset[str]:
    """Return the words that have a valence."""
    return frozenset(load_valences())


def has_sentiment_word(words: Iterable[str]) -> bool:
    """Return whether any of the normalized `words` is a sentiment word or a negation."""
    return any(word in get_sentiment_words() or word in NEGATIONS for word in words)
