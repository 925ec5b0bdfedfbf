"""Word alignment, word edits, and the counts of errors and corrections."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mswohhf.core.alignment import WordEdit, count_corrections


@pytest.mark.parametrize(
    ("hypothesis", "reference", "edit", "expected"),
    [
        ("it was offal", "it was awful", (2, 3, "awful"), (1, 1, 1, 0)),
        ("it was offal", "it was awful", (2, 3, "lawful"), (1, 0, 0, 0)),
        ("it was a mazing", "it was amazing", (2, 4, "amazing"), (1, 1, 1, 0)),
        ("it isawful", "it is awful", (1, 2, "is awful"), (1, 1, 1, 0)),
        ("it was cool", "it was cool", (2, 3, "nasty"), (0, 0, 0, 1)),
        ("the plod was good", "the plot was good", (1, 2, "good"), (0, 0, 0, 0)),
        ("it was fun", "it was good fun", (0, 1, "is"), (0, 0, 0, 1)),
    ],
)
def test_correction_outcomes_are_counted(hypothesis, reference, edit, expected):
    start, stop, text = edit

    counts = count_corrections(
        hypothesis.split(), reference.split(), [WordEdit(start, stop, tuple(text.split()))]
    )

    assert (
        counts.sentiment_error_count,
        counts.fix_count,
        counts.exact_correction_count,
        counts.break_count,
    ) == expected


def test_spelling_variants_are_not_word_errors():
    counts = count_corrections(["its", "o", "k", "kinda"], ["its", "okay", "kind", "of"], [])

    assert (counts.word_error_count, counts.sentiment_error_count) == (0, 0)


def test_lost_negations_are_counted_separately():
    counts = count_corrections(["i", "can", "go"], ["i", "cant", "go"], [WordEdit(1, 2, ("cant",))])

    assert (counts.lost_negation_count, counts.restored_negation_count) == (1, 1)
    assert counts.fix_count == 0


WORD_LISTS = st.lists(st.sampled_from(["good", "bad", "not", "the", "a"]), min_size=1, max_size=8)


@given(WORD_LISTS, WORD_LISTS)
def test_reference_edit_fixes_all_errors_and_no_edit_fixes_none(hypothesis, reference):
    unedited_counts = count_corrections(hypothesis, reference, [])
    edited_counts = count_corrections(
        hypothesis, reference, [WordEdit(0, len(hypothesis), tuple(reference))]
    )

    assert (unedited_counts.fix_count, unedited_counts.break_count) == (0, 0)
    assert edited_counts.fix_count == unedited_counts.sentiment_error_count
