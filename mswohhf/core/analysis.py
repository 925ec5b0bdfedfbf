"""The value types that `Analyzer` returns, and `Revision`. Reading them requires no model."""

import pkgutil
from dataclasses import dataclass, field, replace
from typing import Any

from mswohhf.core.alignment import WordEdit
from mswohhf.core.doubt import (
    CorrectionResult,
    Doubt,
    MethodDecision,
    MethodName,
    clamp_blended_score,
)
from mswohhf.core.errors import NothingToShow
from mswohhf.core.schema_conversion import (
    analysis_to_json,
    comparison_to_json,
    effects_to_schema,
    segment_to_json,
)
from mswohhf.core.segment import MODALITIES, FloatArray, Modality, RecognizerName, Segment, Word
from mswohhf.core.text import transfer_case_and_punctuation
from mswohhf.serialization.base import to_builtins
from mswohhf.serialization.json_output import FailureJson, to_rounded_builtins

SCORE_RANGE = (-3.0, 3.0)
# CMU-MOSI's names for the integers of its scale.
SENTIMENT_LABELS = (
    "Strongly negative",
    "Negative",
    "Weakly negative",
    "Neutral",
    "Weakly positive",
    "Positive",
    "Strongly positive",
)
FUSION_BLOCK_LABELS = ("Words", "Voice and face", "Fused")
"""The three parts of the fused features, H of Eq. 32."""


def format_signed(value: float, decimals: int = 1) -> str:
    """Format `value` with its sign, or with none if it rounds to zero."""
    return f"{value:+.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"


def get_sentiment_label(score: float) -> str:
    """Return CMU-MOSI's name for the integer nearest to `score`."""
    return SENTIMENT_LABELS[round(score) + 3]


@dataclass(frozen=True, eq=False)
class Internals:
    """The network's intermediate values for one segment.

    Shapes are for W words, A audio frames, V video frames and T bottleneck tokens. The axis of a
    missing modality has length 0.
    """

    words: tuple[str, ...]
    """The text encoder's input: the normalized words, after correction."""
    audio_times: FloatArray
    """(A,): seconds into the clip."""
    video_times: FloatArray
    """(V,): seconds into the clip."""
    gathered: FloatArray
    """(T, V): in TAM, each token's attention to each video frame."""
    handed: FloatArray
    """(T, A): in TAM, each audio frame's attention to each token."""
    word_attention: FloatArray
    """(W, A + T): in CAFM, each word's attention to the audio frames and then the tokens."""
    av_attention: FloatArray
    """(A + T, W): in CAFM, the attention in the opposite direction."""
    feature_weights: FloatArray
    """(3, d_model): FBAFM's weights on the three blocks of the fused features."""
    usual_weights: FloatArray | None = None
    """(2, 3, d_model): their mean and standard deviation on training rows with the same
    modalities."""
    tone: FloatArray | None = None
    """(A,): the audio probe's output, from about -1 for unhappy to 1 for happy."""
    expression: FloatArray | None = None
    """(V,): the video probe's output, from -1 for displeased to 1 for pleased."""
    has_attention_supervision: bool = False
    """Whether training used attention supervision, which the paper does not."""

    def attention_to(self, modality: Modality) -> FloatArray:
        """Compute each frame's fraction of the attention to `modality`.

        Returns:
            Shape (V,) for the tokens' attention to video, or (A,) for the words' attention to
            audio. It is empty if there are no such frames, or no words.
        """
        audio_attention = self.word_attention[:, : len(self.audio_times)]
        total: FloatArray = (self.gathered if modality == "video" else audio_attention).sum(0)
        return total / total.sum() if total.any() else total[:0]

    def select_most_attended_frames(self, modality: Modality) -> list[int]:
        """Return the sorted indices of the most attended fifth of the frames of `modality`.

        The result is empty if there are fewer than two frames.
        """
        fractions = self.attention_to(modality)
        count = max(1, round(len(fractions) / 5)) * (len(fractions) > 1)
        return sorted((-fractions).argsort(stable=True)[:count].tolist())


