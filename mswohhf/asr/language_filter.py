"""Rejection of utterances that are not English speech, since a recognizer transcribes any audio.

The checks form a cascade of rising cost, and most utterances pass the first: Parakeet's words, then
Whisper's, then a multilingual Whisper's. docs/inputs.md has the method and the error rates.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel, LCSseq
from wordfreq import get_frequency_dict

from mswohhf.asr.multilingual_whisper import MultilingualWhisper, NonEnglishTranscript
from mswohhf.asr.recognizers import Recognizer
from mswohhf.asr.recognizers.whisper import WhisperRecognizer
from mswohhf.asr.verification import TranscriptVerifier
from mswohhf.core.segment import Segment, Span, UtteranceAudio, Word
from mswohhf.core.text import flatten_words, normalize_text, normalize_word

_MIN_ENGLISH_WORD_FREQUENCY = 2e-6
_MIN_RELIABLE_LETTERS = 6
_MAX_COUNTED_LETTERS = 70

# Acceptance on Parakeet's words alone.
_MIN_ENGLISH_LETTER_FRACTION = 0.8
_MIN_CTC_CONFIDENCE = 0.8
_MIN_CTC_CONFIDENCE_IF_SHORT = 0.95

# Whisper's mean word confidence.
_LOW_CONFIDENCE = 0.5
_MODERATE_CONFIDENCE = 0.75

# The non-speech check.
_MIN_AGREEMENT = 0.7
_MAX_SUSTAINED_TONE_ALPHABET = 7  # Distinct letters in Parakeet's output.
_NO_SPEECH_THRESHOLD = 0.7
_NO_SPEECH_THRESHOLD_IF_DEGENERATE = 0.4

# Thresholds on `LanguageIdFeatures.foreign_score`.
_SUSPECT_FOREIGN_SCORE = 0.8
_REJECT_FOREIGN_SCORE = 7.1


class LanguageIdFeatures(NamedTuple):
    """The features of a logistic regression, which `benchmarks/languages.py --fit` fits.

    The last three are 0 until the multilingual model has run.
    """

    log_letter_count: float
    """Of Parakeet's output."""
    english_agreement: float
    """How well Whisper's English words match Parakeet's letters, from 0 to 1."""
    ctc_confidence: float
    english_log_odds: float = 0.0
    """According to the multilingual model."""
    foreign_agreement: float = 0.0
    """How well the multilingual model's transcript matches Parakeet's letters, from 0 to 1."""
    foreign_word_fraction: float = 0.0
    """The fraction of that transcript's letters that are in words of its language."""

    @property
    def foreign_score(self) -> float:
        """The logit that the speech is not English, without the intercept."""
        return float(np.dot(self, _WEIGHTS))


_WEIGHTS = LanguageIdFeatures(1.7, -6.1, -3.0, -0.67, 4.2, 5.4)


@dataclass(frozen=True)
class UtteranceTranscript:
    """A recognizer's words for one utterance, and the result of the language filter."""

    segment: Segment
    """The utterance's audio and features, without the words."""
    span: Span
    """Its start and end, in seconds into the clip."""
    words: list[Word]
    untranscribed_spans: list[Span]
    """The time spans of speech that `words` omit."""
    is_non_speech: bool = False
    """Whether it is music or noise."""
    foreign_language: str | None = None
    """The English name of its language, if it is speech in another one."""

    @property
    def is_rejected(self) -> bool:
        return self.is_non_speech or self.foreign_language is not None


@dataclass(frozen=True)
class LanguageFilter:
    """Transcribes utterances, and flags those that are not English speech.

    The check is the same for every recognizer. Its models are loaded only when a check needs them.
    """

    get_whisper: Callable[[], Recognizer]
    """Returns the `WhisperRecognizer`."""
    get_multilingual_whisper: Callable[[], MultilingualWhisper]

    def transcribe_utterance(
        self,
        recognizer: Recognizer,
        segment: Segment,
        encoded: object,
        *,
        is_english: bool = False,
        skip_checks: bool = False,
    ) -> UtteranceTranscript:
        """Decode one utterance, repair its transcript, and check that it is English speech.

        Args:
            recognizer: The ASR model.
            segment: The utterance, which must have audio.
            encoded: The recognizer's encoder output for that audio.
            is_english: Whether the audio is known to be English speech. If so, only the non-speech
                check runs, and only on Whisper, the one recognizer that hallucinates.
            skip_checks: Whether to accept the utterance without either check, as for a corpus.
        """
        audio = segment.acoustics
        assert audio
        verifier = TranscriptVerifier(audio)
        draft = recognizer.decode(encoded, verifier.ctc_words)
        words = recognizer.repair_transcript(draft, verifier)
        transcript = UtteranceTranscript(
            replace(segment, is_lexicon_free=recognizer.is_lexicon_free),
            (audio.start, audio.end),
            words,
            verifier.find_untranscribed_spans(words),
        )
        is_whisper = isinstance(recognizer, WhisperRecognizer)
        if (
            skip_checks
            or (is_english and not is_whisper)
            or is_confidently_english(verifier.ctc_words)
        ):
            return transcript

        if not is_whisper:
            draft = self.get_whisper().transcribe(audio.waveform)
            words = self.get_whisper().repair_transcript(draft, verifier)
        if self._is_non_speech(audio, verifier.ctc_words, words, draft):
            return replace(transcript, is_non_speech=True)
        if is_english:
            return transcript
        language = self._detect_foreign_language(audio, verifier.ctc_words, words)
        return replace(transcript, foreign_language=language)

    def _is_non_speech(
        self,
        audio: UtteranceAudio,
        ctc_words: list[Word],
        whisper_words: list[Word],
        whisper_draft: list[Word],
    ) -> bool:
        """Detect music and noise, for which Whisper outputs "you" or "oh, oh, oh".

        Parakeet does not confirm such words. `whisper_draft` is the output before loop removal.
        """
        ctc_letters = _join_letters(ctc_words)
        is_low_confidence = compute_mean_confidence(whisper_words) < _LOW_CONFIDENCE
        agreement = Indel.normalized_similarity(ctc_letters, _join_letters(whisper_words))
        is_reliable = len(ctc_letters) >= _MIN_RELIABLE_LETTERS or not is_low_confidence
        if agreement >= _MIN_AGREEMENT and is_reliable:
            return False
        word_counts = Counter(normalize_word(word.text) for word in whisper_draft)
        draft_length = len(whisper_draft)
        is_repetitive = draft_length > 3 and max(word_counts.values()) >= 0.8 * draft_length
        if is_repetitive and len(set(ctc_letters)) <= _MAX_SUSTAINED_TONE_ALPHABET:
            return True
        is_degenerate = len(word_counts) <= 2 and (is_low_confidence or is_repetitive)
        threshold = _NO_SPEECH_THRESHOLD_IF_DEGENERATE if is_degenerate else _NO_SPEECH_THRESHOLD
        whisper = self.get_whisper()
        assert isinstance(whisper, WhisperRecognizer)
        return whisper.compute_no_speech_probability(audio.waveform) >= threshold

    def _detect_foreign_language(
        self, audio: UtteranceAudio, ctc_words: list[Word], whisper_words: list[Word]
    ) -> str | None:
        """Return the language's name, or None if it is English or the evidence is too weak."""
        if len(_join_letters(ctc_words)) < _MIN_RELIABLE_LETTERS:
            return None
        features = compute_english_features(ctc_words, whisper_words)
        is_suspect = features.foreign_score > _SUSPECT_FOREIGN_SCORE
        min_confidence = _MODERATE_CONFIDENCE if is_suspect else _LOW_CONFIDENCE
        if compute_mean_confidence(whisper_words) >= min_confidence:
            return None
        hypothesis = self.get_multilingual_whisper().transcribe_non_english(audio.waveform)
        if not hypothesis:
            return None
        features = add_multilingual_features(features, ctc_words, hypothesis)
        return hypothesis.language_name if features.foreign_score > _REJECT_FOREIGN_SCORE else None


