"""Whisper's decoder as two int8 ONNX graphs: the cross-attention projections, and the layers."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mswohhf.backends.cpu_int8.onnx_graph import (
    GraphBuilder,
    TensorName,
    get_weight_qmax,
    load_worker_session,
)
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.segment import FloatArray
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.downloads import WHISPER
from mswohhf.runtime.pretrained import PretrainedWeights

_CACHE_VERSION = 1
"""Increment this when a change alters the graphs, to invalidate the cached ones."""
# Existing caches have these directory names.
_CROSS_ATTENTION_DIRECTORY, _DECODER_DIRECTORY = "reading", "writing"
_LAYER_COUNT, _HEAD_COUNT, _HEAD_WIDTH = 6, 8, 64
_WIDTH = _HEAD_COUNT * _HEAD_WIDTH
_CROSS_ATTENTION_INPUTS = [
    f"{kind}_{index}" for index in range(_LAYER_COUNT) for kind in ("keys", "values")
]


class OnnxInt8WhisperDecoder:
    """A `WhisperDecoderRunner` whose graphs are built and cached on first use."""

    def __init__(self, config: RuntimeConfig) -> None:
        weights, qmax = PretrainedWeights(WHISPER.fetch()), get_weight_qmax()

        def load_sessions(directory: Path) -> list[Any]:
            names = (_CROSS_ATTENTION_DIRECTORY, _DECODER_DIRECTORY)
            return [load_worker_session(directory / name, config) for name in names]

        cache_name = f"whisper-decoder-{_CACHE_VERSION}-{WHISPER.revision[:8]}-{qmax}"
        self._cross_attention_session, self._decoder_session = load_or_create(
            cache_name, partial(_write_graphs, weights, qmax), load_sessions
        )
        self._token_embeddings = weights["model.decoder.embed_tokens.weight"].numpy()
        self._position_embeddings = weights["model.decoder.embed_positions.weight"].numpy()
        self.empty_kv_cache: FloatArray = np.zeros(
            (2 * _LAYER_COUNT * _HEAD_COUNT, 0, _HEAD_WIDTH), np.float32
        )

    def prepare_cross_attention(
        self, encoder_states: FloatArray, log_counts: FloatArray
    ) -> dict[str, FloatArray]:
        tensors = self._cross_attention_session.run(None, {"states": encoder_states})
        return dict(zip(_CROSS_ATTENTION_INPUTS, tensors, strict=True), log_counts=log_counts)

    def run(
        self, tokens: list[int], kv_cache: FloatArray, cross_attention: dict[str, FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        start, stop = kv_cache.shape[1], kv_cache.shape[1] + len(tokens)
        embeddings = self._token_embeddings[tokens] + self._position_embeddings[start:stop]
        causal_mask = np.triu(np.full((len(tokens), stop), -np.inf, np.float32), start + 1)
        inputs = {"embeddings": embeddings, "past": kv_cache, "mask": causal_mask}
        logits, extended_cache = self._decoder_session.run(None, cross_attention | inputs)
        return logits, extended_cache


def _write_graphs(weights: PretrainedWeights, qmax: int, directory: Path) -> None:
    directory.mkdir()
    _DecoderBuilder(directory / _CROSS_ATTENTION_DIRECTORY, weights, qmax).write_cross_attention()
    _DecoderBuilder(directory / _DECODER_DIRECTORY, weights, qmax).write_decoder()


class _DecoderBuilder:
    """Writes one of the two graphs."""

    def __init__(self, directory: Path, weights: PretrainedWeights, qmax: int) -> None:
        self._graph, self._weights, self._qmax = GraphBuilder(directory), weights, qmax

    def write_cross_attention(self) -> None:
        """Write the graph from the encoder's `states` to each layer's keys and values."""
        outputs = [
            self._split_heads(
                self._add_linear("states", f"layers.{index}.encoder_attn.{kind}_proj")
            )
            for index in range(_LAYER_COUNT)
            for kind in "kv"
        ]
        self._graph.save({"states": ["frame", _WIDTH]}, outputs)

    def write_decoder(self) -> None:
        """Write the graph from token embeddings to logits and the extended key-value cache."""
        states, kv_cache = "embeddings", []
        for index in range(_LAYER_COUNT):
            states, keys_and_values = self._add_layer(states, index)
            kv_cache += keys_and_values
        logits = self._add_linear(self._add_layer_norm(states, "layer_norm"), "embed_tokens")
        input_shapes: dict[str, list[int | str]] = {
            "embeddings": ["token", _WIDTH],
            "past": [2 * _LAYER_COUNT * _HEAD_COUNT, "earlier", _HEAD_WIDTH],
            "mask": ["token", "all"],
            "log_counts": ["frame"],
        }
        for name in _CROSS_ATTENTION_INPUTS:
            input_shapes[name] = [_HEAD_COUNT, "frame", _HEAD_WIDTH]
        self._graph.save(input_shapes, [logits, self._graph.Concat(*kv_cache, axis=0)])

    def _add_layer(self, states: TensorName, index: int) -> tuple[TensorName, list[TensorName]]:
        """Add a decoder layer, and return its output and its self-attention keys and values."""
        graph, name = self._graph, f"layers.{index}"
        normalized = self._add_layer_norm(states, f"{name}.self_attn_layer_norm")
        self_kv = []
        for slot, kind in enumerate("kv", 2 * index):
            past = graph.Slice("past", [slot * _HEAD_COUNT], [(slot + 1) * _HEAD_COUNT])
            current = self._split_heads(
                self._add_linear(normalized, f"{name}.self_attn.{kind}_proj")
            )
            self_kv.append(graph.Concat(past, current, axis=1))
        attention = self._add_attention(normalized, f"{name}.self_attn", self_kv, "mask")
        states = graph.Add(states, attention)

        normalized = self._add_layer_norm(states, f"{name}.encoder_attn_layer_norm")
        cross_kv = _CROSS_ATTENTION_INPUTS[2 * index : 2 * index + 2]
        attention = self._add_attention(normalized, f"{name}.encoder_attn", cross_kv, "log_counts")
        states = graph.Add(states, attention)

        normalized = self._add_layer_norm(states, f"{name}.final_layer_norm")
        hidden = graph.Gelu(self._add_linear(normalized, f"{name}.fc1"))
        return graph.Add(states, self._add_linear(hidden, f"{name}.fc2")), self_kv

    def _add_attention(
        self, states: TensorName, name: str, keys_and_values: list[TensorName], bias: TensorName
    ) -> TensorName:
        graph, (keys, values) = self._graph, keys_and_values
        queries = self._split_heads(self._add_linear(states, f"{name}.q_proj"))
        scores = graph.FusedMatMul(queries, keys, transB=1, alpha=_HEAD_WIDTH**-0.5)
        context = graph.MatMul(graph.Softmax(graph.Add(scores, bias)), values)
        merged = graph.Reshape(graph.Transpose(context, perm=[1, 0, 2]), [-1, _WIDTH])
        return self._add_linear(merged, f"{name}.out_proj")

    def _split_heads(self, rows: TensorName) -> TensorName:
        heads = self._graph.Reshape(rows, [-1, _HEAD_COUNT, _HEAD_WIDTH])
        return self._graph.Transpose(heads, perm=[1, 0, 2])

    def _add_layer_norm(self, rows: TensorName, name: str) -> TensorName:
        weight, bias = (
            self._weights[f"model.decoder.{name}.{kind}"].numpy() for kind in ("weight", "bias")
        )
        return self._graph.LayerNormalization(rows, weight, bias)

    def _add_linear(self, rows: TensorName, name: str) -> TensorName:
        """Add an int8 layer with per-row input scales, so draft tokens affect no other row."""
        graph = self._graph
        layer = self._weights.load_linear(f"model.decoder.{name}").requires_grad_(False)
        weight = layer.weight.numpy()
        scale = np.abs(weight).max(1) / self._qmax
        int8_weight = (weight / scale[:, None]).round().astype(np.int8).T
        step = graph.Div(graph.ReduceMax(graph.Abs(rows), axes=[1]), 127.0)
        zero_point = np.uint8(128)
        quantized = graph.QuantizeLinear(graph.Div(rows, step), 1.0, zero_point)
        product = graph.MatMulIntegerToFloat(quantized, int8_weight, 1.0, scale, zero_point)
        sums = graph.Mul(product, step)
        return sums if layer.bias is None else graph.Add(sums, layer.bias.numpy())
