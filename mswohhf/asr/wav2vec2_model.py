"""wav2vec2-base: a recognizer with a high WER, and the audio encoder of older checkpoints."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.utils.parametrize import remove_parametrizations

from mswohhf.asr.wav2vec2_layers import FftPositionalConvolution, LinearFeatureEncoder
from mswohhf.backends import Backend
from mswohhf.backends.frozen_model import (
    FrozenModelSpec,
    QuantizationScheme,
    load_calibration_waveforms,
    select_wide_layers,
)
from mswohhf.core.segment import FloatArray, Waveform
from mswohhf.media.normalization import normalize_variance, pad_to_min_length
from mswohhf.runtime.downloads import WAV2VEC2
from mswohhf.runtime.pretrained import lock_transformers

# Layer 4 separates tones of voice best, and layer 8 correlates best with MOSI's labels.
_FEATURE_LAYERS = (4, 8)
# These account for 90% of the convolutions' cost. Quantizing the others would only add error.
_QUANTIZABLE_CONVOLUTIONS = {f"wav2vec2.feature_extractor.layers.{index}" for index in range(3)}


class Wav2Vec2Output(NamedTuple):
    """wav2vec2's output for one utterance, with one row for each 20 ms frame."""

    character_log_probs: FloatArray
    """Shape (frames, len(alphabet))."""
    hidden_states: FloatArray
    """The concatenated outputs of two layers. Shape (frames, 2 * 768)."""


class Wav2Vec2Model:
    """wav2vec2-base with its character-level CTC head.

    Attributes:
        alphabet: The lowercase character of each CTC label. Special labels are empty strings.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._model = backend.load_frozen_model(
            FrozenModelSpec("wav2vec2", WAV2VEC2, self._build_model, _calibrate, _select_scheme)
        )
        label_ids = json.loads(WAV2VEC2.fetch_file("vocab.json").read_bytes())
        self.alphabet = [
            "" if len(label) > 1 else label.lower().replace("|", " ")
            for label in sorted(label_ids, key=label_ids.get)
        ]

    def _build_model(self, directory: Path) -> nn.Module:
        with lock_transformers():
            from transformers import Wav2Vec2ForCTC

            model = Wav2Vec2ForCTC.from_pretrained(directory, mask_time_prob=0.0)
        base: Any = model.wav2vec2
        # Otherwise, weight normalization is recomputed for every utterance.
        remove_parametrizations(base.encoder.pos_conv_embed.conv, "weight")
        if self._backend.device.type == "cpu":
            base.feature_extractor = LinearFeatureEncoder(base.feature_extractor)
            base.encoder.pos_conv_embed = FftPositionalConvolution(base.encoder.pos_conv_embed)
        return model

    @torch.inference_mode()
    def run(self, waveform: Waveform) -> Wav2Vec2Output:
        """Run the model on one utterance."""
        samples = pad_to_min_length(normalize_variance(waveform))
        with self._backend.lock_device(), self._backend.autocast():
            batch = torch.from_numpy(samples)[None].to(self._backend.device)
            output = self._model(batch, output_hidden_states=True)
            log_probs = output.logits[0].float().log_softmax(-1)
            states = torch.cat([output.hidden_states[layer][0] for layer in _FEATURE_LAYERS], -1)
            return Wav2Vec2Output(log_probs.cpu().numpy(), states.float().cpu().numpy())


def _calibrate(model: nn.Module) -> None:
    for waveform in load_calibration_waveforms():
        model(torch.from_numpy(normalize_variance(waveform))[None])


def _select_scheme(name: str, layer: nn.Linear) -> QuantizationScheme | None:
    return "gptq" if name in _QUANTIZABLE_CONVOLUTIONS else select_wide_layers(name, layer)
