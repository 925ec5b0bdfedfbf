"""Parakeet's FastConformer (Rekesh et al., 2023) as an int8 ONNX graph for one utterance."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from tqdm import trange

from mswohhf.backends.base import ParakeetOutput
from mswohhf.backends.cpu_int8.onnx_graph import (
    GraphBuilder,
    TensorName,
    get_weight_qmax,
    load_session,
    load_worker_session,
)
from mswohhf.backends.cpu_int8.quantization import quantize_smoothquant
from mswohhf.backends.frozen_model import load_calibration_waveforms
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.segment import FloatArray, Waveform
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.downloads import PARAKEET
from mswohhf.runtime.workers import run_conversion

_CACHE_VERSION = 1
"""Increment this when a change alters the graph or its outputs, to invalidate the cached one."""
_MAX_FRAMES = 375
"""30 seconds, which exceeds the longest utterance."""
_BLOCK_COUNT, _WIDTH, _HEAD_COUNT = 24, 1024, 8
_HEAD_WIDTH = _WIDTH // _HEAD_COUNT
_MIGRATION_STRENGTH = 0.5
_FEED_FORWARD_SCALE = np.float32(0.5)

type _AddLinear = Callable[[GraphBuilder, TensorName, FloatArray, FloatArray], TensorName]
"""Adds a linear layer, given its input, its weight of shape (out, in) and its bias."""


class OnnxInt8Parakeet:
    """A `ParakeetRunner` whose graph is calibrated and cached on first use."""

    # Without batching, an utterance's quantization does not depend on other utterances.
    batch_size = 1

    def __init__(
        self,
        config: RuntimeConfig,
        layers: Sequence[int],
        compute_spectrogram: Callable[[Waveform], FloatArray],
    ) -> None:
        qmax = get_weight_qmax()

        def write_cache(directory: Path) -> None:
            weights_path = PARAKEET.fetch_weights()
            samples = map(compute_spectrogram, load_calibration_waveforms())
            # `map` is lazy, so the spectrograms are also computed single-threaded.
            run_conversion(lambda: _write_graph(weights_path, [*samples], layers, qmax, directory))

        cache_name = f"parakeet-{_CACHE_VERSION}-{PARAKEET.revision[:8]}-{qmax}"
        self._session = load_or_create(
            cache_name, write_cache, partial(load_worker_session, config=config)
        )

    def run(self, spectrograms: Sequence[FloatArray]) -> list[ParakeetOutput]:
        outputs = (self._session.run(None, {"spectrogram": inputs}) for inputs in spectrograms)
        return [ParakeetOutput(log_probs, np.hstack(states)) for log_probs, *states in outputs]


def _write_graph(
    weights_path: Path,
    samples: Sequence[FloatArray],
    layers: Sequence[int],
    qmax: int,
    directory: Path,
) -> None:
    """Write the graph from `spectrogram` to the CTC log-probabilities and the outputs of `layers`.

    Each block is first run in float32 on `samples`, to record the inputs of its linear layers.
    """
    graph, builder = GraphBuilder(directory), _ConformerBuilder(weights_path)
    states = [builder.add_subsampling(graph, "spectrogram")]
    activations, _ = _run_float32(
        lambda float_graph, inputs, _: builder.add_subsampling(float_graph, inputs), samples
    )
    for index in trange(_BLOCK_COUNT, desc="Preparing Parakeet, once", leave=False, disable=None):
        activations, linear_inputs = _run_float32(partial(builder.add_block, index), activations)
        add_linear = partial(_add_int8_linear, calibration_inputs=iter(linear_inputs), qmax=qmax)
        states.append(builder.add_block(index, graph, states[-1], add_linear))
    logits = _add_float32_linear(graph, states[-1], *builder.read_layer("ctc_head"))
    outputs = [graph.LogSoftmax(logits), *(states[layer] for layer in layers)]
    graph.save({"spectrogram": ["step", samples[0].shape[1]]}, outputs)


def _run_float32(
    add_module: Callable[[GraphBuilder, TensorName, _AddLinear], TensorName],
    samples: Sequence[FloatArray],
) -> tuple[list[FloatArray], list[FloatArray]]:
    """Return a module's output for each sample, and all input rows of each of its linear layers."""
    linear_inputs: list[TensorName] = []

    def add_linear(
        graph: GraphBuilder, rows: TensorName, weight: FloatArray, bias: FloatArray
    ) -> TensorName:
        linear_inputs.append(rows)
        return _add_float32_linear(graph, rows, weight, bias)

    with tempfile.TemporaryDirectory() as directory:
        graph = GraphBuilder(Path(directory))
        output = add_module(graph, "input", add_linear)
        graph.save({"input": ["row", samples[0].shape[1]]}, [output, *linear_inputs])
        session = load_session(Path(directory), thread_count=1)
        results = [session.run(None, {"input": sample}) for sample in samples]
        del session  # Windows cannot delete a memory-mapped file.
    outputs, *rows = zip(*results, strict=True)
    return [*outputs], [*map(np.concatenate, rows)]


