"""Inference backends, which determine the device and the precision of the frozen models.

`pytorch` is the float32 reference and the GPU path. `cpu_int8` holds the ONNX graphs and the int8
layers. Code outside this package uses the `Backend` interface and does not branch on the precision.
"""

import torch

from mswohhf.backends.base import Backend
from mswohhf.backends.cpu_int8.backend import CpuInt8Backend
from mswohhf.backends.pytorch import TorchBackend
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import ResourceUnavailableError

__all__ = ["Backend", "create_backend", "select_device"]


def create_backend(config: RuntimeConfig) -> Backend:
    """Create the backend for `config.device` and `config.full_precision`. No model is loaded.

    Raises:
        ResourceUnavailableError: This machine does not have `config.device`.
    """
    device = select_device(config.device)
    if device.type == "cpu" and not config.full_precision:
        return CpuInt8Backend(config, device)
    return TorchBackend(config, device)


def select_device(name: str | None = None) -> torch.device:
    """Return the device called `name`. The default is CUDA if it is available, or else the CPU.

    MPS is untested, so it is never the default.

    Raises:
        ResourceUnavailableError: This machine has no device of that type.
    """
    availability = {
        "cuda": torch.cuda.is_available(),
        "cpu": True,
        "mps": torch.backends.mps.is_available(),
    }
    device_types = [kind for kind, is_available in availability.items() if is_available]
    if name and name.partition(":")[0] not in device_types:
        raise ResourceUnavailableError(
            f"There is no device '{name}' on this machine. "
            f"Set the device to one of: {', '.join(device_types)}."
        )
    return torch.device(name or device_types[0])
