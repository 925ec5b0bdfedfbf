"""Batching of rows by length."""

from itertools import chain

from hypothesis import given
from hypothesis import strategies as st

from mswohhf.runtime.batching import batch_by_length, is_within_padding_budget


@given(st.lists(st.integers(3, 500), max_size=60))
def test_batches_hold_every_row_once_with_little_padding(lengths):
    rows = batch_by_length(lengths, is_within_padding_budget)
    batches = [[lengths[row] for row in batch] for batch in rows]
    assert sorted(chain(*rows)) == list(range(len(lengths)))
    assert all(len(batch) * max(batch) - sum(batch) <= 24 for batch in batches)
