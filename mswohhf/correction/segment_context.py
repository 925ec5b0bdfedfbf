"""The segment-level state that all spans share, and the ranking result of one span."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mswohhf.asr.ctc import decode_ctc_greedy
from mswohhf.core.alignment import WordEdit, apply_edits, find_word_edits
from mswohhf.core.segment import FloatArray, Segment
from mswohhf.core.text import flatten_words, normalize_word
from mswohhf.correction.acoustic_scoring import CtcScorer
from mswohhf.correction.count_models import CorrectionModels
from mswohhf.correction.ngrams import SENTENCE_START
from mswohhf.correction.ranking_features import CandidateSet, compute_sentiment_change_probability

_MAX_CONFIDENT_UNCERTAINTY = 1.8  # A recognizer confidence of 95%.
_MIN_CONFIDENT_LOG_LIKELIHOOD = -1.0


class SegmentContext:
    """The decodings and statistics of one segment, computed once for all of its spans.

    Attributes:
        words: The normalized hypothesis, with one entry for each of `segment.words`.
        ctc_scorer: None if the segment has no audio.
        beam_edits: The edits from `words` to Parakeet's beam search output.
        greedy_edits: The edits from `words` to Parakeet's greedy output.
        uncertainties: For each word, log(1 + 100 * (1 - confidence)), or 0 if it has no confidence.
        error_log_odds: For each word, the log-odds of an error, from the confusion counts.
        mean_general_log_prob: The mean trigram log-probability of a word, in general English.
        mean_domain_log_prob: The same under the domain model.
        coherence: The mean of trigram minus unigram log-probability. A rare word is no sign of an
            ASR error, but a word that its context makes less probable is.
        incoherent_fraction: The fraction of words for which that difference is negative.
    """

    def __init__(self, segment: Segment, models: CorrectionModels) -> None:
        self.segment = segment
        self.models = models
        self.words = segment.normalized_words
        self.ctc_scorer: CtcScorer | None = None
        self.beam_edits: list[WordEdit] = []
        self.greedy_edits: list[WordEdit] = []
        if segment.acoustics:
            self.ctc_scorer = CtcScorer(segment)
            beam_words = models.beam_search.decode(self.ctc_scorer.log_probs)
            greedy_words = [
                normalize_word(word.text)
                for word in decode_ctc_greedy(segment.acoustics.ctc_log_probs)
            ]
            self.beam_edits = find_word_edits(self.words, beam_words)
            self.greedy_edits = find_word_edits(self.words, greedy_words)
        self.uncertainties = [
            0.0 if word.certainty is None else math.log1p(100 * (1 - min(word.certainty, 1.0)))
            for word in segment.words
        ]
        self.error_log_odds = [*map(models.confusions.compute_error_log_odds, self.words)]

        flat_words = flatten_words(self.words)
        padded_words = ["", SENTENCE_START, *flat_words]
        trigrams = zip(padded_words, padded_words[1:], flat_words, strict=False)
        # The columns are the fields of `NgramScores`.
        trigram_scores = np.array([models.ngrams.score_next_word(*trigram) for trigram in trigrams])
        self.mean_general_log_prob, self.mean_domain_log_prob = trigram_scores.mean(0).tolist()
        _, domain_log_probs = trigram_scores.T
        unigram_log_probs = np.array(
            [models.ngrams.score_unigram(word).domain for word in flat_words]
        )
        self.coherence = float((domain_log_probs - unigram_log_probs).mean())
        self.incoherent_fraction = float((domain_log_probs < unigram_log_probs).mean())

    def is_high_confidence(self, start: int, stop: int) -> bool:
        """Check whether the recognizer and Parakeet are both confident of `words[start:stop]`.

        The rankers never correct such a span, so it can be skipped.
        """
        return (
            self.ctc_scorer is not None
            and max(self.uncertainties[start:stop]) < _MAX_CONFIDENT_UNCERTAINTY
            and not any(edit.start < stop and start < edit.stop for edit in self.beam_edits)
            and self.ctc_scorer.score_phrases(start, stop, [" ".join(self.words[start:stop])])[0, 0]
            > _MIN_CONFIDENT_LOG_LIKELIHOOD
        )

    def get_surrounding_words(self, start: int, stop: int) -> tuple[list[str], list[str]]:
        """Return the single words to the left and to the right of `words[start:stop]`.

        For a lexicon-free hypothesis, they are those of the beam search output.
        """
        edits = self.beam_edits if self.segment.is_lexicon_free else []
        left_words = apply_edits(self.words[:start], [edit for edit in edits if edit.stop <= start])
        right_words = apply_edits(self.words, [edit for edit in edits if edit.start >= stop])[stop:]
        return flatten_words(left_words), flatten_words(right_words)


@dataclass(frozen=True)
class RankedCandidates:
    """The candidates of one span, and their probabilities once a ranker has assigned them."""

    context: SegmentContext
    candidate_set: CandidateSet
    keep_probability: float = 1.0
    """The probability that the span has a correct word, which a wrong candidate would break."""
    candidate_probabilities: FloatArray = field(default_factory=lambda: np.zeros(0, np.float32))
    """Shape (candidate,)."""
    masked_lm_features: FloatArray | None = None
    """The span's rows of `compute_masked_lm_features`, if it was rescored."""

    @property
    def span_words(self) -> list[str]:
        """The normalized words that a candidate would replace."""
        return self.context.words[self.candidate_set.start : self.candidate_set.stop]

    @property
    def best_index(self) -> int:
        return int(self.candidate_probabilities.argmax())

    @cached_property
    def best_probability(self) -> float:
        return float(self.candidate_probabilities.max())

    @cached_property
    def sentiment_change_probability(self) -> float:
        """The highest probability of a candidate that adds or removes sentiment."""
        span_features = np.array(self.candidate_set.span_features)
        candidate_features = self.candidate_set.candidate_features
        return float(
            compute_sentiment_change_probability(
                self.candidate_probabilities, span_features, candidate_features
            )
        )

    @property
    def changes_sentiment(self) -> bool:
        """Whether the best candidate adds or removes a sentiment word or a negation."""
        return self.sentiment_change_probability >= self.best_probability
