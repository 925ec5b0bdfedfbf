"""The ONNX graphs agree with the float32 torch models."""

import numpy as np
import pytest
import torch
from speech_checks import SPEECH_REFERENCE

from mswohhf.asr.ctc import decode_ctc_greedy
from mswohhf.asr.parakeet import compute_spectrogram, load_parakeet
from mswohhf.backends import create_backend
from mswohhf.core.config import RuntimeConfig
from mswohhf.runtime.downloads import WHISPER

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def reference_parakeet():
    return load_parakeet(create_backend(RuntimeConfig("cpu", full_precision=True)))


def compute_centered_error(actual, expected):
    """Return the error relative to the variation over time, not to the large constant offset."""
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected - expected.mean(0))


def decode_text(output):
    return " ".join(word.text for word in decode_ctc_greedy(output.ctc_log_probs))


def test_int8_parakeet_is_close_to_the_reference(reference_parakeet, speech_waveform):
    int8_parakeet = load_parakeet(create_backend(RuntimeConfig("cpu")))

    (actual,) = int8_parakeet.run([compute_spectrogram(speech_waveform)])
    (expected,) = reference_parakeet.run([compute_spectrogram(speech_waveform)])

    assert 0 < compute_centered_error(actual.hidden_states, expected.hidden_states) < 0.06
    assert decode_text(actual) == decode_text(expected)
    assert decode_text(actual) == SPEECH_REFERENCE


def test_batching_does_not_change_torch_parakeet_outputs(reference_parakeet, speech_waveform):
    spectrograms = [
        compute_spectrogram(speech_waveform[:length]) for length in (9_000, 21_111, 16_000)
    ]

    for spectrogram, batched in zip(
        spectrograms, reference_parakeet.run(spectrograms), strict=True
    ):
        (unbatched,) = reference_parakeet.run([spectrogram])
        assert batched.ctc_log_probs.shape == unbatched.ctc_log_probs.shape
        assert compute_centered_error(batched.hidden_states, unbatched.hidden_states) < 1e-3


@torch.no_grad()
def test_int8_whisper_decoder_is_close_to_transformers(speech_waveform):
    from transformers import AutoTokenizer, WhisperFeatureExtractor, WhisperForConditionalGeneration

    directory = WHISPER.fetch()
    reference = WhisperForConditionalGeneration.from_pretrained(directory, dtype=torch.float32)
    features = WhisperFeatureExtractor()(speech_waveform, sampling_rate=16_000, return_tensors="pt")
    tokens = AutoTokenizer.from_pretrained(directory)(" I really enjoyed this film").input_ids[:-1]
    expected = reference(features.input_features, decoder_input_ids=torch.tensor([tokens]))
    states = expected.encoder_last_hidden_state[0].numpy()
    decoder = create_backend(RuntimeConfig("cpu")).load_whisper_decoder()
    cross_attention = decoder.prepare_cross_attention(states, np.zeros(len(states), np.float32))

    first_logits, kv_cache = decoder.run(tokens[:3], decoder.empty_kv_cache, cross_attention)
    later_logits, kv_cache = decoder.run(tokens[3:], kv_cache, cross_attention)

    probabilities = torch.from_numpy(np.vstack([first_logits, later_logits])).softmax(-1)
    torch.testing.assert_close(probabilities, expected.logits[0].softmax(-1), atol=0.1, rtol=0)
    assert kv_cache.shape[1] == len(tokens)
