"""Parakeet's preprocessing, frame counts and word times."""

import numpy as np
import pytest

from mswohhf.asr.parakeet import (
    LEADING_PADDING_FRAMES,
    TRAILING_PADDING_FRAMES,
    compute_spectrogram,
)
from mswohhf.core.segment import slice_waveform
from mswohhf.media.normalization import normalize_peak
from mswohhf.media.vad import SpeechSegment


@pytest.mark.slow
def test_the_unpadded_spectrogram_matches_transformers(speech_waveform):
    from transformers import ParakeetFeatureExtractor

    expected = ParakeetFeatureExtractor()(normalize_peak(speech_waveform), sampling_rate=16_000)

    actual = compute_spectrogram(speech_waveform)[
        8 * LEADING_PADDING_FRAMES : -8 * TRAILING_PADDING_FRAMES
    ]

    np.testing.assert_allclose(actual, expected.input_features[0][:-1], atol=1e-3)


@pytest.mark.parametrize("sample_count", [1, 1599, 1600, 1921, 23 * 16_000])
def test_an_utterance_of_any_length_has_one_frame_per_100_ms(
    analyzer, speech_waveform, sample_count
):
    utterance = SpeechSegment(
        np.resize(speech_waveform[16_000:], sample_count), 2.0, 2.0 + sample_count / 16_000
    )

    (segment,) = analyzer.get_extractor().get_audio_extractor().encode_audio([utterance])

    assert len(segment.audio.times) == 1 + sample_count // 1600
    assert np.isfinite(segment.audio.values).all()
    assert np.isfinite(segment.acoustics.ctc_log_probs).all()


def test_the_time_span_of_a_word_contains_that_word(analyzer, video_path, speech_waveform):
    words = analyzer.analyze(video_path, asr="parakeet", modalities=["text"]).segments[0].words
    whisper = analyzer.get_extractor().get_recognizer("whisper")

    for word in (words[2], words[-1]):
        hypothesis = whisper.transcribe(
            slice_waveform(speech_waveform, word.start - 0.12, word.end + 0.12)
        )
        assert word.text[:5] in "".join(decoded.text.lower() for decoded in hypothesis)
        assert 0.2 < word.end - word.start < 0.9
