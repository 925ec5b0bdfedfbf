"""Attention weights relative to uniform attention, which makes them comparable between clips."""

import numpy as np
from numpy.typing import NDArray

from mswohhf.core.analysis import Internals
from mswohhf.core.segment import FloatArray, Span
from mswohhf.features import AUDIO_FRAME_SECONDS

MAX_RELATIVE_ATTENTION = 4.0
"""The relative attention at which the color scale saturates."""
NOTABLE_RELATIVE_ATTENTION = 1.5
"""Attention that stays below this relative value everywhere is described as uniform."""


def compute_relative_attention(attention: FloatArray) -> FloatArray:
    """Divide attention weights by their mean over the last axis, so that uniform attention is 1."""
    if not attention.size:
        return attention
    relative_attention: FloatArray = attention / attention.mean(-1, keepdims=True).clip(min=1e-12)
    return relative_attention


def get_word_audio_attention(internals: Internals) -> FloatArray:
    """Return CAFM's attention from words to audio frames, of shape (words, audio frames)."""
    return internals.word_attention[:, : len(internals.audio_times)]


def compute_word_video_attention(internals: Internals) -> FloatArray:
    """Compute the attention rollout from words to video frames, of shape (words, video frames).

    A word reaches the video through TAM's bottleneck tokens: directly, and through the audio
    frames that attended to those tokens.
    """
    direct_token_attention = internals.word_attention[:, len(internals.audio_times) :]
    indirect_token_attention = get_word_audio_attention(internals) @ internals.handed.T
    return (direct_token_attention + indirect_token_attention) @ internals.gathered


def convert_mask_to_spans(frame_times: FloatArray, mask: NDArray[np.bool_]) -> list[Span]:
    """Convert each run of selected audio frames to its start and end in seconds.

    Args:
        frame_times: The center of each frame in seconds, of shape (audio frames,).
        mask: Whether each frame is selected, of the same shape.
    """
    runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    half_frame = AUDIO_FRAME_SECONDS / 2
    return [
        (float(frame_times[start] - half_frame), float(frame_times[stop - 1] + half_frame))
        for start, stop in runs
    ]
