"""Voice activity detection (VAD) and segmentation into utterances, with Silero VAD.

Recognizers receive only the detected utterances, because they hallucinate words in silence.
"""

from typing import Any, NamedTuple

import numpy as np

from mswohhf.core.segment import SAMPLE_RATE, Span, Waveform, slice_waveform
from mswohhf.media.normalization import apply_high_pass, normalize_peak

MAX_UTTERANCE_SECONDS = 15.0
_SHORT_UTTERANCE_SECONDS = 4.0
_MAX_MERGED_PAUSE_SECONDS = 1.0
_MARGIN_SECONDS = 1.0
_EXTENSION_SECONDS = 3.0
_MIN_EXTENSION_LEVEL_RATIO = 0.6
# At the default threshold of 0.5, the VAD misses muffled speech. Noise and tones stay under 0.2.
_LENIENT_OPTIONS = {"threshold": 0.3, "neg_threshold": 0.25, "min_speech_duration_ms": 100}
_STRICT_OPTIONS = {"threshold": 0.7, "neg_threshold": 0.25, "min_speech_duration_ms": 300}

_FRAME_SAMPLES = SAMPLE_RATE // 20
# Amplitude ratios to the loudest frame. A region below the first is searched for speech, and speech
# in it that is below the second is amplified to the third. The 6 dB between the first two
# prevent amplification of only a part of one speaker's speech.
_SEARCH_LEVEL_RATIO = 10 ** (-18 / 20)
_AMPLIFICATION_LEVEL_RATIO = 10 ** (-24 / 20)
_TARGET_LEVEL_RATIO = 10 ** (-6 / 20)
# In a region shorter than one second, the VAD classifies a breath as speech.
_MIN_REGION_FRAMES = 20
_DECAY_FRAMES = 3


class SpeechSegment(NamedTuple):
    """The waveform of one utterance, with its start and end in the clip, in seconds."""

    waveform: Waveform
    start: float
    end: float


def segment_speech(waveform: Waveform, offset: float = 0.0) -> list[SpeechSegment]:
    """Split `waveform` into utterances, after `amplify_quiet_speech`.

    Args:
        waveform: The audio of a clip.
        offset: The time of its first sample, in seconds, which is added to the returned times.
    """
    waveform = amplify_quiet_speech(waveform)
    return [
        SpeechSegment(slice_waveform(waveform, start, end), offset + start, offset + end)
        for start, end in _find_utterance_spans(waveform)
    ]


def detect_speech_lenient(waveform: Waveform) -> list[Span]:
    """Return the padded spans of speech, with a threshold that favors recall."""
    return _run_vad(waveform, _LENIENT_OPTIONS)


def detect_speech_strict(waveform: Waveform) -> list[Span]:
    """Return the padded spans of speech, with a threshold that favors precision."""
    return _run_vad(waveform, _STRICT_OPTIONS)


def _run_vad(waveform: Waveform, threshold_options: dict[str, Any]) -> list[Span]:
    if not waveform.any():
        return []
    from faster_whisper.vad import VadOptions, get_speech_timestamps  # This imports torch.

    options = VadOptions(
        max_speech_duration_s=MAX_UTTERANCE_SECONDS,
        min_silence_duration_ms=250,
        speech_pad_ms=250,
        **threshold_options,
    )
    chunks = get_speech_timestamps(normalize_peak(waveform), options, SAMPLE_RATE)
    return [(chunk["start"] / SAMPLE_RATE, chunk["end"] / SAMPLE_RATE) for chunk in chunks]


def _find_utterance_spans(waveform: Waveform) -> list[Span]:
    """Merge the VAD's spans into utterances. Speech that fits in one utterance is never split."""
    spans = detect_speech_lenient(waveform)
    if not spans:
        return []
    (speech_start, _), (_, speech_end) = spans[0], spans[-1]
    if speech_end - speech_start <= MAX_UTTERANCE_SECONDS:
        # The VAD misses the fading end of a sentence, which a recognizer can still transcribe.
        start, end = speech_start - _MARGIN_SECONDS, speech_end + _MARGIN_SECONDS
        return [_extend_into_loud_audio(waveform, start, end)]
    utterances = [spans[0]]
    for start, end in spans[1:]:
        previous_start, previous_end = utterances[-1]
        # A short phrase carries little sentiment alone, so it is merged with the next.
        if (
            previous_end - previous_start < _SHORT_UTTERANCE_SECONDS
            and start - previous_end < _MAX_MERGED_PAUSE_SECONDS
            and end - previous_start <= MAX_UTTERANCE_SECONDS
        ):
            utterances[-1] = (previous_start, end)
        else:
            utterances.append((start, end))
    return utterances


def _extend_into_loud_audio(waveform: Waveform, start: float, end: float) -> Span:
    """Extend a span on each side where the adjacent audio is almost as loud, and clamp it.

    The VAD can miss several seconds of muffled speech that is as loud as the speech it detects.
    """

    def measure_level(start: float, end: float) -> float:
        samples = slice_waveform(waveform, start, end)
        return float(samples.std()) if len(samples) else 0.0

    min_level = measure_level(start, end) * _MIN_EXTENSION_LEVEL_RATIO
    if measure_level(start - _EXTENSION_SECONDS, start) > min_level:
        start -= _EXTENSION_SECONDS
    if measure_level(end, end + _EXTENSION_SECONDS) > min_level:
        end += _EXTENSION_SECONDS
    return max(start, 0.0), min(end, len(waveform) / SAMPLE_RATE)


def amplify_quiet_speech(waveform: Waveform) -> Waveform:
    """Amplify speech that is over 24 dB below the loudest frame, or else return `waveform` itself.

    The VAD and the recognizers miss a distant speaker next to a close one or a loud transient.
    """
    frame_count = len(waveform) // _FRAME_SAMPLES
    levels = waveform[: frame_count * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES).std(1)
    peak_level, gains = levels.max(initial=0.0), np.ones(frame_count)
    is_quiet = levels < _SEARCH_LEVEL_RATIO * peak_level
    quiet_regions = np.flatnonzero(np.diff(is_quiet, prepend=False, append=False)).reshape(-1, 2)
    for start_frame, stop_frame in quiet_regions:
        # The edges of a region contain the decay and the onset of the adjacent loud sounds.
        if start_frame > 0:
            start_frame += _DECAY_FRAMES
        if stop_frame < frame_count:
            stop_frame -= _DECAY_FRAMES
        if stop_frame - start_frame < _MIN_REGION_FRAMES:
            continue
        region = waveform[start_frame * _FRAME_SAMPLES : stop_frame * _FRAME_SAMPLES]
        for start, end in detect_speech_strict(apply_high_pass(region)):
            speech_frames = slice(
                start_frame + round(start * SAMPLE_RATE / _FRAME_SAMPLES),
                start_frame + round(end * SAMPLE_RATE / _FRAME_SAMPLES),
            )
            speech_level = levels[speech_frames].max()
            if 0 < speech_level < _AMPLIFICATION_LEVEL_RATIO * peak_level:
                gains[speech_frames] = _TARGET_LEVEL_RATIO * peak_level / speech_level
    if (gains == 1).all():
        return waveform
    amplified = waveform - waveform.mean()
    # The gain is interpolated linearly within each frame, to prevent clicks.
    start_gains = np.minimum(gains, np.r_[gains[0], gains[:-1]])
    end_gains = np.r_[start_gains[1:], gains[-1]]
    ramps = np.linspace(start_gains, end_gains, _FRAME_SAMPLES, axis=1, dtype=np.float32)
    amplified[: ramps.size] *= ramps.ravel()
    return amplified
