"""The complete MSWOHHF network, in the order of the paper's section 3."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mswohhf.core.analysis import FUSION_BLOCK_LABELS
from mswohhf.core.segment import Segment
from mswohhf.models.batch import SegmentBatch
from mswohhf.models.cafm import CAFM, CAFMTrace, compute_temporal_bias
from mswohhf.models.fbafm import FBAFM
from mswohhf.models.layers import StackedLSTM, compute_masked_mean
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.mswom import MSWOM, EmbeddingBlend, blend_embeddings
from mswohhf.models.probes import AudioProbes, apply_stem, build_video_stem
from mswohhf.models.tam import TAM, TAMTrace
from mswohhf.models.text_encoder import TextEncoder
from mswohhf.text_models.language_model import LanguageModel


@dataclass(frozen=True)
class NetworkTrace:
    """The intermediate values of a forward pass, for visualization and attention supervision."""

    mswom: EmbeddingBlend | None
    """The weights that MSWOM predicted, or None if the correction method supplied them."""
    tam: TAMTrace
    cafm: CAFMTrace
    features: Float[Tensor, "*batch 3 d_model"]
    """H of Eq. 32."""
    feature_weights: Float[Tensor, "*batch 3 d_model"]
    """FBAFM's weight for each of those features (Eq. 33)."""


