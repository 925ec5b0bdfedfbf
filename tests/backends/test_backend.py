"""Backend selection, and serialized access to MPS."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from mswohhf import Analyzer
from mswohhf.backends import create_backend, select_device
from mswohhf.backends.cpu_int8 import linear
from mswohhf.backends.cpu_int8.backend import CpuInt8Backend
from mswohhf.backends.pytorch import TorchBackend
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import ResourceUnavailableError

CPU = RuntimeConfig("cpu")


def set_available_devices(monkeypatch, *, cuda, mps):
    monkeypatch.setattr("torch.cuda.is_available", lambda: cuda)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: mps)


def test_mps_is_never_the_default(monkeypatch):
    set_available_devices(monkeypatch, cuda=False, mps=True)

    assert (select_device().type, select_device("mps").type) == ("cpu", "mps")


def test_a_missing_device_is_reported_with_the_available_ones(monkeypatch):
    set_available_devices(monkeypatch, cuda=False, mps=False)

    with pytest.raises(ResourceUnavailableError, match=r"no device 'cuda:1'.*one of: cpu\."):
        create_backend(RuntimeConfig("cuda:1"))


@pytest.mark.parametrize(
    ("config", "expected_class", "expected_precision"),
    [
        (RuntimeConfig(), TorchBackend, "float16"),
        (RuntimeConfig("cuda", full_precision=True), TorchBackend, "float32"),
        (RuntimeConfig("mps"), TorchBackend, "float32"),
        (RuntimeConfig("cpu", full_precision=True), TorchBackend, "float32"),
        (CPU, CpuInt8Backend, "float32"),
    ],
)
def test_backend_selection_on_arm(monkeypatch, config, expected_class, expected_precision):
    set_available_devices(monkeypatch, cuda=True, mps=True)
    monkeypatch.setattr("platform.machine", lambda: "arm64")

    backend = create_backend(config)

    assert (type(backend), backend.precision) == (expected_class, expected_precision)
    assert not backend.needs_float64_sums


@pytest.mark.parametrize(("device", "is_exclusive"), [("mps", True), ("cpu", False)])
def test_only_mps_excludes_other_threads(monkeypatch, device, is_exclusive):
    set_available_devices(monkeypatch, cuda=False, mps=True)
    monkeypatch.setattr("torch.mps.synchronize", lambda: None)
    entered = threading.Event()

    def enter_device():
        with create_backend(RuntimeConfig(device)).lock_device():
            entered.set()

    with ThreadPoolExecutor(1) as pool, create_backend(RuntimeConfig(device)).lock_device():
        pool.submit(enter_device)
        entered_concurrently = entered.wait(timeout=0.3 if is_exclusive else 30)

    assert entered_concurrently != is_exclusive
    assert entered.is_set()


def raise_missing_operator(*_):
    raise AttributeError("'_OpNamespace' 'onednn' object has no attribute 'qlinear_pointwise'")


def multiply_with_overflow(rows, _scale, _zero_point, packed_weight, scale, *_):
    """Add pairs of products in too few bits."""
    products = rows.float()[:, :, None] * packed_weight.to_dense().float()
    return products.unflatten(1, (-1, 2)).sum(2).clamp(-(2**14), 2**14).sum(1) * scale


@pytest.mark.model
@pytest.mark.skipif(create_backend(CPU).precision != "int8", reason="needs an x86 CPU")
@pytest.mark.parametrize("operator", [raise_missing_operator, multiply_with_overflow])
def test_float32_is_the_fallback_when_the_int8_operators_fail(monkeypatch, operator):
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", operator)
    monkeypatch.setattr(
        "mswohhf.backends.cpu_int8.backend.has_working_int8_operators",
        linear.has_working_int8_operators.__wrapped__,
    )

    assert create_backend(CPU).precision == "float32"
    assert Analyzer(device="cpu").analyze(text="A dull, dull evening", mswom="off").score < -1
