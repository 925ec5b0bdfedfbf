"""The Multimodal Sentiment Word Optimization Module (MSWOM, section 3.1).

It interpolates the embedding of a possibly misrecognized word with those of its candidates and of
[MASK]. The doubted positions and their candidates come from `mswohhf.correction`.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mswohhf.models.layers import StackedLSTM, TransformerLayer, compute_masked_softmax
from mswohhf.models.model_config import ModelConfig


@dataclass(frozen=True)
class EmbeddingBlend:
    """The interpolation weights of each doubted word, all from 0 to 1."""

    gate: Float[Tensor, "*batch slot"]
    """The weight of the replacement against the hypothesis word (g^m, Eq. 5)."""
    candidate_weights: Float[Tensor, "*batch slot candidate"]
    """Each candidate's weight in the sentiment embedding (tau, Eq. 8). Rows sum to 1."""
    mask_weight: Float[Tensor, "*batch slot"]
    """The weight of [MASK] against the candidates in the replacement (1 - g^mask, Eq. 10)."""


class MSWOM(nn.Module):
    """Predicts an `EmbeddingBlend` from the text, audio and video of each doubted word.

    Only the `paper` correction method uses it. The others supply their own weights.

    Attributes:
        video_lstm: Gives s^v (Eq. 2).
        audio_lstm: Gives s^a (Eq. 3).
        av_transformer: Gives s^va (Eq. 4).
        gate: The logit of g^m (Eq. 5).
        attend: A candidate's attention logit g^e (Eq. 7).
        balance: The logit of g^mask (Eq. 10).
    """

    def __init__(self, config: ModelConfig, d_text: int) -> None:
        super().__init__()
        d_concatenated = config.d_video + config.d_audio
        self.video_lstm = StackedLSTM(config.d_video_input, config.d_video, config.lstm_layer_count)
        self.audio_lstm = StackedLSTM(config.d_audio_input, config.d_audio, config.lstm_layer_count)
        self.av_transformer = TransformerLayer(d_concatenated, config.head_count, config.dropout)
        self.gate = nn.Linear(d_text + 2 * d_concatenated, 1)
        self.attend = nn.Linear(d_text + 2 * d_concatenated, 1)
        self.balance = nn.Linear(2 * d_text, 1)
        # Most doubted words are correct, so the gate is initialized to a low value.
        nn.init.constant_(self.gate.bias, -1.5)

    def encode_context(
        self,
        video: Float[Tensor, "batch word d_video_input"],
        video_mask: Bool[Tensor, "batch word"],
        audio: Float[Tensor, "batch word d_audio_input"],
        audio_mask: Bool[Tensor, "batch word"],
    ) -> Float[Tensor, "batch word d_context"]:
        """Compute [s^v; s^a; s^va] from the frames that are pooled for each word."""
        concatenated = torch.cat(  # Eq. 2, 3
            [self.video_lstm(video, video_mask), self.audio_lstm(audio, audio_mask)], -1
        )
        fused, _ = self.av_transformer(concatenated, video_mask | audio_mask)  # Eq. 4
        return torch.cat([concatenated, fused], -1)

    def forward(
        self,
        text: Float[Tensor, "batch slot d_text"],
        context: Float[Tensor, "batch slot d_context"],
        candidates: Float[Tensor, "batch slot candidate d_text"],
        candidate_mask: Bool[Tensor, "batch slot candidate"],
        mask_embedding: Float[Tensor, " d_text"],
    ) -> EmbeddingBlend:
        """Predict the interpolation weights. The gate is 0 for a slot without candidates.

        Args:
            text: The doubted word's state from the first encoder pass (Eq. 1).
            context: Its row of the output of `encode_context`.
            candidates: The input embeddings of its candidates.
            candidate_mask: False for padding.
            mask_embedding: The input embedding of [MASK].
        """
        gate = self.gate(torch.cat([text, context], -1)).sigmoid()[..., 0]  # Eq. 5
        expanded_context = context[:, :, None].expand(*candidate_mask.shape, -1)
        logits = self.attend(torch.cat([candidates, expanded_context], -1))[..., 0]  # Eq. 7
        weights = compute_masked_softmax(logits, candidate_mask)  # Eq. 8
        sentiment = _compute_sentiment_embedding(weights, candidates)
        sentiment_and_mask = torch.cat([sentiment, mask_embedding.expand_as(sentiment)], -1)
        sentiment_weight = self.balance(sentiment_and_mask).sigmoid()[..., 0]  # Eq. 10
        return EmbeddingBlend(gate * candidate_mask.any(-1), weights, 1 - sentiment_weight)


def blend_embeddings(
    embeddings: Float[Tensor, "batch token d_text"],
    slot_tokens: Float[Tensor, "batch slot token"],
    blend: EmbeddingBlend,
    candidates: Float[Tensor, "batch slot candidate d_text"],
    mask_embedding: Float[Tensor, " d_text"],
) -> Float[Tensor, "batch token d_text"]:
    """Interpolate the token embeddings of the doubted words (Eq. 6, 9 and 11).

    Args:
        embeddings: The text encoder's input embeddings.
        slot_tokens: 1 for the tokens of each slot's word, else 0: the paper's k and p.
        blend: The interpolation weights.
        candidates: The input embeddings of each slot's candidates.
        mask_embedding: The input embedding of [MASK].
    """
    sentiment = _compute_sentiment_embedding(blend.candidate_weights, candidates)
    mask_weight = blend.mask_weight[..., None]
    replacement = (1 - mask_weight) * sentiment + mask_weight * mask_embedding  # batch slot d_text
    gates = (blend.gate[..., None] * slot_tokens).mT  # batch token slot
    retained = (1 - gates.sum(-1, keepdim=True)) * embeddings  # Eq. 6
    return gates @ replacement + retained  # Eq. 11


def _compute_sentiment_embedding(
    weights: Tensor, candidates: Tensor
) -> Float[Tensor, "batch slot d_text"]:
    return (weights[..., None] * candidates).sum(-2)  # Eq. 9
