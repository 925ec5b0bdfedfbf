"""Sentence segmentation of a long clip or a typed paragraph.

The network was trained on single opinions of about twelve words, so longer inputs are scored by
sentence. docs/model.md has the rules and their evaluation.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from mswohhf.asr.splicing import concatenate_segments, split_segment
from mswohhf.core.segment import Segment, Word
from mswohhf.core.text import MAX_SEGMENT_WORDS, flatten_words, normalize_word

# A shorter sentence, such as the answer in "Did I like it? No.", has little meaning alone.
_MIN_SENTENCE_WORDS = 3
# Shorter text is not split, since one opinion often takes two sentences: "I feared the worst. I was
# wrong."
_MIN_PARAGRAPH_SENTENCES = 3
_MAX_UNSPLIT_TEXT_WORDS = 40
# A longer spoken sentence is split at its pauses.
_MAX_SENTENCE_WORDS = 24
_MAX_UNPUNCTUATED_SENTENCE_WORDS = 16
_MIN_CLAUSE_WORDS = 4
_MIN_BOUNDARY_SECONDS = 0.25
_MAX_MID_SENTENCE_PAUSE_SECONDS = 1.5
_FINAL_PUNCTUATION = re.compile(r"[.!?\u2026]\W{0,12}$")
_ABBREVIATION = re.compile(
    r"\W*(?:(?:[a-z]\.){2,}|[a-hj-z]\.|(?:mrs?|ms|dr|prof|st|jr|sr|vs|vol|approx|ft|feat)\.)\W*",
    re.I,
)
_CLAUSE_INITIAL_WORDS = frozenset("and but so um uh because if i im it its there".split())
_NON_FINAL_WORDS = frozenset("a an the to of and but or if my your i very is was not".split())


def split_sentences(
    utterances: Iterable[Segment], *, has_multiple_utterances: bool
) -> Iterator[Segment]:
    """Regroup utterances into sentences, and drop those that have no words.

    A clip of one utterance is not split, nor is a short text: both score better whole.

    Args:
        utterances: Consecutive segments of one input.
        has_multiple_utterances: Whether the input is a clip of several utterances. If so,
            `utterances` is consumed lazily.
    """
    nonempty: Iterable[Segment] = (utterance for utterance in utterances if utterance.words)
    if not has_multiple_utterances:
        nonempty = [*nonempty]
        if not _is_paragraph(nonempty):
            yield from nonempty
            return
    # A breath can split a sentence across two utterances, so the latest sentence is buffered.
    pending: Segment | None = None
    for utterance in nonempty:
        if pending is None:
            sentences = _split_utterance(utterance)
        elif _is_continued_by(pending, utterance):
            merged = concatenate_segments(pending, utterance)
            sentences = _split_utterance(merged, join_index=len(pending.words))
        else:
            sentences = [pending, *_split_utterance(utterance)]
        *complete_sentences, pending = sentences
        yield from complete_sentences
    if pending is not None:
        yield pending


def split_overlong_segment(segment: Segment) -> list[Segment]:
    """Split a segment of over `MAX_SEGMENT_WORDS` spoken words, the text encoder's limit.

    Each cut is at the latest sentence end that is allowed, if there is one.
    """
    words = segment.words
    # One written word, such as a number, may stand for several spoken ones.
    offsets = np.cumsum([0, *(normalize_word(word.text).count(" ") + 1 for word in words)])
    min_size = MAX_SEGMENT_WORDS // 4  # On each side of a cut.
    boundaries, start = [], 0
    while (remaining := offsets[-1] - offsets[start]) > MAX_SEGMENT_WORDS:
        size_range = np.array([min_size, min(MAX_SEGMENT_WORDS, remaining - min_size)])
        earliest, latest = offsets.searchsorted(offsets[start] + size_range, "right") - 1
        sentence_starts = (
            index
            for index in range(latest, earliest, -1)
            if _is_sentence_end(words[index - 1].text, words[index].text)
        )
        start = next(sentence_starts, max(latest, start + 1))
        boundaries.append(start)
    return split_segment(segment, boundaries)


def _is_paragraph(segments: Sequence[Segment]) -> bool:
    """Check whether the input is text without audio, and long enough to split."""
    if any(segment.acoustics for segment in segments):
        return False
    sentence_count = sum(len(_find_sentence_stops(segment.words)) for segment in segments)
    word_count = sum(len(segment.words) for segment in segments)
    return sentence_count >= _MIN_PARAGRAPH_SENTENCES or word_count > _MAX_UNSPLIT_TEXT_WORDS


def _is_continued_by(sentence: Segment, utterance: Segment) -> bool:
    word, next_word = sentence.words[-1], utterance.words[0]
    if (
        word.end is None
        or next_word.start is None
        or next_word.start - word.end > _MAX_MID_SENTENCE_PAUSE_SECONDS
    ):
        return False
    spoken_words = flatten_words([*sentence.normalized_words, *utterance.normalized_words])
    if len(spoken_words) > MAX_SEGMENT_WORDS:
        return False
    if _is_punctuated(sentence):
        # Whisper ends most utterances with a period, but capitalizes only a new sentence.
        return not _is_sentence_end(word.text, next_word.text) or next_word.text[0].islower()
    return _score_boundary(word, next_word) == 0 or len(sentence.words) < _MIN_CLAUSE_WORDS


def _is_punctuated(segment: Segment) -> bool:
    return any(word.text[-1] in ",.!?" or word.text.istitle() for word in segment.words)


def _split_utterance(segment: Segment, join_index: int = 0) -> list[Segment]:
    """Split at sentence-final punctuation, except at `join_index`, and then at pauses."""
    words = segment.words
    max_words = _MAX_SENTENCE_WORDS if _is_punctuated(segment) else _MAX_UNPUNCTUATED_SENTENCE_WORDS
    clause_starts = [
        index
        for start, stop in pairwise([0, *_find_sentence_stops(words, join_index)])
        for index in _find_clause_starts(words, start, stop, max_words)
    ]
    return split_segment(segment, clause_starts[1:])


def _find_sentence_stops(words: Sequence[Word], join_index: int = 0) -> list[int]:
    """Return the index after each sentence. No sentence starts at `join_index`."""
    starts, previous_text = [0], ""
    for index in range(1, len(words)):
        # An emoji after a period belongs to the sentence before it, so look past it.
        word = words[index - 1]
        if _has_alphanumeric(word) or _FINAL_PUNCTUATION.search(word.text):
            previous_text = word.text
        has_enough_words = min(index - starts[-1], len(words) - index) >= _MIN_SENTENCE_WORDS
        can_start = has_enough_words and index != join_index and _has_alphanumeric(words[index])
        if can_start and _is_sentence_end(previous_text, words[index].text):
            starts.append(index)
    return [*starts[1:], len(words)]


def _has_alphanumeric(word: Word) -> bool:
    return any(map(str.isalnum, word.text))


def _is_sentence_end(word: str, next_word: str) -> bool:
    if not (punctuation := _FINAL_PUNCTUATION.search(word)) or _ABBREVIATION.fullmatch(word):
        return False
    # An ellipsis, a title or a quotation can be mid-sentence: "not... good", '"Help!" is fun'.
    is_ambiguous = not re.fullmatch(r"[.!?]|[!?]+", punctuation[0]) or word.lower() == "etc."
    return not (is_ambiguous and next_word[0].islower())


def _find_clause_starts(words: Sequence[Word], start: int, stop: int, max_words: int) -> list[int]:
    """Split `words[start:stop]` recursively at its best boundary, while it exceeds `max_words`."""
    if stop - start <= max_words:
        return [start]
    scores = {
        index: _score_boundary(words[index - 1], words[index])
        for index in range(start + _MIN_CLAUSE_WORDS, stop - _MIN_CLAUSE_WORDS + 1)
    }
    best_index = max(scores, key=scores.__getitem__)
    if scores[best_index] < _MIN_BOUNDARY_SECONDS:
        return [start]
    return [
        *_find_clause_starts(words, start, best_index, max_words),
        *_find_clause_starts(words, best_index, stop, max_words),
    ]


def _score_boundary(word: Word, next_word: Word) -> float:
    """Return the pause in seconds, scaled up after a comma and before a clause-initial word."""
    if word.end is None or next_word.start is None or normalize_word(word.text) in _NON_FINAL_WORDS:
        return 0.0
    cue_count = (word.text[-1] in ",;:") + (normalize_word(next_word.text) in _CLAUSE_INITIAL_WORDS)
    return (next_word.start - word.end) * (1 + cue_count)
