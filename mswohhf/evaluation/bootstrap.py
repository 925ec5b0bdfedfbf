"""Confidence intervals and p-values from a cluster bootstrap over speakers."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLE_COUNT = 2000
Float64Array = NDArray[np.float64]
ConfidenceInterval = tuple[float, float]
# These three bound the memory that a large run needs.
_DRAWS_PER_CHUNK, _CELLS_PER_CHUNK, _MAX_CACHED_SPEAKER_COUNT = 20_000, 500_000, 20_000


def compute_bootstrap_sums(statistics: Float64Array, speakers: Sequence[str]) -> Float64Array:
    """Sum per-row statistics over each bootstrap resample.

    Speakers are resampled rather than rows, because one speaker's rows are strongly correlated.
    All columns use the same resamples, so comparisons between them are paired.

    Args:
        statistics: Shape (row, statistic).
        speakers: The speaker of each row.

    Returns:
        Shape (`RESAMPLE_COUNT`, statistic).
    """
    _, speaker_indices = np.unique(speakers, return_inverse=True)
    speaker_count = int(speaker_indices.max()) + 1
    speaker_sums = np.zeros((speaker_count, statistics.shape[1]))
    np.add.at(speaker_sums, speaker_indices, statistics)
    is_cacheable = speaker_count <= _MAX_CACHED_SPEAKER_COUNT
    counts = (_sample_counts if is_cacheable else _sample_counts.__wrapped__)(speaker_count)
    chunk_size = max(1, _CELLS_PER_CHUNK // speaker_count)
    starts = range(0, RESAMPLE_COUNT, chunk_size)
    return np.concatenate(
        [counts[start : start + chunk_size].astype(float) @ speaker_sums for start in starts]
    )


@lru_cache(maxsize=4)
def _sample_counts(speaker_count: int) -> NDArray[np.uint8]:
    """Sample how often each speaker occurs in each resample, as (resample, speaker)."""
    rng, counts = np.random.default_rng(0), np.empty((RESAMPLE_COUNT, speaker_count), np.uint8)
    chunk_size = max(1, _DRAWS_PER_CHUNK // speaker_count)
    for start in range(0, RESAMPLE_COUNT, chunk_size):
        size = min(chunk_size, RESAMPLE_COUNT - start)
        draws = rng.integers(speaker_count, size=(size, speaker_count), dtype=np.uint32)
        flat_indices = draws + speaker_count * np.arange(size)[:, None]
        flat_counts = np.bincount(flat_indices.ravel(), minlength=size * speaker_count)
        counts[start : start + size] = flat_counts.reshape(size, -1)
    return counts


def compute_confidence_interval(estimates: Float64Array) -> ConfidenceInterval | None:
    """Compute the 95% percentile interval of bootstrap estimates, ignoring NaN.

    Returns:
        The bounds, rounded to four decimals, or None if every estimate is NaN.
    """
    if not (defined := estimates[~np.isnan(estimates)]).size:
        return None
    lower_bound, upper_bound = np.percentile(defined, (2.5, 97.5)).round(4).tolist()
    return lower_bound + 0.0, upper_bound + 0.0  # Adding 0.0 converts -0.0 to 0.0.


def compute_p_value(differences: Float64Array, cluster_count: int) -> float | None:
    """Compute the two-sided bootstrap p-value for the null hypothesis of no difference.

    With few speakers, all resamples may have the same sign by chance. The result is therefore at
    least the probability that all clusters have the same sign.

    Args:
        differences: The paired difference in each resample. NaN is ignored.
        cluster_count: The number of speakers that were resampled.

    Returns:
        The p-value, or None if every difference is NaN.
    """
    if not (defined := differences[~np.isnan(differences)].round(6)).size:
        return None
    tail_count = int(min((defined <= 0).sum(), (defined >= 0).sum()))
    return min(1.0, max(2 * (tail_count + 1) / (defined.size + 1), 2.0 ** (1 - cluster_count)))


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> Float64Array:
    """Divide elementwise, with NaN where `denominator` is not positive."""
    return np.asarray(numerator) / np.where(np.asarray(denominator) > 0, denominator, np.nan)
