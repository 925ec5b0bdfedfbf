"""The Cross-Attention Fusion Module (CAFM, section 3.4): fusion of text and audiovisual states."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mswohhf.models.batch import FrameBatch
from mswohhf.models.layers import compute_masked_mean, compute_masked_softmax
from mswohhf.models.model_config import ModelConfig

# All else being equal, a word attends e^1.2 times as much to its own time as to a distant one.
_TEMPORAL_BIAS_PEAK = 1.2
_TEMPORAL_BIAS_SIGMA_SECONDS = 0.3


@dataclass(frozen=True)
class CAFMTrace:
    """The two attention matrices of CAFM."""

    word_attention: Float[Tensor, "*batch word av"]
    """Each word's attention to the audiovisual positions (A_t, Eq. 25). Rows sum to 1."""
    av_attention: Float[Tensor, "*batch av word"]
    """Each audiovisual position's attention to the words (A_va, Eq. 26). Rows sum to 1."""


def compute_temporal_bias(audio: FrameBatch, av_length: int) -> Float[Tensor, "batch av word"]:
    """Compute an attention bias that is a Gaussian of the time between each frame and word.

    It is not in the paper, and is CAFM's only information about when a word was spoken. The
    positions after the audio frames, up to `av_length`, have no time and get 0.
    """
    frame_times = audio.times[..., None]
    offsets = frame_times - (audio.word_pooling @ frame_times).mT
    gaussian = torch.exp(-0.5 * (offsets / _TEMPORAL_BIAS_SIGMA_SECONDS) ** 2)
    bias = _TEMPORAL_BIAS_PEAK * gaussian * audio.mask[..., None]
    return nn.functional.pad(bias, (0, 0, 0, av_length - bias.shape[1]))


class CAFM(nn.Module):
    """Bidirectional cross-attention between the words and the audiovisual positions.

    Attributes:
        project_text: Gives X_t (Eq. 22).
        project_av: Gives X_va (Eq. 23).
        correlation: The bilinear weight of the cross-correlation Z (Eq. 24).
        project_fused: Projects the concatenation of Eq. 31 to `d_model`.
        temperature: The softmax temperature (Eq. 25, 26).
    """

    def __init__(self, config: ModelConfig, d_text: int) -> None:
        super().__init__()
        self.project_text = nn.Linear(d_text, config.d_model)
        self.project_av = nn.Linear(config.d_av, config.d_model)
        self.correlation = nn.Parameter(torch.eye(config.d_model))
        self.project_fused = nn.Linear(2 * config.d_model, config.d_model)
        self.temperature = config.temperature

    def forward(
        self,
        text: Float[Tensor, "batch word d_text"],
        word_mask: Bool[Tensor, "batch word"],
        av: Float[Tensor, "batch av d_av"],
        av_mask: Bool[Tensor, "batch av"],
        temporal_bias: Float[Tensor, "batch av word"] | float = 0.0,
    ) -> tuple[Float[Tensor, "batch 3 d_model"], CAFMTrace]:
        """Fuse the two sequences.

        Returns:
            H of Eq. 32, whose three blocks are the text, the audiovisual and the fused states, each
            mean-pooled over time; and the attention matrices.
        """
        text = self.project_text(text)  # Eq. 22
        av = self.project_av(av)  # Eq. 23
        logits = av @ self.correlation @ text.mT / self.temperature + temporal_bias  # Eq. 24
        word_attention = compute_masked_softmax(logits.mT, av_mask[:, None, :])  # Eq. 25
        av_attention = compute_masked_softmax(logits, word_mask[:, None, :])  # Eq. 26
        attended_text = torch.tanh(text + word_attention @ av)  # Eq. 27, 29
        attended_av = torch.tanh(av + av_attention @ text)  # Eq. 28, 30
        fused = torch.cat(  # Eq. 31
            [
                compute_masked_mean(attended_text, word_mask),
                compute_masked_mean(attended_av, av_mask),
            ],
            -1,
        )
        blocks = [
            compute_masked_mean(text, word_mask),
            compute_masked_mean(av, av_mask),
            self.project_fused(fused),
        ]
        return torch.stack(blocks, 1), CAFMTrace(word_attention, av_attention)
