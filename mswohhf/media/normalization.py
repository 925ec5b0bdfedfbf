"""Level normalization, padding and low-frequency noise removal for waveforms."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mswohhf.core.segment import SAMPLE_RATE, Waveform

_MIN_MODEL_INPUT_SAMPLES = SAMPLE_RATE // 10
_TARGET_PEAK = 0.9
_CUTOFF_HZ = 75
_MAX_LOW_FREQUENCY_POWER_RATIO = 0.6
_FFT_SIZE = 4096
_TARGET_WINDOW_COUNT = 400


def normalize_peak(waveform: Waveform) -> Waveform:
    """Scale to a peak of 0.9, because the VAD and the recognizers miss very quiet speech."""
    return waveform * (_TARGET_PEAK / max(float(np.abs(waveform).max(initial=0.0)), 1e-9))


def normalize_variance(waveform: Waveform) -> Waveform:
    """Scale to zero mean and unit variance.

    wav2vec2 expects this, and it makes the prosodic features independent of microphone gain.
    """
    return (waveform - waveform.mean()) / (waveform.std() + 1e-9)


def pad_to_min_length(waveform: Waveform) -> Waveform:
    """Append zeros up to 0.1 s, so that the input fills a speech model's convolution windows."""
    return np.pad(waveform, (0, max(0, _MIN_MODEL_INPUT_SAMPLES - len(waveform))))


def apply_high_pass(waveform: Waveform) -> Waveform:
    """Remove the band below 75 Hz if it holds over 60% of the power, or else return `waveform`.

    A DC offset, mains hum or rumble would otherwise determine the level instead of the speech.
    """
    window_size = min(len(waveform), _FFT_SIZE)
    hop_length = max(window_size // 2, len(waveform) // _TARGET_WINDOW_COUNT, 1)
    windows = sliding_window_view(waveform, window_size)[::hop_length]
    power = np.square(np.abs(np.fft.rfft(windows * np.hanning(window_size)))).sum(0)
    low_frequency_power = power[np.fft.rfftfreq(window_size, 1 / SAMPLE_RATE) < _CUTOFF_HZ].sum()
    if low_frequency_power <= _MAX_LOW_FREQUENCY_POWER_RATIO * power.sum():
        return waveform
    from scipy import signal  # Imported here because it is slow to import and rarely needed.

    # The filter is steep enough to attenuate mains hum by 80 dB and pass the lowest voices.
    taps = signal.firwin(4001, _CUTOFF_HZ, window=("kaiser", 9), pass_zero=False, fs=SAMPLE_RATE)
    padded = np.pad(waveform - waveform.mean(), len(taps) // 2, "reflect", reflect_type="odd")
    return signal.oaconvolve(padded, taps.astype(np.float32), "valid")
