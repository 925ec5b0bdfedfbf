"""Loading of pretrained weights, either directly from safetensors or through transformers."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxtyping import Float
from safetensors import safe_open
from torch import Tensor, nn

_TRANSFORMERS_LOCK = threading.Lock()


class PretrainedWeights:
    """A hub model's configuration and weights, read without importing transformers.

    The file is memory-mapped, so weights that are never read take no memory.
    """

    def __init__(self, directory: Path) -> None:
        self.config: dict[str, Any] = json.loads((directory / "config.json").read_bytes())
        self._file = safe_open(directory / "model.safetensors", "pt")
        self._stored_names = {
            name.replace(".gamma", ".weight").replace(".beta", ".bias"): name
            for name in self._file.keys()  # noqa: SIM118
        }

    def __getitem__(self, name: str) -> Tensor:
        return self._file.get_tensor(self._stored_names[name]).float()

    def load_linear(self, name: str) -> nn.Linear:
        """Load the linear layer whose keys have the prefix `name`."""
        bias = self[f"{name}.bias"] if f"{name}.bias" in self._stored_names else None
        return create_linear(self[f"{name}.weight"], bias)

    def load_layer_norm(self, name: str) -> nn.LayerNorm:
        """Load the layer norm whose keys have the prefix `name`."""
        weight, bias = (nn.Parameter(self[f"{name}.{kind}"]) for kind in ("weight", "bias"))
        norm = nn.LayerNorm(len(weight), self.config.get("layer_norm_eps", 1e-5))
        norm.weight, norm.bias = weight, bias
        return norm

    def load_embedding(self, name: str) -> nn.Embedding:
        """Load the embedding table whose key has the prefix `name`."""
        return nn.Embedding.from_pretrained(self[f"{name}.weight"], freeze=False)


def create_linear(
    weight: Float[Tensor, "out in"], bias: Float[Tensor, " out"] | None = None
) -> nn.Linear:
    """Wrap tensors in a linear layer, without copying them or drawing random initial weights."""
    linear = nn.Linear(weight.shape[1], len(weight), bias=False, device="meta")
    linear.weight = nn.Parameter(weight)
    if bias is not None:
        linear.bias = nn.Parameter(bias)
    return linear


def split_heads(
    states: Float[Tensor, "batch position d"], head_count: int
) -> Float[Tensor, "batch head position d_head"]:
    """Split the channels among the attention heads."""
    return states.unflatten(-1, (head_count, -1)).transpose(1, 2)


@contextmanager
def lock_transformers() -> Iterator[None]:
    """Serialize loading with transformers, which patches torch meanwhile, and silence its logs."""
    with _TRANSFORMERS_LOCK:
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        yield
