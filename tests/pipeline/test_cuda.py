"""A GPU gives the CPU's float32 results, apart from rounding."""

import pytest
import torch
from rounding import SCORE_TOLERANCE

from mswohhf import Analysis, Analyzer, Item
from mswohhf.media.clip import read_clip
from mswohhf.pipeline.input_stages import detect_speech
from mswohhf.ui.examples import get_example, get_examples

pytestmark = [
    pytest.mark.model,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]

# The clips have their transcripts, since the recognition of a word in noise depends on rounding.
CLIPS = [Item(example.file, example.path, example.reference) for example in get_examples()]
TEXTS = [Item(example.file, text=example.reference) for example in get_examples()]
# Not wonderful.webm, in which Whisper's comma also depends on rounding.
CLEAN_CLIP = get_example("evening.flac").path
MODALITIES = ("text", "audio")


def analyze_inputs(analyzer):
    """Return a list of analyses for each of several kinds of input, by name."""
    return {
        "texts": [*analyzer.analyze_many(TEXTS)],
        "texts with the paper's MSWOM": [*analyzer.analyze_many(TEXTS, mswom="paper")],
        "clips": [*analyzer.analyze_many(CLIPS * 3, modalities=MODALITIES)],
    } | {
        asr: [analyzer.analyze(CLEAN_CLIP, asr=asr, modalities=MODALITIES)]
        for asr in ("whisper", "parakeet", "wav2vec2", "openai/whisper-tiny")
    }


@pytest.fixture(scope="module")
def cpu_analyses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSWOHHF_FULL_PRECISION", "1")
        return analyze_inputs(Analyzer(device="cpu"))


@pytest.mark.parametrize(("full_precision", "tolerance"), [("1", 0.02), ("0", SCORE_TOLERANCE)])
def test_transcripts_and_scores_match_the_cpu(cpu_analyses, monkeypatch, full_precision, tolerance):
    monkeypatch.setenv("MSWOHHF_FULL_PRECISION", full_precision)

    for name, analyses in analyze_inputs(Analyzer(device="cuda")).items():
        for actual, expected in zip(analyses, cpu_analyses[name], strict=True):
            assert actual.transcript == expected.transcript, name
            assert actual.score == pytest.approx(expected.score, abs=tolerance), name


def test_parakeet_batches_the_utterances_of_several_clips():
    analyzer, batch_sizes = Analyzer(device="cuda"), []
    model = analyzer.get_extractor().get_audio_extractor()._parakeet._model
    model.register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0])))
    utterance_count = sum(len(detect_speech(read_clip(clip.file))) for clip in CLIPS)

    analyses = [*analyzer.analyze_many(CLIPS * 5, modalities=MODALITIES)]

    assert all(isinstance(analysis, Analysis) for analysis in analyses)
    assert sum(batch_sizes) == 5 * utterance_count
    assert max(batch_sizes) > 1
