"""Comparison of JSON values with snapshots, within the tolerances of `rounding`."""

import re

from rounding import (
    LOG_LIKELIHOOD_TOLERANCE,
    PROBABILITY_TOLERANCE,
    SCORE_TOLERANCE,
    TIME_TOLERANCE,
)

_PROBABILITY_KEYS = "certainty confidence gate mask_share weight likeness handed av_attention"
_TOLERANCES_BY_KEY = (
    dict.fromkeys(("start", "end"), TIME_TOLERANCE)
    | dict.fromkeys(("context", "sound"), LOG_LIKELIHOOD_TOLERANCE)
    | dict.fromkeys(_PROBABILITY_KEYS.split(), PROBABILITY_TOLERANCE)
)
# Rounding reorders near ties: the candidates after the best, the most attended frames, and the
# masked language model's top word, which is the `choice` of a ladder's step 1 (`paper`).
_RANKED_PATH = re.compile(r"/candidates/[1-9]|/frames/|/steps/1/choice")
_NUMBER = re.compile(r"\d[\d,.]*")


def find_differences(actual, expected, *, is_exact=False, path=""):
    """Yield a message for each difference between two JSON values.

    Keys, their order, list lengths and types must always be equal. Unless `is_exact`, floats may
    differ by their key's tolerance, and the numbers in a `reason` and the values at
    `_RANKED_PATH` are ignored.
    """
    if isinstance(actual, dict) and isinstance(expected, dict):
        if [*actual] != [*expected]:
            yield f"{path}: keys are {[*actual]}, expected {[*expected]}"
        children = [(key, actual[key], expected[key]) for key in expected if key in actual]
    elif isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        children = zip(range(len(actual)), actual, expected, strict=True)
    else:
        children = []
        is_equal = type(actual) is type(expected) and (
            actual == expected or (not is_exact and _is_within_rounding(actual, expected, path))
        )
        if not is_equal:
            yield f"{path}: {actual!r}, expected {expected!r}"
    for key, *values in children:
        yield from find_differences(*values, is_exact=is_exact, path=f"{path}/{key}")


def _is_within_rounding(actual, expected, path):
    key = path.rstrip("/0123456789").rpartition("/")[2]
    if _RANKED_PATH.search(path):
        return True
    if key == "reason":
        return _NUMBER.sub("0", actual) == _NUMBER.sub("0", expected)
    tolerance = _TOLERANCES_BY_KEY.get(key, SCORE_TOLERANCE)
    return isinstance(actual, float) and abs(actual - expected) <= tolerance
