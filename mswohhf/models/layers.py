"""Mask-aware operations and layers that the paper's modules share."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn


def compute_masked_mean(
    states: Float[Tensor, "*batch time d"], mask: Bool[Tensor, "*batch time"]
) -> Float[Tensor, "*batch d"]:
    """Average the unmasked time steps. A fully masked row gives zeros."""
    return (states * mask[..., None]).sum(-2) / mask.sum(-1, keepdim=True).clamp(min=1)


def compute_masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Apply softmax over the last axis. Masked entries are 0, even in a fully masked row."""
    return logits.masked_fill(~mask, torch.finfo(logits.dtype).min).softmax(-1) * mask


class StackedLSTM(nn.Module):
    """The paper's sLSTM (Eq. 2, 3, 13, 14). It is unidirectional, so right padding has no effect.

    Args:
        d_input: The width of an input frame.
        d_state: The width of the hidden state and of the output.
        layer_count: The number of LSTM layers.
        skip: Whether to add a linear skip connection. It keeps each frame's information at its
            own time step, whereas the LSTM spreads it over the later ones.
    """

    def __init__(self, d_input: int, d_state: int, layer_count: int, *, skip: bool = False) -> None:
        super().__init__()
        self.lstm = nn.LSTM(d_input, d_state, layer_count, batch_first=True)
        self.skip = nn.Linear(d_input, d_state) if skip else None

    def forward(
        self, inputs: Float[Tensor, "batch time d_input"], mask: Bool[Tensor, "batch time"]
    ) -> Float[Tensor, "batch time d_state"]:
        """Encode a sequence. The output is zero where `mask` is false."""
        # Many CPUs have no half-precision LSTM, and one this small would gain nothing by it.
        with torch.autocast(inputs.device.type, enabled=False):
            states: Tensor = self.lstm(inputs.float())[0]
        if self.skip:
            states = states + self.skip(inputs)
        return states * mask[..., None]


class TransformerLayer(nn.Module):
    """A pre-norm Transformer encoder layer that also returns its attention weights.

    Attributes:
        project: Layer normalization, then the packed query, key and value projection.
        merge: The attention's output projection.
        feed_forward: The position-wise feed-forward block.
    """

    def __init__(self, width: int, head_count: int, dropout: float) -> None:
        super().__init__()
        self.head_count = head_count
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
            nn.Dropout(dropout),
        )

    def forward(
        self, states: Float[Tensor, "batch time d"], mask: Bool[Tensor, "batch time"]
    ) -> tuple[Float[Tensor, "batch time d"], Float[Tensor, "batch time time"]]:
        """Return the new states, zero where masked, and the attention averaged over the heads."""
        # nn.MultiheadAttention gives NaN for a fully masked row, as a missing modality produces.
        projected = self.project(states).unflatten(-1, (3, self.head_count, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each: batch head time d_head
        logits = query @ key.mT / query.shape[-1] ** 0.5
        attention = compute_masked_softmax(logits, mask[:, None, None, :])
        states = states + self.merge((attention @ value).transpose(1, 2).flatten(2))
        states = states + self.feed_forward(states)
        return states * mask[..., None], attention.mean(1)
