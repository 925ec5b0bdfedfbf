"""Paired comparison of two runs, slices and selections."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mswohhf import Run, Selection, compare
from mswohhf.core.errors import InputError
from mswohhf.workbench.records import Record, compute_content_key
from mswohhf.workbench.run import RunSettings
from mswohhf.workbench.statistics import slices


def build_run(scores, labels=None, speakers=None, start_index=0) -> Run:
    records = [
        Record(
            str(index),
            "",
            score,
            score,
            label=None if labels is None else labels[index],
            columns={"speaker": str(speakers[index])} if speakers is not None else {},
        )
        for index, score in enumerate(scores)
    ]
    return Run("t", RunSettings(), records[start_index:], title="t")


def test_interval_and_p_value_match_a_paired_t_test_on_common_rows():
    labels, noise, extra_noise = np.random.default_rng(0).normal(0, 1, (3, 400))
    a, b = labels + noise, labels + noise + 0.3 * extra_noise
    paired = stats.ttest_rel(abs(b - labels)[10:], abs(a - labels)[10:])

    comparison = compare(build_run(a, labels), build_run(b, start_index=10))

    mae = comparison.metrics["mae"]
    assert (len(comparison.pairs), comparison.count_unpaired_rows()) == (390, (10, 0))
    assert mae.difference == pytest.approx(mae.b - mae.a)
    assert mae.interval == pytest.approx(paired.confidence_interval(), abs=0.004)
    assert mae.p == pytest.approx(paired.pvalue, abs=0.03)
    assert comparison.select_most_different(1)[0][0].id == str(10 + abs(extra_noise[10:]).argmax())


def test_bootstrap_resamples_speakers_from_either_side():
    speakers = np.arange(400) // 40
    labels, a = np.zeros(400), np.ones(400)
    b = 1 + np.array([0.5, -0.4] * 5)[speakers]

    by_row, by_speaker = (
        compare(build_run(a, labels), build_run(b, None, speaker_ids)).metrics["mae"]
        for speaker_ids in (None, speakers)
    )

    assert by_row.p < 0.05 < 0.5 < by_speaker.p
    assert np.ptp(by_speaker.interval) > 4 * np.ptp(by_row.interval)
    assert compare(build_run(a, labels, speakers // 5), build_run(2 * a)).metrics["mae"].p == 0.5
    assert compare(build_run(a, labels), build_run(a)).metrics["mae"].p == 1


def test_inconsistent_or_disjoint_runs_are_rejected():
    with pytest.raises(InputError, match="the label 1 in one run and 2"):
        compare(build_run([0], [1]), build_run([0], [2]))
    with pytest.raises(InputError, match="share no row"):
        compare(build_run([0]), build_run([0, 0], start_index=1))


def test_rows_without_ids_are_paired_by_text():
    def build_text_run(*texts):
        rows = [
            Record(f"t.csv:{index}", text, 0.0, 0.0, content_key=compute_content_key(text))
            for index, text in enumerate(texts)
        ]
        return Run("t.csv", RunSettings(), rows, read_serialized_analysis=bytes)

    pairs = compare(build_text_run("a", "b"), build_text_run("new", "a", "b")).pairs

    assert [(a.hypothesis, b.hypothesis) for a, b in pairs] == [("a", "a"), ("b", "b")]


def test_slices_partition_the_rows_and_match_selections():
    records = [
        Record(
            str(index),
            "so good " * (1 + index % 9),
            index / 50,
            0.0,
            label=0.0,
            reference="so good so bad",
            columns={"Age": str(20 + index), "room": "ab"[index % 2]} if index else {},
        ).compute_derived_fields()
        for index in range(60)
    ]

    for by in ("age", "room", "length", "word error rate", "cause"):
        groups = slices(records, by)
        assert sum(group.rows for group in groups) == 60
        for group in groups:
            rows = Selection(where={by: [group.name]}).of(records)
            assert group.metrics["mae"].value == pytest.approx(
                np.mean([record.absolute_error for record in rows])
            )
    assert [group.name for group in slices(records, "age")][::5] == ["21 to 32", "(none)"]
    assert len(Selection(where={"age": ["21"]}).of(records)) == 1
    with pytest.raises(InputError, match="Name one of Age, room, length"):
        slices(records, "height")


def test_search_matches_reference_normalized_and_original_text():
    record = Record(
        "a", "It's OFFAL 😡", 0.0, 0.0, reference="it is awful"
    ).compute_derived_fields()
    other_record = replace(
        record, id="b", hypothesis="fine", reference=None
    ).compute_derived_fields()

    for query in ("its offal", "Awful!", "😡", "It's"):
        assert Selection(query).of([record, other_record]) == [record]
