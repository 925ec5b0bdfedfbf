"""Batching rows of different lengths."""

from collections.abc import Callable, Sequence

BatchPredicate = Callable[[list[float], float], bool]
"""Given the lengths in a batch, returns whether a row of another length may join the batch."""

# On a CPU, the fixed cost of a forward pass equals that of about this many tokens.
_PASS_OVERHEAD_TOKENS = 24
_MAX_BATCH_TOKENS = 400


def is_within_padding_budget(batch: list[float], length: float) -> bool:
    """Return whether adding a row to a text model's batch costs less than another forward pass.

    Args:
        batch: The token counts of the batch's rows, longest first.
        length: The token count of the row to add.
    """
    padded_token_count = batch[0] * len(batch)
    padding = padded_token_count + batch[0] - sum(batch) - length
    return padded_token_count <= _MAX_BATCH_TOKENS and padding <= _PASS_OVERHEAD_TOKENS


def batch_by_length(lengths: Sequence[float], can_join: BatchPredicate) -> list[list[int]]:
    """Divide rows into batches greedily, longest first, and return each batch's row indices."""
    batches: list[list[int]] = []
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        if not batches or not can_join([lengths[other] for other in batches[-1]], lengths[row]):
            batches.append([])
        batches[-1].append(row)
    return batches


def restore_order[Result](
    batches: list[list[int]], results: Sequence[Sequence[Result]]
) -> list[Result]:
    """Flatten the results of `batches`, which hold row indices, into the order of the rows."""
    results_by_row = {
        row: result
        for batch, batch_results in zip(batches, results, strict=True)
        for row, result in zip(batch, batch_results, strict=True)
    }
    return [results_by_row[row] for row in range(len(results_by_row))]


def split_into_chunks[Row](rows: Sequence[Row], size: int) -> list[Sequence[Row]]:
    """Split `rows` into consecutive slices of `size` rows. The last may be shorter."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]
