"""Error causes, word confusions, and runs from shipped predictions or score tables."""

from dataclasses import astuple

import pytest

from mswohhf.core.alignment import WordEdit
from mswohhf.core.errors import InputError
from mswohhf.workbench.records import Record
from mswohhf.workbench.sources import get_shipped_predictions, import_score_table, load_shipped_run
from mswohhf.workbench.statistics import (
    CauseSummary,
    WordConfusion,
    estimate_metrics,
    find_top_confusions,
    summarize_causes,
)


def build_record(
    hypothesis,
    reference,
    score=1.0,
    uncorrected_score=None,
    corrections=(),
    reference_score=None,
    text_only_score=None,
    audiovisual_score=None,
) -> Record:
    return Record(
        "id",
        hypothesis,
        score,
        score if uncorrected_score is None else uncorrected_score,
        corrections,
        label=-2.0,
        reference=reference,
        reference_score=reference_score,
        text_only_score=text_only_score,
        audiovisual_score=audiovisual_score,
    ).compute_derived_fields()


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (
            build_record("so sad", "so bad", -2, 1, corrections=(WordEdit(1, 2, ("bad",)),)),
            "Correction helped",
        ),
        (
            build_record("so bad", "so bad", 1, -2, corrections=(WordEdit(1, 2, ("glad",)),)),
            "Correction hurt",
        ),
        (build_record("i can stand it", "i can't stand it"), "Negation lost"),
        (build_record("it was offal", "it was awful"), "Sentiment word misheard"),
        (build_record("oh great", "oh great", reference_score=1.0), "Wrong on the true text too"),
        (
            build_record("oh", "oh", text_only_score=1.0, audiovisual_score=-1.0),
            "Modalities disagree",
        ),
        (
            build_record("it bound", "it bombed out", reference_score=-2.0),
            "Right on the true text, wrong as heard",
        ),
        (
            build_record("a film", "the film", -2.0, reference_score=-1.5),
            "Better as heard, by luck",
        ),
        (build_record("a film", "the film", -1.8, reference_score=-1.85), "No likely cause"),
    ],
)
def test_error_cause_is_classified(record, cause):
    assert record.cause == cause


def test_corrected_text_preserves_the_other_words():
    record = build_record(
        "A well-made, forin 1.5/10", "", corrections=(WordEdit(2, 3, ("boring",)),)
    )

    assert record.corrected_text == "A well-made, boring 1.5/10"


def test_error_fractions_and_confusion_costs():
    negation_record = build_record("the set is offal", "a set isn't awful", reference_score=-1.0)
    records = [
        negation_record,
        negation_record,
        build_record("a film", "the film", 0.0, reference_score=0.0),
    ]

    assert summarize_causes(records) == [
        CauseSummary("Negation lost", 2, 0.75, 4 / 3),
        CauseSummary("Wrong on the true text too", 1, 0.25, 0.0),
    ]
    assert find_top_confusions(records) == [
        WordConfusion("isn't awful", "is offal", 2, 0, 2.0, 4.0, 4.0)
    ]
    assert [
        (summary.reference, summary.uncorrected_cost)
        for summary in find_top_confusions(records, all_words=True)
    ][1:] == [
        ("a", 0),
        ("the", 0),
    ]


def test_shipped_predictions_match_shipped_metrics_and_causes_sum_to_added_error(corpus):
    assert get_shipped_predictions()
    for name, evaluation in get_shipped_predictions().items():
        records = load_shipped_run(name).records
        metrics = {metric: estimate.value for metric, estimate in estimate_metrics(records).items()}

        assert len(records) == 686
        assert [*metrics.values()][:6] == pytest.approx(astuple(evaluation.metrics), abs=1e-3)
        if "added_error" in metrics:
            added_mae_by_cause = {
                cause.name: cause.added_mae for cause in summarize_causes(records)
            }
            assert sum(added_mae_by_cause.values()) == pytest.approx(metrics["added_error"])
            assert abs(added_mae_by_cause["No likely cause"]) < 0.005


def test_score_table_is_imported():
    run = import_score_table("t.csv", b"ID;Score;Speaker\na;-3,2;x\nb;1;\nc;NaN;y\n")
    assert [(record.id, record.score, record.speaker) for record in run.records] == [
        ("a", -3.2, "x"),
        ("b", 1.0, None),
    ]
    assert [failure.id for failure in run.failures] == ["c"]
    with pytest.raises(InputError, match="Row 3: the id 'a' appears twice"):
        import_score_table("t.csv", b"id,score\na,1\na,2\n")
