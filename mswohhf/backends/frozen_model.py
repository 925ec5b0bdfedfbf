"""The description from which any backend can load a pretrained torch model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torch import nn

from mswohhf.core.paths import CALIBRATION_CLIP_PATH
from mswohhf.core.segment import Waveform
from mswohhf.media.clip import read_clip
from mswohhf.media.degradation import Degradation
from mswohhf.runtime.hub import HubModel

type QuantizationScheme = Literal["smoothquant", "gptq"]
"""`smoothquant` suits transformer layers. `gptq` suits layers without a bias, whose inputs scale
with the audio level."""

# wav2vec2's quantization error is 6% to 8%, depending on the noise. This is the best of four seeds.
_CALIBRATION_NOISE_SEED = 2


def select_wide_layers(_name: str, layer: nn.Linear) -> QuantizationScheme | None:
    """Select only wide layers: narrow ones cost little and lose the most accuracy when rounded."""
    return "smoothquant" if min(layer.weight.shape) > 512 else None


@dataclass(frozen=True)
class FrozenModelSpec[Model: nn.Module]:
    """A pretrained model whose weights are not trained."""

    name: str
    """Identifies the model in cache file names, together with the revision of `hub_model`."""
    hub_model: HubModel
    build: Callable[[Path], Model]
    """Creates the float32 module from the directory of the downloaded model."""
    calibrate: Callable[[Model], object]
    """Runs the module on typical input. Layers that it does not reach are never quantized."""
    select_scheme: Callable[[str, nn.Linear], QuantizationScheme | None] = select_wide_layers
    """Given a linear layer and its name, returns how it may be quantized, or None if it may not."""


def load_calibration_waveforms() -> list[Waveform]:
    """Load a clip of synthetic speech twice: clean, and with noise at an SNR of 15 dB."""
    clip = read_clip(CALIBRATION_CLIP_PATH)
    return [clip.waveform, Degradation(snr_db=15).apply(clip, _CALIBRATION_NOISE_SEED).waveform]
