"""The output of error correction: suspected ASR errors, their candidates, and their application.

Equation numbers refer to the paper.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mswohhf.core.alignment import WordEdit
from mswohhf.core.segment import Segment, Word
from mswohhf.core.text import normalize_text

MethodName = str
DoubtMode = Literal["blended", "rewritten", "unused"]
_MIN_RETAINED_FRACTION = 0.1


@dataclass(frozen=True)
class Candidate:
    """A possible replacement for the words of a `Doubt`."""

    text: str
    """One to four words, in lower case."""
    context_score: float
    """Log-likelihood ratio of the candidate to the hypothesis words, given the sentence."""
    acoustic_score: float | None = None
    """The same ratio for the audio of the span. None if the method did not use the audio."""
    phonetic_similarity: float | None = None
    """Similarity of its pronunciation to that of the hypothesis words, from 0 to 1."""
    weight: float = 0.0
    """Its weight in the sentiment embedding (Eq. 8). The weights of one doubt sum to 1."""
    is_secondary_hypothesis: bool = False
    """Whether Parakeet, as a second recognizer, decoded the span as this candidate."""


@dataclass(frozen=True)
class Doubt:
    """A span, `words[start:stop]` of a segment, in which a sentiment word may be misrecognized."""

    start: int
    stop: int
    candidates: tuple[Candidate, ...]
    """Best first."""
    gate: float = 0.0
    """Fraction of the span's embedding that is replaced at the text encoder's input (Eq. 5)."""
    mask_ratio: float = 0.0
    """Fraction of that replacement that is [MASK] rather than the candidates (Eq. 10)."""
    confidence: float | None = None
    """Probability that the first candidate is the reference, if the method estimates one."""
    is_corrected: bool = False
    """Whether the first candidate is presented as a correction."""
    mode: DoubtMode = "blended"
    """How the doubt reaches the text encoder. "rewritten" substitutes the first candidate for the
    span. "blended" mixes embeddings, and applies only where one token would replace one token.
    "unused" has no effect."""
    is_accepted: bool | None = None
    """The user's decision on the first candidate, or None if there is none."""
    has_learned_blend: bool = False
    """Whether the network predicts the gate, the weights and the mask ratio, as in the paper."""

    def apply_decision(self, is_accepted: bool) -> Doubt:
        """Return a copy in which the user has accepted or rejected the first candidate."""
        mode: DoubtMode = "rewritten" if is_accepted else "unused"
        return replace(
            self,
            is_accepted=is_accepted,
            is_corrected=is_accepted,
            mode=mode,
            gate=float(is_accepted),
            mask_ratio=0.0,
        )

    @property
    def is_score_clamped(self) -> bool:
        """Whether blending may only move the score toward 0. The paper's blend is unconstrained."""
        return self.mode == "blended" and not (self.is_corrected or self.has_learned_blend)

    def to_edit(self) -> WordEdit:
        """Return the edit that replaces the span by the first candidate."""
        return WordEdit(self.start, self.stop, tuple(normalize_text(self.candidates[0].text)))


@dataclass(frozen=True)
class CorrectionResult:
    """The output of one correction method for one segment."""

    doubts: tuple[Doubt, ...] = ()
    word_error_scores: tuple[float, ...] = ()
    """One score for each word, from 0 to 1. Each method describes what its score measures."""


@dataclass(frozen=True)
class MethodDecision:
    """One correction method's decision on one span, including a decision to leave it unchanged."""

    action: Literal["left", "doubted", "corrected"]
    reason: str
    choice: str | None = None
    """The method's best candidate."""
    confidence: float | None = None


ScoringInput = tuple[Segment, CorrectionResult]
"""The input of the sentiment model for one segment."""


def clamp_blended_score(
    blended_score: float, displayed_score: float, doubts: Iterable[Doubt]
) -> float:
    """Clamp a score so that uncorrected doubts can only weaken it.

    Each doubt removes at most the fraction `gate` of the score, which is the probability that its
    span was misrecognized. A tenth of the score is always retained.

    Args:
        blended_score: The score with the doubts blended in.
        displayed_score: The score of the displayed words: with corrections, without blending.
        doubts: Only those with `is_score_clamped` count. With none, nothing is clamped.
    """
    gates = [doubt.gate for doubt in doubts if doubt.is_score_clamped]
    if not gates:
        return blended_score
    retained_fraction = max(math.prod(1 - gate for gate in gates), _MIN_RETAINED_FRACTION)
    lower, upper = sorted((displayed_score * retained_fraction, displayed_score))
    return min(max(blended_score, lower), upper)


def apply_corrections(segment: Segment, doubts: Sequence[Doubt]) -> tuple[Segment, list[Doubt]]:
    """Build the word sequence that the text encoder receives.

    Args:
        segment: The segment with its words as recognized or typed.
        doubts: Non-overlapping doubts, in order of position.

    Returns:
        The segment in single spoken words, with the "rewritten" doubts substituted; and the
        "blended" doubts, with spans that index the new words.
    """
    words: list[Word] = []
    blended_doubts = []
    next_index = 0
    for doubt in doubts:
        words += _expand_words(segment.words[next_index : doubt.start])
        span_words = segment.words[doubt.start : doubt.stop]
        if doubt.mode == "blended":
            blended_doubts.append(replace(doubt, start=len(words), stop=len(words) + 1))
        if doubt.mode == "rewritten":
            start, end = span_words[0].start, span_words[-1].end
            words += (Word(text, start, end) for text in doubt.to_edit().words)
        else:
            words += _expand_words(span_words)
        next_index = doubt.stop
    words += _expand_words(segment.words[next_index:])
    return replace(segment, words=tuple(words)), blended_doubts


def _expand_words(words: Sequence[Word]) -> list[Word]:
    return [spoken_word for word in words for spoken_word in word.expand_to_spoken_words()]
