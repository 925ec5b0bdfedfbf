"""The default backend on a CPU."""

import platform
from collections.abc import Callable, Sequence
from functools import cached_property

from torch import nn

from mswohhf.backends.base import ParakeetRunner, Precision
from mswohhf.backends.cpu_int8.layer_conversion import load_int8_model
from mswohhf.backends.cpu_int8.linear import has_working_int8_operators
from mswohhf.backends.frozen_model import FrozenModelSpec
from mswohhf.backends.pytorch import TorchBackend
from mswohhf.core.segment import FloatArray, Waveform


class CpuInt8Backend(TorchBackend):
    """Runs Parakeet as an int8 ONNX graph, and the large layers of the torch models in int8.

    The graph runs on any CPU. The torch layers need oneDNN's x86 kernels, and fall back to the
    float32 reference without them.
    """

    @cached_property
    def _has_int8_layers(self) -> bool:
        return platform.machine().lower() in ("x86_64", "amd64") and has_working_int8_operators()

    @property
    def precision(self) -> Precision:
        return "int8" if self._has_int8_layers else "float32"

    @property
    def needs_float64_sums(self) -> bool:
        return self._has_int8_layers

    def load_frozen_model[Model: nn.Module](self, spec: FrozenModelSpec[Model]) -> Model:
        if self._has_int8_layers:
            return load_int8_model(spec)
        return super().load_frozen_model(spec)

    def load_parakeet(
        self, layers: Sequence[int], compute_spectrogram: Callable[[Waveform], FloatArray]
    ) -> ParakeetRunner:
        # Imported here because scoring text does not need it.
        from mswohhf.backends.cpu_int8.parakeet import OnnxInt8Parakeet

        return OnnxInt8Parakeet(self.config, layers, compute_spectrogram)
