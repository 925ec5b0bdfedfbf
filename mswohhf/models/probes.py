"""The input stems: fixed probes that reduce audio and video features to a few values per frame.

A network that is trained on the raw features of a few hundred clips overfits to the speakers.
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mswohhf.core.segment import FeatureFrames
from mswohhf.features import (
    AUDIO_ENCODER_DIMS,
    BLENDSHAPE_COUNT,
    FACE_FEATURE_DIM,
    PROSODY_DIM,
    AudioEncoderName,
)
from mswohhf.runtime.standardization import Standardizer

AUDIO_PROBE_NAMES = ("sentiment", "valence", "emotion")
"""The targets: the sentiment of any speech; happy against unhappy acted speech; and either of those
against neutral speech."""
EXPRESSION_NAMES = ("pleased", "displeased")
"""The targets: the fraction of annotators who would give a face that label."""
PITCH_ENERGY_WIDTH = 3  # Pitch, periodicity and energy.
# One frame's probe output mostly reflects its phone. The mean over half a second does not.
_SMOOTHING_FRAMES = 5
_FRAME_GAIN = 0.3
_MEAN_GAIN = 3.0
_EXPRESSION_HIDDEN_WIDTH = 32


class AudioProbes(nn.Module):
    """Linear probes on the audio features, fitted by ridge regression.

    Attributes:
        standardise: Standardizes the features.
        probes: The weights, shape (feature, probe).
        offsets: The biases, shape (probe,).
    """

    probes: Tensor
    offsets: Tensor

    def __init__(self, encoder: AudioEncoderName, use_framewise_fusion: bool) -> None:
        super().__init__()
        self.use_framewise_fusion = use_framewise_fusion
        self.standardise = Standardizer(PROSODY_DIM + AUDIO_ENCODER_DIMS[encoder])
        self.register_buffer(
            "probes", torch.zeros(len(self.standardise.mean), len(AUDIO_PROBE_NAMES))
        )
        self.register_buffer("offsets", torch.zeros(len(AUDIO_PROBE_NAMES)))

    def forward(self, frames: Float[Tensor, "audio d"]) -> Float[Tensor, "audio d_audio_input"]:
        """Reduce the frames of one utterance.

        Returns:
            For each frame, the probe outputs, then the mean-centered pitch, periodicity and energy.
            With framewise fusion the outputs are smoothed. Without it they are unsmoothed, and are
            followed by their utterance means.
        """
        standardized = self.standardise(frames)
        outputs = standardized @ self.probes + self.offsets
        pitch_energy = standardized[:, :PITCH_ENERGY_WIDTH]
        pitch_energy = _FRAME_GAIN * (pitch_energy - pitch_energy.mean(0))
        if self.use_framewise_fusion:
            return torch.cat([smooth_frames(outputs), pitch_energy], -1)
        means = outputs.mean(0).expand_as(outputs)
        return torch.cat([_FRAME_GAIN * outputs, _MEAN_GAIN * means, pitch_energy], -1)


def smooth_frames(frames: Float[Tensor, "time d"]) -> Float[Tensor, "time d"]:
    """Apply a centered moving average, whose window is truncated at the ends."""
    return nn.functional.avg_pool1d(
        frames.T,
        _SMOOTHING_FRAMES,
        stride=1,
        padding=_SMOOTHING_FRAMES // 2,
        count_include_pad=False,
    ).T


class ExpressionProbe(nn.Module):
    """An MLP from blendshapes to expressions. It is fitted first, and frozen in the later stages.

    Attributes:
        standardise: Standardizes the square roots of the blendshapes.
        layers: The MLP, with one logit for each of `EXPRESSION_NAMES`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardizer(BLENDSHAPE_COUNT)
        self.layers = nn.Sequential(
            nn.Linear(BLENDSHAPE_COUNT, _EXPRESSION_HIDDEN_WIDTH),
            nn.GELU(),
            nn.Linear(_EXPRESSION_HIDDEN_WIDTH, len(EXPRESSION_NAMES)),
        ).requires_grad_(False)

    def forward(self, frames: Float[Tensor, "video d"]) -> Float[Tensor, "video expression"]:
        """Compute the probability of each expression in each frame."""
        # Most blendshapes stay near zero, where the square root expands small, informative changes.
        logits: Tensor = self.layers(self.standardise(frames[:, :BLENDSHAPE_COUNT].sqrt()))
        return logits.sigmoid()


def build_video_stem(use_framewise_fusion: bool) -> ExpressionProbe | Standardizer:
    """Build the expression probe for framewise fusion, or else a plain standardization."""
    return ExpressionProbe() if use_framewise_fusion else Standardizer(FACE_FEATURE_DIM)


@torch.no_grad()
def apply_stem(stem: nn.Module, frames: FeatureFrames) -> FeatureFrames:
    """Apply an input stem to `frames`, on its device. The result has no thumbnails."""
    values = torch.from_numpy(frames.values).to(next(stem.buffers()).device)
    return FeatureFrames(frames.times, stem(values).cpu().numpy())
