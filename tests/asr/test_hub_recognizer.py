"""A user-supplied recognizer, given by Hub repository ID or by directory."""

import json
import shutil

import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file, save_file
from speech_checks import SPEECH_REFERENCE, normalize_transcript

from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.runtime.downloads import TEXT_MODELS, WHISPER
from mswohhf.runtime.hub import fetch_latest_snapshot
from mswohhf.ui.examples import get_example

CTC_MODEL = "facebook/wav2vec2-base-960h"


def analyze_text_and_audio(analyzer, clip, asr):
    return analyzer.analyze(clip, asr=asr, modalities=["text", "audio"])


@pytest.mark.parametrize(
    ("name", "is_lexicon_free"), [("openai/whisper-tiny", False), (CTC_MODEL, True)]
)
def test_a_hub_model_gives_word_times_confidences_and_a_score(
    analyzer, video_path, name, is_lexicon_free
):
    analysis = analyze_text_and_audio(analyzer, video_path, name)

    (segment,) = analysis.segments
    assert (normalize_transcript(analysis), analysis.recogniser) == (SPEECH_REFERENCE, name)
    assert not analysis.transcript.isupper()
    assert segment.source.is_lexicon_free == is_lexicon_free
    assert all(0.2 < word.certainty <= 1 and word.start < word.end for word in segment.words)
    assert len({word.certainty for word in segment.words}) > 5
    assert analysis.score > 1.5


def test_errors_of_a_hub_model_are_corrected(analyzer):
    analysis = analyze_text_and_audio(analyzer, get_example("boring.flac").path, CTC_MODEL)

    assert [edit.words for edit in analysis.list_corrections()] == [("boring",)]


@pytest.mark.model
def test_a_cached_model_is_found_offline(monkeypatch):
    model_directory = fetch_latest_snapshot(CTC_MODEL, lambda _: None)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    assert fetch_latest_snapshot(CTC_MODEL, lambda _: None) == model_directory
    with pytest.raises(
        ResourceUnavailableError, match=r"no directory 'example/missing'.*cannot be reached"
    ):
        fetch_latest_snapshot("example/missing", lambda _: None)


@pytest.fixture
def model_directory(tmp_path):
    return shutil.copytree(
        fetch_latest_snapshot("openai/whisper-tiny", lambda _: None), tmp_path / "model"
    )


def test_a_model_loads_from_a_directory(analyzer, video_path, model_directory):
    analysis = analyze_text_and_audio(analyzer, video_path, model_directory)

    assert normalize_transcript(analysis) == SPEECH_REFERENCE


def test_code_in_a_model_directory_is_never_executed(analyzer, video_path, model_directory):
    (model_directory / "custom.py").write_text(f"open({str(model_directory / 'executed')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForCTC": "custom.Model"}
    (model_directory / "config.json").write_text(
        json.dumps({"model_type": "custom", "auto_map": classes})
    )

    with pytest.raises(
        ResourceUnavailableError, match="requires custom code, which is never executed"
    ):
        analyze_text_and_audio(analyzer, video_path, model_directory)
    assert not (model_directory / "executed").exists()


def test_a_model_with_missing_weights_is_rejected(analyzer, video_path, model_directory):
    weights = load_file(model_directory / "model.safetensors")
    del weights["model.encoder.conv1.weight"]
    save_file(weights, model_directory / "model.safetensors", {"format": "pt"})

    with pytest.raises(
        ResourceUnavailableError, match=r"lacks weights, such as model\.encoder\.conv1"
    ):
        analyze_text_and_audio(analyzer, video_path, model_directory)


def test_an_unusable_model_is_rejected_with_the_cause(analyzer, video_path, tmp_path):
    config_only_directory = tmp_path / "config-only"
    config_only_directory.mkdir()
    shutil.copy(WHISPER.fetch_file("config.json"), config_only_directory)
    for name, cause in (
        (tmp_path, "has no config.json"),
        (config_only_directory, "cannot be used as a recognizer"),
        (tmp_path / "missing", "There is no directory"),
        (TEXT_MODELS["roberta-large-mnli"].fetch(), "is a roberta model, not a CTC"),
    ):
        with pytest.raises(ResourceUnavailableError, match=cause):
            analyze_text_and_audio(analyzer, video_path, name)
    with pytest.raises(
        ValueError, match=r"Unknown recognizer 'wisper'\. Set asr to one of whisper,"
    ):
        analyze_text_and_audio(analyzer, video_path, "wisper")
