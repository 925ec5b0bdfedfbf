"""Confusion counts, and the subtraction of a fold from the count tables."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mswohhf.correction.confusions import ConfusionModel, count_confusions
from mswohhf.correction.count_models import CountTables
from mswohhf.correction.ngrams import count_ngrams


def count_errors(*utterances):
    return count_confusions(
        (reference.split(), [text.split() for text in hypotheses])
        for reference, *hypotheses in utterances
    )


def test_an_error_shared_by_hypotheses_of_one_utterance_counts_once():
    model = ConfusionModel(
        count_errors(
            ("it was dull", "it was doll", "it was doll", "it was dole"),
            ("so dull", "so doll"),
            ("a doll", "a doll"),
        )
    )

    assert model.get_confusion_count("dull", "doll") == 2
    assert model.get_confusion_count("dull", "dole") == 1
    assert (model.get_frequent_references("doll"), model.get_correct_count("doll")) == (["dull"], 1)
    assert (
        model.compute_error_log_odds("was")
        < model.compute_error_log_odds("never")
        < model.compute_error_log_odds("doll")
    )
    assert model.compute_miss_log_odds(["dull"]) > model.compute_miss_log_odds(["so"])


def test_a_split_word_is_one_confusion_and_a_spelling_variant_is_none():
    model = ConfusionModel(
        count_errors(("it is amazing", "it is a mazing"), ("kind of sad", "kinda sad"))
    )

    assert model.get_frequent_references("a mazing") == ["amazing"]
    assert model.get_frequent_references("kinda") == []


def test_phone_confusions_generalize_to_other_words():
    model = ConfusionModel(count_errors(*[("bad", "bat")] * 9))

    assert model.score_phone_edits("sad", "sat") > model.score_phone_edits("sad", "sack") + 2
    assert model.score_phone_edits("sad", "sad") == pytest.approx(0)


TEXT = st.lists(st.sampled_from(["so", "sad", "sat", "not"]), min_size=1, max_size=4).map(" ".join)
PAIRS = st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4)


@given(PAIRS, PAIRS)
def test_subtracting_a_fold_equals_never_counting_it(kept_pairs, held_out_pairs):
    kept, held_out = (
        CountTables(count_ngrams(reference.split() for reference, _ in pairs), count_errors(*pairs))
        for pairs in (kept_pairs, held_out_pairs)
    )

    merged = CountTables.merge_tables([kept, held_out])

    assert merged.subtract_tables(held_out) == CountTables.merge_tables([kept])
