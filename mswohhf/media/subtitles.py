"""Parsing of timed transcripts: SRT, WebVTT and Whisper's JSON.

pysubs2 is not used, because it parses WebVTT's notes and cue identifiers as speech, and drops
words in braces.
"""

import html
import json
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import InputError
from mswohhf.core.segment import Span, SubtitleCue
from mswohhf.media.tables import decode_text

_TIMESTAMP_PATTERN = r"\d{1,3}(?::\d{1,2}){1,2}(?:[.,]\d+)?"
_TIMING_LINE_REGEX = re.compile(
    rf"\s*(?P<start>{_TIMESTAMP_PATTERN})\s*-+>\s*(?P<end>{_TIMESTAMP_PATTERN})(?:\s.*)?"
)
_VTT_METADATA_REGEX = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)")
_MARKUP_REGEX = re.compile(
    r"</?(?:[biusc]|v|font|lang|ruby|rt)(?:[.\s][^<>]{0,200})?>|<[\d:.]{5,20}>|\{\\[^{}]{0,200}\}",
    re.I,
)
# Sound descriptions and speaker changes: "[music]", "(LAUGHS)", the dash of "- ANNA:", and ">>".
_NON_SPEECH_REGEX = re.compile(
    r"\[[^\[\]]{0,80}\]:?|\([A-Z ]{2,40}\)|^\s*\([^()]{0,80}\)\s*$|[♪♫]|^\s*(?:>>+|-(?!\d))"
)
_SPEAKER_LABEL_REGEX = re.compile(r"^\s*[A-Z][A-Z\d_ ]{1,24}:\s(?=.*[a-z])")
# ANSI color codes, NUL and the word joiner.
_INVISIBLE_REGEX = re.compile(r"\x1b\[[\d;]{0,20}m|[\0\u2060]")
_MAX_ROLLING_GAP_SECONDS = 0.05


class _CueBlock(NamedTuple):
    start: float
    end: float
    lines: list[str]


def parse_timestamp(text: str) -> float:
    """Convert "61.5", "1:01.5" or "00:01:01,500" to seconds. Return NaN for anything else."""
    parts = unicodedata.normalize("NFKC", text).replace(",", ".").removesuffix("s").split(":")
    try:
        values = [float(part) for part in reversed(parts)]
    except ValueError:
        return math.nan
    if len(parts) > 3 or "-" in text or not all(map(math.isfinite, values)):
        return math.nan
    return sum(value * 60**exponent for exponent, value in enumerate(values))


def read_transcript(path: Path) -> tuple[SubtitleCue, ...]:
    """Read a file with `parse_transcript`. The message of any `InputError` starts with `path`."""
    try:
        with path.open("rb") as file:
            return parse_transcript(file.read(get_limits().max_transcript_bytes + 1))
    except OSError as error:
        raise InputError(
            f"{path}: The transcript cannot be read: {error.strerror}. Check its path and "
            "permissions."
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def parse_transcript(content: bytes) -> tuple[SubtitleCue, ...]:
    """Parse a transcript, whose format is detected from its content.

    Returns:
        The cues that contain speech, without markup, sorted by start time.

    Raises:
        InputError: The transcript is over the size limit, is malformed or has no timed words.
    """
    max_bytes = get_limits().max_transcript_bytes
    if len(content) > max_bytes:
        raise InputError(
            f"The transcript is over the limit of {max_bytes // MEGABYTE} MB. Give only the part "
            "for this clip."
        )
    text = decode_text(content).replace("\ufeff", "").strip("\x1a \t\r\n")
    all_cues = _parse_json_cues(text) if text.startswith(("{", "[")) else _parse_subtitle_cues(text)
    cues = sorted((cue for cue in all_cues if cue.text), key=lambda cue: cue.start)
    if not cues:
        raise InputError(
            "The transcript has no timed words. It must be SRT, WebVTT or Whisper's JSON."
        )
    return tuple(cues)


def _parse_subtitle_cues(text: str) -> Iterator[SubtitleCue]:
    """Parse SRT or WebVTT, and drop the repeated lines of rolling captions."""
    is_vtt = text.startswith("WEBVTT")
    is_rolling = is_vtt and "</c>" in text
    previous_lines: list[str] = []
    previous_end = -1.0
    for block in _parse_cue_blocks(text, is_vtt):
        lines = [line for line in block.lines if line]
        # In automatic captions, each cue starts by repeating the last line of the previous cue.
        repeats_previous_line = (
            (is_rolling or len(lines) > 1)
            and lines[:1] == previous_lines[-1:]
            and block.start - previous_end < _MAX_ROLLING_GAP_SECONDS
        )
        new_lines = lines[1:] if repeats_previous_line else lines
        previous_lines, previous_end = lines, block.end
        yield SubtitleCue(block.start, max(block.start, block.end), " ".join(new_lines))


def _parse_cue_blocks(text: str, is_vtt: bool) -> list[_CueBlock]:
    blocks: list[_CueBlock] = []
    is_in_cue, follows_blank_line = False, True
    lines = re.split(r"\r\n?|\n", text)
    for line_number, (line, next_line) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        is_cue_identifier = _TIMING_LINE_REGEX.fullmatch(next_line) and (
            follows_blank_line or line.strip().isdigit()
        )
        if timing := _TIMING_LINE_REGEX.fullmatch(line):
            blocks.append(
                _CueBlock(parse_timestamp(timing["start"]), parse_timestamp(timing["end"]), [])
            )
            is_in_cue = True
        elif "-->" in line and re.match(r"\s*\d+:\d", line):
            raise InputError(
                f"Line {line_number} of the transcript has an invalid time: {line[:80]!r}. Write "
                "it as 00:01:01,500 --> 00:01:03,000."
            )
        elif is_vtt and follows_blank_line and _VTT_METADATA_REGEX.match(line):
            is_in_cue = False
        elif is_in_cue and not is_cue_identifier:
            blocks[-1].lines.append(_extract_speech(line))
        follows_blank_line = not line.strip()
    return blocks


def _extract_speech(line: str) -> str:
    """Remove markup, invisible characters, sound descriptions and speaker labels."""
    text = html.unescape(_MARKUP_REGEX.sub("", line.replace("\\N", " ")))
    text = _INVISIBLE_REGEX.sub("", text)
    return " ".join(_SPEAKER_LABEL_REGEX.sub("", _NON_SPEECH_REGEX.sub(" ", text)).split())


def _parse_json_cues(text: str) -> list[SubtitleCue]:
    """Parse the output of openai-whisper, OpenAI's API, whisperX, whisper.cpp or transformers."""
    try:
        document = json.loads(text)
        if isinstance(document, list):
            document = {"segments": document}
        segments = (
            document.get("segments")
            or document.get("transcription")
            or document.get("chunks")
            or [document]
        )
        return [
            SubtitleCue(*_parse_json_span(segment), _extract_speech(segment["text"]))
            for segment in segments
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            "The transcript is not Whisper's JSON, or is damaged. Export it again as JSON, SRT or "
            "WebVTT."
        ) from error


def _parse_json_span(segment: dict[str, Any]) -> Span:
    """Return a segment's times in seconds. A missing start is 0, and a missing end is infinite."""
    if "offsets" in segment:
        return segment["offsets"]["from"] / 1000, segment["offsets"]["to"] / 1000
    start, end = segment.get("timestamp") or (segment.get("start"), segment.get("end"))
    start, end = float(start or 0), math.inf if end is None else float(end)
    if not math.isfinite(start) or math.isnan(end):
        raise ValueError(f"start={start} and end={end} must be numbers")
    return start, end