@dataclass(frozen=True)
class SegmentAnalysis:
    """The scores, corrections and model internals of one segment."""

    score: float
    uncorrected_score: float
    """The score of the ASR hypothesis."""
    unblended_score: float
    """The score of the displayed words: corrections are applied, and doubts are not blended."""
    modalities: tuple[Modality, ...]
    correction_result: CorrectionResult
    source: Segment = field(repr=False, compare=False)
    """The words, audio and features, retained so that a revision need not extract them again."""
    internals: Internals | None = field(repr=False, compare=False)
    """None if the sentiment model does not report them."""

    @property
    def start(self) -> float | None:
        return self.source.acoustics.start if self.source.acoustics else None

    @property
    def end(self) -> float | None:
        return self.source.acoustics.end if self.source.acoustics else None

    @property
    def words(self) -> tuple[Word, ...]:
        return self.source.words

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return self.correction_result.doubts

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def corrected_words(self) -> list[Word]:
        """The words after correction. A correction inherits timing, case and punctuation."""
        words = [*self.words]
        for doubt in reversed(self.doubts):
            if doubt.is_corrected:
                text = transfer_case_and_punctuation(
                    self.get_doubted_text(doubt), doubt.candidates[0].text
                )
                span = words[doubt.start].start, words[doubt.stop - 1].end
                words[doubt.start : doubt.stop] = [Word(text, *span)]
        return words

    @property
    def corrected_text(self) -> str:
        return " ".join(word.text for word in self.corrected_words)

    def get_internals(self) -> Internals:
        """Return `internals`, for a caller that cannot proceed without them.

        Raises:
            NothingToShow: The sentiment model does not report them.
        """
        if self.internals is None:
            raise NothingToShow(
                "The model that scored this input reports no attention weights. "
                "Score it with an MSWOHHF checkpoint to see them."
            )
        return self.internals

    def get_doubted_text(self, doubt: Doubt) -> str:
        """Return the uncorrected text of the words that `doubt` covers."""
        return " ".join(word.text for word in self.words[doubt.start : doubt.stop])

    def find_doubt(self, word_index: int) -> Doubt | None:
        """Find the doubt that covers `words[word_index]`."""
        return next(
            (doubt for doubt in self.doubts if doubt.start <= word_index < doubt.stop), None
        )

    def to_dict(self) -> dict[str, Any]:
        """Return an element of the JSON output's `segments`, without rounding."""
        return to_builtins(segment_to_json(self))


