"""Alignment of a transcript to audio: which utterance each word belongs to, and its time."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist

from mswohhf.asr.ctc import align_words, decode_ctc_greedy
from mswohhf.asr.sentences import split_overlong_segment
from mswohhf.core.segment import RecognizerName, Segment, SubtitleCue, Word
from mswohhf.core.text import normalize_word, split_words

# Skipping hypothesis words has an affine gap penalty. With a linear one, as in edit distance, the
# words of a short transcript would be scattered over wherever they recur.
_SKIP_OPEN_PENALTY = 1.2
_SKIP_EXTEND_PENALTY = 0.01
_UNMATCHED_WORD_PENALTY = 0.5
_MATCH_SCORE = 1.0
_MISMATCH_SCORE = -0.6

_CUE_TOLERANCE_SECONDS = 1.5
_MIN_CUE_MATCH_RATIO = 0.85


def assign_words(
    segment: Segment, words: Sequence[Word], recognizer: RecognizerName | None = None
) -> list[Segment]:
    """Replace the words of `segment`, and time them by forced alignment if it has audio.

    Args:
        segment: One utterance.
        words: Its transcript.
        recognizer: The source of `words`, or None if they were typed.

    Returns:
        One segment, or several if `words` exceed `MAX_SEGMENT_WORDS`.
    """
    if words and (audio := segment.acoustics):
        words = [
            replace(word, start=round(start, 3), end=round(end, 3))
            for word, (start, end) in zip(words, align_words(words, audio), strict=True)
        ]
    return split_overlong_segment(replace(segment, words=tuple(words), recognizer=recognizer))


def assign_transcript(
    segments: Sequence[Segment], text: str, cues: Sequence[SubtitleCue] = ()
) -> list[Segment]:
    """Distribute a typed transcript over the utterances of one input, replacing their words.

    Args:
        segments: The utterances, in order. For text without a clip, one empty segment.
        text: The transcript. It may be inexact, or cover only a part of the clip.
        cues: Subtitle cues that time `text`, if there are any.

    Returns:
        The results of `assign_words` for each utterance, including those that get no words.
    """
    words = [Word(word) for word in split_words(text)]
    segment_indices = _find_segment_indices(words, segments, cues)
    boundaries = np.searchsorted(segment_indices, range(len(segments) + 1))
    return [
        subsegment
        for segment, (start, stop) in zip(segments, pairwise(boundaries), strict=True)
        for subsegment in assign_words(segment, words[start:stop])
    ]


def _find_segment_indices(
    words: Sequence[Word], segments: Sequence[Segment], cues: Sequence[SubtitleCue]
) -> np.ndarray:
    """Find each word's segment, by matching `words` against Parakeet's greedy output."""
    if len(segments) == 1:
        return np.zeros(len(words), int)
    hypothesis: list[str] = []
    segment_indices: list[int] = []
    approximate_times: list[float] = []
    for segment_index, segment in enumerate(segments):
        if audio := segment.acoustics:
            ctc_words = decode_ctc_greedy(audio.ctc_log_probs)
            hypothesis.extend(normalize_word(word.text) for word in ctc_words)
            segment_indices.extend([segment_index] * len(ctc_words))
            approximate_times.extend(np.linspace(audio.start, audio.end, len(ctc_words)))
    if not hypothesis or not words:
        return np.arange(len(words)) * len(segments) // max(len(words), 1)

    transcript = [normalize_word(word.text) for word in words]

    def count_exact_matches(indices: np.ndarray) -> int:
        pairs = zip(transcript, indices, strict=True)
        return sum(word == hypothesis[index] for word, index in pairs)

    matches = match_words(transcript, hypothesis)
    if cues:
        # Cue times disambiguate repeated words, but subtitles may be out of sync.
        cue_matches = _match_words_by_cue(transcript, hypothesis, np.array(approximate_times), cues)
        if count_exact_matches(cue_matches) >= _MIN_CUE_MATCH_RATIO * count_exact_matches(matches):
            matches = cue_matches
    return np.array(segment_indices)[matches]


def _match_words_by_cue(
    transcript: Sequence[str],
    hypothesis: Sequence[str],
    times: np.ndarray,
    cues: Sequence[SubtitleCue],
) -> np.ndarray:
    """Match each cue's words only against the hypothesis words whose `times` are near the cue."""
    # The cues' word counts may not sum to the transcript's: isolated punctuation joins a neighbor.
    word_counts = (len(split_words(cue.text)) for cue in cues)
    boundaries = np.cumsum([0, *word_counts]).clip(max=len(transcript))
    boundaries[-1] = len(transcript)
    matches = []
    for cue, (start, stop) in zip(cues, pairwise(boundaries), strict=True):
        time_range = [cue.start - _CUE_TOLERANCE_SECONDS, cue.end + _CUE_TOLERANCE_SECONDS]
        window_start, window_stop = times.searchsorted(time_range)
        if window_start == window_stop:
            window_start = int(np.abs(times - cue.start).argmin())
        window = hypothesis[window_start : max(window_stop, window_start + 1)]
        matches.append(window_start + match_words(transcript[start:stop], window))
    return np.maximum.accumulate(np.concatenate(matches))


def match_words(transcript: Sequence[str], hypothesis: Sequence[str]) -> np.ndarray:
    """Align normalized words by dynamic programming, with free gaps at the ends of `hypothesis`.

    Args:
        transcript: Typed words, which may be inexact or cover only a part of `hypothesis`.
        hypothesis: Recognized words.

    Returns:
        For each word of `transcript`, an index into `hypothesis`. The indices never decrease.
    """
    unique_words, word_ids = np.unique(hypothesis, return_inverse=True)
    vocabulary = unique_words.tolist()
    extend_penalties = _SKIP_EXTEND_PENALTY * np.arange(len(hypothesis) + 1)
    # scores[j] is the best score of the transcript so far, having consumed j hypothesis words.
    scores = np.zeros(len(hypothesis) + 1)
    backpointers = []
    for word in transcript:
        similarities = cdist([word], vocabulary, scorer=Indel.normalized_similarity)[0][word_ids]
        similarity_bonuses = (_MATCH_SCORE - _MISMATCH_SCORE) * similarities**2
        matched_scores = np.r_[-np.inf, scores[:-1] + _MISMATCH_SCORE + similarity_bonuses]
        unmatched_scores = scores - _UNMATCHED_WORD_PENALTY
        is_matched = matched_scores >= unmatched_scores
        word_scores = np.where(is_matched, matched_scores, unmatched_scores)
        # A running maximum finds the best start of a skip to every column at once.
        running_max = np.maximum.accumulate(word_scores + extend_penalties)
        is_skip_start = word_scores + extend_penalties >= running_max
        skip_scores = running_max - extend_penalties - _SKIP_OPEN_PENALTY
        is_skip_end = skip_scores > word_scores
        backpointers.append(np.packbits([is_matched, is_skip_start, is_skip_end], axis=1))
        scores = np.maximum(word_scores, skip_scores)

    column = int(scores.argmax())
    matches = np.zeros(len(transcript), int)
    for row in reversed(range(len(transcript))):
        is_matched, is_skip_start, is_skip_end = np.unpackbits(backpointers[row], axis=1)
        if is_skip_end[column]:
            column = int(np.flatnonzero(is_skip_start[: column + 1])[-1])
        matches[row] = max(column - 1, 0)
        column -= int(is_matched[column])
    return matches
