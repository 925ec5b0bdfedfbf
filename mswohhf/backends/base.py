"""The `Backend` interface, and the interfaces of the models that a backend implements itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

import torch
from torch import nn

from mswohhf.backends.frozen_model import FrozenModelSpec
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.segment import FloatArray, Waveform

type Precision = Literal["int8", "float16", "float32"]

PARAKEET_SUBSAMPLING_FACTOR = 8
"""The number of 10 ms spectrogram steps in one of Parakeet's frames."""


class ParakeetOutput(NamedTuple):
    """Parakeet's output for one utterance, with one row for each 80 ms frame."""

    ctc_log_probs: FloatArray
    """Shape (frames, vocabulary)."""
    hidden_states: FloatArray
    """The concatenated outputs of the requested layers. Shape (frames, layers * 1024)."""


class ParakeetRunner(Protocol):
    """An implementation of Parakeet's encoder and CTC head."""

    batch_size: int
    """The largest number of utterances to pass to `run` at once."""

    def run(self, spectrograms: Sequence[FloatArray]) -> list[ParakeetOutput]:
        """Run the model on log-mel spectrograms, each of shape (steps, mel bins)."""
        ...


class WhisperDecoderRunner(Protocol):
    """An implementation of one forward pass of Whisper's decoder. It keeps no state."""

    empty_kv_cache: FloatArray
    """The self-attention keys and values of zero tokens. Axis 1 of a cache is the token axis."""

    def prepare_cross_attention(
        self, encoder_states: FloatArray, log_counts: FloatArray
    ) -> dict[str, FloatArray]:
        """Compute the inputs that all decoder passes over one utterance have in common.

        Args:
            encoder_states: Shape (frames, channels).
            log_counts: The attention bias of each frame. Shape (frames,).
        """
        ...

    def run(
        self, tokens: list[int], kv_cache: FloatArray, cross_attention: dict[str, FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Run the decoder on `tokens`, which follow the tokens in `kv_cache`.

        Returns:
            The logits, of shape (tokens, vocabulary), and the cache extended by `tokens`.
        """
        ...


class Backend(ABC):
    """Loads and runs the frozen models on one device, in one precision."""

    def __init__(self, config: RuntimeConfig, device: torch.device) -> None:
        self.config = config
        self.device = device

    @property
    @abstractmethod
    def precision(self) -> Precision:
        """The precision of the large matrix products in the models of `load_frozen_model`.

        It is for cache keys and provenance records, not for control flow.
        """

    @property
    @abstractmethod
    def needs_float64_sums(self) -> bool:
        """Whether sums over padded batches that feed frozen layers must be taken in float64.

        Padding changes the last bit of a float32 sum. Quantization amplifies that difference, so
        a sentence's score would depend on the other rows of its batch.
        """

    @abstractmethod
    def lock_device(self) -> AbstractContextManager[None]:
        """Return the context for all work on `device`. Do not wait for another thread inside it."""

    @abstractmethod
    def autocast(self) -> AbstractContextManager[object]:
        """Return the context for running a model of `load_frozen_model`."""

    @abstractmethod
    def load_frozen_model[Model: nn.Module](self, spec: FrozenModelSpec[Model]) -> Model:
        """Return the module that `spec.build` creates, on `device` and with frozen weights."""

    @abstractmethod
    def load_parakeet(
        self, layers: Sequence[int], compute_spectrogram: Callable[[Waveform], FloatArray]
    ) -> ParakeetRunner:
        """Load Parakeet.

        Args:
            layers: The 1-based numbers of the layers whose outputs are returned.
            compute_spectrogram: The model's preprocessing, which is applied to calibration audio.
        """

    @abstractmethod
    def load_whisper_decoder(self) -> WhisperDecoderRunner:
        """Load the decoder of Whisper base.en."""