def _add_float32_linear(
    graph: GraphBuilder, rows: TensorName, weight: FloatArray, bias: FloatArray
) -> TensorName:
    return graph.Gemm(rows, weight, bias, transB=1)


def _add_int8_linear(
    graph: GraphBuilder,
    rows: TensorName,
    weight: FloatArray,
    bias: FloatArray,
    *,
    calibration_inputs: Iterator[FloatArray],
    qmax: int,
) -> TensorName:
    """Add a linear layer that is calibrated on the next item of `calibration_inputs`."""
    weights, biases, sample = map(torch.from_numpy, (weight, bias, next(calibration_inputs)))
    tensors = quantize_smoothquant(weights, biases, sample, qmax, _MIGRATION_STRENGTH)
    layer = {name: tensor.numpy() for name, tensor in tensors.items()}
    weight_and_scale = layer["weight"].T, layer["scale"]
    rows = graph.Mul(graph.Sub(rows, layer["input_mean"]), 1 / layer["smoothing"])
    if len(weight) > _WIDTH:  # An expanding layer follows a norm, so one scale suits all rows.
        return graph.DynamicQuantizeMatMul(rows, *weight_and_scale, "", layer["bias"])
    row_scale = graph.ReduceMax(graph.Abs(rows), axes=[1])
    sums = graph.DynamicQuantizeMatMul(graph.Div(rows, row_scale), *weight_and_scale)
    return graph.Add(graph.Mul(sums, row_scale), layer["bias"])


