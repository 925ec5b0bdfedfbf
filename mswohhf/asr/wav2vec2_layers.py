"""Replacements for wav2vec2's convolutions that are faster on a CPU and equivalent in float32."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from mswohhf.runtime.pretrained import create_linear

# Small enough that the first layer's activations for one chunk fit in the CPU cache.
_CHUNK_FRAMES = 25


class LinearFeatureEncoder(nn.Module):
    """`Wav2Vec2FeatureEncoder`, with each convolution as a linear layer over unfolded windows."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        convolutions = [layer.conv for layer in original.conv_layers]
        self._sizes_and_strides = [(*conv.kernel_size, *conv.stride) for conv in convolutions]
        self._first_kernel = convolutions[0].weight.detach()[:, 0].T
        self._norm = original.conv_layers[0].layer_norm
        # Each has shape (out, kernel size * in).
        kernels = (conv.weight.detach().mT.flatten(1) for conv in convolutions[1:])
        self.layers = nn.ModuleList(create_linear(kernel) for kernel in kernels)

    def forward(self, samples: Float[Tensor, "1 sample"]) -> Float[Tensor, "1 channel frame"]:
        """Encode a 16 kHz waveform as one feature vector for each 20 ms frame."""
        windows = samples[0].unfold(0, *self._sizes_and_strides[0])
        centered = windows - windows.mean(0)
        # Each channel is normalized over time. Its variance follows from the windows' covariance.
        kernel = self._first_kernel
        variance = (centered.T @ centered / len(centered) @ kernel * kernel).sum(0)
        kernel = kernel * self._norm.weight / (variance + self._norm.eps).sqrt()

        receptive_field = hop = 1  # Of one output frame, in first-layer windows.
        for size, stride in self._sizes_and_strides[1:]:
            receptive_field, hop = receptive_field + (size - 1) * hop, hop * stride
        frames = []
        for start in range(0, len(centered) - receptive_field + 1, _CHUNK_FRAMES * hop):
            chunk = centered[start : start + (_CHUNK_FRAMES - 1) * hop + receptive_field]
            states = torch.ops.aten.gelu_(torch.addmm(self._norm.bias, chunk, kernel))
            for layer, (size, stride) in zip(self.layers, self._sizes_and_strides[1:], strict=True):
                # With time as the first axis, this is a view of shape (windows, size * channels).
                states = torch.ops.aten.gelu_(layer(states.unfold(0, size, stride).mT.flatten(1)))
            frames.append(states)
        return torch.cat(frames).T[None]


class FftPositionalConvolution(nn.Module):
    """`Wav2Vec2PositionalConvEmbedding` by overlap-save FFT, which is faster for its 128 taps."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        weight, self._bias = original.conv.weight.detach(), original.conv.bias.detach()
        self._kernel_size, self._group_count = weight.shape[-1], original.conv.groups
        spectra = torch.fft.rfft(weight, 2 * self._kernel_size)
        spectra = spectra.unflatten(0, (self._group_count, -1))
        # Shape (frequency, group, in, out).
        self._kernel_spectra = spectra.permute(3, 0, 2, 1).conj_physical().contiguous()

    def forward(self, frames: Float[Tensor, "1 frame d"]) -> Float[Tensor, "1 frame d"]:
        """Compute the positional embedding of each frame."""
        size, frame_count = self._kernel_size, frames.shape[1]
        padded = pad(frames[0].T, (size // 2, size // 2 + -frame_count % size))
        blocks = padded.unflatten(0, (self._group_count, -1)).unfold(2, 2 * size, size)
        # Shape (frequency, group, block, in).
        spectra = torch.fft.rfft(blocks).permute(3, 0, 2, 1).contiguous()
        # Shape (frame, group, block, out). The second half of each block is aliased.
        sums = torch.fft.irfft(spectra @ self._kernel_spectra, dim=0)[:size]
        output = sums.permute(2, 0, 1, 3).flatten(2).flatten(0, 1)[None, :frame_count]
        return gelu(output + self._bias)
