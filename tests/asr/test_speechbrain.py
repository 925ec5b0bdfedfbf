"""The SpeechBrain recognizer, on a model directory that wraps wav2vec2's weights."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec

import pytest
import torch
from safetensors.torch import load_file

from mswohhf.asr.recognizers.speechbrain import SpeechBrainRecognizer, _import_torchaudio
from mswohhf.backends import create_backend
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.media.clip import read_clip
from mswohhf.runtime.downloads import WAV2VEC2
from mswohhf.runtime.lazy import Lazy
from mswohhf.ui.examples import get_examples
from mswohhf.ui.service import list_session_recognizers

ALPHABET = "_??? etaonihsrdlumwcfgypbvk'xjqz"
needs_extra = pytest.mark.skipif(not find_spec("speechbrain"), reason="needs the speechbrain extra")

COMMON_YAML = """
wav2vec2: !new:speechbrain.integrations.huggingface.wav2vec2.Wav2Vec2
  source: {weights}
  save_path: {directory}
  output_norm: false
head: !new:torch.nn.Linear [768, 32]
encoder: !new:speechbrain.nnet.containers.LengthsCapableSequential
  wav2vec2: !ref <wav2vec2>
  head: !ref <head>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    head: !ref <head>
    letters: !ref <letters>
"""
CTC_YAML = """
tokenizer: !ref <letters>
decoding_function: !name:speechbrain.decoders.ctc_greedy_decode
  blank_id: 0
modules:
  encoder: !ref <encoder>
"""
ENCODER_DECODER_YAML = """
tokenizer: !new:test_speechbrain.Decoder
modules:
  encoder: !ref <encoder>
  decoder: !ref <tokenizer>
"""


class Decoder(torch.nn.Module):
    """Greedy CTC, with the searcher and tokenizer interfaces that EncoderDecoderASR uses."""

    def on_decode(self):
        """Run while the per-call state is live. A test replaces this."""

    def forward(self, logits, _lengths):
        # Like SpeechBrain's searchers, it stores per-call state.
        self.logits = logits
        self.on_decode()
        token_ids = [row.argmax(-1).unique_consecutive().tolist() for row in self.logits]
        return token_ids, None, None, None

    def decode_ids(self, tokens):
        return "".join(ALPHABET[token] for token in tokens if token).upper()


@pytest.fixture(scope="module", autouse=True)
def _unload_speechbrain():
    """Hypothesis inspects every loaded module, which makes SpeechBrain's lazy modules raise."""
    yield
    for name in [name for name in sys.modules if name.startswith("speechbrain")]:
        del sys.modules[name]


@pytest.fixture
def fresh_analyzer(analyzer, monkeypatch):
    loader = Lazy(
        lambda: SpeechBrainRecognizer(create_backend(RuntimeConfig.from_environment("cpu")))
    )
    monkeypatch.setitem(analyzer.get_extractor().recognizer_loaders, "speechbrain", loader)
    return analyzer


def install_model(model_yaml, tmp_path, monkeypatch):
    _import_torchaudio()
    from speechbrain.dataio.encoder import CTCTextEncoder

    weights = load_file(WAV2VEC2.fetch() / "model.safetensors")
    torch.save(
        {key: weights[f"lm_head.{key}"] for key in ("weight", "bias")}, tmp_path / "head.ckpt"
    )
    letters = CTCTextEncoder()
    letters.update_from_iterable(["<blank>", "<s>", "</s>", "<unk>", *ALPHABET[4:].upper()], False)
    letters.save(tmp_path / "letters.ckpt")
    source = tmp_path / "wav2vec2"
    source.mkdir()
    for name in ("config.json", "model.safetensors"):
        (source / name).symlink_to(WAV2VEC2.fetch() / name)
    (source / "preprocessor_config.json").write_text(
        '{"feature_extractor_type": "Wav2Vec2FeatureExtractor", "do_normalize": true}'
    )
    (tmp_path / "hyperparams.yaml").write_text(
        "letters: !new:speechbrain.dataio.encoder.CTCTextEncoder"
        + COMMON_YAML.format(weights=source, directory=tmp_path)
        + model_yaml
    )
    monkeypatch.setenv("MSWOHHF_SPEECHBRAIN", str(tmp_path))


@needs_extra
def test_concurrent_transcription_matches_sequential(fresh_analyzer, tmp_path, monkeypatch):
    install_model(ENCODER_DECODER_YAML, tmp_path, monkeypatch)
    waveforms = [read_clip(example.path).waveform for example in get_examples()[1:4]]
    recognizer = fresh_analyzer.get_extractor().get_recognizer("speechbrain")
    barrier = threading.Barrier(len(waveforms))

    def wait_for_other_threads():
        """Expose a race on the decoder's state. With a lock, the first wait times out."""
        with suppress(threading.BrokenBarrierError):
            barrier.wait(timeout=1)

    recognizer._model.mods.decoder.on_decode = wait_for_other_threads

    with ThreadPoolExecutor(len(waveforms)) as pool:
        concurrent_results = [*pool.map(recognizer.transcribe, waveforms)]

    assert barrier.broken
    assert concurrent_results == [*map(recognizer.transcribe, waveforms)]
    assert len({words[-1].text for words in concurrent_results}) == 3


@needs_extra
def test_speechbrain_is_offered_only_if_the_package_and_the_model_are_present(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("MSWOHHF_SPEECHBRAIN", str(tmp_path))
    assert tuple(list_session_recognizers()) == ("whisper", "parakeet", "wav2vec2")

    (tmp_path / "hyperparams.yaml").touch()
    assert tuple(list_session_recognizers()) == ("whisper", "parakeet", "wav2vec2", "speechbrain")

    monkeypatch.setattr("mswohhf.asr.recognizers.speechbrain.find_spec", lambda _: None)
    assert tuple(list_session_recognizers()) == ("whisper", "parakeet", "wav2vec2")


@needs_extra
@pytest.mark.parametrize(
    "model_yaml", [CTC_YAML, ENCODER_DECODER_YAML], ids=["ctc", "encoder-decoder"]
)
def test_the_transcript_gets_word_times_and_corrections(
    fresh_analyzer, tmp_path, monkeypatch, model_yaml
):
    install_model(model_yaml, tmp_path, monkeypatch)

    analysis = fresh_analyzer.analyze(get_examples()[1].path, asr="speechbrain")

    (segment,) = analysis.segments
    assert (analysis.recogniser, "the ending" in analysis.transcript) == ("speechbrain", True)
    assert 0 < segment.words[0].start < segment.words[-1].end < 3
    assert [edit.words for edit in analysis.list_corrections()] == [("cool",)]


@needs_extra
def test_an_invalid_model_directory_is_named_in_the_error(fresh_analyzer, tmp_path, monkeypatch):
    monkeypatch.setenv("MSWOHHF_SPEECHBRAIN", str(tmp_path))

    with pytest.raises(ResourceUnavailableError, match=f"{tmp_path}' could not be loaded"):
        fresh_analyzer.analyze(get_examples()[1].path, asr="speechbrain")


def test_a_missing_extra_is_reported_with_the_install_command(fresh_analyzer, monkeypatch):
    monkeypatch.setattr("mswohhf.asr.recognizers.speechbrain.find_spec", lambda _: None)

    with pytest.raises(ResourceUnavailableError, match=r"pip install .*\[speechbrain\]"):
        fresh_analyzer.analyze(get_examples()[1].path, asr="speechbrain")