class MSWOHHFNetwork(nn.Module):
    """Regresses a sentiment score from any subset of text, audio and video.

    Args:
        config: The architecture.
        language_model: Supplies the ID of [MASK], the backend and the device.
        text_encoder: An existing encoder to share. By default a new one is loaded.

    Attributes:
        text_encoder: The paper's BERT (Eq. 1 and 12).
        voice_stem: The audio probes, which `apply_probes` runs before batching.
        face_stem: Likewise for video.
        mswom: The Multimodal Sentiment Word Optimization Module (Eq. 2 to 11).
        video_lstm: Gives h^v (Eq. 13).
        audio_lstm: Gives h^a (Eq. 14).
        tam: The Transformer Aggregation Module (Eq. 15 to 21).
        cafm: The Cross-Attention Fusion Module (Eq. 22 to 32).
        fbafm: The Feature-Based Attention Fusion Module (Eq. 33 and 34).
        head: The regression head (Eq. 35).
    """

    def __init__(
        self,
        config: ModelConfig,
        language_model: LanguageModel,
        text_encoder: TextEncoder | None = None,
    ) -> None:
        super().__init__()
        self.config = config
        self._mask_token_id = language_model.mask_id
        self.text_encoder = text_encoder or TextEncoder(config, language_model.backend)
        self.voice_stem = AudioProbes(config.audio_encoder, config.use_framewise_fusion)
        self.face_stem = build_video_stem(config.use_framewise_fusion)
        self.mswom = MSWOM(config, self.text_encoder.width)
        layer_count, skip = config.lstm_layer_count, config.use_framewise_fusion
        self.video_lstm = StackedLSTM(config.d_video_input, config.d_video, layer_count, skip=skip)
        self.audio_lstm = StackedLSTM(config.d_audio_input, config.d_audio, layer_count, skip=skip)
        self.tam = TAM(config)
        self.cafm = CAFM(config, self.text_encoder.width)
        self.fbafm = FBAFM(config)
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(config.dropout),
            nn.Linear(len(FUSION_BLOCK_LABELS) * config.d_model, config.d_model),
            nn.ReLU(),
            nn.Linear(config.d_model, 1),
        )
        self.to(language_model.device)

    def apply_probes(self, segment: Segment) -> Segment:
        """Replace the audio and video features of `segment` by the outputs of the stems."""
        audio, video = segment.audio, segment.video
        return replace(
            segment,
            audio=audio and apply_stem(self.voice_stem, audio),
            video=video and apply_stem(self.face_stem, video),
        )

    def forward(self, batch: SegmentBatch) -> tuple[Float[Tensor, " batch"], NetworkTrace]:
        """Compute each row's score, not yet clipped to the range -3 to 3, and the trace."""
        return self.fuse_modalities(batch, *self.encode_text(batch))

    def encode_text(
        self, batch: SegmentBatch
    ) -> tuple[Float[Tensor, "batch word d_text"], EmbeddingBlend | None]:
        """Blend the candidates into the embeddings, and run the text encoder (Eq. 1 to 12).

        Returns:
            The word states h^t, and the blend if MSWOM predicted it.
        """
        embeddings, blend = self._build_embeddings(batch)
        if batch.slots.blend is None:
            return self.text_encoder(embeddings, batch.tokens), blend  # Eq. 12
        # Rows that differ only in audio or video are encoded once.
        row_by_key = {key: row for row, key in enumerate(batch.text_keys)}
        unique_rows = [*row_by_key.values()]
        states = self.text_encoder(embeddings[unique_rows], batch.tokens[unique_rows])
        return states[[unique_rows.index(row_by_key[key]) for key in batch.text_keys]], None

    def fuse_modalities(
        self,
        batch: SegmentBatch,
        text: Float[Tensor, "batch word d_text"],
        blend: EmbeddingBlend | None,
    ) -> tuple[Float[Tensor, " batch"], NetworkTrace]:
        """Complete `forward` from the results of `encode_text` (Eq. 13 to 35)."""
        video = self.video_lstm(batch.video.values, batch.video.mask)  # Eq. 13
        audio = self.audio_lstm(batch.audio.values, batch.audio.mask)  # Eq. 14

        av, av_mask, tam_trace = self.tam(video, batch.video.mask, audio, batch.audio.mask)
        bias = (
            compute_temporal_bias(batch.audio, av.shape[1])
            if self.config.use_framewise_fusion
            else 0.0
        )
        features, cafm_trace = self.cafm(text, batch.word_mask, av, av_mask, bias)
        weighted_features, feature_weights = self.fbafm(features)
        scores = self.head(weighted_features)[:, 0]  # Eq. 35
        return scores, NetworkTrace(blend, tam_trace, cafm_trace, features, feature_weights)

    def _build_embeddings(
        self, batch: SegmentBatch
    ) -> tuple[Float[Tensor, "batch token d_text"], EmbeddingBlend]:
        """Return the blended input embeddings z^t, and the blend that was applied."""
        tokens, slots = batch.tokens, batch.slots
        embed = self.text_encoder.embed_tokens
        embeddings = embed(tokens.ids)
        mask_embedding = embed(tokens.ids.new_tensor(self._mask_token_id))
        candidates = compute_masked_mean(embed(slots.candidate_ids), slots.candidate_token_mask)
        blend = slots.blend or self._predict_blend(batch, embeddings, candidates, mask_embedding)
        slot_tokens = slots.word_selector @ tokens.word_token_matrix
        return blend_embeddings(embeddings, slot_tokens, blend, candidates, mask_embedding), blend

    def _predict_blend(
        self, batch: SegmentBatch, embeddings: Tensor, candidates: Tensor, mask_embedding: Tensor
    ) -> EmbeddingBlend:
        """Run the first encoder pass, and MSWOM."""
        tokens, slots = batch.tokens, batch.slots
        word_states = embeddings.new_zeros(*tokens.word_mask.shape, self.text_encoder.width)
        has_doubt = slots.word_selector.flatten(1).any(1)
        # Only the gate uses this pass, so it skips the rows without a doubt, and the adapters get
        # gradients from the second pass alone.
        with torch.no_grad():
            first_pass = self.text_encoder(embeddings[has_doubt], tokens[has_doubt])  # Eq. 1
            word_states[has_doubt] = first_pass.float()
        context = self.mswom.encode_context(
            batch.video.word_pooling @ batch.video.values,
            batch.video.word_mask,
            batch.audio.word_pooling @ batch.audio.values,
            batch.audio.word_mask,
        )
        return self.mswom(
            slots.word_selector @ word_states,
            slots.word_selector @ context,
            candidates,
            slots.candidate_token_mask.any(-1),
            mask_embedding,
        )
