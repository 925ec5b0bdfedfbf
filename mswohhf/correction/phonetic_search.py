"""Nearest-neighbor search for words and bigrams, by pronunciation and by spelling."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from heapq import nlargest

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from mswohhf.core.lexicon import has_sentiment_word
from mswohhf.core.text import WORD_CACHES
from mswohhf.correction.ngrams import InterpolatedNgramModel
from mswohhf.correction.pronunciation import encode_phrase

_MIN_NEUTRAL_WORD_COUNT = 2
_MIN_BIGRAM_COUNT = 3
_MIN_PREFIX_LETTERS = 3
_COMPLETION_COUNT = 3
_MAX_CACHE_SIZE = 50_000
_PHONETIC_NEIGHBOR_COUNT = 8
_SPELLING_NEIGHBOR_COUNT = 3
# An entry's cost is its edit distance times one of these, minus its log-probability, so a frequent
# word may be more distant than a rare one.
_NATS_PER_PHONETIC_EDIT = 2.0
_NATS_PER_CHARACTER_EDIT = 4.0


class PhoneticSearch:
    """Finds vocabulary entries that are pronounced or spelled like a phrase.

    A neutral word is never the goal of a correction, but may explain a span better than a sentiment
    word does. So only the frequent neutral words are indexed, and no neutral bigram.
    """

    def __init__(self, ngrams: InterpolatedNgramModel) -> None:
        counts = ngrams.counts
        self._log_probs = log_probs = {
            word: ngrams.score_unigram(word).domain
            for word in ngrams.vocabulary
            if counts.get(word, 0) >= _MIN_NEUTRAL_WORD_COUNT or has_sentiment_word([word])
        }
        self._sorted_words = sorted(log_probs)
        bigrams = {
            ngram: log_probs[words[0]] + math.log(count / counts[words[0]])
            for ngram, count in counts.items()
            if count >= _MIN_BIGRAM_COUNT and len(words := ngram.split()) == 2
            if has_sentiment_word(words) and log_probs.keys() >= {*words}
        }
        neutral = {
            word: value for word, value in log_probs.items() if not has_sentiment_word([word])
        }
        sentiment = {word: value for word, value in log_probs.items() if word not in neutral}
        self._neutral_index = _EditDistanceIndex(neutral)
        self._sentiment_index = _EditDistanceIndex(sentiment | bigrams)
        self._cache: dict[str, list[str]] = {}
        WORD_CACHES.add(self)

    def cache_clear(self) -> None:
        """Discard the cached results. The name is that of `functools.lru_cache`'s method."""
        self._cache = {}

    def find_neighbors(self, phrases: Sequence[str]) -> list[list[str]]:
        """Find the neighbors of each normalized phrase, in alphabetical order."""
        cache = self._cache if len(self._cache) < _MAX_CACHE_SIZE else {}
        if uncached := [phrase for phrase in dict.fromkeys(phrases) if phrase not in cache]:
            cache.update(zip(uncached, self._search_indexes(uncached), strict=True))
        self._cache = cache
        return [cache[phrase] for phrase in phrases]

    def _search_indexes(self, phrases: Sequence[str]) -> list[list[str]]:
        neighbors = {phrase: {*self._complete_prefix(phrase)} for phrase in phrases}
        # Multiword queries are numerous and seldom hit the cache. One that has no sentiment to
        # lose is compared only with the entries that would add some.
        neutral_queries = [
            phrase for phrase in phrases if " " not in phrase or has_sentiment_word(phrase.split())
        ]
        for queries, index in (
            (neutral_queries, self._neutral_index),
            (phrases, self._sentiment_index),
        ):
            for phrase, entries in zip(queries, index.find_nearest(queries), strict=True):
                neighbors[phrase].update(entries)
        return [sorted(neighbors[phrase]) for phrase in phrases]

    def _complete_prefix(self, prefix: str) -> list[str]:
        """Find the most frequent extensions of `prefix`, as a recognizer may truncate a word."""
        if len(prefix) < _MIN_PREFIX_LETTERS:
            return []
        start = bisect_left(self._sorted_words, prefix + "a")
        stop = bisect_left(self._sorted_words, prefix + "{")  # The character after "z".
        extensions = self._sorted_words[start:stop]
        return nlargest(_COMPLETION_COUNT, extensions, key=self._log_probs.__getitem__)


class _EditDistanceIndex:
    """Exhaustive search over phrases, each of which has a log-probability."""

    def __init__(self, log_probs: dict[str, float]) -> None:
        self._entries = sorted(log_probs)
        self._surprisals = -np.array([log_probs[entry] for entry in self._entries], np.float32)
        self._phones, self._letters = _encode_search_keys(self._entries)

    def find_nearest(self, phrases: Sequence[str]) -> list[list[str]]:
        """Find each phrase's nearest entries by pronunciation, then those by spelling."""
        phones, letters = _encode_search_keys(phrases)
        by_phones = self._find_lowest_costs(
            phones, self._phones, _NATS_PER_PHONETIC_EDIT, _PHONETIC_NEIGHBOR_COUNT
        )
        by_letters = self._find_lowest_costs(
            letters, self._letters, _NATS_PER_CHARACTER_EDIT, _SPELLING_NEIGHBOR_COUNT
        )
        rows = np.hstack([by_phones, by_letters]).tolist()
        return [[self._entries[index] for index in row] for row in rows]

    def _find_lowest_costs(
        self, queries: list[str], keys: list[str], nats_per_edit: float, count: int
    ) -> np.ndarray:
        """Return entry indices of shape (query, `count`), in no particular order."""
        costs = cdist(queries, keys, scorer=Levenshtein.distance, dtype=np.float32)
        costs *= nats_per_edit
        costs += self._surprisals
        return np.argpartition(costs, count, axis=1)[:, :count]


def _encode_search_keys(phrases: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the encoded pronunciations, and the spellings without spaces."""
    return [*map(encode_phrase, phrases)], [phrase.replace(" ", "") for phrase in phrases]
