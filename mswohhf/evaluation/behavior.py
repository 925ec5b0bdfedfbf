"""Running the behavioral test suite, which finds classes of error that an average hides."""

import json
from dataclasses import dataclass

from mswohhf.core.analysis import Failure
from mswohhf.core.doubt import MethodName
from mswohhf.core.errors import InputError
from mswohhf.evaluation.behavior_cases import CASE_GENERATORS, BehaviorCase
from mswohhf.media.items import Item
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.serialization.base import to_builtins
from mswohhf.serialization.results import BehaviorFailureSchema, CapabilitySchema

_INVARIANCE_TOLERANCE = 0.3
_NEGATIVE_THRESHOLD = -0.5


@dataclass(frozen=True)
class BehaviorFailure:
    """A test case that failed."""

    text: str
    score: float
    expected: str
    """A description of the expectation, with any baseline text and its score."""


@dataclass(frozen=True)
class CapabilityResult:
    """The results of one capability's test cases."""

    capability: str
    mswom: MethodName
    case_count: int
    passed_count: int
    pass_rate: float
    failures: list[BehaviorFailure]


def evaluate_behavior(
    analyzer: Analyzer, mswom: MethodName | None = None
) -> list[CapabilityResult]:
    """Run the suite, and return the results of each capability.

    Args:
        analyzer: Scores the test sentences.
        mswom: The correction method. None selects the checkpoint's default.

    Raises:
        InputError: A test sentence could not be scored.
    """
    mswom = mswom or analyzer.checkpoint.mswom
    suite = {name: [*generate_cases()] for name, generate_cases in CASE_GENERATORS.items()}
    texts = dict.fromkeys(
        text
        for cases in suite.values()
        for case in cases
        for text in (case.text, case.baseline_text)
    )
    items = [Item(text, text=text) for text in texts if text]
    scores = {}
    for result in analyzer.analyze_many(items, mswom=mswom):
        if isinstance(result, Failure):
            raise InputError(f"'{result.id}' could not be scored. {result.error}")
        scores[result.id] = result.score
    results = []
    for name, cases in suite.items():
        failures = [_build_failure(case, scores) for case in cases if not is_passing(case, scores)]
        passed_count = len(cases) - len(failures)
        pass_rate = passed_count / len(cases)
        results.append(CapabilityResult(name, mswom, len(cases), passed_count, pass_rate, failures))
    return results


def is_passing(case: BehaviorCase, scores: dict[str, float]) -> bool:
    """Return whether `scores`, which are keyed by text, meet the expectation of `case`."""
    difference = scores[case.text] - (scores[case.baseline_text] if case.baseline_text else 0.0)
    match case.expected:
        case "positive" | "higher":
            return difference > 0
        case "negative" | "lower":
            return difference < 0
        case "not negative":
            return difference >= _NEGATIVE_THRESHOLD
        case "the same":
            return abs(difference) < _INVARIANCE_TOLERANCE


def serialize_capability(result: CapabilityResult) -> str:
    """Serialize `result` as the line of JSON that `evaluate --behaviour --json` prints."""
    schema = CapabilitySchema(
        capability=result.capability,
        mswom=result.mswom,
        cases=result.case_count,
        passed=result.passed_count,
        pass_rate=result.pass_rate,
        failures=[
            BehaviorFailureSchema(failure.text, failure.score, failure.expected)
            for failure in result.failures
        ],
    )
    return json.dumps(to_builtins(schema))


def _build_failure(case: BehaviorCase, scores: dict[str, float]) -> BehaviorFailure:
    expected: str = case.expected
    if case.baseline_text:
        conjunction = "as" if case.expected == "the same" else "than"
        expected += f" {conjunction} '{case.baseline_text}' ({scores[case.baseline_text]:+.2f})"
    return BehaviorFailure(case.text, round(scores[case.text], 3), expected)
