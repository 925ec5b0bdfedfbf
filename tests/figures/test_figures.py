"""The Plotly figures plot the values of the analysis that they are given."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mswohhf import Revision, figures
from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.figures.predictions import matrix_figure, scatter_figure
from mswohhf.workbench.records import Record


@pytest.fixture(scope="module")
def analysis(analyzer):
    return analyzer.analyze(BUNDLE_DIRECTORY / "assets" / "cool.flac", asr="wav2vec2")


def get_blend_fractions(analysis):
    """Return the length of each bar of the blend figure, by the first word of its label."""
    return {bar.text[0].split()[0]: bar.x[0] for bar in figures.blend_figure(analysis).data}


def test_score_figure_marks_corrected_and_uncorrected_scores(analysis):
    _, corrected, uncorrected = figures.score_figure(analysis).data

    assert (*uncorrected.x, *corrected.x) == (analysis.uncorrected_score, analysis.score)
    assert uncorrected.text == (f"as heard {analysis.uncorrected_score:+.1f}",)
    assert corrected.text == (f"<b>{analysis.score:+.1f}</b>",)
    assert analysis.uncorrected_score < 0 < analysis.score


def test_timeline_centers_each_segment_on_its_time_span(analysis):
    (first,) = analysis.segments
    later_audio = replace(first.source.acoustics, start=10.0, end=12.0)
    second = replace(first, source=replace(first.source, acoustics=later_audio), score=-2.0)

    bars = figures.timeline_figure(replace(analysis, segments=(first, second))).data[0]

    assert_allclose([bars.x, bars.y], [[first.end / 2, 11], [first.score, -2]])


def test_suspicion_figure_plots_error_scores_and_hatches_doubts(analysis):
    (bars,) = figures.suspicion_figure(analysis).data

    assert bars.y == analysis.segments[0].correction_result.word_error_scores
    assert bars.marker.pattern.shape == ("", "", "", "", "/")


def test_blend_fractions_follow_the_gate_and_sum_to_one(analyzer, analysis):
    paper_analysis = analyzer.revise(analysis, Revision(mswom="paper"))

    rewritten, blended = get_blend_fractions(analysis), get_blend_fractions(paper_analysis)

    assert (rewritten["cool"], rewritten["fool"]) == (1, 0)
    assert blended["fool"] == pytest.approx(1 - paper_analysis.segments[0].doubts[0].gate)
    assert sum(blended.values()) == pytest.approx(1)


def test_tam_figure_plots_token_attention_at_frame_times(load_example_bundle):
    analysis = load_example_bundle("wonderful.webm").analysis
    internals = analysis.segments[0].internals
    expected = [
        (internals.video_times, internals.gathered),
        (internals.audio_times, internals.handed),
    ]

    heatmaps = figures.tam_figure(analysis).select_traces({"type": "heatmap"})

    for heatmap, (times, attention) in zip(heatmaps, expected, strict=True):
        assert attention.shape == (4, len(times))
        assert_allclose(heatmap.x, times)
        assert_allclose(heatmap.z * attention.mean(1, keepdims=True), attention, rtol=1e-5)


def test_cafm_figure_plots_both_attention_directions(analysis):
    internals, figure = analysis.segments[0].internals, figures.cafm_figure(analysis)

    word_attention, audiovisual_attention = (
        np.hstack([heatmap.customdata for heatmap in heatmaps])
        for heatmaps in (figure.data[:2], figure.data[2:])
    )

    assert_allclose(word_attention, internals.word_attention)
    assert_allclose(audiovisual_attention, internals.av_attention.T)
    assert_allclose([*word_attention.sum(1), *audiovisual_attention.sum(0)], 1, rtol=1e-5)
    assert figure.layout.yaxis.ticktext == ("the", "ending", "is", "really", "cool")


def test_fbafm_figure_plots_every_weight_with_its_feature_number(analysis):
    figure = figures.fbafm_figure(analysis)

    for row, block_weights in enumerate(analysis.segments[0].internals.feature_weights, 1):
        _, *marker_traces = figure.select_traces(row=row)
        weights_by_number = {
            number: weight
            for trace in marker_traces
            for number, weight in zip(trace.customdata, trace.y, strict=True)
        }
        assert weights_by_number == dict(enumerate(block_weights, 1))


def test_word_effect_is_the_score_minus_the_ablated_score(analyzer):
    effects = analyzer.effects(analyzer.analyze(text="it was not good"))
    ablated_score = analyzer.analyze(text="it was good").score

    (bars,) = figures.word_effects_figure(effects).data

    assert bars.y[2] == pytest.approx(effects.score - ablated_score, abs=1e-4)
    assert np.argmin(bars.y) == 2


def test_prediction_figures_do_not_swap_label_and_score():
    records = [Record(str(score), "so", score, score, label=-2.0) for score in (1, 2, 0)]

    (cells,), (points,) = matrix_figure(records).data, scatter_figure(records).data

    counts = {
        (label, prediction): int(count)
        for label, prediction, count in zip(cells.y, cells.x, cells.text, strict=True)
        if int(count)
    }
    assert counts == {("Negative", "Positive"): 2, ("Negative", "Neutral"): 1}
    assert ([*points.x], [*points.y]) == ([-2, -2, -2], [1, 2, 0])
