"""A frozen int8 linear layer, at least twice as fast as float32 on an x86 CPU.

Each input row has its own scale, and integer sums are exact. Unlike with the stock dynamic
quantizers, a row's output is therefore independent of the other rows in its batch.
"""

from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int8
from torch import Tensor, nn

_INPUT_QMAX = 255
WEIGHT_QMAX = 63
"""Without VNNI, oneDNN adds pairs of products in 16 bits, so 8-bit weights would overflow."""


class _Int8MatMul:
    """Multiplies float rows by the transpose of a fixed int8 matrix.

    oneDNN's 1x1 convolution is faster on plain AVX2. On newer CPUs, however, its weight layout
    depends on the row count, and reordering costs hundreds of times as much as the product.
    """

    def __init__(self, weight: Int8[Tensor, "out in"], scale: Float[Tensor, " out"]) -> None:
        self.packed_weight = torch.ops.onednn.qlinear_prepack(weight, None)
        self.scale = scale
        self._zero_points = torch.zeros(len(scale), dtype=torch.long)
        self._weight_sums = torch.from_numpy(weight.numpy().sum(1, dtype=np.int32)) * scale

    def __call__(self, rows: Float[Tensor, "row in"]) -> Float[Tensor, "row out"]:
        """Compute the product. `rows` is overwritten."""
        minimum = rows.amin(1, keepdim=True)
        step = (rows.amax(1, keepdim=True) - minimum).clamp_(min=1e-20) / _INPUT_QMAX
        # NumPy's cast is five times as fast as torch's.
        quantized = rows.sub_(minimum - step / 2).div_(step).numpy().astype(np.uint8)
        weight = (self.packed_weight, self.scale, self._zero_points, None)
        sums = torch.ops.onednn.qlinear_pointwise(
            torch.from_numpy(quantized), 1.0, 0, *weight, 1.0, 0, torch.float32, "none", [], ""
        )
        return sums.mul_(step).addcmul_(minimum, self._weight_sums)


class Int8Linear(nn.Module):
    """Computes `((inputs - input_mean) / smoothing) @ (weight * scale[:, None]).T + bias`.

    The functions in `quantization.py` produce the constructor's arguments.
    """

    def __init__(
        self,
        weight: Int8[Tensor, "out in"],
        scale: Float[Tensor, " out"],
        smoothing: Float[Tensor, " in"],
        input_mean: Float[Tensor, " in"] | None = None,
        bias: Float[Tensor, " out"] | None = None,
    ) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self._input_mean, self._smoothing, self._bias = input_mean, smoothing, bias
        self._matmul = _Int8MatMul(weight, scale)

    def forward(self, inputs: Float[Tensor, "*row in"]) -> Float[Tensor, "*row out"]:
        if inputs.requires_grad:
            return _StraightThroughEstimator.apply(inputs, self)
        return self.compute_output(inputs)

    def compute_output(self, inputs: Float[Tensor, "*row in"]) -> Float[Tensor, "*row out"]:
        """Apply the layer without autograd."""
        if self._input_mean is None:
            rows = inputs / self._smoothing
        else:
            rows = (inputs - self._input_mean).div_(self._smoothing)
        sums = self._matmul(rows.flatten(0, -2).contiguous())
        return (sums if self._bias is None else sums.add_(self._bias)).unflatten(0, rows.shape[:-1])

    def compute_input_gradient(
        self, output_gradient: Float[Tensor, "*row out"]
    ) -> Float[Tensor, "*row in"]:
        """Backpropagate through the layer, also in int8."""
        rows = (output_gradient * self._matmul.scale).flatten(0, -2).contiguous()
        input_gradient = self._transposed_matmul(rows).div_(self._smoothing)
        return input_gradient.unflatten(0, output_gradient.shape[:-1])

    @cached_property
    def _transposed_matmul(self) -> _Int8MatMul:
        # oneDNN stores the packed matrix transposed.
        transposed_weight = self._matmul.packed_weight.to_dense().contiguous()
        return _Int8MatMul(transposed_weight, torch.ones(self.in_features))


class _StraightThroughEstimator(torch.autograd.Function):
    """Treats rounding as the identity, so adapters train through the layers that inference uses."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: Int8Linear) -> Tensor:
        context.layer = layer
        return layer.compute_output(inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.compute_input_gradient(gradient), None


@cache
def has_working_int8_operators() -> bool:
    """Check a test product. The operators are private, so a torch build may lack or change them."""
    generator = torch.Generator().manual_seed(0)
    weight = torch.randint(-WEIGHT_QMAX, WEIGHT_QMAX + 1, (96, 256), generator=generator)
    rows = torch.randint(_INPUT_QMAX + 1, (40, 256), generator=generator).float()
    # Include the largest products, which are the first to overflow.
    weight[0], weight[1], rows[0] = WEIGHT_QMAX, -WEIGHT_QMAX, _INPUT_QMAX
    rows[:, 0], rows[:, 1] = 0, _INPUT_QMAX
    expected = (rows.double() @ weight.T.double()).float() / 2
    try:
        layer = Int8Linear(weight.to(torch.int8), torch.full((96,), 0.5), torch.ones(256))
        return all(
            torch.allclose(layer.compute_output(rows[:row_count]), expected[:row_count], atol=0.1)
            for row_count in (1, 40)
        )
    except Exception:  # The exception types of a private operator are unspecified.
        return False
