"""The snapshot comparison admits rounding and nothing else."""

import pytest
from rounding import SCORE_TOLERANCE
from snapshot_comparison import find_differences


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ({"score": 1 + 2 * SCORE_TOLERANCE}, {"score": 1.0}),
        ({"score": float("nan")}, {"score": 1.0}),
        ({"score": None}, {"score": 1.0}),
        ({"start": 2}, {"start": 1}),
        ({"edited": 0}, {"edited": False}),
        ({"b": 1, "a": 1}, {"a": 1, "b": 1}),
        ({}, {"a": None}),
        ({"notes": []}, {"notes": ["A note."]}),
        ({"reason": "It is left."}, {"reason": "It is corrected."}),
        ({"candidates": [{"text": "cold"}]}, {"candidates": [{"text": "cool"}]}),
        ({"candidates": [{}, {"word": "a"}]}, {"candidates": [{}, {"text": "a"}]}),
    ],
)
def test_a_change_is_reported(actual, expected):
    assert [*find_differences(actual, expected)]


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ({"score": 1 + SCORE_TOLERANCE / 2}, {"score": 1.0}),
        ({"reason": "36 carry sentiment"}, {"reason": "38 carry sentiment"}),
        ({"candidates": [{}, {"text": "four"}]}, {"candidates": [{}, {"text": "in"}]}),
    ],
)
def test_rounding_is_reported_only_by_an_exact_comparison(actual, expected):
    assert not [*find_differences(actual, expected)]
    assert [*find_differences(actual, expected, is_exact=True)]
