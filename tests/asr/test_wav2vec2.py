"""The optimized wav2vec2 agrees with the transformers implementation."""

import pytest
import torch
from speech_checks import compute_relative_error

from mswohhf.asr.wav2vec2_layers import FftPositionalConvolution, LinearFeatureEncoder
from mswohhf.asr.wav2vec2_model import Wav2Vec2Model
from mswohhf.backends import create_backend
from mswohhf.core.config import RuntimeConfig


@pytest.mark.slow
@pytest.mark.parametrize("sample_count", [1600, 1601, 4321, 8079, 8080, 8400, 17_000])
@torch.no_grad()
def test_the_feature_encoder_matches_transformers(sample_count):
    from transformers import Wav2Vec2Config
    from transformers.models.wav2vec2.modeling_wav2vec2 import Wav2Vec2FeatureEncoder

    torch.manual_seed(sample_count)
    reference = Wav2Vec2FeatureEncoder(Wav2Vec2Config()).eval()
    samples = torch.randn(1, sample_count) + 0.1
    for weight in reference.conv_layers[0].layer_norm.parameters():
        weight.uniform_(0.5, 1.5)

    actual = LinearFeatureEncoder(reference)(samples)

    assert compute_relative_error(actual, reference(samples)) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("frame_count", [1, 127, 128, 129, 300])
@torch.no_grad()
def test_the_positional_convolution_matches_transformers(frame_count):
    from transformers import Wav2Vec2Config
    from transformers.models.wav2vec2.modeling_wav2vec2 import Wav2Vec2PositionalConvEmbedding

    torch.manual_seed(frame_count)
    config = Wav2Vec2Config(hidden_size=32, num_conv_pos_embedding_groups=4)
    reference, states = Wav2Vec2PositionalConvEmbedding(config), torch.randn(1, frame_count, 32)

    actual = FftPositionalConvolution(reference)(states)

    assert compute_relative_error(actual, reference(states)) < 1e-5


@pytest.mark.model
def test_int8_outputs_are_close_to_float32(speech_waveform):
    if (backend := create_backend(RuntimeConfig("cpu"))).precision != "int8":
        pytest.skip("needs an x86 CPU")

    actual = Wav2Vec2Model(backend).run(speech_waveform)
    expected = Wav2Vec2Model(create_backend(RuntimeConfig("cpu", full_precision=True))).run(
        speech_waveform
    )

    assert 0 < compute_relative_error(actual.hidden_states, expected.hidden_states) < 0.12
    matches = actual.character_log_probs.argmax(1) == expected.character_log_probs.argmax(1)
    assert matches.mean() > 0.95
