"""One-sentence explanations for lesson steps, computed from the analysis that is on screen."""

from collections.abc import Sequence

from mswohhf.core.analysis import Analysis, MethodComparison, format_signed
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.teaching.noise_sweep import NoiseSweepPoint
from mswohhf.teaching.outcomes import WordOutcome, compute_word_error_rates, compute_word_outcomes

_NEUTRAL_SCORE_LIMIT = 0.5


def explain_hypothesis(analysis: Analysis) -> str:
    """Introduce the uncorrected transcript and its score."""
    origin = "The recogniser wrote" if analysis.recogniser else "It was given"
    return f"{origin} these words, and this is their score before any correction."


def explain_word_outcome(word: WordOutcome) -> str:
    """Describe how one word was recognized, and what the corrector did to it."""
    if word.hypothesis == word.reference:
        recognition = "heard right"
    elif word.hypothesis:
        recognition = f"heard as “{word.hypothesis}”"
    else:
        recognition = "dropped"
    correction = {
        "repaired": ", and repaired",
        "wrongly corrected": f", and wrongly corrected to “{word.corrected}”",
        "missed": ", and the corrector missed it",
    }.get(word.outcome, "")
    return f"“{word.reference}” was {recognition}{correction}."


def explain_word_error_rate(analysis: Analysis, reference: str) -> str:
    """State the WER of the uncorrected transcript against `reference`."""
    uncorrected_wer, _ = compute_word_error_rates(analysis, reference)
    return f"The word error rate is {uncorrected_wer:.0%}."


def explain_method_comparison(comparison: MethodComparison) -> str:
    """Name the first correction method that rewrites the span, if any does."""
    hypothesis = comparison.hypothesis
    for method_name, decision in comparison.opinions.items():
        if decision.action == "corrected":
            title = CORRECTION_METHODS[method_name].title
            return f"“{title}” is the first to rewrite “{hypothesis}”, as “{decision.choice}”."
    return f"No method rewrites “{hypothesis}”."


def explain_score_change(analysis: Analysis, reference: str | None) -> str:
    """Describe how correction changed the score and, given `reference`, the main sentiment word."""
    before, after = analysis.uncorrected_score, analysis.score
    word_outcomes = compute_word_outcomes(analysis, reference or "")
    prefix = f"{explain_word_outcome(word_outcomes[0])} " if word_outcomes else ""
    if not analysis.list_corrections():
        return f"{prefix}Nothing was rewritten."
    flips_polarity = before * after < 0 and min(abs(before), abs(after)) > _NEUTRAL_SCORE_LIMIT
    change = "turns the score around," if flips_polarity else "moves the score"
    return f"{prefix}Correction {change} from {format_signed(before)} to {format_signed(after)}."


def explain_noise_sweep(points: Sequence[NoiseSweepPoint]) -> str:
    """State the range of the WER over a noise sweep, and how often correction lowers it."""
    wer_range = (
        f"Word errors go from {points[0].uncorrected_wer:.0%} to {points[-1].uncorrected_wer:.0%}."
    )
    improved_count = sum(point.corrected_wer < point.uncorrected_wer for point in points)
    levels = f"{improved_count} of {len(points)} levels" if improved_count else "no level"
    return f"{wer_range} Correction lowers them at {levels}."
