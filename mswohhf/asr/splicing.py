"""Splitting and concatenation of segments, with their audio, CTC output and feature frames."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mswohhf.asr.ctc import BLANK_ID, CTC_FRAME_SECONDS
from mswohhf.core.segment import SAMPLE_RATE, FeatureFrames, Segment, UtteranceAudio

_SILENCE_TOKEN_LOG_PROB = -30.0


def split_segment(segment: Segment, boundaries: Sequence[int]) -> list[Segment]:
    """Split `segment` before each of the ascending word indices in `boundaries`.

    Audio and frames are cut midway between the two words at a boundary.
    """
    if not boundaries:
        return [segment]
    words, acoustics = segment.words, segment.acoustics
    word_ranges = pairwise([0, *boundaries, len(words)])
    subsegments = [replace(segment, words=words[start:stop]) for start, stop in word_ranges]
    if acoustics is None:
        return subsegments
    cut_times = (
        round(((words[index - 1].end or 0) + (words[index].start or 0)) / 2, 3)
        for index in boundaries
    )
    spans = pairwise([acoustics.start, *cut_times, acoustics.end])
    return [
        replace(
            subsegment,
            acoustics=_slice_acoustics(acoustics, *span),
            audio=subsegment.audio and subsegment.audio.select_span(*span),
            video=subsegment.video and subsegment.video.select_span(*span),
        )
        for subsegment, span in zip(subsegments, spans, strict=True)
    ]


def _slice_acoustics(acoustics: UtteranceAudio, start: float, end: float) -> UtteranceAudio:
    """Slice by time. A slice at either end keeps the CTC frames of the silence padding there."""
    start_frame = (
        round((start - acoustics.ctc_start) / CTC_FRAME_SECONDS) if start > acoustics.start else 0
    )
    end_frame = round((end - acoustics.ctc_start) / CTC_FRAME_SECONDS)
    stop_frame = max(end_frame, start_frame + 1) if end < acoustics.end else None
    log_probs = acoustics.ctc_log_probs[start_frame:stop_frame]
    ctc_start = acoustics.ctc_start + start_frame * CTC_FRAME_SECONDS
    return UtteranceAudio(start, end, acoustics.slice_waveform(start, end), log_probs, ctc_start)


def concatenate_segments(first: Segment, second: Segment) -> Segment:
    """Concatenate two segments that have audio, and fill the time between them with silence."""
    assert first.acoustics
    assert second.acoustics
    return replace(
        first,
        words=first.words + second.words,
        acoustics=_concatenate_acoustics(first.acoustics, second.acoustics),
        audio=FeatureFrames.concatenate([first.audio, second.audio]),
        video=FeatureFrames.concatenate([first.video, second.video]),
    )


def _concatenate_acoustics(first: UtteranceAudio, second: UtteranceAudio) -> UtteranceAudio:
    padded_first = np.zeros(round((second.start - first.start) * SAMPLE_RATE), np.float32)
    padded_first[: len(first.waveform)] = first.waveform[: len(padded_first)]
    waveform = np.r_[padded_first, second.waveform]

    second_offset = round((second.ctc_start - first.ctc_start) / CTC_FRAME_SECONDS)
    frame_count = second_offset + len(second.ctc_log_probs)
    log_probs = np.full((frame_count, BLANK_ID + 1), _SILENCE_TOKEN_LOG_PROB, np.float32)
    log_probs[:, BLANK_ID] = 0.0
    for offset, source in (
        (0, first.ctc_log_probs[:frame_count]),
        (second_offset, second.ctc_log_probs),
    ):
        # The two paddings may overlap. There, the frame with the less probable blank is kept.
        target = log_probs[offset : offset + len(source)]
        is_less_blank = source[:, BLANK_ID] <= target[:, BLANK_ID]
        target[is_less_blank] = source[is_less_blank]
    return UtteranceAudio(first.start, second.end, waveform, log_probs, first.ctc_start)
