"""`Segment`, the words and features of one utterance, and the value types that it holds.

All times are in seconds from the start of the clip's file.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from mswohhf.core.text import normalize_word

Modality = Literal["text", "audio", "video"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)
MODALITY_LABELS = {"text": "Words", "audio": "Voice", "video": "Face"}
RecognizerName = str

SAMPLE_RATE = 16_000
CTC_ALPHABET = "_ abcdefghijklmnopqrstuvwxyz"
"""The characters of `Word.character_log_probs`. The first is the CTC blank."""
_MAX_FRAME_DISTANCE_SECONDS = 0.75

FloatArray = NDArray[np.float32]
Waveform = FloatArray
"""Mono samples at `SAMPLE_RATE`, of shape (samples,)."""
Span = tuple[float, float]
"""A start time and an end time, in seconds."""


def slice_waveform(waveform: Waveform, start: float, end: float) -> Waveform:
    """Return a view of `waveform` from `start` to `end` seconds, clamped to its extent."""
    return waveform[max(0, round(start * SAMPLE_RATE)) : max(0, round(end * SAMPLE_RATE))]


class SubtitleCue(NamedTuple):
    """One timed text of a subtitle file or transcript."""

    start: float
    end: float
    text: str


class RescoredAlternative(NamedTuple):
    """Parakeet's hypothesis for a few words, rescored by the primary recognizer."""

    hypothesis: str
    """The primary recognizer's normalized words."""
    alternative: str
    """Parakeet's normalized words for the same span."""
    log_likelihood_ratio: float
    """The primary recognizer's log-likelihood of `alternative`, minus that of `hypothesis`."""


@dataclass(frozen=True)
class Word:
    """One word as written, with its punctuation, its times and the recognizer's evidence."""

    text: str
    start: float | None = None
    end: float | None = None
    certainty: float | None = None
    """The recognizer's probability of the word. None if the word was typed."""
    alternatives: tuple[tuple[str, float], ...] = ()
    """The recognizer's other hypotheses for this word, with their probabilities."""
    rescored_alternatives: tuple[RescoredAlternative, ...] = ()
    """Alternatives for the spans that start at this word."""
    character_log_probs: NDArray[np.float64] | None = field(default=None, repr=False, compare=False)
    """wav2vec2's log-probabilities over `CTC_ALPHABET`, one row for each 20 ms of the word."""
    edited: bool = False
    """Whether a user entered the word after recognition."""

    def expand_to_spoken_words(self) -> list[Word]:
        """Split a word such as "1.5" into its spoken words, which divide its duration equally.

        A word that normalizes to a single word is returned unchanged.
        """
        spoken_words = normalize_word(self.text).split()
        if len(spoken_words) == 1:
            return [self]
        if self.start is None or self.end is None:
            return [Word(text) for text in spoken_words]
        boundaries = np.linspace(self.start, self.end, len(spoken_words) + 1).tolist()
        return list(map(Word, spoken_words, boundaries[:-1], boundaries[1:], strict=True))


@dataclass(frozen=True)
class FeatureFrames:
    """A time series of audio or video features."""

    times: FloatArray
    """Shape (frames,), ascending."""
    values: FloatArray
    """Shape (frames, features)."""
    thumbnails: tuple[NDArray[np.uint8], ...] = ()
    """For video: an RGB crop of the tracked face for each frame."""

    @staticmethod
    def concatenate(parts: Iterable[FeatureFrames | None]) -> FeatureFrames | None:
        """Concatenate the parts that are not None. Return None if there are none."""
        present_parts = [part for part in parts if part is not None]
        if not present_parts:
            return None
        return FeatureFrames(
            np.concatenate([part.times for part in present_parts]),
            np.concatenate([part.values for part in present_parts]),
            tuple(thumbnail for part in present_parts for thumbnail in part.thumbnails),
        )

    def drop_rows(self, indices: Sequence[int]) -> FeatureFrames:
        """Return a copy without the frames at `indices`, and without thumbnails."""
        return FeatureFrames(np.delete(self.times, indices), np.delete(self.values, indices, 0))

    def select_span(self, start: float, end: float) -> FeatureFrames | None:
        """Select the frames from `start` to `end` seconds, inclusive.

        Returns:
            Those frames. If the span contains none, the frame nearest to its midpoint, or None if
            that is more than 0.75 s away.
        """
        start_index, stop_index = self.times.searchsorted([start - 1e-3, end + 1e-3]).tolist()
        if start_index == stop_index:
            distances = np.abs(self.times - (start + end) / 2)
            start_index = int(distances.argmin())
            if distances[start_index] > _MAX_FRAME_DISTANCE_SECONDS:
                return None
            stop_index = start_index + 1
        rows = slice(start_index, stop_index)
        return FeatureFrames(self.times[rows], self.values[rows], self.thumbnails[rows])


@dataclass(frozen=True)
class UtteranceAudio:
    """The waveform of one utterance, and the acoustic model's output for it."""

    start: float
    end: float
    waveform: FloatArray
    ctc_log_probs: FloatArray
    """Parakeet's CTC log-probabilities, of shape (frames, vocabulary). A frame is 80 ms."""
    ctc_start: float
    """The time of the first CTC frame."""

    def slice_waveform(self, start: float, end: float) -> FloatArray:
        """Return the samples from `start` to `end`, which are times in the clip."""
        return slice_waveform(self.waveform, start - self.start, end - self.start)


@dataclass(frozen=True)
class Segment:
    """One utterance or sentence: the unit that is corrected and scored."""

    words: tuple[Word, ...] = ()
    recognizer: RecognizerName | None = None
    """None if the words were typed."""
    acoustics: UtteranceAudio | None = None
    """The acoustic evidence for correction. The sentiment model uses `audio` instead."""
    audio: FeatureFrames | None = None
    video: FeatureFrames | None = None
    speaker: str | None = None
    """Set for corpus rows, so that the corrector can exclude its training data by this speaker."""
    is_lexicon_free: bool = False
    """Whether the recognizer decodes without a lexicon. It then splits, merges and invents words,
    so its output is corrected more readily."""
    edited_from: str | None = None
    """The original hypothesis, if a user has edited the words."""

    @property
    def is_missing_features(self) -> bool:
        """Whether the features must be recomputed, as for a segment loaded from a run file."""
        return self.acoustics is not None and not self.acoustics.ctc_log_probs.size

    @cached_property
    def normalized_words(self) -> list[str]:
        """The normalized form of each written word. A form may be a phrase."""
        return [normalize_word(word.text) for word in self.words]

    @property
    def modalities(self) -> tuple[Modality, ...]:
        """The modalities for which the segment has input."""
        inputs = {"text": self.words, "audio": self.audio, "video": self.video}
        return tuple(modality for modality in MODALITIES if inputs[modality])

    def strip_acoustics(self) -> Segment:
        """Return a copy without `acoustics`, in which the words have only their text."""
        return replace(self, words=tuple(Word(word.text) for word in self.words), acoustics=None)

    def select_modalities(self, modalities: Collection[Modality]) -> Segment:
        """Return a copy without the inputs of the other modalities. `acoustics` is retained."""
        return replace(
            self,
            words=self.words if "text" in modalities else (),
            audio=self.audio if "audio" in modalities else None,
            video=self.video if "video" in modalities else None,
        )
