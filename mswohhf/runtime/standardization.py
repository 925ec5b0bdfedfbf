"""Feature standardization as a torch module."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

_MAX_Z_SCORE = 4.0


class Standardizer(nn.Module):
    """Converts each feature to a z-score, clipped to four standard deviations."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def fit(self, frames: Float[Tensor, "frame d"]) -> None:
        """Set the mean and the standard deviation to those of `frames`."""
        self.mean.copy_(frames.mean(0))
        # Some blendshapes are nearly constant. The lower bound avoids amplifying their noise.
        self.deviation.copy_(frames.std(0).clamp(min=0.02))

    def forward(self, frames: Float[Tensor, "*time d"]) -> Float[Tensor, "*time d"]:
        """Standardize each feature with the fitted mean and standard deviation."""
        z_scores = (frames - self.mean) / self.deviation
        return z_scores.clamp(-_MAX_Z_SCORE, _MAX_Z_SCORE)
