"""The mel spectrogram from which the speech models' inputs and the MFCCs are computed."""

from functools import cache

import torch
from faster_whisper.feature_extractor import FeatureExtractor
from jaxtyping import Float
from torch import Tensor

from mswohhf.core.segment import SAMPLE_RATE, Waveform


def compute_mel_power(
    waveform: Waveform,
    window: Tensor,
    fft_size: int,
    hop_length: int,
    mel_bin_count: int,
    pad_mode: str = "constant",
) -> Float[Tensor, "mel step"]:
    """Compute a mel power spectrogram with centered windows. Sizes are in samples.

    It uses torch because NumPy's matrix product starts threads that compete with the other models.
    """
    samples = torch.from_numpy(waveform)
    stft = torch.stft(
        samples, fft_size, hop_length, len(window), window, pad_mode=pad_mode, return_complex=True
    )
    return _get_mel_filters(fft_size, mel_bin_count) @ (stft.real.square() + stft.imag.square())


@cache
def _get_mel_filters(fft_size: int, mel_bin_count: int) -> Float[Tensor, "mel frequency"]:
    filters = FeatureExtractor.get_mel_filters(SAMPLE_RATE, fft_size, mel_bin_count)
    return torch.from_numpy(filters).float()