@dataclass(frozen=True)
class Analysis:
    """The result of scoring one clip or text."""

    id: str
    transcript: str
    """The ASR hypothesis, or the text that was given."""
    recogniser: RecognizerName | None
    mswom: MethodName
    segments: tuple[SegmentAnalysis, ...]
    notes: tuple[str, ...] = ()
    """Why a modality, or a part of the file, was not used."""
    is_face_model_missing: bool = field(default=False, repr=False, compare=False)
    """Whether the video was unused because the face model failed to load. It is not serialized."""

    @property
    def score(self) -> float:
        """From -3 to 3: the mean of the segments' scores, weighted by their numbers of words."""
        mean = self._compute_weighted_mean([segment.score for segment in self.segments])
        # Clamp again: weakening one sentence could let another dominate the mean.
        unblended_mean = self._compute_weighted_mean([s.unblended_score for s in self.segments])
        doubts = (doubt for segment in self.segments for doubt in segment.doubts)
        return clamp_blended_score(mean, unblended_mean, doubts)

    @property
    def uncorrected_score(self) -> float:
        return self._compute_weighted_mean([segment.uncorrected_score for segment in self.segments])

    @property
    def sentiment(self) -> str:
        """CMU-MOSI's name for the integer nearest to `score`."""
        return get_sentiment_label(self.score)

    @property
    def corrected_transcript(self) -> str:
        """The transcript with the corrections and any user edits applied."""
        return " ".join(filter(None, (segment.corrected_text for segment in self.segments)))

    @property
    def edited_transcript(self) -> str | None:
        is_edited = any(segment.source.edited_from is not None for segment in self.segments)
        return " ".join(segment.text for segment in self.segments) if is_edited else None

    @property
    def is_score_changed_by_correction(self) -> bool:
        return round(self.score, 2) != round(self.uncorrected_score, 2)

    @property
    def modalities(self) -> tuple[Modality, ...]:
        return tuple(m for m in MODALITIES if any(m in s.modalities for s in self.segments))

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `mswohhf analyze --json` prints."""
        return to_rounded_builtins(analysis_to_json(self))

    def flatten_words_and_doubts(self) -> tuple[list[str], list[Doubt]]:
        """Concatenate the segments' normalized words, and their doubts, indexed into that list."""
        words: list[str] = []
        doubts = []
        for segment in self.segments:
            offset = len(words)
            doubts += [
                replace(doubt, start=doubt.start + offset, stop=doubt.stop + offset)
                for doubt in segment.doubts
            ]
            words += segment.source.normalized_words
        return words, doubts

    def list_corrections(self) -> list[WordEdit]:
        """List the corrections, indexed into the normalized words of all the segments."""
        return [
            doubt.to_edit() for doubt in self.flatten_words_and_doubts()[1] if doubt.is_corrected
        ]

    def _repr_html_(self) -> str:
        """Render for a notebook. The renderer is in a higher layer, so it is resolved by name."""
        return str(pkgutil.resolve_name("mswohhf.figures.markup:render_notebook_html")(self))

    def _compute_weighted_mean(self, scores: list[float]) -> float:
        weights = [max(len(segment.words), 1) for segment in self.segments]
        return sum(w * score for w, score in zip(weights, scores, strict=True)) / sum(weights)


@dataclass(frozen=True)
class Revision:
    """A user's changes to an analysis, which `Analyzer.revise` applies."""

    texts: dict[int, str] = field(default_factory=dict)
    """New words, by the index of the segment."""
    decisions: dict[tuple[int, int], bool] = field(default_factory=dict)
    """Whether a doubt's first candidate is accepted, by its segment's index and its `start`,
    before any edit."""
    modalities: tuple[Modality, ...] = MODALITIES
    mswom: MethodName | None = None
    """None keeps the method of the analysis."""


@dataclass(frozen=True)
class FrameAblation:
    """A faithfulness test of attention: scores without a fifth of the audio or video frames."""

    frames: tuple[int, ...]
    """The indices of the most attended frames."""
    attended: float
    """The score without `frames`."""
    others: tuple[float, ...]
    """The scores without equally many frames, drawn at random."""


@dataclass(frozen=True)
class Effects:
    """One segment's score, and its scores when parts of the input are ablated."""

    score: float
    without_word: tuple[tuple[str, float], ...]
    """Each input word, with the score without it. Empty if removing one would leave no input."""
    without_modality: dict[Modality, float]
    parts: dict[Modality, float]
    """Each modality's contribution. The contributions sum to the score."""
    without_frames: dict[Modality, FrameAblation]

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON output's `effects`."""
        return to_rounded_builtins(effects_to_schema(self))


@dataclass(frozen=True)
class MethodComparison:
    """Every correction method's decision on one doubted span, a segment's `words[start:stop]`."""

    start: int
    stop: int
    hypothesis: str
    opinions: dict[MethodName, MethodDecision]
    scores: dict[MethodName, float]
    """The segment's score under each method, with all of that method's corrections."""

    def to_dict(self) -> dict[str, Any]:
        """Return an element of the JSON output's `ladders`."""
        return to_rounded_builtins(comparison_to_json(self))


@dataclass(frozen=True)
class Failure:
    """A batch's result for an input that could not be scored."""

    id: str
    error: str

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `mswohhf analyze --json` prints."""
        return to_builtins(FailureJson(id=self.id, error=self.error))
