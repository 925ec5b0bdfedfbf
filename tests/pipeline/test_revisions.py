"""Revisions and ablation effects give the scores that a new analysis would."""

from dataclasses import replace

import numpy as np
import pytest

from mswohhf.core.analysis import Revision
from mswohhf.core.errors import InputError
from mswohhf.pipeline.input_stages import TranscribedInput

REFERENCE = "I really enjoyed this film, and the ending was wonderful."


def test_an_edit_is_scored_as_typed_words_would_be(analyzer, speech_file, speech_analysis):
    edited_text = REFERENCE.replace("enjoyed", "hated").replace("wonderful", "dull")

    revised = analyzer.revise(speech_analysis, Revision(texts={0: edited_text}))

    assert (revised.transcript, revised.edited_transcript) == (
        speech_analysis.transcript,
        edited_text,
    )
    assert [w.text for w in revised.segments[0].words if w.edited] == ["hated", "dull."]
    assert revised.score == pytest.approx(
        analyzer.analyze(speech_file, text=edited_text, mswom="off").score, abs=1e-4
    )


def test_a_modality_can_be_disabled_and_enabled_again(analyzer, speech_analysis):
    text_only = analyzer.revise(speech_analysis, Revision(modalities=("text",)))

    assert text_only.score == pytest.approx(
        analyzer.analyze(text=speech_analysis.transcript).score, abs=1e-4
    )
    assert analyzer.revise(text_only, Revision()).score == pytest.approx(
        speech_analysis.score, abs=1e-4
    )
    with pytest.raises(InputError, match="nothing to score"):
        analyzer.revise(speech_analysis, Revision(modalities=("video",)))


def test_effects_are_the_scores_without_each_word_and_modality(analyzer, speech_analysis):
    effects = analyzer.effects(analyzer.analyze(text="it was not good"))
    ablated_scores = analyzer.effects(speech_analysis).without_modality

    assert dict(effects.without_word)["not"] == pytest.approx(
        analyzer.analyze(text="it was good").score, abs=1e-4
    )
    assert ablated_scores["text"] == pytest.approx(
        analyzer.revise(speech_analysis, Revision(modalities=("audio",))).score, abs=1e-4
    )


def test_contributions_sum_to_the_score_and_that_of_text_is_its_score_alone(
    analyzer, corpus, video_path
):
    analysis = analyzer.analyze(video_path)

    contributions = analyzer.effects(analysis, words=False).parts

    assert [*contributions] == ["text", "audio", "video"]
    assert sum(contributions.values()) == pytest.approx(analysis.score)
    assert contributions["text"] == pytest.approx(analyzer.analyze(text=REFERENCE).score, abs=1e-4)


def test_a_frame_ablation_is_the_score_without_the_most_attended_frames(analyzer, speech_analysis):
    (segment,) = speech_analysis.segments
    attention = segment.internals.attention_to("audio")

    ablation = analyzer.effects(speech_analysis, words=False).without_frames["audio"]

    ablated = replace(segment.source, audio=segment.source.audio.drop_rows(ablation.frames))
    assert len(ablation.frames) == round(len(attention) / 5)
    assert attention[[*ablation.frames]].min() >= np.delete(attention, ablation.frames).max()
    assert ablation.attended == pytest.approx(
        analyzer.correct_and_score([TranscribedInput("", [ablated])], "off")[0].score, abs=1e-4
    )