def is_confidently_english(ctc_words: Sequence[Word]) -> bool:
    """Check whether Parakeet's output is confident, and mostly common English words."""
    letter_count = len(_join_letters(ctc_words))
    english_letter_count = len(_join_letters(ctc_words, only_english=True))
    is_short = letter_count < _MIN_RELIABLE_LETTERS
    min_confidence = _MIN_CTC_CONFIDENCE_IF_SHORT if is_short else _MIN_CTC_CONFIDENCE
    return (
        english_letter_count >= _MIN_ENGLISH_LETTER_FRACTION * letter_count
        and compute_mean_confidence(ctc_words) >= min_confidence
    )


def compute_english_features(
    ctc_words: Sequence[Word], whisper_words: Sequence[Word]
) -> LanguageIdFeatures:
    """Compute the features that need only the English models. `ctc_words` must not be empty."""
    ctc_letters = _join_letters(ctc_words)
    match_count = LCSseq.similarity(ctc_letters, _join_letters(whisper_words, only_english=True))
    return LanguageIdFeatures(
        log_letter_count=math.log(min(len(ctc_letters), _MAX_COUNTED_LETTERS)),
        english_agreement=2 * match_count / (len(ctc_letters) + len(_join_letters(whisper_words))),
        ctc_confidence=compute_mean_confidence(ctc_words),
    )


def add_multilingual_features(
    features: LanguageIdFeatures, ctc_words: Sequence[Word], hypothesis: NonEnglishTranscript
) -> LanguageIdFeatures:
    """Complete `features` with those of the multilingual model's `hypothesis`."""
    words = set(re.findall(r"[^\W\d_]+", hypothesis.text.casefold()))
    english_frequencies = get_frequency_dict("en", "small")
    foreign_frequencies = get_frequency_dict(hypothesis.language_code, "small")
    foreign_words = [
        word
        for word in words
        if foreign_frequencies.get(word, 0) > 3 * english_frequencies.get(word, 0)
    ]
    letters = "".join(flatten_words(normalize_text(hypothesis.text)))
    return features._replace(
        english_log_odds=math.log(
            max(hypothesis.english_probability, 1e-4) / (1 - hypothesis.english_probability)
        ),
        foreign_agreement=Indel.normalized_similarity(_join_letters(ctc_words), letters),
        foreign_word_fraction=len("".join(foreign_words)) / max(len("".join(words)), 1),
    )


def compute_mean_confidence(words: Sequence[Word]) -> float:
    """Compute the mean confidence of `words`, weighted by their lengths. 0 if there are none."""
    lengths = [len(word.text) for word in words]
    return float(np.dot([word.certainty or 0.0 for word in words], lengths)) / max(sum(lengths), 1)


def _join_letters(words: Sequence[Word], *, only_english: bool = False) -> str:
    """Concatenate the normalized words, or only the common English ones, without spaces."""
    selected_words = filter(_is_english_word, words) if only_english else words
    return "".join(flatten_words(normalize_word(word.text) for word in selected_words))


def _is_english_word(word: Word) -> bool:
    """Check the frequency of the word as written, or else of each word of its normalized form."""
    frequencies = get_frequency_dict("en", "small")
    if frequencies.get(word.text.lower().strip(".,!?"), 0) > _MIN_ENGLISH_WORD_FREQUENCY:
        return True
    return all(
        frequencies.get(spoken_word, 0) > _MIN_ENGLISH_WORD_FREQUENCY
        for spoken_word in normalize_word(word.text).split()
    )
