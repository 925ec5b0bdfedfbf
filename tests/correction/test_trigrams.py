"""The converted trigram model of general English."""

import math

import pytest

from mswohhf.correction.trigrams import BackoffTrigramModel


@pytest.fixture(scope="module")
def score_word():
    return BackoffTrigramModel().score_word


@pytest.mark.parametrize(
    ("phrase", "expected_log_prob"),
    [
        ("wonderful", -9.557),
        ("really good", -3.484),
        ("a few movies", -6.653),
        ("the golden recommend", -11.464),
        ("band and hokey", -14.576),
        ("zzqx really good", -3.484),
        ("really zzqx good", -6.327),
        ("<s> i don't", -2.306),
    ],
)
def test_scores_match_pocketsphinx(score_word, phrase, expected_log_prob):
    assert score_word(*reversed(phrase.split())) == pytest.approx(expected_log_prob, abs=0.02)


def test_an_unknown_word_has_zero_probability(score_word):
    assert score_word("zzqx", "really") == -math.inf
