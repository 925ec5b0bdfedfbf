"""Comparisons that the tests of the speech and media packages share."""

import torch

from mswohhf.core.text import normalize_text

SPEECH_REFERENCE = "i really enjoyed this film and the ending was wonderful"
"""The normalized reference transcript of the `speech_waveform` and `video_path` fixtures."""


def normalize_transcript(analysis):
    """Return the transcript of `analysis` as normalized words, joined by spaces."""
    return " ".join(normalize_text(analysis.transcript))


def compute_relative_error(actual, expected):
    """Return the L2 norm of `actual - expected`, divided by that of `expected`."""
    actual, expected = torch.as_tensor(actual), torch.as_tensor(expected)
    return float((actual - expected).norm() / expected.norm())
