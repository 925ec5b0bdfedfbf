"""Splitting a user's table into training and held-out items."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mswohhf import Item
from mswohhf.core.errors import InputError
from mswohhf.training.user_table import split_by_speaker


def build_items(speakers):
    return [
        Item(str(index), text=str(index), columns={"Speaker": speaker} if speaker else {})
        for index, speaker in enumerate(speakers)
    ]


@given(st.text("cdefgAB", max_size=30), st.sampled_from([None, 0.01, 0.99]), st.integers(0, 9))
def test_the_splits_are_non_empty_and_share_no_speaker(speakers, fraction, seed):
    items = build_items(f"ab{speakers}")

    training_items, held_out_items = split_by_speaker(items, fraction, seed)

    training_speakers, held_out_speakers = (
        {item.speaker.lower() for item in split} for split in (training_items, held_out_items)
    )
    assert training_speakers
    assert held_out_speakers
    assert training_speakers.isdisjoint(held_out_speakers)
    assert len(training_items) + len(held_out_items) == len(items)


def test_without_speakers_nothing_is_held_out_by_default():
    assert [
        len(split_by_speaker(build_items([None] * 10), fraction, 0)[1]) for fraction in (None, 0.3)
    ] == [0, 3]
    for speakers, cause in (("aa", "only one speaker"), (["a", None], "1 has no speaker")):
        with pytest.raises(InputError, match=cause):
            split_by_speaker(build_items(speakers), None, 0)
