"""Replacement of a torch model's linear layers by int8 layers, which are cached on disk."""

import gc
from collections import defaultdict
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from mswohhf.backends.cpu_int8.linear import Int8Linear
from mswohhf.backends.cpu_int8.quantization import QUANTIZERS
from mswohhf.backends.frozen_model import FrozenModelSpec
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.workers import run_conversion

_CACHE_VERSION = 5
"""Increment this when a change alters the int8 layers, to invalidate the cached ones."""
_STORED_KEYS = {
    "weight": "integers",
    "scale": "scale",
    "smoothing": "smoothing",
    "input_mean": "centre",
    "bias": "bias",
}
"""The key in a cache file of each parameter of `Int8Linear`."""


def load_int8_model[Model: nn.Module](spec: FrozenModelSpec[Model]) -> Model:
    """Build the model with int8 layers, which are calibrated and cached on first use."""
    directory = spec.hub_model.fetch()

    def write_cache(path: Path) -> None:
        run_conversion(lambda: _write_layers(spec.build(directory), spec, path))
        gc.collect()  # The float32 weights stay memory-mapped until they are collected.

    cache_name = f"int8-{_CACHE_VERSION}/{spec.name}-{spec.hub_model.revision[:8]}.safetensors"
    layers = load_or_create(cache_name, write_cache, _read_layers)
    # The weights are memory-mapped, so those of the replaced layers take no memory.
    model = spec.build(directory).requires_grad_(False)
    for name, layer in layers.items():
        model.set_submodule(name, layer)
    return model


def _read_layers(path: Path) -> dict[str, Int8Linear]:
    with safe_open(path, "pt") as file:
        keys = file.keys()
    layers = {}
    for name in dict.fromkeys(key.partition("/")[0] for key in keys):
        # Reopening and copying for each layer keeps the whole file from becoming resident.
        with safe_open(path, "pt") as file:
            tensors = {
                field: file.get_tensor(f"{name}/{key}").clone()
                for field, key in _STORED_KEYS.items()
                if f"{name}/{key}" in keys
            }
        layers[name] = Int8Linear(**tensors)
    return layers


@torch.no_grad()
def _write_layers[Model: nn.Module](model: Model, spec: FrozenModelSpec[Model], path: Path) -> None:
    inputs: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def record_input(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        inputs[layer].append(arguments[0].flatten(0, -2))

    selected_layers = [
        (name, layer, QUANTIZERS[scheme])
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear) and (scheme := spec.select_scheme(name, layer))
    ]
    for _, layer, _ in selected_layers:
        layer.register_forward_pre_hook(record_input)
    spec.calibrate(model)
    tensors = {
        f"{name}/{_STORED_KEYS[field]}": tensor
        for name, layer, quantize in selected_layers
        if layer in inputs
        for field, tensor in quantize(
            layer.weight, layer.bias, torch.cat(inputs.pop(layer))
        ).items()
    }
    save_file(tensors, path)
