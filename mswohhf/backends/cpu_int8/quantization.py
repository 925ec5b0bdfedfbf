"""Post-training quantization of a linear layer, from its weights and a sample of its inputs."""

from collections.abc import Callable

import torch
from jaxtyping import Float, Int8
from torch import Tensor
from torch.nn.functional import normalize

from mswohhf.backends.cpu_int8.linear import WEIGHT_QMAX
from mswohhf.backends.frozen_model import QuantizationScheme

# Keeps GPTQ from overfitting the calibration sample.
_GPTQ_DAMPING = 0.1


def quantize_smoothquant(
    weight: Float[Tensor, "out in"],
    bias: Float[Tensor, " out"] | None,
    inputs: Float[Tensor, "row in"],
    qmax: int = WEIGHT_QMAX,
    migration_strength: float = 0.3,
) -> dict[str, Tensor]:
    """Quantize a transformer layer with SmoothQuant (Xiao et al., 2023).

    A few input channels are far larger than the rest, and would use up the integer range. Each
    channel is therefore centered, and part of its scale is moved into the weights.

    Args:
        weight: The layer's weights.
        bias: The layer's bias, if it has one.
        inputs: The calibration sample.
        qmax: The largest magnitude of a quantized weight.
        migration_strength: SmoothQuant's alpha, from 0 to 1.

    Returns:
        The keyword arguments of `Int8Linear`.
    """
    mean, std = inputs.mean(0), inputs.std(0)
    smoothing = _compute_smoothing(weight, std.clamp(min=float(std.median())), migration_strength)
    scaled_weight, scale = _scale_to_range(weight * smoothing, qmax)
    return {
        "weight": scaled_weight.round_().to(torch.int8),
        "scale": scale,
        "smoothing": smoothing,
        "input_mean": mean,
        "bias": weight @ mean + (0 if bias is None else bias),
    }


def quantize_gptq(
    weight: Float[Tensor, "out in"], _bias: Tensor | None, inputs: Float[Tensor, "row in"]
) -> dict[str, Tensor]:
    """Quantize a layer that has no bias, and whose inputs scale with the audio level.

    Quiet rows matter as much as loud ones, so the rows are normalized and are not centered.

    Returns:
        The keyword arguments of `Int8Linear`.
    """
    inputs = normalize(inputs, dim=1)
    rms = inputs.square().mean(0).sqrt()
    smoothing = _compute_smoothing(weight, rms.clamp(min=float(rms.median()) / 10), 0.5)
    scaled_weight, scale = _scale_to_range(weight * smoothing, WEIGHT_QMAX)
    rounded_weight = _round_with_error_feedback(scaled_weight, inputs.div_(smoothing))
    return {"weight": rounded_weight, "scale": scale, "smoothing": smoothing}


QUANTIZERS: dict[
    QuantizationScheme, Callable[[Tensor, Tensor | None, Tensor], dict[str, Tensor]]
] = {"smoothquant": quantize_smoothquant, "gptq": quantize_gptq}


def _compute_smoothing(
    weight: Float[Tensor, "out in"], input_scale: Float[Tensor, " in"], migration_strength: float
) -> Float[Tensor, " in"]:
    column_norms = normalize(weight, dim=1).norm(dim=0).clamp(min=1e-3)
    return input_scale**migration_strength / column_norms ** (1 - migration_strength)


def _scale_to_range(
    weight: Float[Tensor, "out in"], qmax: int
) -> tuple[Float[Tensor, "out in"], Float[Tensor, " out"]]:
    """Scale each row of `weight` in place to [-qmax, qmax], and return it with the row scales."""
    scale = torch.maximum(weight.amax(1), -weight.amin(1)).clamp(min=1e-12) / qmax
    return weight.div_(scale[:, None]), scale


def _round_with_error_feedback(
    weight: Float[Tensor, "out in"], inputs: Float[Tensor, "row in"]
) -> Int8[Tensor, "out in"]:
    """Round column by column, as in GPTQ (Frantar et al., 2023).

    Later columns compensate for each rounding error, to the extent that their inputs are correlated
    with the rounded column's. `inputs` needs many more rows than columns.
    """
    hessian = (inputs.T @ inputs).double()
    hessian.diagonal().add_(_GPTQ_DAMPING * hessian.diagonal().mean())
    cholesky = torch.linalg.cholesky(torch.linalg.inv(hessian), upper=True).float()
    columns = weight.T.contiguous()
    for index, column in enumerate(columns):
        rounded = column.round().clamp(-WEIGHT_QMAX, WEIGHT_QMAX)
        error = (rounded - column) / cholesky[index, index]
        columns[index + 1 :].addr_(cholesky[index, index + 1 :], error)
        column.copy_(rounded)
    return columns.T.to(torch.int8).contiguous()
