"""A trigram language model that interpolates general English with the training text.

It is fast enough to score every candidate.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mswohhf.core.lexicon import get_sentiment_words
from mswohhf.core.text import cache_by_word, normalize_word
from mswohhf.correction.pronunciation import find_spellings, get_dictionary_words
from mswohhf.correction.trigrams import load_general_model

SENTENCE_START = "<s>"
SENTENCE_END = "</s>"
UNKNOWN_LOG_PROB = -19.0
_MIN_VOCABULARY_LOG_PROB = -14.5
# Dirichlet smoothing: the pseudo-count that each order gives to the order below it.
_BIGRAM_PSEUDO_COUNT = 60.0
_TRIGRAM_PSEUDO_COUNT = 12.0

Counts = dict[str, int]
"""Occurrence counts. The key of an n-gram is its normalized words, joined by spaces."""


class NgramScores(NamedTuple):
    """Log-probabilities under the two models."""

    general: float
    """Under CMU Sphinx's model of general English."""
    domain: float
    """Under an equal mixture of that and the model of the training text, which is reviews."""


def count_ngrams(texts: Iterable[Sequence[str]]) -> Counts:
    """Count the unigrams, bigrams and trigrams of normalized texts, with sentence markers."""
    counts: Counter[str] = Counter()
    for text in texts:
        words = [SENTENCE_START, *text, SENTENCE_END]
        for order in (1, 2, 3):
            counts.update(" ".join(words[i : i + order]) for i in range(len(words) - order + 1))
    return counts


def prune_singleton_ngrams(counts: Counts) -> Counts:
    """Drop the bigrams and trigrams that occur once.

    They carry little information, and their training sentences could be rebuilt from them.
    """
    return {ngram: count for ngram, count in counts.items() if count > 1 or " " not in ngram}


@cache_by_word
def restore_apostrophe(word: str) -> str:
    """Return the most frequent spelling of a normalized word: "dont" gives "don't"."""
    return max(find_spellings(word), key=load_general_model().score_word, default=word)


class InterpolatedNgramModel:
    """Scores normalized words under the general and the domain model.

    Attributes:
        counts: The n-gram counts of the training text.
        vocabulary: The words that a correction may contain.
        score_unigram: Maps a word to its context-free `NgramScores`. Cached.
        score_next_word: Maps (second-last word, last word, word) to the word's conditional
            general and domain log-probabilities, as a plain tuple for speed. Cached.
    """

    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self._unigram_total = sum(count for ngram, count in counts.items() if " " not in ngram)
        self._score_spelling = load_general_model().score_word
        self.score_unigram = cache_by_word(self._score_unigram)
        self.score_next_word = cache_by_word(self._score_next_word)
        common_words = {
            word
            for word in get_dictionary_words()
            if self._score_spelling(word) > _MIN_VOCABULARY_LOG_PROB
        }
        training_words = {ngram for ngram in counts if ngram.isalpha()}
        self.vocabulary = frozenset(
            word
            for word in common_words | get_sentiment_words() | training_words
            if (len(word) > 1 or word in "ai")
            and find_spellings(word)
            and normalize_word(word) == word
        )

    def score_words(
        self, left_words: Sequence[str], words: Sequence[str], right_words: Sequence[str]
    ) -> NgramScores:
        """Score `words` and the next two words, which depend on them, given `left_words`."""
        second_last, last = ("", SENTENCE_START, *left_words[-2:])[-2:]
        next_words = (*right_words[:2], SENTENCE_END)[:2]
        general = domain = 0.0
        for word in (*words, *next_words):
            word_general, word_domain = self.score_next_word(second_last, last, word)
            general += word_general
            domain += word_domain
            second_last, last = last, word
        return NgramScores(general, domain)

    def _score_unigram(self, word: str) -> NgramScores:
        general = self._score_general(word)
        relative_frequency = self.counts.get(word, 0) / self._unigram_total
        return NgramScores(general, math.log((math.exp(general) + relative_frequency) / 2))

    def _score_next_word(self, second_last: str, last: str, word: str) -> tuple[float, float]:
        general = self._score_general(
            word, restore_apostrophe(last), restore_apostrophe(second_last)
        )
        get_count = self.counts.get
        probability = math.exp(self.score_unigram(word).domain)
        for history, pseudo_count in (
            (last, _BIGRAM_PSEUDO_COUNT),
            (f"{second_last} {last}", _TRIGRAM_PSEUDO_COUNT),
        ):
            smoothed_count = get_count(f"{history} {word}", 0) + pseudo_count * probability
            probability = smoothed_count / (get_count(history, 0) + pseudo_count)
        return general, math.log((math.exp(general) + probability) / 2)

    def _score_general(self, word: str, last: str = "", second_last: str = "") -> float:
        """Compute the general log-probability of the most probable spelling of `word`."""
        spellings = find_spellings(word)
        if len(spellings) > 1:
            log_prob = max(self._score_spelling(form, last, second_last) for form in spellings)
        else:  # The fast path: by far the most common case, in the corrector's hottest loop.
            log_prob = self._score_spelling(spellings[0] if spellings else word, last, second_last)
        return max(log_prob, UNKNOWN_LOG_PROB)
