"""Verification and repair of a transcript against Parakeet's CTC output for the same audio.

An autoregressive recognizer may stop early, skip a sentence or loop. CTC decoding is
frame-synchronous, so it shows how much was spoken, and where.
"""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel, LCSseq

from mswohhf.asr.ctc import align_words, decode_ctc_greedy
from mswohhf.core.lexicon import has_sentiment_word
from mswohhf.core.segment import Span, UtteranceAudio, Waveform, Word
from mswohhf.core.text import flatten_words, normalize_word

TranscribeFunction = Callable[[Waveform], list[Word]]

# Whisper rightly omits "you know" and a word that a cut has truncated, so small gaps are ignored.
# At either end a smaller gap counts if it has sentiment: a first or last word may set the score.
_MIN_GAP_LETTERS = 9
_MIN_EDGE_GAP_LETTERS = 5
_MIN_REPORTED_GAP_LETTERS = 20
# A repetition is a loop if removing it reduces the edit distance to the CTC output by this much.
# In loud noise Parakeet misses most of the speech, so the threshold is higher.
_MIN_LOOP_LETTERS = 7
_MIN_LOOP_LETTERS_IN_NOISE = 30
_NOISY_LENGTH_RATIO = 0.6  # Audio is noisy below this ratio of CTC letters to transcript letters.
_MIN_ANCHOR_LETTERS = 4
_MAX_LOOP_PERIOD_WORDS = 20
_MAX_REPAIRED_GAPS = 4
_FILLERS = frozenset(["ah", "uh", "um", "om", "em", "eh", "hm", "mm"])


class _Gap(NamedTuple):
    """A region in which the CTC output has more letters than the transcript."""

    missing_letter_count: int
    ctc_words: slice
    transcript_words: slice


