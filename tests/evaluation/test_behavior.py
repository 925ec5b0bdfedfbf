"""The behavioral test suite: its expectations, and the default checkpoint's pass rates."""

import json

import pytest
from rounding import SCORE_TOLERANCE

from mswohhf.evaluation.behavior import is_passing
from mswohhf.evaluation.behavior_cases import CASE_GENERATORS, BehaviorCase

BASIC_CAPABILITIES = ("Word position", "Short answers", "Ratings", "Simple negation")


def is_borderline(analyzer, case):
    """Return whether rounding decides the case: it passes on one side of its score only."""
    scores = {
        text: analyzer.analyze(text=text).score for text in (case.text, case.baseline_text) if text
    }
    shifts = (-SCORE_TOLERANCE, 0, SCORE_TOLERANCE)
    return (
        len({is_passing(case, scores | {case.text: scores[case.text] + shift}) for shift in shifts})
        > 1
    )


@pytest.mark.parametrize(
    ("expected", "baseline_text", "passing_score", "failing_score"),
    [
        ("positive", None, 0.1, -0.1),
        ("negative", None, -0.1, 0.1),
        ("not negative", None, -0.4, -0.6),
        ("higher", "other", 1.1, 0.9),
        ("lower", "other", 0.9, 1.1),
        ("the same", "other", 0.8, 0.6),
        ("the same", "other", 1.2, 1.4),
    ],
)
def test_a_case_passes_only_if_its_expectation_is_met(
    expected, baseline_text, passing_score, failing_score
):
    case = BehaviorCase("text", expected, baseline_text)

    assert is_passing(case, {"text": passing_score, "other": 1.0})
    assert not is_passing(case, {"text": failing_score, "other": 1.0})


@pytest.mark.parametrize("name", CASE_GENERATORS)
def test_no_sentence_is_given_two_expectations(name):
    cases = [*CASE_GENERATORS[name]()]

    assert len({(case.text, case.baseline_text) for case in cases}) == len(cases) >= 30


def test_the_command_reports_the_pass_rate_of_each_capability(analyzer, run_cli):
    status, output, _ = run_cli("evaluate", "--behaviour", "--json")

    assert status == 0
    results = {result["capability"]: result for result in map(json.loads, output.splitlines())}
    assert results.keys() == CASE_GENERATORS.keys()
    assert all(
        result["passed"] + len(result["failures"]) == result["cases"] for result in results.values()
    )
    for name, result in results.items():
        assert result["pass_rate"] == result["passed"] / result["cases"]
        # A failure within rounding of its threshold is a pass on another CPU, so it counts as
        # neither. A model that scores everything near the threshold still has too few passes.
        failed_texts = {failure["text"] for failure in result["failures"]}
        failed_cases = [case for case in CASE_GENERATORS[name]() if case.text in failed_texts]
        borderline_count = sum(is_borderline(analyzer, case) for case in failed_cases)
        decided_pass_rate = result["passed"] / (result["cases"] - borderline_count)
        assert result["pass_rate"] >= 0.8, name
        assert name not in BASIC_CAPABILITIES or decided_pass_rate >= 0.95, name
