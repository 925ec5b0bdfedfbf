"""The interlinear layout of several transcripts."""

from hypothesis import given
from hypothesis import strategies as st

from mswohhf.core.interlinear import DELETION_MARK, align_interlinear, format_interlinear_lines
from mswohhf.core.text import transfer_case_and_punctuation

TEXTS = st.lists(
    st.sampled_from(["it", "isn't", "is", "Good,", "gonna", "going", "to", "1.5", "o", "k"]),
    max_size=12,
).map(" ".join)


def test_deletions_are_marked_and_original_spelling_is_preserved():
    columns = align_interlinear(["Honestly, it isn't bad at all.", "it isnt sad at all now"])

    assert [
        (reference and reference[0].text, *hypothesis[0]) for reference, hypothesis in columns
    ] == [
        ("Honestly,", DELETION_MARK, True),
        ("it", "it", False),
        ("isn't", "isnt", False),
        ("bad", "sad", True),
        ("at", "at", False),
        ("all.", "all", False),
        ([], "now", True),
    ]


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_layout_contains_every_word_once_and_in_order(texts):
    columns, lines = align_interlinear(texts), format_interlinear_lines(dict(enumerate(texts)), 16)

    for index, text in enumerate(texts):
        column_text = " ".join(span.text for column in columns for span in column[index])
        line_texts = ["".join(span.text for span in line) for name, line in lines if name == index]
        assert column_text.replace(DELETION_MARK, "").split() == text.split()
        assert " ".join(line_texts).split() == column_text.split()
        assert all(len(line) <= 16 for line in line_texts)


def test_replacement_takes_case_and_punctuation_of_original():
    originals = ["(Forin!)", "OFFAL", "a mazing,", "I"]
    assert [transfer_case_and_punctuation(original, "so bad") for original in originals] == [
        "(So bad!)",
        "SO BAD",
        "so bad,",
        "So bad",
    ]


def test_first_word_wider_than_the_line_is_laid_out():
    lines = format_interlinear_lines({"reference": "extraordinary film"}, 5)

    assert [span.text for _, line in lines for span in line if span.text.strip()] == [
        "extraordinary",
        "film",
    ]
