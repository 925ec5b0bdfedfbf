"""The paper's BERT (Eq. 1 and 12): a frozen text model with trained LoRA adapters."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from mswohhf.backends import Backend
from mswohhf.models.model_config import ModelConfig
from mswohhf.runtime.downloads import TEXT_MODELS
from mswohhf.runtime.pretrained import PretrainedWeights
from mswohhf.text_models.bert import Bert
from mswohhf.text_models.language_model import LanguageModel
from mswohhf.text_models.loading import load_encoder

_NO_WORD_INDEX = -1
_LORA_SCALE = 2.0


@dataclass(frozen=True)
class TokenBatch:
    """A padded batch of tokenized texts, with the alignment of their tokens to words."""

    ids: Int[Tensor, "batch token"]
    mask: Bool[Tensor, "batch token"]
    word_token_matrix: Float[Tensor, "batch word token"]
    """1 where the token belongs to the word, and 0 elsewhere."""

    def __getitem__(self, rows: Bool[Tensor, " batch"] | list[int]) -> TokenBatch:
        return TokenBatch(self.ids[rows], self.mask[rows], self.word_token_matrix[rows])

    @property
    def word_mask(self) -> Bool[Tensor, "batch word"]:
        return self.word_token_matrix.sum(-1) > 0

    def average_by_word(
        self, values: Float[Tensor, "batch token d"]
    ) -> Float[Tensor, "batch word d"]:
        """Average `values` over the tokens of each word."""
        token_counts = self.word_token_matrix.sum(-1, keepdim=True).clamp(min=1)
        return self.word_token_matrix @ values / token_counts


def tokenize_texts(language_model: LanguageModel, texts: Sequence[Sequence[str]]) -> TokenBatch:
    """Tokenize texts, each a possibly empty sequence of normalized words that contain no spaces."""
    prefix, pad_id = language_model.prefix_ids, language_model.pad_id
    device = language_model.device
    ids, word_indices = [], []
    for words in texts:
        ids.append(
            torch.tensor([*prefix, *language_model.tokenize_words(words), language_model.end_id])
        )
        indices = [
            index for index, word in enumerate(words) for _ in language_model.tokenize_word(word)
        ]
        word_indices.append(
            torch.tensor([*[_NO_WORD_INDEX] * len(prefix), *indices, _NO_WORD_INDEX])
        )
    padded_ids = pad_sequence(ids, True, pad_id).to(device)
    word_range = torch.arange(max(1, *map(len, texts)))
    alignment = pad_sequence(word_indices, True, _NO_WORD_INDEX)[:, None, :] == word_range[:, None]
    return TokenBatch(padded_ids, padded_ids != pad_id, alignment.float().to(device))


class LoRALinear(nn.Module):
    """A frozen linear layer plus a trained low-rank update (Hu et al., 2022).

    PEFT is not used, because a backend's own layer type would need a class like this one anyway.

    Args:
        frozen: A module with `in_features` and `out_features`.
        rank: The rank of the update.
        float64_inference: Whether to compute the update in float64 when the input needs no
            gradient. See `Backend.needs_float64_sums`.
    """

    def __init__(self, frozen: Any, rank: int, *, float64_inference: bool) -> None:
        super().__init__()
        self.frozen = frozen
        self.lora_down = nn.Linear(frozen.in_features, rank, bias=False).weight
        self.lora_up = nn.Parameter(torch.zeros(frozen.out_features, rank))
        self._float64_inference = float64_inference

    def forward(self, inputs: Float[Tensor, "*row in"]) -> Float[Tensor, "*row out"]:
        """Add the low-rank update to the frozen layer's output."""
        use_float64 = self._float64_inference and not inputs.requires_grad
        rows, down, up = (
            tensor.double() if use_float64 else tensor
            for tensor in (inputs, self.lora_down, self.lora_up)
        )
        return self.frozen(inputs) + (_LORA_SCALE * (rows @ down.T) @ up.T).float()


class TextEncoder(nn.Module):
    """Encodes each word in context. With an adapter rank of 0, the whole backbone is trained."""

    def __init__(self, config: ModelConfig, backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        if config.lora_rank:
            self.backbone = load_encoder(config.text_encoder, config.text_layer_count, backend)
            for block in self.backbone.encoder.layer[-config.lora_layer_count :]:
                for name, layer in list(block.named_modules()):
                    if name.endswith(("query", "value", "dense")):
                        adapter = LoRALinear(
                            layer, config.lora_rank, float64_inference=backend.needs_float64_sums
                        )
                        block.set_submodule(name, adapter)
        else:
            weights = PretrainedWeights(TEXT_MODELS[config.text_encoder].fetch())
            self.backbone = Bert(weights, config.text_layer_count)
        self.width: int = self.backbone.width
        self.to(backend.device)

    def embed_tokens(self, ids: Int[Tensor, "*shape"]) -> Float[Tensor, "*shape d_text"]:
        """Look up token embeddings, without position embeddings."""
        return self.backbone.embed_tokens(ids)

    def forward(
        self, embeddings: Float[Tensor, "batch token d_text"], tokens: TokenBatch
    ) -> Float[Tensor, "batch word d_text"]:
        """Encode token embeddings, and average the result by word. Empty texts give zeros."""
        states = embeddings.new_zeros(embeddings.shape)
        if (has_words := tokens.word_mask.any(1)).any():
            states[has_words] = self.encode_tokens(embeddings[has_words], tokens.mask[has_words])
        return tokens.average_by_word(states)

    def encode_tokens(
        self, embeddings: Float[Tensor, "batch token d_text"], mask: Bool[Tensor, "batch token"]
    ) -> Float[Tensor, "batch token d_text"]:
        """Run the backbone. `mask` is False at padding."""
        # During training, Accelerate controls autocast.
        with nullcontext() if self.training else self._backend.autocast():
            return self.backbone(embeddings, mask).float()


def merge_adapters(state: dict[str, Tensor], encoder: TextEncoder) -> dict[str, Tensor]:
    """Convert a network's trained weights for a network whose `encoder` has no adapters.

    Returns:
        `state` without its LoRA matrices, plus the weights of `encoder` with those merged in.
    """
    merged = {f"text_encoder.{name}": value for name, value in encoder.state_dict().items()}
    for prefix in [name.removesuffix("lora_up") for name in state if name.endswith("lora_up")]:
        update = state[prefix + "lora_up"].float() @ state[prefix + "lora_down"].float()
        merged[prefix + "weight"] = merged[prefix + "weight"].cpu() + _LORA_SCALE * update
    return merged | {name: value for name, value in state.items() if ".lora_" not in name}
