"""The calibration of the corrector's confidence, as the bins of a reliability diagram."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mswohhf.evaluation.results import Evaluation

_BIN_EDGES = (0.3, 0.5, 0.7, 0.9)


class CalibrationBin(NamedTuple):
    """The doubts in one range of confidence."""

    mean_confidence: float
    accuracy: float
    """The fraction of the doubts whose first candidate matched the reference exactly."""
    lower_bound: float
    """The lower bound of the 95% Wilson interval for that fraction."""
    upper_bound: float
    doubt_count: int


def compute_reliability_bins(evaluations: Sequence[Evaluation]) -> list[CalibrationBin]:
    """Pool the doubts of `evaluations`, and return the non-empty bins by increasing confidence."""
    from scipy.stats import binomtest  # Slow to import.

    pairs = [pair for evaluation in evaluations for pair in evaluation.calibration]
    confidences, is_correct = np.reshape(pairs, (-1, 2)).T
    bin_indices, bins = np.digitize(confidences, _BIN_EDGES), []
    for mask in (bin_indices == index for index in np.unique(bin_indices)):
        test = binomtest(int(is_correct[mask].sum()), int(mask.sum()))
        lower_bound, upper_bound = test.proportion_ci(method="wilson")
        mean_confidence = float(confidences[mask].mean())
        bins.append(
            CalibrationBin(mean_confidence, test.statistic, lower_bound, upper_bound, test.n)
        )
    return bins
