"""User-facing explanations of the decision on one span. The JSON output includes their text."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from mswohhf.core.doubt import Doubt, MethodDecision
from mswohhf.correction.decision import (
    compute_confidence,
    format_candidate,
    is_second_recognizer_output,
)

if TYPE_CHECKING:
    from mswohhf.correction.segment_context import RankedCandidates

_MIN_REPORTED_CONFIDENCE = 0.01
_MIN_REPORTED_LOG_RATIO = math.log(2)
_MAX_REPORTED_LOG_RATIO = math.log(1000)


def explain_span(
    rankings: Sequence[RankedCandidates], doubts: Sequence[Doubt], start: int, stop: int
) -> MethodDecision:
    """Explain the decision on `words[start:stop]`.

    The explanation is of the method's doubt that overlaps those words, or if there is none, of the
    most probable candidate of any overlapping span.
    """
    doubt = next((doubt for doubt in doubts if doubt.start < stop and start < doubt.stop), None)
    rankings_by_span = {
        (ranking.candidate_set.start, ranking.candidate_set.stop): ranking for ranking in rankings
    }
    if doubt:
        spans = [span for span in rankings_by_span if span == (doubt.start, doubt.stop)]
    else:
        spans = [span for span in rankings_by_span if span[0] < stop and start < span[1]]
    matches = (rankings_by_span[span] for span in spans)
    ranking = max(matches, key=lambda match: match.best_probability, default=None)
    if ranking is None or (confidence := compute_confidence(ranking)) < _MIN_REPORTED_CONFIDENCE:
        return MethodDecision(
            "left", "Nothing that sounds like it has even a 1% chance of being right."
        )

    sentences = _describe_best_candidate(ranking)
    candidate_set = ranking.candidate_set
    if (candidate_set.start, candidate_set.stop) != (start, stop):
        words = ranking.context.segment.words[candidate_set.start : candidate_set.stop]
        sentences.insert(0, f"It would stand for “{' '.join(word.text for word in words)}”.")
    action: Literal["left", "doubted", "corrected"]
    if doubt is None:
        action = "left"
        sentences.append(
            "That is not enough for a doubt."
            if ranking.changes_sentiment
            else "No sentiment would change, so the word stays."
        )
    elif doubt.is_corrected:
        action = "corrected"
    else:
        action = "doubted"
        sentences.append("That is too unsure for a correction.")
    best_text = format_candidate(ranking, ranking.best_index)
    return MethodDecision(action, " ".join(sentences), best_text, confidence)


def _describe_best_candidate(ranking: RankedCandidates) -> list[str]:
    features = ranking.candidate_set.get_candidate_features(ranking.best_index)
    sentences = [f"It suits the neighbouring words {_format_log_ratio(features.domain_log_ratio)}."]
    if ranking.candidate_set.span_features.has_audio:
        sentences.append(f"It fits the sound {_format_log_ratio(features.acoustic_log_ratio)}.")
        if is_second_recognizer_output(ranking, features):
            sentences.append("It is what a second recogniser, Parakeet, heard.")
        return sentences
    if ranking.masked_lm_features is not None:
        span_log_prob, span_token_count, _ = ranking.masked_lm_features[0]
        log_prob, token_count, _ = ranking.masked_lm_features[1 + ranking.best_index]
        if span_token_count == token_count == 1:  # Otherwise only the first tokens were scored.
            comparison = _format_log_ratio(log_prob - span_log_prob)
            sentences.append(f"It suits the whole sentence {comparison}.")
    sentences.append(f"The two are pronounced {features.phonetic_similarity:.0%} alike.")
    if confusion_count := round(math.expm1(features.log_confusion_count)):
        frequency = "once" if confusion_count == 1 else f"{confusion_count} times"
        sentences.append(f"Recognisers made this mistake {frequency} in training.")
    return sentences


def _format_log_ratio(log_ratio: float) -> str:
    """Format a log-likelihood ratio to one significant digit, as in "30 times better"."""
    if abs(log_ratio) < _MIN_REPORTED_LOG_RATIO:
        return "about as well"
    direction = "better" if log_ratio > 0 else "worse"
    if abs(log_ratio) > _MAX_REPORTED_LOG_RATIO:
        return f"over 1,000 times {direction}"
    rounded_ratio = float(f"{math.exp(abs(log_ratio)):.1g}")
    return f"{rounded_ratio:,.0f} times {direction}"
