"""The plain torch backend: the float32 reference, and the GPU path."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from mswohhf.backends.base import (
    PARAKEET_SUBSAMPLING_FACTOR,
    Backend,
    ParakeetOutput,
    ParakeetRunner,
    Precision,
    WhisperDecoderRunner,
)
from mswohhf.backends.cpu_int8.whisper_decoder import OnnxInt8WhisperDecoder
from mswohhf.backends.frozen_model import FrozenModelSpec
from mswohhf.core.segment import FloatArray, Waveform
from mswohhf.runtime.downloads import PARAKEET
from mswohhf.runtime.pretrained import lock_transformers

_MPS_LOCK = threading.RLock()
_GPU_BATCH_SIZE = 16


class TorchBackend(Backend):
    """Runs float32 modules, with autocast on CUDA unless `config.full_precision` is set."""

    @property
    def precision(self) -> Precision:
        is_reduced = self.device.type == "cuda" and not self.config.full_precision
        return "float16" if is_reduced else "float32"

    @property
    def needs_float64_sums(self) -> bool:
        return False

    @contextmanager
    def lock_device(self) -> Iterator[None]:
        """Serialize access on MPS, where concurrent calls abort (PyTorch issue 197805)."""
        if self.device.type != "mps":
            yield
            return
        with _MPS_LOCK:
            try:
                yield
            finally:
                torch.mps.synchronize()

    def autocast(self) -> torch.autocast:
        return torch.autocast("cuda", torch.float16, enabled=self.precision == "float16")

    def load_frozen_model[Model: nn.Module](self, spec: FrozenModelSpec[Model]) -> Model:
        model = spec.build(spec.hub_model.fetch()).requires_grad_(False)
        with self.lock_device():
            return model.to(self.device)

    def load_parakeet(
        self, layers: Sequence[int], compute_spectrogram: Callable[[Waveform], FloatArray]
    ) -> ParakeetRunner:
        return TorchParakeet(self, layers)

    def load_whisper_decoder(self) -> WhisperDecoderRunner:
        """Load the int8 graph, which runs on the CPU in every configuration."""
        return OnnxInt8WhisperDecoder(self.config)


class TorchParakeet:
    """The transformers implementation of Parakeet."""

    def __init__(self, backend: Backend, layers: Sequence[int]) -> None:
        self._backend, self._layers = backend, layers
        self.batch_size = 1 if backend.device.type == "cpu" else _GPU_BATCH_SIZE
        # The model's configuration specifies bfloat16, which older GPUs only emulate.
        self._use_bfloat16 = backend.precision == "float16" and torch.cuda.is_bf16_supported(
            including_emulation=False
        )
        directory = PARAKEET.fetch()
        with lock_transformers():
            from transformers import ParakeetForCTC

            model: Any = ParakeetForCTC.from_pretrained(directory, dtype=torch.float32)
        with backend.lock_device():
            self._model = model.to(backend.device)

    @torch.inference_mode()
    def run(self, spectrograms: Sequence[FloatArray]) -> list[ParakeetOutput]:
        """Run the spectrograms as one padded batch."""
        device = self._backend.device
        padded = pad_sequence([*map(torch.from_numpy, spectrograms)], batch_first=True)
        step_counts = torch.tensor([*map(len, spectrograms)])
        mask = torch.arange(padded.shape[1]) < step_counts[:, None]
        autocast = torch.autocast("cuda", torch.bfloat16, enabled=self._use_bfloat16)
        with self._backend.lock_device(), autocast:
            output = self._model(padded.to(device), mask.to(device), output_hidden_states=True)
            log_probs = output.logits.float().log_softmax(-1).cpu().numpy()
            layer_outputs = [output.hidden_states[layer] for layer in self._layers]
            states = torch.cat(layer_outputs, -1).float().cpu().numpy()
        frame_counts = (step_counts / PARAKEET_SUBSAMPLING_FACTOR).ceil().int().tolist()
        return [
            ParakeetOutput(log_probs[row, :frame_count].copy(), states[row, :frame_count])
            for row, frame_count in enumerate(frame_counts)
        ]
