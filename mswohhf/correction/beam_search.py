"""CTC beam search over Parakeet's tokens, with shallow fusion of the n-gram language model."""

from bisect import bisect_left
from operator import itemgetter

import numpy as np

from mswohhf.asr.ctc import BLANK_ID, get_token_texts
from mswohhf.core.segment import FloatArray
from mswohhf.core.text import cache_by_word
from mswohhf.correction.ngrams import (
    SENTENCE_END,
    SENTENCE_START,
    UNKNOWN_LOG_PROB,
    InterpolatedNgramModel,
)

_LM_WEIGHT = 0.3
_WORD_INSERTION_BONUS = 1.0
_BEAM_WIDTH = 12
_BEAM_THRESHOLD_NATS = 7.0
_MIN_TOKEN_LOG_PROB = -5.5
_TYPICAL_WORD_LOG_PROB = -5.0

# Plain tuples, since the inner loop builds one for each expansion.
# The second-last word, the last word, the unfinished word's prefix, and the last frame's token.
_State = tuple[str, str, str, int]
# The score, and the finished words.
_Hypothesis = tuple[float, tuple[str, ...]]


class CtcBeamSearch:
    """A decoder that favors dictionary words in a likely order, but can spell any word."""

    def __init__(self, ngrams: InterpolatedNgramModel) -> None:
        self._ngrams = ngrams
        self._sorted_vocabulary = sorted(ngrams.vocabulary)
        self._get_lookahead = cache_by_word(self._compute_lookahead)

    def decode(self, log_probs: FloatArray) -> tuple[str, ...]:
        """Find the most likely sequence of normalized words.

        Args:
            log_probs: Shape (frame, token), with the apostrophe merged into the blank, as in
                `CtcScorer.log_probs`.
        """
        beam: dict[_State, _Hypothesis] = {("", SENTENCE_START, "", BLANK_ID): (0.0, ())}
        for frame in log_probs:
            token_ids = np.flatnonzero(frame >= min(_MIN_TOKEN_LOG_PROB, frame.max()))
            frame_tokens = [*zip(token_ids.tolist(), frame[token_ids].tolist(), strict=True)]
            beam = self._advance_beam(beam, frame_tokens)
        finished = []
        for (second_last, last, prefix, _), (score, words) in beam.items():
            if prefix:
                score += self._score_word_end(second_last, last, prefix)
                words = (*words, prefix)
                second_last, last = last, prefix
            _, end_log_prob = self._ngrams.score_next_word(second_last, last, SENTENCE_END)
            finished.append((score + _LM_WEIGHT * end_log_prob, words))
        _, best_words = max(finished)
        return best_words

    def _advance_beam(
        self, beam: dict[_State, _Hypothesis], frame_tokens: list[tuple[int, float]]
    ) -> dict[_State, _Hypothesis]:
        """Extend each hypothesis by each (token ID, log-probability) of one frame, and prune."""
        expansions: list[tuple[float, _State, tuple[str, ...]]] = []
        for (second_last, last, prefix, previous_token), (score, words) in beam.items():
            for token, log_prob in frame_tokens:
                text = "" if token == previous_token else get_token_texts()[token]
                if prefix and text.startswith(" "):
                    new_score = score + log_prob + self._score_word_end(second_last, last, prefix)
                    new_score += self._get_lookahead(text[1:])
                    expansions.append(
                        (new_score, (last, prefix, text[1:], token), (*words, prefix))
                    )
                else:
                    new_prefix = prefix + text.lstrip()
                    lookahead_change = self._get_lookahead(new_prefix) - self._get_lookahead(prefix)
                    new_score = score + log_prob + lookahead_change
                    expansions.append((new_score, (second_last, last, new_prefix, token), words))
        expansions.sort(key=itemgetter(0), reverse=True)
        min_score = expansions[0][0] - _BEAM_THRESHOLD_NATS
        pruned_beam: dict[_State, _Hypothesis] = {}
        for score, state, words in expansions:
            if len(pruned_beam) == _BEAM_WIDTH or score < min_score:
                break
            pruned_beam.setdefault(state, (score, words))
        return pruned_beam

    def _compute_lookahead(self, prefix: str) -> float:
        """Estimate the language model score of an unfinished word.

        The estimate makes its hypothesis comparable with those whose words are finished. A prefix
        of no vocabulary word gets the full penalty of an unknown word.
        """
        if not prefix:
            return 0.0
        vocabulary = self._sorted_vocabulary
        next_entry = vocabulary[min(bisect_left(vocabulary, prefix), len(vocabulary) - 1)]
        log_prob = _TYPICAL_WORD_LOG_PROB if next_entry.startswith(prefix) else UNKNOWN_LOG_PROB
        return _LM_WEIGHT * log_prob

    def _score_word_end(self, second_last: str, last: str, word: str) -> float:
        """Compute the score change that replaces the lookahead of `word` by its n-gram score."""
        _, log_prob = self._ngrams.score_next_word(second_last, last, word)
        return _LM_WEIGHT * log_prob + _WORD_INSERTION_BONUS - self._get_lookahead(word)
