"""BERT and RoBERTa. Submodules have the names used by transformers, which are checkpoint keys."""

from typing import Any

from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from mswohhf.runtime.pretrained import PretrainedWeights, create_linear, split_heads

_MASKED_LM_HEAD_KEYS = {
    "bert": (
        "cls.predictions.transform.dense",
        "cls.predictions.transform.LayerNorm",
        "cls.predictions.bias",
    ),
    "roberta": ("lm_head.dense", "lm_head.layer_norm", "lm_head.bias"),
}


class Bert(nn.Module):
    """A BERT or RoBERTa encoder that takes token embeddings, so that callers can modify them.

    Args:
        weights: The pretrained model.
        layer_count: The number of layers to keep. None keeps all of them.
        float64_attention: Whether to compute attention in float64.
            See `Backend.needs_float64_sums`.
    """

    def __init__(
        self,
        weights: PretrainedWeights,
        layer_count: int | None = None,
        *,
        float64_attention: bool = False,
    ) -> None:
        super().__init__()
        config, model_type = weights.config, weights.config["model_type"]
        self.width: int = config["hidden_size"]
        self._position_offset = config["pad_token_id"] + 1 if model_type == "roberta" else 0
        names = (f"{kind}_embeddings" for kind in ("word", "position", "token_type"))
        self.embeddings: Any = nn.ModuleDict(
            {name: weights.load_embedding(f"{model_type}.embeddings.{name}") for name in names}
        )
        self.embeddings["LayerNorm"] = weights.load_layer_norm(f"{model_type}.embeddings.LayerNorm")
        layers = (
            _BertLayer(weights, f"{model_type}.encoder.layer.{index}", float64_attention)
            for index in range(layer_count or config["num_hidden_layers"])
        )
        self.encoder: Any = nn.ModuleDict({"layer": nn.ModuleList(layers)})

    def embed_tokens(self, ids: Int[Tensor, "*shape"]) -> Float[Tensor, "*shape d"]:
        """Look up token embeddings, without position embeddings."""
        return self.embeddings.word_embeddings(ids)

    def forward(
        self, token_embeddings: Float[Tensor, "batch token d"], mask: Bool[Tensor, "batch token"]
    ) -> Float[Tensor, "batch token d"]:
        """Encode a batch. `mask` is False at padding."""
        tables, token_count = self.embeddings, token_embeddings.shape[1]
        positions = tables.position_embeddings.weight[self._position_offset :][:token_count]
        token_type = tables.token_type_embeddings.weight[0]
        states = tables.LayerNorm(token_embeddings + token_type + positions)
        attention_mask = None if mask.all() else mask[:, None, None]
        for layer in self.encoder.layer:
            states = layer(states, attention_mask)
        return states


class MaskedBert(nn.Module):
    """`Bert` with its masked language modeling head."""

    def __init__(self, weights: PretrainedWeights, *, float64_attention: bool) -> None:
        super().__init__()
        self.bert = Bert(weights, float64_attention=float64_attention)
        dense_key, norm_key, bias_key = _MASKED_LM_HEAD_KEYS[weights.config["model_type"]]
        projection = create_linear(self.bert.embeddings.word_embeddings.weight, weights[bias_key])
        self.head = nn.Sequential(
            weights.load_linear(dense_key), nn.GELU(), weights.load_layer_norm(norm_key), projection
        )

    def embed_tokens(self, ids: Int[Tensor, "*shape"]) -> Float[Tensor, "*shape d"]:
        """Look up token embeddings, without position embeddings."""
        return self.bert.embed_tokens(ids)

    def forward(
        self, token_embeddings: Float[Tensor, "batch token d"], mask: Bool[Tensor, "batch token"]
    ) -> Float[Tensor, "batch token vocabulary"]:
        """Compute the logits at every position."""
        return self.head(self.bert(token_embeddings, mask))


class _BertLayer(nn.Module):
    def __init__(self, weights: PretrainedWeights, name: str, float64_attention: bool) -> None:
        super().__init__()
        self._head_count = weights.config["num_attention_heads"]
        self._float64_attention = float64_attention

        def load_output(module: str) -> Any:
            dense = weights.load_linear(f"{name}.{module}.dense")
            norm = weights.load_layer_norm(f"{name}.{module}.LayerNorm")
            return nn.ModuleDict({"dense": dense, "LayerNorm": norm})

        projections = {
            kind: weights.load_linear(f"{name}.attention.self.{kind}")
            for kind in ("query", "key", "value")
        }
        self.attention: Any = nn.ModuleDict(
            {"self": nn.ModuleDict(projections), "output": load_output("attention.output")}
        )
        self.intermediate: Any = nn.ModuleDict(
            {"dense": weights.load_linear(f"{name}.intermediate.dense")}
        )
        self.output = load_output("output")

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        projections = self.attention["self"].values()
        qkv = (split_heads(projection(states), self._head_count) for projection in projections)
        query, key, value = (heads.double() if self._float64_attention else heads for heads in qkv)
        context = scaled_dot_product_attention(query, key, value, mask).float()
        output = self.attention.output
        states = output.LayerNorm(output.dense(context.transpose(1, 2).flatten(2)) + states)
        hidden = gelu(self.intermediate.dense(states))
        return self.output.LayerNorm(self.output.dense(hidden) + states)
