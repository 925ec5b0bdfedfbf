"""The int8 layers agree with float32 layers, and are deterministic."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from speech_checks import compute_relative_error
from torch import nn

from mswohhf import Analyzer, Item
from mswohhf.backends import create_backend
from mswohhf.backends.cpu_int8.linear import Int8Linear
from mswohhf.backends.cpu_int8.quantization import quantize_gptq, quantize_smoothquant
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.paths import compute_sha256
from mswohhf.runtime import caching
from mswohhf.runtime.executor import get_executor
from mswohhf.text_models.loading import load_encoder
from mswohhf.ui.examples import get_examples

BACKEND = create_backend(RuntimeConfig("cpu"))
needs_int8 = pytest.mark.skipif(BACKEND.precision != "int8", reason="needs an x86 CPU")


def create_layers_and_rows(seed):
    """Create inputs like a transformer's: one channel has a large mean, one a large variance."""
    torch.manual_seed(seed)
    reference, rows = nn.Linear(96, 40).requires_grad_(False), torch.randn(200, 96)
    rows[:, 0] += 50
    rows[:, 1] *= 10
    return (
        reference,
        Int8Linear(**quantize_smoothquant(reference.weight, reference.bias, rows[:100])),
        rows[100:],
    )


@needs_int8
@given(st.integers(0, 1000), st.integers(1, 99))
def test_an_int8_row_is_close_to_float32_and_independent_of_its_batch(seed, row_count):
    reference, int8_layer, rows = create_layers_and_rows(seed)

    assert compute_relative_error(int8_layer(rows), reference(rows)) < 0.015
    assert torch.equal(int8_layer(rows[:row_count]), int8_layer(rows)[:row_count])


@needs_int8
def test_gptq_is_as_accurate_on_quiet_rows_as_on_loud_rows():
    torch.manual_seed(0)
    reference = nn.Linear(96, 40, bias=False).requires_grad_(False)
    # As in wav2vec2, the channels are correlated.
    rows = torch.randn(2000, 8) @ torch.randn(8, 96) + 0.02 * torch.randn(2000, 96)
    int8_layer = Int8Linear(**quantize_gptq(reference.weight, reference.bias, rows[:1900]))
    rows = rows[1900:]
    smoothquant_layer = Int8Linear(**quantize_smoothquant(reference.weight, reference.bias, rows))

    errors = [
        compute_relative_error(int8_layer(gain * rows), reference(gain * rows))
        for gain in (1.0, 1e-4)
    ]

    assert max(errors) < 0.7 * compute_relative_error(smoothquant_layer(rows), reference(rows))


@needs_int8
def test_the_largest_products_do_not_overflow():
    reference, rows = nn.Linear(64, 8, bias=False).requires_grad_(False), torch.ones(1, 64)
    reference.weight.fill_(1.0)
    rows[0, 0] = 0.0
    int8_layer = Int8Linear(
        **quantize_smoothquant(
            reference.weight, reference.bias, torch.tensor([[-1.0], [1.0]]).expand(2, 64)
        )
    )

    torch.testing.assert_close(int8_layer(rows), reference(rows), atol=0.05, rtol=0)


MATMUL_SCRIPT = """
import torch
from mswohhf.backends.cpu_int8.linear import Int8Linear

torch.manual_seed(0)
weight = torch.randint(-63, 64, (1024, 768), dtype=torch.int8)
layer = Int8Linear(weight, torch.ones(1024), torch.ones(768))
print("packed", flush=True)
for row_count in (1, 8, 16, 32, 64, 200):
    rows = torch.randint(0, 256, (row_count, 768)).float()
    rows[:, :2] = torch.tensor([0, 255])
    assert torch.equal(layer(rows), rows @ weight.T.float())
"""


@needs_int8
@pytest.mark.slow
@pytest.mark.parametrize("max_isa", ["AVX2", "AVX2_VNNI", "AVX512_CORE", "ALL"])
def test_each_instruction_set_sums_exactly_and_packs_the_weights_once(max_isa):
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": max_isa, "ONEDNN_VERBOSE": "profile_exec"}

    log = subprocess.check_output([sys.executable, "-c", MATMUL_SCRIPT], env=environment, text=True)

    products = log.partition("packed")[2]
    assert products.count(",exec,cpu,matmul,") == 6
    assert ",reorder," not in products


@needs_int8
def test_gradients_pass_through_an_int8_layer():
    reference, int8_layer, rows = create_layers_and_rows(0)
    rows, output_gradient = rows.requires_grad_(), torch.randn(100, 40)

    gradients = [
        torch.autograd.grad(layer(rows), rows, output_gradient)[0]
        for layer in (int8_layer, reference)
    ]

    assert compute_relative_error(*gradients) < 0.03


@needs_int8
def test_scores_in_int8_are_close_to_those_in_full_precision(analyzer, monkeypatch):
    items = [Item(example.file, text=example.reference) for example in get_examples()]
    int8_scores = [analysis.score for analysis in analyzer.analyze_many(items, mswom="off")]
    monkeypatch.setenv("MSWOHHF_FULL_PRECISION", "1")

    float32_scores = [
        analysis.score for analysis in Analyzer(device="cpu").analyze_many(items, mswom="off")
    ]

    assert int8_scores != float32_scores
    assert int8_scores == pytest.approx(float32_scores, abs=0.2)


@needs_int8
@pytest.mark.model
def test_quantized_weights_do_not_depend_on_the_callers_thread_count(tmp_path, monkeypatch):
    def hash_cache_file(directory_name, run):
        monkeypatch.setattr(caching, "get_cache_directory", lambda: tmp_path / directory_name)
        run(lambda: load_encoder("roberta", 3, BACKEND))
        (file,) = (tmp_path / directory_name).rglob("*.safetensors")
        return compute_sha256(file)

    single_threaded_hash = hash_cache_file(
        "single", lambda load: get_executor(BACKEND.config).loading_pool().submit(load).result()
    )

    assert hash_cache_file("default", lambda load: load()) == single_threaded_hash
