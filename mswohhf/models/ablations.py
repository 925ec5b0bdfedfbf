"""Replacements for the fusion modules, for the paper's ablation study (Table 4)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mswohhf.models.cafm import CAFMTrace
from mswohhf.models.layers import compute_masked_mean
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.network import MSWOHHFNetwork
from mswohhf.models.tam import TAMTrace


class AblatedTAM(nn.Module):
    """Projects the audio and the video frames to one width, and concatenates them over time."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.video = nn.Linear(config.d_video, config.d_av)
        self.audio = nn.Linear(config.d_audio, config.d_av)

    def forward(
        self, video: Tensor, video_mask: Tensor, audio: Tensor, audio_mask: Tensor
    ) -> tuple[Tensor, Tensor, TAMTrace]:
        """Follow the interface of `TAM.forward`. The trace has no bottleneck tokens."""
        av = torch.cat([self.audio(audio), self.video(video)], 1)
        empty_trace = TAMTrace(video.mT[:, :0], audio.mT[:, :0])
        return av, torch.cat([audio_mask, video_mask], 1), empty_trace


class AblatedCAFM(nn.Module):
    """Mean-pools the text and the audiovisual states, with no cross-attention."""

    def __init__(self, config: ModelConfig, d_text: int) -> None:
        super().__init__()
        self.project_text = nn.Linear(d_text, config.d_model)
        self.project_av = nn.Linear(config.d_av, config.d_model)

    def forward(
        self, text: Tensor, word_mask: Tensor, av: Tensor, av_mask: Tensor, _temporal_bias: object
    ) -> tuple[Tensor, CAFMTrace]:
        """Follow the interface of `CAFM.forward`. The fused block and the attention are zero."""
        text, av = self.project_text(text), self.project_av(av)
        pooled_text = compute_masked_mean(text, word_mask)
        pooled_av = compute_masked_mean(av, av_mask)
        zero_attention = text.new_zeros(*word_mask.shape, av.shape[1])
        features = torch.stack([pooled_text, pooled_av, torch.zeros_like(pooled_text)], 1)
        return features, CAFMTrace(zero_attention, zero_attention.mT)


class AblatedFBAFM(nn.Module):
    """Gives every feature a weight of 1."""

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Follow the interface of `FBAFM.forward`."""
        return features, torch.ones_like(features)


def remove_modules(network: MSWOHHFNetwork, names: Sequence[str]) -> None:
    """Replace modules of `network` by their ablations, in place.

    Args:
        network: The network to modify.
        names: Any of "tam", "cafm" and "fbafm". Removing all three leaves SWRM's concatenation of
            pooled states.
    """
    replacements = {
        "tam": AblatedTAM(network.config),
        "cafm": AblatedCAFM(network.config, network.text_encoder.width),
        "fbafm": AblatedFBAFM(),
    }
    device = next(network.head.parameters()).device
    for name in names:
        setattr(network, name, replacements[name].to(device))
