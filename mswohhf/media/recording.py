"""Incremental segmentation of a live recording into utterances at its pauses."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mswohhf.core.config import get_limits
from mswohhf.media.clip import Clip, create_clip_from_samples
from mswohhf.media.playback import encode_pcm_as_wav
from mswohhf.media.vad import MAX_UTTERANCE_SECONDS, detect_speech_lenient

_BYTES_PER_SAMPLE = 2
_HEADER_ALLOWANCE_SAMPLES = 100
# The VAD pads speech by 0.25 s on each side, so either of these implies a pause of about 0.5 s.
_TRAILING_SILENCE_SECONDS = 0.25
_MIN_GAP_SECONDS = 0.02
_LEADING_MARGIN_SECONDS = 0.3
_RETAINED_SILENCE_SECONDS = 1.0
_VAD_INTERVAL_SECONDS = 0.1


class LiveRecording:
    """A growing buffer of 16-bit mono PCM, capped so that its WAV file is within the limits."""

    def __init__(self, sample_rate: int) -> None:
        limits = get_limits()
        self.sample_rate = sample_rate
        self._max_sample_count = min(
            limits.max_seconds * sample_rate,
            limits.max_bytes // _BYTES_PER_SAMPLE - _HEADER_ALLOWANCE_SAMPLES,
        )
        self._pcm = bytearray()
        self._consumed_sample_count = 0
        self._scanned_sample_count = 0

    @property
    def sample_count(self) -> int:
        """The number of complete samples received."""
        return len(self._pcm) // _BYTES_PER_SAMPLE

    @property
    def duration(self) -> float:
        """The length of the recording, in seconds."""
        return self.sample_count / self.sample_rate

    @property
    def is_full(self) -> bool:
        """Whether the recording has reached the limit on a clip's duration or size."""
        return self.sample_count >= self._max_sample_count

    def append_pcm(self, pcm: bytes) -> None:
        """Append little-endian PCM. Anything beyond the limit is discarded."""
        self._pcm += pcm[: _BYTES_PER_SAMPLE * self._max_sample_count - len(self._pcm)]

    def pop_utterances(self, *, has_ended: bool = False) -> list[Clip]:
        """Return the utterances that have ended since the last call.

        Args:
            has_ended: Whether the recording has stopped, which also ends an utterance in progress.
        """
        processed_count = self._consumed_sample_count
        if not has_ended:
            processed_count = max(processed_count, self._scanned_sample_count)
        if self.sample_count - processed_count < _VAD_INTERVAL_SECONDS * self.sample_rate:
            return []
        self._scanned_sample_count = self.sample_count
        offset = self._consumed_sample_count / self.sample_rate
        pending = create_clip_from_samples(self._get_pending_samples(), self.sample_rate)
        spans = detect_speech_lenient(pending.waveform)
        clips = []
        utterance_start, consumed_seconds = None, 0.0
        for index, (start, end) in enumerate(spans):
            if utterance_start is None:
                utterance_start = max(consumed_seconds, start - _LEADING_MARGIN_SECONDS)
            if index + 1 < len(spans):
                next_start, next_end = spans[index + 1]
                # Speech without pauses is split at the VAD's own boundaries.
                is_complete = (
                    next_start - end >= _MIN_GAP_SECONDS
                    or next_end - utterance_start > MAX_UTTERANCE_SECONDS
                )
                latest_end = next_start
            else:
                is_complete = has_ended or pending.duration - end >= _TRAILING_SILENCE_SECONDS
                latest_end = pending.duration
            if is_complete:
                consumed_seconds = min(end + _TRAILING_SILENCE_SECONDS, latest_end)
                clip = pending.trim(utterance_start, consumed_seconds)
                clips.append(replace(clip, start=offset + utterance_start))
                utterance_start = None
        if not spans:
            consumed_seconds = max(0.0, pending.duration - _RETAINED_SILENCE_SECONDS)
        self._consumed_sample_count += round(consumed_seconds * self.sample_rate)
        return clips

    def to_wav(self) -> bytes:
        """Encode the whole recording as a WAV file."""
        return encode_pcm_as_wav(
            bytes(self._pcm[: _BYTES_PER_SAMPLE * self.sample_count]), self.sample_rate
        )

    def _get_pending_samples(self) -> NDArray[np.int16]:
        start_byte = _BYTES_PER_SAMPLE * self._consumed_sample_count
        return np.frombuffer(self._pcm[start_byte : _BYTES_PER_SAMPLE * self.sample_count], "<i2")
