"""Prosodic features, with librosa as the reference."""

import numpy as np
import pytest

from mswohhf.features import MIN_PITCH_HZ, VOICING_THRESHOLD
from mswohhf.features.prosody import extract_prosody


@pytest.mark.slow
def test_pitch_energy_and_mfcc_match_librosa(speech_waveform):
    import librosa

    frame_options = {"frame_length": 1024, "hop_length": 320}
    pitch = librosa.yin(speech_waveform, fmin=65, fmax=500, sr=16_000, **frame_options)
    mfcc = librosa.feature.mfcc(
        y=speech_waveform, sr=16_000, n_mfcc=20, n_mels=40, n_fft=512, hop_length=320
    )

    features = extract_prosody(speech_waveform)

    is_voiced = features[:, 1] > VOICING_THRESHOLD
    assert is_voiced.sum() > 50
    np.testing.assert_allclose(
        MIN_PITCH_HZ * 2 ** features[is_voiced, 0], pitch[is_voiced], rtol=1e-4
    )
    energy = librosa.feature.rms(y=speech_waveform, **frame_options)[0]
    np.testing.assert_allclose(features[:, 2], np.log(energy + 1e-3), atol=1e-4)
    np.testing.assert_allclose(features[:, 3:], mfcc.T, atol=1e-2)


def test_sine_is_voiced_at_its_frequency_and_noise_is_unvoiced():
    tone = np.sin(2 * np.pi * 220 * np.arange(8000) / 16_000).astype(np.float32)
    noise = np.random.default_rng(0).standard_normal(8000, np.float32)

    octaves, periodicity = extract_prosody(tone)[12, :2]

    assert MIN_PITCH_HZ * 2**octaves == pytest.approx(220, rel=0.01)
    assert periodicity > 0.95 > 0.3 > extract_prosody(noise)[12, 1]


@pytest.mark.parametrize("sample_count", [1, 319, 320, 5000])
def test_silence_of_any_length_has_finite_features(sample_count):
    features = extract_prosody(np.zeros(sample_count, np.float32))

    assert features.shape == (1 + sample_count // 320, 23)
    assert np.isfinite(features).all()
