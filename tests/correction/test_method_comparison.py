"""The side-by-side comparison of the correction methods."""

import numpy as np
import pytest

from mswohhf.core.analysis import Revision
from mswohhf.ui.examples import get_example


@pytest.fixture(scope="module")
def analysis(analyzer):
    example = get_example("cool.flac")
    return analyzer.analyze(example.path, asr=example.asr)


def test_each_method_reports_the_score_of_its_own_analysis(analyzer, analysis):
    (comparison,) = analyzer.ladders(analysis)

    assert [*comparison.opinions] == ["off", "paper", "sound-alike", "listening"]
    for name, score in comparison.scores.items():
        assert score == pytest.approx(
            analyzer.revise(analysis, Revision(mswom=name)).score, abs=1e-4
        )


def test_only_listening_corrects_the_word_and_cites_parakeet(analyzer, analysis):
    (comparison,), (doubt,) = analyzer.ladders(analysis), analysis.segments[0].doubts

    *text_only, listening = comparison.opinions.values()
    assert (listening.action, listening.choice) == ("corrected", "cool")
    assert listening.confidence == pytest.approx(doubt.confidence, abs=1e-5)
    assert doubt.candidates[0].is_secondary_hypothesis
    assert "Parakeet" in listening.reason
    assert not any(
        "Parakeet" in decision.reason or "the sound" in decision.reason for decision in text_only
    )


def test_sound_alike_ignores_the_audio_of_a_clip(analyzer, analysis):
    with_clip = analyzer.revise(analysis, Revision(mswom="sound-alike")).segments[0]
    (typed,) = analyzer.analyze(text=analysis.transcript, mswom="sound-alike").segments

    rankings = (
        analyzer.get_scorer()
        .get_corrector()
        .generate_candidates(with_clip.source.strip_acoustics())
    )
    span_features = [ranking.candidate_set.span_features for ranking in rankings]
    assert not any(span.has_audio or span.max_uncertainty for span in span_features)
    assert all(
        candidate.acoustic_score is None
        for doubt in with_clip.doubts
        for candidate in doubt.candidates
    )
    assert np.argmax(with_clip.correction_result.word_error_scores) == np.argmax(
        typed.correction_result.word_error_scores
    )


def test_a_sentence_without_a_doubt_has_no_comparison(analyzer):
    assert analyzer.ladders(analyzer.analyze(text="It was good.")) == []


def test_listening_reports_that_it_has_no_audio_for_typed_text(analyzer):
    (comparison,) = analyzer.ladders(analyzer.analyze(text="It was a complete waist of time"))

    *_, sound_alike, listening = comparison.opinions.values()
    assert sound_alike.choice == listening.choice == "waste"
    assert "no sound" in listening.reason
