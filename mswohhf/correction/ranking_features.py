"""The input features of the candidate ranker.

The ORDER of the fields of `SpanFeatures` and `CandidateFeatures` is the input order of the weights
in `rankers.safetensors`. Reordering, adding or removing a field requires retraining. The names are
not stored.

A feature that is unavailable, such as an acoustic one for typed text, is 0. A flag is 0 or 1. A
log-ratio is the candidate's log-likelihood minus the span's, clipped to +-25 nats. "General" and
"domain" are the two scores of `InterpolatedNgramModel`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mswohhf.core.segment import FloatArray

MAX_CANDIDATES = 8


class SpanFeatures(NamedTuple):
    """Features of one span of the hypothesis, and of its utterance."""

    extra_word_count: float
    """The number of words, minus 1."""
    is_utterance_start: float
    is_utterance_end: float
    phone_count: float
    is_in_dictionary: float
    has_sentiment: float
    """Whether it contains a sentiment word or a negation."""
    has_negation: float

    # Language model.
    general_unigram_log_prob: float
    """Of the rarest word in general English."""
    domain_unigram_log_prob: float
    """Of that same word."""
    commonest_unigram_log_prob: float
    """The domain score of the most frequent word in general English."""
    general_log_prob: float
    domain_log_prob: float
    right_context_unigram_log_prob: float
    """Of the next two words, which the previous two features also cover."""
    utterance_general_log_prob: float
    utterance_domain_log_prob: float
    utterance_coherence: float
    """This and the next are defined in `SegmentContext`."""
    utterance_incoherent_fraction: float
    utterance_log_word_count: float

    # Error statistics of the training transcripts.
    max_error_log_odds: float
    """The log-odds that a recognizer is wrong where it outputs this word."""
    min_error_log_odds: float
    log_correct_count: float
    neighbor_error_log_odds: float
    utterance_error_log_odds: float
    utterance_positive_error_log_odds: float

    # The source of the hypothesis, and the recognizer's confidence in it.
    is_asr_output: float
    has_confidence: float
    is_lexicon_free: float
    is_from_parakeet: float
    """If so, the acoustic features are not independent of the hypothesis."""
    max_uncertainty: float
    """See `SegmentContext.uncertainties`."""
    min_uncertainty: float
    neighbor_uncertainty: float
    utterance_uncertainty: float
    has_rescored_alternative: float
    """Whether Whisper scored Parakeet's words for an overlapping span."""
    max_alternative_log_ratio: float

    # Parakeet's CTC output.
    has_audio: float
    acoustic_log_likelihood: float
    beam_edit_fraction: float
    """The fraction of the span's words that the beam search decodes differently."""
    is_beam_edit_span: float
    overlaps_greedy_edit: float
    utterance_beam_edit_fraction: float
    log_other_beam_edit_count: float


class CandidateFeatures(NamedTuple):
    """Features of one candidate, most of them relative to the span that it would replace."""

    domain_log_ratio: float
    general_log_ratio: float
    acoustic_log_ratio: float
    floored_acoustic_log_ratio: float
    character_log_ratio: float
    """Under wav2vec2's character log-probabilities."""
    is_rescored_alternative: float
    """Whether Whisper scored exactly this phrase against its own words."""
    alternative_log_ratio: float

    # Similarity of pronunciation and spelling.
    phonetic_distance: float
    phonetic_similarity: float
    character_distance: float
    character_similarity: float
    consonant_distance: float
    phone_count_difference: float
    word_count_difference: float
    phonetic_prefix_fraction: float
    phonetic_suffix_fraction: float
    has_same_stem: float

    # Error statistics of the training transcripts.
    log_confusion_count: float
    """log(1 + the number of times that the candidate was recognized as the span)."""
    log_confusion_rate: float
    miss_log_odds: float
    phone_edit_log_prob: float

    # The candidate's words.
    general_unigram_log_prob: float
    domain_unigram_log_prob: float
    has_sentiment: float
    """Whether it contains a sentiment word or a negation."""
    adds_sentiment_word: float
    has_negation: float
    removes_negation: float
    is_insertion: float
    occurs_in_context: float
    repeats_neighbor: float

    # The decoders that proposed it.
    recognizer_alternative_score: float
    """log(1 + 1000 p), where p is the recognizer's probability for the first word."""
    is_beam_output: float
    is_greedy_output: float
    beam_word_fraction: float


_SPAN_SENTIMENT_COLUMN = SpanFeatures._fields.index("has_sentiment")
_CANDIDATE_SENTIMENT_COLUMN = CandidateFeatures._fields.index("has_sentiment")


@dataclass(frozen=True)
class CandidateSet:
    """The candidates for `words[start:stop]` of a hypothesis, with the ranker's features."""

    start: int
    stop: int
    span_features: SpanFeatures
    candidates: tuple[str, ...]
    """Normalized phrases, at most `MAX_CANDIDATES`."""
    candidate_features: FloatArray
    """Shape (candidate, feature), in the order of `CandidateFeatures`."""

    def get_candidate_features(self, index: int) -> CandidateFeatures:
        """Return one row of `candidate_features`, with named fields."""
        return CandidateFeatures(*self.candidate_features[index].tolist())


def compute_sentiment_change_probability(
    probabilities: FloatArray, span_features: FloatArray, candidate_features: FloatArray
) -> FloatArray:
    """Compute the highest probability of a candidate that adds or removes sentiment.

    A candidate qualifies if it or its span contains a sentiment word or a negation.

    Args:
        probabilities: Shape (*batch, candidate).
        span_features: Shape (*batch, feature).
        candidate_features: Shape (*batch, candidate, feature).

    Returns:
        Shape (*batch,). 0 where no candidate qualifies.
    """
    in_candidate = candidate_features[..., _CANDIDATE_SENTIMENT_COLUMN]
    in_span = span_features[..., _SPAN_SENTIMENT_COLUMN, None]
    return (probabilities * (in_candidate + in_span > 0)).max(-1)


def collate_features(
    candidate_sets: Sequence[CandidateSet],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stack candidate sets into the padded inputs of `CandidateRanker`.

    Returns:
        Span features (span, feature), candidate features (span, `MAX_CANDIDATES`, feature), and a
        mask (span, `MAX_CANDIDATES`) that is false for padding.
    """
    span_count = len(candidate_sets)
    span_rows = [candidate_set.span_features for candidate_set in candidate_sets]
    # The explicit shape is for an empty sequence.
    span_features = np.array(span_rows, np.float32).reshape(span_count, len(SpanFeatures._fields))
    mask = np.zeros((span_count, MAX_CANDIDATES), bool)
    candidate_features = np.zeros((*mask.shape, len(CandidateFeatures._fields)), np.float32)
    for row, candidate_set in enumerate(candidate_sets):
        candidate_features[row, : len(candidate_set.candidates)] = candidate_set.candidate_features
        mask[row, : len(candidate_set.candidates)] = True
    return span_features, candidate_features, mask
