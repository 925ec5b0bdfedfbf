"""Prosodic features: pitch, periodicity, energy and MFCCs, every 20 ms.

The pitch, energy and MFCCs equal librosa's, which a test verifies. librosa itself is not used,
because it takes over a second to start.
"""

import math

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from mswohhf.asr.spectrogram import compute_mel_power
from mswohhf.core.segment import SAMPLE_RATE, FloatArray, Waveform
from mswohhf.features import MIN_PITCH_HZ, VOICING_THRESHOLD

HOP_LENGTH = 320
"""Samples between frames."""
_FRAME_LENGTH = 1024
_MAX_PITCH_HZ = 500
_MIN_PERIOD = SAMPLE_RATE // _MAX_PITCH_HZ
_MAX_PERIOD = math.ceil(SAMPLE_RATE / MIN_PITCH_HZ)
_YIN_THRESHOLD = 0.1
_FFT_SIZE = 512
_MEL_COUNT = 40
_MFCC_COUNT = 20
_DYNAMIC_RANGE_DB = 80


def extract_prosody(waveform: Waveform) -> FloatArray:
    """Compute the prosodic features of centered frames.

    Returns:
        Shape (1 + samples // `HOP_LENGTH`, `PROSODY_DIM`). The columns are the pitch in octaves
        above `MIN_PITCH_HZ`, the periodicity, the log RMS energy and 20 MFCCs.
    """
    frames = sliding_window_view(np.pad(waveform, _FRAME_LENGTH // 2), _FRAME_LENGTH)[::HOP_LENGTH]
    periods = _estimate_periods(frames)
    periodicity = _compute_periodicity(frames, periods)
    # YIN returns a pitch even for silence, so the contour interpolates between voiced frames.
    voiced_indices = np.flatnonzero(periodicity > VOICING_THRESHOLD)
    octaves = np.log2(SAMPLE_RATE / periods / MIN_PITCH_HZ)
    if len(voiced_indices):
        pitch = np.interp(range(len(frames)), voiced_indices, octaves[voiced_indices])
    else:
        pitch = np.zeros_like(octaves)
    log_energy = np.log(np.sqrt(np.square(frames).mean(1)) + 1e-3)
    mfcc = _compute_mfcc(waveform)
    return np.column_stack([pitch, periodicity, log_energy, mfcc]).astype(np.float32)


def _estimate_periods(frames: FloatArray) -> np.ndarray:
    """Estimate each frame's pitch period in samples, by YIN (de Cheveigné and Kawahara, 2002)."""
    spectra = torch.fft.rfft(torch.tensor(frames), _FRAME_LENGTH + 256)
    autocorrelation = torch.fft.irfft(spectra.real.square() + spectra.imag.square()).numpy()
    leading_energy = np.square(frames[:, :_MAX_PERIOD]).cumsum(1)
    leading_energy[:, 0] = 0
    # The difference function from a lag of 1, then its cumulative mean normalized form (CMND).
    difference = (
        2 * (autocorrelation[:, :1] - autocorrelation[:, 1 : _MAX_PERIOD + 1]) - leading_energy
    )
    cumulative_mean = difference.cumsum(1) / np.arange(1, _MAX_PERIOD + 1)
    cmnd = (difference / (cumulative_mean + np.finfo(np.float32).tiny))[:, _MIN_PERIOD - 1 :]

    # Select the first local minimum below the threshold, or else the global minimum.
    padded = np.pad(cmnd, ((0, 0), (1, 1)), constant_values=np.inf)
    is_trough = (cmnd < padded[:, :-2]) & (cmnd <= padded[:, 2:]) & (cmnd < _YIN_THRESHOLD)
    indices = np.where(is_trough.any(1), is_trough.argmax(1), cmnd.argmin(1))
    # Refine it by parabolic interpolation.
    left, center, right = np.take_along_axis(padded, indices[:, None] + np.arange(3), 1).T
    slope, curvature = (right - left) / 2, left + right - 2 * center
    shift = np.divide(
        slope, curvature, out=np.zeros(len(indices)), where=np.abs(slope) < np.abs(curvature)
    )
    return _MIN_PERIOD + indices - shift


def _compute_periodicity(frames: FloatArray, periods: np.ndarray) -> FloatArray:
    """Return each frame's normalized autocorrelation at a lag of one pitch period."""
    windows = sliding_window_view(frames[:, _FRAME_LENGTH // 4 :], _FRAME_LENGTH // 2, axis=1)
    unshifted, shifted = windows[:, 0], windows[range(len(frames)), periods.round().astype(int)]
    norms = np.linalg.norm(unshifted, axis=1) * np.linalg.norm(shifted, axis=1)
    return ((unshifted * shifted).sum(1) / (norms + 1e-6)).astype(np.float32)


def _compute_mfcc(waveform: Waveform) -> FloatArray:
    """Return shape (frames, 20): the orthonormal DCT-II of the log mel spectrogram."""
    power = compute_mel_power(
        waveform, torch.hann_window(_FFT_SIZE), _FFT_SIZE, HOP_LENGTH, _MEL_COUNT
    )
    decibels = 10 * power.clamp(min=1e-10).log10()
    decibels = decibels.clamp(min=decibels.max() - _DYNAMIC_RANGE_DB)
    dct_basis = torch.outer(
        torch.arange(_MEL_COUNT) + 0.5, torch.arange(_MFCC_COUNT) * math.pi / _MEL_COUNT
    ).cos()
    return (decibels.T @ (dct_basis / dct_basis.norm(dim=0))).numpy()
