"""Caching the text encoder's output, so that each text is encoded once while it is frozen."""

from collections.abc import Hashable, Iterator, Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from mswohhf.core.doubt import Doubt
from mswohhf.core.segment import Segment
from mswohhf.models.ablations import remove_modules
from mswohhf.models.batch import SegmentBatch, build_text_key
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.mswom import EmbeddingBlend
from mswohhf.models.network import MSWOHHFNetwork
from mswohhf.models.text_encoder import TextEncoder
from mswohhf.runtime.batching import split_into_chunks
from mswohhf.text_models.language_model import LanguageModel

_BATCH_SIZE = 32
_PROJECTED_STANDARD_DEVIATION = 0.4


class FrozenTextCache:
    """A cache of word states, keyed by the text and the blend that its correction method set."""

    def __init__(
        self,
        language_model: LanguageModel,
        config: ModelConfig,
        encoder: TextEncoder,
        sample: Sequence[Segment],
    ) -> None:
        """Compute `projection`, a PCA of the word states of the `sample` segments."""
        self.language_model, self.encoder = language_model, encoder
        self._network = MSWOHHFNetwork(config, language_model, encoder).eval()
        self._states: dict[Hashable, Tensor] = {}
        word_states = torch.cat(self.get_word_states(sample, [()] * len(sample))).cpu().double()
        variances, axes = torch.linalg.eigh(word_states.T.cov())
        # Partial whitening, so that the largest components do not dominate the others.
        top_variances = variances[-config.d_model :, None].clamp(min=1e-3)
        axes = axes.T[-config.d_model :] / top_variances**0.25
        weight = axes * _PROJECTED_STANDARD_DEVIATION / (word_states @ axes.T).var(0).mean().sqrt()
        self.projection = {"weight": weight, "bias": -weight @ word_states.mean(0)}

    def get_word_states(
        self, segments: Sequence[Segment], doubts: Sequence[Sequence[Doubt]]
    ) -> list[Float[Tensor, "word d_text"]]:
        """Return the word states of each segment with its doubts, encoding the uncached ones."""
        keys = [*map(build_text_key, segments, doubts, strict=True)]
        rows = zip(keys, segments, doubts, strict=True)
        uncached = {
            key: (segment.select_modalities(["text"]), segment_doubts)
            for key, segment, segment_doubts in rows
            if key not in self._states
        }
        keys_by_length = sorted(uncached, key=lambda key: len(uncached[key][0].words))
        for batch_keys in split_into_chunks(keys_by_length, _BATCH_SIZE):
            batch_states = self._encode_batch([uncached[key] for key in batch_keys])
            self._states.update(zip(batch_keys, batch_states, strict=True))
        return [self._states[key] for key in keys]

    def _encode_batch(self, rows: list[tuple[Segment, Sequence[Doubt]]]) -> Iterator[Tensor]:
        segments, doubts = zip(*rows, strict=True)
        # States that are cached during scoring are reused in training, which inference tensors
        # would not allow.
        with torch.inference_mode(False), torch.no_grad():
            batch = SegmentBatch(segments, doubts, self.language_model, self._network.config)
            text, _ = self._network.encode_text(batch)
            return iter(
                [text[row, : len(segment.words)].clone() for row, segment in enumerate(segments)]
            )


class FrozenTextNetwork(MSWOHHFNetwork):
    """A network that reads cached word states until `unfreeze_encoder` is called.

    While frozen, it has no text encoder weights to train or save. Its text projection is frozen
    too, because the many epochs of the fusion stage would otherwise overfit.
    """

    def __init__(
        self, config: ModelConfig, text_cache: FrozenTextCache, removed_modules: Sequence[str] = ()
    ) -> None:
        super().__init__(config, text_cache.language_model, text_cache.encoder)
        remove_modules(self, removed_modules)
        self._text_cache = text_cache
        self.cafm.project_text.load_state_dict(text_cache.projection)
        self.freeze_encoder()

    def freeze_encoder(self) -> None:
        """Detach the text encoder, and freeze the text projection."""
        self.text_encoder = _PlaceholderEncoder(self._text_cache.encoder.width)
        self.cafm.project_text.requires_grad_(False)

    def unfreeze_encoder(self) -> None:
        """Attach the text encoder, and unfreeze the text projection."""
        self.text_encoder = self._text_cache.encoder
        self.cafm.project_text.requires_grad_(True)

    def encode_text(self, batch: SegmentBatch) -> tuple[Tensor, EmbeddingBlend | None]:
        if not isinstance(self.text_encoder, _PlaceholderEncoder):
            return super().encode_text(batch)
        text = pad_sequence(
            self._text_cache.get_word_states(batch.segments, batch.doubts), batch_first=True
        )
        return nn.functional.pad(text, (0, 0, 0, batch.word_mask.shape[1] - text.shape[1])), None


class _PlaceholderEncoder(TextEncoder):
    """A text encoder without parameters."""

    def __init__(self, width: int) -> None:
        nn.Module.__init__(self)
        self.width = width
