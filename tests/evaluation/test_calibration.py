from types import SimpleNamespace

import pytest

from mswohhf.evaluation.calibration import compute_reliability_bins


def test_doubts_are_binned_by_confidence_across_evaluations():
    pairs_by_evaluation = [[(0.8, True)] * 8, [(0.8, False)] * 2 + [(0.2, False)]]

    low_bin, high_bin = compute_reliability_bins(
        [SimpleNamespace(calibration=pairs) for pairs in pairs_by_evaluation]
    )

    assert (low_bin.accuracy, low_bin.doubt_count) == (0, 1)
    assert high_bin == pytest.approx((0.8, 0.8, 0.490, 0.943, 10), abs=1e-3)
    assert compute_reliability_bins([]) == []