class TranscriptVerifier:
    """Checks transcripts of one utterance for omissions and repetition loops.

    Attributes:
        audio: The utterance.
        ctc_words: Parakeet's greedy decoding of it.
    """

    def __init__(self, audio: UtteranceAudio) -> None:
        self.audio = audio
        self.ctc_words = decode_ctc_greedy(audio.ctc_log_probs)
        self._ctc_letters = _join_letters(self.ctc_words)

    def repair_transcript(
        self,
        draft: list[Word],
        transcribe: TranscribeFunction,
        retry: TranscribeFunction | None = None,
    ) -> list[Word]:
        """Remove the loops and fill the gaps of `draft`.

        A new transcription is kept only if it matches the CTC output better.

        Args:
            draft: The recognizer's first transcript.
            transcribe: Called on the audio of each gap that remains after `retry`.
            retry: A slower, more reliable decoder, called on the whole utterance if there is a loop
                or a gap.
        """
        words = self._remove_loops(draft)
        has_loop = words != draft
        if retry and (has_loop or any(self._find_gaps(words))):
            words = self._select_better(words, retry(self.audio.waveform))
        gaps = sorted(self._find_gaps(words), key=lambda gap: -gap.missing_letter_count)
        # From last to first, so that the word indices of the remaining gaps stay valid.
        for gap in sorted(gaps[:_MAX_REPAIRED_GAPS], key=lambda gap: -gap.ctc_words.start):
            gap_words = transcribe(self.audio.slice_waveform(*self._compute_time_span(gap)))
            start, stop = gap.transcript_words.start, gap.transcript_words.stop
            words = self._select_better(words, [*words[:start], *gap_words, *words[stop:]])
        # A loop's letters can match the speech that it replaced, until that is transcribed too.
        return self._remove_loops(words, min_letters=1) if has_loop else words

    def find_untranscribed_spans(self, words: Sequence[Word]) -> list[Span]:
        """Find the time spans, in seconds into the clip, of clear speech that `words` omit."""
        return [
            self._compute_time_span(gap)
            for gap in self._find_gaps(words)
            if gap.missing_letter_count >= _MIN_REPORTED_GAP_LETTERS
        ]

    def _select_better(self, words: list[Word], alternative: list[Word]) -> list[Word]:
        """Select `alternative` if it has a lower edit distance and more matching letters.

        A lower distance alone would favor a shorter transcript, and Parakeet also misses words.
        """
        alternative = self._remove_loops(alternative)
        matches_more = self._count_matches(alternative) > self._count_matches(words)
        if matches_more and self._compute_distance(alternative) < self._compute_distance(words):
            return alternative
        return words

    def _count_matches(self, words: Sequence[Word]) -> int:
        return LCSseq.similarity(self._ctc_letters, _join_letters(words))

    def _compute_distance(self, words: Sequence[Word]) -> int:
        return Indel.distance(self._ctc_letters, _join_letters(words))

    def _remove_loops(self, words: list[Word], min_letters: int = _MIN_LOOP_LETTERS) -> list[Word]:
        """Reduce each repeated phrase to the number of repetitions that the CTC output has."""
        start = 0
        while start < len(words):
            for reductions in _generate_loop_reductions(words, start):
                best = min(reductions, key=self._compute_distance)
                is_noisy = len(self._ctc_letters) < _NOISY_LENGTH_RATIO * len(_join_letters(best))
                improvement = self._compute_distance(words) - self._compute_distance(best)
                if improvement >= (_MIN_LOOP_LETTERS_IN_NOISE if is_noisy else min_letters):
                    words = best
                    break
            start += 1
        return words

    def _find_gaps(self, words: Sequence[Word]) -> Iterator[_Gap]:
        matcher = SequenceMatcher(None, self._ctc_letters, _join_letters(words), autojunk=False)
        blocks = matcher.get_matching_blocks()
        # An anchor is (CTC offset, transcript offset, size). Empty ones mark the start and the end.
        long_blocks = (block for block in blocks if block.size >= _MIN_ANCHOR_LETTERS)
        anchors = [(0, 0, 0), *long_blocks, blocks[-1]]
        for (ctc_offset, offset, size), (ctc_stop, stop, next_size) in pairwise(anchors):
            ctc_start, start = ctc_offset + size, offset + size
            missing_letter_count = (ctc_stop - ctc_start) - (stop - start)
            if missing_letter_count < _MIN_EDGE_GAP_LETTERS:
                continue
            ctc_slice = _find_word_slice(self.ctc_words, ctc_start, ctc_stop)
            is_at_edge = size == 0 or next_size == 0
            has_edge_sentiment = is_at_edge and has_sentiment_word(
                flatten_words(normalize_word(word.text) for word in self.ctc_words[ctc_slice])
            )
            if missing_letter_count >= _MIN_GAP_LETTERS or has_edge_sentiment:
                yield _Gap(missing_letter_count, ctc_slice, _find_word_slice(words, start, stop))

    def _compute_time_span(self, gap: _Gap) -> Span:
        """Return the end of the word before `gap`, and the start of the word after it."""
        starts, ends = zip(*align_words(self.ctc_words, self.audio), strict=True)
        previous_ends, next_starts = (self.audio.start, *ends), (*starts, self.audio.end)
        return previous_ends[gap.ctc_words.start], next_starts[gap.ctc_words.stop]


def _generate_loop_reductions(words: list[Word], start: int) -> Iterator[list[list[Word]]]:
    """For each phrase that repeats from `words[start]`, yield the transcripts with fewer repeats.

    Each list begins with those that keep the most repeats.
    """
    texts = [normalize_word(word.text) for word in words[start:]]
    for period in range(1, min(_MAX_LOOP_PERIOD_WORDS, len(texts) // 2) + 1):
        if start and normalize_word(words[start - 1].text) == texts[period - 1]:
            continue  # This repetition begins at an earlier word.
        mismatches = (i for i in range(period, len(texts)) if texts[i] != texts[i - period])
        if (loop_length := next(mismatches, len(texts))) >= max(2 * period, 3):
            # A partial last repeat may be the start of the next phrase, so try with and without it.
            yield [
                [*words[: start + kept_length], *words[start + resume_offset :]]
                for kept_length in reversed(range(period, loop_length, period))
                for resume_offset in (loop_length - loop_length % period, loop_length)
            ]


def _get_letters(word: Word) -> str:
    normalized = normalize_word(word.text)
    return "" if normalized in _FILLERS else normalized.replace(" ", "")


def _join_letters(words: Sequence[Word]) -> str:
    """Concatenate the normalized words, without spaces or fillers."""
    return "".join(map(_get_letters, words))


def _find_word_slice(words: Sequence[Word], start: int, stop: int) -> slice:
    """Find the words whose midpoints lie between two offsets into `_join_letters(words)`."""
    lengths = np.array([len(_get_letters(word)) for word in words])
    midpoints = lengths.cumsum() - lengths / 2
    return slice(int(midpoints.searchsorted(start)), int(midpoints.searchsorted(stop, "right")))