class _ConformerBuilder:
    """Adds the model's modules to a graph, with weights from its safetensors file."""

    def __init__(self, weights_path: Path) -> None:
        self._weights_path = weights_path
        distances = np.arange(_MAX_FRAMES, -_MAX_FRAMES, -1)[:, None]
        angles = distances / 10_000 ** (np.arange(0, _WIDTH, 2) / _WIDTH)
        self._sinusoids = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, _WIDTH)

    def read_tensor(self, name: str) -> FloatArray:
        # Reopening the file for each tensor keeps its 2.4 GB from becoming resident.
        with safe_open(self._weights_path, "numpy") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def read_layer(self, name: str) -> tuple[FloatArray, FloatArray]:
        """Read the weight, without its axes of size 1, and the bias of a layer."""
        return self.read_tensor(f"{name}.weight").squeeze(), self.read_tensor(f"{name}.bias")

    def add_subsampling(self, graph: GraphBuilder, spectrogram: TensorName) -> TensorName:
        image, name = graph.Unsqueeze(spectrogram, [0, 1]), "encoder.subsampling"
        for index in (0, 2, 3, 5, 6):
            kernel = self.read_tensor(f"{name}.layers.{index}.weight")
            bias = self.read_tensor(f"{name}.layers.{index}.bias")
            if index in (2, 5):
                image = graph.Conv(image, kernel, bias, group=256, strides=[2, 2], pads=[1] * 4)
            else:
                attributes = {"strides": [2, 2], "pads": [1] * 4} if index == 0 else {}
                image = graph.Relu(graph.Conv(image, kernel, bias, **attributes))
        weight, bias = (tensor * _WIDTH**0.5 for tensor in self.read_layer(f"{name}.linear"))
        frames = graph.Reshape(graph.Transpose(image, perm=[0, 2, 1, 3]), [-1, weight.shape[1]])
        return _add_float32_linear(graph, frames, weight, bias)

    def add_block(
        self, index: int, graph: GraphBuilder, states: TensorName, add_linear: _AddLinear
    ) -> TensorName:
        name = f"encoder.layers.{index}"

        def add_norm(module: str) -> TensorName:
            return graph.LayerNormalization(states, *self.read_layer(f"{name}.norm_{module}"))

        def add_feed_forward(module: str) -> TensorName:
            hidden = add_linear(
                graph, add_norm(module), *self.read_layer(f"{name}.{module}.linear1")
            )
            weight, bias = self.read_layer(f"{name}.{module}.linear2")
            weight, bias = weight * _FEED_FORWARD_SCALE, bias * _FEED_FORWARD_SCALE
            return add_linear(graph, graph.QuickGelu(hidden, alpha=1.0), weight, bias)

        states = graph.Add(states, add_feed_forward("feed_forward1"))
        update = self._add_attention(graph, add_norm("self_att"), add_linear, f"{name}.self_attn")
        states = graph.Add(states, update)
        update = self._add_convolution(graph, add_norm("conv"), add_linear, f"{name}.conv")
        states = graph.Add(states, update)
        states = graph.Add(states, add_feed_forward("feed_forward2"))
        return add_norm("out")

    def _add_attention(
        self, graph: GraphBuilder, states: TensorName, add_linear: _AddLinear, name: str
    ) -> TensorName:
        """Add self-attention with relative positions (Dai et al., 2019)."""
        frame_count = graph.Shape(states, end=1)
        qkv_layers = zip(*(self.read_layer(f"{name}.{kind}_proj") for kind in "qkv"), strict=True)
        qkv = add_linear(graph, states, *map(np.concatenate, qkv_layers))
        heads = graph.Reshape(qkv, [-1, 3 * _HEAD_COUNT, _HEAD_WIDTH])
        heads = graph.Transpose(heads, perm=[1, 0, 2])
        query, key, value = (
            graph.Slice(heads, [slot * _HEAD_COUNT], [(slot + 1) * _HEAD_COUNT])
            for slot in range(3)
        )
        weight = torch.from_numpy(self.read_tensor(f"{name}.relative_k_proj.weight"))
        position_keys = (torch.from_numpy(self._sinusoids).float() @ weight.T).numpy()
        position_keys = position_keys.reshape(-1, _HEAD_COUNT, _HEAD_WIDTH).swapaxes(0, 1)

        def add_scores(bias_name: str, keys: TensorName) -> TensorName:
            biased_query = graph.Add(query, self.read_tensor(f"{name}.{bias_name}")[:, None])
            return graph.FusedMatMul(biased_query, keys, transB=1, alpha=_HEAD_WIDTH**-0.5)

        start, stop = graph.Sub([_MAX_FRAMES], frame_count), graph.Add([_MAX_FRAMES], frame_count)
        # Shape (heads, frames, 2 * frames), indexed by distance.
        distance_scores = add_scores("bias_v", graph.Slice(position_keys, start, stop, [1]))
        # The relative shift: with rows one element shorter, each starts one distance later.
        flattened = graph.Reshape(distance_scores, [_HEAD_COUNT, -1])
        flattened = graph.Slice(flattened, frame_count, [2**31], [1])
        shifted = graph.Reshape(flattened, graph.Concat([_HEAD_COUNT], frame_count, [-1], axis=0))
        position_scores = graph.Slice(shifted, [0], frame_count, [2])
        attention = graph.Softmax(graph.Add(add_scores("bias_u", key), position_scores))
        context = graph.Transpose(graph.MatMul(attention, value), perm=[1, 0, 2])
        merged = graph.Reshape(context, [-1, _WIDTH])
        return add_linear(graph, merged, *self.read_layer(f"{name}.o_proj"))

    def _add_convolution(
        self, graph: GraphBuilder, states: TensorName, add_linear: _AddLinear, name: str
    ) -> TensorName:
        expanded = add_linear(graph, states, *self.read_layer(f"{name}.pointwise_conv1"))
        signal, gate = (
            graph.Slice(expanded, [start], [start + _WIDTH], [1]) for start in (0, _WIDTH)
        )
        gated = graph.Mul(signal, graph.Sigmoid(gate))
        # The batch norm is folded into the convolution, which has a faster kernel in 2D than in 1D.
        kernel, bias = self.read_layer(f"{name}.depthwise_conv")
        norm_weight, norm_bias = self.read_layer(f"{name}.norm")
        variance = self.read_tensor(f"{name}.norm.running_var")
        gain = norm_weight / np.sqrt(variance + np.float32(1e-5))
        folded_bias = (bias - self.read_tensor(f"{name}.norm.running_mean")) * gain + norm_bias
        image = graph.Transpose(graph.Reshape(gated, [1, 1, -1, _WIDTH]), perm=[0, 3, 1, 2])
        folded_kernel = (kernel * gain[:, None])[:, None, None]
        image = graph.Conv(image, folded_kernel, folded_bias, group=_WIDTH, pads=[0, 4, 0, 4])
        frames = graph.Reshape(graph.Transpose(image, perm=[0, 2, 3, 1]), [-1, _WIDTH])
        activated = graph.QuickGelu(frames, alpha=1.0)
        return add_linear(graph, activated, *self.read_layer(f"{name}.pointwise_conv2"))
