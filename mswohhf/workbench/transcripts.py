"""Export of an analysis's corrected transcript as plain text, SRT or WebVTT."""

import html
import math
import re
import textwrap
from collections.abc import Iterator, Sequence

from mswohhf.core.analysis import Analysis
from mswohhf.core.errors import InputError
from mswohhf.core.segment import SubtitleCue, Word

TRANSCRIPT_FORMATS = ("txt", "srt", "vtt")
_MAX_LINE_CHARACTERS = 42
_MAX_CUE_CHARACTERS = 76
_MAX_CUE_SECONDS = 7.0
_MIN_CUE_SECONDS = 0.001
# A word's timestamp ends at the CTC peak of its last token, which is too early for a reader.
_CUE_END_PADDING_SECONDS = 0.4
_PUNCTUATION_BONUS_WORDS = 3
# SRT has no escapes. A U+2060 WORD JOINER after each match stops players from parsing it as markup
# or as a timing line.
_SRT_MARKUP = re.compile(r"[<{\\]|--(?=>)")


def format_transcript(analysis: Analysis, file_format: str) -> str:
    """Format the corrected transcript in one of `TRANSCRIPT_FORMATS`.

    Raises:
        InputError: The format is SRT or WebVTT, and the words have no timestamps.
    """
    if file_format == "txt":
        return f"{analysis.corrected_transcript}\n"
    is_vtt = file_format == "vtt"
    blocks = ["WEBVTT\n"] if is_vtt else []
    decimal_separator = "." if is_vtt else ","
    for number, cue in enumerate(_build_cues(analysis), 1):
        start = _format_timestamp(cue.start, decimal_separator)
        end = _format_timestamp(cue.end, decimal_separator)
        text = textwrap.fill(
            cue.text, _MAX_LINE_CHARACTERS, break_long_words=False, break_on_hyphens=False
        )
        text = html.escape(text, quote=False) if is_vtt else _SRT_MARKUP.sub("\\g<0>\u2060", text)
        blocks.append(f"{number}\n{start} --> {end}\n{text}\n")
    return "\n".join(blocks) + "\n"


def has_word_timestamps(analysis: Analysis) -> bool:
    """Return whether the analysis has words, and all of them have timestamps."""
    words = [word for segment in analysis.segments for word in segment.words]
    return bool(words) and all(word.start is not None for word in words)


def _build_cues(analysis: Analysis) -> list[SubtitleCue]:
    if not has_word_timestamps(analysis):
        raise InputError(
            f"'{analysis.id}' has no timed words, which subtitles need. "
            "Use a clip with speech, or choose the txt format."
        )
    cues = [
        SubtitleCue(
            words[0].start or 0.0, words[-1].end or 0.0, " ".join(word.text for word in words)
        )
        for segment in analysis.segments
        for words in _split_for_cues(segment.corrected_words)
    ]
    latest_ends = [*(cue.start for cue in cues[1:]), analysis.segments[-1].end or math.inf]
    padded_cues = []
    for cue, latest_end in zip(cues, latest_ends, strict=True):
        end = min(cue.end + _CUE_END_PADDING_SECONDS, latest_end)
        padded_cues.append(SubtitleCue(cue.start, max(cue.start + _MIN_CUE_SECONDS, end), cue.text))
    return padded_cues


def _split_for_cues(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Bisect `words` until each part fits a two-line cue, preferring to split after punctuation."""
    if not words:
        return
    character_count = sum(len(word.text) + 1 for word in words)
    duration = (words[-1].end or 0) - (words[0].start or 0)
    if len(words) == 1 or (character_count <= _MAX_CUE_CHARACTERS and duration <= _MAX_CUE_SECONDS):
        yield words
        return

    def get_split_cost(index: int) -> float:
        bonus = _PUNCTUATION_BONUS_WORDS if words[index - 1].text[-1] in ",.;:!?" else 0
        return abs(index - len(words) / 2) - bonus

    split_index = min(range(1, len(words)), key=get_split_cost)
    yield from _split_for_cues(words[:split_index])
    yield from _split_for_cues(words[split_index:])


def _format_timestamp(seconds: float, decimal_separator: str) -> str:
    """Format a time as HH:MM:SS.mmm."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    timestamp = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
    return timestamp.replace(".", decimal_separator)
