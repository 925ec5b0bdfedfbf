"""The attention timeline and the figure captions, on clips that differ only in face or prosody."""

import json
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from rounding import MEAN_SCORE_TOLERANCE

from mswohhf import Revision, figures
from mswohhf.figures import captions
from mswohhf.figures.markup import build_reading_guide
from mswohhf.figures.moments import MOMENTS_SCRIPT
from mswohhf.figures.report import render_analysis_report
from mswohhf.ui.examples import get_contrast_examples


@pytest.fixture(scope="module")
def contrast_analyses(analyzer, corpus):
    """New analyses of the contrast examples, by the stem of the file name."""
    return {
        example.path.stem: analyzer.analyze(example.path, asr=example.asr)
        for example in get_contrast_examples()
    }


@pytest.fixture(scope="module")
def stored_analysis(load_example_bundle):
    return load_example_bundle("contrasts/smile.webm", "whisper").analysis


def parse_timeline(analysis, effects=None):
    return BeautifulSoup(figures.moments_html(analysis, 0, effects), "html.parser")


def get_cell_opacities(row):
    return [float(cell["style"].rpartition(":")[2]) for cell in row.select("i")]


def replace_internals(analysis, **changes):
    (segment,) = analysis.segments
    internals = replace(segment.internals, **changes)
    return replace(analysis, segments=(replace(segment, internals=internals),))


def test_expression_and_prosody_change_the_score_of_the_same_words(contrast_analyses):
    scores = {name: analysis.score for name, analysis in contrast_analyses.items()}
    transcripts = {
        analysis.transcript.lower().replace(",", "") for analysis in contrast_analyses.values()
    }

    assert len(transcripts) == 1
    assert scores["smile"] - scores["scowl"] > 0.3 - MEAN_SCORE_TOLERANCE
    assert scores["lively"] - scores["monotone"] > 0.1 - MEAN_SCORE_TOLERANCE


@pytest.mark.parametrize(
    ("name", "expression", "is_in_second_half"),
    [("smile", "pleased", True), ("scowl", "displeased", False)],
)
def test_tam_caption_names_the_peak_frame_and_its_expression(
    contrast_analyses, name, expression, is_in_second_half
):
    (segment,) = contrast_analyses[name].segments
    peak_seconds = segment.internals.video_times[segment.internals.gathered.sum(0).argmax()]

    caption = captions.build_tam_caption(segment)

    assert f"most at {peak_seconds:.1f} s" in caption
    assert f"looks {expression}" in caption
    assert (peak_seconds > segment.end / 2) == is_in_second_half


def test_cell_opacity_is_relative_attention_on_a_fixed_scale(stored_analysis):
    internals, timeline = stored_analysis.segments[0].internals, parse_timeline(stored_analysis)
    audio_attention = internals.word_attention[:, : len(internals.audio_times)]

    for selector, attention in ((".token", internals.gathered), (".row", audio_attention)):
        expected = (attention / attention.mean(1, keepdims=True) / 4).clip(max=1)
        opacities = [*map(get_cell_opacities, timeline.select(selector))]
        np.testing.assert_allclose(opacities, expected, atol=0.006)


def test_near_uniform_attention_is_drawn_and_captioned_as_uniform(stored_analysis):
    internals, rng = stored_analysis.segments[0].internals, np.random.default_rng(0)
    uniform_analysis = replace_internals(
        stored_analysis,
        gathered=rng.uniform(1, 1.02, internals.gathered.shape) / 50,
        word_attention=rng.uniform(1, 1.02, internals.word_attention.shape) / 50,
    )

    timeline = parse_timeline(uniform_analysis)

    rows = timeline.select(".token, .row")
    assert {opacity for row in rows for opacity in get_cell_opacities(row)} == {0.25}
    assert ["evenly" in caption.text for caption in timeline.select(".caption")] == [True, True]
    assert (
        figures.cafm_figure(uniform_analysis).data[0].zmax
        == figures.cafm_figure(stored_analysis).data[0].zmax
    )


def test_script_reads_every_attention_target(stored_analysis):
    word_button = parse_timeline(stored_analysis).select_one(".row button")

    targets = json.loads(word_button["data-attention-targets"])

    assert targets.keys() == {"spans", "videoFrames", "wordSpan"}
    assert all(key in MOMENTS_SCRIPT for key in targets)


@pytest.mark.parametrize(
    ("modalities", "expected_phrases"),
    [
        (("text", "audio"), ["No face"]),
        (("text", "video"), ["No voice"]),
        (("audio", "video"), ["No words"]),
        (("audio",), ["No face", "No words"]),
        (("video",), ["No words"]),
    ],
)
def test_missing_modality_is_reported(analyzer, contrast_analyses, modalities, expected_phrases):
    analysis = analyzer.revise(contrast_analyses["smile"], Revision(modalities=modalities))
    effects = analyzer.effects(analysis, words=False)
    has_video = "video" in modalities

    timeline = parse_timeline(analysis, effects)
    report = render_analysis_report(analysis, 0, effects)

    assert all(phrase in timeline.text for phrase in expected_phrases)
    assert bool(timeline.select("img")) == has_video
    assert ("face" in build_reading_guide("TAM and CAFM", analysis.segments[0])) == has_video
    assert captions.build_modality_effects_caption(effects) in report


def test_modality_waterfall_ends_at_the_score(analyzer, contrast_analyses):
    analysis = contrast_analyses["scowl"]

    (bars,) = figures.modality_effects_figure(analyzer.effects(analysis, words=False)).data

    ends = np.add(bars.base, bars.x)
    assert bars.y == ("Words", "Voice", "Face", "Score")
    assert bars.base[1:3] == pytest.approx(ends[:2])
    assert ends[2:] == pytest.approx([analysis.score] * 2)


def test_timeline_escapes_words(load_example_bundle):
    analysis = load_example_bundle("contrasts/lively.flac", "whisper").analysis
    words = ("<img src=x>'\"", *analysis.segments[0].internals.words[1:])

    timeline = parse_timeline(replace_internals(analysis, words=words))

    assert not timeline.select("img")
    assert timeline.select_one(".row button").text == words[0]
