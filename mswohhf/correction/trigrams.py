"""CMU Sphinx's back-off trigram model of general English. `assets/make_english.py` converts it."""

import math
from bisect import bisect_left
from functools import cache

import numpy as np

from mswohhf.core.paths import BUNDLE_DIRECTORY

ENGLISH_ASSETS_DIRECTORY = BUNDLE_DIRECTORY / "assets" / "english"
STEPS_PER_NAT = 100
"""Log-probabilities and back-off weights are stored as integers, in these quantization steps."""


class BackoffTrigramModel:
    """A trigram model stored as a reverse trie.

    The children of a word are the sorted IDs of the words seen before it, and likewise for a
    bigram. Child offsets and IDs are delta-encoded in the file, which makes them compress well.
    """

    def __init__(self) -> None:
        with np.load(ENGLISH_ASSETS_DIRECTORY / "trigrams.npz") as arrays:
            # "fits" are log-probabilities. "pair" and "triple" are bigrams and trigrams.
            words = arrays["words"].tobytes().decode().split("\0")
            # A memoryview yields Python integers, which are several times as fast as NumPy's.
            self._log_probs = [arrays[f"{level}_fits"].data for level in ("word", "pair", "triple")]
            self._backoffs = [arrays[f"{level}_backoffs"].data for level in ("word", "pair")]
            self._child_offsets, self._child_ids = [], []
            for level in ("pair", "triple"):
                offsets = np.r_[0, arrays[f"{level}_counts"]].cumsum(dtype=np.int32)
                self._child_offsets.append(offsets.data)
                self._child_ids.append(arrays[f"{level}_steps"].cumsum(dtype=np.int32).data)
        self._word_ids = {word: index for index, word in enumerate(words)}

    def score_word(self, word: str, last: str = "", second_last: str = "") -> float:
        """Compute log P(`word` | `second_last`, `last`), which is -inf for an unknown `word`.

        The history is truncated at an unknown or empty word.
        """
        if (word_id := self._word_ids.get(word)) is None:
            return -math.inf
        steps = self._log_probs[0][word_id]
        if (last_id := self._word_ids.get(last)) is None:
            return steps / STEPS_PER_NAT
        bigram = self._find_child(0, word_id, last_id)
        steps = steps + self._backoffs[0][last_id] if bigram is None else self._log_probs[1][bigram]
        if (second_last_id := self._word_ids.get(second_last)) is not None:
            trigram = None if bigram is None else self._find_child(1, bigram, second_last_id)
            if trigram is not None:
                steps = self._log_probs[2][trigram]
            elif (history := self._find_child(0, last_id, second_last_id)) is not None:
                steps += self._backoffs[1][history]
        return steps / STEPS_PER_NAT

    def _find_child(self, level: int, parent: int, word_id: int) -> int | None:
        """Find the index of the n-gram that prepends `word_id` to `parent`, a node of `level`."""
        offsets, child_ids = self._child_offsets[level], self._child_ids[level]
        stop = offsets[parent + 1]
        index = bisect_left(child_ids, word_id, offsets[parent], stop)
        return index if index < stop and child_ids[index] == word_id else None


@cache
def load_general_model() -> BackoffTrigramModel:
    """Load the model, once for the process."""
    return BackoffTrigramModel()
