"""Classification of each reference sentiment word by what ASR and correction did to it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from mswohhf.core.alignment import WordAlignment, apply_edits, find_word_edits
from mswohhf.core.analysis import Analysis
from mswohhf.core.lexicon import get_sentiment_words, load_valences
from mswohhf.core.text import normalize_text

Outcome = Literal["repaired", "wrongly corrected", "missed", "heard right", "nothing heard"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
"""In order of precedence: a trial has the first outcome that any of its words has."""
_MIN_STRONG_VALENCE = 1.0
_INFLECTION_SUFFIXES = ("s", "d", "es", "ed", "ly", "ing")
# These are in the sentiment lexicon, but in speech they are mostly fillers.
_FILLER_WORDS = frozenset("like well okay kind pretty yeah yes no sure please".split())


class WordOutcome(NamedTuple):
    """A reference sentiment word, and the text aligned with it before and after correction.

    `hypothesis` and `corrected` are empty if the word was deleted.
    """

    reference: str
    hypothesis: str
    corrected: str
    outcome: Outcome

    @property
    def is_suffix_error(self) -> bool:
        """Whether only the suffix was misrecognized, as in "enjoy" for "enjoyed"."""
        shorter, longer = sorted((self.reference, self.hypothesis), key=len)
        return (
            self.hypothesis in get_sentiment_words()
            and longer.startswith(shorter)
            and longer.removeprefix(shorter) in _INFLECTION_SUFFIXES
        )


def is_strong_sentiment_word(word: str) -> bool:
    """Return whether a normalized word has a strong valence and is not a filler."""
    return word not in _FILLER_WORDS and abs(load_valences().get(word, 0)) >= _MIN_STRONG_VALENCE


def find_sentiment_word_indices(words: Sequence[str]) -> list[int]:
    """Find the strong sentiment words among normalized `words`, or else all sentiment words.

    Returns:
        Indices into `words`, by decreasing absolute valence.
    """
    indices = [index for index, word in enumerate(words) if word in get_sentiment_words()]
    strong_indices = [index for index in indices if is_strong_sentiment_word(words[index])]
    return sorted(strong_indices or indices, key=lambda index: -abs(load_valences()[words[index]]))


def compute_word_outcomes(analysis: Analysis, reference: str) -> list[WordOutcome]:
    """Classify the sentiment words of the `reference` transcript.

    Returns:
        One entry per word, in the order of `OUTCOMES`. Within an outcome, suffix errors are last.
    """
    uncorrected, corrected = _align_with_reference(analysis, reference)
    results: list[WordOutcome] = []
    for index in find_sentiment_word_indices(uncorrected.reference):
        hypothesis_text = _get_aligned_text(uncorrected, index)
        corrected_text = _get_aligned_text(corrected, index)
        outcome: Outcome
        if index in corrected.matched_indices:
            outcome = "heard right" if index in uncorrected.matched_indices else "repaired"
        else:
            outcome = "missed" if hypothesis_text == corrected_text else "wrongly corrected"
        results.append(
            WordOutcome(uncorrected.reference[index], hypothesis_text, corrected_text, outcome)
        )
    return sorted(
        results, key=lambda result: (OUTCOMES.index(result.outcome), result.is_suffix_error)
    )


def compute_word_error_rates(analysis: Analysis, reference: str) -> tuple[float, float]:
    """Compute the WER against `reference`, as a fraction, before and after correction."""
    uncorrected, corrected = _align_with_reference(analysis, reference)
    word_count = max(len(uncorrected.reference), 1)
    return uncorrected.error_count / word_count, corrected.error_count / word_count


def _align_with_reference(
    analysis: Analysis, reference: str
) -> tuple[WordAlignment, WordAlignment]:
    """Align the uncorrected and the corrected hypothesis with `reference`."""
    hypothesis_words, _ = analysis.flatten_words_and_doubts()
    corrected_words = apply_edits(hypothesis_words, analysis.list_corrections())
    reference_words = normalize_text(reference)
    uncorrected = WordAlignment(hypothesis_words, reference_words)
    return uncorrected, WordAlignment(corrected_words, reference_words)


def _get_aligned_text(alignment: WordAlignment, reference_index: int) -> str:
    """Return the shortest hypothesis span that corresponds to one reference word."""
    offset = reference_index
    for hypothesis_words, reference_words in alignment.blocks:
        if offset < len(reference_words):
            if hypothesis_words == reference_words:
                return reference_words[offset]
            for edit in find_word_edits(reference_words, hypothesis_words):
                if edit.start <= offset < edit.stop:
                    return " ".join(edit.words)
            return ""
        offset -= len(reference_words)
    return ""
