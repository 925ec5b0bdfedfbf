"""Acted clips with a known emotional span: single recordings, and emotional-neutral splices.

Waveforms are spliced rather than features, because Parakeet's states in each half depend on the
other half.
"""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mswohhf.core.segment import SAMPLE_RATE, Span, Waveform, slice_waveform
from mswohhf.datasets.ravdess import VALENCE_BY_EMOTION, RavdessRecording
from mswohhf.media.clip import read_clip
from mswohhf.media.playback import encode_wav
from mswohhf.runtime.caching import load_or_create

_FRAME_SAMPLES = SAMPLE_RATE // 20
_SPEECH_RANGE_DB = 25
_PAUSE_SECONDS = (0.05, 0.15, 0.4, 1.0)
"""The durations of the silence that may be kept at each end of a recording."""


@dataclass(frozen=True)
class ActedClip:
    """An acted clip, with the times of its emotional and neutral speech in seconds."""

    actor: int
    clip: Path
    text: str
    valence: int
    """-1, 0 or 1."""
    emotional_span: Span
    """The speech that has `valence`."""
    neutral_span: Span | None = None
    """The neutral half of a splice."""


def build_acted_clip(recording: RavdessRecording) -> ActedClip:
    """Locate the speech in a single recording."""
    speech_span = _find_speech_span(read_clip(recording.clip).waveform)
    return ActedClip(
        recording.actor,
        recording.clip,
        recording.sentence,
        VALENCE_BY_EMOTION[recording.emotion],
        speech_span,
    )


def build_spliced_clips(
    recordings: Sequence[RavdessRecording], count_per_actor: int
) -> list[ActedClip]:
    """Splice emotional and neutral recordings of each actor, and cache the files.

    The splices are balanced between positive and negative valence, and between the two orders.
    """
    clips = []
    for actor in sorted({recording.actor for recording in recordings}):
        rng = random.Random(actor)
        actor_recordings = [recording for recording in recordings if recording.actor == actor]
        recordings_by_valence = {
            sign: [
                recording
                for recording in actor_recordings
                if VALENCE_BY_EMOTION[recording.emotion] == sign
            ]
            for sign in (-1, 0, 1)
        }
        for index in range(count_per_actor):
            if recordings_by_valence[0] and (
                emotional := recordings_by_valence[(1, -1)[index % 2]]
            ):
                pair = rng.choice(emotional), rng.choice(recordings_by_valence[0])
                clips.append(_splice_recordings(*pair, index % 4 < 2, rng.choice(_PAUSE_SECONDS)))
    return clips


def _splice_recordings(
    emotional: RavdessRecording,
    neutral: RavdessRecording,
    is_emotion_first: bool,
    pause_seconds: float,
) -> ActedClip:
    recordings = (emotional, neutral) if is_emotion_first else (neutral, emotional)
    spliced_waveform, spans = np.zeros(0, np.float32), {}
    for recording in recordings:
        waveform = read_clip(recording.clip).waveform
        start, end = _find_speech_span(waveform)
        offset = len(spliced_waveform) / SAMPLE_RATE - max(start - pause_seconds, 0)
        spans[recording] = start + offset, end + offset
        spliced_waveform = np.r_[
            spliced_waveform, slice_waveform(waveform, start - pause_seconds, end + pause_seconds)
        ]
    wav = encode_wav(spliced_waveform)
    name = f"spliced/{hashlib.sha256(wav).hexdigest()[:24]}.wav"
    clip = load_or_create(name, lambda path: path.write_bytes(wav), Path)
    text = " ".join(recording.sentence for recording in recordings)
    return ActedClip(
        neutral.actor,
        clip,
        text,
        VALENCE_BY_EMOTION[emotional.emotion],
        spans[emotional],
        spans[neutral],
    )


def _find_speech_span(waveform: Waveform) -> Span:
    """Find the span from the first to the last 50 ms frame within 25 dB of the loudest."""
    frame_count = len(waveform) // _FRAME_SAMPLES
    levels = waveform[: frame_count * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES).std(1)
    speech_frames = np.flatnonzero(levels >= levels.max() * 10 ** (-_SPEECH_RANGE_DB / 20))
    start, stop = speech_frames[0] * _FRAME_SAMPLES, (speech_frames[-1] + 1) * _FRAME_SAMPLES
    return float(start / SAMPLE_RATE), float(stop / SAMPLE_RATE)
