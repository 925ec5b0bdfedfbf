"""Voice activity detection and segmentation into utterances."""

import numpy as np
import pytest

from mswohhf.media.vad import MAX_UTTERANCE_SECONDS, segment_speech


@pytest.mark.parametrize("gain", [1, 0.001])
def test_speech_after_long_silence_is_detected_at_any_gain(speech_waveform, gain):
    ((_, start, end),) = segment_speech(np.pad(speech_waveform * gain, (20 * 16_000, 0)))

    assert 19 < start < 20.4
    assert end > 23.5


def test_long_speech_is_split_into_ordered_utterances(speech_waveform):
    spans = np.array(
        [(segment.start, segment.end) for segment in segment_speech(np.tile(speech_waveform, 12))]
    )

    assert len(spans) > 3
    assert np.ptp(spans, axis=1).sum() > 0.95 * 12 * len(speech_waveform) / 16_000
    assert (np.diff(spans.ravel()) >= 0).all()
    assert np.ptp(spans, axis=1).max() <= MAX_UTTERANCE_SECONDS + 0.1
