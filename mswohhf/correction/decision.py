"""The decision rule that turns ranked candidates into doubts and corrections."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mswohhf.core.alignment import WordAlignment
from mswohhf.core.doubt import Candidate, Doubt
from mswohhf.core.segment import Segment
from mswohhf.correction.ngrams import restore_apostrophe
from mswohhf.correction.pronunciation import find_spellings
from mswohhf.correction.ranking_features import CandidateFeatures

if TYPE_CHECKING:
    from mswohhf.correction.segment_context import RankedCandidates
    from mswohhf.text_models.language_model import LanguageModel

# Thresholds on the best candidate's probability.
_DOUBT_THRESHOLD = 0.15
_DOUBT_THRESHOLD_TYPED_OR_NO_AUDIO = 0.25
_CORRECTION_THRESHOLD = 0.3
# A correction also needs this ratio of that probability to the probability of keeping the span.
_MIN_RATIO_TYPED_WITH_AUDIO = 1.0
_MIN_RATIO_LEXICON_FREE = 1.5
_MIN_RATIO_TYPED = 2.0
_MIN_RATIO_RECOGNIZED = 3.0
_MIN_RATIO_STRICT = 4.0
# With audio, the rankers are overconfident on real speech. This Platt scaling slope was fitted to
# their doubts on held-out speakers.
_PLATT_SLOPE = 0.7
_MIN_ZIPF_FREQUENCY = 2.5  # About one word in three million.
_MAX_SUFFIX_LETTERS = 2
_MAX_DISPLAYED_CANDIDATES = 5


def select_doubts(
    rankings: Sequence[RankedCandidates], language_model: LanguageModel
) -> tuple[Doubt, ...]:
    """Select the doubts of one segment, in word order.

    A span is doubted if its best candidate reaches the threshold and changes sentiment. Of
    overlapping spans, the one with the most probable candidate is kept.
    """
    doubts: list[Doubt] = []
    for ranking in sorted(rankings, key=lambda ranking: -ranking.best_probability):
        start, stop = ranking.candidate_set.start, ranking.candidate_set.stop
        features = ranking.candidate_set.span_features
        if any(start < doubt.stop and doubt.start < stop for doubt in doubts):
            continue
        is_asr_with_audio = features.is_asr_output and features.has_audio
        threshold = _DOUBT_THRESHOLD if is_asr_with_audio else _DOUBT_THRESHOLD_TYPED_OR_NO_AUDIO
        if (
            ranking.best_probability >= threshold
            and ranking.changes_sentiment
            and not _is_false_positive(ranking)
        ):
            doubts.append(_build_doubt(ranking, language_model))
    return tuple(sorted(doubts, key=lambda doubt: doubt.start))


def _is_false_positive(ranking: RankedCandidates) -> bool:
    """Check for the cases in which the rankers are known to doubt a correct span.

    The best candidate may be a spelling variant of the span. Without audio, the span may also be a
    word in common use: slang that the pronouncing dictionary lacks, or a compound that starts with
    the candidate.
    """
    best_phrase = ranking.candidate_set.candidates[ranking.best_index]
    if not WordAlignment(ranking.span_words, best_phrase.split()).error_count:
        return True
    if ranking.candidate_set.span_features.has_audio:
        return False
    from wordfreq import zipf_frequency  # Slow to import.

    return any(
        not find_spellings(word)
        or (word.startswith(best_phrase) and len(word) > len(best_phrase) + _MAX_SUFFIX_LETTERS)
        for word in ranking.span_words
        if zipf_frequency(word, "en") >= _MIN_ZIPF_FREQUENCY
    )


def _get_min_probability_ratio(ranking: RankedCandidates) -> float:
    """Return how many times as probable as the span a correction must be."""
    span_features, segment = ranking.candidate_set.span_features, ranking.context.segment
    best_features = ranking.candidate_set.get_candidate_features(ranking.best_index)
    adds_negation = best_features.has_negation > span_features.has_negation
    if not (best_features.adds_sentiment_word or adds_negation):
        return _MIN_RATIO_STRICT  # The correction only removes sentiment.
    if segment.recognizer:
        return _MIN_RATIO_LEXICON_FREE if segment.is_lexicon_free else _MIN_RATIO_RECOGNIZED
    if not span_features.is_in_dictionary:
        return _MIN_RATIO_STRICT  # A name or a typing error.
    return _MIN_RATIO_TYPED_WITH_AUDIO if span_features.has_audio else _MIN_RATIO_TYPED


def compute_confidence(ranking: RankedCandidates) -> float:
    """Compute the calibrated probability that the best candidate is exactly the reference."""
    probability = ranking.best_probability
    slope = _PLATT_SLOPE if ranking.candidate_set.span_features.has_audio else 1.0
    # sigmoid(slope * logit(probability)), in a form that is finite at 0 and 1.
    return probability**slope / (probability**slope + max(1 - probability, 0.0) ** slope)


def _build_doubt(ranking: RankedCandidates, language_model: LanguageModel) -> Doubt:
    candidate_set, probabilities = ranking.candidate_set, ranking.candidate_probabilities
    displayed_indices = np.argsort(-probabilities, kind="stable")[:_MAX_DISPLAYED_CANDIDATES]
    displayed_probability = float(probabilities[displayed_indices].sum())
    has_audio = candidate_set.span_features.has_audio
    candidates = []
    for index in displayed_indices:
        features = candidate_set.get_candidate_features(index)
        candidates.append(
            Candidate(
                text=format_candidate(ranking, index),
                context_score=features.domain_log_ratio,
                acoustic_score=features.acoustic_log_ratio if has_audio else None,
                phonetic_similarity=features.phonetic_similarity,
                weight=float(probabilities[index]) / displayed_probability,
                is_secondary_hypothesis=is_second_recognizer_output(ranking, features),
            )
        )
    confidence = compute_confidence(ranking)
    doubt = Doubt(candidate_set.start, candidate_set.stop, tuple(candidates), confidence=confidence)

    ratio_threshold = _get_min_probability_ratio(ranking) * ranking.keep_probability
    if ranking.best_probability >= max(_CORRECTION_THRESHOLD, ratio_threshold):
        return replace(doubt, is_corrected=True, mode="rewritten", gate=1.0)
    # Embeddings can be blended only where one token replaces one token.
    if len(language_model.tokenize_words([*ranking.span_words, *doubt.to_edit().words])) == 2:
        error_probability = 1 - ranking.keep_probability
        mask_ratio = max(0.0, 1 - displayed_probability / error_probability)
        return replace(doubt, gate=error_probability, mask_ratio=mask_ratio)
    return replace(doubt, mode="unused")


def format_candidate(ranking: RankedCandidates, index: int) -> str:
    """Return the text of candidate `index`, with its apostrophes restored."""
    return " ".join(map(restore_apostrophe, ranking.candidate_set.candidates[index].split()))


def is_second_recognizer_output(ranking: RankedCandidates, features: CandidateFeatures) -> bool:
    """Check whether Parakeet decoded the candidate, in a hypothesis that is not its own."""
    is_decoded = (
        features.is_beam_output or features.is_greedy_output or features.beam_word_fraction == 1
    )
    return bool(is_decoded and not ranking.candidate_set.span_features.is_from_parakeet)


def compute_word_error_scores(
    segment: Segment, rankings: Sequence[RankedCandidates]
) -> tuple[float, ...]:
    """Compute each word's probability of being misrecognized: 0 if it was not ranked alone."""
    error_probabilities = {
        ranking.candidate_set.start: 1 - ranking.keep_probability
        for ranking in rankings
        if len(ranking.span_words) == 1
    }
    return tuple(error_probabilities.get(index, 0.0) for index in range(len(segment.words)))
