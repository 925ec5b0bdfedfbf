import re
from dataclasses import astuple
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.evaluation.metrics import compute_metric_intervals, compute_metrics
from mswohhf.evaluation.result_tables import build_result_tables
from mswohhf.evaluation.results import RESULTS_DIRECTORY
from mswohhf.evaluation.table_formats import format_markdown_table


def test_the_six_metrics_on_a_worked_example():
    metrics = compute_metrics(scores=[-1, 1, -0.5, 2, 0.5], labels=[-2, -1, 0, 3, 1])

    # Has0: 3 of 5, with F1 1/2 on two negatives and 2/3 on three others.
    # Non0: 3 of 4, with F1 2/3 on two negatives and 4/5 on two positives.
    expected = (60, 60, 75, 100 * (2 / 3 + 4 / 5) / 2, 1.0, 7.1 / (5.7 * 14.8) ** 0.5)
    assert astuple(metrics) == pytest.approx(expected)


def test_intervals_resample_whole_speakers():
    errors, labels = [0.0] * 50 + [1.0] * 50, [0.0] * 100

    two_speakers, many_speakers = (
        [
            bound.mae
            for bound in compute_metric_intervals(
                errors, labels, [str(row // rows_per_speaker) for row in range(100)]
            )
        ]
        for rows_per_speaker in (50, 1)
    )

    assert two_speakers == [0, 1]
    assert many_speakers == pytest.approx([0.4, 0.6], abs=0.015)


def test_the_tables_in_the_manual_match_the_results_files():
    manual = (BUNDLE_DIRECTORY / "docs" / "results.md").read_text("utf-8")

    tables = {
        title: format_markdown_table(table)
        for title, table in build_result_tables(RESULTS_DIRECTORY).items()
    }
    assert dict(re.findall(r"<!-- (.+) -->\n((?:\|.*\n)*\|.*)", manual)) == tables
    assert len(tables.keys() - {"Seeds"}) == 13


@pytest.mark.slow
@given(st.lists(st.tuples(*[st.integers(-3, 3)] * 2), max_size=20))
def test_the_metrics_match_scikit_learn(pairs):
    from sklearn.metrics import accuracy_score, f1_score, mean_absolute_error

    scores, labels = np.array([*pairs, (1, 2)], float).T
    has0, non0 = (labels >= 0, scores >= 0), (labels[labels != 0] > 0, scores[labels != 0] > 0)
    weighted_f1 = partial(f1_score, average="weighted")
    expected = [
        100 * compute_metric(*classes)
        for classes in (has0, non0)
        for compute_metric in (accuracy_score, weighted_f1)
    ]
    expected.append(mean_absolute_error(labels, scores))
    assert astuple(compute_metrics(scores, labels))[:5] == pytest.approx(expected)


def test_undefined_metrics_are_none():
    metrics = compute_metrics([0.5], [0.0])

    assert (metrics.non0_accuracy, metrics.correlation, metrics.mae) == (None, None, 0.5)
