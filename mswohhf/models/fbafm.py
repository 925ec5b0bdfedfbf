"""The Feature-Based Attention Fusion Module (FBAFM, section 3.5): a gate on each feature."""

from jaxtyping import Float
from torch import Tensor, nn

from mswohhf.core.analysis import FUSION_BLOCK_LABELS
from mswohhf.models.model_config import ModelConfig


class FBAFM(nn.Module):
    """Squeeze-and-excitation gating of CAFM's output.

    Attributes:
        squeeze: The inner weight matrix of Eq. 33.
        excite: The outer weight matrix of Eq. 33.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        feature_count = len(FUSION_BLOCK_LABELS) * config.d_model
        self.squeeze = nn.Linear(feature_count, config.d_model, bias=False)
        self.excite = nn.Linear(config.d_model, feature_count, bias=False)

    def forward(
        self, features: Float[Tensor, "batch 3 d_model"]
    ) -> tuple[Float[Tensor, "batch 3 d_model"], Float[Tensor, "batch 3 d_model"]]:
        """Return the weighted features, and the weights W_att, each between 0 and 1."""
        hidden = self.squeeze(features.flatten(1)).relu()
        weights = self.excite(hidden).sigmoid().view_as(features)  # Eq. 33
        return weights * features, weights  # Eq. 34
