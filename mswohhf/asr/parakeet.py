"""Preprocessing and loading of Parakeet CTC 0.6B, the acoustic model.

Its CTC output verifies and aligns every recognizer's words and is the corrector's acoustic
evidence. Its hidden states are the audio features.
"""

import numpy as np
import torch

from mswohhf.asr.spectrogram import compute_mel_power
from mswohhf.backends import Backend
from mswohhf.backends.base import PARAKEET_SUBSAMPLING_FACTOR, ParakeetRunner
from mswohhf.core.segment import FloatArray, Waveform
from mswohhf.media.normalization import normalize_peak, pad_to_min_length

_FEATURE_LAYERS = (8, 11)
"""Layer 8 separates tones of voice best. Layers after 11 correlate better with MOSI's labels, but
through the meaning of the words, which the audio features should not encode."""
LEADING_PADDING_FRAMES, TRAILING_PADDING_FRAMES = 3, 2
"""Frames of background level around an utterance. Without them, words at an abrupt boundary are
often deleted. The model's output includes these frames."""
_MEL_BIN_COUNT = 80


def compute_spectrogram(waveform: Waveform) -> FloatArray:
    """Compute Parakeet's input: a log-mel spectrogram, standardized over the utterance and padded.

    Returns:
        Shape (steps, 80), with one step for each 10 ms.
    """
    samples = pad_to_min_length(normalize_peak(waveform))
    preemphasized = np.r_[samples[:1], samples[1:] - 0.97 * samples[:-1]]
    window = torch.hann_window(400, periodic=False)
    power = compute_mel_power(preemphasized, window, 512, 160, _MEL_BIN_COUNT)
    log_mel = (power[:, :-1].T + 2**-24).log()
    steps = ((log_mel - log_mel.mean(0)) / (log_mel.std(0) + 1e-5)).numpy()
    background = np.quantile(steps, 0.05, axis=0).astype(np.float32)
    leading, trailing = (
        np.tile(background, (PARAKEET_SUBSAMPLING_FACTOR * frame_count, 1))
        for frame_count in (LEADING_PADDING_FRAMES, TRAILING_PADDING_FRAMES)
    )
    return np.vstack([leading, steps, trailing])


def load_parakeet(backend: Backend) -> ParakeetRunner:
    """Load the backend's Parakeet, which returns the hidden states that serve as audio features."""
    return backend.load_parakeet(_FEATURE_LAYERS, compute_spectrogram)
