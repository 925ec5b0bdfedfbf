"""The optimized Whisper agrees with the transformers implementation."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from speech_checks import SPEECH_REFERENCE, compute_relative_error

from mswohhf.asr.multilingual_whisper import load_ctranslate2_whisper
from mswohhf.asr.whisper_encoder import WhisperEncoder
from mswohhf.backends import create_backend
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.segment import Word
from mswohhf.core.text import normalize_text, normalize_word
from mswohhf.media.clip import read_clip
from mswohhf.media.normalization import normalize_peak
from mswohhf.media.vad import MAX_UTTERANCE_SECONDS
from mswohhf.runtime.downloads import MULTILINGUAL_WHISPER, WHISPER
from mswohhf.ui.examples import get_examples

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def whisper(analyzer):
    return analyzer.get_extractor().get_recognizer("whisper")


@pytest.fixture(scope="module")
def reference_model():
    from transformers import WhisperForConditionalGeneration

    return WhisperForConditionalGeneration.from_pretrained(WHISPER.fetch(), dtype=torch.float32)


@torch.no_grad()
def test_encoder_states_are_close_to_transformers(reference_model, speech_waveform):
    from transformers import WhisperFeatureExtractor

    frame_count, normalized = (
        len(speech_waveform) // 320,
        speech_waveform * 0.9 / np.abs(speech_waveform).max(),
    )
    window = WhisperFeatureExtractor()(normalized, sampling_rate=16_000, return_tensors="pt")
    reference_encoder = reference_model.model.encoder
    expected = reference_encoder(window.input_features).last_hidden_state[0, :frame_count].numpy()

    def measure_error(config):
        states = WhisperEncoder(create_backend(config)).encode(speech_waveform).states[:frame_count]
        return compute_relative_error(states, expected)

    assert measure_error(RuntimeConfig("cpu")) < 0.06
    assert measure_error(RuntimeConfig("cpu", full_precision=True)) < 0.04


@pytest.mark.parametrize(
    "draft_text",
    [
        SPEECH_REFERENCE,
        "i really hated this film and the end",
        "so " * 30,
    ],
)
def test_draft_words_do_not_change_the_hypothesis(whisper, speech_waveform, draft_text):
    expected, actual = (
        whisper.decode(whisper.encode(speech_waveform), [*map(Word, text.split())])
        for text in ("", draft_text)
    )

    assert [word.text for word in actual] == [word.text for word in expected]
    assert [word.certainty for word in actual] == pytest.approx(
        [word.certainty for word in expected], abs=0.05
    )


def test_differing_draft_words_are_rescored(whisper, speech_waveform):
    draft_text = "i really enjoyed this firm and the ending was terrible"

    words = whisper.decode(whisper.encode(speech_waveform), [*map(Word, draft_text.split())])

    similar, dissimilar = (
        alternative for word in words for alternative in word.rescored_alternatives
    )
    assert (similar[:2], dissimilar[:2]) == (("film", "firm"), ("wonderful", "terrible"))
    assert max(similar.log_likelihood_ratio, dissimilar.log_likelihood_ratio) < -3


def test_a_correct_draft_saves_most_decoder_passes(whisper, speech_waveform, monkeypatch):
    run_decoder = Mock(wraps=whisper.decoder._model.run)
    monkeypatch.setattr(whisper.decoder._model, "run", run_decoder)

    words = whisper.decode(whisper.encode(speech_waveform), [*map(Word, SPEECH_REFERENCE.split())])

    assert len(words) == 10
    assert 1 <= run_decoder.call_count <= 3


@pytest.mark.parametrize("timestamps", [False, True])
@torch.no_grad()
def test_the_hypothesis_matches_transformers(whisper, reference_model, speech_waveform, timestamps):
    from transformers import AutoTokenizer, WhisperFeatureExtractor

    waveform = normalize_peak(np.r_[speech_waveform, read_clip(get_examples()[2].path).waveform])
    tokenizer = AutoTokenizer.from_pretrained(WHISPER.fetch())
    window = WhisperFeatureExtractor()(waveform, sampling_rate=16_000, return_tensors="pt")
    tokens = reference_model.generate(window.input_features, return_timestamps=timestamps)

    words = (whisper.transcribe_with_timestamps if timestamps else whisper.transcribe)(waveform)

    assert [normalize_word(word.text) for word in words] == normalize_text(
        tokenizer.decode(tokens[0], skip_special_tokens=True)
    )
    assert len(words) == 17


def test_the_longest_utterance_is_transcribed_to_its_end(whisper, speech_waveform):
    waveform = np.pad(
        speech_waveform, (round(MAX_UTTERANCE_SECONDS * 16_000) - len(speech_waveform), 0)
    )

    assert normalize_word(whisper.transcribe(waveform)[-1].text) == "wonderful"


def test_loading_ctranslate2_preserves_the_torch_thread_count():
    thread_count = torch.get_num_threads()
    load_ctranslate2_whisper(MULTILINGUAL_WHISPER, intra_threads=thread_count + 1)
    assert torch.get_num_threads() == thread_count
