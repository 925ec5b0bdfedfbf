"""Whisper's encoder, with a cost proportional to the audio instead of the 30-second window.

Most of the window is padding, without which Whisper loops. Padding frames differ only in their
positions, so they are binned: one frame represents each bin, with the attention of the whole bin.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import conv1d, gelu, scaled_dot_product_attention

from mswohhf.asr.spectrogram import compute_mel_power
from mswohhf.backends import Backend
from mswohhf.backends.frozen_model import (
    FrozenModelSpec,
    QuantizationScheme,
    load_calibration_waveforms,
)
from mswohhf.core.segment import SAMPLE_RATE, FloatArray, Waveform
from mswohhf.media.normalization import normalize_peak
from mswohhf.runtime.downloads import WHISPER
from mswohhf.runtime.pretrained import PretrainedWeights, create_linear, split_heads

WINDOW_FRAMES = 1500
_SAMPLES_PER_FRAME = 320
_MARGIN_FRAMES = 16
_PADDING_BIN_COUNT = 48
_MAX_TOKENS_PER_SECOND = 8
# Their activations in the padding are 1000 times the usual size, which int8 cannot represent.
_UNQUANTIZABLE_LAYERS = ("layers.4.fc2", "layers.5.fc2")


class WhisperEncoderOutput(NamedTuple):
    """The decoder's input for one utterance."""

    states: FloatArray
    """Shape (frames, channels)."""
    log_counts: FloatArray
    """The log of the number of window frames that each frame represents. Shape (frames,)."""
    max_token_count: int


def get_max_token_count(waveform: Waveform) -> int:
    """Return an upper bound on the number of tokens that can be spoken in `waveform`."""
    return _MAX_TOKENS_PER_SECOND * math.ceil(len(waveform) / SAMPLE_RATE) + 8


class WhisperEncoder:
    """The encoder of Whisper base.en."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._model = backend.load_frozen_model(
            FrozenModelSpec("whisper", WHISPER, _EncoderModel, _calibrate, _select_scheme)
        )

    @torch.inference_mode()
    def encode(self, waveform: Waveform) -> WhisperEncoderOutput:
        """Encode one utterance, which must be shorter than the window."""
        with self._backend.lock_device(), self._backend.autocast():
            states, log_counts = (tensor.float().cpu().numpy() for tensor in self._model(waveform))
        return WhisperEncoderOutput(states, log_counts, get_max_token_count(waveform))


class _EncoderModel(nn.Module):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        weights, name = PretrainedWeights(directory), "model.encoder"
        self.conv1, self.conv2 = (
            nn.ParameterList(weights[f"{name}.{conv}.{kind}"] for kind in ("weight", "bias"))
            for conv in ("conv1", "conv2")
        )
        self.position_embeddings = weights.load_embedding(f"{name}.embed_positions")
        self.layers = nn.ModuleList(
            _EncoderLayer(weights, f"{name}.layers.{index}")
            for index in range(weights.config["encoder_layers"])
        )
        self.norm = weights.load_layer_norm(f"{name}.layer_norm")

    def forward(
        self, waveform: Waveform
    ) -> tuple[Float[Tensor, "frame d"], Float[Tensor, " frame"]]:
        speech_frame_count = math.ceil(len(waveform) / _SAMPLES_PER_FRAME) + _MARGIN_FRAMES
        # Of the two extra frames, the first sees only silence and the second sees the boundary.
        padding = (speech_frame_count + 2) * _SAMPLES_PER_FRAME - len(waveform)
        padded = np.pad(normalize_peak(waveform), (0, padding))
        position_table = self.position_embeddings.weight
        steps = _compute_spectrogram(padded).to(position_table.device)
        steps = gelu(conv1d(steps, self.conv1[0], self.conv1[1], padding=1))
        frames = gelu(conv1d(steps, self.conv2[0], self.conv2[1], stride=2, padding=1)).T

        edges = _compute_padding_bins(speech_frame_count)
        positions = np.r_[:speech_frame_count, (edges[:-1] + edges[1:]) // 2]
        states = (frames[positions.clip(max=speech_frame_count)] + position_table[positions])[None]
        log_bin_sizes = np.log(np.diff(edges)).tolist()
        log_counts = states.new_tensor([[[[0] * speech_frame_count + log_bin_sizes]]])
        for layer in self.layers:
            states = layer(states, log_counts)
        return self.norm(states[0]), log_counts.flatten()


class _EncoderLayer(nn.Module):
    """A transformer layer. The names of its linear layers are keys in the backend's cache."""

    def __init__(self, weights: PretrainedWeights, name: str) -> None:
        super().__init__()
        self._head_count = weights.config["encoder_attention_heads"]
        self.attention_norm = weights.load_layer_norm(f"{name}.self_attn_layer_norm")
        qkv_weights = [weights[f"{name}.self_attn.{kind}_proj.weight"] for kind in "qkv"]
        query_bias, value_bias = (weights[f"{name}.self_attn.{kind}_proj.bias"] for kind in "qv")
        qkv_biases = [query_bias, torch.zeros_like(query_bias), value_bias]
        self.query_key_value = create_linear(torch.cat(qkv_weights), torch.cat(qkv_biases))
        self.attention_out = weights.load_linear(f"{name}.self_attn.out_proj")
        self.norm = weights.load_layer_norm(f"{name}.final_layer_norm")
        self.fc1, self.fc2 = weights.load_linear(f"{name}.fc1"), weights.load_linear(f"{name}.fc2")

    def forward(
        self, states: Float[Tensor, "1 frame d"], log_counts: Float[Tensor, "1 1 1 frame"]
    ) -> Float[Tensor, "1 frame d"]:
        qkv = self.query_key_value(self.attention_norm(states)).chunk(3, -1)
        query, key, value = (split_heads(projection, self._head_count) for projection in qkv)
        context = scaled_dot_product_attention(query, key, value, log_counts.to(query.dtype))
        states = states + self.attention_out(context.transpose(1, 2).flatten(2))
        return states + self.fc2(gelu(self.fc1(self.norm(states))))


def _compute_spectrogram(waveform: Waveform) -> Float[Tensor, "mel step"]:
    power = compute_mel_power(waveform, torch.hann_window(400), 400, 160, 80, "reflect")[:, :-1]
    log_mel = power.clamp(min=1e-10).log10()
    return (log_mel.clamp(min=log_mel.max() - 8) + 4) / 4


def _compute_padding_bins(speech_frame_count: int) -> NDArray[np.int64]:
    """Split the padding of the window into bins, each of which is encoded as one frame.

    The bins are narrowest after the speech, and at the end of the window, which is an attention
    sink.

    Returns:
        Bin edges as frame indices, from `speech_frame_count` to `WINDOW_FRAMES`.
    """
    fractions = (1 - np.cos(np.linspace(0, np.pi, _PADDING_BIN_COUNT + 1))) / 2
    edges = speech_frame_count + (WINDOW_FRAMES - speech_frame_count) * fractions
    return np.unique(np.round(edges).astype(np.int64))


def _select_scheme(name: str, _layer: nn.Linear) -> QuantizationScheme | None:
    return None if name in _UNQUANTIZABLE_LAYERS else "smoothquant"


def _calibrate(model: _EncoderModel) -> None:
    for waveform in load_calibration_waveforms():
        model(waveform)
