"""The JSON lines of the results files and of `evaluate --json`."""

import json

import pytest

from mswohhf.evaluation.behavior import BehaviorFailure, CapabilityResult, serialize_capability
from mswohhf.evaluation.results import RESULTS_DIRECTORY, parse_evaluation, serialize_evaluation


@pytest.mark.parametrize("name", ["test", "ladder", "modalities", "modules"])
def test_bundled_evaluations_survive_a_round_trip(name):
    lines = (RESULTS_DIRECTORY / f"{name}.jsonl").read_text("utf-8").splitlines()

    assert lines
    for line in lines:
        # A file may predate the keys that have defaults.
        assert (
            json.loads(serialize_evaluation(parse_evaluation(line))).items()
            >= json.loads(line).items()
        )


def test_a_capability_result_keeps_its_json_keys():
    result = CapabilityResult("Slang", "off", 2, 1, 0.5, [BehaviorFailure("Meh", 0.25, "negative")])

    assert json.loads(serialize_capability(result)) == {
        "capability": "Slang",
        "mswom": "off",
        "cases": 2,
        "passed": 1,
        "pass_rate": 0.5,
        "failures": [{"text": "Meh", "score": 0.25, "expected": "negative"}],
    }
