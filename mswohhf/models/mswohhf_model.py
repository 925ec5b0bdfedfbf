"""The paper's network as a `SentimentModel`: loading its checkpoint, and inference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import safetensors.numpy
import torch
from safetensors.torch import load_file
from torch import Tensor

from mswohhf.backends import create_backend
from mswohhf.core.analysis import Internals
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.doubt import Doubt
from mswohhf.core.errors import CheckpointError
from mswohhf.core.segment import FloatArray, Segment
from mswohhf.models.batch import SegmentBatch
from mswohhf.models.checkpoint import NETWORK_FILE, WEIGHT_STATISTICS_FILE, Checkpoint
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.mswom import EmbeddingBlend
from mswohhf.models.network import MSWOHHFNetwork, NetworkTrace
from mswohhf.models.probes import AUDIO_PROBE_NAMES
from mswohhf.models.sentiment_model import Prediction, SentimentModel
from mswohhf.models.trained_state import load_trained_state
from mswohhf.text_models.language_model import LanguageModel

_EMPTY_TEXT_LENGTH = 8
"""The token count assumed for a segment without words. It has frames, so its cost is not zero."""
_SPECIAL_TOKEN_COUNT = 2


@dataclass(frozen=True, eq=False)
class MSWOHHFModel(SentimentModel):
    """Runs an `MSWOHHFNetwork`, and reports its internals and any blend that MSWOM predicts."""

    network: MSWOHHFNetwork
    language_model: LanguageModel
    """Supplies the tokenizer and the backend."""
    weight_statistics: Mapping[str, FloatArray] = field(default_factory=dict)
    """`Internals.usual_weights` for each set of modalities, by a key such as "text+audio"."""
    has_attention_supervision: bool = False

    @classmethod
    def load(cls, checkpoint: Checkpoint, config: RuntimeConfig) -> MSWOHHFModel:
        """Load the network of `checkpoint`, and its pretrained text encoder.

        Raises:
            CheckpointError: The checkpoint's weights do not match its model configuration.
        """
        backend = create_backend(config)
        try:
            model_config = ModelConfig.from_schema(checkpoint.dimensions)
            language_model = LanguageModel(model_config.language_model, backend)
            with backend.lock_device():
                network = MSWOHHFNetwork(model_config, language_model).eval()
                load_trained_state(network, load_file(checkpoint.directory / NETWORK_FILE))
        except (KeyError, TypeError, ValueError) as error:
            raise CheckpointError(
                f"The weights of the checkpoint '{checkpoint.directory}' do not match its model "
                f"configuration ({error}). Train it again, or choose another checkpoint."
            ) from error
        statistics_path = checkpoint.directory / WEIGHT_STATISTICS_FILE
        statistics = (
            safetensors.numpy.load_file(statistics_path) if statistics_path.exists() else {}
        )
        return cls(network, language_model, statistics, checkpoint.has_attention_supervision)

    def estimate_length(self, segment: Segment) -> int:
        token_count = len(self.language_model.tokenize_words(segment.normalized_words))
        return (token_count or _EMPTY_TEXT_LENGTH) + _SPECIAL_TOKEN_COUNT

    def predict_batch(
        self, segments: Sequence[Segment], doubts: Sequence[Sequence[Doubt]]
    ) -> list[Prediction]:
        with self.language_model.backend.lock_device(), torch.inference_mode():
            probed_segments = [*map(self.network.apply_probes, segments)]
            batch = SegmentBatch(probed_segments, doubts, self.language_model, self.network.config)
            scores, trace = self.network(batch)
            return [
                Prediction(
                    float(scores[row]),
                    self._extract_internals(segment, trace, row),
                    _attach_blend_weights(doubts[row], trace.mswom, row) if trace.mswom else None,
                )
                for row, segment in enumerate(probed_segments)
            ]

    def _extract_internals(self, segment: Segment, trace: NetworkTrace, row: int) -> Internals:
        """Extract one row of `trace`, without padding. `segment` holds the probes' outputs."""

        def get_row(values: Tensor) -> FloatArray:
            return values[row].float().cpu().numpy()

        audio, video, word_count = segment.audio, segment.video, len(segment.words)
        no_times = np.zeros(0, np.float32)
        audio_times = audio.times if audio else no_times
        video_times = video.times if video else no_times
        tam_token_count = trace.tam.video_attention.shape[1] if audio or video else 0
        av_indices = [*range(len(audio_times)), *range(-tam_token_count, 0)]
        is_framewise = self.network.config.use_framewise_fusion
        valence_index = AUDIO_PROBE_NAMES.index("valence")
        return Internals(
            words=tuple(segment.normalized_words),
            audio_times=audio_times,
            video_times=video_times,
            gathered=get_row(trace.tam.video_attention)[:, : len(video_times)],
            handed=get_row(trace.tam.audio_attention)[:, : len(audio_times)],
            word_attention=get_row(trace.cafm.word_attention)[:word_count, av_indices],
            av_attention=get_row(trace.cafm.av_attention)[av_indices, :word_count],
            feature_weights=get_row(trace.feature_weights),
            usual_weights=self.weight_statistics.get("+".join(segment.modalities)),
            tone=audio.values[:, valence_index] if audio and is_framewise else None,
            expression=video.values[:, 0] - video.values[:, 1] if video and is_framewise else None,
            has_attention_supervision=self.has_attention_supervision,
        )


def _attach_blend_weights(doubts: Sequence[Doubt], blend: EmbeddingBlend, row: int) -> list[Doubt]:
    """Copy the network's gates and candidate weights to `doubts`, and sort the candidates."""
    weighted_doubts = []
    for slot, doubt in enumerate(doubts):
        weights = blend.candidate_weights[row, slot].tolist()
        weighted_candidates = (
            replace(candidate, weight=weight)
            for candidate, weight in zip(doubt.candidates, weights, strict=False)
        )
        candidates = tuple(sorted(weighted_candidates, key=lambda candidate: -candidate.weight))
        gate, mask_ratio = float(blend.gate[row, slot]), float(blend.mask_weight[row, slot])
        weighted_doubts.append(
            replace(doubt, candidates=candidates, gate=gate, mask_ratio=mask_ratio)
        )
    return weighted_doubts
