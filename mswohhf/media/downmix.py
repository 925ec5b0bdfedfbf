"""Downmixing of multichannel audio to mono, without canceling or masking any speech."""

import numpy as np

from mswohhf.core.segment import FloatArray, Waveform
from mswohhf.media.normalization import apply_high_pass
from mswohhf.media.vad import detect_speech_strict

_MIN_SAME_SOURCE_CORRELATION = 0.5
"""The absolute correlation from which two channels are taken to carry the same source."""
_MAX_SPEECH_DURATION_RATIO = 20
"""A channel is dropped if another has more than this many times as much speech."""


def downmix_channels(channels: FloatArray) -> Waveform:
    """Mix channels to mono. For an ordinary recording, the result is their mean.

    Silent channels are dropped, and inverted channels are flipped. If the channels carry different
    sources, those with almost no speech are dropped too.

    Args:
        channels: Shape (channels, samples), at `SAMPLE_RATE`. It is modified in place.
    """
    for channel in channels:
        channel[:] = apply_high_pass(channel)
    active_channels = [channel for channel in channels if channel.any()] or [channels[0]]
    correlations = _correlate_with_loudest(active_channels)
    if min(map(abs, correlations)) < _MIN_SAME_SOURCE_CORRELATION:
        speech_durations = [
            sum(end - start for start, end in detect_speech_strict(channel))
            for channel in active_channels
        ]
        active_channels = [
            channel
            for channel, duration in zip(active_channels, speech_durations, strict=True)
            if duration >= max(speech_durations) / _MAX_SPEECH_DURATION_RATIO
        ]
        correlations = _correlate_with_loudest(active_channels)
    mono = np.zeros(channels.shape[1], np.float32)
    for channel, correlation in zip(active_channels, correlations, strict=True):
        # Channels of opposite polarity would cancel if they were added.
        mono += channel if correlation >= 0 else -channel
    mono /= len(active_channels)
    return mono


def _correlate_with_loudest(channels: list[Waveform]) -> list[float]:
    """Return each channel's Pearson correlation with the loudest, or 1 for a constant channel."""
    deviations = [float(channel.std()) for channel in channels]
    loudest = channels[int(np.argmax(deviations))]
    standardized = (loudest - loudest.mean()) / (max(deviations) + 1e-20)
    return [
        float((standardized * channel).mean()) / deviation if deviation else 1.0
        for channel, deviation in zip(channels, deviations, strict=True)
    ]
