"""The Transformer Aggregation Module (TAM, section 3.3): bottleneck fusion of video and audio."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mswohhf.models.layers import TransformerLayer
from mswohhf.models.model_config import ModelConfig


@dataclass(frozen=True)
class TAMTrace:
    """The attention to and from the bottleneck tokens, averaged over the heads."""

    video_attention: Float[Tensor, "*batch bottleneck video"]
    """Each token's attention to each video frame (Eq. 19). The rest of a row is on the tokens."""
    audio_attention: Float[Tensor, "*batch bottleneck audio"]
    """Each audio frame's attention to each token (Eq. 20). The rest of a column is on the audio."""


class TAM(nn.Module):
    """Passes video information to the audio sequence, only through a few learned tokens.

    Attributes:
        video_conv: The temporal convolution of the video states (Eq. 15).
        audio_conv: The temporal convolution of the audio states (Eq. 16).
        video_self: Self-attention over the video frames (Eq. 17).
        audio_self: Self-attention over the audio frames (Eq. 18).
        gather: The layer over the video frames and the tokens (Eq. 19).
        hand_over: The layer over the audio frames and the updated tokens (Eq. 20).
        bottleneck: The initial embeddings of the paper's B tokens, shape (bottleneck, d_av).
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.video_conv = nn.Conv1d(config.d_video, config.d_av, config.kernel_size, padding="same")
        self.audio_conv = nn.Conv1d(config.d_audio, config.d_av, config.kernel_size, padding="same")
        self.video_self, self.audio_self, self.gather, self.hand_over = (
            TransformerLayer(config.d_av, config.head_count, config.dropout) for _ in range(4)
        )
        self.bottleneck = nn.Parameter(
            torch.randn(config.bottleneck_token_count, config.d_av) * 0.1
        )

    def forward(
        self,
        video: Float[Tensor, "batch video d_video"],
        video_mask: Bool[Tensor, "batch video"],
        audio: Float[Tensor, "batch audio d_audio"],
        audio_mask: Bool[Tensor, "batch audio"],
    ) -> tuple[Float[Tensor, "batch av d_av"], Bool[Tensor, "batch av"], TAMTrace]:
        """Fuse the two sequences.

        The padding of `video` and `audio` must be zero, so that the convolutions treat it as they
        do the end of an unpadded sequence.

        Returns:
            The audio frames followed by the bottleneck tokens (Eq. 21), their mask, and the trace.
        """
        video, _ = self.video_self(self.video_conv(video.mT).mT, video_mask)  # Eq. 15, 17
        audio, _ = self.audio_self(self.audio_conv(audio.mT).mT, audio_mask)  # Eq. 16, 18

        token_count = len(self.bottleneck)
        tokens = self.bottleneck.expand(len(video), -1, -1)  # batch bottleneck d_av
        token_mask = (video_mask.any(1) | audio_mask.any(1))[:, None].expand(-1, token_count)

        video_and_tokens, video_attention = self.gather(  # Eq. 19
            torch.cat([video, tokens], 1), torch.cat([video_mask, token_mask], 1)
        )
        tokens = video_and_tokens[:, -token_count:]  # The video frames are discarded.
        av_mask = torch.cat([audio_mask, token_mask], 1)
        av, audio_attention = self.hand_over(torch.cat([audio, tokens], 1), av_mask)  # Eq. 20, 21

        trace = TAMTrace(
            video_attention=video_attention[:, -token_count:, :-token_count],
            audio_attention=audio_attention[:, :-token_count, -token_count:].mT,
        )
        return av, av_mask, trace
