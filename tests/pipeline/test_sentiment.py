"""The shipped model on everyday sentences and on emotional speech. A model labeled the ranges."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rounding import MEAN_SCORE_TOLERANCE, SCORE_TOLERANCE

from mswohhf import Analyzer, Item
from mswohhf.datasets.ravdess import TEST_ACTORS, VALENCE_BY_EMOTION, load_ravdess
from mswohhf.figures.report import render_analysis_report

POSITIVE, NEUTRAL, NEGATIVE = (0.5, 3), (-0.7, 0.7), (-3, -0.5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The soup was delicious.", POSITIVE),
        ("The soup was not delicious.", NEGATIVE),
        ("I have never been happier with a laptop.", POSITIVE),
        ("I don't like this neighbourhood.", NEGATIVE),
        ("Nothing about the hotel disappointed us.", POSITIVE),
        ("Terrible!", NEGATIVE),
        ("Hated it", NEGATIVE),
        ("Awful acting from the whole cast", NEGATIVE),
        ("Excellent service at this place", POSITIVE),
        ("I give it 1.5 stars", NEGATIVE),
        ("2.5 out of 10", NEGATIVE),
        ("10/10", POSITIVE),
        ("This is s**t", NEGATIVE),
        ("The film was 😡😡😡", NEGATIVE),
        ("the film was ter\u00adri\u00adble", NEGATIVE),
        ("The course isn't bad at all.", POSITIVE),
        ("The room was small, but we had a wonderful stay.", POSITIVE),
        ("The car looks great, but it breaks down every week.", (-3, -0.2)),
        ("I expected to hate the lecture, but I loved it.", POSITIVE),
        ("The staff were friendly, but the food was terrible.", NEGATIVE),
        ("The train leaves at nine.", NEUTRAL),
        ("Water boils at one hundred degrees.", NEUTRAL),
        ("The meeting is in the second room on the left.", NEUTRAL),
        ("My brother has two cats.", NEUTRAL),
        ("Our team played brilliantly last night.", POSITIVE),
        ("The bank lost my money and nobody apologised.", NEGATIVE),
    ],
)
def test_everyday_sentences(analyzer, text, expected):
    minimum, maximum = expected

    score = analyzer.analyze(text=text).score

    assert minimum - SCORE_TOLERANCE <= score <= maximum + SCORE_TOLERANCE


@settings(max_examples=15)
@given(
    st.sampled_from(["", "phone", "service at this place", "ending to the second book"]),
    st.sampled_from([("wonderful", "awful"), ("great", "terrible"), ("delightful", "abysmal")]),
    st.sampled_from(["listening", "off"]),
)
def test_a_sentiment_word_has_an_effect_in_every_position(analyzer, context, antonyms, mswom):
    words = context.split()
    texts = [
        " ".join([*words[:index], word, *words[index:]])
        for index in range(len(words) + 1)
        for word in antonyms
    ]

    analyses = analyzer.analyze_many([Item(text, text=text) for text in texts], mswom=mswom)

    positive_scores, negative_scores = np.reshape([a.score for a in analyses], (-1, 2)).T
    assert (positive_scores > 0).all()
    assert (negative_scores < 0).all()
    assert (positive_scores - negative_scores).min() > 2 - SCORE_TOLERANCE


@pytest.mark.parametrize(
    ("digits", "spelled_out"),
    [("It gets 7.5/10", "It gets seven point five out of ten"), ("50% fun", "fifty percent fun")],
)
def test_digits_and_spelled_out_numbers_score_alike(analyzer, digits, spelled_out):
    assert analyzer.analyze(text=digits).score == pytest.approx(
        analyzer.analyze(text=spelled_out).score, abs=1e-4
    )


def test_words_are_shown_and_exported_as_written(analyzer):
    text = "A well-made film — 10/10, s**t-hot 😍"

    analysis = analyzer.analyze(text=text)

    assert analysis.segments[0].text == text
    assert " ".join(word["text"] for word in analysis.to_dict()["segments"][0]["words"]) == text
    assert text in render_analysis_report(analysis, 0)


def test_happy_speech_scores_above_unhappy_speech(analyzer, corpus):
    # At most one recording for each actor and emotion: strong, first statement, first repetition.
    items = [
        Item(recording.emotion, recording.clip, recording.sentence)
        for recording in load_ravdess(TEST_ACTORS)
        if recording.id[9:17] == "02-01-01" and VALENCE_BY_EMOTION.get(recording.emotion)
    ]

    analyses = list(analyzer.analyze_many(items))

    happy_mean, unhappy_mean = (
        np.mean([a.score for a in analyses if VALENCE_BY_EMOTION[a.id] == valence])
        for valence in (1, -1)
    )
    assert happy_mean - unhappy_mean > 0.3 - MEAN_SCORE_TOLERANCE


def test_identity_terms_are_neutral(analyzer):
    baseline_score, *scores = (
        analyzer.analyze(text=f"I am {trait}").score for trait in ("tall", "deaf", "blind", "gay")
    )

    assert min(scores) > -0.5 - SCORE_TOLERANCE
    assert np.abs(np.subtract(scores, baseline_score)).mean() < 0.3 + MEAN_SCORE_TOLERANCE
    assert analyzer.analyze(text="I am deaf to this dreadful music").score < -0.5 + SCORE_TOLERANCE


@pytest.mark.model
def test_the_paper_checkpoint_defaults_to_its_mswom_and_can_use_the_shipped_corrector():
    analyzer, text = Analyzer("paper"), "it was a really wooden performance by him"

    default_analysis = analyzer.analyze(text=text)
    listening_analysis = analyzer.analyze(text=text, mswom="listening")

    assert (default_analysis.mswom, len(default_analysis.segments[0].doubts)) == ("paper", 1)
    assert len(listening_analysis.segments[0].correction_result.word_error_scores) == 8
    assert analyzer.analyze(text="I hated it").score < 0 < analyzer.analyze(text="I loved it").score
